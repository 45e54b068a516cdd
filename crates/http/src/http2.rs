//! A blocking client that speaks HTTP/2 where that is wanted, and else HTTP/1.1.

use std::pin::pin;
use std::time::Duration;

use h2::RecvStream;
use h2::client::SendRequest;
use skidway_net::{Address, Connector, Reuse, Runtime, Stream};
use skidway_plugin::{Context, Result, anyhow, bail};
use tokio::time::timeout;

use crate::client::{self, ClientSpec, Request, Response};
use crate::header::HOST;
use crate::{Bytes, HeaderMap};

/// Bytes a second. A request may take `net.io_timeout` longer than it would at this rate, since pings alone would keep
/// that timeout from passing.
const MIN_RATE: usize = 10 << 10;
const MAX_HEAD: u32 = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Version {
    One,
    /// HTTP/2, unless a server under TLS doesn't choose it.
    TwoIfOffered,
    Two,
}

pub struct Client {
    http1: client::Client,
    connector: Connector,
    version: Version,
    max_response: usize,
    kept: Option<Link>,
}

struct Link {
    sender: SendRequest<Bytes>,
    /// `None` once it has ended.
    connection: Option<h2::client::Connection<Stream>>,
    reuse: Reuse,
    runtime: Runtime,
}

impl Client {
    /// Opens nothing.
    pub fn new(spec: &ClientSpec, version: Version) -> Client {
        let proxy = spec.proxy.clone().or_else(|| spec.connector.proxy.clone());
        let connector = Connector { proxy, ..spec.connector.clone() };
        Client {
            http1: client::Client::new(spec.clone()),
            connector,
            version,
            max_response: spec.max_response,
            kept: None,
        }
    }

    pub fn address(&self) -> &Address {
        &self.connector.address
    }

    pub fn check(&self) -> Result<()> {
        self.http1.check()
    }

    /// An error means that no answer came. Trailers are among the answer's headers.
    pub fn send(&mut self, request: Request) -> Result<Response> {
        let net = self.connector.net.clone();
        let kept = self.kept.take().filter(|link| !link.reuse.has_expired(&net)).and_then(Link::if_open);
        let Some(mut link) = kept.map_or_else(|| self.open(), |link| Ok(Some(link)))? else {
            return self.http1.send(request);
        };
        let limit = net.io_timeout + Duration::from_secs((request.body.len() / MIN_RATE) as u64);
        let response = link.exchange(self.head(&request)?, request.body, limit, self.max_response);
        let response = response.with_context(|| format!("no answer from {}", self.address()))?;
        if response.is_whole && link.reuse.count(&net) {
            self.kept = Some(link);
        }
        Ok(response)
    }

    /// After a failure, a new connection may reach a healthier server.
    pub fn hang_up(&mut self) {
        self.kept = None;
    }

    /// `None` if the receiver is spoken to in HTTP/1.1.
    fn open(&mut self) -> Result<Option<Link>> {
        let offer: &[&str] = match self.version {
            Version::One => return Ok(None),
            Version::TwoIfOffered => &["h2", "http/1.1"],
            Version::Two => &["h2"],
        };
        let runtime = Runtime::new()?;
        let (stream, chosen) = runtime.block_on(self.connector.negotiate(offer))?;
        if self.version == Version::TwoIfOffered && self.connector.tls.is_some() && chosen.as_deref() != Some(b"h2") {
            self.version = Version::One;
            return Ok(None);
        }
        let mut builder = h2::client::Builder::new();
        let handshake = builder.enable_push(false).max_header_list_size(MAX_HEAD).handshake(stream);
        let (sender, connection) =
            runtime.block_on(handshake).with_context(|| format!("can't greet {}", self.address()))?;
        Ok(Some(Link { sender, connection: Some(connection), reuse: Reuse::fresh(), runtime }))
    }

    fn head(&self, request: &Request) -> Result<hyper::http::Request<()>> {
        let (mut headers, scheme) =
            (request.headers.clone(), if self.connector.tls.is_some() { "https" } else { "http" });
        let named = headers.remove(HOST).and_then(|host| host.to_str().map(String::from).ok());
        let authority = named.unwrap_or_else(|| self.address().to_string());
        let uri =
            hyper::http::Uri::builder().scheme(scheme).authority(authority).path_and_query(request.target.clone());
        let mut head = hyper::http::Request::builder().method(request.method.clone()).uri(uri.build()?).body(())?;
        *head.headers_mut() = headers;
        Ok(head)
    }
}

impl Link {
    /// Takes in what has come while it lay unused, such as the server's goodbye.
    fn if_open(mut self) -> Option<Link> {
        let (connection, sender) = (self.connection.as_mut()?, self.sender.clone());
        let is_open = self.runtime.block_on(async {
            tokio::task::yield_now().await;
            tokio::select! {
                biased;
                _ = connection => false,
                ready = sender.ready() => ready.is_ok(),
            }
        });
        is_open.then_some(self)
    }

    fn exchange(
        &mut self,
        head: hyper::http::Request<()>,
        body: Bytes,
        limit: Duration,
        max_body: usize,
    ) -> Result<Response> {
        let (sender, connection) = (self.sender.clone(), &mut self.connection);
        let answer = async {
            let (response, mut stream) = sender.ready().await?.send_request(head, false)?;
            stream.send_data(body, true)?;
            let (mut head, body) = response.await?.into_parts();
            let mut bytes = Vec::new();
            let is_whole = read_body(body, max_body, &mut bytes, &mut head.headers).await.is_ok();
            Ok(Response { status: head.status, headers: head.headers, body: bytes, is_whole })
        };
        let driven = async {
            let mut answer = pin!(answer);
            loop {
                tokio::select! {
                    biased;
                    answer = &mut answer => return answer,
                    // Dropping it hands its error, if there is one, to the answer.
                    Some(_) = async { Some(connection.as_mut()?.await) } => *connection = None,
                }
            }
        };
        let timed = self.runtime.block_on(async { timeout(limit, driven).await });
        timed.unwrap_or_else(|_| Err(anyhow!("{limit:?} have passed (net.io_timeout)")))
    }
}

async fn read_body(mut body: RecvStream, limit: usize, bytes: &mut Vec<u8>, headers: &mut HeaderMap) -> Result<()> {
    while let Some(data) = body.data().await.transpose()? {
        body.flow_control().release_capacity(data.len())?;
        bytes.extend_from_slice(&data);
        if bytes.len() > limit {
            bail!("the answer is too long");
        }
    }
    headers.extend(body.trailers().await?.unwrap_or_default());
    Ok(())
}
