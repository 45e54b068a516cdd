//! The `log_to_metrics` filter.

use std::io::Write;
use std::time::{Duration, Instant};

use skidway_options::{Located, OptionValue, Options, Reported, choice, options};
use skidway_plugin::metrics::Kind;
use skidway_plugin::{Ack, Build, Filter, FilterContext, FilterPlugin, Instance, Level, ROOT_LABEL, Release};
use skidway_record::number::write_integer;
use skidway_record::{Batch, Record, Store, Tag, Value};
use skidway_regex::Regex;
use skidway_select::{Accessor, Condition, Step, Test, leading};

use super::{Pair, batch_of, encode};
use crate::series::{DEFAULT_BOUNDS, Definition, LIMIT, LabelSet, Limit, Refusals, Tally, now};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "log_to_metrics",
    help: "Keeps a counter, gauge or histogram of the records that pass, and gives it under a tag of its own.",
    options: &[MetricOptions::TABLE, LIMIT],
    build,
};

const KUBERNETES_LABELS: [&str; 5] = ["namespace_name", "pod_name", "container_name", "docker_id", "pod_id"];
/// Where Fluent Bit cuts them.
const MAX_VALUE_SIZE: usize = 251;
/// Without an interval, the changes of this long a time are given together.
const MIN_PAUSE: Duration = Duration::from_millis(100);

choice! {
    enum Mode { Counter = "counter", Gauge = "gauge", Histogram = "histogram" }
}

options! {
    struct MetricOptions {
        /// The tag of the metric, for the `match` of an output that takes metrics.
        "tag" => tag: String,
        /// A `counter` counts records. A `gauge` has the last value of `value_field`, and a `histogram` all of them.
        "metric_mode" => mode: Mode = "counter",
        /// The first part of the metric's name.
        "metric_namespace" => namespace: String = "log_metric",
        /// The second part. Without it, the mode.
        "metric_subsystem" => subsystem: Option<String>,
        /// The last part.
        "metric_name" => name: String = "a",
        /// The metric's help text.
        "metric_description" => help: String,
        /// The field that has the sample: a number, or a string that starts with one.
        "value_field" => value: Option<Accessor>,
        /// An upper bound of a histogram. Without any, eleven from 0.005 to 10.
        "bucket" => bounds: Vec<f64>,
        /// A field that becomes a label of the same name.
        "label_field" => label_fields: Vec<Located<String>>,
        /// The name of a label, and the key or record accessor of its value.
        "add_label" => labels: Vec<Located<Pair<Accessor>>>,
        /// Whether to add the labels `namespace_name`, `pod_name`, `container_name`, `docker_id` and `pod_id`, from
        /// the fields of the kubernetes filter.
        "kubernetes_mode" => kubernetes: bool = "false",
        /// Takes only the records whose KEY is a string that matches. Rules are tried in order, and the first `regex`
        /// decides.
        "regex" => taking: Vec<Located<Rule>>,
        /// Leaves out the records whose KEY is a string that matches.
        "exclude" => leaving: Vec<Located<Rule>>,
        /// Whether all records end here, also those that the rules leave out.
        "discard_logs" => discards: bool = "false",
        /// How many seconds after a change the metric is given. It is at least 0.1, and at least a second for each
        /// megabyte of the metric.
        "flush_interval_sec" => seconds: u32 = "0",
        /// Nanoseconds to add to that.
        "flush_interval_nsec" => nanos: u64 = "0",
    }
    no_effect: ["emitter_mem_buf_limit", "emitter_name"],
    last_wins: true,
}

struct Rule(Condition);

impl OptionValue for Rule {
    fn kind() -> String {
        "KEY REGEX".into()
    }

    fn parse(text: &str) -> Result<Rule, String> {
        let (key, regex) = text.split_once(' ').ok_or("it takes a key, a space and a regular expression")?;
        let regex = Regex::from_config(regex).map_err(|error| error.to_string())?;
        Ok(Rule(Condition::field(Accessor::parse(key)?, Test::StringMatches(regex))))
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let (options, limit) = (build.options::<MetricOptions>(), build.options::<Limit>());
    let (mut options, limit) = (options?, limit?);
    if options.mode != Mode::Counter && options.value.is_none() {
        return Err(build.error_at("metric_mode", "a gauge or a histogram needs `value_field`"));
    }
    let (names, fields) = options.take_labels(build)?.into_iter().unzip();
    Ok(Box::new(LogToMetrics {
        takes: options.take_rules(build),
        tally: Tally::new(options.definition(), limit.max_series),
        value: options.value.filter(|_| options.mode != Mode::Counter),
        labels: LabelSet::new(names, MAX_VALUE_SIZE),
        fields,
        discards: options.discards,
        tag: options.tag.into(),
        interval: (Duration::from_secs(options.seconds.into()) + Duration::from_nanos(options.nanos)).max(MIN_PAUSE),
        last_size: 0,
        due: None,
        refusals: Refusals::new(&build.instance.log),
        instance: build.instance.clone(),
    }))
}

impl MetricOptions {
    fn definition(&self) -> Definition {
        let (kind, mode) = match self.mode {
            Mode::Counter => (Kind::Counter, "counter"),
            Mode::Gauge => (Kind::Gauge, "gauge"),
            Mode::Histogram => (Kind::Histogram, "histogram"),
        };
        let subsystem = self.subsystem.as_deref().filter(|it| !it.is_empty()).unwrap_or(mode);
        let parts = [&self.namespace, subsystem.strip_suffix('_').unwrap_or(subsystem), &self.name];
        let name = parts[usize::from(self.namespace.is_empty())..].join("_");
        let mut bounds = match &self.bounds[..] {
            [] => DEFAULT_BOUNDS.split(',').flat_map(str::parse).collect(),
            bounds => bounds.to_vec(),
        };
        bounds.retain(|bound| bound.is_finite());
        bounds.sort_by(f64::total_cmp);
        bounds.dedup();
        Definition { name, help: self.help.clone(), kind, bounds }
    }

    fn take_labels(&mut self, build: &mut Build<'_>) -> Result<Vec<(String, Accessor)>, Reported> {
        let mut written: Vec<_> = self.labels.drain(..).map(|label| (label.order, label.value)).collect();
        for Located { value: name, place, order } in self.label_fields.drain(..) {
            let field =
                Accessor::parse(&name).map_err(|why| build.error(&place, format!("bad `label_field`: {why}")))?;
            written.push((order, Pair(name, field)));
        }
        written.sort_by_key(|(order, _)| *order);
        let of_pod = |name: &str| (name.to_owned(), Accessor::exact("kubernetes", vec![Step::Key(name.into())]));
        let of_pods = KUBERNETES_LABELS.into_iter().filter(|_| self.kubernetes).map(of_pod);
        Ok(of_pods.chain(written.into_iter().map(|(_, Pair(name, field))| (name, field))).collect())
    }

    fn take_rules(&mut self, build: &mut Build<'_>) -> Condition {
        let deciding = (!self.taking.is_empty()).then(|| self.taking.remove(0));
        let last = deciding.as_ref().map_or(usize::MAX, |rule| rule.order);
        for rule in self.taking.drain(..).chain(self.leaving.extract_if(.., |rule| rule.order > last)) {
            build.diagnostics.warn(&rule.place, "this rule is never tried, as the first `regex` decides");
        }
        let leaving = self.leaving.drain(..).map(|rule| rule.value.0.negated());
        Condition::All(leaving.chain(deciding.map(|rule| rule.value.0)).collect())
    }
}

struct LogToMetrics {
    takes: Condition,
    /// `None` for a counter.
    value: Option<Accessor>,
    fields: Vec<Accessor>,
    labels: LabelSet,
    tally: Tally,
    discards: bool,
    tag: Tag,
    interval: Duration,
    /// Of the last request. All series are written each time, so a large metric is given less often.
    last_size: usize,
    /// Set while there are changes to give.
    due: Option<Instant>,
    refusals: Refusals,
    instance: Instance,
}

impl LogToMetrics {
    /// `Ok(None)` for a record that the rules leave out.
    fn sample(&self, store: &Store, record: &Record) -> Result<Option<f64>, String> {
        if !self.takes.evaluate(store, None, record).map_err(|error| error.to_string())? {
            return Ok(None);
        }
        let Some(field) = &self.value else { return Ok(Some(1.0)) };
        let number = field.get(store, record.body).and_then(|value| match store.str(value) {
            Some(text) => leading::float(text),
            None => value.as_f64(),
        });
        number.filter(|number| number.is_finite()).map(Some).ok_or_else(|| format!("{field} is missing or no number"))
    }
}

fn write_value(out: &mut Vec<u8>, store: &Store, value: Option<Value>) {
    match value {
        Some(Value::Str(text)) => out.extend_from_slice(store.text(text)),
        Some(Value::Int(number)) => write_integer(out, number),
        Some(Value::Uint(number)) => write_integer(out, number),
        Some(Value::Float(number)) => _ = write!(out, "{number:.6}"),
        _ => {}
    }
}

impl Filter for LogToMetrics {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let (store, now) = (&batch.store, now());
        for record in &batch.records {
            match self.sample(store, record) {
                Ok(Some(value)) => {
                    self.labels.fill(|index, out| write_value(out, store, self.fields[index].get(store, record.body)));
                    self.tally.add(&self.labels, value, now, &self.refusals);
                    let pause = self.interval.max(Duration::from_micros(self.last_size as u64));
                    self.due.get_or_insert_with(|| Instant::now() + pause);
                }
                Ok(None) => {}
                Err(why) => self.instance.log.sparingly(Level::Warn, format_args!("a record gives no sample: {why}")),
            }
        }
        if self.discards {
            batch.records.clear();
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.due
    }

    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        if self.due.take_if(|due| !matches!(which, Release::Due(now) if now < *due)).is_none() {
            return Vec::new();
        }
        let request = encode::request(&self.instance.name, |writer| {
            encode::write_metric(writer, &self.tally.definition, self.tally.series(), now());
        });
        self.last_size = request.len();
        vec![(Batch { label: Some(ROOT_LABEL.into()), ..batch_of(&self.tag, &request) }, Ack::none())]
    }
}
