//! The collector's protocol. It reads a request's events in order, and stops at the first that it can't take.

use skidway_http::HeaderMap;
use skidway_http::client::Response;
use skidway_push::{Draft, Fate, Item, Items, Limits, Service};
use skidway_record::json::Writer;
use skidway_record::{Batch, Fields, Record, Store, Value};

const INCORRECT_INDEX: u64 = 7;
/// With this code the OpenTelemetry Collector's receiver names an event too, but has kept none before it.
const BAD_FIELDS: u64 = 15;
/// The codes of a 400 that are about the channel or the token, and not about the events.
const BAD_SETUP: [u64; 6] = [10, 11, 14, 16, 21, 22];
/// After a bad event, each request is this many times as long as the one before it.
const GROWTH: usize = 8;

/// Makes a product's events of records.
pub trait Events: Clone + Send + 'static {
    fn encode(&mut self, batch: &Batch, record: &Record, events: &mut Items<()>) -> Result<(), String>;
}

#[derive(Clone)]
pub struct Collector<E> {
    pub events: E,
    /// Whether the config names one index for all events.
    pub has_fixed_index: bool,
    /// Whether even a refusal for good is tried again.
    pub retries_all: bool,
}

impl<E: Events> Service for Collector<E> {
    type Key = ();

    /// The lowest `max_content_length` that Splunk has had as its default.
    const LIMITS: Limits = Limits { size: 1_000_000, items: usize::MAX };

    fn encode(&mut self, batch: &Batch, record: &Record, items: &mut Items<()>) -> Result<(), String> {
        self.events.encode(batch, record, items)
    }

    fn request(&self, items: &[Item<()>], text: &[u8], body: &mut Vec<u8>, _: &mut HeaderMap) {
        items.iter().for_each(|item| body.extend_from_slice(&text[item.text.clone()]));
    }

    fn judge(&self, response: &Response, items: &[Item<()>]) -> Option<Vec<(usize, Fate)>> {
        if response.status != 400 {
            return None;
        }
        let (count, answer) =
            (items.len(), serde_json::from_slice::<serde_json::Value>(&response.body).unwrap_or_default());
        let (code, number) = (answer["code"].as_u64(), answer["invalid-event-number"].as_u64());
        let (is_about_index, has_kept_earlier) = (code == Some(INCORRECT_INDEX), code != Some(BAD_FIELDS));
        // The number counts from 0, but for a bad index Splunk may give the next one.
        let earlier = number.map(|number| (number as usize).saturating_sub(is_about_index.into()));
        let earlier = earlier.filter(|at| *at < count);
        let is_about_setup =
            code.is_some_and(|code| BAD_SETUP.contains(&code)) || is_about_index && self.has_fixed_index;
        if is_about_setup || self.retries_all {
            let stored = earlier.filter(|_| has_kept_earlier).unwrap_or(0);
            return Some(vec![(stored, Fate::Stored), (count - stored, Fate::Later)]);
        }
        let earlier = earlier?;
        let mut fates = vec![
            (earlier, if has_kept_earlier { Fate::Stored } else { Fate::Apart }),
            (1, if is_about_index && count > 1 { Fate::Apart } else { Fate::Refused }),
        ];
        // Small requests first, so that a run of bad events doesn't have all the rest sent again for each.
        let (mut left, mut length) = (count - earlier - 1, GROWTH);
        while left > 0 {
            fates.push((length.min(left), Fate::Apart));
            (left, length) = (left.saturating_sub(length), length * GROWTH);
        }
        Some(fates)
    }
}

/// Whether an indexed field can't have this value. An array of plain values makes a field of several.
pub fn is_nested(store: &Store, value: Value) -> bool {
    match value {
        Value::Array(items) => store.fields(items).iter().any(|it| matches!(it.value, Value::Map(_) | Value::Array(_))),
        _ => value.as_map().is_some(),
    }
}

/// Adds an indexed field; as JSON text if it is nested.
pub fn add_indexed(fields: &mut Draft, name: impl AsRef<[u8]>, from: &Store, value: Value) {
    if is_nested(from, value) {
        fields.add_written(name, |out| Writer::UTF8.value(out, from, value));
    } else {
        fields.add_from(name, from, value);
    }
}

/// Appends the entries of `head`, and then the key `event` with the value that `write` appends.
pub fn write_event(out: &mut Vec<u8>, writer: Writer, store: &Store, head: Fields, write: impl FnOnce(&mut Vec<u8>)) {
    writer.map(out, store, head);
    out.pop();
    out.extend((!head.is_empty()).then_some(b','));
    out.extend_from_slice(br#""event":"#);
    write(out);
    out.push(b'}');
}
