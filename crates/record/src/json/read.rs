use std::ops::Range;

use super::unescape;
use super::vectors::{Vectors, WIDTH, load_at, with_best};
use crate::store::Table;
use crate::{Field, Fields, MAX_DEPTH, Mark, Store, Text, Value};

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

#[inline(always)]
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
    let (result, at) = vectors.run(
        #[inline(always)]
        || {
            let (padded, bytes) = (&store.bytes[..], &store.bytes[..end]);
            let marks = Marks::find(vectors, padded, start);
            let mut reader = Reader { vectors, padded, bytes, at: start, marks, keeps_digits };
            let value = reader.value(&mut store.table, &mut store.scratch);
            let is_followed = value.is_ok() && reader.peek().is_some();
            (if whole && is_followed { Err(Fault::Syntax) } else { value }, reader.at)
        },
    );
    match result {
        Ok(value) => {
            if !store.scratch.is_empty() {
                store.bytes.extend_from_slice(&store.scratch);
            }
            Ok((value, at - start))
        }
        Err(fault) => {
            store.table.roll_back(table_len, mark);
            Err(match fault {
                Fault::Depth => Error::TooDeep,
                Fault::Count => Error::TooManyValues,
                Fault::Syntax if at >= end => Error::Incomplete,
                Fault::Syntax => Error::Invalid(at - start),
            })
        }
    }
}

/// Why reading stopped; [`Reader::at`] says where.
enum Fault {
    Syntax,
    Depth,
    Count,
}

/// The quotes and backslashes among 64 bytes. One look serves several strings.
#[derive(Clone, Copy)]
struct Marks {
    start: usize,
    bits: u64,
}

impl Marks {
    const REACH: usize = 2 * WIDTH;

    #[inline(always)]
    fn find<V: Vectors>(vectors: V, bytes: &[u8], start: usize) -> Marks {
        let low = vectors.bits(vectors.quotes_and_backslashes(load_at(vectors, bytes, start)));
        let high = vectors.bits(vectors.quotes_and_backslashes(load_at(vectors, bytes, start + WIDTH)));
        Marks { start, bits: u64::from(low) | u64::from(high) << WIDTH }
    }
}

/// A map or array that is being read. While one inside it is, it waits among the open fields, as a number.
#[derive(Clone, Copy)]
struct Level {
    first_field: Mark,
    is_map: bool,
}

impl Level {
    #[inline(always)]
    fn to_value(self) -> Value {
        Value::Uint((self.first_field.0 as u64) << 1 | u64::from(self.is_map))
    }

    #[inline(always)]
    fn from_value(value: Value) -> Level {
        let Value::Uint(number) = value else { unreachable!("a level was left here") };
        Level { first_field: Mark((number >> 1) as usize), is_map: number & 1 == 1 }
    }
}

/// All its methods are inlined into one loop without recursion, so that it stays in registers.
struct Reader<'a, V> {
    vectors: V,
    /// All of the store's bytes, so that a scan may look past the end of the text.
    padded: &'a [u8],
    bytes: &'a [u8],
    at: usize,
    marks: Marks,
    keeps_digits: bool,
}

impl<V: Vectors> Reader<'_, V> {
    /// The next byte that is no blank.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.bytes.get(self.at)?;
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        if self.bytes.get(self.at) != Some(&byte) && self.peek() != Some(byte) {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.take(byte) { Ok(()) } else { Err(Fault::Syntax) }
    }

    /// Strings that had escapes go to `unescaped`, which joins the store right after `padded`.
    #[inline(always)]
    fn value(&mut self, table: &mut Table, unescaped: &mut Vec<u8>) -> Result<Value, Fault> {
        let (mut level, mut depth, mut values) = (Level { first_field: table.begin(), is_map: false }, 0, 0);
        loop {
            if values > MAX_VALUES {
                return Err(Fault::Count);
            }
            values += 1;
            let mut key = Text::EMPTY;
            if level.is_map {
                self.expect(b'"')?;
                key = self.string(unescaped)?;
                self.expect(b':')?;
            }
            let mut value = if self.take(b'"') {
                Value::Str(self.string(unescaped)?)
            } else {
                match self.peek().ok_or(Fault::Syntax)? {
                    b'{' | b'[' if depth == MAX_DEPTH => return Err(Fault::Depth),
                    bracket @ (b'{' | b'[') => {
                        let is_map = bracket == b'{';
                        self.at += 1;
                        if !self.take(closing(is_map)) {
                            table.open.push(Field { key, value: level.to_value() });
                            (level, depth) = (Level { first_field: table.begin(), is_map }, depth + 1);
                            continue;
                        }
                        container(is_map, Fields::EMPTY)
                    }
                    b't' => self.word(b"true", Value::Bool(true))?,
                    b'f' => self.word(b"false", Value::Bool(false))?,
                    b'n' => self.word(b"null", Value::Null)?,
                    _ => self.number()?,
                }
            };
            loop {
                if depth == 0 {
                    return Ok(value);
                }
                table.open.push(Field { key, value });
                if self.take(b',') {
                    break;
                }
                self.expect(closing(level.is_map))?;
                value = container(level.is_map, table.finish(level.first_field));
                let outer = table.open.pop().expect("a level was left here");
                (key, level, depth) = (outer.key, Level::from_value(outer.value), depth - 1);
            }
        }
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8], value: Value) -> Result<Value, Fault> {
        let same = self.bytes[self.at..].iter().zip(word).take_while(|(a, b)| a == b).count();
        self.at += same;
        if same == word.len() { Ok(value) } else { Err(Fault::Syntax) }
    }

    /// Reads on from after the opening quote.
    #[inline(always)]
    fn string(&mut self, unescaped: &mut Vec<u8>) -> Result<Text, Fault> {
        let start = self.at;
        let passed = start - self.marks.start;
        let mut ahead = if passed < Marks::REACH { self.marks.bits >> passed } else { 0 };
        if ahead == 0 {
            loop {
                self.marks = Marks::find(self.vectors, self.padded, self.at);
                ahead = self.marks.bits;
                if ahead != 0 || self.at >= self.bytes.len() {
                    break;
                }
                self.at += Marks::REACH;
            }
        }
        self.at += ahead.trailing_zeros() as usize;
        if *self.bytes.get(self.at).ok_or(Fault::Syntax)? == b'"' {
            self.at += 1;
            return Ok(Text::at(start..self.at - 1));
        }
        let before = unescaped.len();
        let end = escaped_string(self.vectors, unescaped, self.padded, start, self.bytes.len());
        let (Ok(at) | Err(at)) = end;
        self.at = at;
        end.map_err(|_| Fault::Syntax)?;
        Ok(Text::at(self.padded.len() + before..self.padded.len() + unescaped.len()))
    }

    #[inline(always)]
    fn number(&mut self) -> Result<Value, Fault> {
        const POWERS_OF_TEN: [f64; 15] =
            [1., 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
        let start = self.at;
        let negative = self.take_one_of(b"-");
        let mut digits = 0;
        let whole_len = if self.take_one_of(b"0") { 1 } else { self.digits(&mut digits)? };
        let fraction_len = if self.take_one_of(b".") { self.digits(&mut digits)? } else { 0 };
        let has_exponent = self.take_one_of(b"eE");
        if has_exponent {
            self.take_one_of(b"+-");
            self.digits(&mut 0)?;
        }
        // Up to 15 digits are exact as a float, and so one division rounds correctly.
        if has_exponent || whole_len + fraction_len > POWERS_OF_TEN.len() {
            let number = long_number(self.bytes, start..self.at, self.keeps_digits);
            self.at = if number.is_some() { self.at } else { start };
            number.ok_or(Fault::Syntax)
        } else if fraction_len == 0 {
            Ok(Value::Int(if negative { -digits } else { digits }))
        } else {
            let size = digits as f64 / POWERS_OF_TEN[fraction_len];
            Ok(Value::Float(if negative { -size } else { size }))
        }
    }

    #[inline(always)]
    fn take_one_of(&mut self, choices: &[u8]) -> bool {
        let found = self.bytes.get(self.at).is_some_and(|byte| choices.iter().any(|choice| choice == byte));
        self.at += usize::from(found);
        found
    }

    /// Reads one digit or more onto `number`, and counts them.
    #[inline(always)]
    fn digits(&mut self, number: &mut i64) -> Result<usize, Fault> {
        let start = self.at;
        while let Some(digit @ b'0'..=b'9') = self.bytes.get(self.at) {
            *number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
            self.at += 1;
        }
        if self.at > start { Ok(self.at - start) } else { Err(Fault::Syntax) }
    }
}

#[inline(always)]
fn closing(is_map: bool) -> u8 {
    if is_map { b'}' } else { b']' }
}

#[inline(always)]
fn container(is_map: bool, fields: Fields) -> Value {
    if is_map { Value::Map(fields) } else { Value::Array(fields) }
}

#[inline(never)]
fn escaped_string<V: Vectors>(vectors: V, out: &mut Vec<u8>, padded: &[u8], at: usize, end: usize) -> Result<usize, usize> {
    vectors.run(
        #[inline(always)]
        || unescape::string(vectors, out, padded, at, end),
    )
}

fn long_number(bytes: &[u8], range: Range<usize>, keeps_digits: bool) -> Option<Value> {
    let text = str::from_utf8(&bytes[range.clone()]).ok()?;
    let integer = text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Uint)).ok();
    if integer.is_none() && keeps_digits && !text.contains(['.', 'e', 'E']) {
        return Some(Value::Str(Text::at(range)));
    }
    integer.or_else(|| text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float))
}
