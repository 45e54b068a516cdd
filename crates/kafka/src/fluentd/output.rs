//! The `kafka2`, `rdkafka2` and `kafka_buffered` outputs.

use skidway_fluentd_base::leftovers::{self, Content};
use skidway_fluentd_base::{
    BUFFER, Bool, Buffer, Destination, FORMAT, Hash, INJECT, Inject, OutputPlugin, Seconds, flat, nested_sections,
    set_entry, text_of, with_defaults,
};
use skidway_options::{Options, Reported, Secret, Section, options};
use skidway_plugin::Build;

use super::encoder::{Encoder, Hashing, MessageOptions, Payload};
use super::{ClientOptions, Library, add_written, properties, read};
use crate::output::{self, Spec};
use crate::properties::{IDEMPOTENCE, Properties};

options! {
    struct ProducerOptions {
        /// How many replicas must have a message before it counts as stored: 0, 1, or -1 for all that are in sync.
        "required_acks" => acks: i32 = "-1",
        /// How long a broker waits for them.
        "ack_timeout" => ack_timeout: Option<Seconds>,
        /// Whether brokers drop the repeats that retries cause. It is on unless another option rules it out.
        "idempotent" => idempotent: Option<Bool>,
        /// How often a message is sent again before it goes back to the buffer.
        "max_send_retries" => retries: Option<u32>,
        /// `gzip`, `snappy`, `lz4` or `zstd`.
        "compression_codec" => codec: Option<String>,
        /// Whether a message that fails becomes a dead letter at once, even if the brokers are only down.
        "discard_kafka_delivery_failed" => gives_up: Bool = "false",
        /// Whether `default_topic` takes the messages whose topic doesn't exist.
        "use_default_for_unknown_topic" => moves_unknown_topics: Bool = "false",
    }
    no_effect: ["share_producer", "ignore_exceptions", "exception_backup"],
    refused: ["active_support_notification_regex" => "it belongs to the Ruby client"],
}

options! {
    struct RdkafkaOptions {
        /// Properties of librdkafka, over all other options.
        "rdkafka_options" => properties: Option<Hash<Secret>>,
        /// Sets `message.max.bytes`.
        "rdkafka_message_max_bytes" => max_bytes: Option<u32>,
        /// Sets `batch.num.messages`.
        "rdkafka_message_max_num" => batch_messages: Option<u32>,
        /// Sets `queue.buffering.max.ms`.
        "rdkafka_buffering_max_ms" => linger: Option<u32>,
        /// Sets `queue.buffering.max.messages`.
        "rdkafka_buffering_max_messages" => queue_messages: Option<u32>,
        /// Whether `default_topic` takes the messages whose partition doesn't exist.
        "use_default_for_unknown_partition_error" => moves_unknown_partitions: Bool = "false",
    }
    no_effect: [
        "rdkafka_delivery_handle_poll_timeout", "max_enqueue_retries", "enqueue_retry_backoff",
        "unrecoverable_error_codes",
    ],
    refused: [
        "max_enqueue_bytes_per_second" => "set a quota on the brokers",
        "discard_kafka_delivery_failed_regex" => "a message that is refused for good becomes a dead letter",
    ],
}

options! {
    struct BufferedOptions {
        /// The form of a message: `json`, `ltsv`, `msgpack`, `attr:KEY,KEY` for values between tabs, or a formatter.
        "output_data_type" => format: String = "json",
        /// Whether the record gets the tag, under `tag`.
        "output_include_tag" => with_tag: Bool = "false",
        /// Whether it gets the time, under `time`: in `time_format`, else in seconds.
        "output_include_time" => with_time: Bool = "false",
    }
    no_effect: ["kafka_agg_max_bytes", "kafka_agg_max_messages", "zookeeper_path", "ack_timeout_ms"],
    refused: ["zookeeper" => "name the `brokers`", "monitoring_list" => "it belongs to the Ruby client"],
}

macro_rules! tables {
    ($($own:expr),*) => {
        &[MessageOptions::TABLE, ProducerOptions::TABLE, $($own,)* ClientOptions::TABLE, FORMAT, INJECT, BUFFER]
    };
}

pub const KAFKA2: OutputPlugin = OutputPlugin {
    name: "kafka2",
    help: "Sends each record to a topic as a message. It counts as delivered once the brokers have stored it.",
    options: tables!(),
    build: |build| {
        let properties = properties(build, Library::RubyKafka, "fluentd");
        let format = bare_if_simple(format_section(build));
        finish(build, Variant { properties, format, inject: String::new(), rdkafka: None, is_old: false })
    },
};

pub const RDKAFKA2: OutputPlugin = OutputPlugin {
    name: "rdkafka2",
    help: "As `kafka2`, and takes librdkafka's properties.",
    options: tables!(RdkafkaOptions::TABLE),
    build: |build| {
        let properties = properties(build, Library::Rdkafka, "rdkafka");
        let rdkafka = Some(read::<RdkafkaOptions>(build)?);
        let format = with_defaults(format_section(build), "add_newline false");
        finish(build, Variant { properties, format, inject: String::new(), rdkafka, is_old: false })
    },
};

pub const KAFKA_BUFFERED: OutputPlugin = OutputPlugin {
    name: "kafka_buffered",
    help: "As `kafka2`, with the options of Fluentd 0.12. A record's `topic_key` always counts.",
    options: tables!(BufferedOptions::TABLE),
    build: |build| {
        let properties = properties(build, Library::RubyKafka, "kafka");
        let options = read::<BufferedOptions>(build)?;
        let time_type = if text_of(build.section, "time_format").is_some() { "string" } else { "unixtime" };
        let mut inject = format!("time_type {time_type}\n");
        inject.extend(options.with_tag.0.then_some("tag_key tag\n"));
        inject.extend(options.with_time.0.then_some("time_key time\n"));
        let format = options.format_section(build.section);
        finish(build, Variant { properties, format, inject, is_old: true, rdkafka: None })
    },
};

/// What the three plugins differ in.
struct Variant {
    properties: Result<Properties, Reported>,
    format: Section,
    /// The defaults of `<inject>`.
    inject: String,
    rdkafka: Option<RdkafkaOptions>,
    is_old: bool,
}

fn format_section(build: &Build<'_>) -> Section {
    let written = nested_sections(build.section, "<format>").next();
    with_defaults(written.unwrap_or_else(|| flat::format(build.section)), "@type json")
}

/// The plugin writes JSON and LTSV itself, without a line end.
fn bare_if_simple(mut format: Section) -> Section {
    if matches!(text_of(&format, "@type"), Some("json" | "ltsv")) {
        set_entry(&mut format, "add_newline", "false");
    }
    format
}

impl BufferedOptions {
    fn format_section(&self, plugin: &Section) -> Section {
        let mut section = flat::format(plugin);
        let Some(keys) = self.format.strip_prefix("attr:") else {
            set_entry(&mut section, "@type", &self.format);
            return bare_if_simple(section);
        };
        let (tag, time) = (if self.with_tag.0 { "tag," } else { "" }, if self.with_time.0 { "time," } else { "" });
        section.entries.clear();
        with_defaults(section, &format!("@type tsv\nadd_newline false\nkeys {tag}{time}{keys}"))
    }
}

fn finish(build: &mut Build<'_>, variant: Variant) -> Result<Box<Destination>, Reported> {
    let buffer = Buffer::read(build, if variant.is_old { "" } else { "@arg topic" });
    let (inject, payload) = (Inject::read(build, &variant.inject), Payload::read(build, &variant.format));
    let (message, options) = (read::<MessageOptions>(build), read::<ProducerOptions>(build));
    let (buffer, inject, payload, mut message, options) = (buffer?, inject?, payload?, message?, options?);

    let mut properties = variant.properties?;
    properties.set("acks", options.acks);
    properties.set_if("request.timeout.ms", options.ack_timeout.map(|timeout| timeout.0.as_millis()));
    properties.set_if(IDEMPOTENCE, options.idempotent.map(|it| it.0));
    properties.set_if("retries", options.retries);
    properties.set_if("compression.codec", options.codec);
    properties.set_if("partitioner", (message.hashing == Hashing::Murmur2).then_some("murmur2_random"));
    if let Some(rdkafka) = &variant.rdkafka {
        rdkafka.add_to(build, &mut properties)?;
        // That plugin has no partition keys, so a field of that name is data.
        message.partition_key_field = None;
    }

    let mut default_for = |key: &str, is_on: bool| match &message.default_topic {
        None if is_on => Err(build.error_at(key, format!("`{key}` needs `default_topic`"))),
        default => Ok(default.clone().filter(|_| is_on)),
    };
    let moves_unknown_partitions = variant.rdkafka.is_some_and(|rdkafka| rdkafka.moves_unknown_partitions.0);
    let spec = Spec {
        properties,
        for_unknown_topic: default_for("use_default_for_unknown_topic", options.moves_unknown_topics.0)?,
        for_unknown_partition: default_for("use_default_for_unknown_partition_error", moves_unknown_partitions)?,
        gives_up: options.gives_up.0,
    };
    let encoder = Encoder::new(build, message, &buffer.keys, payload, variant.is_old)?;
    let output = output::build(build, spec, Box::new(encoder))?;
    leftovers::register(build, &buffer, Content::Events);
    Ok(Destination::output(output, buffer, inject))
}

impl RdkafkaOptions {
    fn add_to(&self, build: &mut Build<'_>, properties: &mut Properties) -> Result<(), Reported> {
        properties.set_if("message.max.bytes", self.max_bytes);
        properties.set_if("batch.num.messages", self.batch_messages);
        properties.set_if("linger.ms", self.linger);
        properties.set_if("queue.buffering.max.messages", self.queue_messages);
        self.properties.iter().try_for_each(|written| add_written(build, "rdkafka_options", written, properties))
    }
}
