//! The Elasticsearch and OpenSearch outputs.
//!
//! The requests, the nodes and the reading of replies are the same for all four. Each dialect has its option tables,
//! and its own way to make a document of a record.

mod blocked;
mod bulk;
mod calendar;
mod fluent_bit;
mod fluentd;
mod node;
mod output;
mod reply;
#[cfg(test)]
mod testing;

use skidway_options::{OptionValue, Reported};
use skidway_plugin::Build;

pub const OUTPUTS: &[skidway_plugin::OutputPlugin] = &[fluent_bit::ES, fluent_bit::OPENSEARCH];
pub const FLUENTD_OUTPUTS: &[skidway_fluentd_base::OutputPlugin] = &[fluentd::ELASTICSEARCH, fluentd::OPENSEARCH];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Product {
    Elasticsearch,
    OpenSearch,
}

/// For an option that is read as text, as it may be empty or need a change first.
fn parsed<T: OptionValue>(build: &mut Build<'_>, key: &str, text: &str) -> Result<T, Reported> {
    T::parse(text).map_err(|why| build.error_at(key, format!("bad `{key}`: {why}")))
}
