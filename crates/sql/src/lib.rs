//! SQL over records: query text becomes tokens, then a syntax tree, which is evaluated on each record.

pub mod ast;
mod error;
mod eval;
mod lexer;
mod parser;
mod processor;

pub use error::SyntaxError;
pub use parser::{MAX_DEPTH, Parsed, parse};
use skidway_plugin::FilterPlugin;

pub const PROCESSORS: &[FilterPlugin] = &[processor::PLUGIN];
