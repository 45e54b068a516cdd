use std::ops::Range;

/// A run of bytes in a [`Store`](crate::Store). It need not be UTF-8.
#[derive(Clone, Copy, Debug, Default)]
pub struct Text {
    start: u32,
    len: u32,
}

impl Text {
    pub const EMPTY: Text = Text { start: 0, len: 0 };

    /// The bytes at `range` of the store, which starts with the block it was made from.
    #[inline]
    pub fn at(range: Range<usize>) -> Text {
        Text { start: range.start as u32, len: (range.end - range.start) as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// A part of this text, by offsets from its own start.
    #[inline]
    pub fn slice(self, range: Range<usize>) -> Text {
        debug_assert!(range.start <= range.end && range.end <= self.len());
        Text { start: self.start + range.start as u32, len: (range.end - range.start) as u32 }
    }

    /// All but the first `count` bytes.
    #[inline]
    pub fn skip(self, count: usize) -> Text {
        self.slice(count..self.len())
    }
}

/// A run of fields in a [`Store`](crate::Store): the entries of a map, or the items of an array.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fields {
    pub(crate) start: u32,
    pub(crate) len: u32,
}

impl Fields {
    pub const EMPTY: Fields = Fields { start: 0, len: 0 };

    #[inline]
    pub(crate) fn at(range: Range<usize>) -> Fields {
        Fields { start: range.start as u32, len: (range.end - range.start) as u32 }
    }

    #[inline]
    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// An entry of a map. An item of an array has an empty key.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub key: Text,
    pub value: Value,
}

impl Field {
    #[inline]
    pub fn new(key: Text, value: Value) -> Field {
        Field { key, value }
    }

    #[inline]
    pub fn item(value: Value) -> Field {
        Field { key: Text::EMPTY, value }
    }
}

/// A value of a record. Text and containers mean something only with the store that they came from.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// Only for integers above `i64::MAX`; make it with [`Value::unsigned`].
    Uint(u64),
    Float(f64),
    Str(Text),
    Bin(Text),
    /// A MessagePack extension: its type and its bytes.
    Ext(i8, Text),
    Array(Fields),
    Map(Fields),
}

impl Value {
    #[inline]
    pub fn unsigned(number: u64) -> Value {
        i64::try_from(number).map_or(Value::Uint(number), Value::Int)
    }

    #[inline]
    pub fn as_str(self) -> Option<Text> {
        match self {
            Value::Str(text) => Some(text),
            _ => None,
        }
    }

    #[inline]
    pub fn as_map(self) -> Option<Fields> {
        match self {
            Value::Map(fields) => Some(fields),
            _ => None,
        }
    }

    /// Any kind of number, rounded to the nearest float.
    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Value::Int(number) => Some(number as f64),
            Value::Uint(number) => Some(number as f64),
            Value::Float(number) => Some(number),
            _ => None,
        }
    }
}
