//! The Ruby expressions of Fluentd configs.

mod embedded;

pub use embedded::{Embedded, evaluate_embedded};
