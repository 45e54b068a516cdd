//! An HTTP/1.1 and HTTP/2 server for inputs. It hands over each request with its whole body.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::service::service_fn;
use hyper::{HeaderMap, StatusCode};
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto;
use skidway_net::compression::{Compression, InflateError};
use skidway_net::{Connection, Emitter, Lease, ListenSpec, Listener, MAX_REQUEST, Server, unless_zero};
use skidway_options::{OptionValue, Reported, Size, options};
use skidway_plugin::{Build, Error, InputContext, Level, Log, Result};
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};

const MAX_HEAD: usize = 32 << 10;
const MAX_STREAMS: u32 = 16;
const STREAM_WINDOW: u32 = 64 << 10;
/// The longest pause within a body if the idle timeout is off, and the head start on `MIN_RATE`.
const PATIENCE: Duration = Duration::from_secs(60);
/// Bytes a second.
const MIN_RATE: u64 = 1 << 10;
/// How long a connection that is being closed, or a body at the stop, has to finish.
const WIND_UP: Duration = Duration::from_secs(1);
/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(5);

options! {
    pub struct HttpServerOptions {
        /// Whether senders may use HTTP/2.
        "http2" | "http_server.http2" => http2: bool = "on",
        /// The largest body, as it is sent. None may pass 32 MiB, also after decompression.
        "buffer_max_size" | "http_server.buffer_max_size" => max_body: Size = "32MiB",
        /// How many connections may be open at once; with 0, 4096.
        "max_connections" | "http_server.max_connections" => max_connections: Size = "0",
        /// How long a connection may go without a request, and a body without a byte; with 0, until the place is
        /// needed, and a minute.
        "http_server.idle_timeout" => idle_timeout: Duration = "10s",
    }
    no_effect: [
        "buffer_chunk_size", "http_server.buffer_chunk_size", "http_server.ingress_queue_byte_limit",
        "http_server.ingress_queue_event_limit", "http_server.workers", "workers",
    ],
    last_wins: true,
}

#[derive(Clone, Debug)]
pub struct ServerSpec {
    pub listen: ListenSpec,
    pub http2: bool,
    pub max_body: usize,
}

impl ServerSpec {
    /// Reads [`HttpServerOptions`] and the tables of [`ListenSpec::read`].
    pub fn read(build: &mut Build<'_>, default_port: u16) -> Result<ServerSpec, Reported> {
        let options = build.options::<HttpServerOptions>();
        let (mut listen, options) = (ListenSpec::read(build, default_port)?, options?);
        listen.idle_timeout = listen.idle_timeout.or(unless_zero(options.idle_timeout));
        if options.max_connections.0 > 0 {
            listen.max_connections = options.max_connections.0;
        }
        if let Some(tls) = &mut listen.tls {
            let protocols = options.http2.then_some("h2").into_iter().chain(["http/1.1", "http/1.0"]);
            tls.alpn = protocols.map(Vec::from).collect();
        }
        let max_body = if options.max_body.0 == 0 { MAX_REQUEST } else { options.max_body.0.min(MAX_REQUEST) };
        Ok(ServerSpec { listen, http2: options.http2, max_body })
    }

    /// For `Input::run`, with the listener that `listen` has bound: answers requests until the stop.
    pub fn serve(&self, listener: Listener, context: &InputContext, log: &Log, handler: impl Handler) -> Result<()> {
        let site = Arc::new(Site { spec: self.clone(), handler, log: log.clone() });
        listener.serve(context, async move |connection| converse(site.clone(), connection).await)
    }
}

pub trait Handler: Send + Sync + 'static {
    /// It is cancelled if the sender leaves.
    fn handle(&self, request: Request, emitter: &Emitter) -> impl Future<Output = Result<Response, Refusal>>;

    /// The answer to a refused request of this type.
    fn refuse(&self, refusal: Refusal, _content_type: Option<&HeaderValue>) -> Response {
        refusal.into_response()
    }
}

pub struct Request {
    pub head: Parts,
    pub body: Body,
    pub peer: Option<SocketAddr>,
}

/// A body as it was sent. It counts against the memory budget until it is dropped.
pub struct Body {
    bytes: Vec<u8>,
    encoding: Option<HeaderValue>,
    _lease: Lease,
}

impl Body {
    /// Takes the content out, decompressed. Call it in an [`Emitter`]'s job, and keep the body to the job's end.
    pub fn take(&mut self) -> Result<Vec<u8>, Refusal> {
        let bytes = std::mem::take(&mut self.bytes);
        let name = self.encoding.as_ref().and_then(|name| name.to_str().ok()).unwrap_or_default();
        let compression = match name.to_ascii_lowercase().as_str() {
            "x-gzip" => Compression::Gzip,
            "zlib" => Compression::Deflate,
            // Senders put such things as `utf-8` here. A body that is really encoded won't parse.
            name => match Compression::parse(name) {
                Ok(compression) => compression,
                Err(_) => return Ok(bytes),
            },
        };
        compression.decompress(&bytes, MAX_REQUEST).map_err(|error| match error {
            InflateError::TooLarge(_) => Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, format!("bad body: {error}")),
            InflateError::Corrupt(_) => Refusal::bad(format!("bad body: {error}")),
        })
    }
}

pub type Response = hyper::Response<Full<Bytes>>;

/// Among a response's extensions: the headers that follow its body.
#[derive(Clone)]
pub struct Trailers(pub HeaderMap);

/// Why a request is not taken. The sender and the log are told.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub reason: String,
}

impl Refusal {
    pub fn new(status: StatusCode, reason: impl ToString) -> Refusal {
        Refusal { status, reason: reason.to_string() }
    }

    pub fn bad(reason: impl ToString) -> Refusal {
        Refusal::new(StatusCode::BAD_REQUEST, reason)
    }

    pub fn into_response(self) -> Response {
        let mut response = Response::new(format!("error: {}\n", self.reason).into());
        *response.status_mut() = self.status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        response
    }
}

struct Site<H> {
    spec: ServerSpec,
    handler: H,
    log: Log,
}

#[derive(Clone)]
struct OnThisThread;

impl<F: Future + 'static> hyper::rt::Executor<F> for OnThisThread {
    fn execute(&self, future: F) {
        spawn_local(future);
    }
}

/// A request that is being read or answered.
struct Busy(Rc<watch::Sender<usize>>);

impl Busy {
    fn begin(requests: &Rc<watch::Sender<usize>>) -> Busy {
        requests.send_modify(|count| *count += 1);
        Busy(requests.clone())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

/// Returns once `until` has run to its end with no request under way.
async fn idle<F: Future>(requests: &watch::Sender<usize>, until: impl Fn() -> F) {
    let mut requests = requests.subscribe();
    loop {
        let _ = requests.wait_for(|count| *count == 0).await;
        tokio::select! {
            _ = until() => return,
            _ = requests.changed() => {}
        }
    }
}

async fn converse(site: Arc<Site<impl Handler>>, connection: Connection) -> Result<()> {
    let (Connection { stream, peer, server }, requests) = (connection, Rc::new(watch::Sender::new(0)));
    let mut first_request = requests.subscribe();
    let stopping = async {
        server.stopping().await;
        // A sender that has just connected doesn't expect to be hung up on, as one that reuses a connection does.
        let _ = timeout(WIND_UP, first_request.changed()).await;
    };
    let service = service_fn(|request| {
        let (site, server, busy) = (site.clone(), server.clone(), Busy::begin(&requests));
        async move {
            let mut response = site.answer(request, peer, &server).await;
            drop(busy);
            let trailers = response.extensions_mut().remove();
            Ok::<_, Infallible>(response.map(|body| match trailers {
                Some(Trailers(trailers)) => Either::Left(body.with_trailers(std::future::ready(Some(Ok(trailers))))),
                None => Either::Right(body),
            }))
        }
    });
    let builder = protocols(&site.spec);
    let mut conversation = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let limit = site.spec.listen.idle_timeout.unwrap_or(Duration::MAX);
    let unwanted = || {
        timeout(limit, async {
            sleep(WIND_UP).await;
            server.crowded().await
        })
    };
    tokio::select! {
        // A sender that hangs up is no news, but one that doesn't speak HTTP is.
        ended = &mut conversation => return match ended.map_err(|error| error.downcast::<hyper::Error>()) {
            Err(Ok(error)) if error.is_parse() => Err(Error::new(*error)),
            _ => Ok(()),
        },
        () = stopping => {}
        () = idle(&requests, unwanted) => {}
    }
    conversation.as_mut().graceful_shutdown();
    tokio::select! {
        _ = conversation => {}
        () = idle(&requests, || sleep(WIND_UP)) => {}
    }
    Ok(())
}

fn protocols(spec: &ServerSpec) -> auto::Builder<OnThisThread> {
    let mut builder = auto::Builder::new(OnThisThread);
    // Simple senders close their half as soon as they have written.
    builder.http1().keep_alive(spec.listen.keepalive).max_buf_size(MAX_HEAD).half_close(true);
    // Every stream has a window of its own, so that one that waits for memory doesn't starve the others.
    builder
        .http2()
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEAD as u32)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(MAX_STREAMS * STREAM_WINDOW);
    if spec.http2 { builder } else { builder.http1_only() }
}

impl<H: Handler> Site<H> {
    async fn answer(&self, request: hyper::Request<Incoming>, peer: Option<SocketAddr>, server: &Server) -> Response {
        let ((head, mut incoming), mut lease) = (request.into_parts(), server.lease());
        let content_type = head.headers.get(CONTENT_TYPE).cloned();
        let received = tokio::select! {
            received = self.receive(&mut incoming, &mut lease) => received,
            () = async { server.stopping().await; sleep(WIND_UP).await } => {
                Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"))
            }
        };
        let answer = match received {
            Ok(bytes) => {
                let body = Body { bytes, encoding: head.headers.get(CONTENT_ENCODING).cloned(), _lease: lease };
                self.handler.handle(Request { head, body, peer }, server.emitter()).await
            }
            Err(refusal) if refusal.status == StatusCode::PAYLOAD_TOO_LARGE => {
                // A sender that is cut off while it writes never reads why.
                spawn_local(timeout(LINGER, async move { while let Some(Ok(_)) = incoming.frame().await {} }));
                Err(refusal)
            }
            Err(refusal) => Err(refusal),
        };
        answer.unwrap_or_else(|refusal| {
            let (Refusal { status, reason }, from) = (&refusal, skidway_net::sender_name(peer));
            self.log.sparingly(Level::Warn, format_args!("answered {status} to {from}: {reason}"));
            self.handler.refuse(refusal, content_type.as_ref())
        })
    }

    /// Memory is taken as bytes arrive, whatever length the sender has declared.
    async fn receive(&self, incoming: &mut Incoming, lease: &mut Lease) -> Result<Vec<u8>, Refusal> {
        let (mut bytes, mut waited) = (Vec::new(), Duration::ZERO);
        let (limit, pause) = (self.spec.max_body, self.spec.listen.idle_timeout.unwrap_or(PATIENCE));
        let slow = |reason: String| Refusal::new(StatusCode::REQUEST_TIMEOUT, reason);
        loop {
            if incoming.size_hint().lower().saturating_add(bytes.len() as u64) > limit as u64 {
                let reason = format!("the body is larger than the limit of {limit} bytes (buffer_max_size)");
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason));
            }
            if waited > PATIENCE.max(pause) + Duration::from_secs(bytes.len() as u64 / MIN_RATE) {
                return Err(slow(format!("the body comes slower than the limit of {MIN_RATE} bytes a second")));
            }
            lease.hold(bytes.len()).await;
            let since = Instant::now();
            let frame = lease.receive(timeout(pause, incoming.frame())).await.map_err(|why| slow(why.to_string()))?;
            let frame =
                frame.map_err(|_| slow(format!("the body has paused for {pause:?} (http_server.idle_timeout)")))?;
            let Some(frame) = frame else { return Ok(bytes) };
            bytes.extend_from_slice(&frame.map_err(Refusal::bad)?.into_data().unwrap_or_default());
            waited += since.elapsed();
        }
    }
}
