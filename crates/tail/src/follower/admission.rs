//! How a file comes to be followed, and from where: by a stored offset, or by the scout's report.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use skidway_plugin::Level;

use super::Follower;
use crate::descriptor::Descriptor;
use crate::events::Inotify;
use crate::file_watch::FileWatch;
use crate::files::Key;
use crate::followed::{Followed, Stamp};
use crate::identity::{Checkpoint, FileId, Fingerprint};
use crate::ledger::Ledger;
use crate::rotation::Sibling;
use crate::scout::{Report, Sighting};
use crate::store::{Entry, RowId, Store, Stored};

/// How long a new file that starts like a followed one, and is named like its copy, waits for that one's truncation.
const COPY_WAIT: Duration = Duration::from_secs(5);

/// The files that the first scan found, by inode alone: device numbers don't outlast a reboot.
type Sighted<'a> = HashMap<u64, Vec<&'a Sighting>>;

impl Follower {
    /// Takes up the files of the store, then the others that the first scan found.
    pub fn begin(
        &mut self,
        store: Option<Store>,
        inotify: Option<Inotify>,
        reports: Vec<Report>,
    ) -> anyhow::Result<()> {
        self.watch = FileWatch::new(inotify);
        self.outlet.metrics.begin();
        let mut has_run_before = false;
        if let Some(store) = store {
            let mut sighted = Sighted::default();
            for report in &reports {
                if let Report::Found(sighting) = report {
                    sighted.entry(sighting.metadata.ino()).or_default().push(sighting);
                }
            }
            let selection = &self.spec.selection;
            let rows = store.rows(|entry| sighted.contains_key(&entry.inode) || selection.matches(&entry.path));
            has_run_before = store.is_known || rows.iter().any(|stored| selection.matches(&stored.entry.path));
            let rows = rows.into_iter().map(|Stored { row, entry, .. }| (store.claim(row), entry)).collect();
            self.outlet.resumes = !store.is_in_memory;
            self.outlet.ledger = Ledger::start(store, self.outlet.log.clone())?;
            self.resume(rows, &sighted);
            self.files.iter().for_each(|file| self.outlet.metrics.note(file));
        }
        for report in reports {
            if let Report::Found(sighting) = report {
                self.found(*sighting, !has_run_before);
            }
        }
        Ok(())
    }

    fn resume(&mut self, rows: Vec<(Option<RowId>, Entry)>, sighted: &Sighted) {
        let (mut missing, mut rotated) = (Vec::new(), Vec::new());
        for (row, mut entry) in rows {
            let stored_name = entry.moved_to.as_ref().unwrap_or(&entry.path).file_name().map(ToOwned::to_owned);
            let sightings = sighted.get(&entry.inode).map_or(&[][..], Vec::as_slice);
            let id = self.locate(&mut entry, sightings);
            let is_renamed = entry.moved_to.is_none() && entry.path.file_name() != stored_name.as_deref();
            // An empty file shows no sign of having been filled and truncated since.
            let was_empty = entry.fingerprint == Fingerprint::default() && entry.moved_to.is_none();
            let is_rotated = entry.moved_to.is_some();
            let Some(key) = self.add(row, entry, None) else { continue };
            match id {
                Some(_) if is_renamed && self.spec.offsets_need_same_name => self.retire(key),
                Some(id) if !was_empty => {
                    self.files.set_id(key, Some(id));
                    rotated.extend(is_rotated.then_some(key));
                }
                _ => missing.push((key, id.is_none())),
            }
            self.files.enqueue(key);
        }
        // Only now is it known which files are spoken for.
        for (key, may_be_renamed) in missing {
            self.recover(key, may_be_renamed);
        }
        for key in rotated {
            let itself = self.files.get(key).and_then(|file| Sibling::at(file.location().clone()));
            let missed = self.missed_after(key, itself.as_ref());
            self.add_generations(key, &missed);
        }
    }

    /// Finds the entry's file among the matching ones, whose name it then takes, or where it was last seen.
    fn locate(&self, entry: &mut Entry, sightings: &[&Sighting]) -> Option<FileId> {
        let is_intact = |path: &Path, id: FileId| {
            let matches = Descriptor::open_if(path, id).and_then(|file| entry.fingerprint.matches(&file));
            // A file that can't be read now is checked once it can.
            id.inode == entry.inode && self.files.with_id(id).is_none() && matches.unwrap_or(true)
        };
        let intact = sightings.iter().filter(|sighting| is_intact(&sighting.location, FileId::of(&sighting.metadata)));
        if let Some(sighting) = intact.min_by_key(|sighting| sighting.path != entry.path) {
            (entry.path, entry.origin, entry.moved_to) = (sighting.path.clone(), sighting.origin.clone(), None);
            return Some(FileId::of(&sighting.metadata));
        }
        // Fluent Bit stores only the link, and rotated files lie beside its target.
        if entry.origin.is_symlink()
            && let Ok(target) = entry.origin.canonicalize()
        {
            entry.origin = target;
        }
        let location = entry.moved_to.as_ref().unwrap_or(&entry.origin);
        location.metadata().ok().map(|metadata| FileId::of(&metadata)).filter(|&id| is_intact(location, id))
    }

    pub fn hear(&mut self, report: Report) {
        match report {
            Report::Found(sighting) => self.found(*sighting, false),
            Report::Left(path, id) => self.left(&path, id),
        }
    }

    fn found(&mut self, sighting: Sighting, is_first: bool) {
        let id = FileId::of(&sighting.metadata);
        if let Some(known) = self.files.with_id(id) {
            let key = known.key;
            if is_same_file(known, &sighting) {
                return self.found_again(key, sighting);
            }
            self.recover(key, false);
        }
        let Sighting { path, origin, location, metadata, descriptor } = sighting;
        let is_too_old = self.spec.is_too_old(&metadata);
        let from_head = if is_first { self.spec.first_files_from_head } else { self.spec.later_files_from_head };
        let offset = if from_head && !is_too_old { 0 } else { metadata.len() };
        let fingerprint = fingerprint_at(descriptor.as_ref(), &location, id, offset);
        let moved_to = (location != origin).then_some(location);
        let entry =
            Entry { path: path.clone(), origin, moved_to, inode: id.inode, fingerprint, seen: Some(SystemTime::now()) };
        let Some(file) = self.add_new(entry, id, vec![path], None) else { return };
        if is_too_old {
            // It gets neither a descriptor nor a watch until a sweep sees it change.
            file.stamp = Some(Stamp::of(&metadata));
        } else {
            file.descriptor = descriptor;
            file.may_be_copy_until = (!is_first).then(|| Instant::now() + COPY_WAIT);
            let key = file.key;
            self.files.enqueue(key);
        }
    }

    fn found_again(&mut self, key: Key, sighting: Sighting) {
        let Some(file) = self.files.get_mut(key) else { return };
        if file.names.is_empty() || file.names == [sighting.path.as_path()] {
            file.moved_to = (sighting.location != file.origin).then_some(sighting.location);
        }
        if !file.names.contains(&sighting.path) {
            file.names.push(sighting.path);
        }
        file.release_at = None;
        file.descriptor = file.descriptor.take().or(sighting.descriptor);
        self.files.enqueue(key);
    }

    fn left(&mut self, path: &Path, id: FileId) {
        let Some(key) = self.files.with_id(id).map(|file| file.key) else { return };
        let Some(file) = self.files.get_mut(key) else { return };
        file.names.retain(|name| name != path);
        if let Some(name) = file.names.first() {
            if file.location() == path {
                file.moved_to = Some(name.clone());
            }
        } else {
            self.outlet.log.debug(format_args!("{} was rotated or deleted", path.display()));
            let location = file.descriptor.as_ref().and_then(Descriptor::location);
            file.moved_to = location.or_else(|| Some(file.location().clone()));
            file.release_at = Some(Instant::now() + self.spec.rotate_wait);
            file.record(&self.outlet.ledger);
            self.outlet.metrics.rotated.add(1);
            self.outlet.metrics.note(file);
            self.files.enqueue(key);
        }
    }

    /// Adds a file that has no row yet, after `previous` or the last one with its path.
    pub(super) fn add_new(
        &mut self,
        entry: Entry,
        id: FileId,
        names: Vec<PathBuf>,
        previous: Option<Key>,
    ) -> Option<&mut Followed> {
        let key = self.add(None, entry, previous)?;
        self.files.set_id(key, Some(id));
        let file = self.files.get_mut(key)?;
        file.names = names;
        self.outlet.metrics.note(file);
        Some(file)
    }

    fn add(&mut self, row: Option<RowId>, entry: Entry, previous: Option<Key>) -> Option<Key> {
        let (path, log) = (entry.path.display(), &self.outlet.log);
        let Some(tag) = self.spec.tag.tag_of(&entry.path) else {
            log.sparingly(Level::Error, format_args!("{path} is not read: `tag_regex` doesn't match it"));
            return None;
        };
        log.debug(format_args!("following {path} from byte {}", entry.fingerprint.checkpoint.offset));
        let key = self.files.new_key();
        self.outlet.ledger.open(key, row, &entry);
        self.files.insert(Followed::new(key, entry, tag, &self.spec), previous);
        Some(key)
    }
}

/// Without an open descriptor to hold it, an inode may have gone to another file.
fn is_same_file(known: &Followed, sighting: &Sighting) -> bool {
    let fingerprint = known.reader.fingerprint();
    let matches = || Descriptor::open(&sighting.location).and_then(|file| fingerprint.matches(&file));
    known.descriptor.is_some()
        || known.location() == &sighting.location
        || (!fingerprint.is_blank() && matches().unwrap_or(true))
}

/// The head is taken even if nothing is read yet: should the run end now, the next one can still find the text.
/// A file that can't be read gets an offset with nothing to check it against.
pub(super) fn fingerprint_at(open: Option<&Descriptor>, path: &Path, id: FileId, offset: u64) -> Fingerprint {
    let taken = match open {
        Some(file) => Fingerprint::at(file, offset),
        None => Descriptor::open_if(path, id).and_then(|file| Fingerprint::at(&file, offset)),
    };
    taken.unwrap_or(Fingerprint { checkpoint: Checkpoint { offset, ..Default::default() }, ..Default::default() })
}
