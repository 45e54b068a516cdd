//! OTLP/JSON: protobuf's JSON form, with ids in hexadecimal and enums as numbers.

mod read;
mod write;

pub use read::{EmptyLists, to_protobuf};
pub use write::from_protobuf;
