//! Goes after a file's text when the file was truncated, or went away while it wasn't held open.

use std::fs::Metadata;
use std::mem;
use std::path::PathBuf;
use std::time::SystemTime;

use super::Follower;
use super::admission::fingerprint_at;
use crate::descriptor::Descriptor;
use crate::files::Key;
use crate::followed::Followed;
use crate::identity::{FileId, Fingerprint, HEAD_SIZE, read_head};
use crate::rotation::{Fit, Sibling, Trace, is_in_small_folder, possible_originals};
use crate::store::Entry;

impl Follower {
    /// The file was truncated: what it holds now is a new file, and the old text is finished in its copy.
    pub(super) fn restart(&mut self, key: Key, metadata: &Metadata) {
        let Some(file) = self.files.get_mut(key) else { return };
        self.outlet.log.debug(format_args!("{} was truncated", file.location().display()));
        let (names, descriptor) = (mem::take(&mut file.names), file.descriptor.take());
        let id = FileId::of(metadata);
        let fingerprint = fingerprint_at(descriptor.as_ref(), file.location(), id, 0);
        let entry = new_entry(file, file.moved_to.clone(), id, fingerprint);
        let last = self.recover(key, false);
        if let Some(file) = self.add_new(entry, id, names, Some(last)) {
            file.descriptor = descriptor;
            let key = file.key;
            self.files.enqueue(key);
        }
    }

    /// A file that was empty at the last look shows no sign of having been filled, copied and truncated since. That
    /// takes a while, so a large folder is searched for such copies only if reading was held up.
    pub(super) fn was_emptied_unseen(&mut self, key: Key) -> bool {
        let is_suspect = self.files.get(key).is_some_and(|file| {
            file.reader.head().size == 0
                && file.is_untouched()
                && file.moved_to.is_none()
                && (file.seen < self.held_up_until || is_in_small_folder(&file.origin))
        });
        is_suspect && self.missed_after(key, None).iter().any(|generation| !self.still_holds(key, generation))
    }

    /// Whether the file has the text of this copy, as it has between the copying and the truncation.
    fn still_holds(&self, key: Key, copy: &Sibling) -> bool {
        let text = Descriptor::open_if(&copy.path, copy.id).and_then(|file| Fingerprint::at(&file, copy.size));
        let file = self.files.get(key).and_then(|file| file.descriptor.as_ref());
        file.is_some_and(|file| text.and_then(|text| text.matches(file)).unwrap_or(false))
    }

    /// The generations that nobody has seen, if this is the latest known one. `now_in` is where its text is.
    pub(super) fn missed_after(&mut self, key: Key, now_in: Option<&Sibling>) -> Vec<Sibling> {
        let latest = self.files.get(key).filter(|file| file.successor.is_none());
        let is_followed = |id| self.files.with_id(id).is_some();
        latest.map(|file| self.folders.missed(&trace_of(file), now_in, &is_followed)).unwrap_or_default()
    }

    /// Moves a file on to wherever its text is now, and adds the generations that have come and gone since.
    /// Returns the last of them.
    pub(super) fn recover(&mut self, key: Key, may_be_renamed: bool) -> Key {
        self.files.set_id(key, None);
        self.watch.remove(key);
        self.files.enqueue(key);
        let (files, folders) = (&self.files, &mut self.folders);
        let Some(file) = files.get(key) else { return key };
        let trace = trace_of(file);
        let is_followed = |id| files.with_id(id).is_some();
        let is_begun = |id| files.with_id(id).is_some_and(|other| !other.is_untouched());
        let renamed = may_be_renamed.then(|| folders.renamed(&trace)).flatten().filter(|found| !is_followed(found.id));
        let found = renamed.map(|found| (found, Fit::Whole)).or_else(|| folders.copy(&trace, &is_begun));
        if found.is_none() && !trace.fingerprint.is_blank() {
            self.outlet.log.info(format_args!("{} was truncated or deleted, and has no copy", file.path.display()));
        }
        let missed = self.missed_after(key, found.as_ref().map(|(found, _)| found));
        let mut last = key;
        match found.filter(|(found, _)| missed.iter().all(|generation| generation.id != found.id)) {
            Some((copy, Fit::Short)) => last = self.add_generation(last, &copy, copy.size),
            Some((found, fit)) => self.move_to(key, found, fit),
            None => {}
        }
        self.add_generations(last, &missed)
    }

    pub(super) fn add_generations(&mut self, previous: Key, generations: &[Sibling]) -> Key {
        generations.iter().fold(previous, |last, generation| self.add_generation(last, generation, 0))
    }

    fn move_to(&mut self, key: Key, found: Sibling, fit: Fit) {
        let names = self.displace(found.id);
        self.files.set_id(key, Some(found.id));
        let Some(file) = self.files.get_mut(key) else { return };
        self.outlet.log.debug(format_args!("{} goes on in {}", file.path.display(), found.path.display()));
        (file.names, file.moved_to, file.stamp, file.release_at) = (names, Some(found.path), None, None);
        file.descriptor = Descriptor::hold(file.location(), found.id);
        if fit == Fit::Packed {
            file.reader.repack();
        }
    }

    fn add_generation(&mut self, previous: Key, found: &Sibling, offset: u64) -> Key {
        let Some(file) = self.files.get(previous) else { return previous };
        let descriptor = Descriptor::hold(&found.path, found.id);
        let fingerprint = fingerprint_at(descriptor.as_ref(), &found.path, found.id, offset);
        let entry = Entry { seen: file.seen, ..new_entry(file, Some(found.path.clone()), found.id, fingerprint) };
        let names = self.displace(found.id);
        let Some(file) = self.add_new(entry, found.id, names, Some(previous)) else { return previous };
        file.descriptor = descriptor;
        let key = file.key;
        self.files.enqueue(key);
        key
    }

    /// A copy that matches the pattern may have been taken for a new file. Gives that up, and returns its names.
    fn displace(&mut self, id: FileId) -> Vec<PathBuf> {
        let Some(key) = self.files.with_id(id).map(|file| file.key) else { return Vec::new() };
        self.files.set_id(key, None);
        self.watch.remove(key);
        self.files.enqueue(key);
        let Some(file) = self.files.get_mut(key) else { return Vec::new() };
        file.descriptor = None;
        mem::take(&mut file.names)
    }

    /// Whether the file is named like a copy of a followed one, and starts as that one does.
    pub(super) fn looks_like_copy(&self, file: &Followed) -> bool {
        let mut space = [0; HEAD_SIZE];
        let Some(head) = file.descriptor.as_ref().and_then(|file| read_head(file, &mut space).ok()) else {
            return false;
        };
        !self.spec.is_batch
            && possible_originals(&file.path)
                .filter_map(|path| self.files.latest_at(&path))
                .any(|original| original.reader.head().size > 0 && original.reader.head().is_start_of(head))
    }
}

fn trace_of(file: &Followed) -> Trace<'_> {
    Trace { origin: &file.origin, inode: file.inode, fingerprint: file.reader.fingerprint(), seen: file.seen }
}

/// The entry of another generation of the same log.
fn new_entry(like: &Followed, moved_to: Option<PathBuf>, id: FileId, fingerprint: Fingerprint) -> Entry {
    let (path, origin, seen) = (like.path.clone(), like.origin.clone(), Some(SystemTime::now()));
    Entry { path, origin, moved_to, inode: id.inode, fingerprint, seen }
}
