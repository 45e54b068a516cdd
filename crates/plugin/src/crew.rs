//! Spreads work over the cores, and gives its results back in order.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock, Weak};
use std::thread;

use parking_lot::{Condvar, Mutex};

/// Less text than this is not worth another core's waking up.
pub const LEAST_TEXT: usize = 32 << 10;
/// An input puts no larger batch in a lane, which so holds at most 16 MiB of text.
pub const MOST_TEXT: usize = 256 << 10;
/// Records may nest deeply, and walking them recurses. Pages that are never touched cost nothing.
pub const STACK_SIZE: usize = 16 << 20;
const MOST_JOBS_IN_LANE: usize = 64;

/// The threads that take jobs from every lane. They start when there first is work for them.
struct Crew {
    /// One less than the cores that the process may use, as a lane's owner works too.
    size: usize,
    state: Mutex<CrewState>,
    has_work: Condvar,
}

#[derive(Default)]
struct CrewState {
    jobs: VecDeque<Weak<dyn Work>>,
    started: usize,
}

static CREW: LazyLock<Crew> = LazyLock::new(|| Crew {
    size: thread::available_parallelism().map_or(0, |cores| cores.get() - 1),
    state: Mutex::default(),
    has_work: Condvar::new(),
});

impl Crew {
    fn offer(&'static self, job: Weak<dyn Work>, wakes: bool) {
        let mut state = self.state.lock();
        // Their owners have done them.
        while state.jobs.pop_front_if(|job| job.strong_count() == 0).is_some() {}
        state.jobs.push_back(job);
        if wakes && !self.has_work.notify_one() && state.started < self.size {
            state.started += 1;
            // Without the thread, each owner does its own jobs.
            let _ = thread::Builder::new().name("crew".into()).stack_size(STACK_SIZE).spawn(|| self.work());
        }
    }

    fn work(&self) {
        loop {
            let mut state = self.state.lock();
            self.has_work.wait_while(&mut state, |state| state.jobs.is_empty());
            let job = state.jobs.pop_front().and_then(|job| job.upgrade());
            drop(state);
            job.inspect(|job| _ = job.run());
        }
    }
}

trait Work: Send + Sync {
    /// False if another thread has taken it.
    fn run(&self) -> bool;
}

struct Job<T> {
    work: Mutex<Option<Box<dyn FnOnce() -> T + Send>>>,
    result: Mutex<Option<thread::Result<T>>>,
    is_done: Condvar,
}

impl<T: Send> Work for Job<T> {
    fn run(&self) -> bool {
        let Some(work) = self.work.lock().take() else { return false };
        *self.result.lock() = Some(catch_unwind(AssertUnwindSafe(work)));
        self.is_done.notify_one();
        true
    }
}

/// Jobs that may run side by side. None may wait for another.
pub struct Lane<T> {
    jobs: VecDeque<Arc<Job<T>>>,
}

impl<T> Default for Lane<T> {
    fn default() -> Lane<T> {
        Lane { jobs: VecDeque::new() }
    }
}

impl<T: Send + 'static> Lane<T> {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Whether it has enough jobs to keep every core at work.
    pub fn is_full(&self) -> bool {
        self.jobs.len() > (3 * CREW.size).min(MOST_JOBS_IN_LANE)
    }

    pub fn push(&mut self, work: impl FnOnce() -> T + Send + 'static) {
        let job =
            Arc::new(Job { work: Mutex::new(Some(Box::new(work))), result: Mutex::new(None), is_done: Condvar::new() });
        if CREW.size > 0 {
            // The owner is likely to get to a lone job first.
            CREW.offer(Arc::<Job<T>>::downgrade(&job), !self.jobs.is_empty());
        }
        self.jobs.push_back(job);
    }

    /// The result of the oldest job. Until it is there, the caller works on the lane's jobs too.
    pub fn pop(&mut self) -> Option<T> {
        let oldest = self.jobs.pop_front()?;
        let mut others = self.jobs.iter();
        oldest.run();
        while oldest.result.lock().is_none() && others.any(|job| job.run()) {}
        let mut result = oldest.result.lock();
        oldest.is_done.wait_while(&mut result, |result| result.is_none());
        result.take().map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn results_come_in_order_however_long_each_job_takes() {
        let (mut lane, mut results) = (Lane::default(), Vec::new());
        for number in 0..200u64 {
            lane.push(move || {
                thread::sleep(Duration::from_micros(number * 7919 % 300));
                number
            });
            if lane.is_full() {
                results.extend(lane.pop());
            }
        }
        results.extend(std::iter::from_fn(|| lane.pop()));
        assert_eq!(results, (0..200).collect::<Vec<_>>());
    }

    #[test]
    #[should_panic = "in a job"]
    fn a_panic_reaches_the_owner() {
        let mut lane = Lane::<()>::default();
        (0..2).for_each(|_| lane.push(|| panic!("in a job")));
        lane.pop();
    }
}
