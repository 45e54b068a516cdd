//! Where a MessagePack value ends, found as its bytes arrive.

use rmp::Marker;
use skidway_record::msgpack::{self, Reader};
use skidway_record::{Store, Text, Value};

/// A value of one byte takes some dozens once it is decoded.
pub const MAX_VALUES: usize = 8 << 20;
/// For the messages of the handshake, and acknowledgements.
pub const MAX_SHORT_MESSAGE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a message is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("a message holds more than the limit of {MAX_VALUES} values")]
    TooManyValues,
    #[error(transparent)]
    Invalid(#[from] msgpack::Error),
}

/// Counts the values that are still due. It looks at each marker once, and at no string.
#[derive(Debug)]
pub struct Scanner {
    limit: usize,
    /// Where the next marker is, which may be past the bytes that have arrived.
    at: usize,
    due: usize,
    seen: usize,
}

impl Scanner {
    pub fn new(limit: usize) -> Scanner {
        Scanner { limit, at: 0, due: 1, seen: 0 }
    }

    /// The length of the value that `bytes` start with, once it is whole. Until then, each call must give the same
    /// bytes and more; after it, those of the next value.
    pub fn scan(&mut self, bytes: &[u8]) -> Result<Option<usize>, Error> {
        let Scanner { limit, mut at, mut due, mut seen } = *self;
        while due > 0
            && let Some(&marker) = bytes.get(at)
        {
            // Most values are short strings.
            if let len @ ..32 = marker.wrapping_sub(Marker::FixStr(0).to_u8()) {
                (at, due, seen) = (at + 1 + usize::from(len), due - 1, seen + 1);
                continue;
            }
            let Some((size, items)) = measure(marker, &bytes[at + 1..])? else { break };
            (at, due, seen) = (at.saturating_add(size), (due - 1).saturating_add(items), seen + 1);
        }
        if at.saturating_add(due) > limit {
            return Err(Error::TooLarge(limit));
        }
        if seen + due > MAX_VALUES {
            return Err(Error::TooManyValues);
        }
        let is_whole = due == 0 && at <= bytes.len();
        *self = if is_whole { Scanner::new(limit) } else { Scanner { limit, at, due, seen } };
        Ok(is_whole.then_some(at))
    }

    /// Takes the first value out of the buffer, once it is whole. For short messages.
    pub fn take(&mut self, buffer: &mut Vec<u8>) -> Result<Option<(Store, Value)>, Error> {
        let Some(len) = self.scan(buffer)? else { return Ok(None) };
        let mut store = Store::from_block(buffer.drain(..len).collect());
        let value = Reader::new(Text::at(0..len)).value(&mut store)?;
        Ok(Some((store, value)))
    }
}

/// Holds values that stand end to end to [`MAX_VALUES`] in all.
pub fn check_count(bytes: &[u8]) -> Result<(), Error> {
    let (mut at, mut seen) = (0, 0);
    while bytes.len() > MAX_VALUES
        && let Some(&marker) = bytes.get(at)
        && let Some((size, _)) = measure(marker, &bytes[at + 1..])?
    {
        (at, seen) = (at.saturating_add(size), seen + 1);
    }
    if seen > MAX_VALUES { Err(Error::TooManyValues) } else { Ok(()) }
}

/// A value's own size and the number of values in it; `None` until its length field is there.
#[inline(always)]
fn measure(marker: u8, after: &[u8]) -> Result<Option<(usize, usize)>, Error> {
    let length = |width| Some(after.get(..width)?.iter().fold(0, |len: usize, &byte| len << 8 | usize::from(byte)));
    let bytes = |width, head: usize| length(width).map(|len| (head.saturating_add(len), 0));
    let items = |width, each| length(width).map(|len| (1 + width, len.saturating_mul(each)));
    Ok(match Marker::from_u8(marker) {
        Marker::FixStr(len) => Some((1 + usize::from(len), 0)),
        Marker::FixPos(_) | Marker::FixNeg(_) | Marker::Null | Marker::True | Marker::False => Some((1, 0)),
        Marker::FixArray(len) => Some((1, len.into())),
        Marker::FixMap(len) => Some((1, 2 * usize::from(len))),
        Marker::U8 | Marker::I8 => Some((2, 0)),
        Marker::U16 | Marker::I16 | Marker::FixExt1 => Some((3, 0)),
        Marker::FixExt2 => Some((4, 0)),
        Marker::U32 | Marker::I32 | Marker::F32 => Some((5, 0)),
        Marker::FixExt4 => Some((6, 0)),
        Marker::U64 | Marker::I64 | Marker::F64 => Some((9, 0)),
        Marker::FixExt8 => Some((10, 0)),
        Marker::FixExt16 => Some((18, 0)),
        Marker::Str8 | Marker::Bin8 => bytes(1, 2),
        Marker::Str16 | Marker::Bin16 => bytes(2, 3),
        Marker::Str32 | Marker::Bin32 => bytes(4, 5),
        Marker::Ext8 => bytes(1, 3),
        Marker::Ext16 => bytes(2, 4),
        Marker::Ext32 => bytes(4, 6),
        Marker::Array16 => items(2, 1),
        Marker::Array32 => items(4, 1),
        Marker::Map16 => items(2, 2),
        Marker::Map32 => items(4, 2),
        Marker::Reserved => return Err(msgpack::Error::UnusedMarker.into()),
    })
}

/// Senders differ on whether they write bytes as a string or as binary.
pub fn as_text(value: Value) -> Option<Text> {
    match value {
        Value::Str(text) | Value::Bin(text) => Some(text),
        _ => None,
    }
}

/// The bytes under `key`, if `map` is a map that has them.
pub fn bytes_at<'a>(store: &'a Store, map: Value, key: &str) -> Option<&'a [u8]> {
    Some(store.text(as_text(store.get(map.as_map()?, key.as_bytes())?)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_is_where_the_decoder_finds_it_however_the_bytes_arrive() {
        let (mut random, mut whole) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..5000 {
            let mut byte = || [0, 0, 1, random.u8(..), random.u8(0xc0..0xe0), random.u8(0x90..0x94)][random.usize(..6)];
            let bytes: Vec<u8> = (0..60).map(|_| byte()).collect();
            let mut reader = Reader::new(Text::at(0..bytes.len()));
            let expected = match reader.value(&mut Store::from_block(bytes.clone())) {
                Ok(_) => Some(reader.rest().range().start),
                Err(msgpack::Error::NestedKey) => continue,
                Err(_) => None,
            };
            let mut scanner = Scanner::new(1 << 20);
            let found = (0..=bytes.len()).find_map(|len| Some((len, scanner.scan(&bytes[..len]).transpose()?)));
            assert_eq!(found.and_then(|(len, end)| Some((len, end.ok()?))), expected.zip(expected), "{bytes:x?}");
            whole += usize::from(expected.is_some());
        }
        assert!(whole > 1000);
    }

    #[test]
    fn a_length_field_alone_is_enough_for_a_refusal() {
        for head in [b"\xc6\x02\0\0\0", b"\xdb\xff\xff\xff\xff", b"\xdd\x02\0\0\0", b"\xdf\x01\0\0\0"] {
            assert_eq!(Scanner::new(32 << 20).scan(head), Err(Error::TooLarge(32 << 20)));
        }
        assert_eq!(Scanner::new(32 << 20).scan(b"\xc6\x01\xff\xff\xfb"), Ok(None));
        assert_eq!(Scanner::new(32 << 20).scan(b"\xdd\x01\0\0\0"), Err(Error::TooManyValues));
    }

    #[test]
    fn packed_values_are_counted() {
        assert_eq!(check_count(&vec![0; MAX_VALUES + 1]), Err(Error::TooManyValues));
        assert_eq!(check_count(&vec![0xbf; MAX_VALUES + 1]), Ok(()));
    }
}
