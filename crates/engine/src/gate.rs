//! An input's way into whichever pipeline runs. A reload shuts it, and opens it on the next one.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use skidway_plugin::crew::{LEAST_TEXT, Lane, MOST_TEXT};
use skidway_plugin::{Ack, Finish, Intake};
use skidway_record::Batch;

use crate::hub::Door;
use crate::routing::Runner;
use crate::threads::Event;

pub(crate) struct Gate {
    state: Mutex<State>,
    opened: Condvar,
    /// The batches that are past the gate, and with the crew.
    lane: Mutex<Lane<Landing>>,
    events: Sender<Event>,
}

/// A head start holds only in the pipeline in which it was had.
type Landing = (Arc<Door>, Runner, Ack);

struct State {
    door: Arc<Door>,
    is_shut: bool,
    /// How many batches are past the gate, and not yet queued.
    inside: usize,
    left_at: Instant,
}

impl Gate {
    pub fn new(door: Door, events: Sender<Event>) -> Gate {
        let state = Mutex::new(State { door: Arc::new(door), is_shut: false, inside: 0, left_at: Instant::now() });
        Gate { state, opened: Condvar::new(), lane: Mutex::default(), events }
    }

    pub fn shut(&self) {
        self.state.lock().is_shut = true;
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().inside == 0
    }

    /// For how long no batch has passed.
    pub fn quiet_for(&self) -> Duration {
        let state = self.state.lock();
        if state.inside == 0 { state.left_at.elapsed() } else { Duration::ZERO }
    }

    pub fn open_on(&self, door: Door) {
        let mut state = self.state.lock();
        (state.door, state.is_shut) = (Arc::new(door), false);
        self.opened.notify_all();
    }

    fn door(&self) -> Arc<Door> {
        self.state.lock().door.clone()
    }

    fn enter(&self) -> Arc<Door> {
        let mut state = self.state.lock();
        if state.is_shut {
            // The reload waits for those too.
            MutexGuard::unlocked(&mut state, || self.catch_up());
            self.opened.wait_while(&mut state, |state| state.is_shut);
        }
        state.inside += 1;
        state.door.clone()
    }

    fn leave(&self) {
        let mut state = self.state.lock();
        (state.inside, state.left_at) = (state.inside - 1, Instant::now());
        if state.is_shut {
            let _ = self.events.send(Event::Changed);
        }
    }

    fn land_while(&self, is_due: impl Fn(&Lane<Landing>) -> bool) {
        let mut lane = self.lane.lock();
        while is_due(&lane)
            && let Some((door, runner, ack)) = lane.pop()
        {
            door.land(runner, ack);
            self.leave();
        }
    }
}

impl Intake for Gate {
    fn emit(&self, batch: Batch, ack: Ack) {
        self.catch_up();
        self.enter().emit(batch, ack);
        self.leave();
    }

    fn emit_soon(&self, mut batch: Batch, finish: Option<Finish>, ack: Ack) {
        let door = self.enter();
        let (head_start, size) = (door.head_start(&mut batch), batch.store.text_size());
        let is_for_crew = (LEAST_TEXT..=MOST_TEXT).contains(&size) && (finish.is_some() || !head_start.is_empty());
        let job = move || {
            finish.into_iter().for_each(|finish| finish(&mut batch));
            (door, head_start.run(batch), ack)
        };
        if is_for_crew {
            self.lane.lock().push(job);
            return self.land_while(Lane::is_full);
        }
        self.catch_up();
        let (door, runner, ack) = job();
        door.land(runner, ack);
        self.leave();
    }

    fn catch_up(&self) {
        self.land_while(|_| true);
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        self.door().progress(done, total);
    }

    fn is_held_up(&self) -> bool {
        self.door().is_held_up()
    }
}
