//! OpenTelemetry's messages, read and written as protobuf, JSON and text.
//!
//! No message is built as a tree. A [`Message`] is a view of protobuf bytes, a [`Writer`] appends fields to a buffer,
//! and [`schema`] has the numbers of the fields for both.

mod check;
pub mod json;
pub mod metrics;
pub mod schema;
#[cfg(test)]
mod tests;
pub mod text;
pub mod values;
mod wire;

use skidway_record::json::MAX_VALUES;
use skidway_record::{MAX_DEPTH, Signal};

pub use self::schema::Schema;
pub use self::wire::{Message, Open, Reader, Wire, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not protobuf, or is cut short")]
    Malformed,
    #[error("it has a bad value for `{0}`")]
    BadField(&'static str),
    #[error("it is not an object with `{0}`")]
    NoRequest(&'static str),
    #[error("its messages are nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("it holds more than the limit of {MAX_VALUES} messages")]
    TooManyValues,
    #[error(transparent)]
    Json(#[from] skidway_record::json::Error),
}

/// The export request of a signal.
pub fn request_schema(signal: Signal) -> &'static Schema {
    match signal {
        Signal::Logs => &schema::logs_request::SCHEMA,
        Signal::Metrics => &schema::metrics_request::SCHEMA,
        Signal::Traces => &schema::traces_request::SCHEMA,
    }
}

/// Fills `id`, if the text has two hexadecimal digits for each of its bytes.
pub fn id_from_hex<'a>(text: &[u8], id: &'a mut [u8]) -> Option<&'a [u8]> {
    let digit = |at: usize| char::from(text[at]).to_digit(16);
    if text.len() != 2 * id.len() {
        return None;
    }
    for (at, byte) in id.iter_mut().enumerate() {
        *byte = (digit(2 * at)? << 4 | digit(2 * at + 1)?) as u8;
    }
    Some(id)
}

fn write_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}
