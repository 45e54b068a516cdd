use super::scan::{self, WIDTH};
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
    let (start, end) = (text.range().start, text.range().end);
    let (table_len, mark) = (store.table.fields.len(), store.table.begin());
    store.scratch.clear();
    let mut reader = Reader {
        padded: &store.bytes,
        bytes: &store.bytes[..end],
        at: start,
        values: 0,
        keeps_digits,
        table: &mut store.table,
        unescaped: &mut store.scratch,
    };
    let result = reader.value(0).and_then(|value| match reader.peek() {
        Some(_) if whole => Err(Fault::Syntax),
        _ => Ok(value),
    });
    let at = reader.at;
    match result {
        Ok(value) => {
            store.bytes.extend_from_slice(&store.scratch);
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

struct Reader<'a> {
    /// All of the store's bytes, so that a scan may look past the end of the text.
    padded: &'a [u8],
    bytes: &'a [u8],
    at: usize,
    values: usize,
    keeps_digits: bool,
    table: &'a mut Table,
    /// Strings that had escapes. They join the store right after `padded`.
    unescaped: &'a mut Vec<u8>,
}

impl Reader<'_> {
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
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.take(byte) { Ok(()) } else { Err(Fault::Syntax) }
    }

    #[inline(always)]
    fn value(&mut self, depth: usize) -> Result<Value, Fault> {
        match self.peek().ok_or(Fault::Syntax)? {
            b'"' => self.string().map(Value::Str),
            b'{' => self.map(depth + 1).map(Value::Map),
            b'[' => self.array(depth + 1).map(Value::Array),
            b't' => self.word(b"true", Value::Bool(true)),
            b'f' => self.word(b"false", Value::Bool(false)),
            b'n' => self.word(b"null", Value::Null),
            _ => self.number(),
        }
    }

    fn map(&mut self, depth: usize) -> Result<Fields, Fault> {
        self.container(depth, b'}', |reader| {
            if reader.peek() != Some(b'"') {
                return Err(Fault::Syntax);
            }
            let key = reader.string()?;
            reader.expect(b':')?;
            Ok(key)
        })
    }

    fn array(&mut self, depth: usize) -> Result<Fields, Fault> {
        self.container(depth, b']', |_| Ok(Text::EMPTY))
    }

    #[inline(always)]
    fn container(
        &mut self,
        depth: usize,
        close: u8,
        key: impl Fn(&mut Self) -> Result<Text, Fault>,
    ) -> Result<Fields, Fault> {
        if depth > MAX_DEPTH {
            return Err(Fault::Depth);
        }
        self.at += 1;
        if self.take(close) {
            return Ok(Fields::EMPTY);
        }
        let mark = self.table.begin();
        loop {
            self.values += 1;
            if self.values > MAX_VALUES {
                return Err(Fault::Count);
            }
            let key = key(self)?;
            let value = self.value(depth)?;
            self.table.open.push(Field { key, value });
            if !self.take(b',') {
                self.expect(close)?;
                return Ok(self.table.finish(mark));
            }
        }
    }

    fn word(&mut self, word: &[u8], value: Value) -> Result<Value, Fault> {
        let same = self.bytes[self.at..].iter().zip(word).take_while(|(a, b)| a == b).count();
        self.at += same;
        if same == word.len() { Ok(value) } else { Err(Fault::Syntax) }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Text, Fault> {
        self.at += 1;
        let start = self.at;
        if self.skip_to_quote_or_backslash()? == b'"' {
            self.at += 1;
            Ok(Text::at(start..self.at - 1))
        } else {
            self.escaped_string(start)
        }
    }

    #[inline(always)]
    fn skip_to_quote_or_backslash(&mut self) -> Result<u8, Fault> {
        while self.at < self.bytes.len() {
            let plain = scan::until_quote_or_backslash(scan::window(self.padded, self.at));
            self.at += plain;
            if plain < WIDTH {
                break;
            }
        }
        self.bytes.get(self.at).copied().ok_or(Fault::Syntax)
    }

    fn escaped_string(&mut self, mut plain_from: usize) -> Result<Text, Fault> {
        let start = self.padded.len() + self.unescaped.len();
        loop {
            self.unescaped.extend_from_slice(&self.bytes[plain_from..self.at]);
            self.at += 1;
            if self.bytes[self.at - 1] == b'"' {
                return Ok(Text::at(start..self.padded.len() + self.unescaped.len()));
            }
            self.escape()?;
            plain_from = self.at;
            self.skip_to_quote_or_backslash()?;
        }
    }

    /// Decodes what follows a backslash.
    fn escape(&mut self) -> Result<(), Fault> {
        let byte = match self.bytes.get(self.at) {
            Some(&same @ (b'"' | b'\\' | b'/')) => same,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(b'r') => b'\r',
            Some(b'b') => 0x08,
            Some(b'f') => 0x0c,
            Some(b'u') => {
                let character = self.unicode_escape()?;
                self.unescaped.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                return Ok(());
            }
            _ => return Err(Fault::Syntax),
        };
        self.at += 1;
        self.unescaped.push(byte);
        Ok(())
    }

    /// Half of a surrogate pair becomes U+FFFD.
    fn unicode_escape(&mut self) -> Result<char, Fault> {
        let first = self.code_unit()?;
        let after_first = self.at;
        if (0xd800..0xdc00).contains(&first) && self.bytes[self.at..].starts_with(b"\\u") {
            self.at += 1;
            if let Some(Ok(pair)) = char::decode_utf16([first, self.code_unit()?]).next() {
                return Ok(pair);
            }
            self.at = after_first;
        }
        Ok(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    /// Reads `u` and four hex digits.
    fn code_unit(&mut self) -> Result<u16, Fault> {
        self.at += 1;
        (0..4).try_fold(0, |unit, _| {
            let digit = self.bytes.get(self.at).and_then(|&byte| char::from(byte).to_digit(16));
            let digit = digit.ok_or(Fault::Syntax)?;
            self.at += 1;
            Ok(unit << 4 | digit as u16)
        })
    }

    #[inline]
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
            self.long_number(start)
        } else if fraction_len == 0 {
            Ok(Value::Int(if negative { -digits } else { digits }))
        } else {
            let size = digits as f64 / POWERS_OF_TEN[fraction_len];
            Ok(Value::Float(if negative { -size } else { size }))
        }
    }

    fn long_number(&mut self, start: usize) -> Result<Value, Fault> {
        let text = str::from_utf8(&self.bytes[start..self.at]).map_err(|_| Fault::Syntax)?;
        let integer = text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Uint)).ok();
        if integer.is_none() && self.keeps_digits && !text.contains(['.', 'e', 'E']) {
            return Ok(Value::Str(Text::at(start..self.at)));
        }
        let number = integer.or_else(|| text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float));
        number.ok_or_else(|| {
            self.at = start;
            Fault::Syntax
        })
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
