//! Fluentd's events to messages.

use std::sync::Arc;

use skidway_fluentd_base::{
    Array, Bool, ChunkKeys, Formatter, Hash, Placeholders, RecordKey, Size, formatter_from, new_chunk_id, text_of,
    write_to_s,
};
use skidway_options::{OptionValue, Reported, Section, choice, options};
use skidway_plugin::{Build, Chunk};
use skidway_record::json::Writer;
use skidway_record::{Batch, Record, Store, Value};
use skidway_select::Accessor;

use super::FORWARD;
use super::hashing::murmur2;
use crate::output::{Encode, Message, Messages, Partition};
use crate::{forward, topic};

choice! {
    pub enum Hashing { Crc32 = "crc32", Murmur2 = "murmur2" }
}

options! {
    pub struct MessageOptions {
        /// The topic, with placeholders. Without it, the topic is the record's `topic_key`, else `default_topic`, else
        /// the tag.
        "topic" => topic: Option<String>,
        /// The field that names the topic. It must be a chunk key, as `topic` is by default.
        "topic_key" => topic_field: String = "topic",
        /// The topic of a record without that field.
        "default_topic" => default_topic: Option<String>,
        /// The field that is the message's key.
        "message_key_key" => key_field: String = "message_key",
        /// The key for a record without it.
        "default_message_key" => default_key: Option<String>,
        /// The field that holds the partition's number.
        "partition_key" => partition_field: String = "partition",
        /// The partition of a record without it.
        "default_partition" => default_partition: Option<i32>,
        /// The field whose hash chooses the partition, in place of the message's key. `rdkafka2` has none.
        "partition_key_key" => partition_key_field: Option<String> = "partition_key",
        /// The text to hash for a record without it.
        "default_partition_key" => default_partition_key: Option<String>,
        /// The hash. `murmur2` is that of the Java client.
        "partitioner_hash_function" => hashing: Hashing = "crc32",
        /// Whether the message goes without the field `topic_key`.
        "exclude_topic_key" => excludes_topic: Bool = "false",
        /// Whether it goes without `message_key_key`.
        "exclude_message_key" => excludes_key: Bool = "false",
        /// Whether it goes without `partition_key`.
        "exclude_partition" => excludes_partition: Bool = "false",
        /// Whether it goes without `partition_key_key`.
        "exclude_partition_key" => excludes_partition_key: Bool = "false",
        /// Other fields that it goes without.
        "exclude_fields" => excluded: Option<Array<RecordKey>>,
        /// The one field to send, in place of the record.
        "record_key" => only_field: Option<RecordKey>,
        /// Headers for every message.
        "headers" => headers: Option<Hash>,
        /// Headers, each with the field that gives its value.
        "headers_from_record" => record_headers: Option<Hash<RecordKey>>,
        /// Whether a message bears the event's time, and not that of sending.
        "use_event_time" => uses_event_time: Bool = "false",
        /// A record whose message would be larger becomes a dead letter.
        "max_send_limit_bytes" => max_size: Option<Size>,
    }
}

pub enum Payload {
    Forward,
    Formatted { formatter: Box<dyn Formatter>, is_json: bool },
}

impl Payload {
    pub fn read(build: &mut Build<'_>, format: &Section) -> Result<Payload, Reported> {
        Ok(match text_of(format, "@type") {
            Some(FORWARD) => Payload::Forward,
            name => Payload::Formatted { formatter: formatter_from(build, format)?, is_json: name == Some("json") },
        })
    }

    fn duplicate(&self) -> Payload {
        match self {
            Payload::Forward => Payload::Forward,
            Payload::Formatted { formatter, is_json } => {
                Payload::Formatted { formatter: formatter.duplicate(), is_json: *is_json }
            }
        }
    }

    fn write(&mut self, out: &mut Vec<u8>, batch: &Batch, record: Record, value: Value) -> Result<(), String> {
        match (self, value) {
            (Payload::Forward, Value::Map(body)) => forward::write_message(out, batch, &Record { body, ..record }),
            (Payload::Formatted { formatter, .. }, Value::Map(body)) => {
                formatter.format(out, &batch.tag, &batch.store, &Record { body, ..record })?;
            }
            (Payload::Formatted { is_json: true, .. }, _) => Writer::RUBY.value(out, &batch.store, value),
            _ => return Err("`record_key` names no map, and only the json format takes anything else".into()),
        }
        Ok(())
    }
}

pub struct Encoder {
    rules: Arc<Rules>,
    /// The `topic` option.
    template: Option<Placeholders>,
    payload: Payload,
    text: Vec<u8>,
}

struct Rules {
    options: MessageOptions,
    keys: ChunkKeys,
    /// `topic_key`, if it counts.
    topic_field: Option<RecordKey>,
    excluded: Vec<RecordKey>,
}

impl Encoder {
    pub fn new(
        build: &mut Build<'_>,
        mut options: MessageOptions,
        keys: &ChunkKeys,
        payload: Payload,
        always_reads_topic: bool,
    ) -> Result<Encoder, Reported> {
        let template = options.topic.as_ref().map(|text| {
            let template = Placeholders::new(text, keys)?;
            if template.is_constant() { topic::checked(text.as_bytes()).map(|_| template) } else { Ok(template) }
        });
        let template = template.transpose().map_err(|why| build.error_at("topic", format!("bad `topic`: {why}")))?;
        if let Some(Err(why)) = options.default_topic.as_ref().map(|name| topic::checked(name.as_bytes())) {
            return Err(build.error_at("default_topic", format!("bad `default_topic`: {why}")));
        }
        let is_read = always_reads_topic || keys.fields.iter().any(|(name, _)| *name == options.topic_field);
        let topic_field = RecordKey::parse(&options.topic_field).ok().filter(|_| is_read);

        let own_fields = [
            Some(&options.topic_field).filter(|_| options.excludes_topic.0),
            Some(&options.key_field).filter(|_| options.excludes_key.0),
            Some(&options.partition_field).filter(|_| options.excludes_partition.0),
            options.partition_key_field.as_ref().filter(|_| options.excludes_partition_key.0),
        ];
        let mut excluded: Vec<_> = own_fields.iter().flatten().map(|key| RecordKey(Accessor::from_key(key))).collect();
        excluded.extend(options.excluded.take().into_iter().flat_map(|keys| keys.0));
        if let (Some(fixed), Some(read)) = (&mut options.headers, &options.record_headers) {
            fixed.0.retain(|(name, _)| read.0.iter().all(|(other, _)| other != name));
        }
        let rules = Arc::new(Rules { options, keys: keys.clone(), topic_field, excluded });
        Ok(Encoder { rules, template, payload, text: Vec::new() })
    }

    fn topic_of(&mut self, messages: &mut Messages, batch: &Batch, record: &Record) -> Result<usize, String> {
        let value = self.rules.topic_field.as_ref().and_then(|field| field.get(&batch.store, record.body));
        match (present(value), &self.rules.options.default_topic) {
            (Some(value), default) => {
                let name = text(&mut self.text, &batch.store, value);
                messages.topic(name, default.as_ref().is_some_and(|default| default.as_bytes() == name))
            }
            (None, Some(default)) => messages.topic(default.as_bytes(), true),
            (None, None) => messages.topic(batch.tag.as_bytes(), false),
        }
    }

    /// `copy` is for a record that must be edited.
    fn message(
        &mut self,
        messages: &mut Messages,
        topic: usize,
        (batch, record): (&Batch, &Record),
        copy: &mut Batch,
    ) -> Result<Message, String> {
        let (options, store) = (&self.rules.options, &batch.store);
        let key = match present(store.get(record.body, options.key_field.as_bytes())) {
            Some(value) => Some(messages.write(|out| write_to_s(out, store, value))),
            None => options.default_key.as_ref().map(|key| messages.add(key.as_bytes())),
        };
        let first_header = messages.headers.len();
        self.rules.add_headers(messages, store, record);
        let partition = self.rules.partition(&mut self.text, store, record)?;

        let (batch, record) = self.rules.without_excluded(batch, record, copy);
        let value = match &options.only_field {
            Some(field) => field.get(&batch.store, record.body).ok_or("the record has nothing under `record_key`")?,
            None => Value::Map(record.body),
        };
        let payload = messages.try_write(|out| self.payload.write(out, batch, record, value))?;
        if let Some(Size(limit)) = options.max_size.filter(|limit| payload.len() > limit.0) {
            return Err(format!("its {} bytes are more than the {limit} of `max_send_limit_bytes`", payload.len()));
        }
        let millis =
            record.time.seconds().saturating_mul(1000).saturating_add((record.time.nanos() / 1_000_000).into());
        let millis = Some(millis).filter(|millis| options.uses_event_time.0 && *millis > 0);
        Ok(Message { index: 0, topic, partition, key, payload, headers: first_header..messages.headers.len(), millis })
    }
}

impl Encode for Encoder {
    fn encode(&mut self, chunk: &Chunk<'_>, messages: &mut Messages) {
        let mut copy = Batch::new(chunk.tag().into());
        if self.template.is_none() {
            for (index, (batch, record)) in chunk.batch_records().enumerate() {
                let topic = self.topic_of(messages, batch, record);
                let message = topic.and_then(|topic| self.message(messages, topic, (batch, record), &mut copy));
                messages.push(index, message);
            }
            return;
        }
        for part in self.rules.keys.split(chunk) {
            let template = self.template.as_mut().expect("there is one");
            let name = template.render(&part.key, &new_chunk_id(), Vec::extend_from_slice);
            let topic = messages.topic(&name, template.is_constant());
            for (index, batch, record) in part.records {
                let message = topic.clone().and_then(|topic| self.message(messages, topic, (batch, record), &mut copy));
                messages.push(index, message);
            }
        }
    }

    fn duplicate(&self) -> Box<dyn Encode> {
        let (rules, template) = (self.rules.clone(), self.template.clone());
        Box::new(Encoder { rules, template, payload: self.payload.duplicate(), text: Vec::new() })
    }
}

impl Rules {
    fn partition(&self, buffer: &mut Vec<u8>, store: &Store, record: &Record) -> Result<Partition, String> {
        let (options, field) = (&self.options, |key: &str| present(store.get(record.body, key.as_bytes())));
        let number = match field(&options.partition_field) {
            None => options.default_partition,
            Some(value) => Some(
                (str::from_utf8(text(buffer, store, value)).ok().and_then(|digits| digits.parse().ok()))
                    .ok_or_else(|| format!("`{}` holds no partition's number", options.partition_field))?,
            ),
        };
        let key = match options.partition_key_field.as_deref().and_then(field) {
            Some(value) => Some(text(buffer, store, value)),
            None => options.default_partition_key.as_deref().map(str::as_bytes),
        };
        Ok(match (number, key, options.hashing) {
            (Some(number @ 0..), ..) => Partition::Number(number),
            (_, Some(key), Hashing::Crc32) => Partition::Hash(crc32fast::hash(key)),
            (_, Some(key), Hashing::Murmur2) => Partition::Hash(murmur2(key) & 0x7fff_ffff),
            (_, None, _) => Partition::Any,
        })
    }

    fn add_headers(&self, messages: &mut Messages, store: &Store, record: &Record) {
        for (name, value) in self.options.headers.iter().flat_map(|headers| &headers.0) {
            let header = (messages.add(name.as_bytes()), Some(messages.add(value.as_bytes())));
            messages.headers.push(header);
        }
        for (name, field) in self.options.record_headers.iter().flat_map(|headers| &headers.0) {
            let value = field.get(store, record.body).unwrap_or(Value::Null);
            let header = (messages.add(name.as_bytes()), Some(messages.write(|out| write_to_s(out, store, value))));
            messages.headers.push(header);
        }
    }

    /// Other outputs share the batch, so a record is copied before it loses a field.
    fn without_excluded<'a>(&self, batch: &'a Batch, record: &Record, copy: &'a mut Batch) -> (&'a Batch, Record) {
        if !self.excluded.iter().any(|key| key.get(&batch.store, record.body).is_some()) {
            return (batch, *record);
        }
        if copy.tag != batch.tag || copy.group.is_some() || batch.group.is_some() {
            *copy = batch.sibling();
        }
        copy.import(&batch.store, *record);
        let mut record = copy.records.pop().expect("it was just added");
        self.excluded.iter().for_each(|key| key.remove(&mut copy.store, &mut record.body));
        (copy, record)
    }
}

/// As Ruby's `||` sees it.
fn present(value: Option<Value>) -> Option<Value> {
    value.filter(|value| !matches!(value, Value::Null | Value::Bool(false)))
}

fn text<'a>(buffer: &'a mut Vec<u8>, store: &Store, value: Value) -> &'a [u8] {
    buffer.clear();
    write_to_s(buffer, store, value);
    buffer
}
