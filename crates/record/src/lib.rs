//! Batches of records, and their JSON and MessagePack forms.
//!
//! A [`Batch`] keeps its text and its fields in one [`Store`]. A [`Value`] is a small handle into that store, so
//! parsing, editing and encoding allocate nothing per record.

mod batch;
#[allow(unsafe_code)]
mod cursor;
pub mod json;
pub mod msgpack;
pub mod number;
mod signal;
mod store;
mod time;
mod value;

pub use batch::{Batch, Group, Label, Record, Rejected, Tag, Verdict};
pub use signal::Signal;
pub use store::{Checkpoint, Mark, Store};
pub use time::Time;
pub use value::{Field, Fields, Text, Value};

/// How deep maps and arrays may nest in anything that comes from outside.
pub const MAX_DEPTH: usize = 512;
