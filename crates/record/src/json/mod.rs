//! JSON, read into a [`Store`] without copying, and written from one.

mod duplicates;
mod escape;
mod numbers;
mod read;
#[cfg(test)]
mod tests;
mod unescape;
mod vectors;
mod write;

pub use duplicates::may_have_duplicates;
pub use read::{Error, MAX_VALUES, parse, parse_keeping_digits, parse_prefix, parse_prefix_keeping_digits};
pub(crate) use vectors::WIDTH as WINDOW_SIZE;
pub use write::{Writer, prepare_shared};

use crate::{Store, Value};

/// A value as JSON, for messages and tests.
pub fn to_string(store: &Store, value: Value) -> String {
    let mut out = Vec::new();
    Writer::UTF8.value(&mut out, store, value);
    String::from_utf8(out).expect("the writer replaces bytes that are not UTF-8")
}
