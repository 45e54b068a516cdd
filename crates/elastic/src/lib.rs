//! The Elasticsearch and OpenSearch outputs.

pub const OUTPUTS: &[skidway_plugin::OutputPlugin] = &[];
pub const FLUENTD_OUTPUTS: &[skidway_fluentd_base::OutputPlugin] = &[];
