//! Fluent Bit's tables.

pub mod input;
pub mod output;

use skidway_options::{List, OptionValue, Reported, Secret, options};
use skidway_plugin::Build;

use crate::properties::{BROKERS, Properties};

const PREFIX: &str = "rdkafka.";

options! {
    struct ClientOptions {
        /// The brokers to ask first, each as `host:port`.
        "brokers" => brokers: Option<List>,
        /// The name by which the brokers know this client.
        "client_id" => client_id: String = "fluent-bit",
        /// A property of librdkafka, as in `rdkafka.security.protocol SASL_SSL`.
        "rdkafka.*" => _properties: Vec<Secret>,
        /// Must be off: signing in to Amazon MSK with IAM is not supported.
        "aws_msk_iam" => uses_iam: bool = "false",
    }
    no_effect: ["aws_msk_iam_cluster_arn"],
}

/// The `rdkafka.*` properties, over `defaults`.
fn properties(build: &mut Build<'_>, defaults: Properties) -> Result<Properties, Reported> {
    let (options, mut properties, mut result) = (build.options::<ClientOptions>()?, defaults, Ok(()));
    if options.uses_iam {
        result = Err(build.error_at("aws_msk_iam", "`aws_msk_iam` is not supported: use SASL/SCRAM or a certificate"));
    }
    properties.set_if(BROKERS, options.brokers.map(|brokers| brokers.0.join(",")));
    properties.set("client.id", options.client_id);
    for entry in &build.section.entries {
        let Some((_, name)) =
            entry.key.split_at_checked(PREFIX.len()).filter(|(it, _)| it.eq_ignore_ascii_case(PREFIX))
        else {
            continue;
        };
        let values: Vec<_> = entry.value.items().iter().filter_map(|item| item.as_text()).collect();
        if let Err(why) = properties.set_checked(name, &values.join(",")) {
            result = Err(build.error(&entry.place, format!("bad `{}`: {why}", entry.key)));
        }
    }
    let asks_for_tls = build.section.get("tls").and_then(|entry| bool::parse(entry.value.as_text()?).ok());
    if asks_for_tls == Some(true) && !properties.is_encrypted() {
        build.warn_at("tls", "`tls` has no effect on Kafka: set `rdkafka.security.protocol` to SSL or SASL_SSL");
    }
    result.map(|()| properties)
}
