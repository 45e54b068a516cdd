//! Adds the metadata of pods to their records.

mod cluster;
mod containers;
mod filter;
mod fluent_bit;
mod fluentd;
mod json;
mod layout;
mod object;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use skidway_plugin::FilterPlugin;

pub const FILTERS: &[FilterPlugin] = &[fluent_bit::PLUGIN];
pub const FLUENTD_FILTERS: &[FilterPlugin] = &[fluentd::PLUGIN];

/// Among an environment's definitions, it gives Fluentd's filter what `kube_meta_preload_cache_dir` gives Fluent Bit's.
#[derive(Default)]
pub struct Preload(pub Option<PathBuf>);
