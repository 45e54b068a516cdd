//! SQL over records: query text becomes tokens, then a syntax tree, whose expressions are evaluated on each record.

pub mod ast;
mod error;
mod eval;
mod lexer;
mod like;
mod parser;
mod processor;
mod scalar;

pub use error::SyntaxError;
pub use eval::{Row, Setting};
pub use parser::{Dialect, MAX_DEPTH, Parsed, parse};
pub use scalar::Scalar;
use skidway_plugin::FilterPlugin;

pub const PROCESSORS: &[FilterPlugin] = &[processor::PLUGIN];
