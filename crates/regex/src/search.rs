//! Bounds on a search.
//!
//! PCRE2 counts steps for each starting position afresh, so its limit alone lets a search of a long subject run for
//! hours. Nearly all searches end within a small allowance, in one call. The others go through the starting positions
//! in slices, under a budget of processor time.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::Span;
use crate::pcre::{Exhausted, Limits, Subject, THREAD_STACK};

/// The longest subject that is first tried in one call, and the steps that all its starting positions share.
const SHORT_SUBJECT: usize = 16 * 1024;
const QUICK_STEPS: u32 = 1 << 25;

/// What one starting position may use.
const STEPS: usize = 10_000_000;
const STEPS_PER_BYTE: usize = 32;
const STACK_PER_BYTE: usize = 128;

/// What a whole search may use.
const TIME: Duration = Duration::from_secs(1);
const NANOS_PER_BYTE: u64 = 100;

const SLICE: usize = 64;
const COSTLY_SLICE: Duration = Duration::from_micros(20);

#[derive(Clone, Copy, PartialEq)]
pub enum Starts {
    Anywhere,
    AtFirstByte,
    /// At this offset or later.
    From(usize),
}

#[inline(always)]
pub fn run(subject: Subject<'_>, starts: Starts, mut spans: Option<&mut Vec<Span>>) -> Result<bool, Exhausted> {
    let length = subject.len();
    let first = if let Starts::From(first) = starts { first } else { 0 };
    let last_start = if starts == Starts::AtFirstByte { 0 } else { length };
    if length <= SHORT_SUBJECT {
        let steps = QUICK_STEPS >> length.max(16).ilog2();
        if let Ok(found) =
            subject.search(first..=last_start, Limits { steps, stack: THREAD_STACK }, spans.as_deref_mut())
        {
            return Ok(found);
        }
    }
    run_in_slices(subject, first, if subject.is_anchored() { first } else { last_start }, spans)
}

#[cold]
fn run_in_slices(
    subject: Subject<'_>,
    first: usize,
    last_start: usize,
    mut spans: Option<&mut Vec<Span>>,
) -> Result<bool, Exhausted> {
    let length = subject.len();
    let steps = u32::try_from(STEPS.saturating_add(length.saturating_mul(STEPS_PER_BYTE))).unwrap_or(u32::MAX);
    let large_stack = THREAD_STACK.saturating_add(length.saturating_mul(STACK_PER_BYTE));
    let deadline = processor_time() + TIME + Duration::from_nanos(length as u64 * NANOS_PER_BYTE);
    let (mut start, mut slice) = (first, SLICE);
    while start <= last_start {
        let end = last_start.min(start + slice);
        let began = Instant::now();
        let mut search = |stack| subject.search(start..=end, Limits { steps, stack }, spans.as_deref_mut());
        let found = match search(THREAD_STACK) {
            Err(Exhausted::Stack) => search(large_stack),
            found => found,
        };
        if found? {
            return Ok(true);
        }
        start = end + 1;
        if began.elapsed() < COSTLY_SLICE {
            slice = SLICE;
        } else if start <= last_start && processor_time() > deadline {
            return Err(Exhausted::Steps);
        } else {
            // Within one call PCRE2 skips the starts that a failed scan has ruled out, so a longer slice often costs
            // no more. Where it does, the budget is soon spent.
            slice *= 2;
        }
    }
    Ok(false)
}

/// Unlike the wall clock, this stands still while a busy machine runs something else.
fn processor_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
