//! Multiline parsers, the step from lines to records for `tail`, and the `multiline` filter.
//!
//! A config's definitions are added to [`MultilineParsers`]. `tail` lowers its [`LineOptions`] to a [`LineSpec`] and
//! makes a [`LineDecoder`] for each file. That and the filter share the joining (`joiner`) and the open groups
//! (`group`).

mod builtin;
mod container;
mod definitions;
mod filter;
mod group;
mod joiner;
mod lines;
mod named;
mod parser;
mod rules;

pub use definitions::{BufferLimit, MultilineParsers};
pub use lines::{Line, LineDecoder, LineOptions, LineSpec};

/// The rules of the built-in parsers for stack traces.
pub mod traces {
    pub use crate::builtin::{GO, JAVA, PYTHON, RuleText};
}

pub const FILTERS: &[skidway_plugin::FilterPlugin] = &[filter::PLUGIN];
