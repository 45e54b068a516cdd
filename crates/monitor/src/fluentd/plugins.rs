//! Each plugin's counts in Fluentd's terms.

use std::time::SystemTime;

use serde_json::{Value, json};
use skidway_plugin::metrics::{self, Snapshot};
use skidway_watch::{Backlog, Count, Settings, Stage, View};

#[derive(Clone, Copy)]
pub struct Extras {
    pub config: bool,
    pub retry: bool,
}

/// A plugin of the config. Those that only route, such as `copy`, have no stage in the view.
pub struct Written<'a> {
    pub stage: &'a str,
    kind: &'a str,
    pub plugin: &'a str,
    pub name: &'a str,
    settings: &'a Settings,
}

impl Written<'_> {
    fn of(settings: &Settings) -> Option<Written<'_>> {
        let (kind, rest) = settings.stage.split_once(':')?;
        let (plugin, name) = rest.split_once(':')?;
        Some(Written { stage: &settings.stage, kind, plugin, name, settings })
    }
}

/// Inputs, outputs, then filters.
pub fn describe(view: &View, extras: Extras, takes: impl Fn(&Written<'_>) -> bool) -> Vec<Value> {
    let mut chosen: Vec<_> = view.settings.iter().filter_map(Written::of).filter(takes).collect();
    chosen.sort_by_key(|written| ["input", "output", "filter"].iter().position(|kind| *kind == written.kind));
    let snapshot = metrics::snapshot();
    let describe = |written: &Written<'_>| {
        let mut all = json!({ "plugin_id": written.name, "plugin_category": written.kind, "type": written.plugin });
        if extras.config {
            let own = written.settings.lines.iter().filter(|line| line.depth == 0 && line.key != "@arg");
            all["config"] = own.filter_map(|line| Some((&line.key, line.value.as_deref()?))).collect();
        }
        let stage = view.named_stages().find(|stage| stage.id == written.stage);
        let backlog = stage.and_then(Stage::backlog);
        let counts = match (stage, &backlog) {
            (Some(stage), Some(backlog)) => of_output(stage, backlog),
            _ => of_other(written, stage, &snapshot),
        };
        counts.as_object().into_iter().flatten().for_each(|(key, value)| all[key] = value.clone());
        if extras.retry && all["output_plugin"] == true {
            all["retry"] = backlog.and_then(|backlog| backlog.failure).map_or(json!({}), |failure| {
                json!({ "start": time(failure.since), "steps": failure.tries - 1, "next_time": time(failure.next_try) })
            });
        }
        all
    };
    chosen.iter().map(describe).collect()
}

fn of_other(written: &Written<'_>, stage: Option<&Stage>, snapshot: &Snapshot) -> Value {
    let is_output = written.kind == "output";
    let has_stores = ["copy", "roundrobin"].contains(&written.plugin);
    let mut counts = json!({ "output_plugin": is_output && !has_stores, "retry_count": is_output.then_some(0) });
    if let Some(stage) = stage {
        counts["emit_records"] =
            stage.get(if written.kind == "filter" { Count::Passed } else { Count::Records }).into();
        counts["emit_size"] = stage.get(Count::Bytes).into();
        if is_output {
            counts["emit_count"] = stage.get(Count::Batches).into();
            for key in ["write_count", "rollback_count", "slow_flush_count", "flush_time_count"] {
                counts[key] = 0.into();
            }
        }
    }
    for what in ["opened", "closed", "rotated"].into_iter().filter(|_| written.kind == "input") {
        if let Some(count) = snapshot.value(&format!("fluentbit_input_files_{what}_total"), &[("name", written.name)]) {
            counts[format!("{what}_file_count")] = (count as u64).into();
        }
    }
    counts
}

fn of_output(stage: &Stage, backlog: &Backlog) -> Value {
    let buffer = backlog.as_fluentd();
    json!({
        "output_plugin": true,
        "buffer_queue_length": buffer.queue_length,
        "buffer_timekeys": [],
        "buffer_total_queued_size": buffer.total_bytes,
        "retry_count": stage.get(Count::Retries),
        "emit_records": stage.get(Count::Records),
        "emit_size": stage.get(Count::Bytes),
        "emit_count": stage.get(Count::Batches),
        "write_count": stage.get(Count::Sends),
        "rollback_count": stage.get(Count::Retries),
        "slow_flush_count": backlog.slow_sends,
        "flush_time_count": backlog.send_time.as_millis() as u64,
        "buffer_stage_length": buffer.stage_length,
        "buffer_stage_byte_size": buffer.stage_bytes,
        "buffer_queue_byte_size": buffer.queue_bytes,
        "buffer_available_buffer_space_ratios": backlog.free_percent(),
    })
}

/// As Ruby writes one.
fn time(time: SystemTime) -> Option<String> {
    Some(jiff::Zoned::try_from(time).ok()?.strftime("%Y-%m-%d %H:%M:%S %z").to_string())
}
