//! Parsers that turn a line into a record, and the `parser` filter.
//!
//! A config's parser sections are added to [`Parsers`]; a plugin looks a [`Parser`] up with [`find`].

mod decode;
mod definition;
mod filter;
mod formats;
pub mod grok;
mod parser;
mod registry;
mod stock;
pub mod time;
mod types;
mod unescape;

pub use formats::csv::Csv;
pub use parser::{LimitError, Parsed, Parser};
pub use registry::{Parsers, find};

pub const FILTERS: &[skidway_plugin::FilterPlugin] = &[filter::PLUGIN];
