//! The process's counters and gauges: any plugin keeps them, and the monitoring server reads them.
//!
//! ```text
//! const SKIPPED: Metric = Metric::new("skidway_skipped_lines_total", "Lines that were skipped.");
//! let skipped = SKIPPED.counter(&[("name", &build.instance.name)]);   // in `build`: leaves no trace
//! skipped.add(0);                                                     // in `start`: listed from now on
//! skipped.add(count);                                                 // once per batch
//! ```
//!
//! Label values must come from the config or from a small fixed set, never from records.

mod loss;
mod snapshot;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

pub use self::loss::Loss;
pub use self::snapshot::{Family, Kind, Labels, Sample, Snapshot};

static SERIES: Mutex<BTreeMap<Key, Arc<AtomicU64>>> = Mutex::new(BTreeMap::new());
static IS_OBSOLETE: Mutex<Option<Box<IsObsolete>>> = Mutex::new(None);
static COLLECTORS: Mutex<Vec<Weak<Collect>>> = Mutex::new(Vec::new());

type IsObsolete = dyn Fn(&Labels) -> bool + Send;
type Collect = dyn Fn(&mut Snapshot) + Send + Sync;

/// A name as Prometheus shows it, and its help text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Metric {
    pub name: &'static str,
    pub help: &'static str,
}

impl Metric {
    pub const fn new(name: &'static str, help: &'static str) -> Metric {
        Metric { name, help }
    }

    /// All counters with this name and these labels are one, which outlives them, and so a reload.
    pub fn counter(self, labels: &[(&str, &str)]) -> Counter {
        Counter(Series::new(self, Kind::Counter, labels))
    }

    /// All gauges with this name and these labels are one, which goes with the last of them.
    pub fn gauge(self, labels: &[(&str, &str)]) -> Gauge {
        Gauge(Series::new(self, Kind::Gauge, labels))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    metric: Metric,
    kind: Kind,
    labels: Labels,
}

#[derive(Clone, Debug)]
struct Series {
    key: Arc<Key>,
    /// Empty until the first update, so that a pipeline which never runs lists nothing.
    cell: OnceLock<Arc<AtomicU64>>,
}

impl Series {
    fn new(metric: Metric, kind: Kind, labels: &[(&str, &str)]) -> Series {
        Series { key: Arc::new(Key { metric, kind, labels: snapshot::owned(labels) }), cell: OnceLock::new() }
    }

    fn cell(&self) -> &AtomicU64 {
        self.cell.get_or_init(|| SERIES.lock().entry(Key::clone(&self.key)).or_default().clone())
    }
}

/// A number that only grows. It is listed from its first update on.
#[derive(Clone, Debug)]
pub struct Counter(Series);

impl Counter {
    pub fn add(&self, count: usize) {
        self.0.cell().fetch_add(count as u64, Ordering::Relaxed);
    }

    /// Lists it, as an update does.
    pub fn get(&self) -> u64 {
        self.0.cell().load(Ordering::Relaxed)
    }
}

/// A number that goes up and down. It is listed from its first update on.
#[derive(Clone, Debug)]
pub struct Gauge(Series);

impl Gauge {
    pub fn set(&self, value: f64) {
        self.0.cell().store(value.to_bits(), Ordering::Relaxed);
    }

    pub fn add(&self, change: f64) {
        self.0.cell().update(Ordering::Relaxed, Ordering::Relaxed, |bits| (f64::from_bits(bits) + change).to_bits());
    }
}

/// Adds to every snapshot for as long as it is kept: for histograms, and what is worked out only when someone looks.
#[must_use = "a collector that is dropped adds nothing"]
pub struct Collector {
    _collect: Arc<Collect>,
}

impl Collector {
    /// It counts at once, so make it in `start` or later. `collect` runs on the reader's thread.
    pub fn new(collect: impl Fn(&mut Snapshot) + Send + Sync + 'static) -> Collector {
        let collect: Arc<Collect> = Arc::new(collect);
        let mut all = COLLECTORS.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&collect));
        Collector { _collect: collect }
    }
}

/// Until the next call, counters with such labels go with their last handles, as gauges do.
pub fn retire(is_obsolete: impl Fn(&Labels) -> bool + Send + 'static) {
    *IS_OBSOLETE.lock() = Some(Box::new(is_obsolete));
    sweep();
}

fn sweep() {
    let is_obsolete = IS_OBSOLETE.lock();
    let lasts = |key: &Key| key.kind == Kind::Counter && !is_obsolete.as_ref().is_some_and(|test| test(&key.labels));
    SERIES.lock().retain(|key, cell| Arc::strong_count(cell) > 1 || lasts(key));
}

/// The present value of every counter and gauge, and what the collectors add.
pub fn snapshot() -> Snapshot {
    let mut snapshot = Snapshot::default();
    sweep();
    let series = SERIES.lock();
    for (Key { metric, kind, labels }, cell) in &*series {
        let bits = cell.load(Ordering::Relaxed);
        let value = if *kind == Kind::Counter { bits as f64 } else { f64::from_bits(bits) };
        snapshot.family(metric.name, metric.help, *kind).set("", labels.clone(), value);
    }
    drop(series);
    let collectors: Vec<_> = COLLECTORS.lock().iter().filter_map(Weak::upgrade).collect();
    collectors.iter().for_each(|collect| collect(&mut snapshot));
    snapshot
}

#[cfg(test)]
mod tests {
    use super::*;

    const LABELS: &[(&str, &str)] = &[("name", "a")];

    #[test]
    fn a_counter_is_listed_once_used_and_outlives_its_handles() {
        let metric = Metric::new("test_lasting_total", "");
        let first = metric.counter(LABELS);
        assert_eq!(snapshot().value(metric.name, LABELS), None);
        first.add(2);
        drop(first);
        assert_eq!(snapshot().value(metric.name, LABELS), Some(2.0));
        metric.counter(LABELS).add(3);
        assert_eq!(snapshot().value(metric.name, LABELS), Some(5.0));
    }

    #[test]
    fn a_gauge_goes_with_its_last_handle() {
        let metric = Metric::new("test_passing", "");
        let (old, new) = (metric.gauge(LABELS), metric.gauge(LABELS));
        old.set(1.5);
        new.add(-2.0);
        drop(old);
        assert_eq!(snapshot().value(metric.name, LABELS), Some(-0.5));
        drop(new);
        assert_eq!(snapshot().value(metric.name, LABELS), None);
    }

    #[test]
    fn of_two_collectors_of_one_series_the_newer_counts() {
        let metric = Metric::new("test_collected", "");
        let [old, new] = [1.0, 2.0].map(|value| Collector::new(move |snapshot| snapshot.gauge(metric, LABELS, value)));
        let values = || snapshot().get(metric.name).map(|all| all.samples().iter().map(|one| one.value).collect());
        assert_eq!(values(), Some(vec![2.0]));
        drop(new);
        assert_eq!(values(), Some(vec![1.0]));
        drop(old);
        assert_eq!(values(), None);
    }
}
