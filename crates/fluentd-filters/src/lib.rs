//! The plugins of Fluentd configs that select, join and retag records.

mod concat;
mod exceptions;
mod grep;
mod groups;
mod rewrite_tag;
mod stdout;

use skidway_fluentd_base::OutputPlugin;
use skidway_plugin::FilterPlugin;

pub const FILTERS: &[FilterPlugin] = &[concat::PLUGIN, grep::PLUGIN, stdout::PLUGIN];
pub const OUTPUTS: &[OutputPlugin] = &[exceptions::PLUGIN, rewrite_tag::PLUGIN];
