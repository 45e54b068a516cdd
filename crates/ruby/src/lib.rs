//! Runs Ruby in child processes of the user's `ruby`, on the runtime under `lib/`, which ships inside the binary.
//!
//! Each plugin and each list of expressions has a process of its own, so none can block or break another.

mod expressions;
mod plugins;
mod process;
mod runtime;
mod tether;
mod wire;
mod worker;

pub use expressions::{Embedded, Expressions, Scope, evaluate_embedded};
pub use plugins::RubyPlugins;
pub use process::Error;
