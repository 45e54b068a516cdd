//! What the engine shares with the outputs that split requests themselves.

use crate::{Level, Log};

const MIN_REQUEST_SIZE: usize = 4 << 10;
/// More refusals than it takes to find one bad record in the largest chunk.
const MANY_REFUSALS: usize = 32;

/// Shrinks when the destination finds a request too large, and creeps back.
#[derive(Clone, Copy, Debug)]
pub struct RequestSize {
    present: usize,
    most: usize,
}

impl RequestSize {
    pub fn new(most: usize) -> RequestSize {
        RequestSize { present: most, most }
    }

    pub fn get(self) -> usize {
        self.present
    }

    pub fn note_stored(&mut self) {
        self.present = self.most.min(self.present + self.present / 64);
    }

    pub fn note_too_large(&mut self, size: usize) {
        self.present = self.present.min(size.div_ceil(2)).max(MIN_REQUEST_SIZE);
    }
}

/// Counts the refused requests of one chunk. Nothing is set aside, or logged, before the search for the records at
/// fault ends, which takes minutes if every record is refused.
#[derive(Debug, Default)]
pub struct Refusals(usize);

impl Refusals {
    /// Warns now and then, once there are many.
    pub fn note(&mut self, log: &Log, reason: &str) {
        self.0 += 1;
        if self.0 >= MANY_REFUSALS && self.0.is_power_of_two() {
            let message = format_args!("{} refusals so far in search of the records at fault: {reason}", self.0);
            log.sparingly(Level::Warn, message);
        }
    }
}
