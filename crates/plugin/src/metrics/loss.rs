use super::{Counter, Metric};
use crate::Log;

/// Why records go no further, and are not among the dead letters either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// A filter took them out. The engine counts these.
    Filtered,
    /// No output takes their tag. The engine counts these.
    NoOutput,
    /// A line or message was past a size limit.
    TooLong,
    /// They could not be read or written in their format.
    Malformed,
    /// The destination refused them, and the config says to drop such records.
    Refused,
    /// They came faster than a source that can't wait could be read.
    Overflow,
    /// A limit that the config sets on the disk buffer was reached.
    DiskLimit,
    /// The disk that should have kept them failed.
    DiskFailure,
    /// They were the oldest dead letters when those had no more room.
    DeadLettersFull,
    /// Their input gave them after its pipeline had ended.
    TooLate,
}

impl Loss {
    pub const METRIC: Metric =
        Metric::new("skidway_dropped_records_total", "Records that were dropped, by stage and reason.");

    pub fn name(self) -> &'static str {
        match self {
            Loss::Filtered => "filtered",
            Loss::NoOutput => "no_output",
            Loss::TooLong => "too_long",
            Loss::Malformed => "malformed",
            Loss::Refused => "refused",
            Loss::Overflow => "overflow",
            Loss::DiskLimit => "disk_limit",
            Loss::DiskFailure => "disk_failure",
            Loss::DeadLettersFull => "dead_letters_full",
            Loss::TooLate => "too_late",
        }
    }

    /// The counter of such drops at the stage with this log.
    pub fn counter(self, stage: &Log) -> Counter {
        Loss::METRIC.counter(&[("stage", stage.name()), ("reason", self.name())])
    }

    /// For rare drops: it looks the counter up each time.
    pub fn count(self, stage: &Log, records: usize) {
        if records > 0 {
            self.counter(stage).add(records);
        }
    }
}
