//! Values and times, between YAML, records and JSON.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::{Map, Number, Value};
use skidway_config_files::scalar::{plain_or_quoted, quoted};
use skidway_options::{Node, NodeKind};
use skidway_record::{self as record, Fields, Store, Time, json};
pub use skidway_watch::tap::time_text;

pub type Object = Map<String, Value>;

pub fn of_node(node: &Node) -> Value {
    match &node.kind {
        NodeKind::Text { text, quoted: true } => text.as_str().into(),
        NodeKind::Text { text, quoted: false } => of_plain(text),
        NodeKind::List(items) => items.iter().map(of_node).collect(),
        NodeKind::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), of_node(&entry.value))).collect(),
    }
}

/// Numbers are those of JSON, so `007` and `1.2.3` are text.
fn of_plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => text.parse::<Number>().map_or_else(|_| text.into(), Value::Number),
    }
}

/// On one line. `in_flow` if it stands within `[]` or `{}`.
pub fn to_yaml(value: &Value, in_flow: bool) -> String {
    match value {
        Value::String(text) => text_to_yaml(text, in_flow),
        Value::Array(items) => format!("[{}]", items.iter().map(|it| to_yaml(it, true)).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let pairs = map.iter().map(|(key, value)| format!("{}: {}", text_to_yaml(key, true), to_yaml(value, true)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

pub fn text_to_yaml(text: &str, in_flow: bool) -> String {
    let is_misread = !of_plain(text).is_string() || in_flow && text.contains([',', '[', ']', '{', '}', '?']);
    if is_misread { quoted(text) } else { plain_or_quoted(text) }
}

/// As a JSON output would write it.
pub fn of_fields(store: &Store, fields: Fields) -> Object {
    let text = json::to_string(store, record::Value::Map(fields));
    serde_json::from_str(&text).unwrap_or_else(|_| Object::from_iter([("(nested too deeply)".into(), text.into())]))
}

/// The keys that a map has more than once, at any depth. An [`Object`] holds only the last value of each.
pub fn repeated_keys(store: &Store, fields: Fields) -> Vec<String> {
    let (mut repeated, mut waiting) = (Vec::new(), vec![record::Value::Map(fields)]);
    while let Some(value) = waiting.pop() {
        let (record::Value::Map(fields) | record::Value::Array(fields)) = value else { continue };
        waiting.extend(store.fields(fields).iter().map(|field| field.value));
        if value.as_map().is_some() {
            let (keys, mut seen) = (store.fields(fields).iter().map(|field| store.text(field.key)), HashSet::new());
            repeated.extend(keys.filter(|key| !seen.insert(*key)).map(|key| String::from_utf8_lossy(key).into_owned()));
        }
    }
    repeated.sort();
    repeated.dedup();
    repeated
}

pub fn to_fields(store: &mut Store, object: &Object) -> Fields {
    let text = store.add_text(Value::Object(object.clone()).to_string());
    json::parse(store, text).ok().and_then(record::Value::as_map).unwrap_or_default()
}

/// RFC 3339, or seconds since 1970 with up to nine decimals.
pub fn read_time(text: &str) -> Option<Time> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if fraction.len() <= 9
        && let (Ok(seconds), Ok(nanos)) = (whole.parse::<u32>(), format!("{fraction:0<9}").parse())
    {
        return Some(Time::new(seconds.into(), nanos));
    }
    Some(std::time::SystemTime::from(text.parse::<Timestamp>().ok()?).into())
}
