//! Keeps, for each file, how far its lines are delivered, and writes that to the store in batches.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow};
use foldhash::HashMap;
use parking_lot::{Condvar, Mutex, MutexGuard};
use skidway_plugin::{Ack, Level, Log, Outcome};

use crate::files::Key;
use crate::identity::Fingerprint;
use crate::store::{Entry, RowId, Store};

/// The time between two transactions, and so about the most that is sent again after a kill. It grows with the rows
/// written, which keeps the cost of many busy files down.
const SHORTEST_GAP: Duration = Duration::from_millis(100);
const GAP_PER_ROW: Duration = Duration::from_micros(200);
const LONGEST_GAP: Duration = Duration::from_secs(2);
const RETRY_GAP: Duration = Duration::from_secs(1);

/// Where a file's text is, and the place in it that is reached once a block is delivered.
#[derive(Debug)]
pub struct Progress {
    /// Differs from the entry's once reading has moved on to a copy.
    pub inode: u64,
    pub moved_to: Option<PathBuf>,
    pub fingerprint: Fingerprint,
}

struct Account {
    row: Option<RowId>,
    entry: Entry,
    /// The blocks after the settled prefix, each with whether it has settled.
    pending: VecDeque<(Progress, bool)>,
    /// The number of the first of them.
    first: u64,
    /// A block has failed, and the entry will never pass it.
    failed: bool,
    /// The file is done with: its row goes once all is delivered.
    closed: bool,
}

impl Account {
    /// Adds a block. What is true whatever becomes of it goes into the entry at once; tells if that is news.
    fn add(&mut self, progress: Progress) -> bool {
        let entry = &mut self.entry;
        let is_news = progress.inode == entry.inode
            && (entry.fingerprint.head != progress.fingerprint.head || entry.moved_to != progress.moved_to);
        if is_news {
            entry.fingerprint.head = progress.fingerprint.head;
            entry.moved_to.clone_from(&progress.moved_to);
        }
        if !self.failed {
            self.pending.push_back((progress, false));
        }
        is_news
    }

    /// Tells whether the settled prefix has grown.
    fn conclude(&mut self, block: u64, outcome: Outcome) -> bool {
        let index = (block - self.first) as usize;
        match (self.pending.get_mut(index), outcome) {
            (None, _) => {}
            (Some((_, settled)), Outcome::Settled) => *settled = true,
            (Some(_), Outcome::Failed) => {
                self.failed = true;
                self.pending.truncate(index);
            }
        }
        let first = self.first;
        while let Some((progress, _)) = self.pending.pop_front_if(|(_, settled)| *settled) {
            self.first += 1;
            self.entry.fingerprint.checkpoint = progress.fingerprint.checkpoint;
            if progress.inode != self.entry.inode {
                (self.entry.inode, self.entry.moved_to) = (progress.inode, progress.moved_to);
                self.entry.fingerprint.head = progress.fingerprint.head;
            }
        }
        self.first > first
    }

    fn is_done(&self) -> bool {
        self.closed && !self.failed && self.pending.is_empty()
    }
}

#[derive(Default)]
struct Books {
    accounts: HashMap<Key, Account>,
    /// In order, so that rows are numbered as their files were found.
    unsaved: BTreeSet<Key>,
    closing: bool,
}

#[derive(Default)]
struct Shared {
    books: Mutex<Books>,
    changed: Condvar,
}

impl Shared {
    /// Edits an account. `change` tells whether it needs saving.
    fn edit(&self, key: Key, change: impl FnOnce(&mut Account) -> bool) {
        let mut books = self.books.lock();
        if books.accounts.get_mut(&key).is_some_and(change) && books.unsaved.insert(key) && books.unsaved.len() == 1 {
            self.changed.notify_one();
        }
    }
}

/// The default one keeps nothing.
#[derive(Default)]
pub struct Ledger(Option<(Arc<Shared>, JoinHandle<anyhow::Result<()>>)>);

impl Ledger {
    /// Saves from a thread of its own, so that offsets follow delivery while the reader is blocked.
    pub fn start(store: Store, log: Log) -> anyhow::Result<Self> {
        let shared = Arc::new(Shared::default());
        let kept = shared.clone();
        let keeper = thread::Builder::new().name("tail offsets".into()).spawn(move || keep(&kept, &store, &log))?;
        Ok(Self(Some((shared, keeper))))
    }

    pub fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    pub fn open(&self, key: Key, row: Option<RowId>, entry: &Entry) {
        let Some((shared, _)) = &self.0 else { return };
        let account =
            Account { row, entry: entry.clone(), pending: VecDeque::new(), first: 0, failed: false, closed: false };
        shared.books.lock().accounts.insert(key, account);
        shared.edit(key, |_| true);
    }

    /// The token of a file's next block.
    pub fn issue(&self, key: Key, progress: Progress, seen: Option<SystemTime>) -> Ack {
        let Some((shared, _)) = &self.0 else { return Ack::none() };
        let mut block = 0;
        shared.edit(key, |account| {
            block = account.first + account.pending.len() as u64;
            account.entry.seen = seen;
            account.add(progress)
        });
        let shared = shared.clone();
        Ack::new(move |outcome| shared.edit(key, |account| account.conclude(block, outcome)))
    }

    pub fn close(&self, key: Key) {
        if let Some((shared, _)) = &self.0 {
            shared.edit(key, |account| {
                account.closed = true;
                true
            });
        }
    }

    /// Saves what is left.
    pub fn finish(&mut self) -> anyhow::Result<()> {
        let Some((shared, keeper)) = self.0.take() else { return Ok(()) };
        shared.books.lock().closing = true;
        shared.changed.notify_one();
        keeper.join().map_err(|_| anyhow!("the thread that saves offsets failed"))?.context("can't save the offsets")
    }
}

fn keep(shared: &Shared, store: &Store, log: &Log) -> anyhow::Result<()> {
    let mut books = shared.books.lock();
    loop {
        shared.changed.wait_while(&mut books, |books| books.unsaved.is_empty() && !books.closing);
        let is_last = books.closing;
        let gap = (GAP_PER_ROW * books.unsaved.len() as u32).clamp(SHORTEST_GAP, LONGEST_GAP);
        let saved = save(&mut books, store);
        if is_last {
            return saved;
        }
        if let Err(error) = &saved {
            log.sparingly(Level::Error, format_args!("can't save the offsets, and will try again: {error}"));
        }
        shared.changed.wait_while_for(&mut books, |books| !books.closing, saved.map_or(RETRY_GAP, |()| gap));
    }
}

fn save(books: &mut MutexGuard<Books>, store: &Store) -> anyhow::Result<()> {
    let keys = std::mem::take(&mut books.unsaved);
    let (done, open): (Vec<_>, Vec<_>) = keys.into_iter().partition(|key| books.accounts[key].is_done());
    let removed: Vec<_> = done.iter().filter_map(|key| books.accounts[key].row).collect();
    let saved: Vec<_> = open.iter().map(|key| (books.accounts[key].row, books.accounts[key].entry.clone())).collect();
    let rows = MutexGuard::unlocked(books, || store.write(&saved, &removed))
        .inspect_err(|_| books.unsaved.extend(done.iter().chain(&open)))?;
    for (key, row) in open.into_iter().zip(rows) {
        books.accounts.entry(key).and_modify(|account| account.row = Some(row));
    }
    for key in done {
        books.accounts.remove(&key);
        books.unsaved.remove(&key);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::Checkpoint;
    use crate::store::tests::{SETTINGS, entry};

    /// The offsets that are stored after `act` has dealt with the tokens of blocks that end at 10, 20 and 30.
    fn stored_after(act: impl FnOnce(&Ledger, Key, [Ack; 3]) -> Vec<Ack>) -> Vec<u64> {
        let folder = tempfile::tempdir().unwrap();
        let open = || Store::open(&folder.path().join("db"), SETTINGS, "input").unwrap();
        let mut ledger = Ledger::start(open(), Log::new("test", Level::Off)).unwrap();
        let key = Key::default();
        ledger.open(key, None, &entry());
        let acks = [10, 20, 30].map(|offset| {
            let fingerprint =
                Fingerprint { checkpoint: Checkpoint { offset, ..Default::default() }, ..entry().fingerprint };
            ledger.issue(key, Progress { inode: entry().inode, moved_to: None, fingerprint }, None)
        });
        let _undecided = act(&ledger, key, acks);
        ledger.finish().unwrap();
        open().rows(|_| true).iter().map(|stored| stored.entry.fingerprint.checkpoint.offset).collect()
    }

    #[test]
    fn only_the_settled_prefix_is_stored() {
        let stored = stored_after(|_, _, [first, second, third]| {
            third.settle();
            first.settle();
            vec![second]
        });
        assert_eq!(stored, [10]);
        let stored = stored_after(|_, _, acks| {
            acks.into_iter().rev().for_each(Ack::settle);
            vec![]
        });
        assert_eq!(stored, [30]);
    }

    #[test]
    fn a_failed_block_is_never_passed_and_keeps_the_row() {
        let stored = stored_after(|ledger, key, [first, second, third]| {
            drop(second);
            third.settle();
            first.settle();
            let later = Progress { inode: entry().inode, moved_to: None, fingerprint: Fingerprint::default() };
            ledger.issue(key, later, None).settle();
            ledger.close(key);
            vec![]
        });
        assert_eq!(stored, [10]);
    }

    #[test]
    fn the_row_of_a_closed_file_goes_once_all_is_delivered() {
        let close_and_settle = |count| {
            stored_after(|ledger, key, acks| {
                ledger.close(key);
                let mut acks = acks.into_iter();
                acks.by_ref().take(count).for_each(Ack::settle);
                acks.collect()
            })
        };
        assert_eq!((close_and_settle(2), close_and_settle(3)), (vec![20], vec![]));
    }
}
