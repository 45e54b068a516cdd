//! Adds the metadata of pods to their records.

mod cluster;
mod containers;
mod filter;
mod fluent_bit;
mod fluentd;
mod layout;
mod object;
#[cfg(test)]
mod tests;

use skidway_plugin::FilterPlugin;

pub const FILTERS: &[FilterPlugin] = &[fluent_bit::PLUGIN];
pub const FLUENTD_FILTERS: &[FilterPlugin] = &[fluentd::PLUGIN];
