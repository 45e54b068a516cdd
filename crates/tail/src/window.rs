//! The bytes of a file that are in memory.

use crate::identity::MARKER_SIZE;

/// A stretch of a file's text: a few bytes that were handled already, the unfinished line, and what was just read.
#[derive(Debug, Default)]
pub struct Window {
    pub bytes: Vec<u8>,
    /// The offset of the first byte.
    pub start: u64,
}

impl Window {
    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// The index of the byte at `offset`, or of the nearer end if it lies outside.
    pub fn index(&self, offset: u64) -> usize {
        (offset.clamp(self.start, self.end()) - self.start) as usize
    }

    /// Makes room for `more` bytes: no more than that, unless a long line is growing.
    pub fn reserve(&mut self, more: usize) {
        if self.bytes.len() > more { self.bytes.reserve(more) } else { self.bytes.reserve_exact(more) }
    }

    /// Moves on to `offset`, keeping a marker's worth before it, and hands over the former buffer whole.
    pub fn advance(&mut self, offset: u64) -> Vec<u8> {
        let kept = self.index(offset).saturating_sub(MARKER_SIZE);
        let rest = self.bytes[kept..].to_vec();
        self.start += kept as u64;
        std::mem::replace(&mut self.bytes, rest)
    }

    /// Like `advance`, when nothing before `offset` is needed. An unfinished line is not copied again and again.
    pub fn discard_before(&mut self, offset: u64) {
        let needed = self.bytes.len() - self.index(offset);
        if self.index(offset) > MARKER_SIZE || self.bytes.capacity() > 4 * (needed + MARKER_SIZE) {
            self.advance(offset);
        }
    }
}
