//! The latest records of a source, kept until a `FLUSH SNAPSHOT` asks for them.

use std::collections::VecDeque;
use std::mem::take;

use skidway_record::Batch;

use crate::codec::{Decoder, Encoder};

const MAX_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Snapshot {
    max_records: Option<u64>,
    max_age: Option<i64>,
    /// The second and the length of each record in `bytes`.
    records: VecDeque<(i64, usize)>,
    bytes: VecDeque<u8>,
}

impl Snapshot {
    pub fn new(max_records: Option<u64>, max_age: Option<i64>) -> Snapshot {
        Snapshot { max_records: max_records.filter(|&count| count > 0), max_age, ..Snapshot::default() }
    }

    pub fn add(&mut self, batch: &Batch, takes: impl Fn(&skidway_record::Record) -> bool) {
        let mut encoded = Encoder::default();
        for record in batch.records.iter().filter(|record| takes(record)) {
            encoded.0.clear();
            encoded.record(&batch.store, record);
            self.bytes.extend(&encoded.0);
            self.records.push_back((record.time.seconds(), encoded.0.len()));
            self.trim(record.time.seconds());
        }
    }

    fn trim(&mut self, latest: i64) {
        while let Some(&(second, length)) = self.records.front()
            && (self.bytes.len() + self.records.len() * size_of::<(i64, usize)>() > MAX_BYTES
                || self.max_records.is_some_and(|max| self.records.len() as u64 > max)
                || self.max_age.is_some_and(|max| latest.saturating_sub(second) > max))
        {
            self.records.pop_front();
            self.bytes.drain(..length);
        }
    }

    pub fn take(&mut self, tag: &str) -> Option<Batch> {
        self.records.clear();
        Decoder::new(take(&mut self.bytes).into()).into_batch(tag).filter(|batch| !batch.records.is_empty())
    }
}
