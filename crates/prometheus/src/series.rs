//! A metric that records feed, and the limits on what records can make of it.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use skidway_options::{Options, Table, options};
use skidway_plugin::metrics::{Counter, Kind, Labels, Metric};
use skidway_plugin::{Level, Log};
use skidway_record::Time;

/// The bounds of a histogram that names none, in both products.
pub const DEFAULT_BOUNDS: &str = "0.005,0.01,0.025,0.05,0.1,0.25,0.5,1,2.5,5,10";
pub const REFUSED: Metric =
    Metric::new("skidway_refused_samples_total", "Samples that were left out, as there was no room for their series.");

pub const SECOND: u64 = 1_000_000_000;
/// A metric that is full forgets the series that have had no sample for this long.
const MAX_IDLE: u64 = 3600 * SECOND;
const SWEEP_PERIOD: u64 = 60 * SECOND;

options! {
    pub struct Limit {
        /// The most series that a metric may have. When it is full, those that have been idle for an hour make room;
        /// failing that, samples for new series are left out and counted. Records are not affected.
        "max_series" => max_series: usize = "20000",
    }
}

pub const LIMIT: &Table = Limit::TABLE;

/// Nanoseconds since 1970.
pub fn now() -> u64 {
    let now = Time::now();
    u64::try_from(now.seconds()).unwrap_or_default() * SECOND + u64::from(now.nanos())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub help: String,
    pub kind: Kind,
    /// A histogram's upper bounds, rising and finite.
    pub bounds: Vec<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    pub labels: Arc<Labels>,
    /// A gauge's last sample; else the sum of all.
    pub value: f64,
    pub count: u64,
    /// How many samples fell under each bound and above the one before; then how many fell above all.
    pub buckets: Vec<u64>,
    pub since: u64,
    pub last_sample: u64,
}

/// The series of one metric, oldest first.
pub struct Tally {
    pub definition: Definition,
    series: Vec<Series>,
    places: HashMap<Box<[u8]>, usize>,
    max_series: usize,
    last_sweep: u64,
}

impl Tally {
    pub fn new(definition: Definition, max_series: usize) -> Tally {
        Tally { definition, series: Vec::new(), places: HashMap::default(), max_series, last_sweep: 0 }
    }

    pub fn series(&self) -> &[Series] {
        &self.series
    }

    /// Adds a sample to the series with these labels, or has the refusal counted.
    pub fn add(&mut self, labels: &LabelSet, value: f64, now: u64, refusals: &Refusals) {
        let Some(place) = self.find_or_make(labels, now) else {
            let (name, limit) = (&self.definition.name, self.max_series);
            return refusals.note(1, format_args!("{name} has reached the limit of {limit} series (max_series)"));
        };
        let (Definition { kind, bounds, .. }, series) = (&self.definition, &mut self.series[place]);
        series.value = if *kind == Kind::Gauge { value } else { series.value + value };
        series.count += 1;
        series.last_sample = now;
        if *kind == Kind::Histogram {
            series.buckets[bounds.partition_point(|bound| *bound < value)] += 1;
        }
    }

    /// The place of the series with these labels. `None` if it is new and there is no room.
    pub fn find_or_make(&mut self, labels: &LabelSet, now: u64) -> Option<usize> {
        if let Some(&place) = self.places.get(&labels.key[..]) {
            return Some(place);
        }
        if self.series.len() >= self.max_series && now.abs_diff(self.last_sweep) > SWEEP_PERIOD {
            self.forget_idle(now);
        }
        let place = Some(self.series.len()).filter(|count| *count < self.max_series)?;
        let Definition { kind, bounds, .. } = &self.definition;
        let buckets = vec![0; if *kind == Kind::Histogram { bounds.len() + 1 } else { 0 }];
        let new =
            Series { labels: Arc::new(labels.labels()), buckets, since: now, last_sample: now, ..Series::default() };
        self.series.push(new);
        self.places.insert(labels.key[..].into(), place);
        Some(place)
    }

    fn forget_idle(&mut self, now: u64) {
        let is_live = |series: &Series| now.saturating_sub(series.last_sample) < MAX_IDLE;
        let mut free_places = 0..;
        let moves: Vec<_> = self.series.iter().map(|it| is_live(it).then(|| free_places.next()).flatten()).collect();
        self.places.retain(|_, place| moves[*place].map(|new| *place = new).is_some());
        self.series.retain(is_live);
        self.last_sweep = now;
    }
}

/// The labels of one sample. It is filled anew for each, and allocates only for a new series.
pub struct LabelSet {
    names: Vec<String>,
    /// The same labels in another order are the same series, so the key has them sorted by name.
    sorted: Vec<usize>,
    max_value_size: usize,
    key: Vec<u8>,
    values: Vec<Range<usize>>,
}

impl LabelSet {
    /// No UTF-8 text has this byte, so no value can pass for two.
    const SEPARATOR: u8 = 0xff;

    pub fn new(names: Vec<String>, max_value_size: usize) -> LabelSet {
        let mut sorted: Vec<_> = (0..names.len()).collect();
        sorted.sort_by_key(|&index| &names[index]);
        LabelSet { values: vec![0..0; names.len()], names, sorted, max_value_size, key: Vec::new() }
    }

    /// `write` appends the value of the label at an index. It is cut to the limit, and made UTF-8.
    pub fn fill(&mut self, mut write: impl FnMut(usize, &mut Vec<u8>)) {
        self.key.clear();
        for &index in &self.sorted {
            self.key.extend_from_slice(self.names[index].as_bytes());
            self.key.push(LabelSet::SEPARATOR);
            let start = self.key.len();
            write(index, &mut self.key);
            // A character that lies across the limit has at most three more bytes.
            self.key.truncate(start + self.max_value_size + 3);
            if self.key.len() - start > self.max_value_size || !self.key[start..].is_ascii() {
                let value = self.key.split_off(start);
                let value = String::from_utf8_lossy(&value);
                self.key.extend_from_slice(&value.as_bytes()[..value.floor_char_boundary(self.max_value_size)]);
            }
            self.values[index] = start..self.key.len();
            self.key.push(LabelSet::SEPARATOR);
        }
    }

    fn labels(&self) -> Labels {
        let values = self.values.iter().map(|value| String::from_utf8_lossy(&self.key[value.clone()]).into_owned());
        self.names.iter().cloned().zip(values).collect()
    }
}

/// Counts and logs what one plugin has no room for.
pub struct Refusals {
    counter: Counter,
    log: Log,
}

impl Refusals {
    pub fn new(log: &Log) -> Refusals {
        Refusals { counter: REFUSED.counter(&[("stage", log.name())]), log: log.clone() }
    }

    pub fn note(&self, samples: usize, why: std::fmt::Arguments<'_>) {
        self.counter.add(samples);
        self.log.sparingly(Level::Warn, format_args!("{why}, so samples are left out; see {}", REFUSED.name));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(pairs: &[(&str, &[u8])]) -> LabelSet {
        let mut labels = LabelSet::new(pairs.iter().map(|pair| pair.0.to_owned()).collect(), 4);
        labels.fill(|index, out| out.extend_from_slice(pairs[index].1));
        labels
    }

    #[test]
    fn a_value_is_cut_between_characters_and_is_utf8() {
        let labels = labels(&[("c", b"abcdefghij"), ("b", "abc😀".as_bytes()), ("a", b"x\xff")]).labels();
        assert_eq!(labels.iter().map(|(_, value)| value).collect::<Vec<_>>(), ["abcd", "abc", "x\u{fffd}"]);
    }

    #[test]
    fn the_order_of_labels_makes_no_new_series() {
        assert_eq!(labels(&[("a", b"1"), ("b", b"2")]).key, labels(&[("b", b"2"), ("a", b"1")]).key);
        assert_ne!(labels(&[("a", b"1b"), ("b", b"")]).key, labels(&[("a", b"1"), ("b", b"b")]).key);
    }

    #[test]
    fn a_full_metric_refuses_new_series_until_others_are_idle() {
        let definition = Definition { name: "m".into(), help: String::new(), kind: Kind::Counter, bounds: Vec::new() };
        let (mut tally, refusals) = (Tally::new(definition, 2), Refusals::new(&Log::new("full", Level::Off)));
        for (value, minute) in [("a", 0), ("b", 0), ("c", 30), ("b", 30), ("c", 61), ("b", 61), ("a", 61)] {
            tally.add(&labels(&[("k", value.as_bytes())]), 1.0, minute * 60 * SECOND, &refusals);
        }
        let left: Vec<_> = tally.series().iter().map(|series| (series.labels[0].1.as_str(), series.value)).collect();
        assert_eq!((left, refusals.counter.get()), (vec![("b", 3.0), ("c", 1.0)], 2));
    }
}
