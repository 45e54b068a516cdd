//! Listeners, and the limits that keep one sender from harming another.

mod bind;
mod budget;
mod connection;
mod datagrams;
mod emitter;
mod options;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fmt, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skidway_plugin::{Context, InputContext, Level, Log, Result, bail};
use socket2::{Socket, TcpKeepalive, Type};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use self::bind::{Acceptor, Claim};
use self::budget::Budget;
pub use self::budget::Lease;
pub use self::connection::{Connection, Reader, Writer};
pub use self::datagrams::Datagrams;
pub use self::emitter::{Emitter, Receipt, receipt};
pub use self::options::{ListenOptions, Permissions, ServerOptions, UnixOptions};
use crate::stream::Watched;
use crate::{Runtime, ServerTls, Stream, authority};

const MAX_CONNECTIONS: usize = 4096;
/// Up to this many connections, each may read in large steps.
const FEW_CONNECTIONS: usize = 64;
/// How long a new connection waits for a place before it is refused.
const PLACE_WAIT: Duration = Duration::from_millis(100);
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// When TCP starts to probe a silent sender, to find those that have vanished.
const PROBE_AFTER: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListenAddress {
    Ip { host: String, port: u16 },
    Unix { path: PathBuf, mode: Option<u32> },
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ListenAddress::Ip { host, port } => f.write_str(&authority(host, *port)),
            ListenAddress::Unix { path, .. } => path.display().fmt(f),
        }
    }
}

/// Where and how to listen. It holds nothing open.
#[derive(Clone, Debug)]
pub struct ListenSpec {
    pub address: ListenAddress,
    pub tls: Option<ServerTls>,
    pub handshake_timeout: Duration,
    /// `None` keeps an idle connection until its place is needed: a sender without acknowledgements loses what it
    /// writes to a connection that was closed under it.
    pub idle_timeout: Option<Duration>,
    pub backlog: i32,
    pub shares_port: bool,
    /// For protocols that can ask a sender to close.
    pub keepalive: bool,
    pub max_connections: usize,
}

impl ListenSpec {
    /// Reads the certificates and listens for streams. For `Input::start`.
    pub fn bind(&self, log: &Log) -> Result<Listener> {
        let tls = self.tls.as_ref().map(ServerTls::load).transpose()?;
        let (socket, claim) = bind::bind(self, Type::STREAM, log)?;
        log.info(format_args!("listening on {}", self.address));
        Ok(Listener { socket, claim, tls, spec: self.clone(), share: DescriptorShare::new(), log: log.clone() })
    }
}

/// A listener's part of the quarter of all descriptors that senders may take. Tailed files may take half, which
/// leaves a quarter for the disk buffer and the outputs.
struct DescriptorShare(Arc<()>);

impl DescriptorShare {
    fn new() -> DescriptorShare {
        static LISTENERS: LazyLock<Arc<()>> = LazyLock::new(Arc::default);
        DescriptorShare(LISTENERS.clone())
    }

    /// Final once all inputs have started, which is before any serves.
    fn of(&self, limit: usize) -> usize {
        limit / 4 / (Arc::strong_count(&self.0) - 1)
    }
}

fn raise_descriptor_limit() -> usize {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX)
}

/// An IPv4 sender as such, also on an IPv6 socket.
fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// What the connections of one listener share.
#[derive(Clone)]
pub struct Server(Rc<Shared>);

struct Shared {
    emitter: Emitter,
    budget: Arc<Budget>,
    stopping: watch::Receiver<bool>,
    crowded: Notify,
    places: Arc<Semaphore>,
    max_connections: usize,
    tls: Option<TlsAcceptor>,
    handshake_timeout: Duration,
    idle_timeout: Option<Duration>,
    log: Log,
}

impl Server {
    pub fn emitter(&self) -> &Emitter {
        &self.0.emitter
    }

    /// A share of the memory budget, for a protocol that doesn't use a [`Reader`].
    pub fn lease(&self) -> Lease {
        Lease::new(self.0.budget.clone())
    }

    pub fn is_stopping(&self) -> bool {
        *self.0.stopping.borrow()
    }

    /// Returns when the run is ending.
    pub async fn stopping(&self) {
        let _ = self.0.stopping.clone().wait_for(|stopping| *stopping).await;
    }

    /// Returns when a new connection needs a place, to the caller that has waited longest.
    pub async fn crowded(&self) {
        self.0.crowded.notified().await;
    }

    /// What a read takes is accounted for only afterwards, so it is large only while that can't add up.
    fn read_size(&self, small: usize, large: usize) -> usize {
        let connections = self.0.max_connections - self.0.places.available_permits();
        if connections > FEW_CONNECTIONS || self.0.budget.is_contended() { small } else { large }
    }

    async fn place(&self) -> Option<OwnedSemaphorePermit> {
        if self.0.places.available_permits() == 0 {
            self.0.crowded.notify_one();
        }
        timeout(PLACE_WAIT, self.0.places.clone().acquire_owned()).await.ok()?.ok()
    }

    async fn open(&self, socket: Socket, peer: Option<SocketAddr>) -> Result<Connection> {
        socket.set_nonblocking(true)?;
        let mut stream: Stream = if peer.is_some() {
            socket.set_tcp_nodelay(true)?;
            socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(PROBE_AFTER))?;
            Box::new(TcpStream::from_std(socket.into())?)
        } else {
            Box::new(UnixStream::from_std(socket.into())?)
        };
        if let Some(tls) = &self.0.tls {
            let limit = self.0.handshake_timeout;
            let handshake = tokio::select! {
                handshake = timeout(limit, tls.accept(stream)) => handshake,
                () = async { self.stopping().await; sleep(PLACE_WAIT).await } => bail!("the run is ending"),
            };
            let handshake =
                handshake.ok().with_context(|| format!("no TLS handshake in {limit:?} (net.accept_timeout)"));
            stream = Box::new(handshake?.map_err(crate::tls::explain).context("the TLS handshake failed")?);
        }
        Ok(Connection { stream: Watched::writes(stream, WRITE_TIMEOUT), peer, server: self.clone() })
    }

    fn report(&self, peer: Option<SocketAddr>, why: impl fmt::Display) {
        let peer = crate::sender_name(peer);
        self.0.log.sparingly(Level::Warn, format_args!("closed the connection from {peer}: {why:#}"));
    }

    /// Gives the connection a place and a task, or refuses it.
    async fn admit(&self, socket: Socket, peer: Option<SocketAddr>, handle: &Rc<impl Handler>) {
        let Some(place) = self.place().await else {
            return self.report(peer, format_args!("the limit of {} connections is reached", self.0.max_connections));
        };
        let (server, handle) = (self.clone(), handle.clone());
        spawn_local(async move {
            if let Err(error) = async { handle(server.open(socket, peer).await?).await }.await {
                server.report(peer, error);
            }
            drop(place);
        });
    }
}

trait Handler: AsyncFn(Connection) -> Result<()> + 'static {}

impl<T: AsyncFn(Connection) -> Result<()> + 'static> Handler for T {}

/// A socket that listens for streams.
pub struct Listener {
    socket: Socket,
    claim: Arc<Claim>,
    tls: Option<TlsAcceptor>,
    spec: ListenSpec,
    share: DescriptorShare,
    log: Log,
}

impl Listener {
    /// `None` for a Unix socket.
    pub fn local_address(&self) -> Option<SocketAddr> {
        self.socket.local_addr().ok()?.as_socket()
    }

    /// For `Input::run`: calls `handle` for each connection until the stop, and returns when all have ended.
    /// An error from `handle` is logged with the sender's address.
    ///
    /// Connections share one thread, and may use `spawn_local`. The calling thread does the [`Emitter`]'s jobs.
    pub fn serve(
        self,
        context: &InputContext,
        handle: impl AsyncFn(Connection) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (stop, stopping) = watch::channel(false);
        context.stop.on_request(move || _ = stop.send(true));
        let (emitter, do_jobs) = Emitter::new();
        let connections = thread::Builder::new().name("connections".into()).spawn(move || {
            let (runtime, tasks) = (Runtime::new()?, LocalSet::new());
            let result = runtime.block_on(tasks.run_until(self.accept(emitter, stopping, Rc::new(handle))));
            runtime.block_on(tasks);
            result
        })?;
        do_jobs(context);
        connections.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    async fn accept(self, emitter: Emitter, stopping: watch::Receiver<bool>, handle: Rc<impl Handler>) -> Result<()> {
        let Listener { socket, claim: _claim, tls, spec, share, log } = self;
        let ListenSpec { max_connections, handshake_timeout, idle_timeout, .. } = spec;
        let max_connections = max_connections.min(share.of(raise_descriptor_limit())).max(1);
        let server = Server(Rc::new(Shared {
            emitter,
            budget: Budget::for_input(),
            stopping,
            crowded: Notify::new(),
            places: Arc::new(Semaphore::new(max_connections)),
            max_connections,
            tls,
            handshake_timeout,
            idle_timeout,
            log,
        }));
        let acceptor = Acceptor::new(socket.try_clone()?, &spec.address)?;
        while !server.is_stopping() {
            tokio::select! {
                () = server.stopping() => {}
                accepted = acceptor.accept() => match accepted {
                    Ok((stream, peer)) => server.admit(stream, peer.map(canonical), &handle).await,
                    Err(error) => {
                        server.0.log.sparingly(Level::Warn, format_args!("can't accept a connection: {error}"));
                        sleep(PLACE_WAIT).await;
                    }
                },
            }
        }
        // Senders in the backlog believe that they are connected, and may have written.
        let backlog = std::iter::from_fn(|| socket.accept().ok());
        for (stream, from) in backlog.take(server.0.places.available_permits()) {
            server.admit(stream, from.as_socket().map(canonical), &handle).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listeners_together_take_at_most_a_quarter_of_the_descriptors() {
        let shares = [(); 3].map(|()| DescriptorShare::new());
        let total: usize = shares.iter().map(|share| share.of(1200)).sum();
        assert!((1..=300).contains(&total), "{total}");
    }
}
