use std::io::{self, PipeReader};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use skidway_plugin::{Log, Result, Stop};
use socket2::Type;

use super::bind::{Claim, bind};
use super::{ListenAddress, ListenSpec};

/// What the kernel is asked to hold while the input is busy. It grants at most `net.core.rmem_max`.
const RECEIVE_BUFFER: usize = 8 << 20;

/// A UDP or Unix datagram socket. It needs no runtime.
pub struct Datagrams {
    socket: Socket,
    /// Ends when the stop is requested.
    stop: PipeReader,
    _claim: Arc<Claim>,
}

enum Socket {
    Udp(UdpSocket),
    Unix(UnixDatagram),
}

impl ListenSpec {
    /// For `Input::start`. The stop is `build.environment.stop`.
    pub fn bind_datagrams(&self, stop: &Stop, log: &Log) -> Result<Datagrams> {
        let (socket, claim) = bind(self, Type::DGRAM, log)?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER)?;
        let socket = match self.address {
            ListenAddress::Ip { .. } => Socket::Udp(socket.into()),
            ListenAddress::Unix { .. } => Socket::Unix(socket.into()),
        };
        let (stopped, running) = io::pipe()?;
        stop.on_request(move || drop(running));
        Ok(Datagrams { socket, stop: stopped, _claim: claim })
    }
}

impl Datagrams {
    /// The socket, for its address and its options.
    pub fn socket(&self) -> socket2::SockRef<'_> {
        match &self.socket {
            Socket::Udp(socket) => socket.into(),
            Socket::Unix(socket) => socket.into(),
        }
    }

    /// Sleeps until a datagram is there or the stop is requested.
    pub fn wait(&self) -> io::Result<()> {
        let socket = self.socket();
        let mut watched = [socket.as_fd(), self.stop.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        retry_on_intr(|| poll(&mut watched, None))?;
        Ok(())
    }

    /// The size and the sender of the next datagram, if one is there. What doesn't fit is cut off.
    pub fn try_receive(&self, into: &mut [u8]) -> io::Result<Option<(usize, Option<SocketAddr>)>> {
        let received = match &self.socket {
            Socket::Udp(socket) => socket.recv_from(into).map(|(size, from)| (size, Some(super::canonical(from)))),
            Socket::Unix(socket) => socket.recv(into).map(|size| (size, None)),
        };
        match received {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            other => other.map(Some),
        }
    }
}
