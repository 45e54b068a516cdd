use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use crate::Latency;

/// An output's queue, as a reader may use it.
pub trait Queue: Send + Sync {
    fn backlog(&self) -> Backlog;

    /// Sends what waits for its flush or for the next try, now.
    fn flush(&self);
}

/// What an output has yet to deliver, and how it is doing.
#[derive(Clone, Debug, Default)]
pub struct Backlog {
    /// What waits in memory.
    pub waiting: Held,
    /// What is being sent.
    pub sending: Held,
    /// Both by their input's position in the config.
    pub by_input: BTreeMap<u32, [Held; 2]>,
    /// What waits on disk alone.
    pub disk_bytes: u64,
    /// How much of the room that it has on disk is free, from 0 to 1.
    pub free_disk_share: f64,
    /// Whether inputs wait because the disk takes no more.
    pub disk_is_full: bool,
    /// How long ago the oldest undelivered record came.
    pub oldest_age: Duration,
    /// For how long records have been due, with none delivered.
    pub stalled_for: Duration,
    pub failure: Option<Failure>,
    /// The time that all sends of this pipeline took, and how many of them were slow.
    pub send_time: Duration,
    pub slow_sends: u64,
    /// By their input's position. Batches that were read back from disk, or that a filter made, have none.
    pub latencies: BTreeMap<u32, Latency>,
}

impl Backlog {
    /// A disk buffer has no chunks, but this is how many of Fluent Bit's it would fill.
    pub fn disk_chunks(&self) -> usize {
        self.disk_bytes.div_ceil(2 << 20) as usize
    }

    pub fn free_percent(&self) -> f64 {
        (self.free_disk_share * 1e3).round() / 10.0
    }

    pub fn as_fluentd(&self) -> FluentdBuffer {
        let (stage_bytes, queue_bytes) = (self.waiting.bytes as u64, self.sending.bytes as u64 + self.disk_bytes);
        FluentdBuffer {
            stage_length: self.waiting.batches.min(1) as u64,
            stage_bytes,
            queue_length: (self.sending.batches.min(1) + self.disk_chunks()) as u64,
            queue_bytes,
            total_bytes: stage_bytes + queue_bytes,
        }
    }
}

/// A backlog in Fluentd's terms: what waits in memory is the stage, and what is being sent or on disk is the queue.
#[derive(Clone, Copy, Debug)]
pub struct FluentdBuffer {
    pub stage_length: u64,
    pub stage_bytes: u64,
    pub queue_length: u64,
    pub queue_bytes: u64,
    pub total_bytes: u64,
}

/// Batches in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Held {
    pub batches: usize,
    pub records: usize,
    pub bytes: usize,
}

impl std::ops::Add for Held {
    type Output = Held;

    fn add(self, Held { batches, records, bytes }: Held) -> Held {
        Held { batches: self.batches + batches, records: self.records + records, bytes: self.bytes + bytes }
    }
}

/// An output whose last try has failed.
#[derive(Clone, Debug)]
pub struct Failure {
    pub since: SystemTime,
    pub tries: u32,
    pub next_try: SystemTime,
    /// It may quote records.
    pub reason: String,
}
