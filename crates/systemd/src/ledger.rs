//! How far the entries are delivered without a gap, and the wait for that or for new entries.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use skidway_plugin::{Ack, Outcome};

pub struct Ledger {
    state: Mutex<State>,
    bell: OwnedFd,
}

#[derive(Default)]
struct State {
    /// Those that are on their way, in order.
    blocks: VecDeque<Block>,
    next_number: u64,
    /// The cursor before the first of them.
    settled: String,
    /// Once a block has failed, no later one counts until the entries are read again.
    is_frozen: bool,
    unsaved: Option<String>,
}

struct Block {
    number: u64,
    last_cursor: String,
    is_settled: bool,
}

impl Ledger {
    /// Reading begins after `start`.
    pub fn new(start: String) -> io::Result<Arc<Ledger>> {
        Ok(Arc::new(Ledger {
            state: Mutex::new(State { settled: start, ..State::default() }),
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
        }))
    }

    /// The token of the next block, which ends at this cursor.
    pub fn add(self: &Arc<Ledger>, last_cursor: String) -> Ack {
        let (mut state, ledger) = (self.state.lock(), self.clone());
        if state.is_frozen {
            return Ack::new(|_| {});
        }
        let number = state.next_number;
        state.next_number += 1;
        state.blocks.push_back(Block { number, last_cursor, is_settled: false });
        Ack::new(move |outcome| ledger.note(number, outcome))
    }

    pub fn is_frozen(&self) -> bool {
        self.state.lock().is_frozen
    }

    /// Lets blocks count again, and gives the cursor before the one that failed.
    pub fn thaw(&self) -> String {
        let state = &mut *self.state.lock();
        state.is_frozen = false;
        state.blocks.back().map_or(&state.settled, |block| &block.last_cursor).clone()
    }

    fn note(&self, number: u64, outcome: Outcome) {
        let state = &mut *self.state.lock();
        let Ok(place) = state.blocks.binary_search_by_key(&number, |block| block.number) else { return };
        if outcome == Outcome::Failed {
            state.blocks.truncate(place);
            state.is_frozen = true;
            return self.ring();
        }
        state.blocks[place].is_settled = true;
        let had_news = state.unsaved.is_some();
        while let Some(block) = state.blocks.pop_front_if(|block| block.is_settled) {
            state.settled.clone_from(state.unsaved.insert(block.last_cursor));
        }
        if !had_news && state.unsaved.is_some() {
            self.ring();
        }
    }

    pub fn has_news(&self) -> bool {
        self.state.lock().unsaved.is_some()
    }

    /// The cursor up to which all is delivered, if it has moved.
    pub fn take_news(&self) -> Option<String> {
        self.state.lock().unsaved.take()
    }

    /// For a cursor that could not be saved.
    pub fn put_back(&self, cursor: String) {
        self.state.lock().unsaved.get_or_insert(cursor);
    }

    pub fn ring(&self) {
        // It can only fail when it is ringing already.
        let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
    }

    /// Sleeps until there is news, the bell rings, `changes` is readable or the time is up. It may end early.
    pub fn sleep(&self, changes: BorrowedFd<'_>, limit: Option<Duration>) {
        let mut sources = [self.bell.as_fd(), changes].map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN));
        let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
        if poll(&mut sources, limit.as_ref()).is_ok() && !sources[0].revents().is_empty() {
            let _ = rustix::io::read(&self.bell, &mut [0; 8]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_follows_the_settled_prefix_and_never_passes_a_failure() {
        let ledger = Ledger::new(String::new()).unwrap();
        let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|cursor| ledger.add(cursor.into()));
        b.settle();
        assert_eq!(ledger.take_news(), None);
        a.settle();
        assert_eq!(ledger.take_news().as_deref(), Some("b"));
        drop(d);
        e.settle();
        c.settle();
        ledger.add("f".into()).settle();
        assert_eq!((ledger.take_news().as_deref(), ledger.has_news()), (Some("c"), false));
    }

    #[test]
    fn after_a_failure_reading_goes_back_and_the_cursor_moves_again() {
        let ledger = Ledger::new("start".into()).unwrap();
        drop(ledger.add("a".into()));
        assert!(ledger.is_frozen());
        assert_eq!(ledger.thaw(), "start");
        let [a, b, stale] = ["a", "b", "c"].map(|cursor| ledger.add(cursor.into()));
        drop(b);
        assert_eq!(ledger.thaw(), "a");
        let [b, c] = ["b", "c"].map(|cursor| ledger.add(cursor.into()));
        [a, b, stale].into_iter().for_each(Ack::settle);
        assert_eq!((ledger.take_news().as_deref(), ledger.is_frozen()), (Some("b"), false));
        drop(c);
        assert_eq!(ledger.thaw(), "b");
    }
}
