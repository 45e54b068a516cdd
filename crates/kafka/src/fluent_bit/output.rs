//! The `kafka` output.

use std::io::Write;

use jiff::Timestamp;
use skidway_formats::Lenient;
use skidway_formats::gelf::{self, GelfOptions};
use skidway_formats::json::{self, DateFormat, Layout};
use skidway_options::{List, Options, Reported, choice, options};
use skidway_plugin::{Build, Chunk, Output, OutputPlugin};
use skidway_record::json::Writer;
use skidway_record::msgpack::write as msgpack;
use skidway_record::{Batch, Record, Store, Time, Value};

use super::{ClientOptions, properties};
use crate::output::{self, Encode, Message, Messages, Spec};
use crate::properties::Properties;
use crate::{forward, topic};

const UNSUPPORTED_FORMATS: [&str; 3] = ["avro", "otlp_json", "otlp_proto"];

choice! {
    #[derive(Default)]
    enum Format {
        #[default]
        Json = "json",
        Msgpack = "msgpack",
        Gelf = "gelf",
        Raw = "raw",
        Forward = "forward",
    }
}

choice! {
    #[derive(Default)]
    enum TimeFormat {
        #[default]
        Double = "double",
        Iso8601 = "iso8601",
        Iso8601Nanos = "iso8601_ns",
    }
}

options! {
    #[derive(Clone)]
    struct KafkaOptions {
        /// The topics that `topic_key` may choose from. The first takes every other record.
        "topics" => topics: List = "fluent-bit",
        /// The field that names a record's topic.
        "topic_key" => topic_key: Option<String>,
        /// Whether `topic_key` may name any topic. A record that names no valid one becomes a dead letter.
        "dynamic_topic" => takes_any_topic: bool = "false",
        /// The form of a message. `forward` keeps the tag, the time and the metadata, for an input with that format.
        "format" => format: Lenient<Format> = "json",
        /// With the format `raw`, the field whose text is the message. A record without it becomes a dead letter.
        "raw_log_key" => raw_key: Option<String>,
        /// The key of each message, which chooses its partition.
        "message_key" => key: Option<String>,
        /// The field whose text is the key, in place of `message_key`.
        "message_key_field" => key_field: Option<String>,
        /// The key under which `json` and `msgpack` write the time of the event.
        "timestamp_key" => time_key: String = "@timestamp",
        /// How they write it: as seconds with a fraction, or as UTC text with microseconds or nanoseconds.
        "timestamp_format" => time_format: Lenient<TimeFormat> = "double",
    }
    no_effect: ["queue_full_retries", "group_id", "otlp_logs_partition_by_resource"],
    refused: ["schema*" => "there is no Avro encoder", "serializer.framing" => "there is no Avro encoder"],
}

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "kafka",
    help: "Sends each record to a topic as a message. It counts as delivered once the brokers have stored it.",
    options: &[KafkaOptions::TABLE, ClientOptions::TABLE, GelfOptions::TABLE],
    build,
};

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (properties, encoder) = (properties(build, Properties::default()), Encoder::read(build));
    let spec = Spec { properties: properties?, ..Spec::default() };
    output::build(build, spec, Box::new(encoder?))
}

#[derive(Clone)]
struct Encoder {
    options: KafkaOptions,
    writer: Writer,
    /// Writes the time if that is a number.
    json: json::Encoder,
    gelf: gelf::Encoder,
}

impl Encode for Encoder {
    fn encode(&mut self, chunk: &Chunk<'_>, messages: &mut Messages) {
        for (index, (batch, record)) in chunk.batch_records().enumerate() {
            let message = self.message(messages, batch, record);
            messages.push(index, message);
        }
    }

    fn duplicate(&self) -> Box<dyn Encode> {
        Box::new(self.clone())
    }
}

fn text_of<'a>(store: &'a Store, record: &Record, key: Option<&str>) -> Option<&'a [u8]> {
    store.str(store.get(record.body, key?.as_bytes())?)
}

impl Encoder {
    fn read(build: &mut Build<'_>) -> Result<Encoder, Reported> {
        let format = build.section.get("format").and_then(|entry| entry.value.as_text()).unwrap_or_default();
        if UNSUPPORTED_FORMATS.iter().any(|name| name.eq_ignore_ascii_case(format)) {
            return Err(build.error_at("format", format!("the format `{format}` is not supported")));
        }
        let gelf = build.options::<GelfOptions>();
        let (options, gelf) = (build.options::<KafkaOptions>()?, gelf?.encoder());
        let fault = options.topics.0.iter().find_map(|name| topic::checked(name.as_bytes()).err());
        if let Some(why) = fault.or(options.topics.0.is_empty().then(|| "it names no topic".into())) {
            return Err(build.error_at("topics", format!("bad `topics`: {why}")));
        }
        if options.format.0 == Format::Raw && options.raw_key.is_none() {
            return Err(build.error_at("format", "the format `raw` needs `raw_log_key`"));
        }
        let writer = build.environment.json_writer();
        let json = json::Encoder::new(Layout::Stream, Some((&options.time_key, DateFormat::Double)), writer);
        Ok(Encoder { options, writer, json, gelf })
    }

    fn message(&mut self, messages: &mut Messages, batch: &Batch, record: &Record) -> Result<Message, String> {
        let (options, store) = (&self.options, &batch.store);
        let topic = match text_of(store, record, options.topic_key.as_deref()) {
            Some(name) if options.topics.0.iter().any(|listed| listed.as_bytes() == name) => messages.topic(name, true),
            Some(name) if options.takes_any_topic && !name.is_empty() => messages.topic(name, false),
            _ => messages.topic(options.topics.0[0].as_bytes(), true),
        }?;
        let key = text_of(store, record, options.key_field.as_deref()).or(options.key.as_deref().map(str::as_bytes));
        let key = key.map(|key| messages.add(key));
        let payload = messages.try_write(|out| self.payload(out, batch, record))?;
        Ok(Message { topic, key, payload, ..Message::default() })
    }

    fn payload(&mut self, out: &mut Vec<u8>, batch: &Batch, record: &Record) -> Result<(), String> {
        let store = &batch.store;
        match self.options.format.0 {
            Format::Json => self.write_json(out, store, record),
            Format::Msgpack => self.write_msgpack(out, store, record),
            Format::Forward => forward::write_message(out, batch, record),
            Format::Gelf => self.gelf.record(out, &batch.tag, store, record).map_err(|why| why.to_string())?,
            Format::Raw => {
                let text = text_of(store, record, self.options.raw_key.as_deref());
                out.extend_from_slice(text.ok_or("the record has no text under `raw_log_key`")?);
            }
        }
        Ok(())
    }

    fn write_json(&mut self, out: &mut Vec<u8>, store: &Store, record: &Record) {
        let (key, mut buffer) = (self.options.time_key.as_bytes(), [0; 40]);
        match self.time_text(record.time, &mut buffer).filter(|_| store.position(record.body, key).is_none()) {
            Some(time) => {
                out.push(b'{');
                self.writer.string(out, key);
                out.push(b':');
                self.writer.string(out, time);
                out.push(b',');
                self.writer.finish_map(out, store, record.body);
            }
            None => self.json.record(out, store, &Record::new(record.time, record.body), None),
        }
    }

    fn write_msgpack(&self, out: &mut Vec<u8>, store: &Store, record: &Record) {
        msgpack::map_header(out, record.body.len() + 1);
        msgpack::string(out, self.options.time_key.as_bytes());
        match self.time_text(record.time, &mut [0; 40]) {
            Some(time) => msgpack::string(out, time),
            None => msgpack::value(out, store, Value::Float(record.time.as_f64())),
        }
        for field in store.fields(record.body) {
            msgpack::string(out, store.text(field.key));
            msgpack::value(out, store, field.value);
        }
    }

    /// `None` if the time is to be a number, or lies beyond the calendar.
    fn time_text<'a>(&self, time: Time, buffer: &'a mut [u8; 40]) -> Option<&'a [u8]> {
        let digits = match self.options.time_format.0 {
            TimeFormat::Double => return None,
            TimeFormat::Iso8601 => 6,
            TimeFormat::Iso8601Nanos => 9,
        };
        let mut rest = &mut buffer[..];
        write!(rest, "{:.digits$}", Timestamp::new(time.seconds(), time.nanos() as i32).ok()?).ok()?;
        let unused = rest.len();
        Some(&buffer[..buffer.len() - unused])
    }
}
