//! From whole messages to batches. The block that was read becomes their store.

use std::net::IpAddr;

use skidway_formats::events::{self, Event, Runs};
use skidway_net::compression::Compression;
use skidway_net::{Receipt, host_name, receipt};
use skidway_plugin::{Ack, Context, InputContext, Result, bail, ensure};
use skidway_record::msgpack::{Reader, write};
use skidway_record::{Batch, Field, Fields, Record, Store, Tag, Text, Time, Value, json};

use super::Spec;
use crate::frame::{self, as_text, bytes_at};

const MAX_TAG: usize = u16::MAX as usize;
const MAX_CHUNK_ID: usize = 1024;
/// A message with more is no list of events at all.
const MAX_INVALID_EVENTS: usize = 1000;
const NIL: u8 = 0xc0;
const NO_MESSAGE: &str = "a message must be an array of a tag, events and perhaps options";

/// Acknowledgements, to be written once the receipt settles.
pub struct Answer {
    pub receipt: Receipt,
    pub bytes: Vec<u8>,
}

/// Emits the messages of the block, up to the first that is at fault. Of that one, nothing is taken.
pub fn emit(
    block: Vec<u8>,
    spec: &Spec,
    peer: Option<IpAddr>,
    is_json: bool,
    context: &InputContext,
) -> (Option<Answer>, Result<()>) {
    let mut decoder = Decoder {
        spec,
        context,
        source: peer.map(|peer| source_fields(spec, peer)).unwrap_or_default(),
        is_json,
        reader: Reader::new(Text::at(0..block.len())),
        store: Store::from_block(block),
        events: Vec::new(),
        runs: Runs::default(),
        last_tag: None,
        ack: Ack::none(),
        answer: None,
    };
    let result = decoder.read_all();
    let Decoder { runs, store, ack, answer, .. } = decoder;
    runs.into_batches(store).for_each(|batch| context.emit(batch, ack.share()));
    ack.settle();
    (answer, result)
}

fn source_fields(spec: &Spec, peer: IpAddr) -> Vec<(&str, String)> {
    let address = spec.source_address_key.as_deref().map(|key| (key, peer.to_string()));
    let name = spec.source_name_key.as_deref().map(|key| (key, host_name(peer).to_string()));
    address.into_iter().chain(name).collect()
}

struct Decoder<'a> {
    spec: &'a Spec,
    context: &'a InputContext,
    /// Keys and values for each record.
    source: Vec<(&'a str, String)>,
    is_json: bool,
    reader: Reader,
    store: Store,
    /// Those of the current message.
    events: Vec<Event>,
    runs: Runs,
    /// As it was sent, and as it is routed.
    last_tag: Option<(Text, Tag)>,
    /// It is awaited from the first message that asks for an acknowledgement.
    ack: Ack,
    answer: Option<Answer>,
}

/// Where a message's events point.
enum Payload {
    InBlock,
    Inflated(Store),
    /// Metrics or traces, in an encoding of Fluent Bit's own.
    OtherSignal(Text),
}

impl Decoder<'_> {
    fn read_all(&mut self) -> Result<()> {
        while let Some(&first) = self.store.text(self.reader.rest()).first() {
            // A nil is a heartbeat.
            if first == NIL { _ = self.value()? } else { self.read_message()? }
        }
        Ok(())
    }

    fn value(&mut self) -> Result<Value> {
        Ok(self.reader.value(&mut self.store)?)
    }

    fn read_message(&mut self) -> Result<()> {
        let start = self.reader.rest();
        let len = self.reader.enter_array(&self.store)?.filter(|len| *len >= 2).context(NO_MESSAGE)?;
        let tag = self.read_tag()?;
        let (payload, options) = match self.reader.enter_array(&self.store)? {
            Some(count) => self.read_listed(count, len - 2)?,
            None => match self.value()? {
                Value::Str(packed) | Value::Bin(packed) => self.read_packed(packed, len - 2)?,
                time => self.read_single(time, len - 2)?,
            },
        };
        let message = start.slice(0..start.len() - self.reader.rest().len());
        if message.len() > self.spec.sets_aside_above {
            self.events.clear();
            self.promise_answer(options)?;
            let reason = frame::Error::TooLarge(self.spec.sets_aside_above).to_string();
            self.context.emit(set_aside(tag, self.store.text(message), &reason), self.ack.share());
            return Ok(());
        }
        if self.spec.is_lenient {
            let store = if let Payload::Inflated(store) = &payload { store } else { &self.store };
            self.events.retain_mut(|event| mend(event, store));
        }
        let invalid = self.events.iter().filter(|event| matches!(event, Event::Invalid(_))).count();
        ensure!(invalid <= MAX_INVALID_EVENTS, "a message has more than the limit of {MAX_INVALID_EVENTS} bad events");
        self.promise_answer(options)?;
        self.accept(tag, payload);
        Ok(())
    }

    fn read_tag(&mut self) -> Result<Tag> {
        let sent = as_text(self.value()?).context(NO_MESSAGE)?;
        let bytes = self.store.text(sent);
        ensure!(bytes.len() <= MAX_TAG, "a tag is longer than the limit of {MAX_TAG} bytes");
        if let Some((last, tag)) = &self.last_tag
            && self.store.text(*last) == bytes
        {
            return Ok(tag.clone());
        }
        let name = self.spec.tag.as_deref().map_or_else(|| String::from_utf8_lossy(bytes), Into::into);
        let tag = Tag::from([&self.spec.tag_prefix, &*name].concat());
        Ok(self.last_tag.insert((sent, tag)).1.clone())
    }

    /// Reads the last `left` items of a message, of which the first is its options.
    fn read_options(&mut self, left: usize) -> Result<Fields> {
        let options = if left > 0 { self.value()? } else { Value::Null };
        (1..left).try_for_each(|_| self.value().map(drop))?;
        match options {
            Value::Map(options) => Ok(options),
            Value::Null => Ok(Fields::EMPTY),
            _ => bail!("a message's options must be a map"),
        }
    }

    /// Message mode: `[tag, time, record, options]`.
    fn read_single(&mut self, time: Value, left: usize) -> Result<(Payload, Fields)> {
        ensure!(left > 0, NO_MESSAGE);
        let (body, options) = (self.value()?, self.read_options(left - 1)?);
        let metadata = self.store.get(options, b"metadata").and_then(Value::as_map).unwrap_or_default();
        let metadata = events::without_reserved_keys(&mut self.store, metadata);
        let event = match (events::read_time(&self.store, time), body) {
            (Some(time), Value::Map(body)) => Event::Record(Record { time, body, metadata }),
            _ if self.spec.is_lenient => {
                Event::Invalid(Value::Array(self.store.add_fields([time, body].map(Field::item))))
            }
            (None, _) => bail!(NO_MESSAGE),
            (Some(_), _) => bail!("a record must be a map"),
        };
        self.events.push(event);
        Ok((Payload::InBlock, options))
    }

    /// Forward mode: `[tag, [event, ...], options]`.
    fn read_listed(&mut self, count: usize, left: usize) -> Result<(Payload, Fields)> {
        for _ in 0..count {
            self.events.push(events::read(&mut self.reader, &mut self.store)?);
        }
        Ok((Payload::InBlock, self.read_options(left)?))
    }

    /// The packed modes: `[tag, bytes, options]`.
    fn read_packed(&mut self, packed: Text, left: usize) -> Result<(Payload, Fields)> {
        let (options, limit) = (self.read_options(left)?, self.spec.max_packed);
        ensure!(packed.len() <= limit, frame::Error::TooLarge(limit));
        if matches!(self.store.get(options, b"fluent_signal"), Some(Value::Int(1..))) {
            return Ok((Payload::OtherSignal(packed), options));
        }
        let bytes = self.store.text(packed);
        let Some(compression) = compression_of(bytes, bytes_at(&self.store, Value::Map(options), "compressed")) else {
            unpack(packed, &mut self.store, &mut self.events)?;
            return Ok((Payload::InBlock, options));
        };
        let mut plain = compression.decompress(bytes, limit).context("a message is refused")?;
        plain.shrink_to_fit();
        let (all, mut store) = (Text::at(0..plain.len()), Store::from_block(plain));
        unpack(all, &mut store, &mut self.events)?;
        Ok((Payload::Inflated(store), options))
    }

    fn promise_answer(&mut self, options: Fields) -> Result<()> {
        let Some(id) = self.store.get(options, b"chunk").filter(|id| !matches!(id, Value::Null)) else { return Ok(()) };
        let is_valid = as_text(id).is_some_and(|id| id.len() <= MAX_CHUNK_ID);
        ensure!(is_valid, "a chunk's id must be a string of at most {MAX_CHUNK_ID} bytes");
        let answer = self.answer.get_or_insert_with(|| {
            let (ack, receipt) = receipt();
            self.ack = ack;
            Answer { receipt, bytes: Vec::new() }
        });
        if self.is_json {
            answer.bytes.extend(format!("{{\"ack\":{}}}", json::to_string(&self.store, id)).bytes());
        } else {
            write::map_header(&mut answer.bytes, 1);
            write::string(&mut answer.bytes, b"ack");
            write::value(&mut answer.bytes, &self.store, id);
        }
        Ok(())
    }

    fn accept(&mut self, tag: Tag, payload: Payload) {
        let source = &self.source;
        let emit = |batch| self.context.emit(batch, self.ack.share());
        match payload {
            Payload::InBlock => sort(&mut self.events, &mut self.store, &tag, source, &mut self.runs),
            Payload::Inflated(mut store) => {
                self.runs.take_copies(&self.store).for_each(emit);
                let mut runs = Runs::default();
                sort(&mut self.events, &mut store, &tag, source, &mut runs);
                runs.into_batches(store).for_each(emit);
            }
            // Closing instead would cost the logs that share the connection.
            Payload::OtherSignal(bytes) => {
                emit(set_aside(tag, self.store.text(bytes), "the forward input takes logs, not metrics or traces"))
            }
        }
    }
}

/// As in Fluent Bit, the first bytes count for more than the label. No event starts like them.
fn compression_of(bytes: &[u8], label: Option<&[u8]>) -> Option<Compression> {
    match (bytes, label) {
        ([], _) => None,
        ([0x1f, 0x8b, ..], _) => Some(Compression::Gzip),
        ([0x28, 0xb5, 0x2f, 0xfd, ..], _) | (_, Some(b"zstd")) => Some(Compression::Zstd),
        (_, Some(b"gzip")) => Some(Compression::Gzip),
        _ => None,
    }
}

fn unpack(packed: Text, store: &mut Store, found: &mut Vec<Event>) -> Result<()> {
    frame::check_count(store.text(packed))?;
    let mut reader = Reader::new(packed);
    while !reader.rest().is_empty() {
        found.push(events::read(&mut reader, store)?);
    }
    Ok(())
}

/// Reads an event as [`Spec::is_lenient`] says, and tells whether it is one to keep.
fn mend(event: &mut Event, store: &Store) -> bool {
    match *event {
        Event::Record(Record { time, body, .. }) => {
            *event = Event::Record(Record::new(if time.seconds() == 0 { Time::now() } else { time }, body));
        }
        Event::Invalid(Value::Array(items)) => match *store.fields(items) {
            [_, Field { value: Value::Null, .. }] => return false,
            [Field { value: Value::Null, .. }, Field { value: Value::Map(body), .. }] => {
                *event = Event::Record(Record::new(Time::now(), body));
            }
            _ => {}
        },
        _ => {}
    }
    true
}

/// Moves the events of one message to the runs. `source` has keys and values for each record.
fn sort(found: &mut Vec<Event>, store: &mut Store, tag: &Tag, source: &[(&str, String)], runs: &mut Runs) {
    let source: Vec<_> = source.iter().map(|(name, text)| (name, store.add_text(name), store.add_str(text))).collect();
    for mut event in found.drain(..) {
        if let Event::Record(record) = &mut event {
            for &(name, key, value) in &source {
                match store.position(record.body, name.as_bytes()) {
                    Some(index) => store.fields_mut(record.body)[index].value = value,
                    None => store.append(&mut record.body, key, value),
                }
            }
        }
        runs.push(store, tag, event);
    }
    runs.end_group();
}

fn set_aside(tag: Tag, payload: &[u8], reason: &str) -> Batch {
    let mut batch = Batch::new(tag);
    let field = Field::new(batch.store.add_text("payload"), Value::Bin(batch.store.add_text(payload)));
    let record = Record::new(Time::now(), batch.store.add_fields([field]));
    batch.reject(record, reason);
    batch
}
