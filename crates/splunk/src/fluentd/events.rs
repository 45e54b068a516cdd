//! The events and metrics that `splunk_hec` makes of records.

use std::sync::Arc;

use skidway_fluentd_base::leftovers::formatted;
use skidway_fluentd_base::{Formatter, RecordKey};
use skidway_push::{Draft, Items, Omission};
use skidway_record::json::{self, Writer};
use skidway_record::number::write_ruby_float;
use skidway_record::{Batch, Field, Record, Store, Value};

use crate::collector::{Events, add_indexed, is_nested, write_event};

pub const TAG: &str = "${tag}";

#[derive(Clone)]
pub struct Spec {
    /// What goes beside the event, by name.
    pub settings: Vec<(&'static str, Setting)>,
    pub omissions: Vec<Omission>,
    /// The name and the key of each indexed field.
    pub fields: Option<Vec<(String, String)>>,
    pub content: Content,
    /// For bytes that are not UTF-8; without it they are an error.
    pub replacement: Option<String>,
}

#[derive(Clone)]
pub enum Setting {
    Unset,
    Text(String),
    Field(RecordKey),
}

#[derive(Clone)]
pub enum Content {
    /// With no format for its tag, the record is the event.
    Event(Vec<Format>),
    Metric {
        name: RecordKey,
        value: RecordKey,
    },
    /// One for each field.
    Metrics,
}

pub struct Format {
    pub takes: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    pub formatter: Box<dyn Formatter>,
}

impl Clone for Format {
    fn clone(&self) -> Format {
        Format { takes: self.takes.clone(), formatter: self.formatter.duplicate() }
    }
}

#[derive(Clone)]
pub struct Encoder {
    spec: Spec,
    head: Draft,
    /// The record without what went into the head.
    rest: Draft,
    text: Vec<u8>,
}

impl Events for Encoder {
    fn encode(&mut self, batch: &Batch, record: &Record, events: &mut Items<()>) -> Result<(), String> {
        if let Some(text) = formatted(&batch.store, record) {
            return self.split_leftover(text, events);
        }
        self.rest.copy_without(&batch.store, record.body, &self.spec.omissions);
        self.fill_head(batch, record);
        let Encoder { spec, head, rest, .. } = self;
        match &spec.content {
            Content::Event(_) => return self.encode_event(&batch.tag, record, events),
            Content::Metric { name, value } => {
                let [name, value] = [name, value].map(|key| key.get(&batch.store, record.body));
                let own = [("metric_name", name), ("_value", value)].into_iter();
                let own = own.filter_map(|(name, value)| Some((name.as_bytes(), &batch.store, value?)));
                match &spec.fields {
                    Some(fields) => add_fields(head, own.chain(chosen(fields, rest))),
                    None => {
                        let all = rest.store.fields(rest.map).iter();
                        add_fields(
                            head,
                            own.chain(all.map(|field| (rest.store.text(field.key), &rest.store, field.value))),
                        );
                    }
                }
                events.push((), |out| Writer::RUBY.map(out, &head.store, head.map));
            }
            Content::Metrics if rest.store.fields(rest.map).iter().any(|it| is_nested(&rest.store, it.value)) => {
                return Err("Splunk takes no nested value as a metric".into());
            }
            Content::Metrics => {
                for &Field { key, value } in rest.store.fields(rest.map) {
                    events.push((), |out| {
                        out.extend_from_slice(br#"{"fields":{"metric_name":"#);
                        Writer::RUBY.string(out, rest.store.text(key));
                        out.extend_from_slice(br#","_value":"#);
                        Writer::RUBY.value(out, &rest.store, value);
                        out.extend_from_slice(b"},");
                        Writer::RUBY.finish_map(out, &head.store, head.map);
                    });
                }
            }
        }
        Ok(())
    }
}

impl Encoder {
    pub fn new(spec: Spec) -> Encoder {
        Encoder { spec, head: Draft::default(), rest: Draft::default(), text: Vec::new() }
    }

    fn fill_head(&mut self, batch: &Batch, record: &Record) {
        let head = &mut self.head;
        head.clear();
        for (name, setting) in &self.spec.settings {
            let found = match setting {
                Setting::Field(key) => key.get(&batch.store, record.body).filter(|value| !matches!(value, Value::Null)),
                _ => None,
            };
            match (setting, found) {
                (_, Some(value)) => head.add_from(name, &batch.store, value),
                (Setting::Text(text), _) => {
                    head.add_written(name, |out| {
                        for (index, part) in text.split(TAG).enumerate() {
                            out.extend_from_slice(if index > 0 { batch.tag.as_bytes() } else { b"" });
                            out.extend_from_slice(part.as_bytes());
                        }
                    });
                }
                _ if *name == "time" => _ = head.add_written(name, |out| write_ruby_float(out, record.time.as_f64())),
                _ => {}
            }
            if *name == "time" && !matches!(self.spec.content, Content::Event(_)) {
                head.add_text("event", "metric");
            }
        }
    }

    fn encode_event(&mut self, tag: &str, record: &Record, events: &mut Items<()>) -> Result<(), String> {
        let Encoder { spec, head, rest, text } = self;
        if let Some(fields) = &spec.fields {
            add_fields(head, chosen(fields, rest));
            fields.iter().for_each(|(_, key)| rest.store.remove_key(&mut rest.map, key.as_bytes()));
        }
        let Content::Event(formats) = &mut spec.content else { unreachable!("the caller has looked") };
        let Some(format) = formats.iter_mut().find(|format| (format.takes)(tag)) else {
            let write = |out: &mut Vec<u8>| Writer::RUBY.map(out, &rest.store, rest.map);
            events.push((), |out| write_event(out, Writer::RUBY, &head.store, head.map, write));
            return Ok(());
        };
        text.clear();
        format.formatter.format(text, tag, &rest.store, &Record::new(record.time, rest.map))?;
        if matches!(&text[..], b"" | b"{}") {
            return Err("the event is blank once it is formatted".into());
        }
        if str::from_utf8(text).is_err() {
            let replacement =
                spec.replacement.as_deref().ok_or("the event is not UTF-8, and `coerce_to_utf8` is false")?;
            let parts = text
                .utf8_chunks()
                .flat_map(|part| [part.valid(), if part.invalid().is_empty() { "" } else { replacement }]);
            *text = String::from_iter(parts).into_bytes();
        }
        events.push((), |out| {
            write_event(out, Writer::RUBY, &head.store, head.map, |out| Writer::RUBY.string(out, text))
        });
        Ok(())
    }

    /// A chunk that Fluentd left holds whole events, end to end.
    fn split_leftover(&mut self, chunk: &[u8], events: &mut Items<()>) -> Result<(), String> {
        self.rest.clear();
        let (store, mut parts, mut at) = (&mut self.rest.store, Vec::new(), 0);
        let (whole, start) = (store.add_text(chunk), store.checkpoint());
        while at < chunk.len() {
            let parsed = json::parse_prefix(store, whole.skip(at));
            let (_, length) = parsed.map_err(|why| format!("the chunk that Fluentd left is torn: {why}"))?;
            store.roll_back(start);
            parts.push(&chunk[at..at + length]);
            at += length;
        }
        parts.into_iter().for_each(|part| events.push((), |out| out.extend_from_slice(part)));
        Ok(())
    }
}

type Named<'a> = (&'a [u8], &'a Store, Value);

fn chosen<'a>(fields: &'a [(String, String)], from: &'a Draft) -> impl Iterator<Item = Named<'a>> {
    fields
        .iter()
        .filter_map(|(name, key)| Some((name.as_bytes(), &from.store, from.store.get(from.map, key.as_bytes())?)))
}

/// Adds the map `fields`, without the values that are null.
fn add_fields<'a>(head: &mut Draft, fields: impl Iterator<Item = Named<'a>>) {
    let outer = std::mem::take(&mut head.map);
    for (name, store, value) in fields.filter(|(.., value)| !matches!(value, Value::Null)) {
        add_indexed(head, name, store, value);
    }
    let fields = std::mem::replace(&mut head.map, outer);
    head.add("fields", Value::Map(fields));
}
