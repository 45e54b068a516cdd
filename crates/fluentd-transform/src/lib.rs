//! The plugins of Fluentd configs that compute fields: `record_transformer` and `record_modifier`.

mod charset;
mod modifier;
mod placeholders;
mod record_section;
mod replace;
mod retag;
mod shape;
mod transformer;

use skidway_fluentd_base::OutputPlugin;
use skidway_plugin::FilterPlugin;

pub const FILTERS: &[FilterPlugin] = &[modifier::PLUGIN, transformer::PLUGIN];

pub const OUTPUTS: &[OutputPlugin] = &[retag::PLUGIN];
