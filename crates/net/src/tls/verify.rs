//! Which certificates are accepted.
//!
//! Chains are checked by the web's rules. Those refuse three things that OpenSSL takes and that home-made
//! certificates are full of: a self-signed authority that is also the peer, X.509 version 1, and a host name that
//! stands only in the common name. These are accepted too, but only under authorities that the user has named.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::ObjectIdentifier;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::ExtendedKeyUsage;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::{Certificate, TbsCertificate, Version};

use super::{Authorities, files};

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> =
    LazyLock::new(|| root_store(rustls_native_certs::load_native_certs().certs));

fn root_store(certificates: Vec<CertificateDer<'static>>) -> Arc<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    Arc::new(roots)
}

#[derive(Debug)]
pub struct Trust {
    roots: Arc<RootCertStore>,
    /// The certificates that the user has named.
    named: Vec<Certificate>,
}

impl Trust {
    pub fn load(authorities: &Authorities) -> skidway_plugin::Result<Trust> {
        if authorities.files.is_empty() && authorities.folder.is_none() {
            return Ok(Trust { roots: SYSTEM_ROOTS.clone(), named: Vec::new() });
        }
        let found = files::authorities(authorities)?;
        let named = found.iter().filter_map(|der| parse(der).ok()).collect();
        Ok(Trust { roots: root_store(found), named })
    }

    /// Whether the peer's certificate is itself a named one, or is of version 1 and signed by a named one.
    fn vouches_for(&self, peer: &Certificate, algorithms: &WebPkiSupportedAlgorithms) -> bool {
        let has_signed = |issuer: &TbsCertificate| {
            let fitting = algorithms.all.iter().filter(|a| is_named(&peer.signature_algorithm, &a.signature_alg_id()));
            issuer.subject == peer.tbs_certificate.issuer
                && !has_extension(issuer, rfc5280::ID_CE_NAME_CONSTRAINTS)
                && peer.tbs_certificate.to_der().is_ok_and(|signed| {
                    is_signed(fitting, &issuer.subject_public_key_info, &signed, peer.signature.raw_bytes())
                })
        };
        self.named.contains(peer)
            || peer.tbs_certificate.version == Version::V1
                && self.named.iter().any(|issuer| has_signed(&issuer.tbs_certificate))
    }
}

fn parse(der: &CertificateDer<'_>) -> Result<Certificate, Error> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding.into())
}

fn has_extension(certificate: &TbsCertificate, id: ObjectIdentifier) -> bool {
    certificate.extensions.iter().flatten().any(|extension| extension.extn_id == id)
}

fn is_named(algorithm: &AlgorithmIdentifierOwned, encoded: &[u8]) -> bool {
    let mut own = Vec::new();
    algorithm.encode_value(&mut own).is_ok() && own == encoded
}

fn is_signed<'a>(
    algorithms: impl Iterator<Item = &'a &'static dyn SignatureVerificationAlgorithm>,
    key: &SubjectPublicKeyInfoOwned,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let mut fitting = algorithms.filter(|algorithm| is_named(&key.algorithm, &algorithm.public_key_alg_id()));
    fitting.any(|algorithm| algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok())
}

fn check_dates_and_purpose(peer: &TbsCertificate, now: UnixTime, purpose: ObjectIdentifier) -> Result<(), Error> {
    let fault = if now.as_secs() < peer.validity.not_before.to_unix_duration().as_secs() {
        CertificateError::NotValidYet
    } else if now.as_secs() > peer.validity.not_after.to_unix_duration().as_secs() {
        CertificateError::Expired
    } else if !peer.get::<ExtendedKeyUsage>().is_ok_and(|uses| uses.is_none_or(|(_, uses)| uses.0.contains(&purpose))) {
        CertificateError::InvalidPurpose
    } else {
        return Ok(());
    };
    Err(fault.into())
}

fn check_common_name(peer: &TbsCertificate, expected: &ServerName<'_>) -> Result<(), Error> {
    let attributes = peer.subject.0.iter().flat_map(|part| part.0.iter());
    let names = attributes.filter(|attribute| attribute.oid == rfc4519::CN);
    let presented: Vec<_> = names.map(|name| String::from_utf8_lossy(name.value.value()).into_owned()).collect();
    let host = expected.to_str();
    let parent = host.split_once('.').filter(|_| matches!(expected, ServerName::DnsName(_))).map(|(_, parent)| parent);
    let fits = |name: &String| match name.strip_prefix("*.") {
        Some(domain) => domain.contains('.') && parent.is_some_and(|parent| parent.eq_ignore_ascii_case(domain)),
        None => name.eq_ignore_ascii_case(&host),
    };
    if presented.iter().any(fits) {
        return Ok(());
    }
    Err(CertificateError::NotValidForNameContext { expected: expected.to_owned(), presented }.into())
}

#[derive(Debug)]
pub struct Verifier {
    /// `None` checks nothing.
    trust: Option<Trust>,
    checks_name: bool,
    requires_certificate: bool,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    pub fn of_servers(trust: Option<Trust>, checks_name: bool, provider: &Arc<CryptoProvider>) -> Arc<Verifier> {
        Arc::new(Verifier { trust, checks_name, requires_certificate: true, provider: provider.clone() })
    }

    pub fn of_clients(trust: Option<Trust>, required: bool, provider: &Arc<CryptoProvider>) -> Arc<Verifier> {
        Arc::new(Verifier { trust, checks_name: false, requires_certificate: required, provider: provider.clone() })
    }

    fn algorithms(&self) -> &WebPkiSupportedAlgorithms {
        &self.provider.signature_verification_algorithms
    }

    fn check_tls12(&self, message: &[u8], der: &CertificateDer<'_>, signed: &DigitallySignedStruct) -> Signature {
        let schemes = self.algorithms().mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let key = parse(der)?.tbs_certificate.subject_public_key_info;
        let is_valid = is_signed(schemes.flat_map(|(_, algorithms)| *algorithms), &key, message, signed.signature());
        is_valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
    }

    fn check_tls13(&self, message: &[u8], der: &CertificateDer<'_>, signed: &DigitallySignedStruct) -> Signature {
        let key = parse(der)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, self.algorithms())
    }
}

type Signature = Result<HandshakeSignatureValid, Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let peer = parse(der)?;
        if trust.vouches_for(&peer, self.algorithms()) {
            check_dates_and_purpose(&peer.tbs_certificate, now, rfc5280::ID_KP_SERVER_AUTH)?;
        } else {
            let (parsed, algorithms) = (ParsedCertificate::try_from(der)?, self.algorithms().all);
            verify_server_cert_signed_by_trust_anchor(&parsed, &trust.roots, intermediates, now, algorithms)?;
        }
        if self.checks_name {
            if trust.named.is_empty() || has_extension(&peer.tbs_certificate, rfc5280::ID_CE_SUBJECT_ALT_NAME) {
                verify_server_name(&ParsedCertificate::try_from(der)?, name)?;
            } else {
                check_common_name(&peer.tbs_certificate, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, text: &[u8], der: &CertificateDer<'_>, by: &DigitallySignedStruct) -> Signature {
        self.check_tls12(text, der, by)
    }

    fn verify_tls13_signature(&self, text: &[u8], der: &CertificateDer<'_>, by: &DigitallySignedStruct) -> Signature {
        self.check_tls13(text, der, by)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms().supported_schemes()
    }
}

impl ClientCertVerifier for Verifier {
    fn offer_client_auth(&self) -> bool {
        self.trust.is_some()
    }

    fn client_auth_mandatory(&self) -> bool {
        self.requires_certificate
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let (trust, peer) = (self.trust.as_ref().ok_or(CertificateError::UnknownIssuer)?, parse(der)?);
        if trust.vouches_for(&peer, self.algorithms()) {
            check_dates_and_purpose(&peer.tbs_certificate, now, rfc5280::ID_KP_CLIENT_AUTH)?;
            return Ok(ClientCertVerified::assertion());
        }
        let chains = WebPkiClientVerifier::builder_with_provider(trust.roots.clone(), self.provider.clone()).build();
        chains.map_err(|_| CertificateError::UnknownIssuer)?.verify_client_cert(der, intermediates, now)
    }

    fn verify_tls12_signature(&self, text: &[u8], der: &CertificateDer<'_>, by: &DigitallySignedStruct) -> Signature {
        self.check_tls12(text, der, by)
    }

    fn verify_tls13_signature(&self, text: &[u8], der: &CertificateDer<'_>, by: &DigitallySignedStruct) -> Signature {
        self.check_tls13(text, der, by)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms().supported_schemes()
    }
}
