//! The stages with their counts. Messages may quote records, so only trusted callers get those.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde_json::{Map, Value, json};
use skidway_plugin::metrics::{self, Loss, Metric, Snapshot};
use skidway_plugin::{Level, Problem, Reload};
use skidway_watch::health::stalls;
use skidway_watch::{Backlog, Cause, Count, Role, Stage, VERSION, View, uptime};

/// Counts by reason, for each stage by its name in the log.
type Reasons = HashMap<String, Map<String, Value>>;

pub fn describe(view: &View, patience: Duration, is_trusted: bool) -> Value {
    let (snapshot, reloads) = (metrics::snapshot(), Reload::status());
    let (dropped, dead) = (reasons(&snapshot, Loss::METRIC), reasons(&snapshot, Cause::METRIC));
    let stage = |stage: &Stage| {
        let sources = stage.sources().into_iter().map(|(place, records)| (view.stages[place].id.clone(), records));
        let left = match stage.role {
            Role::Input => Count::Records,
            Role::Output => Count::Delivered,
            _ => Count::Passed,
        };
        let unread = snapshot.value("skidway_input_behind_bytes", &[("name", &stage.name)]);
        let settings = view.settings.iter().filter(|settings| settings.stage == stage.log.name());
        let expected: Vec<_> = settings.flat_map(|settings| &settings.expected_sources).collect();
        json!({
            "id": stage.id,
            "kind": stage.role.name(),
            "plugin": stage.plugin,
            "name": stage.name,
            "owner": stage.owner.as_ref().map(|owner| &owner.id),
            "came": stage.get(Count::Records),
            "left": stage.get(left),
            "retries": stage.get(Count::Retries),
            "sources": sources.collect::<Value>(),
            "expected_sources": if stage.owner.is_none() { expected } else { Vec::new() },
            "dropped": dropped.get(&stage.id).cloned().unwrap_or_default(),
            "dead": dead.get(&stage.id).cloned().unwrap_or_default(),
            "unread_bytes": unread.filter(|_| stage.role == Role::Input),
            "is_paused": stage.is_paused(),
            "backlog": stage.backlog().map(|backlog| describe_backlog(backlog, is_trusted)),
            "problem": stage.log.last_problem().filter(|_| is_trusted).map(describe_problem),
        })
    };
    json!({
        "version": VERSION,
        "host": rustix::system::uname().nodename().to_string_lossy(),
        "uptime": uptime().as_secs_f64(),
        "is_trusted": is_trusted,
        "reloads": reloads.count,
        "reload_error": reloads.last_error.map(|error| if is_trusted { error } else { String::new() }),
        "stalls": super::describe_stalls(&stalls(view, patience)),
        "dropped": totals(&dropped),
        "dead": totals(&dead),
        "stages": view.named_stages().map(stage).collect::<Value>(),
    })
}

fn reasons(snapshot: &Snapshot, metric: Metric) -> Reasons {
    let mut all = Reasons::new();
    for sample in snapshot.get(metric.name).iter().flat_map(|family| family.samples()) {
        let [stage, reason] = ["stage", "reason"].map(|name| sample.label(name).unwrap_or_default().to_owned());
        all.entry(stage).or_default().insert(reason, (sample.value as u64).into());
    }
    all
}

fn totals(reasons: &Reasons) -> Value {
    let mut totals = json!({});
    for (reason, count) in reasons.values().flatten() {
        totals[reason] = [&totals[reason], count].into_iter().filter_map(Value::as_u64).sum::<u64>().into();
    }
    totals
}

fn describe_backlog(backlog: Backlog, is_trusted: bool) -> Value {
    let memory = backlog.waiting + backlog.sending;
    let failure = backlog.failure.map(|failure| {
        json!({ "age": age(failure.since), "tries": failure.tries, "reason": is_trusted.then_some(failure.reason) })
    });
    json!({
        "memory_records": memory.records,
        "memory_bytes": memory.bytes,
        "disk_bytes": backlog.disk_bytes,
        "oldest_age": backlog.oldest_age.as_secs_f64(),
        "failure": failure,
    })
}

fn describe_problem(Problem { when, level, message }: Problem) -> Value {
    json!({ "age": age(when), "is_error": level == Level::Error, "message": message })
}

fn age(time: SystemTime) -> f64 {
    time.elapsed().unwrap_or_default().as_secs_f64()
}
