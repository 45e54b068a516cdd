//! The OpenTelemetry input and output.

pub const INPUTS: &[skidway_plugin::InputPlugin] = &[];
pub const OUTPUTS: &[skidway_plugin::OutputPlugin] = &[];
pub const FLUENTD_INPUTS: &[skidway_plugin::InputPlugin] = &[];
pub const FLUENTD_OUTPUTS: &[skidway_fluentd_base::OutputPlugin] = &[];
