//! Keeps periodic work from showing in CPU time, however many files there are.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// Periodic work takes at most one part in this many of a core.
const SHARE: u32 = 200;

/// Does the work, and returns when it is due again: after `interval`, or if it was costly later, up to `longest`.
pub fn paced(interval: Duration, longest: Duration, work: impl FnOnce()) -> Instant {
    // Not the wall clock: being preempted costs nothing.
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let before = cpu_time();
    work();
    Instant::now() + interval.max(cpu_time().saturating_sub(before) * SHARE).min(longest)
}
