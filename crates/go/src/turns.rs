//! Fluent Bit flushes one output at a time, and plugins rely on that for their globals.

use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

pub(crate) struct Turns {
    turn: Mutex<()>,
    taken_at: Mutex<Instant>,
    /// A turn that has lasted this long is no longer waited for.
    patience: Option<Duration>,
}

impl Turns {
    pub fn new(patience: Option<Duration>) -> Turns {
        Turns { turn: Mutex::new(()), taken_at: Mutex::new(Instant::now()), patience }
    }

    pub fn take<T>(&self, work: impl FnOnce() -> T) -> T {
        let Some(turn) = self.wait() else { return work() };
        *self.taken_at.lock() = Instant::now();
        let result = work();
        // The next holder must not look overdue before it has noted its own start.
        *self.taken_at.lock() = Instant::now();
        MutexGuard::unlock_fair(turn);
        result
    }

    fn wait(&self) -> Option<MutexGuard<'_, ()>> {
        let Some(patience) = self.patience else { return Some(self.turn.lock()) };
        loop {
            // Long enough for one that has just taken the turn to note it.
            let turn = self.turn.try_lock_for(patience / 100);
            if turn.is_some() || self.taken_at.lock().elapsed() > patience {
                return turn;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    use std::thread;

    use super::*;

    #[test]
    fn quick_turns_never_overlap() {
        let (turns, is_busy) = (Turns::new(Some(Duration::from_secs(600))), AtomicBool::new(false));
        let work = || {
            assert!(!is_busy.swap(true, SeqCst));
            thread::yield_now();
            is_busy.store(false, SeqCst);
        };
        thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| (0..50).for_each(|_| turns.take(work)))));
    }

    #[test]
    fn a_turn_that_never_ends_is_not_waited_for() {
        let turns = Turns::new(Some(Duration::from_millis(10)));
        assert_eq!(turns.take(|| turns.take(|| "done")), "done");
    }
}
