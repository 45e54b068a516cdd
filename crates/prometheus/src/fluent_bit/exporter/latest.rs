//! What each source of metrics has last sent.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use skidway_otlp::Message;
use skidway_otlp::schema::{metrics_request, resource_metrics, scope_metrics};
use skidway_plugin::metrics::Labels;
use skidway_record::Tag;

use crate::fluent_bit::decode;
use crate::page::Page;
use crate::series::Refusals;

/// A source with a resource is another process, which is taken to be gone after this long a silence.
const MAX_SILENCE: Duration = Duration::from_secs(300);
const SWEEP_PERIOD: Duration = Duration::from_secs(1);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    tag: Tag,
    resource: Box<[u8]>,
    scope: Box<[u8]>,
}

struct Report {
    /// A `ScopeMetrics`.
    metrics: Arc<[u8]>,
    samples: usize,
    came: Instant,
}

pub struct Latest {
    reports: BTreeMap<Source, Report>,
    samples: usize,
    max_samples: usize,
    last_sweep: Instant,
    refusals: Refusals,
}

impl Latest {
    pub fn new(max_samples: usize, refusals: Refusals) -> Latest {
        Latest { reports: BTreeMap::new(), samples: 0, max_samples, last_sweep: Instant::now(), refusals }
    }

    pub fn take(&mut self, tag: &Tag, request: Message<'_>, now: Instant) {
        self.forget_silent(now);
        // One request may have several parts from one source. Messages set end to end are their sum.
        let mut parts: BTreeMap<Source, Vec<u8>> = BTreeMap::new();
        for of_resource in request.messages(metrics_request::RESOURCES) {
            let resource = of_resource.bytes(resource_metrics::RESOURCE);
            for of_scope in of_resource.messages(resource_metrics::SCOPES) {
                let scope = of_scope.bytes(scope_metrics::SCOPE).into();
                let source = Source { tag: tag.clone(), resource: resource.into(), scope };
                parts.entry(source).or_default().extend_from_slice(of_scope.0);
            }
        }
        parts.into_iter().for_each(|(source, metrics)| self.replace(source, metrics.into(), now));
    }

    fn replace(&mut self, source: Source, metrics: Arc<[u8]>, came: Instant) {
        self.samples -= self.reports.remove(&source).map_or(0, |old| old.samples);
        let samples = Message(&metrics).messages(scope_metrics::METRICS).map(decode::sample_count).sum();
        if self.samples + samples > self.max_samples {
            let (tag, limit) = (&source.tag, self.max_samples);
            self.refusals.note(
                samples,
                format_args!("metrics with the tag {tag} pass the limit of {limit} series (max_series)"),
            );
        } else if samples > 0 {
            self.samples += samples;
            self.reports.insert(source, Report { metrics, samples, came });
        }
    }

    fn forget_silent(&mut self, now: Instant) {
        if now.duration_since(self.last_sweep) > SWEEP_PERIOD {
            self.reports.retain(|source, it| source.resource.is_empty() || now.duration_since(it.came) < MAX_SILENCE);
            (self.samples, self.last_sweep) = (self.reports.values().map(|report| report.samples).sum(), now);
        }
    }

    /// For [`text`], which then needs no lock.
    pub fn scopes(&mut self, now: Instant) -> Vec<Arc<[u8]>> {
        self.forget_silent(now);
        self.reports.values().map(|report| report.metrics.clone()).collect()
    }
}

pub fn text(scopes: &[Arc<[u8]>], labels: &Labels, shows_times: bool) -> String {
    let (mut page, mut times) = (Page::default(), HashMap::new());
    for metric in scopes.iter().flat_map(|scope| Message(scope).messages(scope_metrics::METRICS)) {
        if let Some((name, nanos)) = decode::add_metric(&mut page, metric, labels) {
            let latest: &mut u64 = times.entry(name).or_default();
            *latest = (nanos / 1_000_000).max(*latest);
        }
    }
    page.as_fluent_bit(|name| times.get(name).copied().filter(|millis| shows_times && *millis > 0))
}
