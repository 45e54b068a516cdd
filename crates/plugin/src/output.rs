use std::sync::Arc;

use skidway_record::{Batch, Group, Record, Store};

use crate::{Error, Result};

/// A destination. It encodes and sends, on a thread of its own, and may block.
pub trait Output: Send {
    /// Runs before any record flows. An error stops the start, so a destination that is merely down is none.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// `Ok` means that every record is stored, and their source may forget them.
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError>;

    /// Another instance, not yet started, to send beside this one; `None` if chunks must go one at a time.
    fn worker(&self) -> Option<Box<dyn Output>> {
        None
    }

    /// Runs after the last chunk.
    fn close(&mut self) {}
}

/// Records with one tag and one group, in order: what has gathered since the last flush, up to a size. Never empty.
#[derive(Clone, Copy, Debug)]
pub struct Chunk<'a> {
    batches: &'a [Arc<Batch>],
    skipped: usize,
    record_count: usize,
}

impl<'a> Chunk<'a> {
    pub fn new(batches: &'a [Arc<Batch>]) -> Chunk<'a> {
        Chunk { batches, skipped: 0, record_count: batches.iter().map(|batch| batch.records.len()).sum() }
    }

    /// The first `count` records, and the others.
    pub fn split_at(self, count: usize) -> (Chunk<'a>, Chunk<'a>) {
        let rest = Chunk { skipped: self.skipped + count, record_count: self.record_count - count, ..self };
        (Chunk { record_count: count, ..self }, rest)
    }

    pub fn tag(&self) -> &'a str {
        &self.batches[0].tag
    }

    pub fn group(&self) -> Option<(&'a Store, Group)> {
        let first = &self.batches[0];
        first.group.map(|group| (&first.store, group))
    }

    pub fn record_count(&self) -> usize {
        self.record_count
    }

    pub fn records(&self) -> impl Iterator<Item = (&'a Store, &'a Record)> + use<'a> {
        let all = self.batches.iter().flat_map(|batch| batch.records.iter().map(|record| (&batch.store, record)));
        all.skip(self.skipped).take(self.record_count)
    }
}

#[derive(Debug)]
pub enum SendError {
    /// Nothing is known to be stored; the chunk is sent again later.
    Retry(Error),
    /// The destination will never take this chunk. The engine halves it until the records at fault stand alone,
    /// and those become dead letters.
    Refused(Error),
    /// As `Refused`, and the next chunks are smaller.
    TooLarge(Error),
    /// Every record is stored but these.
    Partial(Vec<RecordFailure>),
    /// The reader has left for good, as in `skidway | head`. The run ends quietly, and nothing more is acknowledged.
    Closed,
}

#[derive(Debug)]
pub struct RecordFailure {
    /// The record's position in [`Chunk::records`].
    pub index: usize,
    /// Whether to send it again; otherwise it becomes a dead letter.
    pub retry: bool,
    pub reason: String,
}

impl From<std::io::Error> for SendError {
    fn from(error: std::io::Error) -> SendError {
        SendError::Retry(error.into())
    }
}

impl From<Error> for SendError {
    fn from(error: Error) -> SendError {
        SendError::Retry(error)
    }
}
