//! Adds the metadata of pods to their records.

pub const FILTERS: &[skidway_plugin::FilterPlugin] = &[];
pub const FLUENTD_FILTERS: &[skidway_plugin::FilterPlugin] = &[];
