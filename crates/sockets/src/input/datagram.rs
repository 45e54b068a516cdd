//! Messages from UDP and Unix datagrams.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use skidway_formats::split::Piece;
use skidway_net::Datagrams;
use skidway_plugin::{Context, Input, InputContext, Result, Stop};
use skidway_record::{Store, Text};

use super::{MESSAGE_LIMIT, Peer, Records, Spec};

/// A batch takes the datagrams that are waiting, up to about this size or this number.
const BURST_SIZE: usize = 256 << 10;
const BURST_COUNT: usize = 2048;
/// How long after the stop the datagrams that are waiting are still taken.
const STOP_DRAIN: Duration = Duration::from_secs(1);

pub struct DatagramServer {
    spec: Spec,
    receive_buffer: Option<usize>,
    stop: Stop,
    socket: Option<Datagrams>,
}

impl DatagramServer {
    /// `receive_buffer` is how many bytes the kernel is asked to hold, if not the default.
    pub fn new(spec: Spec, receive_buffer: Option<usize>, stop: &Stop) -> DatagramServer {
        DatagramServer { spec, receive_buffer, stop: stop.clone(), socket: None }
    }
}

impl Input for DatagramServer {
    fn start(&mut self) -> Result<()> {
        let socket = self.socket.insert(self.spec.listen.bind_datagrams(&self.stop, &self.spec.instance.log)?);
        if let Some(size) = self.receive_buffer {
            socket.socket().set_recv_buffer_size(size.min(i32::MAX as usize))?;
        }
        self.spec.instance.log.info(format_args!("listening on {}", self.spec.listen.address));
        Ok(())
    }

    fn rehearse(&mut self, lines: &[String], _: &std::path::Path, context: &InputContext) -> Result<()> {
        self.spec.rehearse("udp", lines, context);
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let socket = self.socket.take().context("the input has not been started")?;
        let mut burst = Burst::new();
        while !self.stop.is_set() {
            socket.wait()?;
            burst.take(&socket, &self.spec, context)?;
        }
        let deadline = Instant::now() + STOP_DRAIN;
        while burst.take(&socket, &self.spec, context)? && Instant::now() < deadline {}
        Ok(())
    }
}

struct Burst {
    /// Only the pages that datagrams reach are ever backed by memory.
    bytes: Vec<u8>,
    datagrams: Vec<(Text, Option<SocketAddr>)>,
    pieces: Vec<Piece>,
    peer: Peer,
}

impl Burst {
    fn new() -> Burst {
        let bytes = vec![0; BURST_SIZE + MESSAGE_LIMIT];
        Burst { bytes, datagrams: Vec::new(), pieces: Vec::new(), peer: Peer::new("udp", None) }
    }

    /// Emits the datagrams that are waiting, and tells whether there were any.
    fn take(&mut self, socket: &Datagrams, spec: &Spec, context: &InputContext) -> io::Result<bool> {
        let mut len = 0;
        while len < BURST_SIZE
            && self.datagrams.len() < BURST_COUNT
            && let Some((size, sender)) = socket.try_receive(&mut self.bytes[len..])?
        {
            self.datagrams.push((Text::at(len..len + size), sender));
            len += size;
        }
        let has_any = !self.datagrams.is_empty();
        let mut records = Records::new(&spec.instance.tag, Store::from_block(self.bytes[..len].to_vec()));
        for (datagram, sender) in self.datagrams.drain(..) {
            self.peer.change_to("udp", sender);
            self.pieces.clear();
            match datagram.len() > MESSAGE_LIMIT {
                true => self.pieces.push(Piece::TooLong(datagram)),
                false => spec.framing.cut_datagram(records.store(), datagram, &mut self.pieces),
            }
            records.decode(&*spec.decoder, &self.pieces, &self.peer);
        }
        records.emit(context);
        Ok(has_any)
    }
}
