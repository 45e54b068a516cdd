//! Connections for outputs, which block.

use std::io::{self, Read, Write};
use std::net::UdpSocket;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use skidway_plugin::{Context, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, ReadBuf};
use tokio::time::timeout;

use super::{Address, Connector, Reuse};
use crate::stream::Watched;
use crate::{Runtime, Stream};

/// How long a connection that is being closed waits for the peer to close too.
const LINGER: Duration = Duration::from_millis(250);

/// One connection to one receiver, made when needed and kept as `net.*` says.
pub struct Client {
    connector: Connector,
    kept: Option<Link>,
}

impl Client {
    /// Opens nothing.
    pub fn new(connector: Connector) -> Client {
        Client { connector, kept: None }
    }

    pub fn connector(&self) -> &Connector {
        &self.connector
    }

    /// Runs one send on the kept connection if that is still sound, else on a new one, and flushes. A failure drops
    /// the connection.
    pub fn exchange<T>(&mut self, send: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
        let net = &self.connector.net;
        if self.kept.as_mut().is_some_and(|link| link.reuse.has_expired(net) || !link.is_open()) {
            self.close();
        }
        let mut link = self.kept.take().map_or_else(|| Link::open(&self.connector), Ok)?;
        let sent = send(&mut link).and_then(|value| Ok(link.flush().map(|()| value)?));
        let value = sent.with_context(|| format!("can't send to {}", self.connector.address))?;
        link.is_new = false;
        if link.reuse.count(&self.connector.net) {
            self.kept = Some(link);
        } else {
            link.close();
        }
        Ok(value)
    }

    /// Writes these bytes; over UDP, as one datagram.
    pub fn send(&mut self, bytes: &[u8]) -> Result<()> {
        self.exchange(|link| Ok(link.write_all(bytes)?))
    }

    /// Closes the kept connection in good order. For `Output::close`.
    pub fn close(&mut self) {
        if let Some(link) = self.kept.take() {
            link.close();
        }
    }
}

/// An open connection. Reads and writes fail after the I/O timeout. Over UDP each write is a datagram.
pub struct Link {
    transport: Transport,
    reuse: Reuse,
    is_new: bool,
    read_timeout: Duration,
    runtime: Runtime,
}

enum Transport {
    Stream(Stream),
    Datagrams(UdpSocket),
}

impl Link {
    fn open(connector: &Connector) -> Result<Link> {
        let (runtime, net) = (Runtime::new()?, &connector.net);
        let transport = runtime.block_on(connector.in_time(async {
            Ok(match &connector.address {
                Address::Udp { host, port } => Transport::Datagrams(net.connect_udp(host, *port).await?),
                _ => Transport::Stream(Watched::writes(connector.open().await?, net.io_timeout)),
            })
        }))?;
        Ok(Link { transport, reuse: Reuse::fresh(), is_new: true, read_timeout: net.io_timeout, runtime })
    }

    /// Whether this is the connection's first exchange: the time for a protocol's handshake.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Gives reads another limit than the I/O timeout.
    pub fn set_read_timeout(&mut self, limit: Duration) {
        self.read_timeout = limit;
    }

    /// Looks for the peer's close without waiting, past any bytes that nobody asked for.
    fn is_open(&mut self) -> bool {
        let Transport::Stream(stream) = &mut self.transport else { return true };
        self.runtime.block_on(async {
            // Lets the runtime learn what has happened to the socket while it didn't run.
            tokio::task::yield_now().await;
            let mut unasked = [0; 4096];
            std::future::poll_fn(|context| {
                loop {
                    let mut unasked = ReadBuf::new(&mut unasked);
                    match Pin::new(&mut *stream).poll_read(context, &mut unasked) {
                        Poll::Ready(Ok(())) if !unasked.filled().is_empty() => {}
                        poll => return Poll::Ready(poll.is_pending()),
                    }
                }
            })
            .await
        })
    }

    /// Closing with bytes unread would reset the connection, and discard what is still on its way.
    fn close(mut self) {
        let Transport::Stream(stream) = &mut self.transport else { return };
        let farewell = async {
            stream.shutdown().await?;
            tokio::io::copy(stream, &mut tokio::io::sink()).await
        };
        let _ = self.runtime.block_on(async { timeout(LINGER, farewell).await });
    }
}

impl Read for Link {
    /// Flushes first, as the peer can only answer what it has.
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Transport::Stream(stream) = &mut self.transport else { return Err(io::ErrorKind::Unsupported.into()) };
        let limit = self.read_timeout;
        self.runtime.block_on(async {
            stream.flush().await?;
            let late = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer within {limit:?}"));
            timeout(limit, stream.read(into)).await.map_err(late)?
        })
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.transport {
            Transport::Stream(stream) => self.runtime.block_on(stream.write(bytes)),
            Transport::Datagrams(socket) => socket.send(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.transport {
            Transport::Stream(stream) => self.runtime.block_on(stream.flush()),
            // A refusal that has come back already must fail this send, not the next.
            Transport::Datagrams(socket) => socket.take_error()?.map_or(Ok(()), Err),
        }
    }
}
