//! Protobuf's wire format.

use crate::Error;

const VARINT: u8 = 0;
const FIXED64: u8 = 1;
const BYTES: u8 = 2;
const FIXED32: u8 = 5;
/// Below this depth a message gets a padded length, so that its content isn't moved once for each level.
const DEEP: usize = 16;

/// A field's value, as far as the wire tells its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire<'a> {
    Varint(u64),
    Fixed64(u64),
    Fixed32(u32),
    /// Text, bytes, a message, or packed numbers.
    Bytes(&'a [u8]),
}

/// An encoded message. Reading ends at a malformed field, so [check](crate::schema::Schema::check) foreign ones first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Message<'a>(pub &'a [u8]);

impl<'a> Message<'a> {
    /// Each field with its number, in the order of the wire.
    #[inline]
    pub fn fields(self) -> impl Iterator<Item = (u32, Wire<'a>)> {
        let mut reader = Reader(self.0);
        std::iter::from_fn(move || reader.field().ok())
    }

    /// Of a field that is set twice, the last counts.
    pub fn get(self, number: u32) -> Option<Wire<'a>> {
        self.fields().filter(|field| field.0 == number).last().map(|field| field.1)
    }

    /// The items of a repeated field of messages.
    pub fn messages(self, number: u32) -> impl Iterator<Item = Message<'a>> {
        self.fields().filter_map(move |field| match field {
            (found, Wire::Bytes(bytes)) if found == number => Some(Message(bytes)),
            _ => None,
        })
    }

    pub fn message(self, number: u32) -> Option<Message<'a>> {
        self.messages(number).last()
    }

    /// Text or bytes; empty if the field isn't set.
    pub fn bytes(self, number: u32) -> &'a [u8] {
        self.message(number).unwrap_or_default().0
    }

    /// The bits of a number of any width; 0 if the field isn't set.
    pub fn integer(self, number: u32) -> u64 {
        self.get(number).and_then(Wire::bits).unwrap_or_default()
    }

    pub fn double(self, number: u32) -> Option<f64> {
        self.get(number)?.bits().map(f64::from_bits)
    }

    /// The bits of the items of a repeated field of numbers, packed or not. `unpack` reads one packed item.
    pub fn numbers(self, number: u32, unpack: Unpack<'a>) -> impl Iterator<Item = u64> {
        self.fields().filter(move |field| field.0 == number).flat_map(move |(_, wire)| {
            let mut packed = Reader(if let Wire::Bytes(bytes) = wire { bytes } else { &[] });
            wire.bits().into_iter().chain(std::iter::from_fn(move || unpack(&mut packed).ok()))
        })
    }
}

/// [`Reader::varint`] or [`Reader::fixed64`].
pub type Unpack<'a> = fn(&mut Reader<'a>) -> Result<u64, Error>;

impl Wire<'_> {
    #[inline]
    pub fn bits(self) -> Option<u64> {
        match self {
            Wire::Varint(bits) | Wire::Fixed64(bits) => Some(bits),
            Wire::Fixed32(bits) => Some(bits.into()),
            Wire::Bytes(_) => None,
        }
    }
}

/// What is left to read.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn field(&mut self) -> Result<(u32, Wire<'a>), Error> {
        let key = u32::try_from(self.varint()?).ok().filter(|key| key >> 3 > 0).ok_or(Error::Malformed)?;
        let wire = match key as u8 & 7 {
            VARINT => Wire::Varint(self.varint()?),
            FIXED64 => Wire::Fixed64(self.fixed64()?),
            FIXED32 => Wire::Fixed32(u32::from_le_bytes(self.array()?)),
            BYTES => {
                let length = usize::try_from(self.varint()?).map_err(|_| Error::Malformed)?;
                Wire::Bytes(self.0.split_off(..length).ok_or(Error::Malformed)?)
            }
            _ => return Err(Error::Malformed),
        };
        Ok((key >> 3, wire))
    }

    #[inline]
    pub fn varint(&mut self) -> Result<u64, Error> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let [byte] = self.array()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Error::Malformed)
    }

    #[inline]
    pub fn fixed64(&mut self) -> Result<u64, Error> {
        self.array().map(u64::from_le_bytes)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Error::Malformed)?;
        self.0 = rest;
        Ok(*first)
    }
}

/// Where a message starts whose length is not yet written.
#[must_use]
#[derive(Clone, Copy)]
pub struct Open(usize);

/// Appends fields.
pub struct Writer<'a> {
    pub out: &'a mut Vec<u8>,
    depth: usize,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Writer<'a> {
        Writer { out, depth: 0 }
    }

    #[inline]
    pub fn field(&mut self, number: u32, wire: Wire<'_>) {
        let kind = match wire {
            Wire::Varint(_) => VARINT,
            Wire::Fixed64(_) => FIXED64,
            Wire::Fixed32(_) => FIXED32,
            Wire::Bytes(_) => BYTES,
        };
        self.key(number, kind);
        self.value(wire);
    }

    /// A value with no field number, as an item of a packed field.
    #[inline]
    pub fn value(&mut self, wire: Wire<'_>) {
        match wire {
            Wire::Varint(bits) => self.varint(bits),
            Wire::Fixed64(bits) => self.out.extend_from_slice(&bits.to_le_bytes()),
            Wire::Fixed32(bits) => self.out.extend_from_slice(&bits.to_le_bytes()),
            Wire::Bytes(bytes) => {
                self.varint(bytes.len() as u64);
                self.out.extend_from_slice(bytes);
            }
        }
    }

    /// Bytes that are not UTF-8 become U+FFFD, as receivers refuse a whole request for them.
    #[inline]
    pub fn string(&mut self, number: u32, text: &[u8]) {
        if text.is_ascii() {
            self.field(number, Wire::Bytes(text));
        } else {
            self.field(number, Wire::Bytes(String::from_utf8_lossy(text).as_bytes()));
        }
    }

    /// A message, or a packed field, that `fill` writes.
    #[inline]
    pub fn message<T>(&mut self, number: u32, fill: impl FnOnce(&mut Self) -> T) -> T {
        let open = self.open(number);
        let result = fill(self);
        self.close(open);
        result
    }

    #[inline]
    pub fn open(&mut self, number: u32) -> Open {
        self.key(number, BYTES);
        self.depth += 1;
        if self.depth > DEEP {
            self.out.extend_from_slice(&[0x80; 4]);
        }
        self.out.push(0);
        Open(self.out.len())
    }

    /// Ends the message that was opened last.
    #[inline]
    pub fn close(&mut self, Open(start): Open) {
        let length = self.out.len() - start;
        if self.depth > DEEP {
            self.out[start - 5..start]
                .iter_mut()
                .zip(0..)
                .for_each(|(byte, at)| *byte |= (length >> (7 * at)) as u8 & 0x7f);
        } else if length < 0x80 {
            self.out[start - 1] = length as u8;
        } else {
            self.out[start - 1] = length as u8 | 0x80;
            self.insert_varint(start, length as u64 >> 7);
        }
        self.depth -= 1;
    }

    fn insert_varint(&mut self, at: usize, number: u64) {
        let end = self.out.len();
        self.varint(number);
        let (mut digits, count) = ([0; 10], self.out.len() - end);
        digits[..count].copy_from_slice(&self.out[end..]);
        self.out.copy_within(at..end, at + count);
        self.out[at..at + count].copy_from_slice(&digits[..count]);
    }

    #[inline]
    fn key(&mut self, number: u32, kind: u8) {
        self.varint(u64::from(number) << 3 | u64::from(kind));
    }

    #[inline]
    fn varint(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.out.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.out.push(number as u8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_is_right_at_any_size_and_depth() {
        for (size, depth) in [0, 125, 126, 16_380, 16_381, 3 << 20].into_iter().flat_map(|size| [(size, 1), (size, 40)])
        {
            let (mut out, content) = (Vec::new(), vec![b'x'; size]);
            let mut writer = Writer::new(&mut out);
            let opened: Vec<_> = (0..depth).map(|_| writer.open(3)).collect();
            writer.string(1, &content);
            opened.into_iter().rev().for_each(|open| writer.close(open));
            writer.field(300, Wire::Varint(u64::MAX));

            let innermost = (0..depth).fold(Message(&out), |message, _| message.message(3).unwrap());
            assert!(innermost.bytes(1) == content, "{size} bytes at depth {depth}");
            assert_eq!(Message(&out).integer(300), u64::MAX);
        }
    }

    #[test]
    fn numbers_may_come_packed_or_one_by_one() {
        let numbers: Vec<_> =
            Message(b"\x10\x01\x12\x03\x02\xac\x02\x08\x09\x10\x04").numbers(2, Reader::varint).collect();
        assert_eq!(numbers, [1, 2, 300, 4]);
    }
}
