use std::ops::Range;

use super::duplicates::{WIDE, last_of_each, superseded};
use super::escape::{self, hex_digit};
use super::vectors::{Vectors, WIDTH, first_lanes, window_at, with_best};
use crate::cursor::Cursor;
use crate::number::{short_integer, write_float, write_integer, write_ruby_float};
use crate::{Field, Fields, Store, Value};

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

    pub fn value(self, out: &mut Vec<u8>, store: &Store, value: Value) {
        with_best!(vectors => Pen { writer: self, vectors }.value(out, store, value));
    }

    pub fn map(self, out: &mut Vec<u8>, store: &Store, map: Fields) {
        out.push(b'{');
        self.finish_map(out, store, map);
    }

    /// Writes the entries of `map` and the closing brace. `out` ends with the opening brace, or with an entry of
    /// the caller's own and a comma.
    pub fn finish_map(self, out: &mut Vec<u8>, store: &Store, map: Fields) {
        with_best!(vectors => Pen { writer: self, vectors }.finish_map(out, store, map));
    }

    /// Writes any bytes as a string, with its quotes.
    pub fn string(self, out: &mut Vec<u8>, bytes: &[u8]) {
        with_best!(vectors => Pen { writer: self, vectors }.string(out, bytes, 0..bytes.len()));
    }
}

/// Writes a nested map that many records share once, ahead of time, if every writer would write it alike.
pub fn prepare_shared(store: &mut Store, map: Fields) {
    /// Every nested map is looked for among them.
    const MOST: usize = 8;
    if store.encoded.len() == MOST {
        return;
    }
    let [mut ascii, mut ruby] = Default::default();
    Writer::ASCII.map(&mut ascii, store, map);
    Writer::RUBY.map(&mut ruby, store, map);
    if ascii == ruby {
        let json = store.add_text(ascii);
        store.encoded.push((map, json));
    }
}

/// A writer with its instructions.
#[derive(Clone, Copy)]
pub(super) struct Pen<V> {
    pub writer: Writer,
    pub vectors: V,
}

impl<V: Vectors> Pen<V> {
    pub fn value(self, out: &mut Vec<u8>, store: &Store, value: Value) {
        match value {
            Value::Str(text) | Value::Bin(text) => self.string(out, &store.bytes, text.range()),
            Value::Int(number) => write_integer(out, number),
            Value::Uint(number) => write_integer(out, number),
            Value::Float(number) if number.is_finite() && self.writer.ruby_floats => write_ruby_float(out, number),
            Value::Float(number) if number.is_finite() => write_float(out, number),
            Value::Null | Value::Float(_) => out.extend_from_slice(b"null"),
            Value::Bool(true) => out.extend_from_slice(b"true"),
            Value::Bool(false) => out.extend_from_slice(b"false"),
            Value::Ext(_, bytes) => extension(out, store.text(bytes)),
            Value::Array(items) => {
                out.push(b'[');
                self.fields::<false>(out, store, store.fields(items));
                close(out, b']');
            }
            Value::Map(entries) => match store.encoded.iter().find(|(map, _)| map.range() == entries.range()) {
                Some(&(_, json)) => out.extend_from_slice(store.text(json)),
                None => {
                    out.push(b'{');
                    self.finish_map(out, store, entries);
                }
            },
        }
    }

    #[inline(always)]
    fn finish_map(self, out: &mut Vec<u8>, store: &Store, map: Fields) {
        let mut fields = store.fields(map);
        if fields.len() > WIDE {
            self.fields::<true>(out, store, &last_of_each(store, fields));
        } else {
            let mut left_out = if fields.len() > 1 { superseded(store, fields) } else { 0 };
            while left_out != 0 {
                let place = left_out.trailing_zeros() as usize;
                self.fields::<true>(out, store, &fields[..place]);
                (fields, left_out) = (&fields[place + 1..], left_out >> place >> 1);
            }
            self.fields::<true>(out, store, fields);
        }
        close(out, b'}');
    }

    /// Each is followed by a comma.
    fn fields<const HAS_KEYS: bool>(self, out: &mut Vec<u8>, store: &Store, fields: &[Field]) {
        self.vectors.run(
            #[inline(always)]
            || {
                let (mut out, bytes) = (Cursor::new(out), &store.bytes[..]);
                for field in fields {
                    if HAS_KEYS {
                        self.string_and(b':', &mut out, bytes, field.key.range());
                    }
                    match field.value {
                        Value::Str(text) => self.string_and(b',', &mut out, bytes, text.range()),
                        Value::Int(number @ 0..100_000_000) => {
                            let (count, digits) = short_integer(number as u32);
                            out.put_first(count, digits);
                            out.put([b',']);
                        }
                        value => {
                            out.lend(|out| self.value(out, store, value));
                            out.put([b',']);
                        }
                    }
                }
            },
        );
    }

    /// Most strings are short and plain: one look and one copy.
    #[inline(always)]
    fn string_and(self, next: u8, out: &mut Cursor<'_>, bytes: &[u8], range: Range<usize>) {
        let (vectors, length) = (self.vectors, range.end - range.start);
        if length <= WIDTH
            && let Some(window) = window_at(bytes, range.start)
            && let lanes = vectors.load(window)
            && let special = vectors.or(vectors.quotes_and_backslashes(lanes), vectors.unprintable(lanes))
            && vectors.bits(special) & first_lanes(length) == 0
        {
            out.put_between(b'"', (length, vectors.store(lanes)), [b'"', next]);
        } else {
            out.put([b'"']);
            out.lend(|out| self.escaped(out, bytes, range));
            out.put([b'"', next]);
        }
    }

    fn string(self, out: &mut Vec<u8>, bytes: &[u8], range: Range<usize>) {
        out.push(b'"');
        // A short text that stands alone has no whole window.
        let is_plain = |&byte: &u8| (b' '..0x7f).contains(&byte) & (byte != b'"') & (byte != b'\\');
        if bytes.len() < WIDTH && bytes.iter().fold(true, |are_plain, byte| are_plain & is_plain(byte)) {
            out.extend_from_slice(&bytes[range]);
        } else {
            self.escaped(out, bytes, range);
        }
        out.push(b'"');
    }

    #[inline(never)]
    fn escaped(self, out: &mut Vec<u8>, bytes: &[u8], range: Range<usize>) {
        self.vectors.run(
            #[inline(always)]
            || escape::write(self.vectors, out, bytes, range, self.writer.escape_unicode),
        );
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

/// Fluent Bit shows an extension as `\xNN` for each byte; here the backslash is escaped, to keep the JSON valid.
#[cold]
fn extension(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    for byte in bytes.iter().map(|&byte| u16::from(byte)) {
        out.extend_from_slice(&[b'\\', b'\\', b'x', hex_digit(byte >> 4), hex_digit(byte)]);
    }
    out.push(b'"');
}
