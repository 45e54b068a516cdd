//! Tells which of the followed files have been written to.

use std::time::Instant;

use foldhash::{HashMap, HashSet};

use crate::descriptor::Descriptor;
use crate::events::{Bell, Inotify, ReadFlags, WatchFlags, WatchId};
use crate::files::Key;

#[derive(Default)]
pub struct FileWatch {
    inotify: Option<Inotify>,
    watches: HashMap<Key, WatchId>,
    keys: HashMap<WatchId, Key>,
    /// The files that may change without an event.
    pub polled: HashSet<Key>,
}

impl FileWatch {
    pub fn new(inotify: Option<Inotify>) -> Self {
        Self { inotify, ..Self::default() }
    }

    /// Watches the file itself, under whatever name, unless it is watched already.
    pub fn add(&mut self, key: Key, file: &Descriptor) {
        if self.watches.contains_key(&key) {
            return;
        }
        let watch = self.inotify.as_ref().and_then(|inotify| inotify.watch(&file.own_path(), WatchFlags::MODIFY).ok());
        if let Some(watch) = &watch {
            self.watches.insert(key, watch.id);
            self.keys.insert(watch.id, key);
        }
        if watch.is_some_and(|watch| watch.is_complete) {
            self.polled.remove(&key)
        } else {
            self.polled.insert(key)
        };
    }

    pub fn remove(&mut self, key: Key) {
        self.polled.remove(&key);
        if let (Some(id), Some(inotify)) = (self.watches.remove(&key), &self.inotify) {
            self.keys.remove(&id);
            inotify.unwatch(id);
        }
    }

    pub fn sleep(&self, bell: &Bell, deadline: Instant) {
        bell.sleep(self.inotify.as_ref(), deadline);
    }

    /// The files that there are events for.
    pub fn changed(&mut self) -> Vec<Key> {
        let mut changed = Vec::new();
        for event in self.inotify.iter().flat_map(Inotify::events) {
            if event.what.contains(ReadFlags::QUEUE_OVERFLOW) {
                changed.extend(self.watches.keys());
            } else if let Some(&key) = self.keys.get(&event.watch) {
                changed.push(key);
                if event.what.contains(ReadFlags::IGNORED) {
                    self.keys.remove(&event.watch);
                    self.watches.remove(&key);
                }
            }
        }
        changed
    }
}
