//! An accepted connection, and reading from it within the limits.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf, ReadHalf, WriteHalf};
use tokio::time::{Instant, sleep, sleep_until};

use super::budget::ALLOWANCE;
use super::{Lease, Server};
use crate::{MAX_REQUEST, Stream};

const READ_SIZE: usize = 128 << 10;
/// Room for a protocol's own framing around a request of the largest size.
const FRAMING: usize = 64 << 10;
/// After the stop, bytes that are on their way are still read: until a pause this long...
const STOP_PAUSE: Duration = Duration::from_millis(50);
/// ...and no longer than this.
const STOP_DRAIN: Duration = Duration::from_secs(1);
/// How long a connection must have gone without a whole message before it gives its place to a new one.
const EVICTABLE: Duration = Duration::from_secs(10);

thread_local! {
    /// Shared by all connections, so that an idle one holds no buffer.
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; READ_SIZE]);
}

pub struct Connection {
    /// Past its TLS handshake. Writes fail if the sender takes nothing for a minute.
    pub stream: Stream,
    /// `None` on a Unix socket.
    pub peer: Option<SocketAddr>,
    pub server: Server,
}

/// Flush after writing, and shut it down at the end.
pub type Writer = WriteHalf<Stream>;

impl Connection {
    pub fn split(self) -> (Reader, Writer) {
        let (half, writer) = tokio::io::split(self.stream);
        (Reader { half, lease: self.server.lease(), server: self.server, filled: 0, stop_by: None }, writer)
    }
}

/// Reads a stream of messages within the limits of size, memory and time.
pub struct Reader {
    half: ReadHalf<Stream>,
    lease: Lease,
    server: Server,
    /// The buffer's length after the last read.
    filled: usize,
    stop_by: Option<Instant>,
}

impl Reader {
    /// Appends what has arrived to `buffer`, which holds the unfinished message, and gives the count. Take whole
    /// messages out, and wait until they are emitted, before the next call.
    ///
    /// 0 means that the sender has closed, or that the run is ending ([`Server::is_stopping`]). An error names the
    /// limit that was passed. It is safe to cancel.
    pub async fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        if buffer.len() > MAX_REQUEST + FRAMING {
            return Err(io::Error::other(format!("a message is larger than the limit of {} MiB", MAX_REQUEST >> 20)));
        }
        if buffer.len() < self.filled {
            self.filled = buffer.len();
            self.lease.begin_message();
            buffer.shrink_to(2 * buffer.len().max(ALLOWANCE));
        }
        self.lease.hold(buffer.len()).await;
        if self.server.is_stopping() && *self.stop_by.get_or_insert(Instant::now() + STOP_DRAIN) < Instant::now() {
            return Ok(0);
        }
        let (server, (silent_since, waited)) = (&self.server, self.lease.silence());
        let count = tokio::select! {
            biased;
            count = self.lease.receive(append(&mut self.half, buffer, server)) => count??,
            () = async { server.stopping().await; sleep(STOP_PAUSE).await } => 0,
            why = idle(server, silent_since, waited) => return Err(io::Error::new(io::ErrorKind::TimedOut, why)),
        };
        self.filled = buffer.len();
        Ok(count)
    }
}

async fn append(half: &mut ReadHalf<Stream>, buffer: &mut Vec<u8>, server: &Server) -> io::Result<usize> {
    let read = std::future::poll_fn(|context| {
        SCRATCH.with_borrow_mut(|scratch| {
            let mut scratch = ReadBuf::new(&mut scratch[..server.read_size(ALLOWANCE, READ_SIZE)]);
            Pin::new(&mut *half).poll_read(context, &mut scratch).map_ok(|()| {
                buffer.extend_from_slice(scratch.filled());
                scratch.filled().len()
            })
        })
    });
    match read.await {
        // Many senders close without TLS's farewell.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
        other => other,
    }
}

async fn idle(server: &Server, silent_since: Instant, waited: Duration) -> String {
    let limit = server.0.idle_timeout;
    let evicted = async {
        sleep_until(silent_since + EVICTABLE.saturating_sub(waited)).await;
        server.crowded().await;
    };
    tokio::select! {
        () = evicted => "it is idle, and the limit of connections is reached".into(),
        () = sleep_until(silent_since + limit.unwrap_or_default()), if limit.is_some() => {
            format!("it has been idle for {:?} (net.io_timeout)", limit.unwrap_or_default())
        }
    }
}
