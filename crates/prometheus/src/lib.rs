//! The plugins that make and serve metrics.

pub const INPUTS: &[skidway_plugin::InputPlugin] = &[];
pub const FILTERS: &[skidway_plugin::FilterPlugin] = &[];
pub const OUTPUTS: &[skidway_plugin::OutputPlugin] = &[];
pub const FLUENTD_INPUTS: &[skidway_plugin::InputPlugin] = &[];
pub const FLUENTD_FILTERS: &[skidway_plugin::FilterPlugin] = &[];
pub const FLUENTD_OUTPUTS: &[skidway_fluentd_base::OutputPlugin] = &[];
