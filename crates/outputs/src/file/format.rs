//! What a record looks like in a file.

use skidway_formats::display::{self, Floats};
use skidway_record::json::Writer;
use skidway_record::msgpack::write as msgpack;
use skidway_record::{Fields, Group, Record, Store, Time, Value};

pub enum Format {
    Tagged(Writer),
    Plain(Writer),
    Csv { delimiter: u8, heading: bool },
    Ltsv { delimiter: u8, label_delimiter: u8 },
    Template(LineTemplate),
    Msgpack,
}

impl Format {
    /// Appends a record. An empty one makes no row in CSV and LTSV.
    pub fn record(&self, out: &mut Vec<u8>, tag: &str, store: &Store, record: &Record, starts_file: bool) {
        match *self {
            Format::Tagged(json) => {
                out.extend_from_slice(tag.as_bytes());
                out.extend_from_slice(b": [");
                display::time_in_nanos(out, record.time);
                out.extend_from_slice(b", ");
                json.map(out, store, record.body);
                out.push(b']');
            }
            Format::Plain(json) => json.map(out, store, record.body),
            Format::Csv { .. } | Format::Ltsv { .. } if record.body.is_empty() => return,
            Format::Csv { delimiter, heading } => csv(out, store, record, delimiter, heading && starts_file),
            Format::Ltsv { delimiter, label_delimiter } => ltsv(out, store, record, delimiter, label_delimiter),
            Format::Template(ref template) => template.fill(out, store, record),
            Format::Msgpack => return event(out, store, record),
        }
        out.push(b'\n');
    }

    /// In MessagePack, the records of a group stand between events with two reserved times.
    pub fn start_group(&self, out: &mut Vec<u8>, store: &Store, group: Group) {
        self.marker(out, store, u32::MAX, group);
    }

    pub fn end_group(&self, out: &mut Vec<u8>, store: &Store) {
        self.marker(out, store, u32::MAX - 1, Group { metadata: Fields::EMPTY, attributes: Fields::EMPTY });
    }

    fn marker(&self, out: &mut Vec<u8>, store: &Store, seconds: u32, Group { metadata, attributes }: Group) {
        if let Format::Msgpack = self {
            event(out, store, &Record { time: Time::new(seconds.into(), 0), metadata, body: attributes });
        }
    }
}

fn csv(out: &mut Vec<u8>, store: &Store, record: &Record, delimiter: u8, heading: bool) {
    let fields = store.fields(record.body);
    if heading {
        out.extend_from_slice(b"timestamp");
        fields.iter().for_each(|field| csv_cell(out, store, Value::Str(field.key), delimiter));
        out.push(b'\n');
    }
    display::time_in_nanos(out, record.time);
    fields.iter().for_each(|field| csv_cell(out, store, field.value, delimiter));
}

fn csv_cell(out: &mut Vec<u8>, store: &Store, value: Value, delimiter: u8) {
    out.push(delimiter);
    if matches!(value, Value::Null | Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::Float(_)) {
        return display::value(out, store, value, Floats::Exact);
    }
    out.push(b'"');
    let start = out.len();
    bare(out, store, value);
    escape(out, start, |byte| (byte == b'"').then_some(*b"\"\""));
    out.push(b'"');
}

fn ltsv(out: &mut Vec<u8>, store: &Store, record: &Record, delimiter: u8, label_delimiter: u8) {
    out.extend_from_slice(b"\"time\"");
    out.push(label_delimiter);
    display::time_in_micros(out, record.time);
    for field in store.fields(record.body) {
        for (before, value) in [(delimiter, Value::Str(field.key)), (label_delimiter, field.value)] {
            out.push(before);
            let start = out.len();
            display::value(out, store, value, Floats::Exact);
            escape(out, start, |byte| match byte {
                b'\n' => Some(*b"\\n"),
                b'\t' if delimiter == b'\t' => Some(*b"\\t"),
                _ => None,
            });
        }
    }
}

/// Replaces bytes of `out[start..]` by pairs, in place.
fn escape(out: &mut Vec<u8>, start: usize, pair: impl Fn(u8) -> Option<[u8; 2]>) {
    let mut from = out.len();
    let mut to = from + out[start..].iter().filter(|&&byte| pair(byte).is_some()).count();
    out.resize(to, 0);
    while from < to {
        from -= 1;
        let byte = [out[from]];
        let pair = pair(byte[0]);
        let bytes = pair.as_ref().map_or(&byte[..], |pair| pair);
        to -= bytes.len();
        out[to..to + bytes.len()].copy_from_slice(bytes);
    }
}

/// A string without its quotes; anything else as it is displayed.
fn bare(out: &mut Vec<u8>, store: &Store, value: Value) {
    match store.str(value) {
        Some(text) => out.extend_from_slice(text),
        None => display::value(out, store, value, Floats::Exact),
    }
}

/// `[[time, metadata], body]`. The two maps have the widest header, as Fluent Bit writes them.
fn event(out: &mut Vec<u8>, store: &Store, record: &Record) {
    const MAP_32: u8 = 0xdf;
    msgpack::array_header(out, 2);
    msgpack::array_header(out, 2);
    match u32::try_from(record.time.seconds()) {
        Ok(seconds) => msgpack::extension(out, 0, [seconds, record.time.nanos()].map(u32::to_be_bytes).as_flattened()),
        Err(_) => msgpack::value(out, store, Value::Float(record.time.as_f64())),
    }
    for map in [record.metadata, record.body] {
        out.push(MAP_32);
        out.extend_from_slice(&(map.len() as u32).to_be_bytes());
        for field in store.fields(map) {
            msgpack::string(out, store.text(field.key));
            msgpack::value(out, store, field.value);
        }
    }
}

/// Text with `{time}` and `{key}` in it.
pub struct LineTemplate(Vec<Piece>);

enum Piece {
    Text(String),
    Time,
    /// The key with its braces.
    Field(String),
}

impl LineTemplate {
    pub fn new(template: &str) -> LineTemplate {
        let mut pieces = Vec::new();
        for part in template.split_inclusive('}') {
            let open = part.rfind('{').filter(|_| part.ends_with('}'));
            let (text, placeholder) = part.split_at(open.unwrap_or(part.len()));
            pieces.push(Piece::Text(text.into()));
            match placeholder {
                "" => {}
                "{time}" => pieces.push(Piece::Time),
                _ => pieces.push(Piece::Field(placeholder.into())),
            }
        }
        LineTemplate(pieces)
    }

    fn fill(&self, out: &mut Vec<u8>, store: &Store, record: &Record) {
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => out.extend_from_slice(text.as_bytes()),
                Piece::Time => display::time_in_micros(out, record.time),
                Piece::Field(braced) => match store.get(record.body, &braced.as_bytes()[1..braced.len() - 1]) {
                    Some(value) => bare(out, store, value),
                    None => out.extend_from_slice(braced.as_bytes()),
                },
            }
        }
    }
}
