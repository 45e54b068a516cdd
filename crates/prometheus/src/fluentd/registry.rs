//! The metrics of all plugins, for the `prometheus` input to serve. Each stays for as long as a plugin holds it.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use skidway_plugin::metrics::{self, Kind, Snapshot};

use crate::page::Page;
use crate::series::{Definition, REFUSED, Tally};

static METRICS: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());
static MONITORS: Mutex<Vec<Weak<Monitor>>> = Mutex::new(Vec::new());

/// Adds to the page at each scrape.
pub type Monitor = dyn Fn(&mut Page, &Snapshot) + Send + Sync;

/// The first `<metric>` of a name in a config, which all of that name feed.
#[derive(Clone, PartialEq)]
pub struct Declaration {
    pub definition: Definition,
    /// The bounds as their `le` labels have them.
    pub bound_texts: Vec<String>,
    pub label_names: Vec<String>,
    pub max_series: usize,
}

pub struct Shared {
    declaration: Declaration,
    pub tally: Mutex<Tally>,
}

/// A reload starts new plugins beside the old, so a metric that is declared as before keeps its values.
pub fn register(declaration: &Declaration) -> Arc<Shared> {
    let mut all = METRICS.lock();
    all.retain(|metric| metric.strong_count() > 0);
    all.iter().filter_map(Weak::upgrade).find(|metric| metric.declaration == *declaration).unwrap_or_else(|| {
        let tally = Mutex::new(Tally::new(declaration.definition.clone(), declaration.max_series));
        let metric = Arc::new(Shared { declaration: declaration.clone(), tally });
        all.push(Arc::downgrade(&metric));
        metric
    })
}

pub fn add_monitor(monitor: &Arc<Monitor>) {
    let mut all = MONITORS.lock();
    all.retain(|monitor| monitor.strong_count() > 0);
    all.push(Arc::downgrade(monitor));
}

pub fn text() -> String {
    let (mut page, snapshot, mut names) = (Page::default(), metrics::snapshot(), HashSet::new());
    let mut all: Vec<_> = METRICS.lock().iter().rev().filter_map(Weak::upgrade).collect();
    // During a reload one name may have two declarations.
    all.retain(|metric| names.insert(metric.declaration.definition.name.clone()));
    all.iter().rev().for_each(|metric| metric.add_to(&mut page));
    // Fluentd starts its inputs from the last to the first.
    let monitors: Vec<_> = MONITORS.lock().iter().rev().filter_map(Weak::upgrade).collect();
    monitors.iter().for_each(|monitor| monitor(&mut page, &snapshot));
    let shows_own = |name: &str| name == REFUSED.name || (!monitors.is_empty() && name.starts_with("skidway_"));
    snapshot.families().filter(|family| shows_own(&family.name)).for_each(|family| page.copy(family));
    page.as_fluentd()
}

impl Shared {
    fn add_to(&self, page: &mut Page) {
        let Declaration { definition: Definition { name, help, kind, .. }, bound_texts, .. } = &self.declaration;
        let Some(family) = page.family(name, help, *kind) else { return };
        // Records wait while the lock is held.
        let all = self.tally.lock().series().to_vec();
        for series in all {
            let (labels, mut so_far) = (|| series.labels.to_vec(), 0);
            for (count, bound) in series.buckets.iter().zip(bound_texts.iter().map(String::as_str).chain(["+Inf"])) {
                so_far += count;
                family.set("_bucket", [labels(), vec![("le".into(), bound.into())]].concat(), so_far as f64);
            }
            if let Kind::Histogram | Kind::Summary = kind {
                family.set("_sum", labels(), series.value);
                family.set("_count", labels(), series.count as f64);
            } else {
                family.set("", labels(), series.value);
            }
        }
    }
}
