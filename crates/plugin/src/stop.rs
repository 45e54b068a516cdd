use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

/// The request to end the run in good order. Anything may make it, and inputs watch for it.
#[derive(Clone, Default)]
pub struct Stop(Arc<Shared>);

#[derive(Default)]
struct Shared {
    is_set: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    status: u8,
    deadline: Option<Instant>,
    wakers: Vec<Box<dyn FnOnce() + Send>>,
    last_works: Vec<Box<dyn FnOnce() + Send>>,
    followers: Vec<Weak<Shared>>,
}

impl Stop {
    /// Ends the run. The first exit status other than 0 counts, even if the run is already ending.
    pub fn request(&self, status: u8) {
        self.set_status(status);
        let mut state = self.0.state.lock();
        self.0.is_set.store(true, Ordering::Release);
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        self.0.changed.notify_all();
        wakers.into_iter().for_each(|wake| wake());
        self.followers().iter().for_each(|follower| follower.request(0));
    }

    /// Chooses the exit status as [`request`](Stop::request) does, and lets the run go on.
    pub fn set_status(&self, status: u8) {
        let mut state = self.0.state.lock();
        if state.status == 0 {
            state.status = status;
        }
    }

    pub fn status(&self) -> u8 {
        self.0.state.lock().status
    }

    pub fn is_set(&self) -> bool {
        self.0.is_set.load(Ordering::Acquire)
    }

    /// Sleeps until `deadline` or the request, and tells whether the request has come.
    pub fn wait_until(&self, deadline: Instant) -> bool {
        let mut state = self.0.state.lock();
        self.0.changed.wait_while_until(&mut state, |_| !self.is_set(), deadline);
        self.is_set()
    }

    /// Has `work` done at the end of the run, when the outputs are idle but still open. It may emit, and must end soon.
    pub fn before_closing(&self, work: impl FnOnce() + Send + 'static) {
        self.0.state.lock().last_works.push(Box::new(work));
    }

    /// When the grace period runs out, once one has begun.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.state.lock().deadline
    }

    /// For the engine.
    pub fn set_deadline(&self, deadline: Option<Instant>) {
        self.0.state.lock().deadline = deadline;
        self.followers().iter().for_each(|follower| follower.set_deadline(deadline));
    }

    /// For the engine: passes the request and the deadline on to `follower`.
    pub fn lead(&self, follower: &Stop) {
        let mut state = self.0.state.lock();
        state.followers.retain(|known| known.strong_count() > 0);
        state.followers.push(Arc::downgrade(&follower.0));
        drop(state);
        if self.is_set() {
            follower.request(0);
        }
    }

    /// For the engine: undoes [`lead`](Stop::lead).
    pub fn let_go(&self, follower: &Stop) {
        self.0.state.lock().followers.retain(|known| known.as_ptr() != Arc::as_ptr(&follower.0));
    }

    fn followers(&self) -> Vec<Stop> {
        self.0.state.lock().followers.iter().filter_map(Weak::upgrade).map(Stop).collect()
    }

    /// For the engine.
    pub fn take_last_works(&self) -> Vec<Box<dyn FnOnce() + Send>> {
        std::mem::take(&mut self.0.state.lock().last_works)
    }

    /// Calls `wake` when the request comes, or now if it has: for a thread that sleeps on something else.
    pub fn on_request(&self, wake: impl FnOnce() + Send + 'static) {
        let mut state = self.0.state.lock();
        if self.is_set() {
            drop(state);
            wake();
        } else {
            state.wakers.push(Box::new(wake));
        }
    }
}
