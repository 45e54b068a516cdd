//! GELF over UDP: a message is compressed, and cut into numbered datagrams if it is large.

use std::io::Write;

use flate2::{Compress, Compression, FlushCompress, Status};
use skidway_plugin::Result;

use super::{MAX_DATAGRAM, Verdict};

const MAGIC: [u8; 2] = [0x1e, 0x0f];
/// The magic bytes, the message's id, the chunk's number and the count of chunks.
const HEADER_SIZE: usize = 12;
const MAX_CHUNKS: usize = 128;
pub const MAX_PACKET_SIZE: usize = MAX_DATAGRAM - HEADER_SIZE;

pub struct Chunker {
    /// The bytes of a message in one datagram.
    packet_size: usize,
    compresses_all: bool,
    /// Kept, since making one costs more than compressing a message.
    gzip: Compress,
    packed: Vec<u8>,
    datagram: Vec<u8>,
}

impl Clone for Chunker {
    fn clone(&self) -> Chunker {
        Chunker::new(self.packet_size, self.compresses_all)
    }
}

impl Chunker {
    /// A message that doesn't fit one packet is always compressed.
    pub fn new(packet_size: usize, compresses_all: bool) -> Chunker {
        let gzip = Compress::new_gzip(Compression::new(2), 15);
        Chunker { packet_size, compresses_all, gzip, packed: Vec::new(), datagram: Vec::new() }
    }

    /// Each write to `link` is a datagram.
    pub fn write(&mut self, link: &mut impl Write, message: &[u8]) -> Result<Verdict> {
        let message = if self.compresses_all || message.len() > self.packet_size {
            self.compress(message)?;
            &self.packed
        } else {
            message
        };
        let (count, id) = (message.len().div_ceil(self.packet_size), fastrand::u64(..));
        match count {
            0..=1 => link.write_all(message)?,
            2..=MAX_CHUNKS => {
                for (number, chunk) in message.chunks(self.packet_size).enumerate() {
                    self.datagram.clear();
                    for part in [&MAGIC[..], &id.to_be_bytes(), &[number as u8, count as u8], chunk] {
                        self.datagram.extend_from_slice(part);
                    }
                    link.write_all(&self.datagram)?;
                }
            }
            _ => return Ok(Err(format!("it is past GELF's limit of {MAX_CHUNKS} packets of `packet_size`"))),
        }
        Ok(Ok(()))
    }

    /// Stops early once the result is too large to send.
    fn compress(&mut self, message: &[u8]) -> Result<()> {
        self.gzip.reset();
        self.packed.clear();
        while self.packed.len() <= MAX_CHUNKS * self.packet_size {
            self.packed.reserve(MAX_DATAGRAM);
            let rest = &message[self.gzip.total_in() as usize..];
            if self.gzip.compress_vec(rest, &mut self.packed, FlushCompress::Finish)? == Status::StreamEnd {
                break;
            }
        }
        Ok(())
    }
}
