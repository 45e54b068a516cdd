//! Messages to Fluentd's events.

use skidway_fluentd_base::{
    Bool, Parser, TimeSettings, TimeType, flat, nested_sections, parser_from, set_entry, set_field, set_key, text_of,
    with_defaults,
};
use skidway_fluentd_formats::TimeReader;
use skidway_formats::events::{Event, read_time};
use skidway_options::{Reported, Section, choice, options};
use skidway_plugin::Build;
use skidway_record::{Fields, Record, Store, Tag, Time};

use super::FORWARD;
use crate::forward;
use crate::input::{Decode, Decoded, Fetched, Received, Tags, string_or_null};

choice! {
    enum TimeSource { Now = "now", Kafka = "kafka", Record = "record" }
}

choice! {
    enum TagSource { Topic = "topic", Record = "record" }
}

options! {
    pub struct RecordOptions {
        /// The form of a message: `json` (the default), `text`, `ltsv`, `msgpack`, or a parser's name. `forward` gives
        /// back the tag, time and fields that an output with that format sent.
        "format" => _format: Option<String>,
        /// With `text`, the key of the message.
        "message_key" => text_key: String = "message",
        /// The key that gets the message's key.
        "kafka_message_key" => key_key: Option<String>,
        /// Whether each of the message's headers becomes a field.
        "add_headers" => with_headers: Bool = "false",
        /// Whether the tag is the topic's name, or a field of the record.
        "tag_source" => tag_source: TagSource = "topic",
        /// That field.
        "record_tag_key" => tag_key: String = "tag",
        /// Goes before the tag, with a dot.
        "add_prefix" => prefix: Option<String>,
        /// Goes after the tag, with a dot.
        "add_suffix" => suffix: Option<String>,
        /// Whether the event's time is that of reading, that of the message, or a field of the record.
        "time_source" => time_source: TimeSource = "now",
        /// The same as `time_source record`.
        "use_record_time" => uses_record_time: Bool = "false",
        /// That field.
        "record_time_key" => time_key: String = "time",
        /// Its format, if it is no count of seconds.
        "time_format" => time_format: Option<String>,
    }
}

/// The decoder, and whether it needs the headers.
pub fn read(build: &mut Build<'_>) -> Result<(Box<dyn Decode>, bool), Reported> {
    let mut options = super::read::<RecordOptions>(build)?;
    let tags = || Tags::new(options.prefix.as_deref(), options.suffix.as_deref());
    let (tags, topic_tags) = (tags(), tags());
    let written = nested_sections(build.section, "<parse>").next().unwrap_or_else(|| flat::parse(build.section));
    let written = with_defaults(written, "@type json");
    if text_of(&written, "@type") == Some(FORWARD) {
        return Ok((Box::new(forward::Decoder { fallback_tag: "kafka".into(), tags }), false));
    }
    let parser = parser_from(build, &parser_section(written, &options.text_key))?;
    let kind = if options.time_format.is_some() { TimeType::String } else { TimeType::Float };
    let settings = TimeSettings { kind, format: options.time_format.clone(), fallbacks: Vec::new(), zone: None };
    let times = TimeReader::new(&settings).map_err(|why| build.error_at("time_format", why))?;
    if options.uses_record_time.0 {
        options.time_source = TimeSource::Record;
    }
    let with_headers = options.with_headers.0;
    Ok((Box::new(Decoder { parser, topic_tags, events: Events { options, tags, times } }), with_headers))
}

/// The plugin reads its own four formats without a parser's options, and leaves the time in the record.
fn parser_section(written: Section, text_key: &str) -> Section {
    let (name, key, value) = match text_of(&written, "@type") {
        Some("text") => ("none", "message_key", text_key),
        Some(name @ ("json" | "msgpack" | "ltsv")) => (name, "time_key", "\0"),
        _ => return written,
    };
    let mut section = Section { name: written.name.clone(), place: written.place.clone(), entries: Vec::new() };
    set_entry(&mut section, "@type", name);
    set_entry(&mut section, key, value);
    section
}

struct Decoder {
    parser: Box<dyn Parser>,
    topic_tags: Tags,
    events: Events,
}

/// Gives records their tags and times.
struct Events {
    options: RecordOptions,
    tags: Tags,
    times: TimeReader,
}

impl Decode for Decoder {
    fn decode(&mut self, fetched: &mut Fetched, decoded: &mut Decoded) {
        let Fetched { topic, store, messages } = fetched;
        let topic_tag = self.topic_tags.of(topic.as_bytes()).expect("a topic's name is text");
        let (now, events) = (Time::now(), &mut self.events);
        let payloads: Vec<_> = messages.iter().map(|message| message.payload.unwrap_or_default()).collect();
        self.parser.parse_all(store, &payloads, &mut |store, index, parsed| {
            let message = &messages[index];
            let body = parsed.map(|parsed| parsed.body).map_err(|error| error.to_string());
            match body.and_then(|body| events.complete(store, body, message, topic_tag, now)) {
                Ok((tag, record)) => decoded.runs.push(store, tag, Event::Record(record)),
                Err(reason) => decoded.reject(topic_tag, topic, store, message, &reason),
            }
        });
    }
}

impl Events {
    fn complete<'a>(
        &'a mut self,
        store: &mut Store,
        mut body: Fields,
        message: &Received,
        topic_tag: &'a Tag,
        now: Time,
    ) -> Result<(&'a Tag, Record), String> {
        let options = &self.options;
        let tag = match options.tag_source {
            TagSource::Topic => topic_tag,
            TagSource::Record => (store.get(body, options.tag_key.as_bytes()))
                .and_then(|value| self.tags.of(store.str(value)?))
                .ok_or_else(|| format!("the record has no tag under `{}`", options.tag_key))?,
        };
        let time = match (options.time_source, message.millis) {
            (TimeSource::Now, _) | (TimeSource::Kafka, None) => now,
            (TimeSource::Kafka, Some(millis)) => {
                Time::new(millis.div_euclid(1000), millis.rem_euclid(1000) as u32 * 1_000_000)
            }
            (TimeSource::Record, _) => (store.get(body, options.time_key.as_bytes()))
                .and_then(|value| self.times.read(store, value).or_else(|| read_time(store, value)))
                .ok_or_else(|| format!("the record has no valid time under `{}`", options.time_key))?,
        };
        if let Some(key) = &options.key_key {
            set_key(store, &mut body, key, string_or_null(message.key));
        }
        for index in 0..message.headers.len() {
            let header = store.fields(message.headers)[index];
            set_field(store, &mut body, header);
        }
        Ok((tag, Record::new(time, body)))
    }
}
