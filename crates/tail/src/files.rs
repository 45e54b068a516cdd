//! The followed files, and whose turn it is.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use crate::followed::Followed;
use crate::identity::FileId;

/// Names a followed file. None is used twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

impl Key {
    /// Never 0.
    pub fn number(self) -> u64 {
        self.0 + 1
    }
}

#[derive(Default)]
pub struct Files {
    all: HashMap<Key, Box<Followed>>,
    by_id: HashMap<FileId, Key>,
    /// The latest file that was found under each path.
    by_path: HashMap<PathBuf, Key>,
    last_key: u64,
    queue: VecDeque<Key>,
    queued: HashSet<Key>,
    /// Each file has at most one timer, which `timer_of` repeats.
    timers: BTreeSet<(Instant, Key)>,
    timer_of: HashMap<Key, Instant>,
}

impl Files {
    pub fn new_key(&mut self) -> Key {
        self.last_key += 1;
        Key(self.last_key)
    }

    pub fn get(&self, key: Key) -> Option<&Followed> {
        self.all.get(&key).map(|file| &**file)
    }

    pub fn get_mut(&mut self, key: Key) -> Option<&mut Followed> {
        self.all.get_mut(&key).map(|file| &mut **file)
    }

    pub fn with_id(&self, id: FileId) -> Option<&Followed> {
        self.get(*self.by_id.get(&id)?)
    }

    pub fn latest_at(&self, path: &Path) -> Option<&Followed> {
        self.get(*self.by_path.get(path)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Followed> {
        self.all.values().map(|file| &**file)
    }

    /// Adds a file to the line of those with its path: right after `previous`, or else at the end.
    pub fn insert(&mut self, mut file: Followed, previous: Option<Key>) {
        let (key, latest) = (file.key, self.by_path.get(&file.path).copied());
        let previous = previous.or(latest);
        if previous == latest {
            self.by_path.insert(file.path.clone(), key);
        }
        if let Some(previous) = previous.and_then(|key| self.get_mut(key)) {
            (file.predecessor, file.successor) = (Some(previous.key), previous.successor.replace(key));
        }
        if let Some(next) = file.successor.and_then(|key| self.get_mut(key)) {
            next.predecessor = Some(key);
        }
        self.all.insert(key, Box::new(file));
    }

    pub fn remove(&mut self, key: Key) -> Option<Box<Followed>> {
        self.set_id(key, None);
        let file = self.all.remove(&key)?;
        if self.by_path.get(&file.path) == Some(&key) {
            match file.predecessor {
                Some(previous) => self.by_path.insert(file.path.clone(), previous),
                None => self.by_path.remove(&file.path),
            };
        }
        if let Some(previous) = file.predecessor.and_then(|key| self.get_mut(key)) {
            previous.successor = file.successor;
        }
        if let Some(next) = file.successor.and_then(|key| self.get_mut(key)) {
            next.predecessor = file.predecessor;
        }
        file.successor.into_iter().for_each(|next| self.enqueue(next));
        Some(file)
    }

    /// Frees a file's successor to be read, and returns the two.
    pub fn unlink(&mut self, key: Key) -> Option<[&mut Followed; 2]> {
        let next = self.get_mut(key)?.successor.take()?;
        self.enqueue(next);
        let [file, next] = self.all.get_disjoint_mut([&key, &next]);
        let (file, next) = (file?, next?);
        next.predecessor = None;
        Some([file, next])
    }

    pub fn set_id(&mut self, key: Key, id: Option<FileId>) {
        let Some(file) = self.all.get_mut(&key) else { return };
        if let Some(former) = std::mem::replace(&mut file.id, id) {
            self.by_id.remove(&former);
        }
        if let Some(id) = id {
            file.inode = id.inode;
            self.by_id.insert(id, key);
        }
    }

    /// Gives the file a turn, after those that are waiting.
    pub fn enqueue(&mut self, key: Key) {
        if self.queued.insert(key) {
            self.queue.push_back(key);
        }
    }

    pub fn waiting(&self) -> usize {
        self.queue.len()
    }

    pub fn next_turn(&mut self) -> Option<Key> {
        self.queue.pop_front().inspect(|key| _ = self.queued.remove(key))
    }

    /// Gives the file a turn at this time, or sooner if one is due sooner.
    pub fn schedule(&mut self, key: Key, at: Instant) {
        if self.timer_of.get(&key).is_none_or(|&set| at < set) {
            if let Some(former) = self.timer_of.insert(key, at) {
                self.timers.remove(&(former, key));
            }
            self.timers.insert((at, key));
        }
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|&(at, _)| at)
    }

    pub fn enqueue_due(&mut self, now: Instant) {
        while let Some(&(_, key)) = self.timers.first().filter(|(at, _)| *at <= now) {
            self.timers.pop_first();
            self.timer_of.remove(&key);
            self.enqueue(key);
        }
    }
}
