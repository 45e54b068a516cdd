//! The frames between Skidway and Ruby: a length, a letter for the format, and an array that starts with a name.
//!
//! Ruby's standard library reads and writes JSON in C, at less than half the cost of MessagePack in pure Ruby. So a
//! frame is JSON, unless it holds something that JSON would alter; then it is MessagePack.

use std::io::{self, Read};

use skidway_record::msgpack::{self, write};
use skidway_record::{Field, Fields, Record, Store, Text, Time, Value, json};

const JSON: u8 = b'J';
const MESSAGE_PACK: u8 = b'M';
const HEADER_SIZE: usize = 5;

/// An argument of a request.
pub(crate) enum Part<'a> {
    Null,
    Int(i64),
    Text(&'a [u8]),
    Map(&'a Store, Fields),
    List(Vec<Part<'a>>),
}

impl<'a> Part<'a> {
    pub fn text(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Part<'a> {
        Part::Text(text.as_ref())
    }

    pub fn texts<T: AsRef<[u8]>>(texts: &'a [T]) -> Part<'a> {
        Part::List(texts.iter().map(Part::text).collect())
    }

    pub fn optional(text: Option<&'a str>) -> Part<'a> {
        text.map_or(Part::Null, Part::text)
    }

    /// Seconds, nanoseconds and body of each record, in one flat list.
    pub fn events<'r>(records: impl IntoIterator<Item = (&'a Store, &'r Record)>) -> Part<'a> {
        let parts = |(store, record): (&'a Store, &Record)| {
            [Part::Int(record.time.seconds()), Part::Int(record.time.nanos().into()), Part::Map(store, record.body)]
        };
        Part::List(records.into_iter().flat_map(parts).collect())
    }

    fn fits_json(&self) -> bool {
        match self {
            Part::Null | Part::Int(_) => true,
            Part::Text(text) => is_utf8(text),
            Part::Map(store, map) => fits_json(store, Value::Map(*map)),
            Part::List(parts) => parts.iter().all(Part::fits_json),
        }
    }

    fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Part::Null => out.extend_from_slice(b"null"),
            Part::Int(number) => json::Writer::UTF8.value(out, &Store::default(), Value::Int(*number)),
            Part::Text(text) => json::Writer::UTF8.string(out, text),
            Part::Map(store, map) => json::Writer::UTF8.map(out, store, *map),
            Part::List(parts) => {
                out.push(b'[');
                for (index, part) in parts.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    part.write_json(out);
                }
                out.push(b']');
            }
        }
    }

    fn write_message_pack(&self, out: &mut Vec<u8>) {
        match self {
            Part::Null => write::value(out, &Store::default(), Value::Null),
            Part::Int(number) => write::integer(out, *number),
            Part::Text(text) => write::string(out, text),
            Part::Map(store, map) => write::map(out, store, *map),
            Part::List(parts) => {
                write::array_header(out, parts.len());
                parts.iter().for_each(|part| part.write_message_pack(out));
            }
        }
    }
}

fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || str::from_utf8(bytes).is_ok()
}

fn fits_json(store: &Store, value: Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Uint(_) => true,
        Value::Float(number) => number.is_finite(),
        Value::Str(text) => is_utf8(store.text(text)),
        Value::Bin(_) | Value::Ext(..) => false,
        Value::Array(fields) | Value::Map(fields) => {
            store.fields(fields).iter().all(|field| is_utf8(store.text(field.key)) && fits_json(store, field.value))
        }
    }
}

/// The frame that calls the method `name` of the Ruby side.
pub(crate) fn request<'a>(name: &'a str, arguments: impl IntoIterator<Item = Part<'a>>) -> Vec<u8> {
    let message = Part::List([Part::text(name)].into_iter().chain(arguments).collect());
    let mut frame = vec![0; HEADER_SIZE];
    if message.fits_json() {
        frame[4] = JSON;
        message.write_json(&mut frame);
    } else {
        frame[4] = MESSAGE_PACK;
        message.write_message_pack(&mut frame);
    }
    let size = (frame.len() - HEADER_SIZE) as u32;
    frame[..4].copy_from_slice(&size.to_be_bytes());
    frame
}

/// A message from Ruby.
pub(crate) struct Frame {
    pub store: Store,
    items: Fields,
}

impl Frame {
    pub fn read(from: &mut impl Read) -> io::Result<Frame> {
        let mut header = [0; HEADER_SIZE];
        from.read_exact(&mut header)?;
        let [size @ .., format] = header;
        let size = u32::from_be_bytes(size) as usize;
        if size > Store::MAX_BYTES / 2 {
            return Err(io::Error::other("it is over 512 MiB"));
        }
        let mut block = vec![0; size];
        from.read_exact(&mut block)?;
        let (mut store, text) = (Store::from_block(block), Text::at(0..size));
        let message = match format {
            JSON => json::parse_keeping_digits(&mut store, text).map_err(io::Error::other)?,
            _ => msgpack::Reader::new(text).value(&mut store).map_err(io::Error::other)?,
        };
        match message {
            Value::Array(items) => Ok(Frame { store, items }),
            _ => Err(io::Error::other("it is no array")),
        }
    }

    /// The message's name is item 0. What is absent reads as null.
    pub fn item(&self, index: usize) -> Value {
        self.store.fields(self.items).get(index).map_or(Value::Null, |field| field.value)
    }

    pub fn is(&self, name: &str) -> bool {
        self.store.str(self.item(0)) == Some(name.as_bytes())
    }

    pub fn string(&self, index: usize) -> Option<String> {
        string(&self.store, self.item(index))
    }

    pub fn list(&self, index: usize) -> &[Field] {
        list(&self.store, self.item(index))
    }
}

pub(crate) fn string(store: &Store, value: Value) -> Option<String> {
    store.str(value).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

pub(crate) fn list(store: &Store, value: Value) -> &[Field] {
    match value {
        Value::Array(items) => store.fields(items),
        _ => &[],
    }
}

/// The pairs of a record's position and the reason why it failed.
pub(crate) fn failures(frame: &Frame, index: usize) -> impl Iterator<Item = (usize, String)> {
    frame.list(index).iter().filter_map(|pair| match list(&frame.store, pair.value) {
        [Field { value: Value::Int(position), .. }, reason] => {
            Some((*position as usize, string(&frame.store, reason.value)?))
        }
        _ => None,
    })
}

/// The records of a list in the form of [`Part::events`].
pub(crate) fn events(items: &[Field]) -> impl Iterator<Item = Record> {
    items.as_chunks().0.iter().filter_map(|[seconds, nanos, body]| match (seconds.value, nanos.value, body.value) {
        (Value::Int(seconds), Value::Int(nanos), Value::Map(body)) => {
            Some(Record::new(Time::new(seconds, nanos as u32), body))
        }
        _ => None,
    })
}
