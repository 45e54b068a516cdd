//! The Kafka input and output, on librdkafka.
//!
//! `input` and `output` know no dialect. Each product's tables lower to the client's properties, and to a decoder or an
//! encoder of messages.

mod client_log;
mod fluent_bit;
mod fluentd;
mod forward;
mod input;
mod output;
mod properties;
mod topic;

use skidway_plugin::{InputPlugin, OutputPlugin};

pub const INPUTS: &[InputPlugin] = &[fluent_bit::input::PLUGIN];
pub const OUTPUTS: &[OutputPlugin] = &[fluent_bit::output::PLUGIN];
pub const FLUENTD_INPUTS: &[InputPlugin] = &[fluentd::input::KAFKA_GROUP, fluentd::input::RDKAFKA_GROUP];
pub const FLUENTD_OUTPUTS: &[skidway_fluentd_base::OutputPlugin] =
    &[fluentd::output::KAFKA2, fluentd::output::RDKAFKA2, fluentd::output::KAFKA_BUFFERED];
