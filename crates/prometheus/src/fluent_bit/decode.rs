//! OTLP to Prometheus's terms.

use std::collections::HashSet;

use skidway_otlp::schema::{
    buckets, exponential_point, histogram_point, key_value, metric, number_point, quantile, sum, summary_point,
};
use skidway_otlp::{Message, Reader, metrics, values};
use skidway_plugin::metrics::{Family, Kind, Labels};
use skidway_record::{Store, Value, json};
use skidway_watch::exposition::{label_name, metric_name};

use crate::page::{Page, fluent_bit_bound};

/// The flag of a point that only marks the end of its series.
const NO_VALUE: u64 = 1;

/// Adds a metric's points, with the `extra` labels before their own. Gives its name and its latest time.
pub fn add_metric(page: &mut Page, metric: Message<'_>, extra: &Labels) -> Option<(String, u64)> {
    let (form, data) = metrics::data(metric)?;
    let (kind, flags, reserved) = match form {
        metric::SUM if data.integer(sum::IS_MONOTONIC) != 0 => (Kind::Counter, number_point::FLAGS, ""),
        metric::SUM | metric::GAUGE => (Kind::Gauge, number_point::FLAGS, ""),
        metric::SUMMARY => (Kind::Summary, summary_point::FLAGS, "quantile"),
        _ => (Kind::Histogram, histogram_point::FLAGS, "le"),
    };
    let name = metric_name(&String::from_utf8_lossy(metric.bytes(metric::NAME)));
    let family = page.family(&name, &String::from_utf8_lossy(metric.bytes(metric::DESCRIPTION)), kind)?;
    let (attributes, mut latest) = (metrics::attributes_field(form)?, 0);
    for point in metrics::points(data).filter(|point| point.integer(flags) & NO_VALUE == 0) {
        let labels = labels(extra, point.messages(attributes), reserved);
        latest = latest.max(point.integer(number_point::TIME));
        if let Kind::Counter | Kind::Gauge = kind {
            let integer = || point.integer(number_point::INT) as i64 as f64;
            family.set("", labels, point.double(number_point::DOUBLE).unwrap_or_else(integer));
        } else {
            add_distribution(family, form, point, labels);
        }
    }
    Some((name, latest))
}

/// A name that stands twice would spoil the whole scrape, so the last counts.
fn labels<'a>(extra: &Labels, attributes: impl Iterator<Item = Message<'a>>, reserved: &str) -> Labels {
    let own = attributes.map(|entry| (String::from_utf8_lossy(entry.bytes(key_value::KEY)).into(), label_value(entry)));
    let all: Labels = extra.iter().cloned().chain(own).collect();
    let mut seen = HashSet::from([reserved.to_owned(), "__name__".to_owned()]);
    let valid = all.into_iter().rev().map(|(name, value)| (label_name(&name), value));
    let mut labels: Labels = valid.filter(|(name, _)| seen.insert(name.clone())).collect();
    labels.reverse();
    labels
}

/// The value of a `KeyValue`. What is not text is written as JSON.
pub fn label_value(entry: Message<'_>) -> String {
    let mut store = Store::default();
    match values::read(&mut store, entry.message(key_value::VALUE).unwrap_or_default()) {
        Value::Null => String::new(),
        Value::Str(text) | Value::Bin(text) => String::from_utf8_lossy(store.text(text)).into_owned(),
        other => json::to_string(&store, other),
    }
}

fn add_distribution(family: &mut Family, form: u32, point: Message<'_>, labels: Labels) {
    let count = point.integer(histogram_point::COUNT) as f64;
    let with =
        |name: &str, bound| [(name.to_owned(), fluent_bit_bound(bound))].into_iter().chain(labels.clone()).collect();
    if form == metric::SUMMARY {
        for pair in point.messages(summary_point::QUANTILES) {
            let [share, value] = [quantile::QUANTILE, quantile::VALUE].map(|at| pair.double(at).unwrap_or_default());
            family.set("", with("quantile", share), value);
        }
    } else {
        let mut so_far = 0.0;
        for (bound, count) in if form == metric::HISTOGRAM { explicit(point) } else { exponential(point) } {
            so_far += count as f64;
            family.set("_bucket", with("le", bound), so_far);
        }
        family.set("_bucket", with("le", f64::INFINITY), count);
    }
    family.set("_sum", labels.clone(), point.double(histogram_point::SUM).unwrap_or_default());
    family.set("_count", labels, count);
}

/// Each upper bound with the count of its own bucket.
fn explicit(point: Message<'_>) -> Vec<(f64, u64)> {
    let bounds = point.numbers(histogram_point::BOUNDS, Reader::fixed64).map(f64::from_bits);
    bounds.zip(point.numbers(histogram_point::BUCKET_COUNTS, Reader::fixed64)).collect()
}

fn exponential(point: Message<'_>) -> Vec<(f64, u64)> {
    let signed = |zigzag: u64| f64::from((zigzag as u32 >> 1) as i32 ^ -(zigzag as i32 & 1));
    let base = (-signed(point.integer(exponential_point::SCALE))).exp2().exp2();
    let side = |field, bound: &dyn Fn(f64) -> f64| {
        let side = point.message(field).unwrap_or_default();
        let (offset, counts) = (signed(side.integer(buckets::OFFSET)), side.numbers(buckets::COUNTS, Reader::varint));
        counts.zip(0..).map(|(count, index)| (bound(offset + f64::from(index)), count)).collect::<Vec<_>>()
    };
    let negative = side(exponential_point::NEGATIVE, &|index| -base.powf(index));
    let positive = side(exponential_point::POSITIVE, &|index| base.powf(index + 1.0));
    let zero = (
        point.double(exponential_point::ZERO_THRESHOLD).unwrap_or_default(),
        point.integer(exponential_point::ZERO_COUNT),
    );
    negative.into_iter().rev().chain([zero]).chain(positive).collect()
}

/// For each point of a metric, how many lines it comes to at most, and the size of the name and labels on each.
pub fn lines(metric: Message<'_>) -> Vec<(usize, usize)> {
    let Some((form, data)) = metrics::data(metric) else { return Vec::new() };
    let (name, attributes) = (metric.bytes(metric::NAME).len(), metrics::attributes_field(form).unwrap_or_default());
    let size = |point: Message<'_>| name + point.messages(attributes).map(|entry| entry.0.len()).sum::<usize>();
    let count = |point: Message<'_>| match form {
        metric::HISTOGRAM => explicit(point).len() + 3,
        metric::EXPONENTIAL => exponential(point).len() + 3,
        metric::SUMMARY => point.messages(summary_point::QUANTILES).count() + 2,
        _ => 1,
    };
    metrics::points(data).map(|point| (count(point), size(point))).collect()
}
