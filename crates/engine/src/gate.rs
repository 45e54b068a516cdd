//! An input's way into whichever pipeline runs. A reload shuts it, and opens it on the next one.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use parking_lot::{Condvar, Mutex};
use skidway_plugin::{Ack, Intake};
use skidway_record::Batch;

use crate::hub::Door;
use crate::threads::Event;

pub(crate) struct Gate {
    state: Mutex<State>,
    opened: Condvar,
    events: Sender<Event>,
}

struct State {
    door: Arc<Door>,
    is_shut: bool,
    /// How many batches are past the gate, and not yet queued.
    inside: usize,
}

impl Gate {
    pub fn new(door: Door, events: Sender<Event>) -> Gate {
        let state = Mutex::new(State { door: Arc::new(door), is_shut: false, inside: 0 });
        Gate { state, opened: Condvar::new(), events }
    }

    pub fn shut(&self) {
        self.state.lock().is_shut = true;
    }

    pub fn is_empty(&self) -> bool {
        self.state.lock().inside == 0
    }

    pub fn open_on(&self, door: Door) {
        let mut state = self.state.lock();
        (state.door, state.is_shut) = (Arc::new(door), false);
        self.opened.notify_all();
    }

    fn door(&self) -> Arc<Door> {
        self.state.lock().door.clone()
    }
}

impl Intake for Gate {
    fn emit(&self, batch: Batch, ack: Ack) {
        let mut state = self.state.lock();
        self.opened.wait_while(&mut state, |state| state.is_shut);
        state.inside += 1;
        let door = state.door.clone();
        drop(state);
        door.emit(batch, ack);
        let mut state = self.state.lock();
        state.inside -= 1;
        if state.is_shut {
            let _ = self.events.send(Event::Changed);
        }
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        self.door().progress(done, total);
    }

    fn is_held_up(&self) -> bool {
        self.door().is_held_up()
    }
}
