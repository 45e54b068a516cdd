//! A byte stream, cut into lines or JSON values as it arrives.
//!
//! The pieces are the same however the stream is divided into reads. No byte is looked at more than a few times: an
//! unfinished piece is tried again only once the new bytes may have finished it.

mod bom;
mod cursor;
mod extent;
#[cfg(test)]
mod tests;

use skidway_record::{Store, Text, Value};

use self::bom::ByteOrderMark;
use self::cursor::{Carry, Cursor, Wait};

#[derive(Clone, Copy, Debug)]
pub enum Framing {
    /// Each line, also an empty one.
    Lines,
    /// The JSON objects and arrays that the function accepts, in any layout, and the lines of text among them.
    /// Broken JSON is text too, and costs none of the values on the lines after it.
    Json(fn(&Store, Value) -> bool),
}

#[derive(Clone, Copy, Debug)]
pub enum Piece {
    /// Without its LF or CRLF.
    Line(Text),
    /// A value and its source.
    Json(Value, Text),
    /// A part of a line that is longer than the limit. All its parts come, in order.
    TooLong(Text),
    /// A line of JSON that nests deeper than [`MAX_DEPTH`](skidway_record::MAX_DEPTH).
    TooDeep(Text),
}

/// Pieces, and the store that they point into.
#[derive(Debug)]
pub struct Block {
    pub store: Store,
    pub pieces: Vec<Piece>,
}

pub struct Splitter {
    framing: Framing,
    limit: usize,
    mark: ByteOrderMark,
    /// An unfinished piece, then from `seen` on the new bytes.
    buffer: Vec<u8>,
    seen: usize,
    wait: Wait,
    carry: Carry,
}

impl Splitter {
    /// The highest limit, which leaves a store room for what is decoded from a piece.
    pub const MAX_LIMIT: usize = Store::MAX_BYTES / 4;

    /// `limit` is the size of the largest piece.
    pub fn new(framing: Framing, limit: usize) -> Splitter {
        Splitter {
            framing,
            limit: limit.clamp(1, Splitter::MAX_LIMIT),
            mark: ByteOrderMark::Unknown,
            buffer: Vec::new(),
            seen: 0,
            wait: Wait::Anything,
            carry: Carry::default(),
        }
    }

    /// Append the next bytes of the stream here, and then call [`split`](Splitter::split).
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    /// The pieces that are now complete, if there are any.
    pub fn split(&mut self) -> Option<Block> {
        if !self.mark.decode(&mut self.buffer, self.seen, false) {
            return None;
        }
        let new = &self.buffer[self.seen..];
        self.seen = self.buffer.len();
        if self.wait.is_over(new) || self.seen > self.limit { self.cut(false) } else { None }
    }

    /// The last pieces, at the end of the stream.
    pub fn finish(mut self) -> Option<Block> {
        self.mark.decode(&mut self.buffer, self.seen, true);
        self.cut(true)
    }

    fn cut(&mut self, at_end: bool) -> Option<Block> {
        let mut bytes = std::mem::take(&mut self.buffer);
        // The queues count a batch by its length, so a short read must not pin a whole buffer.
        if bytes.len() < bytes.capacity() / 2 {
            bytes.shrink_to_fit();
        }
        let mut cursor = Cursor::new(bytes, self.limit, at_end, self.carry);
        self.wait = cursor.run(self.framing);
        let block;
        (block, self.buffer, self.carry) = cursor.into_parts();
        self.seen = self.buffer.len();
        (!block.pieces.is_empty()).then_some(block)
    }
}
