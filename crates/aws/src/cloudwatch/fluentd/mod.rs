mod chunks;
mod messages;

use skidway_aws_auth::{Endpoint, Region, Role, Source};
use skidway_fluentd_base::{
    Array, BUFFER, Bool, Buffer, ChunkKeys, Destination, FORMAT, Hash, INJECT, Inject, OutputPlugin, Placeholders,
    Seconds, formatter,
};
use skidway_options::{Filled, OptionValue, Options, Reported, Secret, options};
use skidway_plugin::Build;
use skidway_record::Store;

use self::messages::{Messages, Name, Shape};
use super::CloudWatch;
use super::api::Spec;
use super::events::MAX_EVENTS;
use crate::access::{FluentdAccess, ProxyUrl};
use crate::incomplete::Incomplete;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "cloudwatch_logs",
    help: "Sends records to Amazon CloudWatch Logs, by default as JSON without their empty fields.",
    options: &[EventOptions::TABLE, ServiceOptions::TABLE, FluentdAccess::TABLE, FORMAT, INJECT, BUFFER],
    build,
};

/// Fluentd reads `nil` as 0, and the config in its Kubernetes image relies on that.
#[derive(Clone)]
struct Days(u32);

impl OptionValue for Days {
    fn kind() -> String {
        u32::kind()
    }

    fn parse(text: &str) -> Result<Days, String> {
        if text == "nil" { Ok(Days(0)) } else { u32::parse(text).map(Days) }
    }
}

options! {
    struct EventOptions {
        /// The log group. It may have placeholders. One of this and the next two is needed.
        "log_group_name" => group: Option<String>,
        /// Whether the tag is the group.
        "use_tag_as_group" => tag_is_group: Bool = "false",
        /// The field that names the group.
        "log_group_name_key" => group_key: Option<String>,
        /// Whether that field is left out of the message.
        "remove_log_group_name_key" => removes_group: Bool = "false",
        /// The log stream. It may have placeholders. One of this and the next two is needed.
        "log_stream_name" => stream: Option<String>,
        /// Whether the tag is the stream.
        "use_tag_as_stream" => tag_is_stream: Bool = "false",
        /// The field that names the stream.
        "log_stream_name_key" => stream_key: Option<String>,
        /// Whether that field is left out of the message.
        "remove_log_stream_name_key" => removes_stream: Bool = "false",
        /// Whether groups and streams that are missing are created.
        "auto_create_stream" => creates: Bool = "false",
        /// For how many days a group that is created keeps events. With 0 or `nil`, for ever.
        "retention_in_days" => days: Filled<Days> = "",
        /// The field that says so.
        "retention_in_days_key" => days_key: Option<String>,
        /// Whether that field is left out of the message.
        "remove_retention_in_days_key" => removes_days: Bool = "false",
        /// The tags of a group that is created. They may have placeholders.
        "log_group_aws_tags" => tags: Hash = "",
        /// The field with a map of such tags.
        "log_group_aws_tags_key" => tags_key: Option<String>,
        /// Whether that field is left out of the message.
        "remove_log_group_aws_tags_key" => removes_tags: Bool = "false",
        /// The fields whose values, with blanks between them, are the message. `<format>` comes before it.
        "message_keys" => message_keys: Array = "",
        /// The number of characters at which a message is cut.
        "max_message_length" => max_length: Option<usize>,
        /// The most events in a call, up to 10,000.
        "max_events_per_batch" => max_events: usize = "10000",
    }
    no_effect: ["json_handler", "log_rejected_request", "concurrency", "put_log_events_*"],
}

options! {
    struct ServiceOptions {
        /// The service's region. Without it, `AWS_REGION`.
        "region" => region: Filled<Region> = "",
        /// Where the service is, if not at its region's endpoint.
        "endpoint" => endpoint: Filled<Endpoint> = "",
        /// A proxy's URL. Without it, that in `HTTP_PROXY`.
        "http_proxy" => proxy: Filled<ProxyUrl> = "",
        /// Whether credentials come from the container's role alone.
        "aws_ecs_authentication" => uses_platform: Bool = "false",
        /// Whether to assume a role.
        "aws_use_sts" => uses_role: Bool = "false",
        /// The role.
        "aws_sts_role_arn" => arn: Filled<String> = "",
        /// The session's name.
        "aws_sts_session_name" => session_name: Filled<String> = "fluentd",
        /// The external id that the role asks for.
        "aws_sts_external_id" => external_id: Filled<Secret> = "",
        /// A policy, in JSON, that narrows the role.
        "aws_sts_policy" => policy: Filled<String> = "",
        /// How long a session lasts.
        "aws_sts_duration_seconds" => duration: Filled<Seconds> = "",
        /// Where STS is, if not at its region's endpoint.
        "aws_sts_endpoint_url" => sts_endpoint: Filled<Endpoint> = "",
    }
    no_effect: ["aws_instance_profile_credentials_retries"],
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (service, common) = (build.options::<ServiceOptions>(), build.options::<FluentdAccess>());
    let formatter = build.section.get("<format>").map(|_| formatter(build, "@type json")).transpose();
    let (buffer, inject) = (Buffer::read(build, ""), Inject::read(build, ""));
    let (options, service, common, buffer, inject) =
        (build.options::<EventOptions>()?, service?, common?, buffer?, inject?);
    let reader =
        Messages { shape: options.shape(build, &buffer.keys)?, formatter: formatter?, scratch: Store::default() };
    let Some(region) = service.region.0.clone().or_else(Region::from_environment) else {
        return Ok(Destination::output(Incomplete::output(build, "region"), buffer, inject));
    };
    let source = service.source(&common).map_err(|why| build.error_at("aws_use_sts", why))?;
    let access = common.lower(build, ("CLOUDWATCH_LOGS", service.endpoint.0), service.proxy.0, source)?;
    let mut spec = Spec::new(region, access, build);
    (spec.creates_streams, spec.creates_groups) = (options.creates.0, options.creates.0);
    chunks::register(build, &buffer);
    let output =
        CloudWatch::output(spec, Box::new(reader), buffer.keys.clone(), options.max_events.clamp(1, MAX_EVENTS));
    Ok(Destination::output(output, buffer, inject))
}

impl ServiceOptions {
    fn source(&self, common: &FluentdAccess) -> Result<Source, &'static str> {
        if !self.uses_role.0 {
            let platform = self.uses_platform.0.then_some(Source::Platform { instance_endpoint: None });
            return Ok(common.web_identity().or(platform).or(common.keys()).unwrap_or_default());
        }
        Ok(common.keys().unwrap_or_default().assuming(Role {
            session_name: self.session_name.0.clone(),
            external_id: self.external_id.0.clone(),
            policy: self.policy.0.clone(),
            seconds: self.duration.0.map(|duration| duration.0.as_secs()),
            endpoint: self.sts_endpoint.0.clone(),
            ..Role::new(self.arn.0.as_ref().ok_or("`aws_use_sts` needs `aws_sts_role_arn`")?)
        }))
    }
}

impl EventOptions {
    fn shape(&self, build: &mut Build<'_>, keys: &ChunkKeys) -> Result<Shape, Reported> {
        let mut name = |kind: &str, text: &Option<String>, is_tag: Bool, key: &Option<String>| {
            let name = match (text, is_tag.0, key) {
                (Some(text), false, None) => Placeholders::new(text, keys).map(|text| Name::Written(text, Vec::new())),
                (None, true, None) => Ok(Name::Tag),
                (None, false, Some(key)) => Ok(Name::Field(key.clone())),
                _ => Err(format!("set one of `log_{kind}_name`, `use_tag_as_{kind}` and `log_{kind}_name_key`")),
            };
            name.map_err(|why| build.error_at(&format!("log_{kind}_name"), why))
        };
        let group = name("group", &self.group, self.tag_is_group, &self.group_key);
        let stream = name("stream", &self.stream, self.tag_is_stream, &self.stream_key);
        let tag =
            |(name, value): &(String, String)| Ok([Placeholders::new(name, keys)?, Placeholders::new(value, keys)?]);
        let tags: Result<_, String> = self.tags.0.iter().map(tag).collect();
        let removed = [
            (&self.group_key, self.removes_group),
            (&self.stream_key, self.removes_stream),
            (&self.days_key, self.removes_days),
            (&self.tags_key, self.removes_tags),
        ];
        Ok(Shape {
            tags: tags.map_err(|why| build.error_at("log_group_aws_tags", why))?,
            group: group?,
            stream: stream?,
            creates: self.creates.0,
            removed: removed.into_iter().filter_map(|(key, removes)| key.clone().filter(|_| removes.0)).collect(),
            message_keys: self.message_keys.0.clone(),
            max_length: self.max_length,
            days: self.days.0.as_ref().map(|days| days.0).filter(|days| *days > 0),
            days_key: self.days_key.clone(),
            tags_key: self.tags_key.clone(),
        })
    }
}
