//! The S3 and CloudWatch Logs outputs.

mod access;
mod cloudwatch;
mod incomplete;
mod s3;
#[cfg(test)]
mod testing;

pub const OUTPUTS: &[skidway_plugin::OutputPlugin] = &[cloudwatch::fluent_bit::PLUGIN, s3::fluent_bit::PLUGIN];
pub const FLUENTD_OUTPUTS: &[skidway_fluentd_base::OutputPlugin] = &[cloudwatch::fluentd::PLUGIN, s3::fluentd::PLUGIN];
