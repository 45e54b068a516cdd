use std::io::ErrorKind::{BrokenPipe, ConnectionReset};
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep};

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// A TCP or Unix connection, perhaps under TLS.
pub type Stream = Box<dyn Duplex>;

/// Fails when no byte has moved for too long. The clock starts anew with each write, so that the time for which a
/// connection lay unused doesn't count.
pub(crate) struct Watched {
    inner: Stream,
    limit: Duration,
    times_reads: bool,
    is_writing: bool,
    deadline: Pin<Box<Sleep>>,
}

impl Watched {
    pub fn both_ways(inner: Stream, limit: Duration) -> Stream {
        Box::new(Watched { inner, limit, times_reads: true, is_writing: false, deadline: Box::pin(sleep(limit)) })
    }

    pub fn writes(inner: Stream, limit: Duration) -> Stream {
        Box::new(Watched { inner, limit, times_reads: false, is_writing: false, deadline: Box::pin(sleep(limit)) })
    }

    fn restart(&mut self) {
        self.deadline.as_mut().reset(Instant::now() + self.limit);
    }

    fn expiry<T>(&mut self, context: &mut Context<'_>) -> Poll<io::Result<T>> {
        ready!(self.deadline.as_mut().poll(context));
        let message = format!("the peer has not responded for {:?} (net.io_timeout)", self.limit);
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, message)))
    }

    fn watch_write<T>(&mut self, context: &mut Context<'_>, poll: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        // A peer that refuses a request may answer and hang up before it has read it all. The read tells which it is.
        let is_cut_off = |error: &io::Error| matches!(error.kind(), BrokenPipe | ConnectionReset);
        if self.times_reads && matches!(&poll, Poll::Ready(Err(error)) if is_cut_off(error)) {
            return self.expiry(context);
        }
        if poll.is_ready() || !self.is_writing {
            self.restart();
        }
        self.is_writing = poll.is_pending();
        if poll.is_ready() { poll } else { self.expiry(context) }
    }

    /// As `watch_write`, for a call that moves nothing when it is ready at once.
    fn watch_flush(&mut self, context: &mut Context<'_>, poll: Poll<io::Result<()>>) -> Poll<io::Result<()>> {
        if poll.is_ready() && !self.is_writing { poll } else { self.watch_write(context, poll) }
    }
}

impl AsyncRead for Watched {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.inner).poll_read(context, into);
        match poll {
            _ if !self.times_reads => poll,
            Poll::Pending => self.expiry(context),
            Poll::Ready(_) => {
                self.restart();
                poll
            }
        }
    }
}

impl AsyncWrite for Watched {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.inner).poll_write(context, bytes);
        self.watch_write(context, poll)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.inner).poll_write_vectored(context, parts);
        self.watch_write(context, poll)
    }

    fn is_write_vectored(&self) -> bool {
        self.inner.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.inner).poll_flush(context);
        self.watch_flush(context, poll)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.inner).poll_shutdown(context);
        self.watch_flush(context, poll)
    }
}
