//! Records as Fluent Bit indexes them: the time, the tag, and then the record's own fields.

use skidway_plugin::{Chunk, Result};
use skidway_push::Draft;
use skidway_record::json::Writer;
use skidway_record::msgpack::write as msgpack;
use skidway_record::{Batch, Fields, Record, Store, Text, Time, Value};
use skidway_select::{Accessor, Scope, Template};

use crate::bulk::{Bulk, Chooser, Item, Operation};
use crate::calendar::{Calendar, is_recent, write_fraction};
use crate::node::Node;
use crate::output::Encoder;

/// A longer prefix from a record is cut.
const MAX_PREFIX_SIZE: usize = 128;

#[derive(Clone)]
pub struct Documents {
    pub operation: Operation,
    pub index: Index,
    pub type_name: Option<String>,
    pub id: Id,
    pub time_key: String,
    pub time_format: TimeFormat,
    /// Whether the clock stands in for each record's time.
    pub uses_clock: bool,
    pub tag_key: Option<String>,
    pub replaces_dots: bool,
    pub writer: Writer,
    pub scratch: Scratch,
}

#[derive(Clone, Default)]
pub struct Scratch {
    index: Vec<u8>,
    /// The date in the name of the present Logstash index.
    today: Vec<u8>,
    time: Vec<u8>,
    hashed: Vec<u8>,
    dotless: Draft,
}

#[derive(Clone)]
pub enum Index {
    /// Filled from the clock.
    Dated(Calendar),
    FromRecord(Template),
    Logstash {
        own_prefix: Option<Template>,
        prefix: String,
        separator: String,
        date: Calendar,
    },
}

#[derive(Clone)]
pub enum Id {
    /// The server makes one.
    None,
    Field(Accessor),
    /// Made of the document as MessagePack.
    Hash(fn(&[u8]) -> [u8; 36]),
}

#[derive(Clone)]
pub struct TimeFormat {
    pub seconds: Calendar,
    pub digits: usize,
}

impl Encoder for Documents {
    fn encode(&mut self, chunk: &Chunk<'_>, node: &mut Node, bulk: &mut Bulk) -> Result<()> {
        self.type_name.take_if(|_| node.is_typeless);
        let now = Time::now();
        if let Index::Logstash { date, .. } = &mut self.index {
            self.scratch.today.clear();
            date.write(&mut self.scratch.today, now.seconds());
        }
        for (position, (batch, record)) in chunk.batch_records().enumerate() {
            bulk.add(position, |item| self.write(item, batch, record, now));
        }
        Ok(())
    }
}

impl Documents {
    #[inline]
    fn write(&mut self, item: Item<'_>, batch: &Batch, record: &Record, now: Time) -> Result<Chooser, String> {
        let Scratch { index, today, time: time_text, hashed, dotless } = &mut self.scratch;
        let time = if self.uses_clock { now } else { record.time };
        let chooser = self.index.name(index, Scope::new(&batch.tag, &batch.store, record.body), time, now, today);
        let (store, body) = if self.replaces_dots {
            dotless.clear();
            let body = copy_without_dots(&mut dotless.store, &batch.store, record.body);
            (&dotless.store, body)
        } else {
            (&batch.store, record.body)
        };
        let tag = self.tag_key.as_ref().map(|key| (key.as_bytes(), batch.tag.as_bytes()));

        let mut action = item.action(self.operation, index)?;
        if let Some(name) = &self.type_name {
            action.text("_type", name.as_bytes());
        }
        match &self.id {
            Id::None => {}
            Id::Field(key) => match key.get(&batch.store, record.body) {
                Some(id @ Value::Str(text)) if !text.is_empty() => action.value("_id", &batch.store, id)?,
                _ if self.operation.needs_id() => return Err(format!("it has no text under `{key}` for its id")),
                _ => {}
            },
            Id::Hash(hash) => {
                // By the clock, a second try would get another id, and a chunk's equal records the same one.
                self.time_format.show(time_text, record.time);
                pack(hashed, [Some((self.time_key.as_bytes(), &time_text[..])), tag], store, body);
                action.text("_id", &hash(hashed));
            }
        }
        self.time_format.show(time_text, time);
        let added = [Some((self.time_key.as_bytes(), &time_text[..])), tag];
        action.document(|out| {
            out.extend_from_slice(match self.operation {
                Operation::Create | Operation::Index => b"{",
                Operation::Update => br#"{"doc":{"#,
                Operation::Upsert => br#"{"doc_as_upsert":true,"doc":{"#,
            });
            for (key, text) in added.into_iter().flatten().filter(|(key, _)| store.position(body, key).is_none()) {
                self.writer.string(out, key);
                out.push(b':');
                self.writer.string(out, text);
                out.push(b',');
            }
            self.writer.finish_map(out, store, body);
            if self.operation.needs_id() {
                out.push(b'}');
            }
        });
        Ok(chooser)
    }
}

impl Index {
    #[inline]
    fn name(&mut self, name: &mut Vec<u8>, scope: Scope<'_>, time: Time, now: Time, today: &[u8]) -> Chooser {
        name.clear();
        match self {
            Index::Dated(format) => {
                format.write(name, now.seconds());
                Chooser::Config
            }
            Index::FromRecord(template) => {
                template.render(scope, name);
                Chooser::Record
            }
            Index::Logstash { own_prefix, prefix, separator, date } => {
                if let Some(template) = own_prefix {
                    template.render(scope, name);
                }
                let has_own = !name.is_empty() && !name.iter().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\'));
                if has_own {
                    name.truncate(MAX_PREFIX_SIZE);
                } else {
                    prefix.as_bytes().clone_into(name);
                }
                name.extend_from_slice(separator.as_bytes());
                date.write(name, time.seconds());
                Chooser::record_if(has_own || !(is_recent(time, now) || name.ends_with(today)))
            }
        }
    }
}

impl TimeFormat {
    #[inline]
    fn show(&mut self, text: &mut Vec<u8>, time: Time) {
        text.clear();
        self.seconds.write(text, time.seconds());
        write_fraction(text, time.nanos(), self.digits);
        text.push(b'Z');
    }
}

fn copy_without_dots(to: &mut Store, from: &Store, fields: Fields) -> Fields {
    let mark = to.begin();
    for field in from.fields(fields) {
        let key = add_without_dots(to, from.text(field.key));
        let value = match field.value {
            Value::Map(entries) => Value::Map(copy_without_dots(to, from, entries)),
            Value::Array(items) => Value::Array(copy_without_dots(to, from, items)),
            plain => to.import(from, plain),
        };
        to.push(key, value);
    }
    to.finish(mark)
}

fn add_without_dots(store: &mut Store, key: &[u8]) -> Text {
    store.write_text(|_, out| out.extend(key.iter().map(|&byte| if byte == b'.' { b'_' } else { byte })))
}

/// The bytes that Fluent Bit hashes, so that a record which both have sent is stored once.
fn pack(out: &mut Vec<u8>, added: [Option<(&[u8], &[u8])>; 2], store: &Store, body: Fields) {
    out.clear();
    msgpack::map_header(out, added.iter().flatten().count() + body.len());
    for (key, text) in added.into_iter().flatten() {
        msgpack::string(out, key);
        msgpack::string(out, text);
    }
    for field in store.fields(body) {
        msgpack::string(out, store.text(field.key));
        msgpack::value(out, store, field.value);
    }
}

/// The id that `es` generates. Fluent Bit prints the hash as little-endian words of 16 bits.
pub fn murmur_id(document: &[u8]) -> [u8; 36] {
    let (low, high) = mur3::murmurhash3_x64_128(document, 42);
    let bytes = (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
    as_uuid(std::array::from_fn(|at| bytes[at ^ 1]), b"0123456789abcdef")
}

/// The id that `opensearch` generates.
pub fn xxh3_id(document: &[u8]) -> [u8; 36] {
    as_uuid(xxhash_rust::xxh3::xxh3_128(document).to_le_bytes(), b"0123456789ABCDEF")
}

fn as_uuid(bytes: [u8; 16], digits: &[u8; 16]) -> [u8; 36] {
    let mut text = *b"........-....-....-....-............";
    let nibbles = bytes.into_iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    for (place, nibble) in text.iter_mut().filter(|place| **place != b'-').zip(nibbles) {
        *place = digits[usize::from(nibble)];
    }
    text
}
