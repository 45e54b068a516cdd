//! Where the numbers in keys start.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use skidway_http::headers;
use skidway_plugin::{Build, Level, Log, StateFolder};

use super::inherited;

/// Past this, most belong to spans that are over.
const MAX_KEYS: usize = 1 << 14;
const MAX_COUNT_SIZE: u64 = 4096;

/// Its clones share their counts.
#[derive(Clone)]
pub enum Indexes {
    /// Fluentd's `%{index}` starts at 0 for each key. The counts only spare lookups.
    ForEachKey(Arc<Mutex<HashMap<String, u64>>>),
    /// Fluent Bit's `$INDEX` runs through all keys and runs.
    Running(Arc<Sequence>),
}

pub struct Sequence {
    next: Mutex<Option<u64>>,
    state: StateFolder,
    file_name: String,
    /// The folder with Fluent Bit's own counts.
    inherited: PathBuf,
    log: Log,
}

impl Indexes {
    pub fn for_each_key() -> Indexes {
        Indexes::ForEachKey(Arc::default())
    }

    pub fn running(build: &Build<'_>, inherited: PathBuf) -> Indexes {
        let file_name = format!("s3-index-{}", headers::component(&build.instance.name));
        let (state, log) = (build.environment.state.clone(), build.instance.log.clone());
        Indexes::Running(Arc::new(Sequence { next: Mutex::default(), state, file_name, inherited, log }))
    }

    /// Hands out an index of `least` or more, for the keys that are `stem` with an index of 0.
    pub fn take(&self, stem: &str, least: u64) -> u64 {
        match self {
            Indexes::ForEachKey(counts) => {
                let mut counts = counts.lock();
                if counts.len() >= MAX_KEYS {
                    counts.clear();
                }
                let next = counts.entry(stem.into()).or_default();
                let index = least.max(*next);
                *next = index.saturating_add(1);
                index
            }
            Indexes::Running(sequence) => sequence.take(least),
        }
    }
}

impl Sequence {
    fn take(&self, least: u64) -> u64 {
        let (mut next, file) = (self.next.lock(), self.state.create().map(|folder| folder.join(&self.file_name)));
        let saved = || number(&fs::read(file.as_deref()?).ok()?);
        let count_in = |file: PathBuf| number(&inherited::read(&file, MAX_COUNT_SIZE).ok()?);
        let inherited = || inherited::entries(&self.inherited).ok()?.into_iter().filter_map(count_in).max();
        let index = least.max(next.or_else(|| saved().max(inherited())).unwrap_or(0));
        let following = next.insert(index.saturating_add(1)).to_string();
        // Not synced: a count that is behind leads to a key that is found to be taken.
        if let Some(Err(error)) = file.map(|file| fs::write(file, following)) {
            self.log.sparingly(Level::Warn, format_args!("can't save $INDEX: {error}"));
        }
        index
    }
}

fn number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}
