//! Records as JSON values, and the differences between two.

use serde_json::{Value as Json, json};
use skidway_record::{Batch, Fields, Record, Signal, Store, Time, Value};

use super::sample::MAX_RECORD_SIZE;
use crate::size::size_of_record;
use crate::stage::signal_name;

/// Common JSON readers refuse more than 128 levels.
const MAX_DEPTH: usize = 64;

/// `time` and `record`, and `metadata` and `group` if there are any. Bytes that are not UTF-8 are replaced.
pub(super) fn describe_record(batch: &Batch, record: &Record) -> Json {
    let store = &batch.store;
    if batch.signal != Signal::Logs {
        let about = format!("{} bytes of OTLP", record.otlp(store).len());
        return json!({ "time": time_text(record.time), "record": { signal_name(batch.signal): about } });
    }
    let map = |fields: Fields| convert(store, Value::Map(fields), 0);
    let mut all = json!({ "time": time_text(record.time), "record": map(record.body) });
    if !record.metadata.is_empty() {
        all["metadata"] = map(record.metadata);
    }
    if let Some(group) = batch.group {
        all["group"] = json!({ "metadata": map(group.metadata), "attributes": map(group.attributes) });
    }
    all
}

/// A record as a tap shows it: `null` if it is too large.
pub fn describe_small_record(batch: &Batch, record: &Record) -> Json {
    let size = size_of_record(&batch.store, record, MAX_RECORD_SIZE);
    size.map_or(Json::Null, |_| describe_record(batch, record))
}

/// RFC 3339 in UTC; seconds since 1970 for a time beyond its years.
pub fn time_text(time: Time) -> String {
    jiff::Timestamp::new(time.seconds(), time.nanos() as i32)
        .map_or_else(|_| time.seconds().to_string(), |time| time.to_string())
}

fn convert(store: &Store, value: Value, depth: usize) -> Json {
    let text = |text| String::from_utf8_lossy(store.text(text)).into_owned();
    let inner = |value| convert(store, value, depth + 1);
    match value {
        Value::Array(_) | Value::Map(_) if depth >= MAX_DEPTH => "(nested too deeply to show)".into(),
        Value::Null => Json::Null,
        Value::Bool(truth) => truth.into(),
        Value::Int(number) => number.into(),
        Value::Uint(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::Str(bytes) | Value::Bin(bytes) | Value::Ext(_, bytes) => text(bytes).into(),
        Value::Array(items) => store.fields(items).iter().map(|item| inner(item.value)).collect(),
        Value::Map(entries) => {
            store.fields(entries).iter().map(|entry| (text(entry.key), inner(entry.value))).collect()
        }
    }
}

/// Each has a `path` of keys, and the value `before`, `after` or both.
pub(super) fn changes(before: &Json, after: &Json) -> Vec<Json> {
    let mut found = Vec::new();
    compare(&mut Vec::new(), Some(before), Some(after), &mut found);
    found
}

fn compare<'a>(path: &mut Vec<&'a str>, before: Option<&'a Json>, after: Option<&'a Json>, found: &mut Vec<Json>) {
    match (before, after) {
        (Some(Json::Object(before)), Some(Json::Object(after))) => {
            for key in before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))) {
                path.push(key);
                compare(path, before.get(key), after.get(key), found);
                path.pop();
            }
        }
        _ if before == after => {}
        _ => {
            let sides = [("path", Some(json!(path))), ("before", before.cloned()), ("after", after.cloned())];
            found.push(sides.into_iter().filter_map(|(name, value)| Some((name, value?))).collect());
        }
    }
}
