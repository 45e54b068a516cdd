use std::ops::Range;

use super::vectors::{Vectors, WIDTH, load_at, with_best};
use super::{numbers, unescape};
use crate::store::Table;
use crate::{Field, Fields, MAX_DEPTH, Store, Text, Value};

/// How many values one text may hold. A value of two bytes takes some dozens once it is read.
pub const MAX_VALUES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the JSON ends too early")]
    Incomplete,
    /// Holds the offset of the first byte that doesn't fit.
    #[error("invalid JSON at byte {}", .0 + 1)]
    Invalid(usize),
    #[error("the JSON is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the JSON holds more than the limit of {MAX_VALUES} values")]
    TooManyValues,
}

/// Parses `text`, which holds one value and nothing but blanks around it.
///
/// Strings may hold raw control characters and bytes that are not UTF-8, as real logs do. On failure the store is
/// as it was.
#[inline]
pub fn parse(store: &mut Store, text: Text) -> Result<Value, Error> {
    read(store, text, true, false).map(|(value, _)| value)
}

/// Parses the first value of `text`, and tells how many bytes it took with the blanks around it.
#[inline]
pub fn parse_prefix(store: &mut Store, text: Text) -> Result<(Value, usize), Error> {
    read(store, text, false, false)
}

/// As [`parse`], but an integer beyond 64 bits is the text of its digits, not the nearest float.
#[inline]
pub fn parse_keeping_digits(store: &mut Store, text: Text) -> Result<Value, Error> {
    read(store, text, true, true).map(|(value, _)| value)
}

/// As [`parse_prefix`], with the integers of [`parse_keeping_digits`].
#[inline]
pub fn parse_prefix_keeping_digits(store: &mut Store, text: Text) -> Result<(Value, usize), Error> {
    read(store, text, false, true)
}

fn read(store: &mut Store, text: Text, whole: bool, keeps_digits: bool) -> Result<(Value, usize), Error> {
    with_best!(vectors => read_with(vectors, store, text, whole, keeps_digits))
}

pub(super) fn read_with<V: Vectors>(
    vectors: V,
    store: &mut Store,
    text: Text,
    whole: bool,
    keeps_digits: bool,
) -> Result<(Value, usize), Error> {
    let Range { start, end } = text.range();
    let (table_len, mark) = (store.table.fields.len(), store.table.begin());
    store.scratch.clear();
    let mut reader = Reader {
        vectors,
        padded: &store.bytes,
        bytes: &store.bytes[..end],
        keeps_digits,
        depth: 0,
        most_open: store.table.open.len() + MAX_VALUES,
        limit: None,
        table: &mut store.table,
        unescaped: &mut store.scratch,
    };
    let after = reader.value(Text::EMPTY, start).map(|at| reader.skip_blanks(at));
    match after.and_then(|at| if whole && at < end { Err(at) } else { Ok(at) }) {
        Ok(at) => {
            if !store.scratch.is_empty() {
                store.bytes.extend_from_slice(&store.scratch);
            }
            Ok((store.table.open.pop().expect("a value was read").value, at - start))
        }
        Err(at) => {
            let error =
                reader.limit.unwrap_or_else(|| if at >= end { Error::Incomplete } else { Error::Invalid(at - start) });
            store.table.roll_back(table_len, mark);
            Err(error)
        }
    }
}

/// The position after what was read, or else that of the fault.
type Onward = Result<usize, usize>;

/// Positions go from call to call, not through this, so that they stay in registers.
struct Reader<'a, V> {
    vectors: V,
    /// All of the store's bytes, so that a scan may look past the end of the text.
    padded: &'a [u8],
    bytes: &'a [u8],
    keeps_digits: bool,
    depth: usize,
    /// How many open fields the table may have, with the values that are still allowed.
    most_open: usize,
    /// The one that stopped the reading, if any.
    limit: Option<Error>,
    table: &'a mut Table,
    /// Strings that had escapes. They join the store right after `padded`.
    unescaped: &'a mut Vec<u8>,
}

impl<V: Vectors> Reader<'_, V> {
    #[inline(always)]
    fn skip_blanks(&self, mut at: usize) -> usize {
        while self.bytes.get(at).is_some_and(|&byte| byte <= b' ' && matches!(byte, b' ' | b'\t' | b'\n' | b'\r')) {
            at += 1;
        }
        at
    }

    /// Passes this byte, if it is the next but for blanks.
    #[inline(always)]
    fn expect(&self, byte: u8, at: usize) -> Onward {
        let at = if self.bytes.get(at) == Some(&byte) { return Ok(at + 1) } else { self.skip_blanks(at) };
        if self.bytes.get(at) == Some(&byte) { Ok(at + 1) } else { Err(at) }
    }

    #[inline(always)]
    fn push(&mut self, key: Text, value: Value) {
        self.table.open.push(Field { key, value });
    }

    /// Reads a value, and adds it to the open fields.
    #[inline(always)]
    fn value(&mut self, key: Text, at: usize) -> Onward {
        let at = self.skip_blanks(at);
        match self.bytes.get(at).ok_or(at)? {
            b'"' => self.string(key, at + 1),
            b'{' => self.container::<true>(key, at + 1),
            b'[' => self.container::<false>(key, at + 1),
            b't' => self.word(key, at, b"true", Value::Bool(true)),
            b'f' => self.word(key, at, b"false", Value::Bool(false)),
            b'n' => self.word(key, at, b"null", Value::Null),
            _ => self.number(key, at),
        }
    }

    #[inline(never)]
    fn number(&mut self, key: Text, at: usize) -> Onward {
        numbers::read(
            self.bytes,
            at,
            self.keeps_digits,
            #[inline(always)]
            |number| self.push(key, number),
        )
    }

    #[inline(never)]
    fn word(&mut self, key: Text, at: usize, word: &[u8], value: Value) -> Onward {
        let same = self.bytes[at..].iter().zip(word).take_while(|(a, b)| a == b).count();
        self.push(key, value);
        if same == word.len() { Ok(at + same) } else { Err(at + same) }
    }

    /// Reads on from after the opening quote.
    fn string(&mut self, key: Text, start: usize) -> Onward {
        let vectors = self.vectors;
        vectors.run(
            #[inline(always)]
            move || {
                let mut at = start;
                while at < self.bytes.len() {
                    let marks = vectors.bits(vectors.quotes_and_backslashes(load_at(vectors, self.padded, at)));
                    at += marks.trailing_zeros() as usize;
                    if marks != 0 {
                        break;
                    }
                }
                if *self.bytes.get(at).ok_or(at)? != b'"' {
                    return self.escaped_string(key, start);
                }
                self.push(key, Value::Str(Text::at(start..at)));
                Ok(at + 1)
            },
        )
    }

    #[inline(never)]
    fn escaped_string(&mut self, key: Text, start: usize) -> Onward {
        let first = self.padded.len() + self.unescaped.len();
        let after = self.vectors.run(
            #[inline(always)]
            || unescape::string(self.vectors, self.unescaped, self.padded, start, self.bytes.len()),
        )?;
        self.push(key, Value::Str(Text::at(first..self.padded.len() + self.unescaped.len())));
        Ok(after)
    }

    /// Reads on from after the opening bracket.
    #[inline(never)]
    fn container<const IS_MAP: bool>(&mut self, key: Text, at: usize) -> Onward {
        if self.depth == MAX_DEPTH {
            return self.stop(Error::TooDeep);
        }
        let (close, mut fields) = (if IS_MAP { b'}' } else { b']' }, Fields::EMPTY);
        let after = self.expect(close, at).or_else(|at| {
            let mark = self.table.begin();
            self.depth += 1;
            let after = self.fields::<IS_MAP>(at).and_then(|at| self.expect(close, at))?;
            self.depth -= 1;
            fields = self.table.finish(mark);
            self.most_open -= fields.len();
            Onward::Ok(after)
        })?;
        self.push(key, if IS_MAP { Value::Map(fields) } else { Value::Array(fields) });
        Ok(after)
    }

    /// Reads up to where no comma follows.
    #[inline(always)]
    fn fields<const IS_MAP: bool>(&mut self, mut at: usize) -> Onward {
        self.vectors.run(
            #[inline(always)]
            move || {
                loop {
                    at = if IS_MAP { self.entry(at)? } else { self.value(Text::EMPTY, at)? };
                    if self.table.open.len() > self.most_open {
                        return self.stop(Error::TooManyValues);
                    }
                    match self.expect(b',', at) {
                        Ok(next) => at = next,
                        Err(next) => return Ok(next),
                    }
                }
            },
        )
    }

    /// One look at 64 bytes finds the ends of most keys, and of most strings that follow them.
    #[inline(always)]
    fn entry(&mut self, at: usize) -> Onward {
        let (vectors, start) = (self.vectors, self.expect(b'"', at)?);
        let Some(ahead) = self.padded[start..].first_chunk::<{ 2 * WIDTH + 4 }>() else { return self.any_entry(start) };
        let low = vectors.bits(vectors.quotes_and_backslashes(load_at(vectors, ahead, 0)));
        let high = vectors.bits(vectors.quotes_and_backslashes(load_at(vectors, ahead, WIDTH)));
        let marks = u64::from(low) | u64::from(high) << WIDTH;
        let key_end = marks.trailing_zeros() as usize;
        if ahead[key_end..key_end + 2] != *b"\":" || start + key_end + 2 > self.bytes.len() {
            return self.any_entry(start);
        }
        let key = Text::at(start..start + key_end);
        let opening = key_end + 2 + usize::from(ahead[key_end + 2] == b' ');
        let without_first = |marks: u64| marks & marks.wrapping_sub(1);
        let closing = without_first(without_first(marks)).trailing_zeros() as usize;
        if ahead[opening] == b'"' && closing < 2 * WIDTH && ahead[closing] == b'"' && start + closing < self.bytes.len()
        {
            self.push(key, Value::Str(Text::at(start + opening + 1..start + closing)));
            return Ok(start + closing + 1);
        }
        self.value(key, start + key_end + 2)
    }

    /// Reads on from after the opening quote of the key.
    #[inline(never)]
    fn any_entry(&mut self, start: usize) -> Onward {
        let after = self.string(Text::EMPTY, start)?;
        let key = self.table.open.pop().and_then(|field| field.value.as_str()).expect("a string was read");
        self.value(key, self.expect(b':', after)?)
    }

    #[cold]
    fn stop(&mut self, limit: Error) -> Onward {
        self.limit = Some(limit);
        Err(0)
    }
}
