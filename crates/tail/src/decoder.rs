//! The step from a file's lines to records, which each dialect takes in its own way.

use std::time::Instant;

use skidway_multiline::{Line, LineDecoder};
use skidway_record::Batch;

/// Makes the decoder of the file with this path.
pub type Decoders = Box<dyn Fn(&[u8]) -> Box<dyn Decoder> + Send>;

/// Turns the lines of one file into records. [`LineDecoder`] explains the methods.
pub trait Decoder: Send {
    fn decode(&mut self, batch: &mut Batch, lines: &mut dyn Iterator<Item = Line>);
    fn held_offset(&self) -> Option<u64>;
    fn inherited_offset(&self) -> Option<u64>;
    fn deadline(&self) -> Option<Instant>;
    fn flush_due(&mut self, batch: &mut Batch, offset: u64, now: Instant);
    fn flush_all(&mut self, batch: &mut Batch, offset: u64);
    fn change_file(&mut self, path: &[u8]);

    /// One that decodes the next lines in its place, on another thread. Only if no line depends on another.
    fn stand_in(&self) -> Option<Box<dyn Decoder>> {
        None
    }

    /// Under a rate limit, the time before which no more is read.
    fn rests_until(&self) -> Option<Instant> {
        None
    }
}

impl Decoder for LineDecoder {
    fn decode(&mut self, batch: &mut Batch, lines: &mut dyn Iterator<Item = Line>) {
        self.decode(batch, lines);
    }

    fn held_offset(&self) -> Option<u64> {
        self.held_offset()
    }

    fn inherited_offset(&self) -> Option<u64> {
        self.inherited_offset()
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline()
    }

    fn flush_due(&mut self, batch: &mut Batch, offset: u64, now: Instant) {
        self.flush_due(batch, offset, now);
    }

    fn flush_all(&mut self, batch: &mut Batch, offset: u64) {
        self.flush_all(batch, offset);
    }

    fn change_file(&mut self, path: &[u8]) {
        self.change_file(path);
    }

    fn stand_in(&self) -> Option<Box<dyn Decoder>> {
        Some(Box::new(self.stand_in()?))
    }
}
