//! The monitoring server.

pub const FLUENTD_INPUTS: &[skidway_plugin::InputPlugin] = &[];
