//! For an output that may emit as it ends.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use skidway_plugin::{Chunk, Output, Result, SendError, Stop};

/// Has an idle output `finish` at the end of the run, while the other outputs are still open. That must be done by
/// [`Stop::deadline`], and chunks may yet follow.
pub struct LastWords<T> {
    output: Arc<Mutex<T>>,
    finish: fn(&mut T),
    stop: Stop,
}

impl<T> LastWords<T> {
    pub fn new(output: T, finish: fn(&mut T), stop: Stop) -> LastWords<T> {
        LastWords { output: Arc::new(Mutex::new(output)), finish, stop }
    }
}

impl<T: Output + 'static> Output for LastWords<T> {
    fn start(&mut self) -> Result<()> {
        let (output, finish) = (Arc::downgrade(&self.output), self.finish);
        self.stop.before_closing(move || {
            if let Some(mut idle) = output.upgrade().as_ref().and_then(|it| it.try_lock_for(Duration::from_millis(50)))
            {
                finish(&mut idle);
            }
        });
        self.output.lock().start()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        self.output.lock().send(chunk)
    }

    fn emits(&self) -> bool {
        true
    }

    fn close(&mut self) {
        self.output.lock().close();
    }
}
