use skidway_record::{Batch, Record};

use crate::{Chunk, RecordFailure, SendError, anyhow};

/// A record with its position in the engine's chunk.
pub type Entry<'a> = (usize, &'a Batch, &'a Record);

/// The records of a chunk that are not stored.
#[derive(Default)]
pub struct Failures(Vec<RecordFailure>);

impl From<Vec<RecordFailure>> for Failures {
    fn from(list: Vec<RecordFailure>) -> Failures {
        Failures(list)
    }
}

impl Failures {
    pub fn reject(&mut self, index: usize, reason: String) {
        self.0.push(RecordFailure { index, retry: false, reason });
    }

    pub fn retry(&mut self, index: usize, reason: String) {
        self.0.push(RecordFailure { index, retry: true, reason });
    }

    pub fn add(&mut self, entries: &[Entry<'_>], retry: bool, reason: &str) {
        self.0.extend(entries.iter().map(|&(index, ..)| RecordFailure { index, retry, reason: reason.into() }));
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Of two failures of a record, one that may pass counts, and else the first.
    pub fn into_result(mut self) -> Result<(), SendError> {
        self.0.sort_by_key(|failure| (failure.index, !failure.retry));
        self.0.dedup_by_key(|failure| failure.index);
        SendError::unless_empty(self.0)
    }

    /// As [`into_result`](Failures::into_result), but if no record got through, the chunk as a whole is tried again.
    pub fn into_result_for(self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        match self.into_result() {
            Err(SendError::Partial(all)) if all.len() == chunk.record_count() && all.iter().all(|it| it.retry) => {
                Err(SendError::Retry(anyhow!(all[0].reason.clone())))
            }
            result => result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_is_in_part_refused_and_in_part_held_up_is_sent_again() {
        let mut failures = Failures::default();
        failures.reject(0, "too old".into());
        failures.retry(0, "down".into());
        assert!(matches!(failures.into_result(), Err(SendError::Partial(all)) if all.len() == 1 && all[0].retry));
    }
}
