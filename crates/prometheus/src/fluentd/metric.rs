//! One `<metric>` of a filter or an output.

use std::collections::HashMap;

use skidway_fluentd_base::{Bool, Nested, Raw, RecordKey};
use skidway_options::{OptionValue, Place, Reported, choice, options};
use skidway_plugin::Build;
use skidway_plugin::metrics::{Kind, Labels};
use skidway_watch::exposition::metric_name;

use super::labels::{self, Label};
use super::registry::Declaration;
use crate::page::ruby_number;
use crate::series::{DEFAULT_BOUNDS, Definition};

choice! {
    pub enum Type { Counter = "counter", Gauge = "gauge", Summary = "summary", Histogram = "histogram" }
}

options! {
    pub struct MetricOptions {
        /// The metric's name. Several plugins may feed one metric.
        "name" => name: String,
        /// A `counter` adds up its samples, a `gauge` has the last, a `summary` has their sum and count, and a
        /// `histogram` also has buckets.
        "type" => kind: Type,
        /// The metric's help text.
        "desc" => help: String,
        /// The field whose number is the sample. A record without it gives none. Without this, a counter counts
        /// records.
        "key" => key: Option<RecordKey>,
        /// A histogram's upper bounds, rising. Without it, eleven from 0.005 to 10.
        "buckets" => bounds: Option<Bounds>,
        /// Labels beside those of the plugin.
        "<labels>" => labels: Option<Raw>,
        /// Whether its series are there from the start, at 0.
        "initialized" => is_initialized: Bool = "false",
        /// For `initialized`: one series, with a value for each label that comes from records or tags.
        "<initlabels>" => initial_labels: Vec<Raw>,
    }
}

/// Each with the text of its `le` label.
pub struct Bounds(Vec<(f64, String)>);

impl OptionValue for Bounds {
    fn kind() -> String {
        "comma-separated numbers".into()
    }

    fn parse(text: &str) -> Result<Bounds, String> {
        let bound = |text: &str| {
            let number = f64::parse(text).ok().filter(|number| number.is_finite());
            let number = number.ok_or_else(|| format!("`{text}` is not a number"))?;
            // The original takes any three digits for a float, so that queries have `le="10"` but `le="100.0"`.
            let integer = text.parse::<i64>().ok().filter(|_| text.len() < 3 || text.starts_with(['-', '+']));
            Ok((number, integer.map_or_else(|| ruby_number(number), |integer| integer.to_string())))
        };
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let mut bounds = items.map(bound).collect::<Result<Vec<_>, String>>()?;
        bounds.dedup_by_key(|bound| bound.0);
        if bounds.is_sorted_by_key(|bound| bound.0) { Ok(Bounds(bounds)) } else { Err("they must rise".into()) }
    }
}

pub struct Metric {
    pub declaration: Declaration,
    pub key: Option<RecordKey>,
    pub labels: Vec<Label>,
    /// The series that are there from the start.
    pub initial: Vec<Labels>,
}

/// The metrics of the config so far, by name.
#[derive(Default)]
struct Declared(HashMap<String, (Declaration, Place)>);

impl Metric {
    pub fn new(
        build: &mut Build<'_>,
        Nested { value: options, section }: Nested<MetricOptions>,
        mut labels: Vec<Label>,
        max_series: usize,
    ) -> Result<Metric, Reported> {
        labels::merge(&mut labels, labels::read(build, options.labels.as_ref())?);
        let declaration = options.declaration(&labels, max_series).map_err(|why| build.error(&section.place, why))?;
        let initial = match options.is_initialized.0 {
            true => initial_series(build, &options.initial_labels, &labels)?,
            false => labels.is_empty().then(Labels::new).into_iter().collect(),
        };
        let Definition { kind, help, .. } = declaration.definition.clone();
        let first = build.definitions::<Declared>().0.entry(options.name.clone());
        let (declaration, place) = first.or_insert((declaration, section.place.clone())).clone();
        if (kind, &help) != (declaration.definition.kind, &declaration.definition.help) {
            let message = format!("the metric {} has another `type` or `desc` at {place}", options.name);
            return Err(build.error(&section.place, message));
        }
        Ok(Metric { declaration, key: options.key, labels, initial })
    }
}

impl MetricOptions {
    fn declaration(&self, labels: &[Label], max_series: usize) -> Result<Declaration, String> {
        let (kind, reserved) = match self.kind {
            Type::Counter => (Kind::Counter, ""),
            Type::Gauge => (Kind::Gauge, ""),
            Type::Summary => (Kind::Summary, "quantile"),
            Type::Histogram => (Kind::Histogram, "le"),
        };
        let (name, label_names) = (self.name.clone(), labels.iter().map(|label| label.name.clone()).collect());
        if metric_name(&name) != name {
            return Err(format!(
                "`{name}` is no name for a metric: use letters, digits, `_` and `:`, but no digit first"
            ));
        } else if self.key.is_none() && kind != Kind::Counter {
            return Err(format!("the metric {name} needs `key`, as it is no counter"));
        } else if labels.iter().any(|label| label.name == reserved) {
            return Err(format!("the metric {name} can't have the label `{reserved}`, which its type reserves"));
        }
        let usual = Bounds::parse(DEFAULT_BOUNDS)?;
        let (bounds, bound_texts) = self.bounds.as_ref().unwrap_or(&usual).0.iter().cloned().unzip();
        let definition = Definition { name, help: self.help.clone(), kind, bounds };
        Ok(Declaration { definition, bound_texts, label_names, max_series })
    }
}

fn initial_series(build: &mut Build<'_>, blocks: &[Raw], labels: &[Label]) -> Result<Vec<Labels>, Reported> {
    let blocks: Vec<_> = if blocks.is_empty() { vec![None] } else { blocks.iter().map(Some).collect() };
    let series = |block: Option<&Raw>| {
        let mut series = Labels::new();
        for given in labels::read(build, block)? {
            let name = &given.name;
            if !labels.iter().any(|label| label.name == *name && !label.is_constant()) {
                return Err(build.error(&given.place, format!("no label `{name}` comes from records or tags")));
            } else if !given.is_constant() {
                return Err(build.error(&given.place, format!("`{name}` must be a constant in <initlabels>")));
            }
            series.push((given.name, given.written));
        }
        for label in labels {
            if series.iter().all(|(name, _)| *name != label.name) {
                let value = label.fixed_value().filter(|_| label.is_constant() || !label.written.starts_with("${"));
                let missing = format!("with `initialized`, each <initlabels> must set `{}`", label.name);
                series.push((label.name.clone(), value.ok_or_else(|| build.error(&label.place, missing))?));
            }
        }
        Ok(series)
    };
    blocks.into_iter().map(series).collect()
}
