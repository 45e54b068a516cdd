use skidway_aws_auth::Region;
use skidway_fluentd_base::{ChunkKey, ChunkKeys};
use skidway_http::header::USER_AGENT;
use skidway_http::headers;
use skidway_net::{ClientOptions, ClientTlsOptions};
use skidway_options::{Filled, Options, Reported, choice, options};
use skidway_plugin::{Build, Entry, Output, OutputPlugin};
use skidway_record::json::Writer;
use skidway_record::{Record, Signal, Store, Value};
use skidway_select::{Scope, Template};

use super::api::{GroupSettings, Place, Spec};
use super::embedded::Declarations;
use super::events::{Draft, MAX_EVENTS};
use super::{CloudWatch, Reader, entity};
use crate::access::FluentBitAccess;
use crate::incomplete::Incomplete;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "cloudwatch_logs",
    help: "Sends records and metrics to Amazon CloudWatch Logs, and creates the streams that they need.",
    options: &[CloudWatchOptions::TABLE, FluentBitAccess::TABLE, ClientTlsOptions::TABLE, ClientOptions::TABLE],
    build,
};

choice! {
    enum Class { Standard = "standard", Infrequent = "infrequent_access" }
}

options! {
    struct CloudWatchOptions {
        /// The service's region. Without it, `AWS_REGION`.
        "region" => region: Filled<Region> = "",
        /// The log group.
        "log_group_name" => group: Filled<String>,
        /// The log stream. Either this or `log_stream_prefix` is needed.
        "log_stream_name" => stream: Option<String>,
        /// The start of the stream's name, which the tag follows.
        "log_stream_prefix" => prefix: Option<String>,
        /// The group, with record accessors, for the records that have their fields.
        "log_group_template" => group_template: Filled<Template> = "",
        /// The same for the stream.
        "log_stream_template" => stream_template: Filled<Template> = "",
        /// The field whose value is sent in place of the whole record. A record without it becomes a dead letter.
        "log_key" => log_key: Filled<String> = "",
        /// The format that the service is told of: `json/emf` for embedded metrics.
        "log_format" => format: Filled<String> = "",
        /// Whether a group that is missing is created.
        "auto_create_group" => creates_groups: bool = "off",
        /// For how many days a group that is created keeps events; with 0, for good.
        "log_retention_days" => days: Filled<u32> = "0",
        /// The class of a group that is created.
        "log_group_class" => class: Filled<Class> = "",
        /// The namespace of the metrics that the records of the `cpu` and `mem` inputs declare.
        "metric_namespace" => namespace: String = "fluent-bit-metrics",
        /// Their dimensions: lists of fields, as in `a,b;c`.
        "metric_dimensions" => dimensions: String = "",
        /// The port of an `endpoint` that names none.
        "port" => port: Option<u16>,
        /// Text to add to `User-Agent`.
        "extra_user_agent" => agent: Filled<String> = "",
        /// Whether the `aws_entity_*` fields leave the message, and tell CloudWatch which service it is from.
        "add_entity" => adds_entity: bool = "off",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (options, access) = (build.options::<CloudWatchOptions>(), FluentBitAccess::read(build, "CLOUDWATCH_LOGS"));
    let (options, mut access) = (options?, access?);
    let (stream, has_tag) = match (options.stream, options.prefix) {
        (Some(name), None) => (name, false),
        (None, Some(prefix)) => (prefix, true),
        _ => return Err(build.error_at("log_stream_prefix", "set either `log_stream_name` or `log_stream_prefix`")),
    };
    let Some(region) = options.region.0.or_else(Region::from_environment) else {
        return Ok(Incomplete::output(build, "region"));
    };
    let Some(group) = options.group.0 else { return Ok(Incomplete::output(build, "log_group_name")) };
    if stream.is_empty() && !has_tag {
        return Ok(Incomplete::output(build, "log_stream_name"));
    }
    if let Some(endpoint) = &mut access.endpoint {
        endpoint.port = endpoint.port.or(options.port);
    }
    let mut spec = Spec::new(region, access, build);
    (spec.creates_streams, spec.creates_groups) = (true, options.creates_groups);
    if let Some(format) = options.format.0 {
        spec.headers.insert("x-amzn-logs-format", headers::value(format.as_bytes()));
    }
    if let Some(agent) = options.agent.0 {
        spec.headers.insert(USER_AGENT, headers::value(format!("Skidway {agent}").as_bytes()));
    }
    let class = options.class.0.map(|class| if class == Class::Standard { "STANDARD" } else { "INFREQUENT_ACCESS" });
    let reader = Templates {
        group,
        stream,
        has_tag,
        group_template: options.group_template.0,
        stream_template: options.stream_template.0,
        log_key: options.log_key.0,
        adds_entity: options.adds_entity,
        scratch: Store::default(),
        metrics: Declarations::new(&options.namespace, &options.dimensions),
        writer: build.environment.json_writer(),
        settings: GroupSettings { days: options.days.0.filter(|days| *days > 0), class, ..GroupSettings::default() },
    };
    Ok(CloudWatch::output(spec, Box::new(reader), ChunkKeys::default(), MAX_EVENTS))
}

#[derive(Clone)]
struct Templates {
    group: String,
    stream: String,
    /// Whether the tag follows `stream`.
    has_tag: bool,
    group_template: Option<Template>,
    stream_template: Option<Template>,
    log_key: Option<String>,
    adds_entity: bool,
    /// For a record with fields to leave out.
    scratch: Store,
    metrics: Declarations,
    writer: Writer,
    settings: GroupSettings,
}

impl Reader for Templates {
    fn draft(&mut self, (_, batch, record): Entry<'_>, draft: &mut Draft) -> Result<(), String> {
        let store = &batch.store;
        let name = |out: &mut Vec<u8>, template: &Option<Template>, usual: [&str; 2]| {
            let scope = Scope::new(&batch.tag, store, record.body);
            if template.as_ref().is_none_or(|template| template.render(scope, out).is_some() || out.is_empty()) {
                out.clear();
                usual.iter().for_each(|text| out.extend_from_slice(text.as_bytes()));
            }
        };
        name(&mut draft.group, &self.group_template, [&self.group, ""]);
        name(&mut draft.stream, &self.stream_template, [&self.stream, if self.has_tag { &batch.tag } else { "" }]);
        let log_key = self.log_key.as_ref().filter(|_| batch.signal == Signal::Logs);
        match log_key.map(|key| (key, store.get(record.body, key.as_bytes()))) {
            None if self.adds_entity => {
                let start = self.scratch.checkpoint();
                let record = Record::new(record.time, entity::strip(&mut self.scratch, store, record.body));
                self.metrics.write(&mut draft.message, self.writer, &self.scratch, &record);
                self.scratch.roll_back(start);
            }
            None => self.metrics.write(&mut draft.message, self.writer, store, record),
            Some((_, Some(Value::Str(text) | Value::Bin(text)))) => draft.message.extend_from_slice(store.text(text)),
            Some((_, Some(value))) => self.writer.value(&mut draft.message, store, value),
            Some((key, None)) => return Err(format!("the record has no `{key}`, which `log_key` names")),
        }
        Ok(())
    }

    fn entity(&self, (_, batch, record): Entry<'_>) -> Option<serde_json::Value> {
        self.adds_entity.then(|| entity::describe(&batch.store, record.body))?
    }

    fn takes_metrics(&self) -> bool {
        true
    }

    fn settings(&mut self, _: &ChunkKey, _: Entry<'_>) -> GroupSettings {
        self.settings.clone()
    }

    fn waits_for(&self, place: &Place) -> bool {
        self.group_template.is_none() || place.group == self.group
    }

    fn duplicate(&self) -> Box<dyn Reader> {
        Box::new(self.clone())
    }
}
