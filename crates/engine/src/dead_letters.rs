//! Takes the records that a stage gave up to the store on disk, on a thread of its own, many to a sync.

use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use skidway_buffer::{DeadLetterStore, Letters, Trail};
use skidway_plugin::metrics::Loss;
use skidway_plugin::{Ack, Context, Level, Log, Result, StateFolder};
use skidway_record::{Batch, Time};
use skidway_watch::{Cause, Letterbox};

use crate::units::{bytes, records};

/// How much may wait for the disk.
const MAX_WAITING_SIZE: usize = 4 << 20;
/// How many tokens may wait for a disk that fails. Each holds a whole chunk in its queue.
const MAX_WAITING_TOKENS: usize = 16;
const DISK_PAUSE: Duration = Duration::from_secs(1);

// How the engine's own reasons begin.
pub(crate) const NO_LABEL: &str = "there is no label";
pub(crate) const CYCLE: &str = "the routing rules form a cycle";
pub(crate) const RETRY_LIMIT: &str = "the retry limit ran out";

pub(crate) struct DeadLetters {
    log: Log,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<(Letters, Ack)>,
    waiting_size: usize,
    disk_is_failing: bool,
    is_closing: bool,
    tally: Tally,
    folder: Option<PathBuf>,
}

/// The records that became dead letters in a run.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub stored: usize,
    /// Those that could not be written.
    pub lost: usize,
}

impl DeadLetters {
    pub fn new(log: Log) -> Arc<DeadLetters> {
        Arc::new(DeadLetters { log, state: Mutex::default(), changed: Condvar::new() })
    }

    pub fn tally(&self) -> Tally {
        self.state.lock().tally
    }

    /// Takes the rejected records out of the batch. A share of the token stays with them until they are synced.
    pub fn set_aside(&self, stage: &Log, trail: Trail, batch: &mut Batch, ack: &Ack) {
        let Some(first) = batch.rejected.first() else { return };
        let (count, tag, reason) = (records(batch.rejected.len()), &batch.tag, &first.reason);
        stage.sparingly(Level::Error, format_args!("set aside {count} with the tag {tag}: {reason}"));

        let mut letters = Letters {
            when: Time::now(),
            stage: stage.name().into(),
            trail,
            batch: batch.sibling(),
            reasons: Vec::new(),
        };
        for rejected in take(&mut batch.rejected) {
            letters.batch.import(&batch.store, rejected.record);
            letters.reasons.push(rejected.reason);
        }
        for run in letters.reasons.chunk_by(|a, b| cause(stage, a) == cause(stage, b)) {
            cause(stage, &run[0]).count(stage, run.len());
        }
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.waiting_size > MAX_WAITING_SIZE && !state.disk_is_failing);
        // Dead letters never hold up good records. A share that isn't passed on fails, so the source keeps them.
        let mut share = ack.share();
        if state.waiting_size > MAX_WAITING_SIZE {
            state.tally.lost += letters.reasons.len();
            Loss::DiskFailure.count(&self.log, letters.reasons.len());
            self.log.sparingly(Level::Error, format_args!("can't keep {count}: the dead letters can't be written"));
        } else {
            let can_wait = !state.disk_is_failing || state.waiting.len() < MAX_WAITING_TOKENS;
            state.waiting_size += size_of(&letters);
            state.waiting.push((letters, if can_wait { take(&mut share) } else { Ack::none() }));
            self.changed.notify_all();
        }
    }

    pub fn disk_is_failing(&self) -> bool {
        self.state.lock().disk_is_failing
    }

    /// Makes [`run`](DeadLetters::run) return once all is written.
    pub fn close(&self) {
        self.state.lock().is_closing = true;
        self.changed.notify_all();
    }

    pub fn run(&self, folder: &StateFolder) -> Tally {
        let mut writer = Writer { folder, log: &self.log, store: None };
        let existing = folder.existing();
        let mut state = self.state.lock();
        state.folder = existing;
        loop {
            self.changed.wait_while(&mut state, |state| state.waiting.is_empty() && !state.is_closing);
            let (group, is_last) = (take(&mut state.waiting), state.is_closing);
            let count: usize = group.iter().map(|(letters, _)| letters.reasons.len()).sum();
            let written = MutexGuard::unlocked(&mut state, || writer.write(&group));
            state.disk_is_failing = written.is_err();
            self.changed.notify_all();
            match written {
                Ok(is_kept) => {
                    *if is_kept { &mut state.tally.stored } else { &mut state.tally.lost } += count;
                    Loss::DiskFailure.count(&self.log, if is_kept { 0 } else { count });
                    if is_kept && state.folder.is_none() {
                        state.folder = folder.existing();
                    }
                    state.waiting_size -= group.iter().map(|(letters, _)| size_of(letters)).sum::<usize>();
                    MutexGuard::unlocked(&mut state, || group.into_iter().for_each(|(_, ack)| ack.settle()));
                }
                Err(error) => {
                    self.log.sparingly(Level::Error, format_args!("{error:#}"));
                    state.tally.lost += if is_last { count } else { 0 };
                    state.waiting.splice(..0, group);
                    self.changed.wait_while_for(&mut state, |state| !state.is_closing, DISK_PAUSE);
                }
            }
            if is_last {
                self.report(state.tally, folder);
                return state.tally;
            }
        }
    }

    fn report(&self, Tally { stored, lost }: Tally, folder: &StateFolder) {
        if stored > 0
            && let Some(folder) = folder.existing()
        {
            let path = DeadLetterStore::path(&folder);
            self.log.error(format_args!("dead letters of this run: {}, in {}", records(stored), path.display()));
        }
        if lost > 0 {
            self.log.error(format_args!("dead letters of this run that could not be kept: {}", records(lost)));
        }
    }
}

impl Letterbox for DeadLetters {
    fn state_folder(&self) -> Option<PathBuf> {
        self.state.lock().folder.clone()
    }

    fn disk_is_failing(&self) -> bool {
        DeadLetters::disk_is_failing(self)
    }
}

/// One of a few words, for metrics. The reason itself may quote the record.
fn cause(stage: &Log, reason: &str) -> Cause {
    match stage.name().split(':').next() {
        _ if reason.starts_with(RETRY_LIMIT) => Cause::RetryLimit,
        _ if reason.starts_with(NO_LABEL) || reason.starts_with(CYCLE) => Cause::Routing,
        Some("engine") => Cause::Routing,
        Some("input") => Cause::Malformed,
        Some("output") => Cause::Refused,
        _ => Cause::FilterError,
    }
}

fn size_of(letters: &Letters) -> usize {
    letters.batch.size() + letters.reasons.iter().map(String::len).sum::<usize>()
}

struct Writer<'a> {
    folder: &'a StateFolder,
    log: &'a Log,
    store: Option<DeadLetterStore>,
}

impl Writer<'_> {
    /// `false` if there is no place to keep them, now or later.
    fn write(&mut self, group: &[(Letters, Ack)]) -> Result<bool> {
        const CAPACITY: u64 = DeadLetterStore::DEFAULT_CAPACITY;
        let Some(folder) = (!group.is_empty()).then(|| self.folder.create()).flatten() else { return Ok(false) };
        let store = match &mut self.store {
            Some(store) => store,
            none => none.insert(DeadLetterStore::open(&folder, CAPACITY).context("can't open the dead letters")?),
        };
        store.append(group.iter().map(|(letters, _)| letters)).context("can't write the dead letters")?;
        match store.trim() {
            Ok(0) if store.size() < CAPACITY / 2 => {}
            Ok(0) => {
                let (size, capacity) = (bytes(store.size()), bytes(CAPACITY));
                self.log
                    .sparingly(Level::Warn, format_args!("the dead letters take {size}; at {capacity} the oldest go"));
            }
            Ok(count) => {
                Loss::DeadLettersFull.count(self.log, count);
                self.log.error(format_args!("the dead letters are full: dropped the oldest {}", records(count)))
            }
            Err(error) => {
                self.log.sparingly(Level::Error, format_args!("can't make room among the dead letters: {error}"))
            }
        }
        Ok(true)
    }
}
