//! A blocking HTTP/1.1 client for outputs. It follows no redirect.

use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::header::{CONNECTION, CONTENT_LENGTH, HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::http::uri::PathAndQuery;
use hyper::{HeaderMap, Method, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use skidway_net::{Address, Connector, Proxy, Reuse, Runtime, Stream, authority};
use skidway_plugin::{Context, Result, SendError, anyhow, bail};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::headers;

/// Where requests go, and how long their answers may be and take.
#[derive(Clone, Debug)]
pub struct ClientSpec {
    pub connector: Connector,
    /// A proxy that is asked for the whole URL, or for a tunnel under TLS. It takes the place of the connector's.
    pub proxy: Option<Proxy>,
    /// From the end of the request to the end of the answer.
    pub response_timeout: Option<Duration>,
    /// An answer's body is cut to this size.
    pub max_response: usize,
}

pub struct Request {
    pub method: Method,
    pub target: PathAndQuery,
    /// `Host` and `Content-Length` are added.
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// False if the body was cut or broke off.
    pub is_whole: bool,
}

/// What a status means for the records that were sent. `describe` gives the words of a failure.
pub fn judge(status: StatusCode, describe: impl FnOnce() -> String) -> Result<(), SendError> {
    match status.as_u16() {
        200..=299 => Ok(()),
        300..=399 => Err(SendError::Retry(anyhow!("{}; redirects are not followed", describe()))),
        413 => Err(SendError::TooLarge(anyhow!(describe()))),
        // These are about the credentials, the route or the moment, and not about the records.
        401 | 403 | 404 | 407 | 408 | 421 | 425 | 429 => Err(SendError::Retry(anyhow!(describe()))),
        400..=499 => Err(SendError::Refused(anyhow!(describe()))),
        _ => Err(SendError::Retry(anyhow!(describe()))),
    }
}

/// One connection, made when needed and kept as `net.*` says.
pub struct Client {
    spec: ClientSpec,
    connector: Connector,
    /// The receiver, as `Host` names it.
    host: String,
    /// The proxy that is asked for whole URLs.
    forwarder: Option<Proxy>,
    kept: Option<Link>,
}

struct Link {
    sender: http1::SendRequest<Full<Bytes>>,
    /// `None` once it has ended.
    connection: Option<http1::Connection<TokioIo<Stream>, Full<Bytes>>>,
    reuse: Reuse,
    runtime: Runtime,
}

impl Client {
    /// Opens nothing.
    pub fn new(spec: ClientSpec) -> Client {
        let mut connector = spec.connector.clone();
        let host = match &connector.address {
            Address::Tcp { host, port } => authority(host.split('%').next().unwrap_or(host), *port),
            _ => "localhost".into(),
        };
        let host = host.strip_suffix(":443").filter(|_| connector.tls.is_some()).unwrap_or(&host).to_owned();
        let forwarder = spec.proxy.clone().filter(|_| connector.tls.is_none());
        if let Some(Proxy { host, port, tls, .. }) = forwarder.clone() {
            connector = Connector { address: Address::Tcp { host, port }, tls, proxy: None, ..connector };
        } else if spec.proxy.is_some() {
            connector.proxy.clone_from(&spec.proxy);
        }
        Client { spec, connector, host, forwarder, kept: None }
    }

    pub fn address(&self) -> &Address {
        &self.spec.connector.address
    }

    /// An answer, for a message: who gave it, its status, and a [quote](headers::quote) of its body.
    pub fn describe(
        &self,
        response: &Response,
        sent: &HeaderMap,
        target: &PathAndQuery,
        password: Option<&str>,
    ) -> String {
        let summary = format!("{} answered {}", self.address(), response.status);
        match &*headers::quote(&String::from_utf8_lossy(&response.body), sent, target, password) {
            "" => summary,
            quote => format!("{summary}: {quote}"),
        }
    }

    /// Fails if a certificate or key is missing or unusable. For `Output::start`.
    pub fn check(&self) -> Result<()> {
        self.connector.check()
    }

    /// An error means that no answer came.
    pub fn send(&mut self, request: Request) -> Result<Response> {
        let (request, written) = self.prepare(request)?;
        let net = &self.connector.net;
        let kept = self.kept.take().filter(|link| !link.reuse.has_expired(net)).and_then(Link::if_open);
        let mut link = kept.map_or_else(|| Link::open(&self.connector), Ok)?;
        let response = link.exchange(request, &written, &self.spec);
        let response = response.with_context(|| format!("no answer from {}", self.address()))?;
        // Many requests follow a refusal, to find the records at fault. After other failures, a new connection may
        // reach a healthier server.
        let is_sound = matches!(judge(response.status, String::new), Ok(()) | Err(SendError::Refused(_)));
        if is_sound && response.is_whole && written.is_closed() && link.reuse.count(net) {
            self.kept = Some(link);
        }
        Ok(response)
    }

    /// The request, and a channel that closes when its body has been written.
    fn prepare(&self, request: Request) -> Result<(hyper::Request<Full<Bytes>>, watch::Sender<()>)> {
        let Request { method, target, mut headers, body } = request;
        headers.try_entry(HOST)?.or_try_insert(headers::value(self.host.as_bytes()))?;
        if !body.is_empty() || method != Method::GET {
            headers.try_insert(CONTENT_LENGTH, body.len().into())?;
        }
        if !self.connector.net.keepalive {
            headers.try_insert(CONNECTION, HeaderValue::from_static("close"))?;
        }
        let mut uri = Uri::from(target);
        if let Some(proxy) = &self.forwarder {
            uri = format!("http://{}{uri}", self.host).parse()?;
            if let Some(authorization) = &proxy.authorization {
                headers.try_insert(PROXY_AUTHORIZATION, headers::secret(authorization.expose()))?;
            }
        }
        let (written, unwritten) = watch::channel(());
        let mut request =
            hyper::Request::new(Full::new(Bytes::from_owner(Body { bytes: body, _unwritten: unwritten })));
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, uri, headers);
        Ok((request, written))
    }
}

/// hyper drops a body once it has written it, which is the only way that it tells.
struct Body {
    bytes: Bytes,
    _unwritten: watch::Receiver<()>,
}

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Link {
    fn open(connector: &Connector) -> Result<Link> {
        let runtime = Runtime::new()?;
        let stream = TokioIo::new(runtime.block_on(connector.connect())?);
        let (sender, connection) =
            runtime.block_on(http1::Builder::new().title_case_headers(true).handshake(stream))?;
        Ok(Link { sender, connection: Some(connection), reuse: Reuse::fresh(), runtime })
    }

    /// Looks for the peer's close without waiting.
    fn if_open(mut self) -> Option<Link> {
        let connection = self.connection.as_mut()?;
        let is_open = self.runtime.block_on(async {
            // Lets the runtime learn what has happened to the socket while it didn't run.
            tokio::task::yield_now().await;
            std::future::poll_fn(|context| Poll::Ready(Pin::new(&mut *connection).poll(context).is_pending())).await
        });
        (is_open && self.sender.is_ready()).then_some(self)
    }

    fn exchange(
        &mut self,
        request: hyper::Request<Full<Bytes>>,
        written: &watch::Sender<()>,
        spec: &ClientSpec,
    ) -> Result<Response> {
        let answer = async {
            let (head, body) = self.sender.send_request(request).await?.into_parts();
            let (body, is_whole) = read_body(body, spec.max_response).await;
            if head.status.is_success() && is_whole {
                // A receiver may answer before it has read.
                written.closed().await;
            }
            Ok(Response { status: head.status, headers: head.headers, body, is_whole })
        };
        let limit = spec.response_timeout.unwrap_or(Duration::MAX);
        let late = async {
            written.closed().await;
            sleep(limit).await;
        };
        let connection = &mut self.connection;
        self.runtime.block_on(async {
            let (mut answer, mut late) = (pin!(answer), pin!(late));
            loop {
                tokio::select! {
                    biased;
                    answer = &mut answer => return answer,
                    // The answer carries the connection's error, if there is one.
                    Some(_) = async { Some(connection.as_mut()?.await) } => *connection = None,
                    () = &mut late => bail!("{limit:?} have passed (http.response_timeout)"),
                }
            }
        })
    }
}

/// The status stands even if its body breaks off.
async fn read_body(mut body: Incoming, limit: usize) -> (Vec<u8>, bool) {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(frame) = frame else { return (bytes, false) };
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() > limit {
            bytes.truncate(limit);
            return (bytes, false);
        }
    }
    (bytes, true)
}

/// Lends the buffer's content as a body, and takes its memory back afterwards.
pub fn lend<T>(buffer: &mut Vec<u8>, send: impl FnOnce(Bytes) -> T) -> T {
    let bytes = Bytes::from(std::mem::take(buffer));
    let result = send(bytes.clone());
    *buffer = bytes.try_into_mut().map(Vec::from).unwrap_or_default();
    buffer.clear();
    result
}
