//! The forms that records take outside the program.
//!
//! Encoders append to a buffer that their caller reuses, and allocate nothing per record.

mod date;
pub mod display;
pub mod json;
mod lenient;
pub mod otlp;

pub use lenient::Lenient;
