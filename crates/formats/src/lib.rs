//! The forms that records take outside the program.
//!
//! Encoders append to a buffer that their caller reuses, and allocate nothing per record. [`split`] goes the other
//! way, for inputs that read a stream.

mod date;
pub mod display;
pub mod events;
pub mod gelf;
pub mod json;
mod lenient;
pub mod otlp;
pub mod split;

pub use lenient::Lenient;
