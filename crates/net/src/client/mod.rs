//! Outgoing connections.

mod blocking;
mod options;
mod proxy;

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use skidway_plugin::{Context, Result, anyhow};
use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};
use tokio::net::{TcpSocket, TcpStream, UnixStream, lookup_host};
use tokio::time::timeout;

pub use self::blocking::{Client, Link};
pub use self::options::{ClientOptions, DestinationOptions};
pub use self::proxy::Proxy;
use crate::stream::Watched;
use crate::tls::Negotiated;
use crate::{ClientTls, Stream, authority};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Tcp { host: String, port: u16 },
    Udp { host: String, port: u16 },
    Unix(PathBuf),
}

impl Address {
    /// The same host and port, over UDP.
    pub fn over_udp(self) -> Address {
        match self {
            Address::Tcp { host, port } => Address::Udp { host, port },
            other => other,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Tcp { host, port } | Address::Udp { host, port } => f.write_str(&authority(host, *port)),
            Address::Unix(path) => path.display().fmt(f),
        }
    }
}

/// How connections are made and kept.
#[derive(Clone, Debug)]
pub struct NetSpec {
    /// For the name lookup, the proxy and the TLS handshake too.
    pub connect_timeout: Duration,
    /// How long a send may go without a byte moving.
    pub io_timeout: Duration,
    pub keepalive: bool,
    pub keepalive_idle_timeout: Option<Duration>,
    /// How many sends one connection serves.
    pub max_uses: Option<u32>,
    pub source_address: Option<IpAddr>,
    pub tcp_keepalive: Option<TcpKeepalive>,
    /// Which family to try first; `None` keeps the resolver's order.
    pub prefers_ipv6: Option<bool>,
}

/// The use that a kept connection has seen.
pub struct Reuse {
    uses: u32,
    last_used: Instant,
}

impl Reuse {
    pub fn fresh() -> Reuse {
        Reuse { uses: 0, last_used: Instant::now() }
    }

    /// Counts a finished send, and tells whether the connection may be kept.
    pub fn count(&mut self, net: &NetSpec) -> bool {
        *self = Reuse { uses: self.uses.saturating_add(1), last_used: Instant::now() };
        net.keepalive && net.max_uses.is_none_or(|most| self.uses < most)
    }

    pub fn has_expired(&self, net: &NetSpec) -> bool {
        net.keepalive_idle_timeout.is_some_and(|limit| self.last_used.elapsed() >= limit)
    }
}

/// Where and how to connect. It holds nothing open.
#[derive(Clone, Debug)]
pub struct Connector {
    pub address: Address,
    pub tls: Option<ClientTls>,
    pub net: NetSpec,
    /// Used for TCP, unless it exempts the host.
    pub proxy: Option<Proxy>,
}

impl Connector {
    /// Fails if a certificate or key is missing or unusable. For `Output::start`.
    pub fn check(&self) -> Result<()> {
        let proxy_tls = self.proxy.as_ref().and_then(|proxy| proxy.tls.as_ref());
        self.tls.iter().chain(proxy_tls).try_for_each(ClientTls::check)
    }

    /// A connection for a caller that reads while it writes. Both fail after the I/O timeout, and only reads report
    /// that the peer has hung up.
    pub async fn connect(&self) -> Result<Stream> {
        Ok(Watched::both_ways(self.in_time(self.open()).await?, self.net.io_timeout))
    }

    /// As [`connect`](Connector::connect). Under TLS it offers `protocols` by ALPN, and tells which one was chosen.
    pub async fn negotiate(&self, protocols: &[&str]) -> Result<Negotiated> {
        let (stream, chosen) = self.in_time(self.open_offering(protocols)).await?;
        Ok((Watched::both_ways(stream, self.net.io_timeout), chosen))
    }

    async fn in_time<T>(&self, connect: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.net.connect_timeout;
        let result = timeout(limit, connect).await;
        let result = result.unwrap_or_else(|_| Err(anyhow!("no answer within {limit:?} (net.connect_timeout)")));
        result.with_context(|| format!("can't connect to {}", self.address))
    }

    async fn open(&self) -> Result<Stream> {
        Ok(self.open_offering(&[]).await?.0)
    }

    async fn open_offering(&self, protocols: &[&str]) -> Result<Negotiated> {
        let (host, stream): (&str, Stream) = match &self.address {
            Address::Tcp { host, port } => match self.proxy.as_ref().filter(|proxy| !proxy.exempts(host)) {
                Some(proxy) => (host, proxy.tunnel(&self.net, host, *port).await?),
                None => (host, Box::new(self.net.connect_tcp(host, *port).await?)),
            },
            Address::Unix(path) => ("localhost", Box::new(UnixStream::connect(path).await?)),
            Address::Udp { .. } => return Err(anyhow!("UDP carries no stream")),
        };
        match &self.tls {
            Some(tls) => tls.negotiate(host, stream, protocols).await,
            None => Ok((stream, None)),
        }
    }
}

impl NetSpec {
    async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>> {
        let found = lookup_host((host, port)).await?;
        let is_reachable = |to: &SocketAddr| self.source_address.is_none_or(|from| from.is_ipv6() == to.is_ipv6());
        let mut addresses: Vec<_> = found.filter(is_reachable).collect();
        addresses.sort_by_key(|address| self.prefers_ipv6.is_some_and(|ipv6| address.is_ipv6() != ipv6));
        Ok(addresses)
    }

    fn socket(&self, to: SocketAddr, kind: Type) -> Result<Socket> {
        let socket = Socket::new(Domain::for_address(to), kind, None)?;
        if let Some(source) = self.source_address {
            socket.bind(&SocketAddr::new(source, 0).into()).with_context(|| format!("can't send from {source}"))?;
        }
        Ok(socket)
    }

    /// Tries each address in turn, so that one that never answers leaves time for the others.
    async fn connect_tcp(&self, host: &str, port: u16) -> Result<TcpStream> {
        let addresses = self.resolve(host, port).await?;
        let mut failure = anyhow!("{host} has no usable address");
        for &address in &addresses {
            let share = self.connect_timeout / addresses.len() as u32;
            match timeout(share, self.connect_tcp_to(address)).await {
                Ok(Ok(stream)) => return Ok(stream),
                Ok(Err(error)) => failure = error,
                Err(_) => failure = anyhow!("no answer within {share:?} (net.connect_timeout)"),
            }
        }
        Err(failure)
    }

    async fn connect_tcp_to(&self, address: SocketAddr) -> Result<TcpStream> {
        let socket = self.socket(address, Type::STREAM)?;
        socket.set_nonblocking(true)?;
        let stream = TcpSocket::from_std_stream(socket.into()).connect(address).await?;
        stream.set_nodelay(true)?;
        if let Some(probes) = &self.tcp_keepalive {
            SockRef::from(&stream).set_tcp_keepalive(probes)?;
        }
        Ok(stream)
    }

    async fn connect_udp(&self, host: &str, port: u16) -> Result<std::net::UdpSocket> {
        let address = *self.resolve(host, port).await?.first().context("it has no usable address")?;
        let socket = self.socket(address, Type::DGRAM)?;
        socket.set_write_timeout(Some(self.io_timeout))?;
        socket.connect(&address.into())?;
        Ok(socket.into())
    }
}
