use std::collections::{BTreeMap, HashMap};

use super::Metric;

/// Names and values, in the order in which they are shown.
pub type Labels = Vec<(String, String)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Counter,
    Gauge,
    Histogram,
    Summary,
    Untyped,
}

/// Metrics at one moment, in Prometheus's terms. No series is in it twice.
#[derive(Clone, Debug, Default)]
pub struct Snapshot(BTreeMap<String, Family>);

/// The series of one name.
#[derive(Clone, Debug)]
pub struct Family {
    pub name: String,
    pub help: String,
    pub kind: Kind,
    samples: Vec<Sample>,
    places: HashMap<(&'static str, Labels), usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// What follows the family's name: nothing, or `_bucket`, `_sum` or `_count`.
    pub suffix: &'static str,
    pub labels: Labels,
    pub value: f64,
}

impl Snapshot {
    /// The family of this name, which is made if it is new.
    pub fn family(&mut self, name: &str, help: &str, kind: Kind) -> &mut Family {
        let new = || Family { name: name.into(), help: help.into(), kind, samples: Vec::new(), places: HashMap::new() };
        self.0.entry(name.to_owned()).or_insert_with(new)
    }

    pub fn counter(&mut self, metric: Metric, labels: &[(&str, &str)], value: f64) {
        self.family(metric.name, metric.help, Kind::Counter).set("", owned(labels), value);
    }

    pub fn gauge(&mut self, metric: Metric, labels: &[(&str, &str)], value: f64) {
        self.family(metric.name, metric.help, Kind::Gauge).set("", owned(labels), value);
    }

    /// In the order of their names.
    pub fn families(&self) -> impl Iterator<Item = &Family> {
        self.0.values()
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&Family) -> bool) {
        self.0.retain(|_, family| keeps(family));
    }

    pub fn get(&self, name: &str) -> Option<&Family> {
        self.0.get(name)
    }

    /// The value of the counter or gauge with just these labels, in this order.
    pub fn value(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let family = self.get(name)?;
        family.places.get(&("", owned(labels))).map(|&place| family.samples[place].value)
    }
}

impl Family {
    /// Adds a sample, or replaces the value of the one with this suffix and these labels.
    pub fn set(&mut self, suffix: &'static str, labels: Labels, value: f64) {
        let place = *self.places.entry((suffix, labels.clone())).or_insert(self.samples.len());
        match self.samples.get_mut(place) {
            Some(sample) => sample.value = value,
            None => self.samples.push(Sample { suffix, labels, value }),
        }
    }

    /// In the order in which they were added.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }
}

impl Sample {
    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

pub(super) fn owned(labels: &[(&str, &str)]) -> Labels {
    labels.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}
