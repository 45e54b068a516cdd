//! OpenSSL's cipher lists, over the TLS 1.2 suites that rustls has.

use rustls::{CipherSuite, SupportedCipherSuite};

const EVERY_SUITE: &str = "ALL DEFAULT HIGH TLSv1.2 ECDHE EECDH ECDH kECDHE kEECDH";

/// Each suite with its name and the groups that it is in.
const SUITES: [(CipherSuite, &str); 6] = [
    (
        CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        "ECDHE-ECDSA-AES128-GCM-SHA256 ECDSA aECDSA AES AES128 AESGCM",
    ),
    (
        CipherSuite::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
        "ECDHE-ECDSA-AES256-GCM-SHA384 ECDSA aECDSA AES AES256 AESGCM",
    ),
    (CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-ECDSA-CHACHA20-POLY1305 ECDSA aECDSA CHACHA20"),
    (CipherSuite::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, "ECDHE-RSA-AES128-GCM-SHA256 aRSA AES AES128 AESGCM"),
    (CipherSuite::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, "ECDHE-RSA-AES256-GCM-SHA384 aRSA AES AES256 AESGCM"),
    (CipherSuite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, "ECDHE-RSA-CHACHA20-POLY1305 aRSA CHACHA20"),
];

/// Whether the list lets this suite be used. As in OpenSSL, it has no say over TLS 1.3.
pub fn allows(list: &str, suite: &SupportedCipherSuite) -> bool {
    let Some((_, names)) = SUITES.iter().find(|(known, _)| *known == suite.suite()) else { return true };
    let is_name = |word: &str| names.split(' ').chain(EVERY_SUITE.split(' ')).any(|name| name == word);
    let covers = |term: &str| term.split('+').all(is_name);
    let mut allowed = false;
    for term in list.split([':', ',', ' ']) {
        match term.split_at_checked(1) {
            Some(("!", term)) if covers(term) => return false,
            Some(("-", term)) if covers(term) => allowed = false,
            _ => allowed |= covers(term),
        }
    }
    allowed
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_groups_and_exclusions_choose_suites() {
        let count = |list| {
            let suites = rustls::crypto::ring::ALL_CIPHER_SUITES.iter().filter(|suite| suite.tls13().is_none());
            suites.filter(|suite| super::allows(list, suite)).count()
        };
        let lists = ["HIGH:!aNULL:!MD5", "ECDHE+AESGCM", "!CHACHA20:ALL:-aRSA", "ECDHE-RSA-AES128-GCM-SHA256", "RC4"];
        assert_eq!(lists.map(count), [6, 4, 2, 1, 0]);
    }
}
