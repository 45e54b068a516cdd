//! What each source of metrics has last sent.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use ring::digest::{SHA256, digest};
use skidway_otlp::Message;
use skidway_otlp::schema::{metrics_request, resource_metrics, scope, scope_metrics};
use skidway_plugin::metrics::Labels;
use skidway_record::Tag;
use skidway_watch::{Stage, View};

use crate::fluent_bit::decode;
use crate::page::Page;
use crate::series::Refusals;

/// A source that is no running plugin is taken to be gone after this long a silence.
const MAX_SILENCE: Duration = Duration::from_secs(300);
const SWEEP_PERIOD: Duration = Duration::from_secs(1);
const MAX_KEY_SIZE: usize = 128;
/// What a report takes beside its metrics and its tag.
const REPORT_SIZE: usize = 2 * MAX_KEY_SIZE;
const BYTES_PER_SERIES: usize = 256;
const MIN_BYTES: usize = 1 << 20;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Source {
    tag: Tag,
    resource: Box<[u8]>,
    scope: Box<[u8]>,
}

/// A sender chooses the size of its resource and scope.
fn key(bytes: &[u8]) -> Box<[u8]> {
    if bytes.len() <= MAX_KEY_SIZE { bytes.into() } else { digest(&SHA256, bytes).as_ref().into() }
}

struct Report {
    /// A `ScopeMetrics`.
    metrics: Arc<[u8]>,
    samples: usize,
    /// What it takes here or on the page, whichever is more.
    bytes: usize,
    came: Instant,
    /// The plugin of this process that it is from, which lasts until a reload.
    maker: Option<Weak<Stage>>,
}

impl Report {
    /// `None` for another process's.
    fn maker_runs(&self) -> Option<bool> {
        self.maker.as_ref().map(|maker| maker.strong_count() > 0)
    }
}

pub struct Limit {
    pub max_series: usize,
    pub refusals: Refusals,
}

#[derive(Default)]
pub struct Latest {
    reports: BTreeMap<Source, Report>,
    samples: usize,
    bytes: usize,
    last_sweep: Option<Instant>,
}

impl Latest {
    pub fn take(&mut self, tag: &Tag, request: Message<'_>, limit: &Limit, view: &View, now: Instant) {
        self.forget_silent(now);
        // One request may have several parts from one source. Messages set end to end are their sum.
        let mut parts: BTreeMap<Source, Vec<u8>> = BTreeMap::new();
        for of_resource in request.messages(metrics_request::RESOURCES) {
            let resource = key(of_resource.bytes(resource_metrics::RESOURCE));
            for of_scope in of_resource.messages(resource_metrics::SCOPES) {
                let scope = key(of_scope.bytes(scope_metrics::SCOPE));
                let source = Source { tag: tag.clone(), resource: resource.clone(), scope };
                parts.entry(source).or_default().extend_from_slice(of_scope.0);
            }
        }
        for (source, metrics) in parts {
            let name = Message(&metrics).message(scope_metrics::SCOPE).unwrap_or_default().bytes(scope::NAME);
            let maker = view.stages.iter().find(|stage| source.resource.is_empty() && stage.name.as_bytes() == name);
            let lines: Vec<_> = Message(&metrics).messages(scope_metrics::METRICS).flat_map(decode::lines).collect();
            let on_page: usize = lines.iter().map(|(count, size)| count * size).sum();
            let report = Report {
                samples: lines.iter().map(|(count, _)| count).sum(),
                bytes: on_page.max(metrics.len() + tag.len() + REPORT_SIZE),
                maker: maker.map(Arc::downgrade),
                metrics: metrics.into(),
                came: now,
            };
            self.replace(source, report, limit);
        }
    }

    fn replace(&mut self, source: Source, report: Report, Limit { max_series, refusals }: &Limit) {
        if let Some(old) = self.reports.remove(&source) {
            (self.samples, self.bytes) = (self.samples - old.samples, self.bytes - old.bytes);
        }
        let (samples, bytes) = (self.samples + report.samples, self.bytes + report.bytes);
        let (tag, max_bytes) = (&source.tag, max_series.saturating_mul(BYTES_PER_SERIES).max(MIN_BYTES));
        if samples > *max_series || bytes > max_bytes {
            let limit =
                if samples > *max_series { format!("{max_series} series") } else { format!("{max_bytes} bytes") };
            refusals.note(
                report.samples,
                format_args!("metrics with the tag {tag} pass the limit of {limit} (max_series)"),
            );
        } else if report.samples > 0 {
            (self.samples, self.bytes) = (samples, bytes);
            self.reports.insert(source, report);
        }
    }

    fn forget_silent(&mut self, now: Instant) {
        if self.last_sweep.is_none_or(|then| now.duration_since(then) > SWEEP_PERIOD) {
            self.reports.retain(|_, it| it.maker_runs() == Some(true) || now.duration_since(it.came) < MAX_SILENCE);
            self.samples = self.reports.values().map(|report| report.samples).sum();
            self.bytes = self.reports.values().map(|report| report.bytes).sum();
            self.last_sweep = Some(now);
        }
    }

    /// For [`text`], which then needs no lock.
    pub fn scopes(&mut self, now: Instant) -> Vec<Arc<[u8]>> {
        self.forget_silent(now);
        // The last of two equal series counts, and a reload may have given a plugin another name or tag.
        let mut reports: Vec<_> = self.reports.values().collect();
        reports.sort_by_cached_key(|report| report.maker_runs() != Some(false));
        reports.into_iter().map(|report| report.metrics.clone()).collect()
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
