//! How one record differs from what is expected of it, field by field.

use serde_json::Value;
use skidway_options::suggestion;

use crate::run::Got;
use crate::suite::Wanted;
use crate::values::{Object, time_text};

/// A value is shown up to this many characters.
const MAX_LENGTH: usize = 300;
/// Two values that are longer than this together stand one above the other, with a mark where they part.
const MAX_SIDE_BY_SIDE: usize = 60;
/// How much is shown on each side of that mark.
const CONTEXT: usize = 40;

/// Each starts with `~` for what is otherwise, `-` for what is missing, or `+` for what is too much.
pub(crate) fn differences(wanted: &Wanted, got: &Got) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(tag) = wanted.tag.as_ref().filter(|tag| **tag != got.tag) {
        lines.push(changed("the tag", tag, &got.tag));
    }
    if let Some(time) = wanted.time.filter(|time| *time != got.time) {
        lines.push(changed("the time", &time_text(time), &time_text(got.time)));
    }
    if let (Some(part), Some((_, reason))) = (&wanted.reason, &got.failure)
        && !reason.contains(part)
    {
        lines.push(format!("~ the reason: expected {part:?} in {reason:?}"));
    }
    for (fields, is_exact) in [(&wanted.record, true), (&wanted.has, false)] {
        fields.iter().for_each(|fields| of_maps("", fields, &got.record, is_exact, &mut lines));
    }
    let repeated = got.repeated_keys.iter().filter(|_| wanted.record.is_some());
    lines.extend(repeated.map(|key| format!("+ {}: the record has this key more than once", key.escape_debug())));
    let present = wanted.absent.iter().filter_map(|key| Some((key, at_path(&got.record, key)?)));
    lines.extend(present.map(|(key, value)| format!("+ {}: must be absent, got {}", key.escape_debug(), shown(value))));
    lines
}

/// The value under a key, with its dots taken as they stand or as steps into maps.
pub(crate) fn at_path<'a>(map: &'a Object, path: &str) -> Option<&'a Value> {
    let within = |(dot, _)| at_path(map.get(&path[..dot])?.as_object()?, &path[dot + 1..]);
    map.get(path).or_else(|| path.match_indices('.').find_map(within))
}

pub(crate) fn shown(value: &Value) -> String {
    excerpt(&value.to_string(), 0, MAX_LENGTH)
}

/// `start` and `length` count characters.
fn excerpt(text: &str, start: usize, length: usize) -> String {
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let part: String = text.chars().skip(start).take(length).collect();
    format!("{}{part}{}", dots(start > 0), dots(text.chars().count() > start + length))
}

fn changed(what: &str, wanted: &str, got: &str) -> String {
    if wanted.len() + got.len() <= MAX_SIDE_BY_SIDE {
        return format!("~ {what}: expected {wanted}, got {got}");
    }
    let same = wanted.chars().zip(got.chars()).take_while(|(a, b)| a == b).count();
    let start = same.saturating_sub(CONTEXT);
    let [wanted, got] = [wanted, got].map(|text| excerpt(text, start, 2 * CONTEXT));
    let column = same - start + usize::from(start > 0);
    format!("~ {what}:\n    expected {wanted}\n    got      {got}\n             {:column$}^", "")
}

fn of_values(path: &str, wanted: &Value, got: &Value, is_exact: bool, lines: &mut Vec<String>) {
    match (wanted, got) {
        (Value::Object(wanted), Value::Object(got)) if is_exact || !wanted.is_empty() => {
            of_maps(path, wanted, got, is_exact, lines);
        }
        (Value::Array(wanted), Value::Array(got)) if wanted.len() == got.len() => {
            for (index, (wanted, got)) in wanted.iter().zip(got).enumerate() {
                of_values(&format!("{path}[{index}]"), wanted, got, true, lines);
            }
        }
        _ if wanted == got => {}
        _ => lines.push(changed(path, &wanted.to_string(), &got.to_string()) + of_types(wanted, got)),
    }
}

fn of_maps(parent: &str, wanted: &Object, got: &Object, is_exact: bool, lines: &mut Vec<String>) {
    let path =
        |key: &str| if parent.is_empty() { key.escape_debug().to_string() } else { format!("{parent}[{key:?}]") };
    let others = || got.iter().filter(|(key, _)| !wanted.contains_key(*key));
    for (key, value) in wanted {
        if let Some(found) = got.get(key) {
            of_values(&path(key), value, found, is_exact, lines);
            continue;
        }
        // An exact record shows its other keys anyway.
        let near = || suggestion(key, others().filter(|_| !is_exact).map(|(key, _)| key));
        let hint = of_dots(key, value, got).unwrap_or_else(near);
        lines.push(format!("- {}: missing, expected {}{hint}", path(key), shown(value)));
    }
    let extra = others().filter(|_| is_exact);
    lines.extend(extra.map(|(key, value)| format!("+ {}: not expected, got {}", path(key), shown(value))));
}

fn of_types(wanted: &Value, got: &Value) -> &'static str {
    let spells = |text: &str, value: &Value| text.parse::<Value>().is_ok_and(|read| read == *value);
    match (wanted, got) {
        (Value::String(text), other) if spells(text, other) => " (the same, but not as text)",
        (other, Value::String(text)) if spells(text, other) => " (the same, but as text)",
        (Value::Number(a), Value::Number(b)) if a.as_f64() == b.as_f64() && a.is_f64() != b.is_f64() => {
            " (an integer and a float differ)"
        }
        _ => "",
    }
}

/// Explains a key that is missing only because a dot and a nested map are not the same.
fn of_dots(key: &str, wanted: &Value, got: &Object) -> Option<String> {
    let (has, dotted) = match at_path(got, key) {
        Some(_) => ("a nested table where a flat key is expected", key),
        None => {
            let flat = got.keys().find(|other| wanted.is_object() && other.starts_with(&format!("{key}.")))?;
            ("a flat key where a nested table is expected", flat.as_str())
        }
    };
    let nested: String = dotted.split('.').map(|step| format!("[{step:?}]")).collect();
    Some(format!(
        "\n  hint: the record has {has}\n        \
         record[{dotted:?}] is one key with a dot in it; record{nested} is a key within a table"
    ))
}
