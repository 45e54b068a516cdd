//! Who may see records. The port is often open to the network, and a browser on this machine runs strangers' pages.

use std::net::{IpAddr, SocketAddr};

use ring::digest::{SHA256, digest};
use skidway_http::HeaderMap;
use skidway_options::Secret;

/// Gives the token to a server whose config has none, and to `skidway tap`.
pub const TOKEN_VARIABLE: &str = "SKIDWAY_TOKEN";

/// Kept as a digest, so that the time which a comparison takes tells nothing of the token.
#[derive(Clone, Hash, PartialEq, Eq)]
pub struct Token(Vec<u8>);

impl Token {
    /// The config's, else the environment's. An empty one is none.
    pub fn find(written: Option<&Secret>) -> Option<Token> {
        let texts = written.map(|secret| secret.expose().to_owned()).into_iter().chain(std::env::var(TOKEN_VARIABLE));
        texts.into_iter().find(|text| !text.trim().is_empty()).map(|text| Token::new(&text))
    }

    fn new(text: &str) -> Token {
        Token(digest(&SHA256, text.trim().as_bytes()).as_ref().to_vec())
    }

    pub(crate) fn is_in(&self, headers: &HeaderMap) -> bool {
        let given = text(headers, "authorization").and_then(|value| value.split_once(' '));
        given.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && Token::new(token) == *self)
    }
}

/// `Host` tells a local caller from a page whose own name has been pointed at this machine. A proxy on this machine
/// speaks for others.
pub fn is_local(peer: Option<SocketAddr>, headers: &HeaderMap) -> bool {
    const OF_PROXIES: [&str; 6] =
        ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];
    peer.is_some_and(|peer| peer.ip().is_loopback())
        && text(headers, "host").is_some_and(is_loopback_host)
        && !OF_PROXIES.iter().any(|name| headers.contains_key(*name))
}

fn is_loopback_host(host: &str) -> bool {
    let name = without_port(host);
    name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn without_port(host: &str) -> &str {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name)
}

/// Whether a stranger's page may be behind the request. Over plain HTTP a browser tells whose page asks only to a
/// loopback host, and a page whose name has been pointed at this machine counts as our own.
pub fn may_be_of_a_page(peer: Option<SocketAddr>, headers: &HeaderMap, own_host: &str) -> bool {
    let Some(host) = text(headers, "host").filter(|host| !is_loopback_host(host)) else {
        return is_cross_site(headers);
    };
    let (name, system) = (without_port(host), rustix::system::uname());
    let is_ours = name.parse::<IpAddr>().is_ok()
        || [own_host, &system.nodename().to_string_lossy()].iter().any(|own| own.eq_ignore_ascii_case(name));
    let is_browser = headers.contains_key("accept-language")
        && text(headers, "user-agent").is_some_and(|agent| agent.starts_with("Mozilla/"));
    is_browser || is_cross_site(headers) || !is_ours && peer.is_some_and(|peer| peer.ip().is_loopback())
}

pub fn is_cross_site(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) != text(headers, "host"),
        (None, None) => false,
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(all: &[(&str, &str)]) -> HeaderMap {
        all.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn a_local_caller_has_a_loopback_address_and_host_and_no_proxy() {
        let (here, there) = ("127.0.0.1:9".parse().ok(), "192.0.2.1:9".parse().ok());
        for host in ["localhost", "LocalHost:2020", "127.0.0.1:1", "[::1]", "[::1]:2020"] {
            assert!(is_local(here, &headers(&[("host", host)])), "{host}");
            assert!(!is_local(there, &headers(&[("host", host)])), "{host}");
            assert!(!is_local(here, &headers(&[("host", host), ("x-forwarded-for", "192.0.2.1")])), "{host}");
        }
        for host in ["", "example.com", "localhost.example.com", "127.0.0.1.example.com", "localhost:1@x", "0.0.0.0"] {
            assert!(!is_local(here, &headers(&[("host", host)])), "{host}");
        }
        assert!(!is_local(here, &headers(&[])));
    }

    #[test]
    fn browsers_tell_whose_page_asks() {
        let is_cross = |name, value| is_cross_site(&headers(&[("host", "localhost:2020"), (name, value)]));
        assert!(is_cross("sec-fetch-site", "cross-site") && is_cross("sec-fetch-site", "same-site"));
        assert!(is_cross("origin", "http://localhost:8080") && is_cross("origin", "null"));
        assert!(!is_cross("sec-fetch-site", "same-origin") && !is_cross("origin", "http://localhost:2020"));
    }

    #[test]
    fn only_the_whole_token_counts() {
        let is_right = |value| Token::new("sesame\n").is_in(&headers(&[("authorization", value)]));
        assert!(is_right("Bearer sesame") && is_right("bearer sesame"));
        assert!(!is_right("Bearer sesam") && !is_right("Bearer ") && !is_right("Basic sesame") && !is_right("sesame"));
    }

    #[test]
    fn a_command_needs_a_name_that_no_stranger_can_point_here() {
        let (here, there) = ("127.0.0.1:9".parse().ok(), "192.0.2.1:9".parse().ok());
        let is_refused = |peer, all: &[(&str, &str)]| may_be_of_a_page(peer, &headers(all), "agent.test");
        assert!(is_refused(here, &[("host", "example.com:24444"), ("sec-fetch-site", "same-origin")]));
        assert!(!is_refused(there, &[("host", "logs.example.com")]) && !is_refused(here, &[]));
        for host in ["localhost:24444", "0.0.0.0:24444", "[::1]:24444", "Agent.test:24444"] {
            assert!(!is_refused(here, &[("host", host)]), "{host}");
        }
        let browser = |host| [("host", host), ("user-agent", "Mozilla/5.0"), ("accept-language", "en")];
        assert!(is_refused(here, &browser("0.0.0.0")) && is_refused(there, &browser("logs.example.com")));
        assert!(!is_refused(here, &browser("localhost")));
    }
}
