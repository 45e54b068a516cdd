//! The input that reads the systemd journal.

mod cursors;
mod entry;
mod fluent_bit;
mod fluentd;
mod input;
mod journal;
mod ledger;
mod matches;
mod rename;

pub const INPUTS: &[skidway_plugin::InputPlugin] = &[fluent_bit::PLUGIN];
pub const FLUENTD_INPUTS: &[skidway_plugin::InputPlugin] = &[fluentd::INPUT];
pub const FLUENTD_FILTERS: &[skidway_plugin::FilterPlugin] = &[fluentd::FILTER];
