use skidway_record::{Store, Value, json};

/// Appends what Ruby's `to_s` makes of a value.
pub fn write_to_s(out: &mut Vec<u8>, store: &Store, value: Value) {
    match value {
        Value::Null => {}
        Value::Str(text) | Value::Bin(text) => out.extend_from_slice(store.text(text)),
        _ => json::Writer::UTF8.value(out, store, value),
    }
}
