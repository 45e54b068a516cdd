//! What these outputs have in common in a Fluentd config.

use std::path::PathBuf;

use skidway_fluentd_base::Hash;
use skidway_http::headers::{self, Name, Target};
use skidway_net::{Address, Authorities, ClientTls, Connector, Identity, NetSpec, Protocol, Proxy};
use skidway_options::{OptionValue, Reported, Secret};
use skidway_plugin::Build;

use crate::Endpoint;

/// The plugin's TLS options. They count only for an `https://` URL.
#[derive(Default)]
pub struct Tls {
    pub is_insecure: bool,
    pub authority_file: Option<PathBuf>,
    pub authority_folder: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    /// Without it, the certificate's file holds the key.
    pub key: Option<PathBuf>,
    pub protocol: Protocol,
}

impl Tls {
    pub fn lower(self, build: &Build<'_>) -> ClientTls {
        let find = |path: Option<PathBuf>| path.map(|path| build.environment.find_file(&path));
        let authorities =
            Authorities { files: Vec::from_iter(find(self.authority_file)), folder: find(self.authority_folder) };
        let identity = find(self.certificate).map(|certificate| Identity {
            key: find(self.key).unwrap_or_else(|| certificate.clone()),
            certificate,
            password: None,
        });
        ClientTls {
            authorities: (!self.is_insecure).then_some(authorities),
            checks_name: !self.is_insecure,
            server_name: None,
            identity,
            protocol: self.protocol,
        }
    }
}

/// How to reach a service.
#[derive(Default)]
pub struct Route {
    /// With the path.
    pub url: String,
    pub tls: Tls,
    pub net: NetSpec,
    /// In place of the environment's.
    pub proxy: Option<Proxy>,
    pub compresses: bool,
}

impl Route {
    /// A bad URL is reported at the option `key`, and not quoted, as it may hold a token.
    pub fn endpoint(self, build: &mut Build<'_>, key: &str) -> Result<Endpoint, Reported> {
        let (is_secure, host, port, target) =
            split_url(&self.url).map_err(|why| build.error_at(key, format!("bad `{key}`: {why}")))?;
        let proxy = self.proxy.map_or_else(|| Proxy::from_environment(ClientTls::default()), |proxy| Ok(Some(proxy)));
        let proxy = proxy.map_err(|why| build.error_at(key, format!("bad HTTP_PROXY: {why}")))?;
        let proxy = proxy.filter(|proxy| !proxy.exempts(&host));
        let tls = is_secure.then(|| self.tls.lower(build));
        let connector = Connector { address: Address::Tcp { host, port }, tls, net: self.net, proxy: None };
        let mut endpoint = Endpoint::new(connector, proxy, target, self.compresses);
        endpoint.set("user-agent", "Skidway");
        endpoint.set("content-type", "application/json");
        Ok(endpoint)
    }
}

/// Sets those of the option `custom_headers`.
pub fn set_headers(build: &mut Build<'_>, endpoint: &mut Endpoint, custom: &Hash<Secret>) -> Result<(), Reported> {
    for (name, value) in &custom.0 {
        let Name(name) = Name::parse(name).map_err(|why| build.error_at("custom_headers", why))?;
        endpoint.set_custom(name, headers::secret(value.expose()));
    }
    Ok(())
}

fn split_url(url: &str) -> Result<(bool, String, u16, Target), String> {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let is_secure = scheme.eq_ignore_ascii_case("https");
    if !is_secure && !scheme.eq_ignore_ascii_case("http") {
        return Err("it must start with http:// or https://".into());
    }
    let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    // Ruby's client doesn't send a login that stands in the URL.
    let authority = authority.rsplit('@').next().unwrap_or_default();
    let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
        Some((host, port)) => (host, port.parse().map_err(|_| "it has no host and port such as logs.example:443")?),
        None => (authority, if is_secure { 443 } else { 80 }),
    };
    if host.is_empty() || host.contains(char::is_whitespace) {
        return Err("it names no host".into());
    }
    Ok((is_secure, host.trim_matches(['[', ']']).into(), port, Target::parse(target)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_split_and_never_quoted() {
        let split = |url| split_url(url).map(|(tls, host, port, target)| format!("{tls} {host} {port} {}", target.0));
        assert_eq!(split("HTTPS://me:pw@logs/a b").unwrap(), "true logs 443 /a%20b");
        assert_eq!(split("http://[::1]:81").unwrap(), "false ::1 81 /");
        for url in ["hunter2", "http://hunter2:x/", "https://:8088/hunter2", "https://https://hunter2:8088/"] {
            assert!(!split(url).unwrap_err().contains("hunter2"));
        }
    }
}
