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
    /// The last cursor of each block that is on its way, and whether it has settled.
    blocks: VecDeque<(String, bool)>,
    /// The number of the first of those.
    first: usize,
    /// Once a block has failed, no later one can count.
    is_frozen: bool,
    unsaved: Option<String>,
}

impl Ledger {
    pub fn new() -> io::Result<Arc<Ledger>> {
        Ok(Arc::new(Ledger {
            state: Mutex::default(),
            bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
        }))
    }

    /// The token of the next block, which ends at this cursor.
    pub fn add(self: &Arc<Ledger>, cursor: String) -> Ack {
        let (mut state, ledger) = (self.state.lock(), self.clone());
        let number = state.first + state.blocks.len();
        if state.is_frozen {
            return Ack::new(|_| {});
        }
        state.blocks.push_back((cursor, false));
        Ack::new(move |outcome| ledger.note(number, outcome))
    }

    fn note(&self, number: usize, outcome: Outcome) {
        let state = &mut *self.state.lock();
        let (place, had_news) = (number - state.first, state.unsaved.is_some());
        if outcome == Outcome::Failed {
            state.blocks.truncate(place);
            state.is_frozen = true;
        } else if let Some((_, is_settled)) = state.blocks.get_mut(place) {
            *is_settled = true;
        }
        while let Some((cursor, _)) = state.blocks.pop_front_if(|(_, is_settled)| *is_settled) {
            (state.unsaved, state.first) = (Some(cursor), state.first + 1);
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
        let ledger = Ledger::new().unwrap();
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
}
