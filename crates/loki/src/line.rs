//! A record as the line of an entry.

use skidway_fluentd_base::write_to_s;
use skidway_options::choice;
use skidway_push::{Draft, Omission};
use skidway_record::json::Writer;
use skidway_record::{Fields, Store, Value};

choice! {
    pub enum LineFormat { Json = "json", KeyValue = "key_value" }
}

choice! {
    /// What becomes of a record with one field left.
    pub enum SingleKey { Off = "off" | "false" | "no", On = "on" | "true" | "yes", Raw = "raw" }
}

/// Appends a value in `key_value` lines.
pub type WriteValue = fn(&mut Vec<u8>, &Store, Value);

#[derive(Clone)]
pub struct Line {
    pub format: LineFormat,
    pub single_key: SingleKey,
    pub write_value: WriteValue,
    pub omissions: Vec<Omission>,
    pub draft: Draft,
}

impl Line {
    pub fn write<'a>(&'a mut self, out: &mut Vec<u8>, writer: Writer, mut store: &'a Store, mut body: Fields) {
        if !self.omissions.is_empty() {
            self.draft.copy_without(store, body, &self.omissions);
            (store, body) = (&self.draft.store, self.draft.map);
        }
        let single = match store.fields(body) {
            [only] if self.single_key != SingleKey::Off => Some(only.value),
            _ => None,
        };
        match (single, self.format) {
            (Some(Value::Str(text)), format) if self.single_key == SingleKey::Raw || format == LineFormat::KeyValue => {
                out.extend_from_slice(store.text(text));
            }
            (_, LineFormat::Json) => writer.value(out, store, single.unwrap_or(Value::Map(body))),
            (Some(value), LineFormat::KeyValue) => (self.write_value)(out, store, value),
            (None, LineFormat::KeyValue) => {
                for (index, field) in store.fields(body).iter().enumerate() {
                    out.extend((index > 0).then_some(b' '));
                    write_key(out, store.text(field.key));
                    out.push(b'=');
                    (self.write_value)(out, store, field.value);
                }
            }
        }
    }
}

/// A key can't be quoted, so what would end it and forge further pairs becomes `_`.
fn write_key(out: &mut Vec<u8>, key: &[u8]) {
    out.extend(key.is_empty().then_some(b'_'));
    out.extend(key.iter().map(|&byte| if matches!(byte, 0..=b' ' | b'=' | b'"' | 0x7f) { b'_' } else { byte }));
}

/// Fluent Bit quotes all but numbers, booleans and null, and shows arrays and maps as Go does.
pub fn fluent_bit_value(out: &mut Vec<u8>, store: &Store, value: Value) {
    let start = out.len();
    write_as_go(out, store, value);
    if out[start] == b'"' {
        out.pop();
        escape_from(out, start + 1);
        out.push(b'"');
    }
}

fn write_as_go(out: &mut Vec<u8>, store: &Store, value: Value) {
    match value {
        Value::Str(text) | Value::Bin(text) => {
            out.push(b'"');
            out.extend_from_slice(store.text(text));
            out.push(b'"');
        }
        Value::Array(fields) | Value::Map(fields) => {
            let is_map = value.as_map().is_some();
            out.extend_from_slice(if is_map { b"\"map[" } else { b"\"[" });
            for (index, field) in store.fields(fields).iter().enumerate() {
                out.extend((index > 0).then_some(b' '));
                if is_map {
                    out.extend_from_slice(store.text(field.key));
                    out.push(b':');
                }
                write_as_go(out, store, field.value);
            }
            out.extend_from_slice(b"]\"");
        }
        _ => Writer::UTF8.value(out, store, value),
    }
}

/// Fluentd quotes only what holds a blank or `=`.
pub fn fluentd_value(out: &mut Vec<u8>, store: &Store, value: Value) {
    let start = out.len();
    write_to_s(out, store, value);
    escape_from(out, start);
    if out[start..].iter().any(|byte| b" =".contains(byte)) {
        out.insert(start, b'"');
        out.push(b'"');
    }
}

/// Puts a backslash before each quote and backslash, so that a value can't end itself and forge further pairs.
fn escape_from(out: &mut Vec<u8>, start: usize) {
    let is_special = |byte: u8| matches!(byte, b'"' | b'\\');
    let (mut from, added) = (out.len(), out[start..].iter().filter(|byte| is_special(**byte)).count());
    let mut to = from + added;
    out.resize(to, 0);
    while to > from {
        (from, to) = (from - 1, to - 1);
        out[to] = out[from];
        if is_special(out[to]) {
            to -= 1;
            out[to] = b'\\';
        }
    }
}
