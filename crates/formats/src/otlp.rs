//! A chunk as an OpenTelemetry logs request in JSON.
//!
//! Resource and scope come from the group, and a record's severity, attributes and trace from the `otlp` key of its
//! metadata. Its body is the field `log`, else `message`, else all of its fields.

use std::io::Write;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use skidway_plugin::Chunk;
use skidway_record::json::Writer;
use skidway_record::number::write_integer;
use skidway_record::{Fields, Record, Store, Value};

pub fn chunk(out: &mut Vec<u8>, chunk: &Chunk<'_>) {
    let no_store = Store::default();
    let is_otlp = |store: &Store, metadata| store.get(metadata, b"schema").and_then(|v| store.str(v)) == Some(b"otlp");
    let group = match chunk.group() {
        Some((store, group)) if is_otlp(store, group.metadata) => Map { store, fields: group.attributes },
        _ => Map { store: &no_store, fields: Fields::EMPTY },
    };
    let (resource, scope) = (group.map("resource"), group.map("scope"));
    let mut json = Json(out);
    json.raw(r#"{"resourceLogs":[{"resource":{"#);
    json.attributes_with_dropped_count(resource);
    json.raw(r#"},"scopeLogs":[{"scope":{"#);
    json.string("name", scope, "name");
    json.string("version", scope, "version");
    json.attributes_with_dropped_count(scope);
    json.raw(r#"},"logRecords":["#);
    chunk.records().for_each(|(store, record)| json.record(store, record));
    json.raw("]");
    json.string("schemaUrl", scope, "schema_url");
    json.raw("}]");
    json.string("schemaUrl", if resource.get("schema_url").is_some() { resource } else { group }, "schema_url");
    json.raw("}]}");
}

/// Lays out JSON that has no blanks, with two more spaces for each level.
pub fn indent(out: &mut Vec<u8>, json: &[u8]) {
    let (mut depth, mut in_string, mut escaped, mut previous) = (0usize, false, false, 0);
    for &byte in json {
        if in_string {
            in_string = escaped || byte != b'"';
            escaped = !escaped && byte == b'\\';
        } else {
            let (opened, closes) = (matches!(previous, b'{' | b'['), matches!(byte, b'}' | b']'));
            depth = (depth + usize::from(opened)).saturating_sub(closes.into());
            if opened != closes || previous == b',' {
                out.push(b'\n');
                out.resize(out.len() + 2 * depth, b' ');
            } else if previous == b':' {
                out.push(b' ');
            }
            (in_string, previous) = (byte == b'"', byte);
        }
        out.push(byte);
    }
}

/// A part of a group, or of a record's `otlp` metadata.
#[derive(Clone, Copy)]
pub struct Map<'a> {
    pub store: &'a Store,
    pub fields: Fields,
}

impl<'a> Map<'a> {
    pub fn get(self, key: &str) -> Option<Value> {
        self.store.get(self.fields, key.as_bytes())
    }

    /// Empty if there is no map under the key.
    pub fn map(self, key: &str) -> Map<'a> {
        Map { fields: self.get(key).and_then(Value::as_map).unwrap_or_default(), ..self }
    }

    pub fn unsigned(self, key: &str) -> Option<u64> {
        self.get(key).and_then(unsigned)
    }
}

pub fn unsigned(value: Value) -> Option<u64> {
    match value {
        Value::Int(number) => number.try_into().ok(),
        Value::Uint(number) => Some(number),
        _ => None,
    }
}

struct Json<'a>(&'a mut Vec<u8>);

impl Json<'_> {
    fn record(&mut self, store: &Store, record: &Record) {
        let otlp = Map { store, fields: record.metadata }.map("otlp");
        let nanos = i128::from(record.time.seconds()) * 1_000_000_000 + i128::from(record.time.nanos());
        let time = otlp.unsigned("timestamp").or(nanos.try_into().ok()).filter(|&nanos| nanos > 0);
        self.item("{");
        for (name, nanos) in [("timeUnixNano", time), ("observedTimeUnixNano", otlp.unsigned("observed_timestamp"))] {
            if let Some(nanos) = nanos {
                self.name(name).wide_integer(nanos.into());
            }
        }
        self.count("severityNumber", otlp, "severity_number");
        self.string("severityText", otlp, "severity_text");
        let attributes = otlp.map("attributes").fields;
        if !attributes.is_empty() {
            self.name("attributes").key_values(store, attributes);
        }
        self.id("traceId", otlp, "trace_id");
        self.id("spanId", otlp, "span_id");
        let fields = Map { store, fields: record.body };
        match fields.get("log").or_else(|| fields.get("message")).unwrap_or(Value::Map(record.body)) {
            Value::Null => {}
            body => self.name("body").any_value(store, body),
        }
        self.raw("}");
    }

    fn attributes_with_dropped_count(&mut self, from: Map<'_>) {
        if let Some(Value::Map(attributes)) = from.get("attributes") {
            self.name("attributes").key_values(from.store, attributes);
        }
        self.count("droppedAttributesCount", from, "dropped_attributes_count");
    }

    fn string(&mut self, name: &str, from: Map<'_>, key: &str) {
        if let Some(text @ Value::Str(_)) = from.get(key) {
            self.name(name).plain(from.store, text);
        }
    }

    fn count(&mut self, name: &str, from: Map<'_>, key: &str) {
        if let Some(number) = from.unsigned(key) {
            write_integer(self.name(name).0, number);
        }
    }

    fn id(&mut self, name: &str, from: Map<'_>, key: &str) {
        if let Some(Value::Bin(id)) = from.get(key) {
            self.name(name).raw("\"");
            from.store.text(id).iter().for_each(|byte| _ = write!(self.0, "{byte:02x}"));
            self.raw("\"");
        }
    }

    fn key_values(&mut self, store: &Store, entries: Fields) {
        self.raw("[");
        for entry in store.fields(entries) {
            self.item("{");
            self.name("key").plain(store, Value::Str(entry.key));
            self.name("value").any_value(store, entry.value);
            self.raw("}");
        }
        self.raw("]");
    }

    fn any_value(&mut self, store: &Store, value: Value) {
        self.item("{");
        match value {
            Value::Null => {}
            Value::Bool(_) => self.name("boolValue").plain(store, value),
            Value::Int(number) => self.name("intValue").wide_integer(number.into()),
            Value::Uint(number) => self.name("intValue").wide_integer(number.into()),
            Value::Float(_) => self.name("doubleValue").plain(store, value),
            Value::Str(_) => self.name("stringValue").plain(store, value),
            Value::Bin(bytes) | Value::Ext(_, bytes) => {
                _ = write!(
                    self.name("bytesValue").0,
                    "\"{}\"",
                    Base64Display::new(store.text(bytes), &BASE64_STANDARD)
                );
            }
            Value::Array(items) => {
                self.name("arrayValue").raw(r#"{"values":["#);
                store.fields(items).iter().for_each(|item| self.any_value(store, item.value));
                self.raw("]}");
            }
            Value::Map(entries) => {
                self.name("kvlistValue").raw("{");
                self.name("values").key_values(store, entries);
                self.raw("}");
            }
        }
        self.raw("}");
    }

    /// Protobuf's JSON form puts 64-bit integers in quotes.
    fn wide_integer(&mut self, number: i128) {
        self.raw("\"");
        write_integer(self.0, number);
        self.raw("\"");
    }

    fn plain(&mut self, store: &Store, value: Value) {
        Writer::UTF8.value(self.0, store, value);
    }

    fn name(&mut self, name: &str) -> &mut Self {
        self.item("\"");
        self.raw(name);
        self.raw("\":");
        self
    }

    /// Starts an entry or a value, with a comma if it follows another.
    fn item(&mut self, start: &str) {
        if !matches!(self.0.last(), Some(b'{' | b'[' | b':')) {
            self.0.push(b',');
        }
        self.raw(start);
    }

    fn raw(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use skidway_plugin::testing::batch;
    use skidway_record::{Field, Time};

    use super::*;

    #[test]
    fn ids_are_hexadecimal_and_other_bytes_base64() {
        let mut batch = batch(&[]);
        let store = &mut batch.store;
        let bytes = Value::Bin(store.add_text([0xfb, 0x01]));
        let mut wrap = |key: &str, value| {
            let key = store.add_text(key);
            store.add_fields([Field::new(key, value)])
        };
        let (body, span) = (wrap("log", bytes), wrap("span_id", bytes));
        let metadata = wrap("otlp", Value::Map(span));
        batch.records.push(Record { time: Time::default(), body, metadata });

        let mut out = Vec::new();
        chunk(&mut out, &Chunk::new(&[Arc::new(batch)]));
        let out = String::from_utf8(out).unwrap();
        assert!(out.contains(r#""logRecords":[{"spanId":"fb01","body":{"bytesValue":"+wE="}}]"#), "{out}");
    }

    #[test]
    fn indenting_leaves_strings_and_empty_containers_alone() {
        let mut out = Vec::new();
        indent(&mut out, br#"{"a":[{},"\\",",\"{"],"b":[]}"#);
        let expected = ["{", r#"  "a": ["#, "    {},", r#"    "\\","#, r#"    ",\"{""#, "  ],", r#"  "b": []"#, "}"];
        assert_eq!(String::from_utf8(out).unwrap(), expected.join("\n"));
    }
}
