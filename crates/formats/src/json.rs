//! Records as JSON objects with their time: the formats `json`, `json_lines` and `json_stream`.

use skidway_options::{OptionValue, options};
use skidway_plugin::Chunk;
use skidway_record::json::Writer;
use skidway_record::{Group, Record, Store};

use crate::Lenient;
pub use crate::date::DateFormat;
use crate::date::DateWriter;

options! {
    /// The options of every output that writes these formats.
    pub struct JsonOptions {
        /// The key under which JSON formats write the time of the event, or `false` to leave the time out.
        "json_date_key" => date_key: String = "date",
        /// How JSON formats write the time: `double` is seconds with a fraction, `epoch` whole seconds, `epoch_ms`
        /// whole milliseconds, `iso8601` as in `2024-03-01T10:00:00.250000Z`, and `java_sql_timestamp` as in
        /// `2024-03-01 10:00:00.250000`. All are in UTC.
        "json_date_format" => date_format: Lenient<DateFormat> = "double",
    }
}

impl JsonOptions {
    pub fn encoder(&self, layout: Layout, escape_unicode: bool) -> Encoder {
        let has_date = bool::parse(&self.date_key) != Ok(false);
        let writer = Writer { escape_unicode, ..Writer::UTF8 };
        Encoder::new(layout, has_date.then_some((&self.date_key, self.date_format.0)), writer)
    }
}

/// What stands around and between the objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `json`: one array for the chunk.
    Array,
    /// `json_lines`: a line end after each.
    Lines,
    /// `json_stream`: nothing.
    Stream,
}

const INTERNAL_KEY: &[u8] = b"__internal__";

#[derive(Clone, Debug)]
pub struct Encoder {
    layout: Layout,
    writer: Writer,
    date: Option<DateField>,
}

#[derive(Clone, Debug)]
struct DateField {
    key: Vec<u8>,
    /// The key with its quotes and colon.
    label: Vec<u8>,
    value: DateWriter,
}

impl Encoder {
    /// `date` is the key and the format of the time, if it is written.
    pub fn new(layout: Layout, date: Option<(&str, DateFormat)>, writer: Writer) -> Encoder {
        let date = date.map(|(key, format)| {
            let mut label = Vec::new();
            writer.string(&mut label, key.as_bytes());
            label.push(b':');
            DateField { key: key.into(), label, value: DateWriter::new(format) }
        });
        Encoder { layout, writer, date }
    }

    pub fn chunk(&self, out: &mut Vec<u8>, chunk: &Chunk<'_>) {
        if self.layout == Layout::Array {
            out.push(b'[');
        }
        self.parts(chunk).for_each(|(part, _)| out.extend_from_slice(&part));
        if self.layout == Layout::Array {
            out.pop_if(|last| *last == b',');
            out.push(b']');
        }
    }

    /// The chunk as [`Chunk::encode_parts`] gives it, if each part can be written by itself.
    pub fn lines<'a>(&self, chunk: &Chunk<'a>) -> Option<impl Iterator<Item = (Vec<u8>, usize)> + use<'a>> {
        (self.layout == Layout::Lines).then(|| self.parts(chunk))
    }

    fn parts<'a>(&self, chunk: &Chunk<'a>) -> impl Iterator<Item = (Vec<u8>, usize)> + use<'a> {
        let mut encoder = self.clone();
        chunk.encode_parts(move |out, part| encoder.records(out, part))
    }

    fn records(&mut self, out: &mut Vec<u8>, chunk: &Chunk<'_>) {
        let (layout, group) = (self.layout, chunk.group());
        chunk.records().for_each(|(store, record)| {
            self.record(out, store, record, group);
            match layout {
                Layout::Array => out.push(b','),
                Layout::Lines => out.push(b'\n'),
                Layout::Stream => {}
            }
        });
    }

    /// One object. A field of the record takes the place of an added one with the same key.
    #[inline]
    pub fn record(&mut self, out: &mut Vec<u8>, store: &Store, record: &Record, group: Option<(&Store, Group)>) {
        let is_free = |key| store.position(record.body, key).is_none();
        out.push(b'{');
        if let Some(date) = &mut self.date
            && is_free(&date.key)
        {
            out.extend_from_slice(&date.label);
            date.value.write(out, record.time);
            out.push(b',');
        }
        let has_attributes = group.is_some_and(|(_, group)| !group.attributes.is_empty());
        if (has_attributes || !record.metadata.is_empty()) && is_free(INTERNAL_KEY) {
            internal(self.writer, out, store, record, group);
        }
        self.writer.finish_map(out, store, record.body);
    }
}

fn internal(writer: Writer, out: &mut Vec<u8>, store: &Store, record: &Record, group: Option<(&Store, Group)>) {
    writer.string(out, INTERNAL_KEY);
    out.extend_from_slice(b":{");
    if let Some((store, group)) = group {
        out.extend_from_slice(b"\"group_attributes\":");
        writer.map(out, store, group.attributes);
        out.push(b',');
    }
    out.extend_from_slice(b"\"log_metadata\":");
    writer.map(out, store, record.metadata);
    out.extend_from_slice(b"},");
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use skidway_plugin::testing::batch;

    use super::*;

    #[test]
    fn a_layout_spans_the_batches_of_a_chunk() {
        let batches = [Arc::new(batch(&[r#"{"a":1}"#, "{}"])), Arc::new(batch(&[r#"{"b":2,"t":3}"#]))];
        let objects = [r#"{"t":1709287200,"a":1}"#, r#"{"t":1709287200}"#, r#"{"b":2,"t":3}"#];
        for (layout, expected) in [
            (Layout::Array, format!("[{}]", objects.join(","))),
            (Layout::Lines, objects.join("\n") + "\n"),
            (Layout::Stream, objects.concat()),
        ] {
            let mut out = Vec::new();
            Encoder::new(layout, Some(("t", DateFormat::Epoch)), Writer::ASCII).chunk(&mut out, &Chunk::new(&batches));
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}
