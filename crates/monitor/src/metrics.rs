//! The process's metrics in the four forms of Fluent Bit's API.

use jiff::Timestamp;
use serde_json::{Map, Value};
use skidway_http::StatusCode;
use skidway_http::server::Response;
use skidway_plugin::metrics::{self, Family, Metric, Snapshot};
use skidway_watch::exposition::{self, CONTENT_TYPE};
use skidway_watch::{BUILD_INFO, Role, START_TIME, Stage, UPTIME, VERSION, View};

use crate::call::{self, Call, TEXT, json};

/// The counts of the first API. Each is the metric `fluentbit_KIND_KEY_total`.
const FIRST_COUNTS: [(Role, &str); 3] = [
    (Role::Input, "records bytes files_opened files_closed files_rotated long_line_truncated long_line_skipped"),
    (Role::Filter, "drop_records add_records records bytes drop_bytes"),
    (Role::Output, "proc_records proc_bytes errors retries retries_failed dropped_records retried_records"),
];

pub fn answer(call: &Call) -> Option<Response> {
    let text = |content_type, text: String| call::answer(StatusCode::OK, content_type, text);
    Some(match call.path.as_str() {
        "/api/v1/metrics" => json(first_json(&metrics::snapshot())),
        "/api/v1/metrics/prometheus" => text(CONTENT_TYPE, first_prometheus(&metrics::snapshot())),
        "/api/v2/metrics" => text(TEXT, cmetrics_text(&metrics::snapshot())),
        "/api/v2/metrics/prometheus" => text(CONTENT_TYPE, exposition::prometheus(&metrics::snapshot())),
        _ => return None,
    })
}

fn first_name(role: Role, key: &str) -> String {
    format!("fluentbit_{}_{key}_total", role.name())
}

fn first_json(snapshot: &Snapshot) -> Value {
    let view = View::current();
    let describe = |(role, keys): (Role, &str)| {
        let counts = |stage: &Stage| {
            let count = |key| Some((key, snapshot.value(&first_name(role, key), &[("name", &stage.name)])? as u64));
            (stage.name.clone(), keys.split(' ').filter_map(count).collect::<Value>())
        };
        (role.name(), view.with_role(role).map(counts).collect::<Map<_, _>>())
    };
    FIRST_COUNTS.into_iter().map(describe).collect()
}

fn first_prometheus(snapshot: &Snapshot) -> String {
    let names = FIRST_COUNTS.iter().flat_map(|&(role, keys)| keys.split(' ').map(move |key| first_name(role, key)));
    let (names, now, mut text) = (names.collect::<Vec<_>>(), Timestamp::now().as_millisecond(), String::new());
    for family in snapshot.families().filter(|family| names.contains(&family.name)) {
        exposition::write_family(&mut text, family, Some(now));
    }
    // The first API gives these no host's name.
    let value =
        |metric: Metric| snapshot.get(metric.name).and_then(|it| it.samples().first()).map_or(0.0, |it| it.value);
    let mut rest = snapshot.clone();
    rest.retain(|family| family.name.starts_with("skidway_"));
    rest.gauge(UPTIME, &[], value(UPTIME));
    rest.gauge(Metric { name: "process_start_time_seconds", ..START_TIME }, &[], value(START_TIME));
    rest.gauge(BUILD_INFO, &[("version", VERSION), ("edition", "Skidway")], 1.0);
    text + &exposition::prometheus(&rest)
}

fn cmetrics_text(snapshot: &Snapshot) -> String {
    let now = Timestamp::now();
    let lines = |family: &Family| {
        let line = |it| format!("{now:.9} {} = {}\n", exposition::series(family, it), exposition::number(it.value));
        family.samples().iter().map(line).collect::<String>()
    };
    snapshot.families().map(lines).collect()
}
