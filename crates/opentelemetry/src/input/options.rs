use std::sync::Arc;

use skidway_formats::Lenient;
use skidway_http::senders::{SenderOptions, Success};
use skidway_http::server::{HttpServerOptions, ServerSpec};
use skidway_net::{ListenOptions, ServerOptions, ServerTlsOptions};
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Input, InputPlugin};

use super::logs::Keys;
use super::{OpenTelemetry, Spec};
use crate::relay::Relay;

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "opentelemetry",
    help: "Takes logs, metrics and traces as OTLP, over HTTP and gRPC on one port, by default 4318. The sender hears \
           of success only once they are delivered or synced to disk.",
    options: &[
        ListenOptions::TABLE,
        OtlpOptions::TABLE,
        SenderOptions::TABLE,
        HttpServerOptions::TABLE,
        ServerTlsOptions::TABLE,
        ServerOptions::TABLE,
    ],
    build,
};

options! {
    struct OtlpOptions {
        /// Whether the tags are `v1_logs`, `v1_metrics` and `v1_traces` if `tag` isn't set.
        "tag_from_uri" => tag_from_uri: bool = "on",
        /// The status that tells an HTTP sender of success.
        "successful_response_code" => success: Lenient<Success> = "201",
        /// The field for a log's body. Without it, a body that is a map is the record, and any other goes in `log`.
        "logs_body_key" => body_key: Option<String>,
        /// The key of a record's metadata that holds its severity, attributes, times and trace.
        "logs_metadata_key" => metadata_key: String = "otlp",
        /// Whether a traces request in JSON becomes one log record.
        "raw_traces" => raw_traces: bool = "off",
        /// Skidway doesn't carry profiles: `on` is refused.
        "profiles_support" => takes_profiles: bool = "off",
    }
    no_effect: ["encode_profiles_as_log", "tag_key"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, senders) = (build.options::<OtlpOptions>(), build.options::<SenderOptions>());
    let (server, options) = (ServerSpec::read(build, 4318)?, options?);
    senders?.check(build)?;
    if options.takes_profiles {
        let message = "`profiles_support` is not supported: Skidway carries logs, metrics and traces";
        return Err(build.error_at("profiles_support", message));
    }
    let has_own_tag = !options.tag_from_uri || build.section.get("tag").is_some();
    let spec = Spec {
        tag: has_own_tag.then(|| build.instance.tag.clone()),
        keys: Keys {
            body: options.body_key,
            metadata: options.metadata_key,
            relay: build.definitions::<Relay>().clone(),
        },
        raw_traces: options.raw_traces,
        success: options.success.0.status(),
    };
    Ok(Box::new(OpenTelemetry { server, spec: Arc::new(spec), listener: None, log: build.instance.log.clone() }))
}
