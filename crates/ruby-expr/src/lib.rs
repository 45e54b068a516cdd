//! The Ruby expressions of Fluentd configs.
//!
//! The common ones are parsed (`syntax`) and evaluated (`eval`) here, on the values of a batch. No result is guessed:
//! an expression with other syntax or methods runs in the user's Ruby, and so does a single record on which a native
//! method meets something that it doesn't model.

mod embedded;
mod eval;
mod heap;
mod hint;
mod methods;
mod script;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

pub use embedded::{Embedded, evaluate_embedded};
pub use eval::{gsub, leading_float};
pub use script::{CompileError, Expression, Failures, Script};
pub use skidway_ruby::Scope;
