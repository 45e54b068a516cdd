//! Where inputs hand in their batches: the router behind its lock, the filters' timer, and backpressure.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use skidway_plugin::{Ack, Intake, Log, Release};
use skidway_record::Batch;

use crate::dead_letters::DeadLetters;
use crate::delivery::{self, Outlet, Parcel, Room};
use crate::progress::Progress;
use crate::routing::{Exits, Router};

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
}

struct Routing {
    router: Router,
    /// When the timer wakes next.
    alarm: Option<Instant>,
    is_closed: bool,
}

/// One input's way into the hub.
pub(crate) struct Door {
    pub hub: Arc<Hub>,
    pub source: u32,
    pub memory_limit: Option<usize>,
    pub durable: bool,
    pub ends_run: bool,
    pub progress: Arc<Progress>,
}

impl Hub {
    pub fn new(router: Router, outlets: Vec<Arc<Outlet>>, dead_letters: Arc<DeadLetters>, flush: Duration) -> Hub {
        let routing = Mutex::new(Routing { router, alarm: None, is_closed: false });
        Hub { routing, deadline_moved: Condvar::new(), outlets, dead_letters, flush }
    }

    /// Releases what filters hold as it comes due, until the hub is closed.
    pub fn run_timer(&self) {
        let mut routing = self.routing.lock();
        while !routing.is_closed {
            routing.router.release(Release::Due(Instant::now()), &mut self.dispatch(false));
            routing.alarm = routing.router.deadline();
            match routing.alarm {
                Some(alarm) => _ = self.deadline_moved.wait_until(&mut routing, alarm),
                None => self.deadline_moved.wait(&mut routing),
            }
        }
    }

    /// Releases all that filters hold, and closes them. What an input emits later is not acknowledged.
    pub fn close(&self) {
        // Each round takes records one retagging further, and a cycle of rules must not keep the run from ending.
        const MAX_ROUNDS: usize = 16;
        let mut routing = self.routing.lock();
        let _ = (0..MAX_ROUNDS).all(|_| routing.router.release(Release::All, &mut self.dispatch(false)));
        routing.router.close();
        routing.is_closed = true;
        self.deadline_moved.notify_one();
    }

    /// Takes the rejected records of a batch that an output has given up.
    pub fn refuse(&self, output: usize, mut batch: Batch, ack: Ack) {
        let mut routing = self.routing.lock();
        if routing.is_closed {
            // The outputs that could take them may have ended.
            self.dead_letters.set_aside(&self.outlets[output].log, &mut batch, &ack);
            return ack.settle();
        }
        routing.router.route_refused(output, batch, ack, &mut self.dispatch(false));
        self.note_deadline(&routing);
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
        let outputs = self.hub.outlets.len().max(1);
        let can_wait = self.ends_run || ack.is_heard() && !ack.is_awaited();
        // Half of an output's share is for the loads that are under way.
        let share = (MEMORY_BUDGET / outputs / 2).min(self.memory_limit.unwrap_or(usize::MAX));
        Room { size: share, can_wait, has_other_outputs: outputs > 1 }
    }
}

impl Intake for Door {
    fn emit(&self, mut batch: Batch, ack: Ack) {
        batch.source = self.source;
        let room = self.room(&ack);
        let mut routing = self.hub.routing.lock();
        if routing.is_closed {
            return;
        }
        let mut dispatch = self.hub.dispatch(self.durable);
        routing.router.route(batch, ack, &mut dispatch);
        self.hub.note_deadline(&routing);
        drop(routing);
        // An output that emits could be waiting for itself.
        let fed = dispatch.fed.into_iter().filter(|_| !delivery::is_worker_thread());
        fed.for_each(|output| self.hub.outlets[output].wait_for_room(room));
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
        self.hub.outlets[output].push(Parcel { batch, ack, send_by, keep_by });
        if !self.fed.contains(&output) {
            self.fed.push(output);
        }
    }

    fn set_aside(&mut self, stage: &Log, batch: &mut Batch, ack: &Ack) {
        self.hub.dead_letters.set_aside(stage, batch, ack);
    }
}
