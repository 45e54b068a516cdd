//! GET requests whose answers are read whole, or line by line for a watch.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use http_body_util::{BodyExt, Empty, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{ACCEPT, AUTHORIZATION, HOST, USER_AGENT};
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use skidway_net::{Address, ClientTls, Connector, NetSpec};
use skidway_plugin::{Context, Error, Result, anyhow, ensure};

use super::token::Token;
use crate::json::Document;

/// The most that a list or an event may hold.
const MAX_ANSWER: usize = 64 << 20;

/// An API server, a kubelet, or another source of JSON.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub connector: Connector,
    /// What goes before each path, for an API server behind a gateway.
    prefix: String,
}

impl Endpoint {
    pub fn new(host: &str, port: u16, tls: Option<ClientTls>) -> Endpoint {
        let address = Address::Tcp { host: host.trim_matches(['[', ']']).into(), port };
        let (connect_timeout, io_timeout) = (Duration::from_secs(3), Duration::from_secs(10));
        let net = NetSpec { connect_timeout, io_timeout, ..NetSpec::default() };
        Endpoint { connector: Connector { address, tls, net, proxy: None }, prefix: String::new() }
    }

    /// Takes the URL of an API server, with or without its final `/api`.
    pub fn from_url(url: &str, tls: ClientTls) -> Result<Endpoint, &'static str> {
        const NO_URL: &str = "it is not a URL such as https://kubernetes.default.svc:443";
        let url: Uri = url.trim().parse().map_err(|_| NO_URL)?;
        let (tls, usual_port) = match url.scheme_str() {
            Some("https") => (Some(tls), 443),
            Some("http") => (None, 80),
            _ => return Err(NO_URL),
        };
        let (authority, host) = url.authority().zip(url.host().filter(|host| !host.is_empty())).ok_or(NO_URL)?;
        if authority.as_str().contains('@') {
            return Err("it takes no user or password; the API server wants a token or a certificate");
        }
        let port = if authority.as_str() == host { usual_port } else { url.port_u16().ok_or(NO_URL)? };
        let path = url.path().trim_end_matches('/');
        Ok(Endpoint { prefix: path.strip_suffix("/api").unwrap_or(path).into(), ..Endpoint::new(host, port, tls) })
    }

    /// The URL of the API server that a pod's environment names.
    pub fn url_in_pod() -> Option<String> {
        let (host, port) = (super::variable("KUBERNETES_SERVICE_HOST")?, super::variable("KUBERNETES_SERVICE_PORT")?);
        Some(format!("https://{}/api", skidway_net::authority(&host, port.parse().ok()?)))
    }
}

/// An answer other than 200.
#[derive(Debug)]
struct Refusal {
    status: StatusCode,
    message: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the answer is {}{}{}", self.status, if self.message.is_empty() { "" } else { ": " }, self.message)
    }
}

impl std::error::Error for Refusal {}

/// The status with which the server failed a request, if it answered.
pub fn status_of(error: &Error) -> Option<u16> {
    error.downcast_ref::<Refusal>().map(|refusal| refusal.status.as_u16())
}

/// One connection, made when needed. It must be used within a `LocalSet`.
pub struct Client {
    pub endpoint: Endpoint,
    token: Rc<Token>,
    sender: Option<SendRequest<Empty<Bytes>>>,
}

impl Clone for Client {
    fn clone(&self) -> Client {
        Client::new(self.endpoint.clone(), self.token.clone())
    }
}

impl Client {
    pub fn new(endpoint: Endpoint, token: Rc<Token>) -> Client {
        Client { endpoint, token, sender: None }
    }

    pub async fn get(&mut self, path: &str) -> Result<Document> {
        let body = self.open(path).await?;
        read(body, MAX_ANSWER).await.context("bad answer")
    }

    pub async fn lines(&mut self, path: &str) -> Result<Lines> {
        Ok(Lines { body: self.open(path).await?, chunk: Bytes::new() })
    }

    async fn open(&mut self, path: &str) -> Result<Incoming> {
        let Endpoint { connector, prefix } = &self.endpoint;
        let mut request = Request::get(format!("{prefix}{path}"))
            .header(HOST, connector.address.to_string())
            .header(USER_AGENT, concat!("skidway/", env!("CARGO_PKG_VERSION")))
            .header(ACCEPT, "application/json");
        if let Some(token) = self.token.header().await? {
            request = request.header(AUTHORIZATION, token);
        }
        let mut sender = match self.sender.take().filter(SendRequest::is_ready) {
            Some(sender) => sender,
            None => {
                let (sender, connection) = handshake(TokioIo::new(connector.connect().await?)).await?;
                tokio::task::spawn_local(connection);
                sender
            }
        };
        let (head, body) = sender.send_request(request.body(Empty::new())?).await?.into_parts();
        if head.status == StatusCode::OK {
            self.sender = Some(sender);
            return Ok(body);
        }
        if head.status == StatusCode::UNAUTHORIZED {
            self.token.forget().await;
        }
        let message = read(body, 4 << 10).await.ok().and_then(|status| status.root().at("message").text());
        Err(Refusal { status: head.status, message: message.unwrap_or_default() }.into())
    }
}

async fn read(body: Incoming, limit: usize) -> Result<Document> {
    let whole = Limited::new(body, limit).collect().await.map_err(|error| anyhow!(error))?;
    Document::parse(whole.to_bytes().into())
}

/// A body of JSON objects, one a line.
pub struct Lines {
    body: Incoming,
    chunk: Bytes,
}

impl Lines {
    /// An error is a [`hyper::Error`] if the stream broke off, and otherwise lies in what it holds.
    pub async fn next(&mut self) -> Result<Option<Document>> {
        let mut line = Vec::new();
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.chunk) {
                line.extend_from_slice(&self.chunk.split_to(end + 1));
                if line.trim_ascii().is_empty() {
                    continue;
                }
                return Document::parse(line).map(Some);
            }
            line.extend_from_slice(&std::mem::take(&mut self.chunk));
            ensure!(line.len() <= MAX_ANSWER, "an event is larger than {MAX_ANSWER} bytes");
            let Some(frame) = self.body.frame().await else {
                return (!line.trim_ascii().is_empty()).then(|| Document::parse(line)).transpose();
            };
            self.chunk = frame?.into_data().unwrap_or_default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_end_in_api_or_lead_through_a_gateway() {
        let read = |url| {
            let endpoint = Endpoint::from_url(url, ClientTls::default())?;
            Ok::<_, &str>(format!("{}{}", endpoint.connector.address, endpoint.prefix))
        };
        assert_eq!(read("https://kubernetes.default.svc").unwrap(), "kubernetes.default.svc:443");
        assert_eq!(read("https://[fd00::1]:6443/api/").unwrap(), "[fd00::1]:6443");
        assert_eq!(read("http://gateway/k8s/one/api").unwrap(), "gateway:80/k8s/one");
        for bad in ["kubernetes:443", "ftp://host", "https://user:word@host", "https://host:99999", "https://:443"] {
            assert!(read(bad).is_err(), "{bad}");
        }
    }
}
