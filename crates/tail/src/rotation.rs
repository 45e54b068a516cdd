//! Finds what became of a log that was rotated out of sight: by inode if it was renamed, by content if it was copied.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::descriptor::Descriptor;
use crate::gzip::{Inflater, is_gzip_name};
use crate::identity::{FileId, Fingerprint, HEAD_SIZE, read_head};
use crate::pattern::openable;

/// Up to this many names in a folder, a copy is looked for under any of them; beyond, only under related ones.
const SMALL_FOLDER: usize = 256;
/// File times come from a coarse clock: two changes this close together may bear the same one.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// How much older than the last look at a log its copy may be.
const COPY_SLACK: Duration = Duration::from_secs(10);

/// What is known of a log that is no longer where it was.
pub struct Trace<'a> {
    /// The real path under which it was written.
    pub origin: &'a Path,
    pub inode: u64,
    pub fingerprint: Fingerprint,
    /// When it was last seen there, if that is known.
    pub seen: Option<SystemTime>,
}

/// How a file holds the text of the log, best last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It was copied before the last lines that were read: nothing in it is new.
    Short,
    Packed,
    Whole,
}

/// A file in the log's folder.
#[derive(Debug)]
pub struct Sibling {
    pub path: PathBuf,
    pub id: FileId,
    pub size: u64,
    modified: SystemTime,
}

impl Sibling {
    pub fn at(path: PathBuf) -> Option<Self> {
        let metadata = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
        Some(Self { id: FileId::of(&metadata), size: metadata.len(), modified: metadata.modified().ok()?, path })
    }
}

#[derive(Default)]
struct Listing {
    names: BTreeSet<OsString>,
    by_inode: HashMap<u64, OsString>,
    /// The folder's modification time, if the listing is sure to be right for as long as that stays.
    valid_for: Option<SystemTime>,
}

impl Listing {
    fn refresh(&mut self, folder: &Path) -> io::Result<()> {
        let modified = fs::metadata(folder)?.modified()?;
        if self.valid_for != Some(modified) {
            let is_settled = modified.elapsed().is_ok_and(|age| age > CLOCK_TICK);
            let entries = fs::read_dir(folder)?.flatten();
            self.by_inode = entries.map(|entry| (entry.ino(), entry.file_name())).collect();
            self.names = self.by_inode.values().cloned().collect();
            self.valid_for = is_settled.then_some(modified);
        }
        Ok(())
    }

    fn starting_with<'a>(&'a self, start: &'a OsStr) -> impl Iterator<Item = &'a OsString> {
        let later = self.names.range(start.to_owned()..);
        later.take_while(|name| name.as_encoded_bytes().starts_with(start.as_encoded_bytes()))
    }
}

/// Searches folders. Listings are kept, since the logs of a folder tend to be rotated all at once.
#[derive(Default)]
pub struct Folders(HashMap<PathBuf, Listing>);

impl Folders {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    fn beside(&mut self, origin: &Path) -> Option<&Listing> {
        let folder = openable(origin.parent()?);
        let listing = self.0.entry(folder.into()).or_default();
        listing.refresh(folder).ok().map(|()| &*listing)
    }

    /// The same file under another name.
    pub fn renamed(&mut self, trace: &Trace) -> Option<Sibling> {
        let found = Sibling::at(trace.origin.with_file_name(self.beside(trace.origin)?.by_inode.get(&trace.inode)?))?;
        // With no content to compare, the inode may have gone to a file that has nothing to do with the log.
        let is_plausible = !trace.fingerprint.is_blank() || is_related(trace.origin, &found.path);
        (is_plausible && trace.fingerprint.matches(&*Descriptor::open(&found.path).ok()?).ok()?).then_some(found)
    }

    /// Another file with the same content, among those that are not `taken`.
    pub fn copy(&mut self, trace: &Trace, taken: &dyn Fn(FileId) -> bool) -> Option<(Sibling, Fit)> {
        if trace.fingerprint.is_blank() {
            return None;
        }
        let listing = self.beside(trace.origin)?;
        // A short head may be a banner that many logs share, so then the name and the age must agree too.
        let is_telling = trace.fingerprint.head.size == HEAD_SIZE;
        let any_name = is_telling && listing.names.len() <= SMALL_FOLDER;
        let is_recent = |file: &Sibling| trace.seen.is_none_or(|seen| file.modified + COPY_SLACK >= seen);
        listing
            .starting_with(if any_name { OsStr::new("") } else { trace.origin.file_stem()? })
            .map(|name| trace.origin.with_file_name(name))
            .filter(|path| path != trace.origin && (any_name || is_related(trace.origin, path)))
            .filter_map(Sibling::at)
            .filter(|file| !taken(file.id) && (is_telling || is_recent(file)))
            .filter_map(|file| fit(trace, &file).ok()?.map(|fit| (file, fit)))
            .max_by_key(|(file, fit)| (*fit, file.modified))
    }

    /// The generations that were written and rotated after `previous`, unseen. Oldest first.
    pub fn missed(
        &mut self,
        trace: &Trace,
        previous: Option<&Sibling>,
        taken: &dyn Fn(FileId) -> bool,
    ) -> Vec<Sibling> {
        let (Some(seen), Some(name), Some(listing)) = (trace.seen, trace.origin.file_name(), self.beside(trace.origin))
        else {
            return Vec::new();
        };
        // An inode alone proves nothing: it may have gone to any later generation.
        let previous = previous.filter(|_| !trace.fingerprint.is_blank());
        // Older generations are packed first, and packing may give them a new time.
        let follows = |file: &Sibling, previous: &Sibling| {
            file.id != previous.id
                && file.modified >= previous.modified
                && (is_gzip_name(&previous.path) || !is_gzip_name(&file.path))
        };
        let mut missed: Vec<_> = listing
            .starting_with(name)
            .filter(|other| is_serial(without_gz(&other.as_encoded_bytes()[name.len()..])))
            .filter_map(|other| Sibling::at(trace.origin.with_file_name(other)))
            .filter(|file| file.modified > seen && !taken(file.id))
            .filter(|file| previous.is_none_or(|previous| follows(file, previous)))
            .collect();
        missed.sort_by_key(|file| file.modified);
        missed
    }
}

/// Whether the folder that holds this file is quickly listed.
pub fn is_in_small_folder(path: &Path) -> bool {
    path.parent().and_then(|folder| fs::metadata(openable(folder)).ok()).is_some_and(|folder| folder.len() <= 16 * 1024)
}

fn fit(trace: &Trace, candidate: &Sibling) -> io::Result<Option<Fit>> {
    let file = Descriptor::open(&candidate.path)?;
    let Fingerprint { head, checkpoint } = trace.fingerprint;
    Ok(if trace.fingerprint.matches(&file)? {
        Some(Fit::Whole)
    } else if head.size == 0 {
        None
    } else if is_gzip_name(&candidate.path) {
        head.is_start_of(&unpacked_head(&file)?).then_some(Fit::Packed)
    } else {
        let same_head = head.is_start_of(read_head(&file, &mut [0; HEAD_SIZE])?);
        (same_head && candidate.size < checkpoint.offset).then_some(Fit::Short)
    })
}

fn unpacked_head(file: &File) -> io::Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_SIZE);
    Inflater::new(0).read(file, &mut head).map(|()| head)
}

fn without_gz(name: &[u8]) -> &[u8] {
    name.strip_suffix(b".gz").unwrap_or(name)
}

/// Whether this is what rotation adds to a name: a separator, then a number or a date.
fn is_serial(added: &[u8]) -> bool {
    added.first().is_some_and(u8::is_ascii_punctuation)
        && added.last().is_some_and(u8::is_ascii_digit)
        && added.iter().all(|byte| byte.is_ascii_digit() || b".-_:T".contains(byte))
}

/// Whether `other` is named like a rotated `log`: `app.log.1`, `app.log.old`, `app-2026-01-31.log.gz`.
fn is_related(log: &Path, other: &Path) -> bool {
    let [name, stem, other] =
        [log.file_name(), log.file_stem(), other.file_name()].map(|part| part.map_or(&[][..], OsStr::as_encoded_bytes));
    let inserted = || without_gz(other).strip_prefix(stem)?.strip_suffix(&name[stem.len()..]);
    other.strip_prefix(name).is_some_and(|added| added.first().is_none_or(u8::is_ascii_punctuation))
        || inserted().is_some_and(is_serial)
}

/// The logs that `path` could be a rotated copy of, going by its name.
pub fn possible_originals(path: &Path) -> impl Iterator<Item = PathBuf> {
    let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let extension = name.rfind('.').map_or("", |dot| &name[dot..]);
    name.match_indices(['.', '-', '_'])
        .flat_map(move |(at, _)| [name[..at].to_owned(), format!("{}{extension}", &name[..at])])
        .map(|original| path.with_file_name(original))
        .filter(move |original| original != path && is_related(original, path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reader::tests::packed;

    #[test]
    fn rotated_names_are_told_from_other_logs() {
        for other in ["app.log.1", "app.log-20260131.gz", "app.log.old", "app.1.log", "app-2026-01-31T10-00.log.gz"] {
            assert!(is_related(Path::new("app.log"), Path::new(other)), "{other}");
        }
        for other in ["app-error.log", "app2.log", "app.logs", "other.log.1"] {
            assert!(!is_related(Path::new("app.log"), Path::new(other)), "{other}");
        }
        for copy in ["x/app.log.1", "x/app-20260131.log"] {
            assert!(possible_originals(Path::new(copy)).any(|original| original == Path::new("x/app.log")), "{copy}");
        }
    }

    #[test]
    fn the_best_copy_is_chosen_and_a_shared_banner_misleads_nobody() {
        let folder = tempfile::tempdir().unwrap();
        let origin = folder.path().join("app.log");
        fs::write(&origin, "banner\n").unwrap();
        let fingerprint = Fingerprint::at(&File::open(&origin).unwrap(), 7).unwrap();
        let trace = Trace { origin: &origin, inode: 0, fingerprint, seen: Some(SystemTime::now()) };
        let best_after_adding = |name: &str, bytes: &[u8]| {
            fs::write(folder.path().join(name), bytes).unwrap();
            Folders::default().copy(&trace, &|_| false).map(|(_, fit)| fit)
        };
        assert_eq!(best_after_adding("app-secrets.log", b"banner\nsecret\n"), None);
        assert_eq!(best_after_adding("app.log.3", b"something else\n"), None);
        assert_eq!(best_after_adding("app.log.2.gz", &packed("banner\nmore\n")), Some(Fit::Packed));
        assert_eq!(best_after_adding("app.log.1", b"banner\nmore\n"), Some(Fit::Whole));
        assert!(Folders::default().copy(&trace, &|_| true).is_none());
    }
}
