//! Any bytes, as the inside of a JSON string.

use std::ops::Range;

use super::vectors::{Vectors, WIDTH, first_lanes, load_at};
use crate::cursor::Cursor;

/// For each choice among eight bytes, the order that puts a backslash before the chosen ones: positions below 8 are
/// the bytes, and 8 is the backslash.
static WITH_BACKSLASHES: [[u8; 16]; 256] = {
    let (mut orders, mut chosen) = ([[8; 16]; 256], 0usize);
    while chosen < 256 {
        let mut byte = 0;
        while byte < 8 {
            orders[chosen][byte + (chosen % (2 << byte)).count_ones() as usize] = byte as u8;
            byte += 1;
        }
        chosen += 1;
    }
    orders
};

/// Writes `bytes[range]`. The bytes after it only fill the last window.
#[inline(always)]
pub(super) fn write<V: Vectors>(vectors: V, out: &mut Vec<u8>, bytes: &[u8], range: Range<usize>, as_ascii: bool) {
    let (mut out, Range { start: mut at, end }) = (Cursor::new(out), range);
    while at < end {
        let (lanes, count) = (load_at(vectors, bytes, at), WIDTH.min(end - at));
        let (quotes, unprintable) = (vectors.quotes_and_backslashes(lanes), vectors.unprintable(lanes));
        if vectors.bits(vectors.or(quotes, unprintable)) & first_lanes(count) == 0 {
            out.put_first(count, vectors.store(lanes));
            at += count;
            continue;
        }
        if vectors.bits(unprintable) & first_lanes(count) == 0 {
            with_backslashes(vectors, &mut out, vectors.store(lanes), vectors.bits(quotes), count);
            at += count;
            continue;
        }
        let breaks = vectors.bits(vectors.or(vectors.equal(lanes, b'\n'), vectors.equal(lanes, b'\t')));
        let rare = vectors.bits(unprintable) & !breaks & first_lanes(count);
        let letters = vectors.store(vectors.replace(vectors.replace(lanes, b'\n', b'n'), b'\t', b't'));
        let marks = vectors.bits(quotes) | breaks;
        if rare == 0 {
            with_backslashes(vectors, &mut out, letters, marks, count);
            at += count;
        } else {
            let count = rare.trailing_zeros() as usize;
            with_backslashes(vectors, &mut out, letters, marks, count);
            at += count;
            at += out.lend(|out| unprintable_run(out, &bytes[at..end], as_ascii));
        }
    }
}

/// Writes the first `count` bytes, with a backslash before each that is marked. No branch depends on the text.
#[inline(always)]
fn with_backslashes<V: Vectors>(vectors: V, out: &mut Cursor<'_>, window: [u8; WIDTH], marks: u32, count: usize) {
    let marks = marks & first_lanes(count);
    let [a, b, c, d]: [[u8; 8]; 4] = wide::bytemuck::cast(window);
    let pieces = [
        spread(vectors, a, marks),
        spread(vectors, b, marks >> 8),
        spread(vectors, c, marks >> 16),
        spread(vectors, d, marks >> 24),
    ];
    out.put_joined(pieces, count + marks.count_ones() as usize);
}

/// Goes by the lowest eight marks.
#[inline(always)]
fn spread<V: Vectors>(vectors: V, eight: [u8; 8], marks: u32) -> (usize, [u8; 16]) {
    let (source, marks) = (wide::bytemuck::cast([eight, [b'\\'; 8]]), marks as usize & 0xff);
    (8 + marks.count_ones() as usize, vectors.pick(source, WITH_BACKSLASHES[marks]))
}

/// Writes the control character or the non-ASCII text that starts `rest`, and tells how many bytes that was.
fn unprintable_run(out: &mut Vec<u8>, rest: &[u8], as_ascii: bool) -> usize {
    let mut out = Cursor::new(out);
    match rest[0] {
        b'\r' => out.put(*b"\\r"),
        0x08 => out.put(*b"\\b"),
        0x0c => out.put(*b"\\f"),
        control @ ..0x80 => code_unit(&mut out, control.into()),
        _ => return non_ascii(&mut out, rest, as_ascii),
    }
    1
}

/// Takes single spaces too, as they part the words of most scripts.
#[inline(always)]
fn non_ascii(out: &mut Cursor<'_>, text: &[u8], as_ascii: bool) -> usize {
    let bits = |byte: u8, count: u32| u16::from(byte) & ((1 << count) - 1);
    let mut at = 0;
    loop {
        at += match text[at..] {
            [a @ 0xc2..=0xdf, b @ 0x80..=0xbf, ..] => {
                if as_ascii {
                    code_unit(out, bits(a, 5) << 6 | bits(b, 6))
                } else {
                    out.put([a, b])
                }
                2
            }
            [a @ (0xe1..=0xec | 0xee..=0xef), b @ 0x80..=0xbf, c @ 0x80..=0xbf, ..]
            | [a @ 0xe0, b @ 0xa0..=0xbf, c @ 0x80..=0xbf, ..]
            | [a @ 0xed, b @ 0x80..=0x9f, c @ 0x80..=0xbf, ..] => {
                let unit = bits(a, 4) << 12 | bits(b, 6) << 6 | bits(c, 6);
                if as_ascii {
                    code_unit(out, unit)
                } else {
                    out.put([a, b, c])
                }
                3
            }
            [b' ', 0x80..=0xff, ..] => {
                out.put([b' ']);
                1
            }
            [0x80..=0xff, ..] => out.lend(|out| long_or_broken(out, &text[at..], as_ascii)),
            _ => return at,
        }
    }
}

/// Writes a character of four bytes, or U+FFFD for what starts none.
fn long_or_broken(out: &mut Vec<u8>, text: &[u8], as_ascii: bool) -> usize {
    let start = text[..text.len().min(4)].utf8_chunks().next().expect("the text is not empty");
    let (character, length) = match start.valid() {
        "" => ("\u{fffd}", start.invalid().len()),
        whole => (whole, whole.len()),
    };
    if as_ascii {
        character.encode_utf16().for_each(|unit| code_unit(&mut Cursor::new(out), unit));
    } else {
        out.extend_from_slice(character.as_bytes());
    }
    length
}

pub(super) fn hex_digit(number: u16) -> u8 {
    b"0123456789abcdef"[usize::from(number & 0xf)]
}

#[inline(always)]
fn code_unit(out: &mut Cursor<'_>, unit: u16) {
    out.put([b'\\', b'u', hex_digit(unit >> 12), hex_digit(unit >> 8), hex_digit(unit >> 4), hex_digit(unit)]);
}
