//! The `metrics_selector` processor.

use skidway_options::{Options, Reported, choice, options};
use skidway_otlp::schema::{gauge, key_value, metric};
use skidway_otlp::{Message, Wire, metrics};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Signal};
use skidway_regex::Regex;

use super::decode::label_value;
use super::{Pair, rewrite_requests};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "metrics_selector",
    help: "Under `metrics`, keeps or drops metrics by their name, or drops series by a label.",
    options: &[SelectorOptions::TABLE],
    build,
};

choice! {
    enum Context { Name = "metric_name", Label = "delete_label_value" }
}

choice! {
    enum Action { Include = "include", Exclude = "exclude" }
}

choice! {
    enum Operation { Prefix = "prefix", Substring = "substring" }
}

options! {
    struct SelectorOptions {
        /// Whether it goes by `metric_name` or by `label`.
        "context" => context: Context = "metric_name",
        /// A part of a name, or a regular expression between slashes.
        "metric_name" => name: Option<String>,
        /// Where in a name that part must stand.
        "operation_type" => operation: Operation = "prefix",
        /// Whether the metrics with such a name are the ones to keep or to drop.
        "action" => action: Action = "include",
        /// The series with this label and value are dropped.
        "label" => label: Option<Pair>,
    }
}

enum Selector {
    Names(Pattern, Action),
    WithoutLabel(Pair),
}

enum Pattern {
    Prefix(String),
    Substring(String),
    Regex(Regex),
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let SelectorOptions { context, name, operation, action, label } = build.options()?;
    let mut missing = |key| build.error_at("context", format!("{} needs `{key}`", build.section.name));
    if context == Context::Label {
        return Ok(Box::new(Selector::WithoutLabel(label.ok_or_else(|| missing("label"))?)));
    }
    let name = name.ok_or_else(|| missing("metric_name"))?;
    let pattern = match operation {
        _ if name.starts_with('/') && name.ends_with('/') => Pattern::Regex(
            Regex::from_config(&name)
                .map_err(|why| build.error_at("metric_name", format!("bad `metric_name`: {why}")))?,
        ),
        Operation::Prefix => Pattern::Prefix(name),
        Operation::Substring => Pattern::Substring(name),
    };
    Ok(Box::new(Selector::Names(pattern, action)))
}

impl Selector {
    fn keeps_metric(&self, metric: Message<'_>) -> bool {
        let (Selector::Names(pattern, action), name) = (self, metric.bytes(metric::NAME)) else { return true };
        let matches = match pattern {
            Pattern::Prefix(start) => name.starts_with(start.as_bytes()),
            Pattern::Substring(part) => String::from_utf8_lossy(name).contains(part),
            Pattern::Regex(regex) => regex.is_match(name).unwrap_or(false),
        };
        matches == (*action == Action::Include)
    }

    fn drops_label(&self, entry: Message<'_>) -> bool {
        let Selector::WithoutLabel(Pair(name, value)) = self else { return false };
        entry.bytes(key_value::KEY) == name.as_bytes() && label_value(entry) == *value
    }
}

impl Filter for Selector {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        rewrite_requests(batch, |writer, request| {
            metrics::rewrite(writer, request, &|metric| self.keeps_metric(metric), &|writer, point, attributes| {
                if !point.messages(attributes).any(|entry| self.drops_label(entry)) {
                    writer.field(gauge::POINTS, Wire::Bytes(point.0));
                }
            });
        });
    }

    fn takes(&self, signal: Signal) -> bool {
        signal == Signal::Metrics
    }
}
