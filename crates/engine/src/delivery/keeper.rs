//! The thread that does all of an output's disk work, so that neither inputs nor workers wait for a disk.

mod disk;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use skidway_buffer::{Position, Spool};
use skidway_plugin::metrics::Loss;
use skidway_plugin::{Batching, Context, Log, Result, StateFolder};
use skidway_watch::Count;

use super::outlet::{Outlet, Phase, State};
use super::queue::Queue;
use super::roster::Roster;
use crate::threads::Event;
use crate::units::{bytes, records};

/// However small the chunks, a load and a sync are worth making only for so much.
const MIN_LOAD_SIZE: usize = 1 << 20;
/// A spool with a limit of its own has at least so many segments, since room is freed a segment at a time.
const SEGMENTS_IN_LIMIT: u64 = 8;
/// How long a disk that is full or failing is left alone.
const DISK_PAUSE: Duration = Duration::from_millis(250);

/// The room on disk that all outputs without a limit of their own share.
pub(crate) struct DiskBudget {
    limit: u64,
    used: AtomicU64,
}

impl DiskBudget {
    pub fn new(limit: u64) -> Arc<DiskBudget> {
        Arc::new(DiskBudget { limit, used: AtomicU64::new(0) })
    }
}

pub(crate) struct Keeper {
    outlet: Arc<Outlet>,
    disk: Disk,
    /// The progress that the spool knows of.
    released: Position,
    /// Whether a spool that may hold records has yet to be opened.
    may_have_backlog: bool,
    spill_after: Instant,
    read_after: Instant,
}

/// The part of a keeper that works without the outlet's lock.
struct Disk {
    roster: Arc<Roster>,
    output: usize,
    state: StateFolder,
    log: Log,
    spool: Option<(PathBuf, Spool)>,
    own_limit: Option<u64>,
    budget: Arc<DiskBudget>,
    /// This spool's part of the budget's `used`.
    counted: u64,
    /// The spool's size, for those who watch.
    shown_size: Arc<AtomicU64>,
}

impl Keeper {
    /// `output` is a position in the roster.
    pub fn new(
        (roster, output): (Arc<Roster>, usize),
        batching: Batching,
        log: Log,
        state: StateFolder,
        own_limit: Option<u64>,
        budget: Arc<DiskBudget>,
        events: Sender<Event>,
    ) -> Keeper {
        let ((spool, counted, shown_size), now) = (Default::default(), Instant::now());
        let disk = Disk { roster, output, state, log, spool, own_limit, budget, counted, shown_size };
        let queue = Queue::new(batching.max_size.max(MIN_LOAD_SIZE), 0..0);
        let outlet = Arc::new(Outlet::new(disk.log.clone(), batching, queue, events));
        outlet.lock().vitals.disk_use = disk.use_gauge();
        Keeper { outlet, disk, released: 0, may_have_backlog: false, spill_after: now, read_after: now }
    }

    /// Opens what an earlier run left for this output. After an error, [`run`](Keeper::run) goes on trying.
    pub fn resume(&mut self) -> Result<()> {
        let Some(folder) = self.disk.state.existing() else { return Ok(()) };
        self.may_have_backlog = true;
        let path = Spool::path(&folder, &self.disk.roster.names[self.disk.output]);
        self.disk.open(&folder).with_context(|| format!("can't open the disk buffer {}", path.display()))?;
        self.take_up_backlog(&mut self.outlet().lock());
        Ok(())
    }

    fn take_up_backlog(&mut self, state: &mut State) {
        let (unread, now) = (self.disk.resume(), Instant::now());
        (self.released, self.may_have_backlog) = (unread.start, false);
        state.queue.adopt(unread);
        state.queue.date_unread(self.disk.oldest_file_time().unwrap_or(now), now);
    }

    fn open_late(&mut self, state: &mut MutexGuard<'_, State>) {
        match MutexGuard::unlocked(state, || self.disk.create()) {
            Some(()) => self.take_up_backlog(state),
            None => self.spill_after = Instant::now() + DISK_PAUSE,
        }
    }

    pub fn outlet(&self) -> Arc<Outlet> {
        self.outlet.clone()
    }

    /// Works until the queue is empty and closed, or is kept. Tells whether records were lost for good.
    pub fn run(mut self) -> bool {
        let outlet = self.outlet();
        let mut state = outlet.lock();
        while state.phase < Phase::Keeping && !(state.phase == Phase::Closing && state.queue.is_empty()) {
            let now = Instant::now();
            let spill_at = spill_time(&state, now).map(|time| time.max(self.spill_after));
            let gathers_until =
                state.queue.unread_by().filter(|_| state.phase == Phase::Running && state.waiting_inputs == 0);
            let read_at = state.queue.wants_load().then(|| gathers_until.unwrap_or(now).max(self.read_after));
            let open_at = self.may_have_backlog.then_some(self.spill_after);
            if open_at.is_some_and(|time| time <= now) {
                self.open_late(&mut state);
            } else if state.queue.progress() > self.released {
                self.release(state.queue.progress(), &mut state);
            } else if read_at.is_some_and(|time| time <= now) {
                self.load(&mut state);
            } else if spill_at.is_some_and(|time| time <= now) {
                self.spill(&mut state);
            } else {
                outlet.keeper_waits(&mut state, [spill_at, read_at, open_at].into_iter().flatten().min());
            }
        }
        self.keep_the_rest(state)
    }

    fn release(&mut self, position: Position, state: &mut MutexGuard<'_, State>) {
        self.released = position;
        MutexGuard::unlocked(state, || self.disk.release(position));
    }

    fn load(&mut self, state: &mut MutexGuard<'_, State>) {
        // Stored records grow as they are read back.
        let (from, size) = (state.queue.unread().start, state.queue.load_size() / 2);
        match MutexGuard::unlocked(state, || self.disk.read(from, size)) {
            Some((batches, next)) => state.queue.loaded(batches, next, Instant::now()),
            None => self.read_after = Instant::now() + DISK_PAUSE,
        }
        self.outlet.note_if_drained(state);
        self.outlet.wake_all();
    }

    fn spill(&mut self, state: &mut MutexGuard<'_, State>) -> bool {
        // Another instance may have made the folder since this one started, and left a backlog in it.
        if self.disk.spool.is_none() {
            self.open_late(state);
        }
        let size = self.disk.step(state.queue.load_size());
        let spill = state.queue.begin_spill(size);
        // At the end of the run the budget gives way, since what doesn't fit would be lost.
        let within_budget = state.phase < Phase::Keeping;
        let spilled = MutexGuard::unlocked(state, || self.disk.append(&spill, within_budget));
        let is_stored = spilled.is_some();
        state.disk_refuses = !is_stored;
        let ack = state.queue.end_spill(spill, spilled);
        MutexGuard::unlocked(state, || ack.settle());
        if is_stored {
            state.progressed_at = Instant::now();
            self.drop_oldest(state);
        } else {
            self.spill_after = Instant::now() + DISK_PAUSE;
        }
        self.outlet.wake_all();
        is_stored
    }

    /// Holds the spool to the limit that the user has set.
    fn drop_oldest(&mut self, state: &mut MutexGuard<'_, State>) {
        let mut dropped = 0;
        while self.disk.must_drop_from(state.queue.unread()) {
            let from = state.queue.unread().start;
            let Some((batches, next)) = MutexGuard::unlocked(state, || self.disk.read(from, usize::MAX)) else { break };
            dropped += batches.iter().map(|batch| batch.records.len()).sum::<usize>();
            state.queue.loaded(Vec::new(), next, Instant::now());
            self.release(next, state);
        }
        if dropped > 0 {
            Loss::DiskLimit.count(&self.disk.log, dropped);
            self.outlet.count(Count::Dropped, dropped);
            self.disk
                .log
                .warn(format_args!("storage.total_limit_size is reached: dropped the oldest {}", records(dropped)));
        }
    }

    fn keep_the_rest(mut self, mut guard: MutexGuard<'_, State>) -> bool {
        let state = &mut guard;
        while state.phase == Phase::Keeping && state.queue.unstored_since().is_some() && self.spill(state) {}
        let left = state.queue.clear();
        let unread = state.queue.unread();
        if unread.start > self.released {
            self.release(unread.start, state);
        }
        if let Some(bequest) = &mut state.bequest {
            *bequest = left;
            return false;
        }
        let is_abandoned = state.phase == Phase::Abandoned;
        // The tokens of what is left may lead back to this queue.
        drop(guard);
        if is_abandoned {
            return false;
        }
        let Disk { log, spool, .. } = &self.disk;
        if let Some((path, _)) = spool.as_ref().filter(|_| !unread.is_empty()) {
            let size = bytes(unread.end - unread.start);
            log.error(format_args!(
                "{size} of records are undelivered, and wait in {} for the next start",
                path.display()
            ));
        }
        let count = |heard| left.iter().filter(|p| p.ack.is_heard() == heard).map(|p| p.batch.records.len()).sum();
        let (unacknowledged, lost) = (count(true), count(false));
        if unacknowledged > 0 {
            log.error(format_args!(
                "undelivered and left with the source, unacknowledged: {}",
                records(unacknowledged)
            ));
        }
        if lost > 0 {
            log.error(format_args!("undelivered and lost, as the disk took none: {}", records(lost)));
        }
        lost > 0
    }
}

/// When what is only in memory should go to disk.
fn spill_time(state: &State, now: Instant) -> Option<Instant> {
    let queue = &state.queue;
    let since = queue.unstored_since()?;
    let is_late_anyway = state.is_behind() || !queue.unread().is_empty();
    match queue.keep_by() {
        Some(keep_by) if is_late_anyway => Some(since.min(keep_by)),
        _ if state.is_behind() && state.phase > Phase::Running => Some(now),
        _ if state.is_behind() && queue.fresh_size() > 0 && (queue.is_full() || state.waiting_inputs > 0) => Some(now),
        _ if state.is_behind() => Some(since),
        keep_by => keep_by,
    }
}
