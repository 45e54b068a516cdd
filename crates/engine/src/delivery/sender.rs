//! Gets each record of a chunk stored or refused: retries, splits, and sends again only what failed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use skidway_plugin::{Chunk, Level, Output, RecordFailure, Refusals, RequestSize, SendError};
use skidway_record::{Batch, Record};
use skidway_watch::health::Failures;
use skidway_watch::{Count, size_of_records};

use super::outlet::{Outlet, Phase};
use crate::RetryLimit;
use crate::dead_letters::RETRY_LIMIT;

const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(10);

/// Why sending ends with records left.
pub(super) enum Halt {
    RunEnds,
    ReaderLeft,
}

pub(super) struct Sender<'a> {
    outlet: &'a Outlet,
    output: &'a mut dyn Output,
    retry: RetryLimit,
    failing_since: Option<Instant>,
    request_size: RequestSize,
}

/// The delivery of one chunk.
struct Task {
    /// The average text of a record.
    record_size: usize,
    /// They hold, as rejected, the records that were given up.
    refused: Excerpts,
    refusals: Refusals,
    /// How many records were given up at the retry limit.
    expired: usize,
}

/// Copies of some records of a chunk, in batches with their tags and groups.
#[derive(Default)]
struct Excerpts {
    batches: Vec<Batch>,
}

impl Excerpts {
    fn add(&mut self, origin: &Batch, record: &Record) -> &mut Batch {
        if !self.batches.last().is_some_and(|last| last.tag == origin.tag && last.has_group_of(origin)) {
            self.batches.push(origin.sibling());
        }
        let batch = self.batches.last_mut().expect("there is a batch for this origin");
        batch.import(&origin.store, *record);
        batch
    }
}

impl<'a> Sender<'a> {
    pub fn new(outlet: &'a Outlet, output: &'a mut dyn Output, retry: RetryLimit) -> Sender<'a> {
        Sender { outlet, output, retry, failing_since: None, request_size: RequestSize::new(outlet.batching.max_size) }
    }

    /// Returns batches whose rejected records are those that will never be stored.
    pub fn deliver(&mut self, batches: &[Arc<Batch>]) -> Result<Vec<Batch>, Halt> {
        let mut rest = Chunk::new(batches);
        let text_size: usize = batches.iter().map(|batch| batch.store.text_size()).sum();
        let record_size = text_size / rest.record_count() + 1;
        let mut task = Task { record_size, refused: Excerpts::default(), refusals: Refusals::default(), expired: 0 };
        while rest.record_count() > 0 {
            // Requests of equal size, so that none is a small remainder.
            let requests = (rest.record_count() * task.record_size).div_ceil(self.request_size.get());
            let (first, others) =
                rest.split_at(rest.record_count().div_ceil(requests).min(self.outlet.batching.max_records));
            self.send(first, &mut task)?;
            rest = others;
        }
        self.count(batches, &task);
        Ok(task.refused.batches)
    }

    fn count(&self, batches: &[Arc<Batch>], task: &Task) {
        let (all, bytes) =
            (Chunk::new(batches).record_count(), batches.iter().map(|it| size_of_records(it)).sum::<usize>());
        let given_up: usize = task.refused.batches.iter().map(|batch| batch.rejected.len()).sum();
        let (errors, retries_failed) = (given_up > task.expired, task.expired > 0);
        self.outlet.count(Count::Delivered, all - given_up);
        self.outlet.count(Count::DeliveredBytes, bytes * (all - given_up) / all);
        if given_up > 0 {
            self.outlet.count(Count::Dropped, given_up);
            self.outlet.count(Count::Errors, errors.into());
            self.outlet.count(Count::RetriesFailed, retries_failed.into());
            Failures { errors: errors.into(), retries_failed: retries_failed.into() }.note();
        }
    }

    fn send(&mut self, whole: Chunk<'_>, task: &mut Task) -> Result<(), Halt> {
        let mut failed_part: Option<Vec<Arc<Batch>>> = None;
        for retries in 0.. {
            let phase = self.outlet.phase();
            if phase >= Phase::Keeping {
                break;
            }
            let chunk = failed_part.as_ref().map_or(whole, |part| Chunk::new(part));
            let reason = match self.outlet.time_send(|| self.output.send(&chunk)) {
                Ok(()) => {
                    self.request_size.note_stored();
                    self.note_answer();
                    return Ok(());
                }
                Err(SendError::Closed) => return Err(Halt::ReaderLeft),
                Err(SendError::Refused(error)) => return self.halve(chunk, &format!("{error:#}"), task),
                Err(SendError::TooLarge(error)) => {
                    self.request_size.note_too_large(chunk.record_count() * task.record_size);
                    return self.halve(chunk, &format!("{error:#}"), task);
                }
                Err(SendError::Retry(error)) => format!("{error:#}"),
                Err(SendError::Partial(failures)) => {
                    let Some((part, reason)) = task.sort_failures(chunk, failures) else {
                        self.note_answer();
                        return Ok(());
                    };
                    if Chunk::new(&part).record_count() < chunk.record_count() {
                        self.outlet.note_progress();
                    }
                    failed_part = Some(part);
                    reason
                }
            };
            let failing_for = self.failing_since.get_or_insert_with(Instant::now).elapsed();
            let RetryLimit { retries: most, time } = self.retry;
            let chunk = failed_part.as_ref().map_or(whole, |part| Chunk::new(part));
            if most.is_some_and(|most| retries >= most) || time.is_some_and(|time| failing_for >= time) {
                let reason = format!("{RETRY_LIMIT}: {reason}");
                task.expired += chunk.record_count();
                chunk.batch_records().for_each(|(batch, record)| task.refuse(batch, record, &reason));
                self.outlet.note_progress();
                return Ok(());
            }
            self.outlet.log.sparingly(Level::Warn, format_args!("can't deliver, and will try again: {reason}"));
            self.outlet.count(Count::Retries, 1);
            self.outlet.count(Count::Retried, chunk.record_count());
            self.outlet.pause_after_failure(phase, reason, delay(retries));
        }
        Err(Halt::RunEnds)
    }

    fn note_answer(&mut self) {
        self.failing_since = None;
        if self.outlet.note_answer() {
            self.outlet.log.info("delivering again");
        }
    }

    /// Narrows a refusal down to the records at fault.
    fn halve(&mut self, chunk: Chunk<'_>, reason: &str, task: &mut Task) -> Result<(), Halt> {
        self.note_answer();
        task.refusals.note(&self.outlet.log, reason);
        if chunk.record_count() == 1 {
            chunk.batch_records().for_each(|(batch, record)| task.refuse(batch, record, reason));
            return Ok(());
        }
        let (first, second) = chunk.split_at(chunk.record_count() / 2);
        self.send(first, task)?;
        self.send(second, task)
    }
}

impl Task {
    fn refuse(&mut self, origin: &Batch, record: &Record, reason: &str) {
        let batch = self.refused.add(origin, record);
        let copy = batch.records.pop().expect("a record was just added");
        batch.reject(copy, reason);
    }

    /// Gives up the records that failed for good, and returns those to send again, with a reason, if there are any.
    fn sort_failures(&mut self, chunk: Chunk<'_>, failures: Vec<RecordFailure>) -> Option<(Vec<Arc<Batch>>, String)> {
        let mut failures: foldhash::HashMap<_, _> =
            failures.into_iter().map(|failure| (failure.index, failure)).collect();
        let (mut again, mut last_reason) = (Excerpts::default(), None);
        for (index, (batch, record)) in chunk.batch_records().enumerate() {
            match failures.remove(&index) {
                Some(RecordFailure { retry: true, reason, .. }) => {
                    again.add(batch, record);
                    last_reason = Some(reason);
                }
                Some(RecordFailure { reason, .. }) => self.refuse(batch, record, &reason),
                None => {}
            }
        }
        last_reason.map(|reason| (again.batches.into_iter().map(Arc::new).collect(), reason))
    }
}

/// Doubles up to the most, and is up to half shorter at random, so that many agents don't come back at once.
fn delay(retries: u32) -> Duration {
    let full = FIRST_DELAY.saturating_mul(2u32.saturating_pow(retries)).min(MAX_DELAY);
    full.mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_and_never_pass_ten_seconds() {
        assert!(delay(0) <= FIRST_DELAY && delay(3) >= 4 * FIRST_DELAY);
        assert!([6, 31, 32, u32::MAX].into_iter().all(|retries| (MAX_DELAY / 2..=MAX_DELAY).contains(&delay(retries))));
    }
}
