//! What monitoring shows of an input's files.

use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use skidway_plugin::Log;
use skidway_plugin::metrics::{Collector, Counter, Loss, Metric, Snapshot};

use crate::files::Key;
use crate::followed::Followed;
use crate::identity::FileId;
use crate::lines::LongLines;

const OPENED: Metric = Metric::new("fluentbit_input_files_opened_total", "Files that the input began to follow.");
const CLOSED: Metric = Metric::new("fluentbit_input_files_closed_total", "Files that it ceased to follow.");
const ROTATED: Metric = Metric::new("fluentbit_input_files_rotated_total", "Files that were renamed or deleted.");
const CUT: Metric = Metric::new("fluentbit_input_long_line_truncated_total", "Lines that were cut at the limit.");
const SKIPPED: Metric = Metric::new("fluentbit_input_long_line_skipped_total", "Lines that were past the limit.");
const BEHIND: Metric = Metric::new("skidway_input_behind_bytes", "The unread bytes of all of the input's files.");
const FILE_BEHIND: Metric =
    Metric::new("skidway_input_file_behind_bytes", "The unread bytes of a path, with those of its rotated files.");

/// So many paths have a series: those that are furthest behind.
const MAX_PATHS: usize = 1000;

type Places = Mutex<HashMap<Key, Place>>;

/// How far a file is read. Its size is looked up only when someone asks, so it is right while the reader is held up.
#[derive(Clone)]
struct Place {
    path: Arc<Path>,
    location: Arc<Path>,
    descriptor: Option<RawFd>,
    id: Option<FileId>,
    offset: u64,
}

pub struct Metrics {
    name: String,
    opened: Counter,
    closed: Counter,
    pub rotated: Counter,
    cut: Counter,
    skipped: Counter,
    dropped: Counter,
    places: Arc<Places>,
    _collector: Option<Collector>,
}

impl Metrics {
    /// Nothing is listed yet.
    pub fn new(log: &Log) -> Metrics {
        let name = log.name().splitn(3, ':').last().unwrap_or_default().to_owned();
        let [opened, closed, rotated, cut, skipped] =
            [OPENED, CLOSED, ROTATED, CUT, SKIPPED].map(|metric| metric.counter(&[("name", &name)]));
        let dropped = Loss::TooLong.counter(log);
        Metrics { name, opened, closed, rotated, cut, skipped, dropped, places: Arc::default(), _collector: None }
    }

    pub fn begin(&mut self) {
        [&self.opened, &self.closed, &self.rotated, &self.cut, &self.skipped].iter().for_each(|counter| counter.add(0));
        let (name, places) = (self.name.clone(), self.places.clone());
        self._collector = Some(Collector::new(move |snapshot| collect(snapshot, &name, &places)));
    }

    /// Notes where a file is, and how far it is read.
    pub fn note(&self, file: &Followed) {
        let mut places = self.places.lock();
        let place = places.entry(file.key).or_insert_with(|| {
            self.opened.add(1);
            let path = Arc::<Path>::from(file.path.as_path());
            Place { location: path.clone(), path, descriptor: None, id: None, offset: 0 }
        });
        if place.location.as_os_str() != file.location().as_os_str() {
            place.location = file.location().as_path().into();
        }
        (place.descriptor, place.id) = (file.descriptor.as_ref().map(|open| open.as_raw_fd()), file.id);
        place.offset = file.reader.offset();
    }

    pub fn forget(&self, key: Key) {
        self.closed.add(self.places.lock().remove(&key).map_or(0, |_| 1));
    }

    pub fn count_long_lines(&self, count: usize, fate: LongLines) {
        if fate == LongLines::Skip {
            self.skipped.add(count);
            self.dropped.add(count);
        } else {
            self.cut.add(count);
        }
    }
}

impl Place {
    fn unread(&self) -> u64 {
        // The name or the descriptor may by now be another file's.
        let size = |path: &Path| Some(path.metadata().ok().filter(|found| Some(FileId::of(found)) == self.id)?.len());
        let by_descriptor = || size(&PathBuf::from(format!("/proc/self/fd/{}", self.descriptor?)));
        let size = size(&self.location).or_else(by_descriptor).unwrap_or(self.offset);
        // One that has been truncated is read again from its start.
        size.checked_sub(self.offset).unwrap_or(size)
    }
}

fn collect(snapshot: &mut Snapshot, name: &str, places: &Places) {
    let places: Vec<_> = places.lock().values().cloned().collect();
    let mut by_path = HashMap::<_, u64>::default();
    places.iter().for_each(|place| *by_path.entry(place.path.to_string_lossy()).or_default() += place.unread());
    let mut all: Vec<_> = by_path.into_iter().collect();
    all.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    snapshot.gauge(BEHIND, &[("name", name)], all.iter().map(|(_, unread)| unread).sum::<u64>() as f64);
    for (path, unread) in all.iter().take(MAX_PATHS) {
        snapshot.gauge(FILE_BEHIND, &[("name", name), ("path", path)], *unread as f64);
    }
}
