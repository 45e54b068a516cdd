//! The `convert` action. It replaces its source, so it is stricter than `type_converter`.

use skidway_options::choice;
use skidway_record::{Store, Value, json, number};
use skidway_select::leading;

choice! {
    pub enum Type { String = "string", Boolean = "boolean", Int = "int", Double = "double" }
}

pub fn convert(store: &mut Store, value: Value, target: Type) -> Option<Value> {
    match (value, target) {
        (Value::Array(_) | Value::Map(_) | Value::Ext(..), _) => None,
        (Value::Str(text) | Value::Bin(text), Type::String) => Some(Value::Str(text)),
        (Value::Str(text) | Value::Bin(text), Type::Boolean) => {
            Some(Value::Bool(store.text(text).eq_ignore_ascii_case(b"true")))
        }
        (Value::Str(text) | Value::Bin(text), _) => parse(store.text(text), target),
        (_, Type::String) => Some(Value::Str(store.write_text(|store, out| write_plain(out, store, value)))),
        (_, Type::Boolean) => Some(Value::Bool(as_number(value) != 0.0)),
        (_, Type::Double) => Some(Value::Float(as_number(value))),
        (Value::Int(_) | Value::Uint(_), Type::Int) => Some(value),
        (_, Type::Int) => {
            Some(as_number(value)).filter(|float| !float.is_nan()).and_then(|float| whole(float.round() as i128))
        }
    }
}

fn parse(text: &[u8], target: Type) -> Option<Value> {
    let text: &[u8] = if text.is_empty() { b"0" } else { text };
    if target == Type::Double {
        return leading::float(text).filter(|float| float.is_finite()).map(Value::Float);
    }
    leading::integer(text, 10).filter(|(_, rest)| rest.is_empty()).and_then(|(integer, _)| whole(integer))
}

fn whole(integer: i128) -> Option<Value> {
    integer.try_into().map(Value::Int).or_else(|_| integer.try_into().map(Value::Uint)).ok()
}

/// True is 1; false and null are 0.
fn as_number(value: Value) -> f64 {
    value.as_f64().unwrap_or(f64::from(matches!(value, Value::Bool(true))))
}

/// As JSON, but a whole float has no `.0`.
fn write_plain(out: &mut Vec<u8>, store: &Store, value: Value) {
    let Value::Float(float) = value else { return json::Writer::UTF8.value(out, store, value) };
    number::write_float(out, float);
    if out.ends_with(b".0") {
        out.truncate(out.len() - 2);
    }
}
