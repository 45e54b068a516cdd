//! Records as GELF 1.1 messages: flat JSON, with `_` before every key that GELF doesn't define.

use std::fmt;

use skidway_options::options;
use skidway_record::json::Writer;
use skidway_record::number::write_integer;
use skidway_record::{Fields, Record, Store, Time, Value};

use crate::date::digits;

options! {
    /// The options of every output that writes GELF.
    pub struct GelfOptions {
        /// The field that holds the message. A record without it becomes a dead letter.
        "gelf_short_message_key" => short_message: String = "short_message",
        /// The field that holds a longer text, such as a backtrace.
        "gelf_full_message_key" => full_message: String = "full_message",
        /// The field that names the host or program that the message is from.
        "gelf_host_key" => host: String = "host",
        /// The field that holds the time in seconds. A record without it gets the time of its event.
        "gelf_timestamp_key" => timestamp: String = "timestamp",
        /// The field that holds the level: 0 to 7, or a syslog name from `emerg` to `debug`.
        "gelf_level_key" => level: String = "level",
    }
}

impl GelfOptions {
    pub fn encoder(&self) -> Encoder {
        let keys = [&self.host, &self.short_message, &self.timestamp, &self.level, &self.full_message];
        Encoder::new(keys.map(String::as_str))
    }
}

/// The fields that GELF defines. A key that is named for several of them fills the first.
const STANDARD: [&str; 5] = ["host", "short_message", "timestamp", "level", "full_message"];
const SHORT_MESSAGE: usize = 1;
const TIMESTAMP: usize = 2;
const LEVEL: usize = 3;

/// Each key repeats those above it, so a small record can flatten to a huge message.
const MAX_SIZE: usize = 64 << 20;

/// The number of a syslog severity, from its digit or its name.
pub fn severity(text: &[u8]) -> Option<u8> {
    const NAMES: [&str; 8] = ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"];
    match text {
        [digit @ b'0'..=b'7'] => Some(digit - b'0'),
        _ => NAMES.iter().position(|name| text.eq_ignore_ascii_case(name.as_bytes())).map(|number| number as u8),
    }
}

/// Why a record has no GELF form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The key that was looked for.
    NoShortMessage(String),
    TooLarge,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::NoShortMessage(key) => write!(f, "GELF needs a message in `{key}`; see `gelf_short_message_key`"),
            Error::TooLarge => write!(f, "flattened for GELF, the record is past the limit of {} MiB", MAX_SIZE >> 20),
        }
    }
}

impl std::error::Error for Error {}

#[derive(Clone, Debug)]
pub struct Encoder {
    /// The record's key for each of [`STANDARD`].
    keys: [String; 5],
    tag_key: Option<String>,
    /// The keys above the value at hand, joined.
    path: Vec<u8>,
    /// An array as text, before it is quoted.
    text: Vec<u8>,
    /// The size that the output must not pass.
    limit: usize,
}

impl Encoder {
    /// `keys` are the record's for `host`, `short_message`, `timestamp`, `level` and `full_message`.
    pub fn new(keys: [&str; 5]) -> Encoder {
        Encoder { keys: keys.map(str::to_owned), tag_key: None, path: Vec::new(), text: Vec::new(), limit: 0 }
    }

    /// Sends the tag too, as if it were the record's last field.
    pub fn with_tag_key(self, tag_key: Option<String>) -> Encoder {
        Encoder { tag_key, ..self }
    }

    /// Appends one message, with nothing after it. On failure `out` is as it was.
    pub fn record(&mut self, out: &mut Vec<u8>, tag: &str, store: &Store, record: &Record) -> Result<(), Error> {
        let start = out.len();
        self.limit = start + MAX_SIZE;
        self.message(out, tag, store, record).inspect_err(|_| out.truncate(start))
    }

    fn message(&mut self, out: &mut Vec<u8>, tag: &str, store: &Store, record: &Record) -> Result<(), Error> {
        let mut written = [false; 5];
        out.extend_from_slice(br#"{"version":"1.1""#);
        for field in store.fields(record.body) {
            let key = store.text(field.key);
            match (self.standard(key, written), field.value) {
                (_, Value::Null) => {}
                (Some(index), Value::Map(_)) => self.additional(out, store, STANDARD[index].as_bytes(), field.value)?,
                (Some(index), value) if index != LEVEL || is_level(value) => {
                    written[index] = true;
                    label(out, STANDARD[index].as_bytes());
                    match store.str(value).filter(|_| index == LEVEL).and_then(severity) {
                        Some(number) => write_integer(out, number),
                        None => self.value(out, store, value)?,
                    }
                }
                (_, value) => self.additional(out, store, key, value)?,
            }
        }
        self.tag(out, tag, &mut written);
        if !written[SHORT_MESSAGE] {
            return Err(Error::NoShortMessage(self.keys[SHORT_MESSAGE].clone()));
        }
        if !written[TIMESTAMP] {
            timestamp(out, record.time);
        }
        out.push(b'}');
        Ok(())
    }

    /// The standard field that this key fills, unless it is filled already.
    fn standard(&self, key: &[u8], written: [bool; 5]) -> Option<usize> {
        self.keys.iter().position(|name| name.as_bytes() == key).filter(|&index| !written[index])
    }

    fn tag(&mut self, out: &mut Vec<u8>, tag: &str, written: &mut [bool; 5]) {
        let Some(key) = &self.tag_key else { return };
        self.path.clear();
        match self.standard(key.as_bytes(), *written) {
            Some(index) => {
                written[index] = true;
                self.path.extend_from_slice(STANDARD[index].as_bytes());
            }
            None => extend_path(&mut self.path, key.as_bytes()),
        }
        label(out, &self.path);
        Writer::ASCII.string(out, tag.as_bytes());
    }

    fn additional(&mut self, out: &mut Vec<u8>, store: &Store, key: &[u8], value: Value) -> Result<(), Error> {
        self.path.clear();
        // Servers discard `_id`.
        let is_reserved = key == b"id" && value.as_map().is_none();
        self.flatten(out, store, if is_reserved { b"id_" } else { key }, value)
    }

    fn flatten(&mut self, out: &mut Vec<u8>, store: &Store, key: &[u8], value: Value) -> Result<(), Error> {
        let above = self.path.len();
        extend_path(&mut self.path, key);
        if let Value::Map(map) = value {
            for field in store.fields(map) {
                self.flatten(out, store, store.text(field.key), field.value)?;
            }
        } else {
            label(out, &self.path);
            self.value(out, store, value)?;
        }
        self.path.truncate(above);
        if out.len() > self.limit { Err(Error::TooLarge) } else { Ok(()) }
    }

    /// GELF has strings and numbers only.
    fn value(&mut self, out: &mut Vec<u8>, store: &Store, value: Value) -> Result<(), Error> {
        match value {
            Value::Str(text) | Value::Bin(text) => Writer::ASCII.string(out, store.text(text)),
            Value::Null | Value::Int(_) | Value::Uint(_) | Value::Float(_) => Writer::ASCII.value(out, store, value),
            Value::Bool(_) | Value::Ext(..) | Value::Array(_) | Value::Map(_) => {
                self.text.clear();
                self.as_text(store, value)?;
                Writer::ASCII.string(out, &self.text);
            }
        }
        Ok(())
    }

    /// An array reads `1, two, key=3 other_nested=4`.
    fn as_text(&mut self, store: &Store, value: Value) -> Result<(), Error> {
        match value {
            Value::Str(text) | Value::Bin(text) => self.text.extend_from_slice(store.text(text)),
            Value::Ext(_, text) => self.text.extend(store.text(text).iter().flat_map(|&byte| hex_escape(byte))),
            Value::Map(map) => self.pairs(store, map, self.path.len(), self.text.len())?,
            Value::Array(items) => {
                for (index, item) in store.fields(items).iter().enumerate() {
                    self.text.extend_from_slice(if index > 0 { b", " } else { b"" });
                    self.as_text(store, item.value)?;
                }
            }
            _ => Writer::ASCII.value(&mut self.text, store, value),
        }
        if self.text.len() > MAX_SIZE { Err(Error::TooLarge) } else { Ok(()) }
    }

    /// `path_start` and `text_start` are where the outermost map of this item begins.
    fn pairs(&mut self, store: &Store, map: Fields, path_start: usize, text_start: usize) -> Result<(), Error> {
        let above = self.path.len();
        for field in store.fields(map) {
            extend_path(&mut self.path, store.text(field.key));
            if let Value::Map(inner) = field.value {
                self.pairs(store, inner, path_start, text_start)?;
            } else {
                self.text.extend((self.text.len() > text_start).then_some(b' '));
                self.text.extend_from_slice(&self.path[path_start + 1..]);
                self.text.push(b'=');
                self.as_text(store, field.value)?;
            }
            self.path.truncate(above);
        }
        Ok(())
    }
}

fn is_level(value: Value) -> bool {
    matches!(value, Value::Int(0..) | Value::Uint(_) | Value::Str(_))
}

fn extend_path(path: &mut Vec<u8>, key: &[u8]) {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-');
    path.push(b'_');
    path.extend(key.iter().map(|&byte| if is_allowed(byte) { byte } else { b'_' }));
}

fn label(out: &mut Vec<u8>, name: &[u8]) {
    out.extend_from_slice(b", \"");
    out.extend_from_slice(name);
    out.extend_from_slice(b"\":");
}

fn hex_escape(byte: u8) -> [u8; 4] {
    let digit = |half: u8| b"0123456789abcdef"[usize::from(half)];
    [b'\\', b'x', digit(byte >> 4), digit(byte & 15)]
}

fn timestamp(out: &mut Vec<u8>, time: Time) {
    let millis = i128::from(time.seconds()) * 1000 + i128::from(time.nanos() / 1_000_000);
    label(out, b"timestamp");
    out.extend((millis < 0).then_some(b'-'));
    write_integer(out, millis.unsigned_abs() / 1000);
    out.push(b'.');
    out.extend_from_slice(&digits::<3>((millis.unsigned_abs() % 1000) as u32));
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::batch;

    use super::*;

    /// The message without its version and closing brace.
    fn encode(mut encoder: Encoder, object: &str) -> Result<String, Error> {
        let (batch, mut out) = (batch(&[object]), Vec::new());
        encoder.record(&mut out, "app", &batch.store, &batch.records[0]).inspect_err(|_| assert!(out.is_empty()))?;
        Ok(String::from_utf8(out[r#"{"version":"1.1", "#.len()..out.len() - 1].to_vec()).unwrap())
    }

    #[track_caller]
    fn check(fields: &str, expected: &str) {
        let message = encode(Encoder::new(STANDARD), &format!(r#"{{"short_message":"m",{fields}}}"#)).unwrap();
        assert_eq!(message, format!(r#""short_message":"m", {expected}, "timestamp":1709287200.250"#));
    }

    #[test]
    fn nested_values_are_flattened() {
        check(r#""a b":{"c\"":{"d":null},"e":0.1},"f":null"#, r#""_a_b_c__d":null, "_a_b_e":0.1"#);
        check(r#""a":[1,["\n",true],{"b":2,"c":{"d":[{"e":3}]}}]"#, r#""_a":"1, \n, true, b=2 c_d=e=3""#);
    }

    #[test]
    fn what_gelf_has_no_place_for_becomes_an_additional_field() {
        check(r#""id":7,"level":1.5,"short_message":"again""#, r#""_id_":7, "_level":1.5, "_short_message":"again""#);
    }

    #[test]
    fn levels_become_numbers_where_they_can() {
        check(r#""level":"WARNING""#, r#""level":4"#);
        check(r#""level":"7""#, r#""level":7"#);
        check(r#""level":"fatal""#, r#""level":"fatal""#);
    }

    #[test]
    fn the_tag_may_fill_a_standard_field() {
        let encoder = Encoder::new(STANDARD).with_tag_key(Some("host".into()));
        let message = encode(encoder, r#"{"short_message":"m","timestamp":1}"#);
        assert_eq!(message.unwrap(), r#""short_message":"m", "timestamp":1, "host":"app""#);
    }

    #[test]
    fn a_record_needs_a_message_and_a_bounded_size() {
        let missing = Err(Error::NoShortMessage("short_message".into()));
        assert_eq!(encode(Encoder::new(STANDARD), r#"{"short_message":null}"#), missing);
        let wide = format!(r#"{{"{}":{{{}"z":1}}}}"#, "k".repeat(1 << 20), r#""a":1,"#.repeat(100));
        assert_eq!(encode(Encoder::new(STANDARD), &wide), Err(Error::TooLarge));
    }
}
