use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

/// What became of the records behind a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Each was delivered, dropped on purpose, or synced to disk.
    Settled,
    /// At least one was not. Its source must not move past it.
    Failed,
}

/// A share of the acknowledgement token that travels beside a block of records.
///
/// The source hears the outcome once, when the last share is gone. Dropping a share without
/// [`settle`](Ack::settle) means failure, so a forgotten token can cause a repeat but never a gap.
#[must_use = "a token that is dropped unsettled reports failure"]
#[derive(Default)]
pub struct Ack(Vec<Arc<Token>>);

struct Token {
    awaited: bool,
    failed: AtomicBool,
    notify: Mutex<Option<Notify>>,
}

type Notify = Box<dyn FnOnce(Outcome) + Send>;

/// The one token of all sources that start from the top again.
static REPEATED: LazyLock<Arc<Token>> =
    LazyLock::new(|| Arc::new(Token { awaited: false, failed: AtomicBool::new(false), notify: Mutex::new(None) }));

impl Ack {
    /// A token for a source that keeps its records until it hears, such as a file. `notify` runs on whichever thread
    /// gives up the last share, so it must be quick, and must not emit.
    pub fn new(notify: impl FnOnce(Outcome) + Send + 'static) -> Ack {
        Ack::of_kind(false, Box::new(notify))
    }

    /// A token whose sender waits for the answer. Its records are sent at once, or else synced to disk.
    pub fn awaited(notify: impl FnOnce(Outcome) + Send + 'static) -> Ack {
        Ack::of_kind(true, Box::new(notify))
    }

    fn of_kind(awaited: bool, notify: Notify) -> Ack {
        Ack(vec![Arc::new(Token { awaited, failed: AtomicBool::new(false), notify: Mutex::new(Some(notify)) })])
    }

    /// For records whose source can't be told.
    pub fn none() -> Ack {
        Ack::default()
    }

    /// For records that their source gives again at the next start, whatever becomes of them.
    pub fn repeated() -> Ack {
        Ack(vec![REPEATED.clone()])
    }

    pub fn is_repeated(&self) -> bool {
        !self.0.is_empty() && !self.is_heard()
    }

    /// Whether a source hears of the outcome, and so still has the records if they fail.
    pub fn is_heard(&self) -> bool {
        self.0.iter().any(|token| !Arc::ptr_eq(token, &REPEATED))
    }

    pub fn is_awaited(&self) -> bool {
        self.0.iter().any(|token| token.awaited)
    }

    /// One more share, for another copy or part of the records.
    pub fn share(&self) -> Ack {
        Ack(self.0.clone())
    }

    /// Makes this share stand for `other` as well.
    pub fn merge(&mut self, mut other: Ack) {
        for token in other.0.drain(..) {
            // The records of a multiline group mostly come from the block before.
            if !self.0.last().is_some_and(|last| Arc::ptr_eq(last, &token)) {
                self.0.push(token);
            }
        }
    }

    pub fn settle(mut self) {
        self.0.clear();
    }
}

impl Drop for Ack {
    fn drop(&mut self) {
        self.0.iter().for_each(|token| token.failed.store(true, Ordering::Relaxed));
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        if let Some(notify) = self.notify.get_mut().take() {
            notify(if *self.failed.get_mut() { Outcome::Failed } else { Outcome::Settled });
        }
    }
}

impl fmt::Debug for Ack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ack({} tokens)", self.0.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::watched_ack;

    #[test]
    fn the_source_hears_once_the_last_share_settles() {
        let (ack, outcome) = watched_ack();
        let share = ack.share();
        ack.settle();
        assert_eq!(outcome.get(), None);
        share.settle();
        assert_eq!(outcome.get(), Some(&Outcome::Settled));
    }

    #[test]
    fn one_dropped_share_fails_the_token() {
        let (ack, outcome) = watched_ack();
        drop(ack.share());
        ack.settle();
        assert_eq!(outcome.get(), Some(&Outcome::Failed));
    }

    #[test]
    fn a_merged_share_decides_for_every_token() {
        let ((mut ack, first), (other, second)) = (watched_ack(), watched_ack());
        ack.merge(other.share());
        ack.merge(other);
        assert_eq!(second.get(), None);
        ack.settle();
        assert_eq!([first.get(), second.get()], [Some(&Outcome::Settled); 2]);
    }
}
