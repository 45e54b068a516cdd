//! What the platform hands out: on ECS, with EKS Pod Identity, and on EC2. None of it goes through a proxy.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use skidway_http::client::{Client, Request};
use skidway_http::header::{AUTHORIZATION, HeaderName, HeaderValue};
use skidway_http::{Bytes, Method, headers};
use skidway_net::NetSpec;
use skidway_options::OptionValue;
use skidway_plugin::{Context, Result, anyhow, ensure};

use super::{Finder, read_token};
use crate::{Credentials, Endpoint, Route};

const ECS_HOST: &str = "169.254.170.2";
/// With loopback, the only hosts that may get a container's token without TLS.
const AGENT_HOSTS: [&str; 4] = [ECS_HOST, "169.254.170.23", "fd00:ec2::23", "localhost"];
const ROLES_PATH: &str = "/latest/meta-data/iam/security-credentials/";
const CONNECT_TIME: Duration = Duration::from_secs(2);
const CONTAINER_TIME: Duration = Duration::from_secs(10);
const INSTANCE_TIME: Duration = Duration::from_secs(2);

impl Finder {
    pub(super) fn platform(&self, instance_endpoint: Option<&Endpoint>) -> Result<Credentials> {
        match self.container_url() {
            Some(url) => self.container(&url).context("the container's credentials endpoint"),
            None => self.instance(instance_endpoint).context("the instance's metadata service"),
        }
    }

    fn container_url(&self) -> Option<String> {
        let relative = self.variables.get("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
        let relative = relative.map(|path| format!("http://{ECS_HOST}/{}", path.trim_start_matches('/')));
        relative.or_else(|| self.variables.get("AWS_CONTAINER_CREDENTIALS_FULL_URI").map(Into::into))
    }

    fn container(&self, url: &str) -> Result<Credentials> {
        let endpoint = Endpoint::parse(url).map_err(|why| anyhow!("bad URL: {why}"))?;
        ensure!(may_get_token(&endpoint), "without HTTPS, it must be on loopback or at the address of ECS or EKS");
        let token = match self.variables.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
            Some(file) => Some(read_token(Path::new(file))?),
            None => self.variables.get("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(Into::into),
        };
        let header = token.map(|token| (AUTHORIZATION, headers::secret(&token)));
        let path = if url.ends_with('/') || endpoint.path.is_empty() {
            format!("{}/", endpoint.path)
        } else {
            endpoint.path.clone()
        };
        Credentials::from_json(&ask(&mut client(&endpoint, CONTAINER_TIME), Method::GET, &path, header)?)
    }

    pub(super) fn instance(&self, written: Option<&Endpoint>) -> Result<Credentials> {
        ensure!(!self.variables.is_true("AWS_EC2_METADATA_DISABLED"), "AWS_EC2_METADATA_DISABLED is set");
        let client = &mut client(&written.cloned().map_or_else(|| self.instance_endpoint(), Ok)?, INSTANCE_TIME);
        let life = (HeaderName::from_static("x-aws-ec2-metadata-token-ttl-seconds"), HeaderValue::from_static("60"));
        // The answer to this has a hop limit, which keeps it from many containers. There, only version 1 works.
        let token = match ask(client, Method::PUT, "/latest/api/token", Some(life)) {
            Err(error) if self.variables.is_true("AWS_EC2_METADATA_V1_DISABLED") => return Err(error),
            token => token.ok().map(|token| headers::secret(String::from_utf8_lossy(&token).trim())),
        };
        let header = token.map(|token| (HeaderName::from_static("x-aws-ec2-metadata-token"), token));
        let roles = ask(client, Method::GET, ROLES_PATH, header.clone())?;
        let roles = String::from_utf8_lossy(&roles);
        let role = roles.split_whitespace().next().context("the instance has no role")?;
        Credentials::from_json(&ask(client, Method::GET, &format!("{ROLES_PATH}{role}"), header)?)
    }

    fn instance_endpoint(&self) -> Result<Endpoint> {
        let mode = self.variables.get("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE").unwrap_or_default();
        let usual = if mode.eq_ignore_ascii_case("ipv6") { "http://[fd00:ec2::254]" } else { "http://169.254.169.254" };
        let url = self.variables.get("AWS_EC2_METADATA_SERVICE_ENDPOINT").unwrap_or(usual);
        Endpoint::parse(url).map_err(|why| anyhow!("bad AWS_EC2_METADATA_SERVICE_ENDPOINT: {why}"))
    }
}

fn may_get_token(endpoint: &Endpoint) -> bool {
    let is_loopback = endpoint.host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    endpoint.is_secure || is_loopback || AGENT_HOSTS.contains(&&*endpoint.host)
}

fn client(endpoint: &Endpoint, io_timeout: Duration) -> Client {
    let net = NetSpec { connect_timeout: CONNECT_TIME, io_timeout, ..NetSpec::default() };
    Route { net, ..Route::default() }.client(endpoint)
}

fn ask(client: &mut Client, method: Method, path: &str, header: Option<(HeaderName, HeaderValue)>) -> Result<Vec<u8>> {
    let request = Request { method, target: path.parse()?, headers: header.into_iter().collect(), body: Bytes::new() };
    let response = client.send(request)?;
    ensure!(response.status.is_success(), "{} answered {}", client.address(), response.status);
    Ok(response.body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_crosses_the_network_only_under_tls() {
        for (url, may) in [("http://127.0.0.9", true), ("https://a.example", true), ("http://a.example", false)] {
            assert_eq!(may_get_token(&Endpoint::parse(url).unwrap()), may, "{url}");
        }
    }
}
