use std::sync::Arc;
use std::time::Duration;

use skidway_record::{Batch, Group, Record, Signal, Store};

use crate::crew::{LEAST_TEXT, Lane, MOST_TEXT};
use crate::{Error, Result};

/// A destination. It encodes and sends, on a thread of its own, and may block.
pub trait Output: Send {
    /// Runs before any record flows. An error stops the start, so a destination that is merely down is none.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether a reload must close its predecessor before `start`. Otherwise the two stand side by side for a moment.
    fn starts_alone(&self) -> bool {
        false
    }

    /// `Ok` means that every record is stored, and their source may forget them.
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError>;

    /// Whether it is sent batches of this kind. A chunk never mixes them.
    fn takes(&self, signal: Signal) -> bool {
        signal == Signal::Logs
    }

    /// Whether it may put new records into the pipeline for those that it is sent.
    fn emits(&self) -> bool {
        false
    }

    /// How the engine makes chunks for it. Asked once, after `start`.
    fn batching(&self) -> Batching {
        Batching::default()
    }

    /// Another instance, not yet started, to send beside this one; `None` if chunks must go one at a time.
    fn worker(&self) -> Option<Box<dyn Output>> {
        None
    }

    /// Runs after the last chunk.
    fn close(&mut self) {}
}

#[derive(Clone, Copy, Debug)]
pub struct Batching {
    /// Whether a chunk may hold any tags and groups; see [`Chunk::batch_records`].
    pub mixes_tags: bool,
    /// About the most text in a chunk, going by the records' size as they were read. The engine caps it at 16 MiB.
    pub max_size: usize,
    pub max_records: usize,
    /// How long records gather, in place of the service's `flush`. If it is set, a sender that waits doesn't cut it
    /// short: its records are synced to disk instead.
    pub wait: Option<Duration>,
}

impl Default for Batching {
    /// The size is that of a chunk of Fluent Bit's.
    fn default() -> Batching {
        Batching { mixes_tags: false, max_size: 2 << 20, max_records: usize::MAX, wait: None }
    }
}

/// Text in values of this many bytes is encoded faster than it moves to another core and back.
const LONG_VALUE: usize = 64;

/// Records in order, with one tag and one group unless the output mixes tags. Never empty.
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

    pub fn signal(&self) -> Signal {
        self.batches[0].signal
    }

    /// The requests in a chunk of metrics or traces; see [`Record::otlp`].
    pub fn otlp(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.records().map(|(store, record)| record.otlp(store))
    }

    pub fn group(&self) -> Option<(&'a Store, Group)> {
        let first = &self.batches[0];
        first.group.map(|group| (&first.store, group))
    }

    pub fn record_count(&self) -> usize {
        self.record_count
    }

    pub fn records(&self) -> impl Iterator<Item = (&'a Store, &'a Record)> + use<'a> {
        self.batch_records().map(|(batch, record)| (&batch.store, record))
    }

    /// Each record with its batch, which has its store, tag and group.
    pub fn batch_records(&self) -> impl Iterator<Item = (&'a Batch, &'a Record)> + use<'a> {
        let mut to_skip = self.skipped;
        let rest = self.batches.iter().flat_map(move |batch| {
            // By slicing, so that a chunk that is sent in many parts isn't walked again for each.
            let skipped = to_skip.min(batch.records.len());
            to_skip -= skipped;
            batch.records[skipped..].iter().map(|record| (&**batch, record))
        });
        rest.take(self.record_count)
    }

    /// Encodes it in parts, several at a time. Gives the bytes of each in order, with its number of records.
    pub fn encode_parts<E>(self, encode: E) -> impl Iterator<Item = (Vec<u8>, usize)> + use<'a, E>
    where
        E: FnOnce(&mut Vec<u8>, &Chunk<'_>) + Clone + Send + 'static,
    {
        let (mut rest, mut lane) = (self, Lane::default());
        std::iter::from_fn(move || {
            while rest.record_count > 0 && !lane.is_full() {
                let (part, encode) = (rest.take_part(), encode.clone());
                let (batches, Chunk { skipped, record_count, .. }) = (part.batches.to_vec(), part);
                let text: usize = batches.iter().map(|batch| batch.store.text_size()).sum();
                let values: usize = batches.iter().map(|batch| batch.store.value_count()).sum();
                let job = move || {
                    let mut out = Vec::with_capacity(text.min(MOST_TEXT) * 5 / 4);
                    encode(&mut out, &Chunk { batches: &batches, skipped, record_count });
                    (out, record_count)
                };
                if lane.is_empty() && (rest.record_count == 0 || text > values * LONG_VALUE) {
                    return Some(job());
                }
                lane.push(job);
            }
            lane.pop()
        })
    }

    /// Takes off its first batches, until they are worth a job.
    fn take_part(&mut self) -> Chunk<'a> {
        while let Some((first, others)) = self.batches.split_first().filter(|(it, _)| it.records.len() <= self.skipped)
        {
            (self.batches, self.skipped) = (others, self.skipped - first.records.len());
        }
        let (mut count, mut size, mut records) = (0, 0, 0);
        while size < 2 * LEAST_TEXT && records < self.skipped + self.record_count {
            size += self.batches[count].store.text_size();
            records += self.batches[count].records.len();
            count += 1;
        }
        let (part, rest) = self.split_at((records - self.skipped).min(self.record_count));
        *self = rest;
        Chunk { batches: &part.batches[..count], ..part }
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

impl SendError {
    /// The result of a send that has stored every record but these.
    pub fn unless_empty(failures: Vec<RecordFailure>) -> Result<(), SendError> {
        if failures.is_empty() { Ok(()) } else { Err(SendError::Partial(failures)) }
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::batch;

    #[test]
    fn a_part_has_its_own_records_wherever_the_batches_end() {
        let batches = [2, 1, 3].map(|count| Arc::new(batch(&vec!["{}"; count])));
        let places = |chunk: Chunk<'_>| chunk.records().map(|(_, at)| std::ptr::from_ref(at)).collect::<Vec<_>>();
        let whole = Chunk::new(&batches);
        for (start, end) in (0..6).flat_map(|start| (start + 1..=6).map(move |end| (start, end))) {
            assert_eq!(places(whole.split_at(start).1.split_at(end - start).0), places(whole)[start..end]);
        }
    }

    #[test]
    fn encoded_parts_hold_each_record_once_and_in_order() {
        let record = |number| format!(r#"{{"{number}":"{}"}}"#, "x".repeat(LEAST_TEXT / 2));
        let batch_of = |numbers: std::ops::Range<u8>| {
            Arc::new(batch(&numbers.map(record).collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()))
        };
        let batches = [0..1, 1..6, 6..7, 7..8, 8..10].map(batch_of);
        let keys = |out: &mut Vec<u8>, part: &Chunk<'_>| {
            part.records().for_each(|(store, record)| out.extend(store.text(store.fields(record.body)[0].key)));
        };
        for (start, end) in (0..10).flat_map(|start| (start + 1..=10).map(move |end| (start, end))) {
            let parts: Vec<_> =
                Chunk::new(&batches).split_at(start).1.split_at(end - start).0.encode_parts(keys).collect();
            assert!(parts.iter().all(|(bytes, count)| bytes.len() == *count && *count > 0));
            assert_eq!(parts.into_iter().flat_map(|(bytes, _)| bytes).collect::<Vec<_>>(), b"0123456789"[start..end]);
        }
        assert_eq!(Chunk::new(&batches).encode_parts(keys).count(), 2);
    }
}
