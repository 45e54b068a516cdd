//! Messages as they came, and the batches that they become.

use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use skidway_formats::events::Runs;
use skidway_record::{Batch, Field, Fields, Record, Store, Tag, Text, Time, Value};

use super::headers;

/// Makes records of messages.
pub trait Decode: Send {
    fn decode(&mut self, fetched: &mut Fetched, decoded: &mut Decoded);
}

/// Messages of one topic.
pub struct Fetched {
    pub topic: String,
    pub store: Store,
    pub messages: Vec<Received>,
}

#[derive(Clone, Copy, Default)]
pub struct Received {
    pub partition: i32,
    pub offset: i64,
    pub millis: Option<i64>,
    /// A string or null.
    pub key: Option<Text>,
    pub payload: Option<Text>,
    pub headers: Fields,
}

pub fn string_or_null(text: Option<Text>) -> Value {
    text.map_or(Value::Null, Value::Str)
}

impl Fetched {
    pub fn new(topic: &str) -> Fetched {
        Fetched { topic: topic.into(), store: Store::default(), messages: Vec::new() }
    }

    pub fn add(&mut self, message: &BorrowedMessage<'_>, with_headers: bool) {
        let store = &mut self.store;
        let mark = store.begin();
        if with_headers {
            headers::for_each(message, |name, value| {
                let (name, value) = (store.add_text(name), value.map(|value| store.add_text(value)));
                store.push(name, string_or_null(value));
            });
        }
        self.messages.push(Received {
            headers: store.finish(mark),
            partition: message.partition(),
            offset: message.offset(),
            millis: message.timestamp().to_millis(),
            key: message.key().map(|key| store.add_text(key)),
            payload: message.payload().map(|payload| store.add_text(payload)),
        });
    }

    pub fn into_batches(mut self, decoder: &mut dyn Decode) -> impl Iterator<Item = Batch> + use<> {
        let mut decoded = Decoded::default();
        decoder.decode(&mut self, &mut decoded);
        decoded.runs.into_batches(self.store).chain(decoded.rejects)
    }
}

#[derive(Default)]
pub struct Decoded {
    /// The records, which point into the store of their messages.
    pub runs: Runs,
    rejects: Option<Batch>,
}

impl Decoded {
    /// Sets aside a message that makes no record, with where it came from.
    pub fn reject(&mut self, tag: &Tag, topic: &str, from: &Store, message: &Received, reason: &str) {
        let batch = self.rejects.get_or_insert_with(|| Batch::new(tag.clone()));
        let fields = [
            ("message", batch.store.import(from, string_or_null(message.payload))),
            ("key", batch.store.import(from, string_or_null(message.key))),
            ("topic", batch.store.add_str(topic)),
            ("partition", Value::Int(message.partition.into())),
            ("offset", Value::Int(message.offset)),
        ];
        let fields = fields.map(|(key, value)| Field::new(batch.store.add_text(key), value));
        let record = Record::new(Time::now(), batch.store.add_fields(fields));
        batch.reject(record, reason);
    }
}

/// Makes tags of names, and keeps the last for the records that follow.
#[derive(Default)]
pub struct Tags {
    before: String,
    after: String,
    last: Option<Tag>,
}

impl Tags {
    pub fn new(prefix: Option<&str>, suffix: Option<&str>) -> Tags {
        Tags {
            before: prefix.map(|prefix| format!("{prefix}.")).unwrap_or_default(),
            after: suffix.map(|suffix| format!(".{suffix}")).unwrap_or_default(),
            last: None,
        }
    }

    /// `None` if the name is not UTF-8.
    pub fn of(&mut self, name: &[u8]) -> Option<&Tag> {
        let is_same = |tag: &Tag| tag.as_bytes()[self.before.len()..tag.len() - self.after.len()] == *name;
        if !self.last.as_ref().is_some_and(is_same) {
            self.last = Some(format!("{}{}{}", self.before, str::from_utf8(name).ok()?, self.after).into());
        }
        self.last.as_ref()
    }
}

/// What a decoder makes of these payloads in the topic `logs`.
#[cfg(test)]
pub fn decode_payloads(decoder: &mut dyn Decode, payloads: &[&[u8]]) -> Vec<Batch> {
    let mut fetched = Fetched::new("logs");
    for (offset, payload) in (0..).zip(payloads) {
        let payload = Some(fetched.store.add_text(payload));
        fetched.messages.push(Received { offset, payload, ..Received::default() });
    }
    fetched.into_batches(decoder).collect()
}
