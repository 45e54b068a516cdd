//! The `kafka` input.

use skidway_formats::events::Event;
use skidway_options::{List, Options, Reported, Size, choice, options};
use skidway_plugin::{Build, Input, InputPlugin};
use skidway_record::{Field, Record, Tag, Time, Value, json};

use super::{ClientOptions, properties};
use crate::input::{self, Decode, Decoded, Fetched, Spec, Tags, string_or_null};
use crate::properties::{GROUP, Properties};
use crate::{forward, topic};

/// librdkafka fetches no less than its largest message.
const MIN_FETCH: usize = 1_000_000;

choice! {
    enum Format { None = "none", Json = "json", Forward = "forward" }
}

options! {
    struct KafkaOptions {
        /// The topics to read. One that starts with `^` is a pattern.
        "topics" => topics: List,
        /// The consumer group. Processes in one group share the partitions.
        "group_id" => group: String = "fluent-bit",
        /// With `none`, a record has the message as text under `payload`. With `json`, it has it parsed, where it is
        /// JSON. `forward` gives back the tag, time and fields that an output with that format sent.
        "format" => format: Format = "none",
        /// The most to fetch in one request, from 1 MB up.
        "buffer_max_size" => fetch_size: Option<Size>,
    }
    no_effect: ["poll_ms", "poll_timeout_ms", "enable_auto_commit"],
}

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "kafka",
    help: "Reads topics as a member of a consumer group, and commits an offset only after delivery.",
    options: &[KafkaOptions::TABLE, ClientOptions::TABLE],
    build,
};

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, mut defaults) = (build.options::<KafkaOptions>(), Properties::default());
    if let Ok(options) = &options {
        defaults.set(GROUP, &options.group);
        let size = options.fetch_size.map(|size| size.0).filter(|size| *size > 0);
        defaults.set_if("fetch.max.bytes", size.map(|size| size.clamp(MIN_FETCH, 1 << 30)));
    }
    let (properties, options) = (properties(build, defaults)?, options?);
    // A group assigns the partitions, so Fluent Bit too reads all of `topic:0-3`.
    let names = options.topics.0.iter().map(|name| match name.split_once(':') {
        Some((topic, _)) if !name.starts_with('^') => topic,
        _ => name,
    });
    let topics = names.map(topic::subscription).collect::<Result<Vec<_>, _>>();
    let mut topics = topics.map_err(|why| build.error_at("topics", format!("bad `topics`: {why}")))?;
    topics.sort();
    topics.dedup();
    let tag = build.instance.tag.clone();
    let decoder: Box<dyn Decode> = match options.format {
        Format::Forward => Box::new(forward::Decoder { fallback_tag: tag, tags: Tags::default() }),
        format => Box::new(Envelope { tag, parses_json: format == Format::Json }),
    };
    input::build(build, Spec { properties, topics, with_headers: false }, decoder)
}

/// Puts each message in a record that also tells where it came from.
struct Envelope {
    tag: Tag,
    parses_json: bool,
}

impl Decode for Envelope {
    fn decode(&mut self, fetched: &mut Fetched, decoded: &mut Decoded) {
        let (store, now) = (&mut fetched.store, Time::now());
        let keys = ["topic", "partition", "offset", "error", "key", "payload"].map(|key| store.add_text(key));
        let topic = store.add_str(&fetched.topic);
        for message in &fetched.messages {
            let parsed = message.payload.filter(|_| self.parses_json).and_then(|text| json::parse(store, text).ok());
            let values = [
                topic,
                Value::Int(message.partition.into()),
                Value::Int(message.offset),
                Value::Null,
                string_or_null(message.key),
                parsed.unwrap_or(string_or_null(message.payload)),
            ];
            let body = store.add_fields(keys.into_iter().zip(values).map(|(key, value)| Field::new(key, value)));
            decoded.runs.push(store, &self.tag, Event::Record(Record::new(now, body)));
        }
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{bodies, build};

    use super::*;
    use crate::input::decode_payloads;

    #[test]
    fn a_payload_that_is_no_json_stays_text() {
        let batches = decode_payloads(&mut Envelope { tag: "t".into(), parses_json: true }, &[br#"{"a":1}"#, b"{oops"]);
        let expected = [
            r#"{"topic":"logs","partition":0,"offset":0,"error":null,"key":null,"payload":{"a":1}}"#,
            r#"{"topic":"logs","partition":0,"offset":1,"error":null,"key":null,"payload":"{oops"}"#,
        ];
        assert_eq!(bodies(&batches[0]), expected);
    }

    #[test]
    fn a_dry_run_finds_what_is_wrong() {
        let error = |lines: &str| build(&PLUGIN, lines).err().unwrap_or_default();
        assert_eq!(error("brokers 127.0.0.1:9\ntopics a:0-3, ^b.*"), "");
        assert!(error("topics a").contains("no brokers"));
        assert!(error("brokers 127.0.0.1:9\ntopics a b").contains("is no topic name"));
        assert!(error("brokers 127.0.0.1:9\ntopics a\nrdkafka.auto.offset.reset first").contains("Invalid value"));
    }
}
