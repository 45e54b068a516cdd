//! The inputs that tell of the pipeline. Each reads it when a scrape comes.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use skidway_fluentd_base::{Bool, Raw};
use skidway_options::{Options, Reported, options};
use skidway_plugin::metrics::{Kind, Labels, Snapshot};
use skidway_plugin::{Build, Input, InputContext, InputPlugin, Result};
use skidway_watch::{Backlog, Count, Role, Stage, View};

use super::labels;
use super::registry::{self, Monitor};
use crate::page::Page;

pub const STATUS: InputPlugin = InputPlugin {
    name: "prometheus_monitor",
    help: "Adds each output's backlog and retries to what the `prometheus` input serves, as `fluentd_status_*`.",
    options: &[MonitorOptions::TABLE],
    build: |build| monitor(build, |page, _, labels| add_status(page, labels)),
};

pub const OUTPUTS: InputPlugin = InputPlugin {
    name: "prometheus_output_monitor",
    help: "Adds each output's backlog and counts to what the `prometheus` input serves, as `fluentd_output_status_*`.",
    options: &[MonitorOptions::TABLE, OutputMonitorOptions::TABLE],
    build: |build| {
        let OutputMonitorOptions { are_all_gauges } = build.options()?;
        let totals = if are_all_gauges.0 { Kind::Gauge } else { Kind::Counter };
        monitor(build, move |page, _, labels| add_outputs(page, labels, totals))
    },
};

pub const TAIL: InputPlugin = InputPlugin {
    name: "prometheus_tail_monitor",
    help: "Adds each tailed file's position to what the `prometheus` input serves, as `fluentd_tail_file_*`.",
    options: &[MonitorOptions::TABLE],
    build: |build| monitor(build, add_files),
};

options! {
    struct MonitorOptions {
        /// Labels for all its metrics. A value may hold `${hostname}` and `${worker_id}`.
        "<labels>" => labels: Option<Raw>,
    }
    no_effect: ["interval"],
}

options! {
    struct OutputMonitorOptions {
        /// With `false`, the numbers that only grow are counters.
        "gauge_all" => are_all_gauges: Bool = "true",
    }
}

fn monitor(
    build: &mut Build<'_>,
    add: impl Fn(&mut Page, &Snapshot, &Labels) + Send + Sync + 'static,
) -> Result<Box<dyn Input>, Reported> {
    let MonitorOptions { labels: section } = build.options()?;
    let labels = labels::of_plugin(build, section.as_ref())?.into_iter().map(|label| match label.fixed_value() {
        Some(value) => Ok((label.name, value)),
        None => Err(build.error(&label.place, "a monitor has no records, so its labels take no record accessor")),
    });
    let labels = labels.collect::<Result<Labels, _>>()?;
    Ok(Box::new(Monitoring(Arc::new(move |page, snapshot| add(page, snapshot, &labels)))))
}

struct Monitoring(Arc<Monitor>);

impl Input for Monitoring {
    fn start(&mut self) -> Result<()> {
        registry::add_monitor(&self.0);
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let (wake, stopped) = std::sync::mpsc::channel();
        context.stop.on_request(move || _ = wake.send(()));
        Ok(stopped.recv()?)
    }
}

/// The monitor's own labels give way to these.
fn with(labels: &Labels, more: &[(&str, &str)]) -> Labels {
    let own = labels.iter().filter(|(name, _)| more.iter().all(|(other, _)| name != other)).cloned();
    own.chain(more.iter().map(|&(name, value)| (name.into(), value.into()))).collect()
}

struct Output<'a> {
    stage: &'a Stage,
    /// `None` for one that has no buffer, such as `rewrite_tag_filter`.
    backlog: Option<Backlog>,
}

type Reading = fn(&Output<'_>) -> Option<f64>;

impl Output<'_> {
    fn all(view: &View) -> Vec<Output<'_>> {
        let stages = view.named_stages().filter(|stage| matches!(stage.role, Role::Output | Role::Consumer));
        stages.map(|stage| Output { stage, backlog: stage.backlog() }).collect()
    }

    fn count(&self, count: Count) -> Option<f64> {
        Some(self.stage.get(count) as f64)
    }

    fn buffer(&self, read: fn(&Backlog) -> f64) -> Option<f64> {
        self.backlog.as_ref().map(read)
    }

    fn buffer_or_zero(&self, read: fn(&Backlog) -> f64) -> Option<f64> {
        self.buffer(read).or(Some(0.0))
    }
}

const QUEUE_LENGTH: Reading = |it| it.buffer(|it| it.as_fluentd().queue_length as f64);
const TOTAL_BYTES: Reading = |it| it.buffer(|it| it.as_fluentd().total_bytes as f64);
const QUEUE_BYTES: Reading = |it| it.buffer(|it| it.as_fluentd().queue_bytes as f64);
const RETRIES: Reading = |it| it.count(Count::Retries);
/// A backlog is not kept by time key.
const TIMEKEY: Reading = |_| None;

#[rustfmt::skip]
const STATUS_METRICS: [(&str, &str, Reading); 5] = [
    ("buffer_newest_timekey", "Newest timekey in buffer.", TIMEKEY),
    ("buffer_oldest_timekey", "Oldest timekey in buffer.", TIMEKEY),
    ("buffer_queue_length", "Current buffer queue length.", QUEUE_LENGTH),
    ("buffer_total_bytes", "Current total size of queued buffers.", TOTAL_BYTES),
    ("retry_count", "Current retry counts.", RETRIES),
];

/// Each with whether `gauge_all false` makes a counter of it.
#[rustfmt::skip]
const OUTPUT_METRICS: [(&str, &str, bool, Reading); 18] = [
    ("buffer_total_bytes", "Current total size of stage and queue buffers.", false, TOTAL_BYTES),
    ("buffer_stage_length", "Current length of stage buffers.", false,
        |it| it.buffer(|it| it.as_fluentd().stage_length as f64)),
    ("buffer_stage_byte_size", "Current total size of stage buffers.", false,
        |it| it.buffer(|it| it.as_fluentd().stage_bytes as f64)),
    ("buffer_queue_length", "Current length of queue buffers.", false, QUEUE_LENGTH),
    ("buffer_queue_byte_size", "Current total size of queue buffers.", false, QUEUE_BYTES),
    // The plugin's earlier name for it, which the dashboard of Fluentd's Helm chart asks for.
    ("queue_byte_size", "Current total size of queue buffers.", false, QUEUE_BYTES),
    ("buffer_available_space_ratio", "Ratio of available space in buffer.", false,
        |it| it.buffer(Backlog::free_percent)),
    ("buffer_newest_timekey", "Newest timekey in buffer.", false, TIMEKEY),
    ("buffer_oldest_timekey", "Oldest timekey in buffer.", false, TIMEKEY),
    ("retry_count", "Current retry counts.", true, RETRIES),
    ("num_errors", "Current number of errors.", true, RETRIES),
    ("emit_count", "Current emit counts.", true, |it| it.count(Count::Batches)),
    ("emit_records", "Current emit records.", true, |it| it.count(Count::Records)),
    ("write_count", "Current write counts.", true, |it| it.count(Count::Sends)),
    ("rollback_count", "Current rollback counts.", false, RETRIES),
    ("flush_time_count", "Total flush time.", true, |it| it.buffer_or_zero(|it| it.send_time.as_millis() as f64)),
    ("slow_flush_count", "Current slow flush counts.", true, |it| it.buffer_or_zero(|it| it.slow_sends as f64)),
    ("retry_wait", "Current retry wait", false, |it| it.buffer_or_zero(retry_wait)),
];

/// From the first failure to the next try.
fn retry_wait(backlog: &Backlog) -> f64 {
    let wait = backlog.failure.as_ref().and_then(|failure| failure.next_try.duration_since(failure.since).ok());
    wait.unwrap_or_default().as_secs_f64()
}

fn add(page: &mut Page, name: &str, help: &str, kind: Kind, samples: impl Iterator<Item = (Labels, Option<f64>)>) {
    if let Some(family) = page.family(name, help, kind) {
        samples.for_each(|(labels, value)| value.into_iter().for_each(|value| family.set("", labels.clone(), value)));
    }
}

fn add_status(page: &mut Page, labels: &Labels) {
    let view = View::current();
    let outputs = Output::all(&view);
    for (name, help, read) in STATUS_METRICS {
        let samples = outputs.iter().map(|output @ Output { stage, .. }| {
            let own = [("plugin_id", &*stage.name), ("plugin_category", "output"), ("type", &stage.plugin)];
            (with(labels, &own), read(output))
        });
        add(page, &format!("fluentd_status_{name}"), help, Kind::Gauge, samples);
    }
}

fn add_outputs(page: &mut Page, labels: &Labels, totals: Kind) {
    let view = View::current();
    let outputs = Output::all(&view);
    for (name, help, is_total, read) in OUTPUT_METRICS {
        let samples = outputs.iter().map(|output @ Output { stage, .. }| {
            (with(labels, &[("plugin_id", &stage.name), ("type", &stage.plugin)]), read(output))
        });
        add(page, &format!("fluentd_output_status_{name}"), help, if is_total { totals } else { Kind::Gauge }, samples);
    }
}

/// `tail` tells how much of each path is unread, and its counts for all of them.
fn add_files(page: &mut Page, snapshot: &Snapshot, labels: &Labels) {
    const METRICS: [(&str, &str); 6] = [
        ("position", "Current position of file."),
        ("inode", "Current inode of file."),
        ("closed", "Number of files closed."),
        ("opened", "Number of files opened."),
        ("rotated", "Number of files rotated."),
        ("throttled", "Number of times files got throttled."),
    ];
    let unread = snapshot.get("skidway_input_file_behind_bytes").into_iter().flat_map(|family| family.samples());
    let files = unread.filter_map(|unread| {
        let (input, path) = (unread.label("name")?, unread.label("path")?);
        let file = std::fs::metadata(path).ok();
        let position = file.as_ref().map(|file| (file.len() as f64 - unread.value).max(0.0));
        let count = |what| snapshot.value(&format!("fluentbit_input_files_{what}_total"), &[("name", input)]);
        let values =
            [position, file.map(|file| file.ino() as f64), count("closed"), count("opened"), count("rotated"), None];
        Some((with(labels, &[("plugin_id", input), ("type", "tail"), ("path", path)]), values))
    });
    let files: Vec<_> = files.collect();
    for (index, (name, help)) in METRICS.into_iter().enumerate() {
        let samples = files.iter().map(|(labels, values)| (labels.clone(), values[index]));
        add(page, &format!("fluentd_tail_file_{name}"), help, Kind::Gauge, samples);
    }
}
