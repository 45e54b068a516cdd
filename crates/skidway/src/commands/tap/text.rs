//! A tap's events for people.

use serde_json::Value;

/// A line for the record, and one for each change or reason.
pub fn describe(event: &Value) -> Vec<String> {
    let text = |key: &str| event[key].as_str().unwrap_or_default();
    let seen = text("seen").parse::<jiff::Timestamp>().unwrap_or_default().to_zoned(jiff::tz::TimeZone::system());
    let record = match &event.get("after").unwrap_or(&event["before"])["record"] {
        Value::Null => "(too large to show)".to_owned(),
        record => record.to_string(),
    };
    let (stage, tag, verdict) = (text("stage"), text("tag"), text("verdict"));
    let mut lines = vec![format!("{} {stage} [{tag}] {verdict} {record}", seen.strftime("%H:%M:%S%.3f"))];
    lines.extend(event["changes"].as_array().into_iter().flatten().map(describe_change));
    for (key, words) in [("reason", "because"), ("new_tag", "to the tag")] {
        lines.extend(event[key].as_str().map(|value| format!("    {words}: {value}")));
    }
    lines.extend(event.get("is_guess").map(|_| "    (paired with the record before by its content)".to_owned()));
    lines
}

fn describe_change(change: &Value) -> String {
    let mut keys = change["path"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let part = keys.next().filter(|part| *part != "record").map(|part| format!("({part})"));
    // A key with a dot in it must not look like a nested one.
    let key =
        |key: &str| if key.is_empty() || key.contains(['.', ' ']) { Value::from(key).to_string() } else { key.into() };
    let path = part.into_iter().chain(keys.map(key)).collect::<Vec<_>>().join(".");
    match (change.get("before"), change.get("after")) {
        (Some(before), Some(after)) => format!("    ~ {path}: {before} -> {after}"),
        (Some(before), None) => format!("    - {path}: {before}"),
        (None, _) => format!("    + {path}: {}", change["after"]),
    }
}
