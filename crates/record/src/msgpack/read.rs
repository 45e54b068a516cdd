use std::ops::Range;

use rmp::Marker;

use crate::{MAX_DEPTH, Store, Text, Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the MessagePack ends too early")]
    Incomplete,
    #[error("invalid MessagePack: it holds the unused marker 0xc1")]
    UnusedMarker,
    #[error("invalid MessagePack: a key is a map or an array")]
    NestedKey,
    #[error("the MessagePack is nested more than {0} levels deep")]
    TooDeep(usize),
}

/// Reads one value after another from a text of a store. Strings stay where they are, and a length field allocates
/// nothing. A key that is no string becomes its JSON text.
#[derive(Debug)]
pub struct Reader {
    rest: Range<usize>,
    max_depth: usize,
}

impl Reader {
    pub fn new(text: Text) -> Reader {
        Reader { rest: text.range(), max_depth: MAX_DEPTH }
    }

    /// For input whose records stand inside an envelope, which must not count against them.
    pub fn with_max_depth(self, max_depth: usize) -> Reader {
        Reader { max_depth, ..self }
    }

    /// What has not been read.
    pub fn rest(&self) -> Text {
        Text::at(self.rest.clone())
    }

    /// Reads the next value. After a failure the reader and the store's fields are as they were.
    #[inline(always)]
    pub fn value(&mut self, store: &mut Store) -> Result<Value, Error> {
        let (rest, table_len, mark) = (self.rest.clone(), store.table.fields.len(), store.begin());
        self.nested(store, 0).inspect_err(|_| {
            self.rest = rest;
            store.table.roll_back(table_len, mark);
        })
    }

    /// If an array comes next, steps into it and gives its length; its items are then read one by one.
    #[inline]
    pub fn enter_array(&mut self, store: &Store) -> Result<Option<usize>, Error> {
        let start = self.rest.start;
        let len = match self.marker(store)? {
            Marker::FixArray(len) => len.into(),
            Marker::Array16 => self.length::<2>(store)?,
            Marker::Array32 => self.length::<4>(store)?,
            _ => {
                self.rest.start = start;
                return Ok(None);
            }
        };
        Ok(Some(len))
    }

    /// Adds the next value to the store's open fields. Returning it would take it through memory twice.
    fn push(&mut self, store: &mut Store, key: Text, depth: usize) -> Result<(), Error> {
        let value = match self.marker(store)? {
            Marker::Null => Value::Null,
            Marker::True => Value::Bool(true),
            Marker::False => Value::Bool(false),
            Marker::FixPos(number) => Value::Int(number.into()),
            Marker::FixNeg(number) => Value::Int(number.into()),
            Marker::U8 => Value::Int(u8::from_be_bytes(self.bytes(store)?).into()),
            Marker::U16 => Value::Int(u16::from_be_bytes(self.bytes(store)?).into()),
            Marker::U32 => Value::Int(u32::from_be_bytes(self.bytes(store)?).into()),
            Marker::U64 => Value::unsigned(u64::from_be_bytes(self.bytes(store)?)),
            Marker::I8 => Value::Int(i8::from_be_bytes(self.bytes(store)?).into()),
            Marker::I16 => Value::Int(i16::from_be_bytes(self.bytes(store)?).into()),
            Marker::I32 => Value::Int(i32::from_be_bytes(self.bytes(store)?).into()),
            Marker::I64 => Value::Int(i64::from_be_bytes(self.bytes(store)?)),
            Marker::F32 => Value::Float(f32::from_be_bytes(self.bytes(store)?).into()),
            Marker::F64 => Value::Float(f64::from_be_bytes(self.bytes(store)?)),
            Marker::FixStr(len) => Value::Str(self.take(len.into())?),
            Marker::Str8 => Value::Str(self.sized::<1>(store)?),
            Marker::Str16 => Value::Str(self.sized::<2>(store)?),
            Marker::Str32 => Value::Str(self.sized::<4>(store)?),
            Marker::Bin8 => Value::Bin(self.sized::<1>(store)?),
            Marker::Bin16 => Value::Bin(self.sized::<2>(store)?),
            Marker::Bin32 => Value::Bin(self.sized::<4>(store)?),
            Marker::FixExt1 => self.extension(store, 1)?,
            Marker::FixExt2 => self.extension(store, 2)?,
            Marker::FixExt4 => self.extension(store, 4)?,
            Marker::FixExt8 => self.extension(store, 8)?,
            Marker::FixExt16 => self.extension(store, 16)?,
            Marker::Ext8 => self.length::<1>(store).and_then(|len| self.extension(store, len))?,
            Marker::Ext16 => self.length::<2>(store).and_then(|len| self.extension(store, len))?,
            Marker::Ext32 => self.length::<4>(store).and_then(|len| self.extension(store, len))?,
            Marker::FixArray(len) => return self.container::<false>(store, key, len.into(), depth),
            Marker::Array16 => return self.long_container::<false, 2>(store, key, depth),
            Marker::Array32 => return self.long_container::<false, 4>(store, key, depth),
            Marker::FixMap(len) => return self.container::<true>(store, key, len.into(), depth),
            Marker::Map16 => return self.long_container::<true, 2>(store, key, depth),
            Marker::Map32 => return self.long_container::<true, 4>(store, key, depth),
            Marker::Reserved => return Err(Error::UnusedMarker),
        };
        store.push(key, value);
        Ok(())
    }

    fn long_container<const IS_MAP: bool, const WIDTH: usize>(
        &mut self,
        store: &mut Store,
        key: Text,
        depth: usize,
    ) -> Result<(), Error> {
        self.length::<WIDTH>(store).and_then(|len| self.container::<IS_MAP>(store, key, len, depth))
    }

    #[inline(never)]
    fn container<const IS_MAP: bool>(
        &mut self,
        store: &mut Store,
        key: Text,
        len: usize,
        depth: usize,
    ) -> Result<(), Error> {
        if depth >= self.max_depth {
            return Err(Error::TooDeep(self.max_depth));
        }
        let (mark, Range { start: mut at, end }) = (store.begin(), self.rest.clone());
        for _ in 0..len {
            let mut key = Text::EMPTY;
            if IS_MAP {
                (key, at) = match short_string(store, at, end) {
                    Some(key) => (key, key.range().end),
                    None => (self.rare_key(store, at, depth + 1)?, self.rest.start),
                };
            }
            if let Some(text) = short_string(store, at, end) {
                store.push(key, Value::Str(text));
                at = text.range().end;
            } else {
                self.rest.start = at;
                self.push(store, key, depth + 1)?;
                at = self.rest.start;
            }
        }
        self.rest.start = at;
        let fields = store.finish(mark);
        store.push(key, if IS_MAP { Value::Map(fields) } else { Value::Array(fields) });
        Ok(())
    }

    fn rare_key(&mut self, store: &mut Store, at: usize, depth: usize) -> Result<Text, Error> {
        self.rest.start = at;
        match self.nested(store, depth)? {
            Value::Str(text) | Value::Bin(text) | Value::Ext(_, text) => Ok(text),
            Value::Array(_) | Value::Map(_) => Err(Error::NestedKey),
            scalar => Ok(store.write_text(|store, out| json::Writer::UTF8.value(out, store, scalar))),
        }
    }

    #[inline(always)]
    fn nested(&mut self, store: &mut Store, depth: usize) -> Result<Value, Error> {
        self.push(store, Text::EMPTY, depth)?;
        Ok(store.table.open.pop().expect("a value was read").value)
    }

    #[inline(always)]
    fn extension(&mut self, store: &Store, len: usize) -> Result<Value, Error> {
        Ok(Value::Ext(i8::from_be_bytes(self.bytes(store)?), self.take(len)?))
    }

    #[inline(always)]
    fn marker(&mut self, store: &Store) -> Result<Marker, Error> {
        self.bytes(store).map(|[byte]| Marker::from_u8(byte))
    }

    #[inline(always)]
    fn sized<const WIDTH: usize>(&mut self, store: &Store) -> Result<Text, Error> {
        self.length::<WIDTH>(store).and_then(|len| self.take(len))
    }

    #[inline(always)]
    fn length<const WIDTH: usize>(&mut self, store: &Store) -> Result<usize, Error> {
        Ok(self.bytes::<WIDTH>(store)?.iter().fold(0, |len, &byte| len << 8 | usize::from(byte)))
    }

    #[inline(always)]
    fn bytes<const LEN: usize>(&mut self, store: &Store) -> Result<[u8; LEN], Error> {
        store.text(self.take(LEN)?).try_into().map_err(|_| Error::Incomplete)
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> Result<Text, Error> {
        if len > self.rest.len() {
            return Err(Error::Incomplete);
        }
        self.rest.start += len;
        Ok(Text::at(self.rest.start - len..self.rest.start))
    }
}

/// The value at `at`, if it is of the kind that most keys and values are.
#[inline(always)]
fn short_string(store: &Store, at: usize, end: usize) -> Option<Text> {
    let len = usize::from(store.bytes.get(at)?.wrapping_sub(0xa0));
    (len < 32 && at + len < end).then(|| Text::at(at + 1..at + 1 + len))
}
