//! The `fluentbit_metrics` input.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use skidway_options::{Options, Reported, options};
use skidway_plugin::metrics::{self, Counter, Family, Labels, Metric};
use skidway_plugin::{Ack, Build, Input, InputContext, InputPlugin, Instance, Result};

use super::{batch_of, encode};
use crate::series::{Definition, Series, now};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "fluentbit_metrics",
    help: "Gives Skidway's own metrics, under Fluent Bit's names, for an output that takes metrics.",
    options: &[OwnMetricsOptions::TABLE],
    build,
};

const SCRAPES: Metric = Metric::new("fluentbit_input_metrics_scrapes_total", "Number of total metrics scrapes");

/// Receivers take a start that moves for a counter that was reset, so it is worked out once.
static START: LazyLock<u64> = LazyLock::new(|| now().saturating_sub(skidway_watch::uptime().as_nanos() as u64));

options! {
    struct OwnMetricsOptions {
        /// How often the metrics are given.
        "scrape_interval" => interval: Duration = "2",
        /// Whether they are also given at the start.
        "scrape_on_start" => on_start: bool = "false",
    }
    last_wins: true,
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let options: OwnMetricsOptions = build.options()?;
    if options.interval.is_zero() {
        return Err(build.error_at("scrape_interval", "`scrape_interval` must be above 0"));
    }
    let scrapes = SCRAPES.counter(&[("name", &build.instance.name)]);
    Ok(Box::new(OwnMetrics { options, scrapes, instance: build.instance.clone() }))
}

struct OwnMetrics {
    options: OwnMetricsOptions,
    scrapes: Counter,
    instance: Instance,
}

impl Input for OwnMetrics {
    fn run(&mut self, context: &InputContext) -> Result<()> {
        let mut pause = if self.options.on_start { Duration::ZERO } else { self.options.interval };
        while !context.stop.wait_until(Instant::now() + pause) {
            self.scrapes.add(1);
            let (snapshot, now) = (metrics::snapshot(), now());
            let request = encode::request(&self.instance.name, |writer| {
                for (definition, series) in snapshot.families().map(as_series) {
                    encode::write_metric(writer, &definition, &series, now);
                }
            });
            context.emit(batch_of(&self.instance.tag, &request), Ack::none());
            pause = self.options.interval;
        }
        Ok(())
    }
}

/// Gathers the samples of each series: a histogram has many.
pub fn as_series(family: &Family) -> (Definition, Vec<Series>) {
    let (mut all, mut places, mut bounds) = (Vec::new(), BTreeMap::new(), Vec::new());
    for sample in family.samples() {
        let bound = sample.label("le").filter(|_| sample.suffix == "_bucket");
        let labels: Labels =
            sample.labels.iter().filter(|(name, _)| bound.is_none() || name != "le").cloned().collect();
        let place = *places.entry(labels).or_insert_with_key(|labels| {
            all.push(Series { labels: Arc::new(labels.clone()), since: *START, ..Series::default() });
            all.len() - 1
        });
        let series = &mut all[place];
        match (bound, sample.suffix) {
            (Some(bound), _) => {
                series.buckets.push((sample.value as u64).saturating_sub(series.buckets.iter().sum()));
                bounds.extend(bound.parse().ok().filter(|bound: &f64| place == 0 && bound.is_finite()));
            }
            (None, "_count") => series.count = sample.value as u64,
            (None, _) => series.value = sample.value,
        }
    }
    (Definition { name: family.name.clone(), help: family.help.clone(), kind: family.kind, bounds }, all)
}
