//! What a tail input is to do, whichever config said so.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::decoder::Decoders;
use crate::lines::LineRules;
use crate::pattern::Selection;
use crate::positions::PositionSpec;
use crate::store::Settings;
use crate::tag::TagRule;

pub const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

/// Gives the selection as it is now. Each has the same number of patterns, of the same depth.
pub type Renewal = Box<dyn Fn() -> Option<Selection> + Send>;

pub struct Spec {
    /// Tells this input's offsets from those of others in the same database.
    pub name: String,
    pub selection: Selection,
    /// For patterns that change with the date.
    pub renewal: Option<Renewal>,
    pub tag: TagRule,
    pub rules: LineRules,
    pub records: Decoders,
    /// Whether the files that are there at the very first start are read from their beginning, or else their end.
    pub first_files_from_head: bool,
    /// The same for files that appear later.
    pub later_files_from_head: bool,
    /// What a file holds when it is found is skipped if it wasn't changed for this long.
    pub ignore_older: Option<Duration>,
    /// Whether a followed file is let go once it is that old.
    pub release_older: bool,
    /// A file that a wildcard matches is not begun while it wasn't changed for this long.
    pub postpone_older: Option<Duration>,
    /// How long a rotated or deleted file must stay unchanged to count as finished.
    pub rotate_wait: Duration,
    /// Whether the input ends once every file is read.
    pub is_batch: bool,
    pub use_events: bool,
    pub intervals: Intervals,
    pub offsets: Offsets,
    /// Whether a stored offset is void once the file has another name.
    pub offsets_need_same_name: bool,
}

#[derive(Clone, Copy)]
pub struct Intervals {
    /// Between two looks at everything.
    pub refresh: Duration,
    /// Between two looks at the paths, where events can't be relied on.
    pub paths: Duration,
    /// Between two looks at a file that may change without an event.
    pub files: Duration,
}

pub enum Offsets {
    Forgotten,
    InStateFolder(Settings),
    InDatabase(PathBuf, Settings),
    /// What the format has no room for is kept in the state folder.
    InPositionFile(PositionSpec, Settings),
}

impl Spec {
    pub fn is_too_old(&self, file: &Metadata) -> bool {
        is_older(file, self.ignore_older)
    }

    pub fn is_postponed(&self, path: &Path, file: &Metadata) -> bool {
        is_older(file, self.postpone_older) && !self.selection.names(path)
    }
}

fn is_older(file: &Metadata, limit: Option<Duration>) -> bool {
    limit.is_some_and(|limit| file.modified().is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > limit)))
}
