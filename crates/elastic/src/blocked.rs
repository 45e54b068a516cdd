//! The indices that records chose, and that take nothing. They must not hold up the others.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// So many requests may find an index blocked, which takes a few seconds, before its records are given up.
pub const TRIES: usize = 5;
/// An index that has refused nothing for so long gets its tries anew.
const MEMORY: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Blocked {
    indices: HashMap<Vec<u8>, Refusal>,
    /// The number of the reply at hand.
    reply: u64,
}

struct Refusal {
    tries: usize,
    last_reply: u64,
    last_time: Instant,
}

impl Blocked {
    pub fn begin_reply(&mut self) {
        self.reply += 1;
        self.indices.retain(|_, refusal| refusal.last_time.elapsed() < MEMORY);
    }

    /// Notes that this index has refused an item, and tells whether that is worth another try.
    pub fn may_open(&mut self, index: &[u8]) -> bool {
        let last_time = Instant::now();
        let refusal = self.indices.entry(index.into()).or_insert(Refusal { tries: 0, last_reply: 0, last_time });
        let tries = refusal.tries + usize::from(refusal.last_reply != self.reply);
        *refusal = Refusal { tries, last_reply: self.reply, last_time };
        tries < TRIES
    }
}
