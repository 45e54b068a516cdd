//! Telling a group that the policy forbids from credentials that may write nowhere.

use std::time::{Duration, Instant};

use foldhash::HashMap;

/// How long records wait if no call succeeds meanwhile. Only those behind them can show that other groups are allowed.
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_GROUPS: usize = 10_000;

#[derive(Default)]
pub struct Denials {
    since: HashMap<String, Instant>,
    last_success: Option<Instant>,
}

impl Denials {
    pub fn note_success(&mut self, group: &str, now: Instant) {
        self.since.remove(group);
        self.last_success = Some(now);
    }

    /// Whether to give up the records that were denied this group in a chunk that began at `start`.
    pub fn is_final(&mut self, group: &str, start: Instant) -> bool {
        if self.since.len() >= MAX_GROUPS {
            self.since.clear();
        }
        let since = *self.since.entry(group.into()).or_insert(start);
        if self.last_success.is_some_and(|success| success >= since) {
            return true;
        }
        // The next chunk waits anew, so that a fault of the whole policy sets little aside.
        start.saturating_duration_since(since) >= PATIENCE && self.since.remove(group).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_no_success_a_chunk_is_given_up_only_after_a_wait_of_its_own() {
        let (mut denials, start) = (Denials::default(), Instant::now());
        denials.note_success("other", start);
        let finals = [1, 120, 121, 122, 242].map(|seconds| denials.is_final("g", start + Duration::from_secs(seconds)));
        assert_eq!(finals, [false, false, true, false, true]);
    }
}
