//! Fluentd's `overwrite`. What is one object there may be several here, and those must not replace each other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

/// For an output whose records don't gather.
const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

/// Lets a key be overwritten once for each flush. Its clones share what they know.
#[derive(Clone)]
pub struct Overwrites {
    period: Duration,
    claimed: Arc<Mutex<HashMap<String, Instant>>>,
}

impl Overwrites {
    pub fn new(flush_interval: Option<Duration>) -> Overwrites {
        Overwrites { period: flush_interval.unwrap_or_default().max(SHORTEST_PERIOD), claimed: Arc::default() }
    }

    /// Whether this is the first object of its flush with that key.
    pub fn claim(&self, key: &str, now: Instant) -> bool {
        let mut claimed = self.claimed.lock();
        claimed.retain(|_, since| now.saturating_duration_since(*since) < self.period);
        let is_first = !claimed.contains_key(key);
        claimed.entry(key.into()).or_insert(now);
        is_first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flush_has_a_key_once() {
        let (overwrites, start) = (Overwrites::new(Some(Duration::from_secs(60))), Instant::now());
        let claims = [("a", 0), ("a", 59), ("b", 59), ("a", 60), ("b", 60)];
        let granted = claims.map(|(key, seconds)| overwrites.claim(key, start + Duration::from_secs(seconds)));
        assert_eq!(granted, [true, false, true, true, false]);
    }
}
