//! The `kafka_group` and `rdkafka_group` inputs.

use skidway_fluentd_base::{Bool, Hash, PARSE};
use skidway_options::{Options, Reported, Secret, options};
use skidway_plugin::{Build, Input, InputPlugin};

use super::decoder::{self, RecordOptions};
use super::{ClientOptions, Library, add_written, millis, properties, read};
use crate::input::{self, Spec};
use crate::properties::{GROUP, Properties};
use crate::topic;

options! {
    struct TopicOptions {
        /// The topics to read, with commas between them. One between slashes is a pattern.
        "topics" => topics: String,
    }
    no_effect: ["retry_emit_limit", "retry_wait_seconds", "retry_limit", "disable_retry_limit"],
}

options! {
    struct GroupOptions {
        /// The consumer group. Processes in one group share the partitions.
        "consumer_group" => group: String,
        /// Whether a partition without a committed offset is read from its start, or only from now on.
        "start_from_beginning" => from_start: Bool = "true",
        /// The most to fetch from a partition in one request.
        "max_bytes" => max_bytes: u32 = "1048576",
        /// The least that a broker should answer with.
        "min_bytes" => min_bytes: Option<u32>,
        /// The seconds that it may wait for that much.
        "max_wait_time" => max_wait: Option<u32>,
        /// The same in milliseconds.
        "max_wait_ms" => max_wait_ms: Option<u32>,
        /// The seconds of silence after which the group gives a process's partitions to others.
        "session_timeout" => session_timeout: Option<u32>,
        /// The seconds between commits, by default 1.
        "offset_commit_interval" => commit_interval: Option<u32>,
        /// The seconds between looks for new topics and partitions, by default 30.
        "refresh_topic_interval" => refresh_interval: Option<u32>,
    }
    no_effect: ["offset_commit_threshold", "fetcher_max_queue_size"],
}

options! {
    struct RdkafkaOptions {
        /// Properties of librdkafka, among them `bootstrap.servers` and `group.id`.
        "kafka_configs" => properties: Hash<Secret>,
    }
    no_effect: ["max_wait_time_ms", "max_batch_size"],
}

pub const KAFKA_GROUP: InputPlugin = InputPlugin {
    name: "kafka_group",
    help: "Reads topics as a member of a consumer group, and commits an offset only after delivery.",
    options: &[TopicOptions::TABLE, GroupOptions::TABLE, RecordOptions::TABLE, PARSE, ClientOptions::TABLE],
    build: |build| {
        let properties = group_properties(build);
        finish(build, Library::RubyKafka, properties)
    },
};

pub const RDKAFKA_GROUP: InputPlugin = InputPlugin {
    name: "rdkafka_group",
    help: "As `kafka_group`, set up with librdkafka's properties.",
    options: &[TopicOptions::TABLE, RdkafkaOptions::TABLE, RecordOptions::TABLE, PARSE, ClientOptions::TABLE],
    build: |build| {
        let properties = rdkafka_properties(build);
        finish(build, Library::Rdkafka, properties)
    },
};

fn group_properties(build: &mut Build<'_>) -> Result<Properties, Reported> {
    let options = read::<GroupOptions>(build);
    let (mut properties, options) = (properties(build, Library::RubyKafka, "kafka")?, options?);
    properties.set(GROUP, options.group);
    properties.set("auto.offset.reset", if options.from_start.0 { "earliest" } else { "latest" });
    properties.set("max.partition.fetch.bytes", options.max_bytes);
    properties.set_if("fetch.min.bytes", options.min_bytes);
    properties.set_if("fetch.wait.max.ms", options.max_wait_ms.map(u64::from).or(millis(options.max_wait)));
    properties.set_if("auto.commit.interval.ms", millis(options.commit_interval));
    properties.set_if("topic.metadata.refresh.interval.ms", millis(options.refresh_interval.filter(|it| *it > 0)));
    if let Some(timeout) = millis(options.session_timeout) {
        properties.set("session.timeout.ms", timeout);
        properties.set("heartbeat.interval.ms", (timeout / 3).min(3000));
        properties.set("max.poll.interval.ms", timeout.max(300_000));
    }
    Ok(properties)
}

fn rdkafka_properties(build: &mut Build<'_>) -> Result<Properties, Reported> {
    let options = read::<RdkafkaOptions>(build);
    let mut properties = properties(build, Library::Rdkafka, "rdkafka")?;
    add_written(build, "kafka_configs", &options?.properties, &mut properties)?;
    Ok(properties)
}

fn finish(
    build: &mut Build<'_>,
    library: Library,
    properties: Result<Properties, Reported>,
) -> Result<Box<dyn Input>, Reported> {
    let decoder = decoder::read(build);
    let written = read::<TopicOptions>(build)?.topics;
    let topics = topics(&written, library).map_err(|why| build.error_at("topics", format!("bad `topics`: {why}")))?;
    let (decoder, with_headers) = decoder?;
    input::build(build, Spec { properties: properties?, topics, with_headers }, decoder)
}

fn topics(written: &str, library: Library) -> Result<Vec<String>, String> {
    fn pattern(text: &str) -> Option<&str> {
        text.strip_prefix('/')?.strip_suffix('/')
    }
    if let (Library::Rdkafka, Some(posix)) = (library, pattern(written.trim())) {
        return Ok(vec![format!("^{posix}")]);
    }
    let names = written.split(',').map(str::trim).filter(|name| !name.is_empty());
    names.map(|name| pattern(name).map_or_else(|| topic::subscription(name), topic::from_ruby_pattern)).collect()
}
