//! The `prometheus` filter and output.

use std::sync::Arc;

use skidway_fluentd_base::{Destination, Nested, OutputPlugin, Raw, context};
use skidway_options::{Options, Reported, options};
use skidway_plugin::metrics::Kind;
use skidway_plugin::{Build, ERROR_LABEL, Filter, FilterContext, FilterPlugin, Level, Log, Result};
use skidway_record::{Batch, Fields, Store, Value};

use super::metric::{Metric, MetricOptions};
use super::registry::{self, Shared};
use super::{MAX_VALUE_SIZE, labels};
use crate::series::{LIMIT, LabelSet, Limit, Refusals, now};

pub const FILTER: FilterPlugin = FilterPlugin {
    name: "prometheus",
    help: "Keeps metrics of the records that pass, for the `prometheus` input to serve.",
    options: &[InstrumentOptions::TABLE, LIMIT],
    build,
};

pub const OUTPUT: OutputPlugin = OutputPlugin {
    name: "prometheus",
    help: "Keeps metrics of the records, for the `prometheus` input to serve. The records go no further.",
    options: FILTER.options,
    build: |context| build(context).map(Destination::consumer),
};

options! {
    struct InstrumentOptions {
        /// Labels for all its metrics. A value is a record accessor, or text that may hold `${tag}`,
        /// `${tag_parts[N]}`, `${tag_prefix[N]}`, `${tag_suffix[N]}`, `${hostname}`, `${worker_id}` and `${KEY}`.
        "<labels>" => labels: Option<Raw>,
        /// A metric.
        "<metric>" => metrics: Vec<Nested<MetricOptions>>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let (options, limit) = (build.options::<InstrumentOptions>(), build.options::<Limit>());
    let (options, Limit { max_series }) = (options?, limit?);
    let labels = labels::of_plugin(build, options.labels.as_ref())?;
    let metrics: Vec<_> =
        options.metrics.into_iter().map(|it| Metric::new(build, it, labels.clone(), max_series)).collect();
    Ok(Box::new(Instrument {
        metrics: metrics.into_iter().collect::<Result<_, _>>()?,
        running: Vec::new(),
        is_in_error_label: &*context(build).label == ERROR_LABEL,
        refusals: Refusals::new(&build.instance.log),
        log: build.instance.log.clone(),
    }))
}

struct Instrument {
    metrics: Vec<Metric>,
    /// For each metric, from the start on.
    running: Vec<(Arc<Shared>, LabelSet)>,
    is_in_error_label: bool,
    refusals: Refusals,
    log: Log,
}

fn sample(metric: &Metric, store: &Store, body: Fields) -> Result<Option<f64>, &'static str> {
    let Some(key) = &metric.key else { return Ok(Some(1.0)) };
    let kind = metric.declaration.definition.kind;
    match key.get(store, body) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Bool(false)) if kind != Kind::Counter => Ok(None),
        Some(Value::Str(_)) => Err("its `key` holds a string; `types` in <parse> makes a number of it"),
        Some(value) => match value.as_f64().filter(|number| number.is_finite() || kind == Kind::Gauge) {
            Some(..0.0) if kind == Kind::Counter => Err("a counter can't go down"),
            Some(number) => Ok(Some(number)),
            None => Err("its `key` holds no number"),
        },
    }
}

impl Filter for Instrument {
    fn start(&mut self) -> Result<()> {
        for metric in &self.metrics {
            let shared = registry::register(&metric.declaration);
            for initial in &metric.initial {
                let mut labels = LabelSet::new(initial.iter().map(|label| label.0.clone()).collect(), MAX_VALUE_SIZE);
                labels.fill(|index, out| out.extend_from_slice(initial[index].1.as_bytes()));
                shared.tally.lock().find_or_make(&labels, now());
            }
            let names = metric.labels.iter().map(|label| label.name.clone()).collect();
            self.running.push((shared, LabelSet::new(names, MAX_VALUE_SIZE)));
        }
        Ok(())
    }

    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let (Batch { tag, store, records, .. }, now, mut failed) = (&*batch, now(), None);
        for (metric, (shared, labels)) in self.metrics.iter().zip(&mut self.running) {
            let (mut tally, name) = (shared.tally.lock(), &metric.declaration.definition.name);
            for record in records {
                match sample(metric, store, record.body) {
                    Ok(Some(value)) => {
                        labels.fill(|index, out| metric.labels[index].write(out, tag, store, record.body, &self.log));
                        tally.add(labels, value, now, &self.refusals);
                    }
                    Ok(None) => {}
                    Err(why) => {
                        self.log
                            .sparingly(Level::Warn, format_args!("a record of {tag} gives {name} no sample: {why}"));
                        let copies = || Batch { label: Some(ERROR_LABEL.into()), ..batch.sibling() };
                        failed.get_or_insert_with(copies).import(store, *record);
                    }
                }
            }
        }
        context.retagged.extend(failed.filter(|_| !self.is_in_error_label));
    }

    fn close(&mut self) {
        self.running.clear();
    }
}
