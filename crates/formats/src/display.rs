//! Fluent Bit's form for people to read: `[0] tag: [[1709287200.250000000, {}], {"key"=>"value"}]`.

use std::io::Write;

use skidway_plugin::Chunk;
use skidway_record::number::{write_float, write_integer};
use skidway_record::{Batch, Fields, Store, Time, Value};

use crate::date::{digits, rounded_to_micros};

/// How floats are shown.
#[derive(Clone, Copy, Debug)]
pub enum Floats {
    SixDecimals,
    /// With the shortest digits that read back the same.
    Exact,
}

/// The lines of the `stdout` output.
pub fn chunk(out: &mut Vec<u8>, chunk: &Chunk<'_>) {
    for (index, (store, record)) in chunk.records().enumerate() {
        if let Some((store, group)) = chunk.group() {
            for (title, fields) in [("GROUP METADATA", group.metadata), ("GROUP ATTRIBUTES", group.attributes)] {
                out.extend_from_slice(title.as_bytes());
                out.extend_from_slice(b" : \n\n");
                map(out, store, fields, Floats::SixDecimals);
                out.extend_from_slice(b"\n\n");
            }
        }
        start_line(out, index, chunk.tag());
        out.push(b'[');
        time_and_metadata(out, store, record.time, record.metadata);
        out.push(b']');
        end_line(out, store, record.body);
    }
}

/// The lines of the `stdout` filter, which has no brackets around time and metadata, and shows no group.
pub fn batch(out: &mut Vec<u8>, batch: &Batch) {
    for (index, record) in batch.records.iter().enumerate() {
        start_line(out, index, &batch.tag);
        time_and_metadata(out, &batch.store, record.time, record.metadata);
        end_line(out, &batch.store, record.body);
    }
}

fn start_line(out: &mut Vec<u8>, index: usize, tag: &str) {
    out.push(b'[');
    write_integer(out, index);
    out.extend_from_slice(b"] ");
    out.extend_from_slice(tag.as_bytes());
    out.extend_from_slice(b": [");
}

fn time_and_metadata(out: &mut Vec<u8>, store: &Store, time: Time, metadata: Fields) {
    time_in_nanos(out, time);
    out.extend_from_slice(b", ");
    map(out, store, metadata, Floats::SixDecimals);
}

fn end_line(out: &mut Vec<u8>, store: &Store, body: Fields) {
    out.extend_from_slice(b", ");
    map(out, store, body, Floats::SixDecimals);
    out.extend_from_slice(b"]\n");
}

/// Seconds with nine decimals.
pub fn time_in_nanos(out: &mut Vec<u8>, time: Time) {
    let (seconds, nanos) = match (time.seconds(), time.nanos()) {
        (seconds @ ..0, nanos @ 1..) => (seconds + 1, 1_000_000_000 - nanos),
        same => same,
    };
    if time.seconds() < 0 {
        out.push(b'-');
    }
    write_integer(out, seconds.unsigned_abs());
    out.push(b'.');
    out.extend_from_slice(&digits::<9>(nanos));
}

/// Seconds with six decimals.
pub fn time_in_micros(out: &mut Vec<u8>, time: Time) {
    let Some((seconds, micros)) = rounded_to_micros(time) else { return six_decimals(out, time.as_f64()) };
    write_integer(out, seconds);
    out.push(b'.');
    out.extend_from_slice(&micros);
}

/// Strings stand in quotes as they are, and null is `nil`.
pub fn value(out: &mut Vec<u8>, store: &Store, value: Value, floats: Floats) {
    match value {
        Value::Null => out.extend_from_slice(b"nil"),
        Value::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
        Value::Int(number) => write_integer(out, number),
        Value::Uint(number) => write_integer(out, number),
        Value::Float(number) => match floats {
            Floats::SixDecimals => six_decimals(out, number),
            Floats::Exact => write_float(out, number),
        },
        Value::Str(text) => quoted(out, store.text(text)),
        Value::Bin(bytes) => binary(out, store.text(bytes)),
        Value::Ext(kind, bytes) => {
            out.extend_from_slice(b"(ext: ");
            write_integer(out, kind);
            out.push(b')');
            binary(out, store.text(bytes));
        }
        Value::Array(items) => array(out, store, items, floats),
        Value::Map(entries) => map(out, store, entries, floats),
    }
}

fn array(out: &mut Vec<u8>, store: &Store, items: Fields, floats: Floats) {
    out.push(b'[');
    for (index, item) in store.fields(items).iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        value(out, store, item.value, floats);
    }
    out.push(b']');
}

fn map(out: &mut Vec<u8>, store: &Store, entries: Fields, floats: Floats) {
    out.push(b'{');
    for (index, entry) in store.fields(entries).iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(b", ");
        }
        quoted(out, store.text(entry.key));
        out.extend_from_slice(b"=>");
        value(out, store, entry.value, floats);
    }
    out.push(b'}');
}

fn quoted(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    out.extend_from_slice(text);
    out.push(b'"');
}

fn binary(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    for &byte in bytes {
        match byte {
            b'"' => out.extend_from_slice(b"\\\""),
            b' '..=b'~' => out.push(byte),
            _ => _ = write!(out, "\\x{byte:02x}"),
        }
    }
    out.push(b'"');
}

fn six_decimals(out: &mut Vec<u8>, number: f64) {
    if number.is_nan() { out.extend_from_slice(b"nan") } else { _ = write!(out, "{number:.6}") }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing;

    use super::*;

    fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        write(&mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn the_filter_shows_each_record_on_a_line() {
        let records = testing::batch(&[r#"{"a":[1.5,null,"\""],"b":{}}"#, "{}"]);
        let expected = "[0] test: [1709287200.250000000, {}, {\"a\"=>[1.500000, nil, \"\"\"], \"b\"=>{}}]\n\
                        [1] test: [1709287200.250000000, {}, {}]\n";
        assert_eq!(text(|out| batch(out, &records)), expected);
    }

    #[test]
    fn binary_values_are_escaped() {
        let mut store = Store::default();
        let bytes = store.add_text(b"a\"\n\xff");
        assert_eq!(text(|out| value(out, &store, Value::Ext(3, bytes), Floats::Exact)), r#"(ext: 3)"a\"\x0a\xff""#);
    }

    #[test]
    fn a_time_before_the_epoch_reads_as_its_number() {
        assert_eq!(text(|out| time_in_nanos(out, Time::new(-1, 750_000_000))), "-0.250000000");
        assert_eq!(text(|out| time_in_nanos(out, Time::new(-2, 0))), "-2.000000000");
        assert_eq!(text(|out| time_in_micros(out, Time::new(-1, 750_000_000))), "-0.250000");
    }
}
