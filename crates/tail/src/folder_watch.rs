//! Watches the folders in which a matching path can appear, vanish, or come to lead elsewhere.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io, mem};

use foldhash::{HashMap, HashSet};

use crate::events::{Event, Inotify, ReadFlags, WatchFlags, WatchId};
use crate::pattern::{Cursor, openable};

/// The kernel follows no longer chain of symbolic links.
const MOST_HOPS: usize = 40;

/// A name in a watched folder.
pub type Slot = (WatchId, OsString);

#[derive(Default)]
struct Folder {
    path: PathBuf,
    cursors: HashSet<Cursor>,
    /// For a name here, the matching symbolic links that lead through it.
    links: HashMap<OsString, HashSet<PathBuf>>,
}

/// What the events of a moment amount to.
#[derive(Default)]
pub struct Changes {
    /// Events were lost.
    pub overflowed: bool,
    pub touched: Vec<Slot>,
    /// The first name and the present path of each file that was renamed, in the order of their first renaming.
    pub renamed: Vec<(Slot, Option<PathBuf>)>,
}

pub struct FolderWatch {
    pub inotify: Option<Inotify>,
    folders: HashMap<WatchId, Folder>,
    /// The watches from before the current scan.
    former: Vec<WatchId>,
    /// Some changes give no event.
    has_gaps: bool,
}

impl FolderWatch {
    pub fn new(inotify: Option<Inotify>) -> Self {
        Self { inotify, folders: HashMap::default(), former: Vec::new(), has_gaps: false }
    }

    pub fn is_complete(&self) -> bool {
        self.inotify.is_some() && !self.has_gaps
    }

    /// Starts a scan, which is to ask again for every watch that it still needs.
    pub fn begin_scan(&mut self) {
        self.former = mem::take(&mut self.folders).into_keys().collect();
        self.has_gaps = false;
    }

    pub fn end_scan(&mut self) {
        let unused = self.former.drain(..).filter(|id| !self.folders.contains_key(id));
        unused.for_each(|id| self.inotify.iter().for_each(|inotify| inotify.unwatch(id)));
    }

    pub fn add_cursor(&mut self, at: &Cursor) {
        if let Some(folder) = self.watch(&at.folder) {
            folder.cursors.insert(at.clone());
        }
    }

    /// Watches each name that a symbolic link leads through, even if the last one doesn't exist yet.
    pub fn add_link(&mut self, link: &Path) {
        let mut hop = link.to_owned();
        for _ in 0..MOST_HOPS {
            let Ok(target) = fs::read_link(&hop) else { return };
            hop.set_file_name(target);
            let nearest = hop.ancestors().find(|path| path.parent().is_some_and(|folder| openable(folder).is_dir()));
            if let Some((folder, name)) = nearest.and_then(|path| path.parent().zip(path.file_name()))
                && let Some(folder) = self.watch(folder)
            {
                folder.links.entry(name.into()).or_default().insert(link.into());
            }
        }
    }

    fn watch(&mut self, path: &Path) -> Option<&mut Folder> {
        let what = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ONLYDIR;
        let watch = self.inotify.as_ref()?.watch(openable(path), what);
        self.has_gaps |= watch.as_ref().map_or_else(|e| e.kind() != io::ErrorKind::NotFound, |w| !w.is_complete);
        let folder = self.folders.entry(watch.ok()?.id).or_default();
        folder.path = path.into();
        Some(folder)
    }

    pub fn cursors(&self, (id, _): &Slot) -> Vec<Cursor> {
        self.folders.get(id).map(|folder| folder.cursors.iter().cloned().collect()).unwrap_or_default()
    }

    pub fn links(&self, (id, name): &Slot) -> impl Iterator<Item = PathBuf> {
        self.folders.get(id).and_then(|folder| folder.links.get(name)).into_iter().flatten().cloned()
    }

    pub fn changes(&mut self) -> Changes {
        let mut changes = Changes::default();
        // Where each renamed file is now, as an index into `changes.renamed`.
        let (mut under_way, mut arrived) = (HashMap::default(), HashMap::<Slot, usize>::default());
        let mut touched = HashSet::default();
        for Event { watch, what, cookie, name } in self.inotify.iter().flat_map(Inotify::events) {
            changes.overflowed |= what.contains(ReadFlags::QUEUE_OVERFLOW);
            let Some(folder) = self.folders.get(&watch).filter(|_| !name.is_empty()) else { continue };
            let slot = (watch, name);
            let earlier = arrived.remove(&slot).inspect(|&index| changes.renamed[index].1 = None);
            if what.contains(ReadFlags::MOVED_FROM) {
                under_way.insert(cookie, earlier.unwrap_or(changes.renamed.len()));
                if earlier.is_none() {
                    changes.renamed.push((slot.clone(), None));
                }
            } else if let Some(index) = under_way.remove(&cookie) {
                changes.renamed[index].1 = Some(folder.path.join(&slot.1));
                arrived.insert(slot.clone(), index);
            }
            if touched.insert(slot.clone()) {
                changes.touched.push(slot);
            }
        }
        changes
    }
}
