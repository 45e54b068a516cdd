//! The Grafana Loki output.

mod fluent_bit;
mod fluentd;
mod labels;
mod line;
mod refusal;
mod service;
mod tenant;
#[cfg(test)]
mod tests;

pub const OUTPUTS: &[skidway_plugin::OutputPlugin] = &[fluent_bit::PLUGIN];
pub const FLUENTD_OUTPUTS: &[skidway_fluentd_base::OutputPlugin] = &[fluentd::PLUGIN];
