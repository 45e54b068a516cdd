//! Fluentd's `elasticsearch` and `opensearch`.

mod connection;
mod documents;
mod naming;
mod setup;
mod stamp;
mod templates;
#[cfg(test)]
mod tests;

use skidway_fluentd_base::leftovers::{self, Content};
use skidway_fluentd_base::{Array, BUFFER, Buffer, ChunkKeys, Destination, OutputPlugin, Placeholders, Seconds, Size};
use skidway_options::{Options, Reported, options};
use skidway_plugin::Build;

use self::connection::{AwsOptions, CloudOptions, ConnectionOptions};
use self::documents::{DocumentOptions, Documents};
use self::naming::NamingOptions;
use self::setup::{ElasticVersionOptions, OpenSearchVersionOptions};
use self::stamp::StampOptions;
use self::templates::{LifecycleOptions, TemplateOptions};
use crate::Product;
use crate::output::{Elastic, MAX_ITEMS, Spec};

pub const ELASTICSEARCH: OutputPlugin = OutputPlugin {
    name: "elasticsearch",
    help: "Indexes records in Elasticsearch.",
    options: &[
        ConnectionOptions::TABLE,
        CloudOptions::TABLE,
        NamingOptions::TABLE,
        StampOptions::TABLE,
        DocumentOptions::TABLE,
        DeliveryOptions::TABLE,
        ElasticVersionOptions::TABLE,
        TemplateOptions::TABLE,
        LifecycleOptions::TABLE,
        BUFFER,
    ],
    build: |build| output(build, Product::Elasticsearch),
};

pub const OPENSEARCH: OutputPlugin = OutputPlugin {
    name: "opensearch",
    help: "Indexes records in OpenSearch.",
    options: &[
        ConnectionOptions::TABLE,
        AwsOptions::TABLE,
        NamingOptions::TABLE,
        StampOptions::TABLE,
        DocumentOptions::TABLE,
        DeliveryOptions::TABLE,
        OpenSearchVersionOptions::TABLE,
        TemplateOptions::TABLE,
        BUFFER,
    ],
    build: |build| output(build, Product::OpenSearch),
};

options! {
    struct DeliveryOptions {
        /// About the most text in a request, if that is to be less than in a chunk; -1 for no limit.
        "bulk_message_request_threshold" => request_size: String = "-1",
        /// How long a host that has failed is asked only after the others.
        "resurrect_after" => rest: Seconds = "60",
        /// Types of an item's error after which its record is given up, though they may pass.
        "unrecoverable_error_types" => final_errors: Array = "",
        /// More such types.
        "unrecoverable_record_types" => final_record_errors: Array = "",
        /// Ruby's exceptions after which Fluentd drops a chunk. Its records are tried again instead.
        "ignore_exceptions" => ignored: Array = "",
    }
    no_effect: [
        "retry_tag", "exception_backup", "log_es_400_reason", "log_os_400_reason", "emit_error_label_event",
        "prefer_oj_serializer",
    ],
}

fn output(build: &mut Build<'_>, product: Product) -> Result<Box<Destination>, Reported> {
    let (nodes, delivery) = (connection::nodes(build, product), build.options::<DeliveryOptions>());
    let mut buffer = Buffer::read(build, "@arg tag\ntimekey_use_utc true")?;
    let (documents, nodes, delivery) = (Documents::read(build, product, &buffer.keys)?, nodes?, delivery?);
    if !delivery.ignored.0.is_empty() {
        build.warn_at("ignore_exceptions", "`ignore_exceptions` drops nothing: the records are tried again");
    }
    let batching = &mut buffer.batching;
    // Each item names its own index, so a node's many containers share a request.
    batching.mixes_tags = true;
    batching.max_records = batching.max_records.min(MAX_ITEMS);
    if !delivery.request_size.starts_with('-') {
        let Size(size) = crate::parsed(build, "bulk_message_request_threshold", &delivery.request_size)?;
        batching.max_size = batching.max_size.min(size.max(1));
    }
    leftovers::register(build, &buffer, Content::Events);
    let spec = Spec {
        nodes: nodes.into_iter().map(|node| (node, documents.clone())).collect(),
        rest: delivery.rest.0,
        final_errors: [delivery.final_errors.0, delivery.final_record_errors.0].concat(),
        prints_requests: false,
    };
    Ok(Destination::output(Elastic::output(spec, build.instance.log.clone()), buffer, None))
}

fn placeholders(build: &mut Build<'_>, key: &str, text: &str, keys: &ChunkKeys) -> Result<Placeholders, Reported> {
    Placeholders::new(text, keys).map_err(|why| build.error_at(key, format!("bad `{key}`: {why}")))
}

/// A variable that isn't set leaves an empty value.
fn written(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
