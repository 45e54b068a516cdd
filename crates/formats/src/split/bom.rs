//! The byte order mark that a stream may start with.

use encoding_rs::{Decoder, Encoding, UTF_8};

const LONGEST: usize = 3;

pub enum ByteOrderMark {
    Unknown,
    /// There was none, or that of UTF-8.
    Passed,
    Utf16(Decoder),
}

impl ByteOrderMark {
    /// Takes the mark off the start of the stream, and turns the new bytes `buffer[from..]` into UTF-8 if it names
    /// UTF-16. Gives `false` while there are too few bytes to tell.
    pub fn decode(&mut self, buffer: &mut Vec<u8>, from: usize, at_end: bool) -> bool {
        if let ByteOrderMark::Unknown = self {
            if !at_end && buffer.len() < LONGEST && !buffer.iter().any(u8::is_ascii) {
                return false;
            }
            let (encoding, len) = Encoding::for_bom(buffer).unwrap_or((UTF_8, 0));
            buffer.drain(..len);
            *self = match encoding == UTF_8 {
                true => ByteOrderMark::Passed,
                false => ByteOrderMark::Utf16(encoding.new_decoder_without_bom_handling()),
            };
        }
        if let ByteOrderMark::Utf16(decoder) = self {
            let new = buffer.split_off(from);
            let room = decoder.max_utf8_buffer_length(new.len()).expect("a read is far smaller than the address space");
            buffer.resize(from + room, 0);
            let (_, _, written, _) = decoder.decode_to_utf8(&new, &mut buffer[from..], at_end);
            buffer.truncate(from + written);
        }
        true
    }
}
