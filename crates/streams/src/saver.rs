//! Keeps the state file current from a thread of its own, and settles the tokens that wait for it.
//!
//! Rows stay in the file from the moment that their panes leave it until they are delivered, so that no kill finds a
//! settled record in neither.

use std::collections::BTreeMap;
use std::io;
use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use skidway_plugin::{Ack, Level, Log, Outcome, StateFolder};

use crate::state;
use crate::task::MAX_HELD;

const RETRY_GAP: Duration = Duration::from_secs(1);

pub struct Saver {
    pub folder: StateFolder,
    log: Log,
    books: Mutex<Books>,
    changed: Condvar,
    writing: Mutex<()>,
    /// Whether writes fail, and too many tokens wait for one.
    is_backed_up: AtomicBool,
}

#[derive(Default)]
struct Books {
    tasks: Vec<(String, Vec<u8>)>,
    /// Those that are on their way, by number.
    rows: BTreeMap<u64, Vec<u8>>,
    next_rows: u64,
    /// Rows below this number may be in the file.
    written_rows: u64,
    /// These settle with the next write.
    tokens: Vec<Ack>,
    is_dirty: bool,
    is_closed: bool,
}

impl Saver {
    pub fn new(folder: StateFolder, log: Log) -> Arc<Saver> {
        let (books, changed, writing, is_backed_up) = Default::default();
        Arc::new(Saver { folder, log, books, changed, writing, is_backed_up })
    }

    /// Whether tokens can expect a write. If not, they must wait for their rows.
    pub fn takes_tokens(&self) -> bool {
        !self.is_backed_up.load(Ordering::Relaxed) && self.folder.create().is_some()
    }

    /// Writes whenever there is news, until it is closed.
    pub fn run(&self) {
        loop {
            let mut books = self.books.lock();
            self.changed.wait_while(&mut books, |books| !books.is_dirty && !books.is_closed);
            if books.is_closed {
                return;
            }
            drop(books);
            if !self.flush() {
                self.changed.wait_while_for(&mut self.books.lock(), |books| !books.is_closed, RETRY_GAP);
            }
        }
    }

    /// Takes the windows as they are now, and the tokens of the records that they have newly counted.
    pub fn submit(&self, tasks: Vec<(String, Vec<u8>)>, tokens: Vec<Ack>) {
        let mut books = self.books.lock();
        books.tokens.extend(tokens);
        (books.tasks, books.is_dirty) = (tasks, true);
        self.changed.notify_one();
    }

    /// Keeps encoded rows until the token that it gives has settled.
    pub fn guard(self: &Arc<Saver>, rows: Vec<u8>) -> Ack {
        let (saver, mut books) = (self.clone(), self.books.lock());
        let number = books.next_rows;
        books.next_rows += 1;
        books.rows.insert(number, rows);
        Ack::new(move |outcome| {
            if outcome == Outcome::Settled {
                saver.forget(number);
            }
        })
    }

    fn forget(&self, number: u64) {
        let mut books = self.books.lock();
        books.rows.remove(&number);
        if number < books.written_rows {
            books.is_dirty = true;
            self.changed.notify_one();
            // The disk buffer takes its last records after the filters have closed.
            if books.is_closed {
                drop(books);
                self.flush();
            }
        }
    }

    /// Writes until the file is current, and tells whether it is.
    pub fn flush(&self) -> bool {
        loop {
            let writing = self.writing.lock();
            let mut books = self.books.lock();
            if !take(&mut books.is_dirty) {
                return true;
            }
            let (content, tokens) = (state::encode(&books.tasks, books.rows.values()), take(&mut books.tokens));
            books.written_rows = books.next_rows;
            drop(books);
            if let Err(error) = self.write(&content) {
                self.log.sparingly(Level::Error, format_args!("can't save the open windows: {error}"));
                let mut books = self.books.lock();
                books.tokens.extend(tokens);
                books.is_dirty = true;
                self.is_backed_up.store(books.tokens.len() >= MAX_HELD, Ordering::Relaxed);
                return false;
            }
            self.is_backed_up.store(false, Ordering::Relaxed);
            // A token may be that of rows, and lead back here.
            drop(writing);
            tokens.into_iter().for_each(Ack::settle);
        }
    }

    fn write(&self, content: &[u8]) -> io::Result<()> {
        let folder = if content.is_empty() { self.folder.existing() } else { self.folder.create() };
        folder.map_or(Ok(()), |folder| state::write(&folder, content))
    }

    /// The tokens that still wait for a write.
    pub fn take_tokens(&self) -> Vec<Ack> {
        take(&mut self.books.lock().tokens)
    }

    pub fn close(&self) {
        self.books.lock().is_closed = true;
        self.changed.notify_one();
        self.flush();
    }
}
