//! The parsers and formatters of Fluentd configs, the `parser` filter and the `tail` input.

mod delimiter;
mod filter;
mod formatters;
mod keys;
mod parsers;
mod tail;

use skidway_plugin::{FilterPlugin, InputPlugin};

pub use formatters::FORMATTERS;
pub use parsers::PARSERS;
pub use parsers::time::TimeReader;

pub const INPUTS: &[InputPlugin] = &[tail::PLUGIN];
pub const FILTERS: &[FilterPlugin] = &[filter::PLUGIN];

#[cfg(test)]
mod tests;
