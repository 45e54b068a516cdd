//! What `monitor_agent` answers.

use std::time::Duration;

use serde_json::{Value, json};
use skidway_fluentd_base::Bool;
use skidway_http::StatusCode;
use skidway_http::server::Response;
use skidway_options::OptionValue;
use skidway_watch::health::stalls;
use skidway_watch::{VERSION, View};

use super::plugins::{self, Extras};
use crate::call::{Call, JSON, TEXT, answer};
use crate::{inside, metrics, page};

pub fn serve(call: &Call, usual: Extras, patience: Duration) -> Option<Response> {
    let json = |value: Value| match call.parameter("debug") {
        Some(_) => answer(StatusCode::OK, JSON, format!("{value:#}")),
        None => answer(StatusCode::OK, JSON, value.to_string()),
    };
    let ltsv = |rows: &[Value]| answer(StatusCode::OK, TEXT, rows.iter().map(ltsv_line).collect::<String>());
    let process =
        || json!({ "pid": std::process::id(), "ppid": std::os::unix::process::parent_id(), "version": VERSION });
    Some(match call.path.as_str() {
        "/api/plugins" => ltsv(&chosen_plugins(call, usual)),
        "/api/plugins.json" => json(json!({ "plugins": chosen_plugins(call, usual) })),
        "/api/config" => ltsv(&[process()]),
        "/api/config.json" => json(process()),
        "/api/v2/health" => match &stalls(&View::current(), patience)[..] {
            [] => json(json!({ "status": "ok" })),
            stalls => {
                let report = json!({ "status": "error", "stalls": inside::describe_stalls(stalls) });
                answer(StatusCode::INTERNAL_SERVER_ERROR, JSON, report.to_string())
            }
        },
        _ => return metrics::answer(call).or_else(|| page::answer(call)).or_else(|| inside::answer(call, patience)),
    })
}

fn chosen_plugins(call: &Call, usual: Extras) -> Vec<Value> {
    let wants = |name, usual| call.parameter(name).map_or(usual, |text| Bool::parse(text).is_ok_and(|it| it.0));
    let extras = Extras {
        config: call.is_trusted && wants("with_config", usual.config),
        retry: wants("with_retry", usual.retry),
    };
    let (view, either) =
        (View::current(), |names: [&'static str; 2]| names.into_iter().find_map(|name| call.parameter(name)));
    if let Some(tag) = call.parameter("tag") {
        let place = view.destinations.iter().find(|(takes, _)| takes(tag)).and_then(|(_, place)| *place);
        plugins::describe(&view, extras, |plugin| place.is_some_and(|place| view.stages[place].id == plugin.stage))
    } else if let Some(id) = either(["@id", "id"]) {
        plugins::describe(&view, extras, |plugin| plugin.name == id)
    } else {
        plugins::describe(&view, extras, |plugin| either(["@type", "type"]).is_none_or(|name| plugin.plugin == name))
    }
}

fn ltsv_line(row: &Value) -> String {
    let field = |(key, value): (&String, &Value)| match value {
        Value::Object(_) => None,
        Value::Null | Value::Array(_) => Some(format!("{key}:")),
        Value::String(text) => Some(format!("{key}:{}", text.replace(['\t', '\n'], " "))),
        _ => Some(format!("{key}:{value}")),
    };
    row.as_object().into_iter().flatten().filter_map(field).collect::<Vec<_>>().join("\t") + "\n"
}
