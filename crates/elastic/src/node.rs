//! One server of a cluster, and requests to it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use skidway_aws_auth::Signer;
use skidway_http::client::{Client, ClientSpec, Request, Response, lend};
use skidway_http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HeaderValue, USER_AGENT};
use skidway_http::headers::{self, Target};
use skidway_http::{Bytes, HeaderMap, Method};
use skidway_net::compression::Compression;
use skidway_net::{Address, Connector, basic_credentials};
use skidway_options::OptionValue;
use skidway_plugin::{Error, Result};

/// A reply has an item for each document, and is needed whole.
const MAX_RESPONSE: usize = 128 << 20;

#[derive(Clone)]
pub struct NodeSpec {
    pub connector: Connector,
    /// What every request's path starts with.
    pub base: String,
    /// The rest of a bulk request's path, and its query.
    pub bulk_path: String,
    pub headers: HeaderMap,
    pub signer: Option<Signer>,
    pub compresses: bool,
    /// To keep it out of quotes.
    password: Option<String>,
}

impl NodeSpec {
    pub fn new(connector: Connector, base: &str, sender: &'static str) -> NodeSpec {
        NodeSpec {
            connector,
            base: base.trim_matches('/').into(),
            bulk_path: "/_bulk".into(),
            headers: HeaderMap::from_iter([(USER_AGENT, HeaderValue::from_static(sender))]),
            signer: None,
            compresses: false,
            password: None,
        }
    }

    pub fn log_in(&mut self, user: &str, password: &str) {
        self.headers.insert(AUTHORIZATION, headers::secret(&basic_credentials(user, password)));
        self.password = Some(password.into());
    }

    pub fn log_in_to_cloud(&mut self, login: &str) -> Result<(), &'static str> {
        let (user, password) = login.split_once(':').ok_or("`cloud_auth` is written as USER:PASSWORD")?;
        self.log_in(user, password);
        Ok(())
    }

    /// The key is in Base64.
    pub fn use_api_key(&mut self, key: &str) {
        self.headers.insert(AUTHORIZATION, headers::secret(&format!("ApiKey {}", key.trim())));
    }
}

/// One worker's connection to a node.
pub struct Node {
    pub spec: NodeSpec,
    /// Whether it has turned down `_type` or `_routing`, which are gone from Elasticsearch 8 and OpenSearch 2.
    pub is_typeless: bool,
    client: Client,
}

impl Node {
    pub fn new(spec: NodeSpec) -> Node {
        let connector = spec.connector.clone();
        let client =
            Client::new(ClientSpec { connector, proxy: None, response_timeout: None, max_response: MAX_RESPONSE });
        Node { spec, is_typeless: false, client }
    }

    /// An error means that no answer came, here and below.
    pub fn post_bulk(&mut self, body: &mut Vec<u8>, packed: &mut Vec<u8>) -> Result<Response> {
        let mut headers = self.headers("application/x-ndjson");
        let body = if self.spec.compresses {
            headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            packed.clear();
            Compression::Gzip.compress(body, packed)?;
            packed
        } else {
            body
        };
        let target = self.target(&self.spec.bulk_path)?.0;
        lend(body, |body| self.send(Request { method: Method::POST, target, headers, body }))
    }

    /// The names in `path` are already percent-encoded.
    pub fn get(&mut self, path: &str) -> Result<Response> {
        let (target, headers) = (self.target(path)?.0, self.spec.headers.clone());
        self.send(Request { method: Method::GET, target, headers, body: Bytes::new() })
    }

    pub fn put(&mut self, path: &str, body: &serde_json::Value) -> Result<Response> {
        let (target, headers) = (self.target(path)?.0, self.headers("application/json"));
        self.send(Request { method: Method::PUT, target, headers, body: body.to_string().into() })
    }

    pub fn describe(&self, response: &Response) -> String {
        let root = "/".parse().expect("a path");
        self.client.describe(response, &self.spec.headers, &root, self.spec.password.as_deref())
    }

    fn headers(&self, content_type: &'static str) -> HeaderMap {
        let mut headers = self.spec.headers.clone();
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        headers
    }

    fn target(&self, path: &str) -> Result<Target> {
        Target::parse(&format!("{}{path}", self.spec.base)).map_err(Error::msg)
    }

    fn send(&mut self, request: Request) -> Result<Response> {
        match &self.spec.signer {
            Some(signer) => signer.send(&mut self.client, request),
            None => self.client.send(request),
        }
    }
}

/// Where a deployment of Elastic Cloud is. It is written as `NAME:` and the Base64 of `DOMAIN$CLUSTER$KIBANA`, where
/// the domain or the cluster may end in a port.
pub fn cloud_address(id: &str) -> Result<Address, &'static str> {
    let read = || {
        let encoded = id.rsplit(':').next()?.trim().trim_end_matches('=');
        let decoded = String::from_utf8(STANDARD_NO_PAD.decode(encoded).ok()?).ok()?;
        let mut parts = decoded.trim().split('$').map(|part| part.split_once(':').unwrap_or((part, "")));
        let ((domain, domain_port), (cluster, cluster_port)) = (parts.next()?, parts.next()?);
        let port = [cluster_port, domain_port, "443"].into_iter().find(|port| !port.is_empty())?.parse().ok()?;
        Some(Address::Tcp { host: format!("{cluster}.{domain}"), port })
    };
    read().ok_or("bad `cloud_id`: it is not a deployment's Cloud ID")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cloud_id_names_a_host_and_perhaps_a_port() {
        let read = |text| cloud_address(&format!("name:{}", STANDARD_NO_PAD.encode(text))).map(|it| it.to_string());
        assert_eq!(read("eu.example$abc$kb").unwrap(), "abc.eu.example:443");
        assert_eq!(read("eu.example:9243$abc$kb").unwrap(), "abc.eu.example:9243");
        assert_eq!(read("eu.example:9243$abc:9244$kb").unwrap(), "abc.eu.example:9244");
        assert!(read("eu.example").is_err());
    }
}
