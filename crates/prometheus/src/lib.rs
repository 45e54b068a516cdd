//! The plugins that make and serve metrics.
//!
//! Fluent Bit's metrics are batches of OTLP, which are routed by tag as records are. Fluentd's stay in a registry of
//! the process, which its `prometheus` input serves. Both keep their series in a [`series::Tally`].

mod fluent_bit;
mod fluentd;
mod page;
mod series;

use skidway_plugin::{FilterPlugin, InputPlugin, OutputPlugin};

pub const INPUTS: &[InputPlugin] = &[fluent_bit::own_metrics::PLUGIN];
pub const FILTERS: &[FilterPlugin] = &[fluent_bit::log_to_metrics::PLUGIN];
pub const PROCESSORS: &[FilterPlugin] = &[fluent_bit::labels::PLUGIN, fluent_bit::selector::PLUGIN];
pub const OUTPUTS: &[OutputPlugin] = &[fluent_bit::exporter::PLUGIN];
pub const FLUENTD_INPUTS: &[InputPlugin] =
    &[fluentd::server::PLUGIN, fluentd::monitors::STATUS, fluentd::monitors::OUTPUTS, fluentd::monitors::TAIL];
pub const FLUENTD_FILTERS: &[FilterPlugin] = &[fluentd::instrument::FILTER];
pub const FLUENTD_OUTPUTS: &[skidway_fluentd_base::OutputPlugin] = &[fluentd::instrument::OUTPUT];
