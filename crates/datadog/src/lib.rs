//! The Datadog output.

mod ecs;
mod fluent_bit;
mod fluentd;
mod intake;
#[cfg(test)]
mod tests;

pub const OUTPUTS: &[skidway_plugin::OutputPlugin] = &[fluent_bit::PLUGIN];
pub const FLUENTD_OUTPUTS: &[skidway_fluentd_base::OutputPlugin] = &[fluentd::PLUGIN];
