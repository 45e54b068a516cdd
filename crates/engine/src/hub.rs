//! Where inputs hand in their batches: the router behind its lock, the filters' timer, and backpressure.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use skidway_buffer::Trail;
use skidway_plugin::crew::LEAST_TEXT;
use skidway_plugin::metrics::Loss;
use skidway_plugin::{Ack, Intake, Level, Log, Release};
use skidway_record::Batch;
use skidway_watch::{Role, Settings, Stage, View};

use crate::dead_letters::DeadLetters;
use crate::delivery::{self, Outlet, Parcel, Room};
use crate::progress::Progress;
use crate::routing::{Entrance, Exits, HeadStart, Router, Runner};

/// What all queues together may hold in memory.
const MEMORY_BUDGET: usize = 64 << 20;
/// How long past its time a record that must be safe may wait for delivery before it is synced instead.
const SYNC_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Hub {
    routing: Mutex<Routing>,
    deadline_moved: Condvar,
    outlets: Vec<Arc<Outlet>>,
    dead_letters: Arc<DeadLetters>,
    flush: Duration,
    /// How many threads are waiting for room.
    held_up: AtomicUsize,
    inputs: Vec<Arc<Stage>>,
    filters: Vec<Arc<Stage>>,
    /// Until it is published.
    view: Mutex<Option<View>>,
}

struct Routing {
    router: Router,
    /// When the timer wakes next.
    alarm: Option<Instant>,
    /// Once set, filters hold nothing back.
    is_ending: bool,
    /// While the last releases wait for room, the timer must not make them instead.
    waits_for_room: bool,
    is_closed: bool,
}

/// One input's way into the hub.
pub(crate) struct Door {
    pub hub: Arc<Hub>,
    pub source: u32,
    pub memory_limit: Option<usize>,
    pub durable: bool,
    /// Whether the source loses nothing by waiting, whatever its tokens.
    pub can_wait: bool,
    pub progress: Arc<Progress>,
}

impl Hub {
    pub fn new(mut router: Router, outlets: Vec<Arc<Outlet>>, dead_letters: Arc<DeadLetters>, flush: Duration) -> Hub {
        let view = View { letterbox: Some(Arc::<DeadLetters>::downgrade(&dead_letters)), ..router.take_view() };
        let stages = |role| view.stages.iter().filter(move |stage| stage.role == role);
        outlets.iter().zip(stages(Role::Output)).for_each(|(outlet, stage)| outlet.attach(stage));
        let filters = [Role::Processor, Role::Filter, Role::Consumer].into_iter().flat_map(stages).cloned().collect();
        let (inputs, view) = (stages(Role::Input).cloned().collect(), Mutex::new(Some(view)));
        let routing =
            Mutex::new(Routing { router, alarm: None, is_ending: false, waits_for_room: false, is_closed: false });
        Hub {
            routing,
            deadline_moved: Condvar::new(),
            outlets,
            dead_letters,
            flush,
            held_up: AtomicUsize::new(0),
            inputs,
            filters,
            view,
        }
    }

    /// Makes this the pipeline that monitoring shows. The limits are those of its inputs, in order.
    pub fn publish(&self, memory_limits: impl IntoIterator<Item = Option<usize>>, settings: Vec<Settings>) {
        for (input, limit) in self.inputs.iter().zip(memory_limits) {
            input.memory_limit.get_or_init(|| limit.unwrap_or(0));
        }
        if let Some(view) = self.view.lock().take() {
            View { settings, ..view }.publish();
        }
    }

    /// The filter that has been at one batch for longest, and for how long.
    pub fn busiest_filter(&self) -> Option<(&Log, Duration)> {
        self.filters.iter().map(|stage| (&stage.log, stage.busy_for())).max_by_key(|(_, time)| *time)
    }

    /// Releases what filters hold as it comes due, until the hub is closed.
    pub fn run_timer(&self) {
        let mut routing = self.routing.lock();
        while !routing.is_closed {
            self.deadline_moved.wait_while(&mut routing, |routing| routing.waits_for_room);
            if routing.is_closed {
                return;
            }
            routing.router.release(Release::Due(Instant::now()), &mut self.dispatch(false));
            routing.alarm = routing.router.deadline();
            match routing.alarm {
                Some(alarm) => _ = self.deadline_moved.wait_until(&mut routing, alarm),
                None => self.deadline_moved.wait(&mut routing),
            }
        }
    }

    /// Releases all that filters hold. They stay open for what the outputs may yet refuse.
    pub fn empty_filters(&self) {
        let mut routing = self.routing.lock();
        routing.is_ending = true;
        self.release_all(&mut routing);
    }

    /// As [`empty_filters`](Hub::empty_filters), once the batch inputs have come to their end.
    pub fn finish_filters(&self) {
        self.routing.lock().router.input_is_complete();
        self.empty_filters();
    }

    fn release_all(&self, routing: &mut MutexGuard<'_, Routing>) {
        for _ in 0..crate::rehearsal::MAX_ROUNDS {
            let any = routing.router.release(Release::All, &mut self.dispatch(false));
            self.release_overdue(routing);
            if !any {
                break;
            }
        }
    }

    /// A filter that has too much for one release stays overdue, and gives the rest as the queues have room.
    fn release_overdue(&self, routing: &mut MutexGuard<'_, Routing>) {
        let (now, size) = (Instant::now(), self.room(true).size);
        while routing.router.deadline().is_some_and(|deadline| deadline <= now) {
            let mut dispatch = self.dispatch(false);
            if !routing.router.release(Release::Due(now), &mut dispatch) {
                break;
            }
            // An output that refuses records could be waiting for itself.
            if !delivery::is_worker_thread() {
                let wait = |output: usize| self.outlets[output].wait_for_last_room(size);
                routing.waits_for_room = true;
                MutexGuard::unlocked(routing, || dispatch.fed.into_iter().for_each(wait));
                routing.waits_for_room = false;
                self.deadline_moved.notify_one();
            }
        }
    }

    /// Empties the filters, and closes them. What is emitted later is not acknowledged.
    pub fn close(&self) {
        let mut routing = self.routing.lock();
        self.release_all(&mut routing);
        routing.router.close();
        routing.is_closed = true;
        self.deadline_moved.notify_one();
    }

    /// Frees the filters of a closed hub, which they may themselves hold through the emitter.
    pub fn dismantle(&self, log: Log) {
        let router = std::mem::replace(&mut self.routing.lock().router, Router::new(log));
        // Without the lock, as a filter may wait for a thread of its own that emits.
        drop(router);
    }

    /// Takes the rejected records of a batch that an output has given up.
    pub fn refuse(&self, output: usize, mut batch: Batch, ack: Ack) {
        let mut routing = self.routing.lock();
        if routing.is_closed {
            // The outputs that could take them may have ended.
            self.dead_letters.set_aside(&self.outlets[output].log, Trail::default(), &mut batch, &ack);
            return ack.settle();
        }
        let mut dispatch = self.dispatch(false);
        routing.router.route_refused(output, batch, ack, &mut dispatch);
        if routing.is_ending {
            self.release_all(&mut routing);
        }
        // Only outputs that carry no failures wait, and only for those that do, so none waits for itself.
        if routing.router.has_carried_failures(output) {
            dispatch.fed.clear();
        }
        self.leave(routing, dispatch, self.room(false));
    }

    /// Takes in records of an earlier run, which lose nothing by waiting. An error says why they have no way on.
    pub fn resume(&self, entrance: Entrance<'_>, batch: Batch, ack: Ack) -> Result<(), String> {
        let mut routing = self.routing.lock();
        if routing.is_closed {
            return Err("the run is ending".into());
        }
        let mut dispatch = self.dispatch(false);
        routing.router.resume(entrance, batch, ack, &mut dispatch)?;
        self.leave(routing, dispatch, self.room(true));
        Ok(())
    }

    /// Lets go of the router, and waits for room in the queues that were fed.
    fn leave(&self, routing: MutexGuard<'_, Routing>, dispatch: Dispatch<'_>, room: Room) {
        self.note_deadline(&routing);
        drop(routing);
        self.held_up.fetch_add(1, Ordering::Relaxed);
        dispatch.fed.into_iter().for_each(|output| self.outlets[output].wait_for_room(room));
        self.held_up.fetch_sub(1, Ordering::Relaxed);
    }

    fn room(&self, can_wait: bool) -> Room {
        let outputs = self.outlets.len().max(1);
        // Half of an output's share is for the loads that are under way.
        Room { size: MEMORY_BUDGET / outputs / 2, can_wait, has_other_outputs: outputs > 1 }
    }

    fn note_deadline(&self, routing: &Routing) {
        if routing.router.deadline().is_some_and(|deadline| routing.alarm.is_none_or(|alarm| deadline < alarm)) {
            self.deadline_moved.notify_one();
        }
    }

    fn dispatch(&self, durable: bool) -> Dispatch<'_> {
        Dispatch { hub: self, durable, now: Instant::now(), fed: Vec::new() }
    }
}

impl Door {
    fn room(&self, ack: &Ack) -> Room {
        let room = self.hub.room(self.can_wait || ack.is_heard() && !ack.is_awaited());
        Room { size: room.size.min(self.memory_limit.unwrap_or(usize::MAX)), ..room }
    }

    /// Makes the batch this input's. A small one gains nothing from a head start.
    pub fn head_start(&self, batch: &mut Batch) -> HeadStart {
        batch.source = self.source;
        if batch.store.text_size() < LEAST_TEXT {
            return HeadStart::default();
        }
        self.hub.routing.lock().router.head_start(batch)
    }

    fn turn_away(&self, batch: &Batch, ack: &Ack) {
        let count = batch.records.len() + batch.rejected.len();
        let Some(input) = self.hub.inputs.get(self.source as usize).filter(|_| count > 0) else { return };
        let fate = if ack.is_heard() { "left with the source, unacknowledged" } else { "lost" };
        if !ack.is_heard() {
            Loss::TooLate.count(&input.log, count);
        }
        let records = crate::units::records(count);
        input.log.sparingly(Level::Error, format_args!("given after the pipeline had ended, and {fate}: {records}"));
    }

    /// Takes the batch the rest of its way, and waits for room.
    pub fn land(&self, runner: Runner, ack: Ack) {
        let room = self.room(&ack);
        let mut routing = self.hub.routing.lock();
        if routing.is_closed {
            drop(routing);
            return self.turn_away(&runner.batch, &ack);
        }
        let mut dispatch = self.hub.dispatch(self.durable);
        routing.router.route_runner(runner, ack, &mut dispatch);
        // An output that emits could be waiting for itself.
        if delivery::is_worker_thread() {
            dispatch.fed.clear();
        }
        let leave = || self.hub.leave(routing, dispatch, room);
        match self.hub.inputs.get(self.source as usize) {
            Some(input) => input.while_busy(leave),
            None => leave(),
        }
    }
}

impl Intake for Door {
    fn emit(&self, mut batch: Batch, ack: Ack) {
        let head_start = self.head_start(&mut batch);
        self.land(head_start.run(batch), ack);
    }

    fn is_held_up(&self) -> bool {
        self.hub.held_up.load(Ordering::Relaxed) > 0
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        self.progress.report(self.source as usize, done, total);
    }
}

/// Puts what the router hands out into the queues, and remembers which those were.
struct Dispatch<'a> {
    hub: &'a Hub,
    durable: bool,
    now: Instant,
    fed: Vec<usize>,
}

impl Exits for Dispatch<'_> {
    fn deliver(&mut self, output: usize, batch: Arc<Batch>, ack: Ack) {
        let is_awaited = ack.is_awaited();
        let (send_by, sync_by) = match self.hub.outlets[output].batching.wait {
            Some(wait) => (self.now + wait, self.now),
            None if is_awaited => (self.now, self.now + SYNC_DELAY),
            None => (self.now + self.hub.flush, self.now + self.hub.flush + SYNC_DELAY),
        };
        // A source that hears and doesn't wait is its own buffer, and needs none on disk.
        let keep_by = (is_awaited || self.durable && !ack.is_heard()).then_some(sync_by);
        self.hub.outlets[output].push(Parcel { batch, ack, came_at: self.now, send_by, keep_by });
        if !self.fed.contains(&output) {
            self.fed.push(output);
        }
    }

    fn set_aside(&mut self, stage: &Log, trail: Trail, batch: &mut Batch, ack: &Ack) {
        self.hub.dead_letters.set_aside(stage, trail, batch, ack);
    }
}
