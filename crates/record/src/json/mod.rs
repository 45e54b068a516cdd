//! JSON, read into a [`Store`] without copying, and written from one.

mod read;
mod scan;
mod write;

pub use read::{Error, MAX_VALUES, parse, parse_keeping_digits, parse_prefix, parse_prefix_keeping_digits};
pub use write::{Writer, may_have_duplicates};

use crate::{Store, Value};

/// A value as JSON, for messages and tests.
pub fn to_string(store: &Store, value: Value) -> String {
    let mut out = Vec::new();
    Writer::UTF8.value(&mut out, store, value);
    String::from_utf8(out).expect("the writer replaces bytes that are not UTF-8")
}
