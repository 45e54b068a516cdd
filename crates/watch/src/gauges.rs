//! The metrics that are worked out only when someone looks.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use skidway_plugin::Reload;
use skidway_plugin::metrics::{Collector, Metric, Snapshot};

use crate::{Backlog, Count, Held, Latency, Role, Stage, View};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

// Fluent Bit calls this and `RELOADS` counters, whose names `promtool` wants to end in `_total`.
pub const UPTIME: Metric = Metric::new("fluentbit_uptime", "Seconds since the process started.");
pub const START_TIME: Metric =
    Metric::new("fluentbit_process_start_time_seconds", "When the process started, in seconds since 1970.");
pub const BUILD_INFO: Metric = Metric::new("fluentbit_build_info", "The version of the program.");
const RELOADS: Metric = Metric::new("fluentbit_hot_reloaded_times", "Reloads that succeeded.");
const FAILED_RELOADS: Metric = Metric::new("skidway_failed_reloads_total", "Reloads that failed, in whole or in part.");

static START: LazyLock<(Instant, SystemTime)> = LazyLock::new(|| (Instant::now(), SystemTime::now()));
static COLLECTOR: LazyLock<Collector> = LazyLock::new(|| Collector::new(collect));

pub(crate) fn begin() {
    LazyLock::force(&START);
    LazyLock::force(&COLLECTOR);
}

/// Since the first pipeline was launched.
pub fn uptime() -> Duration {
    START.0.elapsed()
}

/// The backlogs in Fluent Bit's terms, where records wait with their input.
pub struct Storage<'a> {
    /// Each input, with what waits and what is being sent. Outputs share batches, so the largest backlog counts.
    pub inputs: Vec<(&'a Stage, [Held; 2])>,
    pub outputs: Vec<(&'a Stage, Backlog)>,
    pub memory_chunks: usize,
    pub disk_chunks: usize,
}

impl Storage<'_> {
    pub fn of(view: &View) -> Storage<'_> {
        let outputs: Vec<_> = view.with_role(Role::Output).filter_map(|it| Some((it, it.backlog()?))).collect();
        let backlogs = || outputs.iter().map(|(_, backlog)| backlog);
        let held = |source| {
            let shares = backlogs().filter_map(|backlog| backlog.by_input.get(&source).copied());
            shares.max_by_key(|[waiting, sending]| waiting.bytes + sending.bytes).unwrap_or_default()
        };
        let inputs = view.stages.iter().filter(|stage| stage.role == Role::Input).zip(0..);
        Storage {
            inputs: inputs.filter(|(it, _)| !it.is_internal()).map(|(it, source)| (&**it, held(source))).collect(),
            memory_chunks: backlogs().map(|backlog| (backlog.waiting + backlog.sending).batches).sum(),
            disk_chunks: backlogs().map(Backlog::disk_chunks).sum(),
            outputs,
        }
    }
}

macro_rules! gauges {
    ($snapshot:ident, $labels:expr, $($name:literal $help:literal $value:expr,)*) => {
        $($snapshot.gauge(Metric::new($name, $help), $labels, $value as f64);)*
    };
}

fn collect(snapshot: &mut Snapshot) {
    collect_process(snapshot);
    let view = View::current();
    let Storage { inputs, outputs, memory_chunks, disk_chunks } = Storage::of(&view);
    gauges! { snapshot, &[],
        "fluentbit_storage_chunks" "Chunks in memory and on disk." memory_chunks + disk_chunks,
        "fluentbit_storage_mem_chunks" "Batches that the queues hold in memory." memory_chunks,
        "fluentbit_storage_fs_chunks" "The backlogs on disk, in chunks of 2 MiB." disk_chunks,
        "fluentbit_storage_fs_chunks_up" "Always 0: what is read back counts as in memory." 0,
        "fluentbit_storage_fs_chunks_down" "The backlogs on disk, in chunks of 2 MiB." disk_chunks,
    }
    inputs.iter().for_each(|&(input, held)| collect_input(snapshot, input, held));
    let sources: Vec<_> = view.stages.iter().filter(|stage| stage.role == Role::Input).collect();
    for (output, backlog) in &outputs {
        collect_output(snapshot, output, backlog);
        let mut by_name = BTreeMap::<&str, Latency>::new();
        for (&source, latency) in &backlog.latencies {
            let input = sources.get(source as usize).map_or("", |input| input.name.as_str());
            by_name.entry(input).or_default().add(latency);
        }
        by_name.iter().for_each(|(input, latency)| latency.collect(snapshot, input, &output.name));
    }
}

fn collect_process(snapshot: &mut Snapshot) {
    let (system, reloads) = (rustix::system::uname(), Reload::status());
    let host = ("hostname", &*system.nodename().to_string_lossy());
    let started = START.1.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs() as f64;
    snapshot.gauge(UPTIME, &[host], uptime().as_secs() as f64);
    snapshot.gauge(START_TIME, &[host], started);
    snapshot.gauge(BUILD_INFO, &[host, ("version", VERSION), ("os", std::env::consts::OS)], started);
    snapshot.gauge(RELOADS, &[host], reloads.count as f64);
    snapshot.counter(FAILED_RELOADS, &[], reloads.failures as f64);
}

fn collect_input(snapshot: &mut Snapshot, input: &Stage, [waiting, sending]: [Held; 2]) {
    let (all, is_paused) = (waiting + sending, u8::from(input.is_paused()));
    let counts = [Count::Records, Count::Bytes].map(|count| input.get(count));
    let [records, bytes] = input.rate.lock().look(Instant::now(), counts);
    gauges! { snapshot, &[("name", &input.name)],
        "fluentbit_input_rate_records" "Its records a second, since the metrics were last read." records,
        "fluentbit_input_rate_bytes" "Its bytes a second, since the metrics were last read." bytes,
        "fluentbit_input_ingestion_paused" "Whether the input has waited for outputs for over a second." is_paused,
        "fluentbit_input_storage_overlimit" "Whether the input has waited for room for over a second." is_paused,
        "fluentbit_input_storage_memory_bytes" "The memory that its undelivered records hold." all.bytes,
        "fluentbit_input_storage_chunks" "Its undelivered batches in memory." all.batches,
        "fluentbit_input_storage_chunks_up" "Its undelivered batches in memory." all.batches,
        "fluentbit_input_storage_chunks_down" "Always 0: a backlog on disk belongs to an output." 0,
        "fluentbit_input_storage_chunks_busy" "Its batches that are being sent." sending.batches,
        "fluentbit_input_storage_chunks_busy_bytes" "The memory that those batches hold." sending.bytes,
    }
}

fn collect_output(snapshot: &mut Snapshot, output: &Stage, backlog: &Backlog) {
    let (memory, age) = (backlog.waiting + backlog.sending, backlog.oldest_age.as_millis() as f64 / 1e3);
    gauges! { snapshot, &[("name", &output.name)],
        "fluentbit_output_chunk_available_capacity_percent" "The free part of its room on disk." backlog.free_percent(),
        "skidway_output_backlog_memory_bytes" "The memory that its undelivered records hold." memory.bytes,
        "skidway_output_backlog_memory_records" "Its undelivered records in memory." memory.records,
        "skidway_output_backlog_disk_bytes" "Its undelivered records that are only on disk." backlog.disk_bytes,
        "skidway_output_oldest_record_age_seconds" "How long ago its oldest undelivered record came." age,
        "skidway_output_failing" "Whether its last try has failed." u8::from(backlog.failure.is_some()),
    }
}
