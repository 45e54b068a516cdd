//! Skidway's own API, for the page and `skidway tap`.

mod letters;
mod pipeline;

use std::time::Duration;

use glob::Pattern;
use serde_json::{Value, json};
use skidway_http::StatusCode;
use skidway_http::server::Response;
use skidway_watch::health::Stall;
use skidway_watch::tap::{self, Choice};
use skidway_watch::{Setting, Settings, View};

use crate::call::{Call, json, refusal};

pub const PREFIX: &str = "/api/skidway/";
/// Each is matched against every batch while the tap is open.
const MAX_PATTERNS_SIZE: usize = 1024;

/// `patience` is how long a stall may last.
pub fn answer(call: &Call, patience: Duration) -> Option<Response> {
    let view = View::current();
    Some(match call.path.strip_prefix(PREFIX)? {
        "pipeline" => json(pipeline::describe(&view, patience, call.is_trusted)),
        "settings" => call.privately(|| json(view.settings.iter().map(describe_settings).collect())),
        "dead-letters" => call.privately(|| match letters::latest(&view, call.parameter("stage")) {
            Ok(letters) => json(letters),
            Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, format!("can't read the dead letters: {error}")),
        }),
        "tap" => call.privately(|| match choice(call, &view).map(tap::read) {
            Ok(Ok(events)) => json(events),
            Ok(Err(why)) => refusal(StatusCode::TOO_MANY_REQUESTS, why),
            Err(why) => refusal(StatusCode::BAD_REQUEST, why),
        }),
        _ => return None,
    })
}

pub fn describe_stalls(stalls: &[Stall]) -> Value {
    stalls.iter().map(|Stall { stage, reason }| json!({ "stage": stage, "reason": reason })).collect()
}

fn describe_settings(Settings { stage, place, lines, .. }: &Settings) -> Value {
    let line = |Setting { depth, key, value }: &Setting| json!({ "depth": depth, "key": key, "value": value });
    json!({ "stage": stage, "place": place, "lines": lines.iter().map(line).collect::<Value>() })
}

fn choice(call: &Call, view: &View) -> Result<Choice, String> {
    let patterns = |name: &str| -> Result<Vec<Pattern>, String> {
        if call.parameters(name).map(|text| text.len() + 1).sum::<usize>() > MAX_PATTERNS_SIZE {
            return Err(format!("the {name} patterns are longer than the limit of {MAX_PATTERNS_SIZE} bytes"));
        }
        // People write Fluentd's `app.**`, and a star already takes dots.
        let pattern =
            |text: &str| Pattern::new(&text.replace("**", "*")).map_err(|error| format!("bad {name}: {error}"));
        call.parameters(name).map(pattern).collect()
    };
    let rate = call.parameter("rate").map_or(Some(tap::DEFAULT_RATE), |rate| rate.parse().ok());
    let rate = rate.filter(|rate| (1..=tap::MAX_RATE).contains(rate));
    let choice = Choice {
        session: call.parameter("session").unwrap_or_default().to_owned(),
        stages: patterns("stage")?,
        tags: patterns("tag")?,
        rate: rate.ok_or_else(|| format!("the rate must be a number from 1 to {}", tap::MAX_RATE))?,
    };
    match choice.stages.iter().find(|pattern| !view.named_stages().any(|stage| tap::names(pattern, stage))) {
        Some(pattern) => {
            let all: Vec<_> = view.named_stages().map(|stage| stage.id.as_str()).collect();
            Err(format!("no stage fits `{pattern}`; the pipeline has {}", all.join(", ")))
        }
        None => Ok(choice),
    }
}
