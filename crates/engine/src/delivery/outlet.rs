//! What the threads of one output share: the queue, how the output is doing, and whom to wake.

mod bequest;
mod vitals;

use std::sync::mpsc::Sender;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use skidway_plugin::{Batching, Log, Outcome};
use skidway_record::Batch;
use skidway_watch::Stage;

pub(crate) use self::bequest::Bequest;
use self::vitals::Vitals;
use super::queue::{LoadId, Parcel, Queue};
use crate::threads::Event;

/// An output that makes an input wait for so long is stalled, and its queue goes to disk if that helps anyone.
const STALL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    /// The run is ending: nothing waits for the flush, and no input waits for room.
    Hurrying,
    /// No more records come: the threads end once the queue is empty.
    Closing,
    /// Nothing more is sent, and what is left goes to disk.
    Keeping,
    /// The reader has left, and wants none of what is left.
    Abandoned,
}

/// How much an input may leave in a queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub size: usize,
    /// Whether its records lose nothing by waiting where they are, as in a file.
    pub can_wait: bool,
    pub has_other_outputs: bool,
}

pub(crate) struct Outlet {
    pub log: Log,
    pub batching: Batching,
    events: Sender<Event>,
    stage: OnceLock<Arc<Stage>>,
    state: Mutex<State>,
    for_workers: Condvar,
    for_keeper: Condvar,
    for_inputs: Condvar,
}

pub(super) struct State {
    pub queue: Queue,
    pub phase: Phase,
    /// The phase in which the last try began, if it failed.
    failed_in: Option<Phase>,
    /// Since an input gave up waiting, and until the output has caught up.
    pub is_stalled: bool,
    pub waiting_inputs: usize,
    /// Until the run has a deadline.
    has_time: bool,
    /// Whether the last spill found no room, or no disk.
    pub disk_refuses: bool,
    /// When records were last delivered or stored, or when the output began to fail, if that was later.
    pub progressed_at: Instant,
    pub vitals: Vitals,
    /// Set by a reload: where the keeper leaves what the disk didn't take.
    pub bequest: Option<Vec<Parcel>>,
}

impl Outlet {
    pub(super) fn new(log: Log, batching: Batching, queue: Queue, events: Sender<Event>) -> Outlet {
        let state = State {
            queue,
            phase: Phase::Running,
            failed_in: None,
            is_stalled: false,
            waiting_inputs: 0,
            has_time: true,
            disk_refuses: false,
            progressed_at: Instant::now(),
            vitals: Vitals::new(),
            bequest: None,
        };
        let [for_workers, for_keeper, for_inputs] = Default::default();
        Outlet {
            log,
            batching,
            events,
            stage: OnceLock::new(),
            state: Mutex::new(state),
            for_workers,
            for_keeper,
            for_inputs,
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Never waits.
    pub fn push(&self, parcel: Parcel) {
        let mut state = self.lock();
        if state.phase == Phase::Abandoned {
            return;
        }
        let before = (state.queue.send_by(), state.queue.is_full());
        let concerns_keeper = parcel.keep_by.is_some() || state.is_behind();
        state.queue.push(parcel);
        if before != (state.queue.send_by(), state.queue.is_full()) {
            self.for_workers.notify_one();
        }
        if concerns_keeper {
            self.for_keeper.notify_one();
        }
    }

    /// The backpressure on an input.
    pub fn wait_for_room(&self, room: Room) {
        let mut state = self.lock();
        // For a source that can wait, reading further ahead than the next load would only cost memory.
        let size = if room.can_wait { room.size.min(state.queue.load_size()) } else { room.size };
        let is_crowded = |state: &mut State| state.phase == Phase::Running && state.queue.fresh_size() > size;
        if !is_crowded(&mut state) {
            return;
        }
        state.waiting_inputs += 1;
        self.for_workers.notify_one();
        if state.is_behind() || state.queue.wants_load() {
            self.for_keeper.notify_one();
        }
        let waiting_hurts = !room.can_wait || room.has_other_outputs;
        if waiting_hurts && self.for_inputs.wait_while_for(&mut state, is_crowded, STALL).timed_out() {
            state.is_stalled = true;
            self.for_keeper.notify_one();
        }
        self.for_inputs.wait_while(&mut state, is_crowded);
        state.waiting_inputs -= 1;
    }

    /// The backpressure on filters at the end of a run. A failing output holds none up.
    pub fn wait_for_last_room(&self, size: usize) {
        let is_worth_it = |state: &State| state.phase == Phase::Hurrying && state.has_time && state.failed_in.is_none();
        self.for_inputs.wait_while(&mut self.lock(), |state| is_worth_it(state) && state.queue.fresh_size() > size);
    }

    /// The run must end soon, so what filters hold has to reach the queue, from where it can be kept.
    pub fn run_out_of_time(&self) {
        self.lock().has_time = false;
        self.for_inputs.notify_all();
    }

    /// Phases only move forward.
    pub fn enter(&self, phase: Phase) {
        let mut state = self.lock();
        state.phase = state.phase.max(phase);
        self.wake_all();
    }

    pub fn is_failing(&self) -> bool {
        self.lock().failed_in.is_some()
    }

    /// Whether it is failing, and its records have nowhere else to go.
    pub fn is_stuck(&self) -> bool {
        let state = self.lock();
        state.failed_in.is_some() && state.disk_refuses
    }

    /// Whether a try that began after the stop has failed, and all that is left is on disk.
    pub fn has_failed_safely(&self) -> bool {
        let state = self.lock();
        state.failed_in > Some(Phase::Running) && state.queue.unstored_since().is_none()
    }

    pub fn has_records_to_send(&self) -> bool {
        let state = self.lock();
        state.phase < Phase::Abandoned && !state.queue.is_empty()
    }

    pub fn progressed_at(&self) -> Instant {
        self.lock().progressed_at
    }

    pub(super) fn wake_all(&self) {
        self.for_workers.notify_all();
        self.for_keeper.notify_one();
        self.for_inputs.notify_all();
    }

    pub(super) fn note_if_drained(&self, state: &State) {
        if state.phase == Phase::Hurrying && state.queue.is_empty() {
            let _ = self.events.send(Event::Changed);
        }
    }

    pub(super) fn keeper_waits(&self, state: &mut MutexGuard<'_, State>, until: Option<Instant>) {
        wait(&self.for_keeper, state, until);
    }
}

/// For workers.
impl Outlet {
    /// Waits until a load is due. `None` means that the worker is done.
    pub(super) fn next_load(&self) -> Option<(LoadId, Vec<Arc<Batch>>)> {
        let mut state = self.lock();
        while state.phase < Phase::Keeping && !(state.phase == Phase::Closing && state.queue.is_empty()) {
            let send_by = state.queue.send_by();
            let is_due = state.phase > Phase::Running
                || state.waiting_inputs > 0
                || state.queue.is_full()
                || send_by.is_some_and(|time| time <= Instant::now());
            if let Some(load) = state.queue.take_load(is_due) {
                self.for_inputs.notify_all();
                if state.queue.send_by().is_some() {
                    self.for_workers.notify_one();
                }
                if state.queue.wants_load() {
                    self.for_keeper.notify_one();
                }
                return Some(load);
            }
            wait(&self.for_workers, &mut state, send_by);
        }
        None
    }

    /// Is done with the parcels at these places of a load. The outcome is that of the records that were refused.
    pub(super) fn finish(&self, load: LoadId, places: &[usize], outcome: Outcome) {
        let mut state = self.lock();
        if outcome == Outcome::Failed && state.phase >= Phase::Closing {
            // They stay, to be kept for the next run.
            return;
        }
        state.note_latencies(load, places);
        let progress = state.queue.progress();
        let ack = state.queue.finish(load, places);
        state.is_stalled &= !state.queue.unread().is_empty();
        if state.queue.progress() != progress || state.phase >= Phase::Closing {
            self.wake_all();
        }
        self.note_if_drained(&state);
        // A token may belong to a load of this very queue, whose refused records have come round to it.
        drop(state);
        if outcome == Outcome::Settled {
            ack.settle();
        }
    }

    /// Notes that some records are dealt with, though the destination still fails.
    pub(super) fn note_progress(&self) {
        self.lock().note_progress();
    }

    /// Notes that the destination has answered, and tells whether it had been failing.
    pub(super) fn note_answer(&self) -> bool {
        let mut state = self.lock();
        state.note_progress();
        state.vitals.failure = None;
        state.failed_in.take().is_some()
    }

    /// Notes that a try which began in `phase` has failed, and waits. A new phase or a flush ends the wait.
    pub(super) fn pause_after_failure(&self, phase: Phase, reason: String, delay: Duration) {
        let mut state = self.lock();
        state.vitals.note_failure(reason, delay);
        let flushes = state.vitals.flushes;
        if state.failed_in.replace(phase).is_none() {
            state.progressed_at = Instant::now();
            self.for_inputs.notify_all();
        }
        self.for_keeper.notify_one();
        self.for_inputs.wait_while_for(
            &mut state,
            |state| state.phase == phase && state.vitals.flushes == flushes,
            delay,
        );
    }

    pub(super) fn phase(&self) -> Phase {
        self.lock().phase
    }
}

impl State {
    fn note_progress(&mut self) {
        self.progressed_at = Instant::now();
        (self.vitals.answered_at, self.vitals.stalled_since) = (self.progressed_at, None);
    }

    /// Whether new records go to disk, to be out of the inputs' way.
    pub fn is_behind(&self) -> bool {
        self.failed_in.is_some() || self.is_stalled
    }
}

fn wait(condvar: &Condvar, state: &mut MutexGuard<'_, State>, until: Option<Instant>) {
    match until {
        Some(time) => _ = condvar.wait_until(state, time),
        None => condvar.wait(state),
    }
}
