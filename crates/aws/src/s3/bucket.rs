//! Requests to one bucket.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest;
use skidway_aws_auth::reply::Fault;
use skidway_aws_auth::{Endpoint, Region, Signer};
use skidway_http::client::{Client, ClientSpec, Request, Response};
use skidway_http::header::{HeaderName, HeaderValue, USER_AGENT};
use skidway_http::{Bytes, HeaderMap, Method, headers};
use skidway_options::choice;
use skidway_plugin::{Error, Log, Result, anyhow};

use crate::access::Access;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

pub struct Bucket {
    client: Client,
    spec: ClientSpec,
    signer: Signer,
    /// What stands before the slash before a key.
    root: String,
    region: Region,
}

/// The clone has a connection of its own.
impl Clone for Bucket {
    fn clone(&self) -> Bucket {
        let Bucket { spec, signer, root, region, .. } = self;
        let client = Client::new(spec.clone());
        Bucket { client, spec: spec.clone(), signer: signer.clone(), root: root.clone(), region: region.clone() }
    }
}

impl Bucket {
    /// `name` is `None` if the endpoint's host names the bucket.
    pub fn new(endpoint: &Endpoint, name: Option<&str>, region: Region, access: Access, log: &Log) -> Bucket {
        let step = name.map(|name| format!("/{}", utf8_percent_encode(name, NOT_IN_PATH))).unwrap_or_default();
        let spec = access.route.client_spec(endpoint);
        let signer = Signer::new("s3", region.clone(), access.source, access.sts_route).logging_to(log);
        Bucket { client: Client::new(spec.clone()), spec, signer, root: format!("{}{step}", endpoint.path), region }
    }

    pub fn check(&self) -> Result<()> {
        self.client.check()
    }

    /// `query` starts with its question mark. An empty key stands for the bucket.
    pub fn ask(
        &mut self,
        method: Method,
        key: &str,
        query: &str,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response> {
        let slash = if key.is_empty() && !self.root.is_empty() { "" } else { "/" };
        let target = format!("{}{slash}{}{query}", self.root, utf8_percent_encode(key, NOT_IN_PATH)).parse()?;
        headers.insert(USER_AGENT, HeaderValue::from_static("Skidway"));
        self.signer.send(&mut self.client, Request { method, target, headers, body })
    }

    pub fn error(&self, response: &Response) -> Error {
        let region = response.headers.get("x-amz-bucket-region").and_then(|region| region.to_str().ok());
        let hint = region.filter(|region| *region != self.region.name()).map(|it| format!(" (the bucket is in {it})"));
        anyhow!("{} answered {}{}", self.client.address(), Fault::of(response), hint.unwrap_or_default())
    }

    pub fn create(&mut self) -> Result<()> {
        let mut body = String::new();
        if self.region != Region::default() {
            let place = format!("<LocationConstraint>{}</LocationConstraint>", self.region.name());
            body = document("CreateBucketConfiguration", &place);
        }
        let response = self.ask(Method::PUT, "", "", HeaderMap::new(), body.into())?;
        let is_there = response.status.is_success() || Fault::of(&response).code == "BucketAlreadyOwnedByYou";
        if is_there { Ok(()) } else { Err(self.error(&response)) }
    }

    /// `rules` are `<Rule>` elements.
    pub fn set_lifecycle(&mut self, rules: &str) -> Result<()> {
        let body = document("LifecycleConfiguration", rules);
        let headers = HeaderMap::from_iter([Checksum::md5(body.as_bytes())]);
        let response = self.ask(Method::PUT, "", "?lifecycle=", headers, body.into())?;
        if response.status.is_success() { Ok(()) } else { Err(self.error(&response)) }
    }
}

pub fn document(root: &str, content: &str) -> String {
    format!(r#"<{root} xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{content}</{root}>"#)
}

pub fn xml_escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

choice! {
    pub enum Checksum { Md5 = "md5", Crc32 = "crc32", Sha1 = "sha1", Sha256 = "sha256" }
}

impl Checksum {
    pub fn md5(body: &[u8]) -> (HeaderName, HeaderValue) {
        Checksum::Md5.header(body)
    }

    pub fn header(self, body: &[u8]) -> (HeaderName, HeaderValue) {
        let (name, sum) = match self {
            Checksum::Md5 => ("content-md5", base64(Md5::digest(body))),
            Checksum::Crc32 => ("x-amz-checksum-crc32", base64(crc32fast::hash(body).to_be_bytes())),
            Checksum::Sha1 => ("x-amz-checksum-sha1", base64(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, body))),
            Checksum::Sha256 => ("x-amz-checksum-sha256", base64(digest::digest(&digest::SHA256, body))),
        };
        (HeaderName::from_static(name), headers::value(sum.as_bytes()))
    }
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

/// The headers that have a value.
pub fn fixed_headers<const N: usize>(all: [(&'static str, Option<&str>); N]) -> HeaderMap {
    let header = |(name, value): (_, Option<&str>)| Some((HeaderName::from_static(name), headers::secret(value?)));
    all.into_iter().filter_map(header).collect()
}
