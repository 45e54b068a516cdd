use foldhash::HashMap;

use super::scan::{self, WIDTH};
use crate::number::{write_float, write_integer, write_ruby_float};
use crate::{Field, Fields, Store, Text, Value};

/// Writes JSON that is always valid: bytes that are not UTF-8 become U+FFFD, floats that are not finite become
/// `null`, and of duplicate keys only the last is written.
#[derive(Clone, Copy, Debug)]
pub struct Writer {
    /// Whether non-ASCII text is written as `\u` sequences.
    pub escape_unicode: bool,
    /// Whether very large and very small floats are laid out as Ruby does.
    pub ruby_floats: bool,
}

impl Writer {
    pub const ASCII: Writer = Writer { escape_unicode: true, ruby_floats: false };
    pub const UTF8: Writer = Writer { escape_unicode: false, ruby_floats: false };
    pub const RUBY: Writer = Writer { escape_unicode: false, ruby_floats: true };

    #[inline]
    pub fn value(self, out: &mut Vec<u8>, store: &Store, value: Value) {
        match value {
            Value::Str(text) | Value::Bin(text) => self.text(out, store, text),
            Value::Int(number) => write_integer(out, number),
            Value::Uint(number) => write_integer(out, number),
            Value::Float(number) if number.is_finite() && self.ruby_floats => write_ruby_float(out, number),
            Value::Float(number) if number.is_finite() => write_float(out, number),
            Value::Null | Value::Float(_) => out.extend_from_slice(b"null"),
            Value::Bool(true) => out.extend_from_slice(b"true"),
            Value::Bool(false) => out.extend_from_slice(b"false"),
            Value::Ext(_, bytes) => extension(out, store.text(bytes)),
            Value::Array(items) => self.array(out, store, items),
            Value::Map(entries) => self.map(out, store, entries),
        }
    }

    pub fn map(self, out: &mut Vec<u8>, store: &Store, map: Fields) {
        out.push(b'{');
        self.finish_map(out, store, map);
    }

    /// Writes the entries of `map` and the closing brace. `out` ends with the opening brace, or with an entry of
    /// the caller's own and a comma.
    pub fn finish_map(self, out: &mut Vec<u8>, store: &Store, map: Fields) {
        let fields = store.fields(map);
        let last_places = may_have_duplicates(store, fields).then(|| last_places(store, fields));
        for (place, field) in fields.iter().enumerate() {
            if last_places.as_ref().is_none_or(|last| last[store.text(field.key)] == place) {
                self.text(out, store, field.key);
                out.push(b':');
                self.value(out, store, field.value);
                out.push(b',');
            }
        }
        close(out, b'}');
    }

    fn array(self, out: &mut Vec<u8>, store: &Store, items: Fields) {
        out.push(b'[');
        for item in store.fields(items) {
            self.value(out, store, item.value);
            out.push(b',');
        }
        close(out, b']');
    }

    /// Writes any bytes as a string, with its quotes.
    pub fn string(self, out: &mut Vec<u8>, bytes: &[u8]) {
        self.quoted(out, bytes, 0, bytes.len());
    }

    #[inline(always)]
    fn text(self, out: &mut Vec<u8>, store: &Store, text: Text) {
        self.quoted(out, &store.bytes, text.range().start, text.range().end);
    }

    /// Copies whole windows and cuts off the excess, which beats copying an odd length. The bytes after `end` only
    /// fill the last window.
    #[inline(always)]
    fn quoted(self, out: &mut Vec<u8>, bytes: &[u8], mut at: usize, end: usize) {
        out.push(b'"');
        while at < end {
            let window = scan::window(bytes, at);
            let plain = scan::until_special(window).min(end - at);
            let len = out.len();
            out.extend_from_slice(&window);
            out.truncate(len + plain);
            at += plain;
            if plain < WIDTH && at < end {
                at += self.special(out, &bytes[at..end]);
            }
        }
        out.push(b'"');
    }

    /// Writes the start of `rest`, which is not plain ASCII, and tells how many bytes that was.
    fn special(self, out: &mut Vec<u8>, rest: &[u8]) -> usize {
        let letter = match rest[0] {
            same @ (b'"' | b'\\') => same,
            b'\n' => b'n',
            b'\t' => b't',
            b'\r' => b'r',
            0x08 => b'b',
            0x0c => b'f',
            control @ ..0x80 => {
                code_unit(out, control.into());
                return 1;
            }
            _ => return self.non_ascii(out, rest),
        };
        out.extend_from_slice(&[b'\\', letter]);
        1
    }

    fn non_ascii(self, out: &mut Vec<u8>, rest: &[u8]) -> usize {
        let len = rest.iter().position(u8::is_ascii).unwrap_or(rest.len());
        for chunk in rest[..len].utf8_chunks() {
            let replacement = if chunk.invalid().is_empty() { "" } else { "\u{fffd}" };
            for text in [chunk.valid(), replacement] {
                if self.escape_unicode {
                    text.encode_utf16().for_each(|unit| code_unit(out, unit));
                } else {
                    out.extend_from_slice(text.as_bytes());
                }
            }
        }
        len
    }
}

/// Closes a container whose every item was followed by a comma.
#[inline]
fn close(out: &mut Vec<u8>, bracket: u8) {
    match out.last_mut() {
        Some(last @ b',') => *last = bracket,
        _ => out.push(bracket),
    }
}

fn hex_digit(number: u16) -> u8 {
    b"0123456789abcdef"[usize::from(number & 0xf)]
}

#[inline]
fn code_unit(out: &mut Vec<u8>, unit: u16) {
    let [a, b, c, d] = [12, 8, 4, 0].map(|shift| hex_digit(unit >> shift));
    out.extend_from_slice(&[b'\\', b'u', a, b, c, d]);
}

/// Fluent Bit shows an extension as `\xNN` for each byte; here the backslash is escaped, to keep the JSON valid.
fn extension(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    for byte in bytes.iter().map(|&byte| u16::from(byte)) {
        out.extend_from_slice(&[b'\\', b'\\', b'x', hex_digit(byte >> 4), hex_digit(byte)]);
    }
    out.push(b'"');
}

/// Exact for ordinary maps, at the price of a few instructions a key. For wide ones it leaves the answer to
/// [`last_places`], whose time stays linear.
#[inline]
pub fn may_have_duplicates(store: &Store, fields: &[Field]) -> bool {
    const WIDE: usize = 96;
    if fields.len() < 2 || fields.len() > WIDE {
        return fields.len() > WIDE;
    }
    let mut seen = [0u64; 16];
    fields.iter().enumerate().any(|(place, field)| {
        let key = store.text(field.key);
        let sample = match key {
            [] => 0,
            [.., last] => u32::from_le_bytes([key[0], key[key.len() / 2], *last, key.len() as u8]),
        };
        let slot = (sample.wrapping_mul(0x9e37_79b1) >> 22) as usize;
        let (word, bit) = (&mut seen[slot / 64], 1 << (slot % 64));
        let suspect = *word & bit != 0;
        *word |= bit;
        suspect && fields[..place].iter().any(|earlier| store.text(earlier.key) == key)
    })
}

#[cold]
fn last_places<'a>(store: &'a Store, fields: &[Field]) -> HashMap<&'a [u8], usize> {
    fields.iter().enumerate().map(|(place, field)| (store.text(field.key), place)).collect()
}
