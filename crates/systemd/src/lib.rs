//! The input that reads the systemd journal.

pub const INPUTS: &[skidway_plugin::InputPlugin] = &[];
pub const FLUENTD_INPUTS: &[skidway_plugin::InputPlugin] = &[];
pub const FLUENTD_FILTERS: &[skidway_plugin::FilterPlugin] = &[];
