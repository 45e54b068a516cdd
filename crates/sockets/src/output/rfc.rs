//! Records as the syslog messages of RFC 5424 and RFC 3164.

use std::io::Write;

use jiff::Timestamp;
use jiff::tz::Offset;
use memchr::memchr2;
use skidway_formats::gelf::severity;
use skidway_options::choice;
use skidway_plugin::{Level, Log};
use skidway_record::json::Writer;
use skidway_record::number::write_integer;
use skidway_record::{Batch, Fields, Record, Store, Time, Value};

use super::Encode;

choice! {
    pub enum Rfc { Ietf = "rfc5424", Bsd = "rfc3164" }
}

/// A part of the header: from a field of the record, else fixed.
#[derive(Clone, Debug)]
pub struct Source<T> {
    pub key: Option<String>,
    pub preset: T,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub rfc: Rfc,
    pub severity: Source<u8>,
    pub facility: Source<u8>,
    /// The host, the application, the process and the kind of message.
    pub names: [Source<String>; 4],
    pub structured_keys: Vec<String>,
    pub allows_long_ids: bool,
    pub message_key: Option<String>,
    /// Whether text that starts with a priority is taken for a whole message.
    pub relays_text: bool,
    pub max_size: Option<usize>,
    /// Whether a line feed ends each message, so that none may stand inside.
    pub is_stream: bool,
}

/// The most bytes that RFC 5424 allows in each of [`Layout::names`], and in a name of structured data.
const NAME_LIMITS: [usize; 4] = [255, 48, 128, 32];
const ID_LIMIT: usize = 32;

const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp",
    "security", "console", "15", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
];

#[derive(Clone)]
pub struct Encoder {
    layout: Layout,
    log: Log,
    /// A value that is no string, as text.
    scratch: Vec<u8>,
    /// The second of the last record, and its text.
    second: Option<i64>,
    second_text: Vec<u8>,
}

impl Encode for Encoder {
    fn record(&mut self, out: &mut Vec<u8>, batch: &Batch, record: &Record) -> Result<(), String> {
        let (store, start) = (&batch.store, out.len());
        let message = field(store, record.body, &self.layout.message_key);
        let is_whole = message.is_some_and(|message| self.is_whole_message(store, message));
        if !is_whole {
            self.header(out, store, record)?;
        }
        let header_end = out.len();
        if let Some(message) = message {
            if !is_whole && self.layout.rfc == Rfc::Ietf {
                out.extend_from_slice(" \u{feff}".as_bytes());
            }
            let text = as_text(store, message, &mut self.scratch);
            let is_stream = self.layout.is_stream;
            write_text(out, text.strip_suffix(b"\n").filter(|_| is_stream).unwrap_or(text), is_stream);
        }
        self.cut(out, start, header_end)?;
        out.extend(self.layout.is_stream.then_some(b'\n'));
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn Encode> {
        Box::new(self.clone())
    }
}

impl Encoder {
    pub fn new(layout: Layout, log: Log) -> Encoder {
        Encoder { layout, log, scratch: Vec::new(), second: None, second_text: Vec::new() }
    }

    /// The syslog input keeps a raw message as binary, which a line that some program logged never is.
    fn is_whole_message(&self, store: &Store, message: Value) -> bool {
        match message {
            Value::Bin(text) => store.text(text).starts_with(b"<"),
            Value::Str(text) => self.layout.relays_text && store.text(text).starts_with(b"<"),
            _ => false,
        }
    }

    fn header(&mut self, out: &mut Vec<u8>, store: &Store, record: &Record) -> Result<(), String> {
        out.push(b'<');
        write_integer(out, self.priority(store, record.body));
        out.push(b'>');
        self.time(out, record.time)?;
        match self.layout.rfc {
            Rfc::Ietf => self.ietf_names(out, store, record.body),
            Rfc::Bsd => self.bsd_names(out, store, record.body),
        }
        Ok(())
    }

    fn priority(&mut self, store: &Store, body: Fields) -> u8 {
        let mut number = |source: &Source<u8>, what: &str, read: fn(&[u8]) -> Option<u8>| {
            let Some(value) = field(store, body, &source.key) else { return source.preset };
            read(as_text(store, value, &mut self.scratch)).unwrap_or_else(|| {
                self.log.sparingly(Level::Warn, format_args!("a record's {what} is not syslog's; the preset is used"));
                source.preset
            })
        };
        number(&self.layout.facility, "facility", facility) * 8 + number(&self.layout.severity, "severity", severity)
    }

    /// With the version before it, and a blank after it.
    fn time(&mut self, out: &mut Vec<u8>, time: Time) -> Result<(), String> {
        if self.second != Some(time.seconds()) {
            let second = Timestamp::from_second(time.seconds()).map_err(|_| "the record's time has no date")?;
            let format = if self.layout.rfc == Rfc::Ietf { "1 %Y-%m-%dT%H:%M:%S." } else { "%b %e %H:%M:%S" };
            self.second_text.clear();
            _ = write!(self.second_text, "{}", Offset::UTC.to_datetime(second).strftime(format));
            self.second = Some(time.seconds());
        }
        out.extend_from_slice(&self.second_text);
        if self.layout.rfc == Rfc::Ietf {
            let micros = time.nanos() / 1000;
            out.extend([100_000, 10_000, 1000, 100, 10, 1].map(|unit| b'0' + (micros / unit % 10) as u8));
            out.push(b'Z');
        }
        out.push(b' ');
        Ok(())
    }

    fn ietf_names(&mut self, out: &mut Vec<u8>, store: &Store, body: Fields) {
        for (source, limit) in self.layout.names.iter().zip(NAME_LIMITS) {
            let name = source.text(store, body, &mut self.scratch);
            write_word(out, if name.is_empty() { b"-" } else { &name[..char_boundary(name, limit)] });
            out.push(b' ');
        }
        let start = out.len();
        if !self.layout.structured_keys.is_empty() {
            for field in store.fields(body) {
                let id = store.text(field.key);
                if let Value::Map(parameters) = field.value
                    && self.layout.structured_keys.iter().any(|key| key.as_bytes() == id)
                {
                    self.element(out, store, id, parameters);
                }
            }
        }
        out.extend((out.len() == start).then_some(b'-'));
    }

    /// `[id name="value"]`
    fn element(&mut self, out: &mut Vec<u8>, store: &Store, id: &[u8], parameters: Fields) {
        let limit = if self.layout.allows_long_ids { usize::MAX } else { ID_LIMIT };
        out.push(b'[');
        write_id(out, id, limit);
        for parameter in store.fields(parameters).iter().filter(|field| !matches!(field.value, Value::Null)) {
            out.push(b' ');
            write_id(out, store.text(parameter.key), limit);
            out.extend_from_slice(b"=\"");
            let mut rest = as_text(store, parameter.value, &mut self.scratch);
            while let Some(at) = memchr::memchr3(b'"', b'\\', b']', rest) {
                write_text(out, &rest[..at], self.layout.is_stream);
                out.extend_from_slice(&[b'\\', rest[at]]);
                rest = &rest[at + 1..];
            }
            write_text(out, rest, self.layout.is_stream);
            out.push(b'"');
        }
        out.push(b']');
    }

    /// `host application[process]: `, as far as they are known.
    fn bsd_names(&mut self, out: &mut Vec<u8>, store: &Store, body: Fields) {
        let [host, application, process, _] = &self.layout.names;
        let mut write = |out: &mut Vec<u8>, source: &Source<String>, before: &[u8], after: &[u8]| {
            let name = source.text(store, body, &mut self.scratch);
            if !name.is_empty() {
                [before, name].into_iter().for_each(|part| write_word(out, part));
                out.extend_from_slice(after);
            }
            !name.is_empty()
        };
        write(out, host, b"", b" ");
        if write(out, application, b"", b"") {
            write(out, process, b"[", b"]");
            out.extend_from_slice(b": ");
        }
    }

    /// Keeps the message that begins at `start` within the configured size.
    fn cut(&self, out: &mut Vec<u8>, start: usize, header_end: usize) -> Result<(), String> {
        let Some(max_size) = self.layout.max_size.filter(|&max_size| out.len() - start > max_size) else {
            return Ok(());
        };
        if header_end - start > max_size {
            return Err(format!("the header and structured data alone are past `syslog_maxsize`, {max_size} bytes"));
        }
        self.log.sparingly(Level::Warn, format_args!("a message was cut to `syslog_maxsize`, {max_size} bytes"));
        out.truncate(char_boundary(out, start + max_size).max(header_end));
        Ok(())
    }
}

impl Source<String> {
    fn text<'a>(&'a self, store: &'a Store, body: Fields, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let value = field(store, body, &self.key).filter(|value| !matches!(value, Value::Map(_) | Value::Array(_)));
        value.map_or(self.preset.as_bytes(), |value| as_text(store, value, scratch))
    }
}

fn field(store: &Store, body: Fields, key: &Option<String>) -> Option<Value> {
    store.get(body, key.as_ref()?.as_bytes()).filter(|value| !matches!(value, Value::Null))
}

fn as_text<'a>(store: &'a Store, value: Value, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    if let Value::Str(text) | Value::Bin(text) = value {
        return store.text(text);
    }
    scratch.clear();
    Writer::UTF8.value(scratch, store, value);
    scratch
}

fn facility(text: &[u8]) -> Option<u8> {
    let number = match *text {
        [ones @ b'0'..=b'9'] => usize::from(ones - b'0'),
        [tens @ b'0'..=b'2', ones @ b'0'..=b'9'] => usize::from((tens - b'0') * 10 + ones - b'0'),
        _ => FACILITIES.iter().position(|name| text.eq_ignore_ascii_case(name.as_bytes()))?,
    };
    (number < FACILITIES.len()).then_some(number as u8)
}

/// The greatest length up to `limit` that doesn't split a UTF-8 character.
fn char_boundary(bytes: &[u8], limit: usize) -> usize {
    let starts_character = |&at: &usize| bytes.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    (limit.saturating_sub(3)..=limit).rfind(starts_character).unwrap_or(limit).min(bytes.len())
}

/// A blank would shift every later field of the header.
fn write_word(out: &mut Vec<u8>, word: &[u8]) {
    out.extend(word.iter().map(|&byte| if byte == b' ' || byte.is_ascii_control() { b'_' } else { byte }));
}

fn write_id(out: &mut Vec<u8>, id: &[u8], limit: usize) {
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'=' | b']' | b'"');
    out.extend(id.iter().take(limit).map(|&byte| if is_allowed(byte) { byte } else { b'_' }));
    out.extend(id.is_empty().then_some(b'_'));
}

/// On a stream, the bytes that receivers take for the end of a message are written as rsyslog writes them.
fn write_text(out: &mut Vec<u8>, mut text: &[u8], is_stream: bool) {
    while is_stream && let Some(at) = memchr2(b'\n', 0, text) {
        out.extend_from_slice(&text[..at]);
        out.extend_from_slice(if text[at] == 0 { b"#000" } else { b"#012" });
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}
