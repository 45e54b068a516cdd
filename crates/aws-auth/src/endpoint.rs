//! Where a service is, and the way there.

use std::time::Duration;

use skidway_http::client::{Client, ClientSpec};
use skidway_net::{Address, ClientTls, Connector, NetSpec, Proxy};
use skidway_options::OptionValue;

use crate::variables::Variables;

const MAX_ANSWER: usize = 1 << 20;
const ANSWER_TIME: Duration = Duration::from_secs(60);
/// The partitions other than the usual one, by the start of their regions' names.
const DOMAINS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
];

/// A name such as `us-east-1`, fit to be part of a host's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region(String);

impl Region {
    /// `AWS_REGION`, else `AWS_DEFAULT_REGION`.
    pub fn from_environment() -> Option<Region> {
        let variables = Variables::of_process();
        Region::parse(variables.get("AWS_REGION").or(variables.get("AWS_DEFAULT_REGION"))?).ok()
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn domain(&self) -> &'static str {
        DOMAINS.iter().find(|(start, _)| self.0.starts_with(start)).map_or("amazonaws.com", |(_, domain)| domain)
    }
}

/// The region of AWS's global endpoints.
impl Default for Region {
    fn default() -> Region {
        Region("us-east-1".into())
    }
}

impl OptionValue for Region {
    fn kind() -> String {
        "text".into()
    }

    fn parse(text: &str) -> Result<Region, String> {
        let name = text.trim();
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(format!("`{text}` is not a region such as us-east-1"));
        }
        Ok(Region(name.into()))
    }
}

/// `[http[s]://]host[:port][/path]`; without a scheme, HTTPS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub is_secure: bool,
    pub host: String,
    pub port: Option<u16>,
    /// Empty, or with a slash at its start and none at its end.
    pub path: String,
}

impl Endpoint {
    /// AWS's own, for a service such as `logs`.
    pub fn regional(service: &str, region: &Region) -> Endpoint {
        let host = format!("{service}.{}.{}", region.name(), region.domain());
        Endpoint { is_secure: true, host, port: None, path: String::new() }
    }

    /// `AWS_ENDPOINT_URL_<service>`, else `AWS_ENDPOINT_URL`.
    pub fn from_environment(service: &str) -> Result<Option<Endpoint>, String> {
        Endpoint::from_variables(&Variables::of_process(), service)
    }

    pub(crate) fn from_variables(variables: &Variables, service: &str) -> Result<Option<Endpoint>, String> {
        let names = [format!("AWS_ENDPOINT_URL_{service}"), "AWS_ENDPOINT_URL".into()];
        let found = names.iter().find_map(|name| Some((name, variables.get(name)?)));
        let found = found.filter(|_| !variables.is_true("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"));
        found.map(|(name, url)| Endpoint::parse(url).map_err(|why| format!("bad {name}: {why}"))).transpose()
    }

    pub fn address(&self) -> Address {
        Address::Tcp { host: self.host.clone(), port: self.port.unwrap_or(if self.is_secure { 443 } else { 80 }) }
    }
}

/// Errors don't quote it, as it may hold a password.
impl OptionValue for Endpoint {
    fn kind() -> String {
        "URL".into()
    }

    fn parse(text: &str) -> Result<Endpoint, String> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("https", text.trim()));
        let is_secure = scheme.eq_ignore_ascii_case("https");
        if !is_secure && !scheme.eq_ignore_ascii_case("http") {
            return Err("it must start with http:// or https://, or with the host".into());
        }
        let (place, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| "the port is not a number")?)),
            None => (place, None),
        };
        let host = host.trim_matches(['[', ']']);
        if host.is_empty() || !host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte)) {
            return Err("it names no host".into());
        }
        Ok(Endpoint { is_secure, host: host.into(), port, path: path.trim_end_matches('/').into() })
    }
}

/// How connections to an [`Endpoint`] are made.
#[derive(Clone, Debug, Default)]
pub struct Route {
    pub tls: ClientTls,
    pub net: NetSpec,
    pub proxy: Option<Proxy>,
}

impl Route {
    /// With the authorities of `AWS_CA_BUNDLE` and the proxy of `HTTP_PROXY`.
    pub fn from_environment() -> Result<Route, String> {
        let tls = ClientTls { authorities: Some(Variables::of_process().authorities()), ..ClientTls::default() };
        let proxy = Proxy::from_environment(ClientTls::default()).map_err(|why| format!("bad HTTP_PROXY: {why}"))?;
        Ok(Route { tls, proxy, net: NetSpec::default() })
    }

    pub fn client_spec(&self, endpoint: &Endpoint) -> ClientSpec {
        let tls = endpoint.is_secure.then(|| self.tls.clone());
        ClientSpec {
            connector: Connector { address: endpoint.address(), tls, net: self.net.clone(), proxy: None },
            proxy: self.proxy.clone().filter(|proxy| !proxy.exempts(&endpoint.host)),
            response_timeout: Some(ANSWER_TIME.max(self.net.io_timeout)),
            max_response: MAX_ANSWER,
        }
    }

    pub(crate) fn client(&self, endpoint: &Endpoint) -> Client {
        Client::new(self.client_spec(endpoint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_a_host_or_a_url() {
        for (text, address, path) in
            [("minio", "minio:443", ""), ("HTTP://[::1]/", "[::1]:80", ""), ("http://a.b:9000/s3/", "a.b:9000", "/s3")]
        {
            let endpoint = Endpoint::parse(text).unwrap();
            assert_eq!((endpoint.address().to_string().as_str(), endpoint.path.as_str()), (address, path));
        }
        for text in ["", "ftp://a", "http://me:hunter2@a", "a:b"] {
            assert!(!Endpoint::parse(text).unwrap_err().contains("hunter2"));
        }
        assert_eq!(Endpoint::regional("logs", &Region("cn-north-1".into())).host, "logs.cn-north-1.amazonaws.com.cn");
    }
}
