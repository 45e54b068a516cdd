//! The strings of JSON that hold a backslash.

use super::vectors::{Vectors, WIDTH, load_at};
use crate::cursor::Cursor;

/// Appends the string whose text starts at `at`, and gives the position after its closing quote. An error is the
/// position of the fault. The bytes from `end` on only fill the last window.
#[inline(always)]
pub(super) fn string<V: Vectors>(
    vectors: V,
    out: &mut Vec<u8>,
    padded: &[u8],
    mut at: usize,
    end: usize,
) -> Result<usize, usize> {
    let (mut out, bytes) = (Cursor::new(out), &padded[..end]);
    loop {
        let lanes = load_at(vectors, padded, at);
        let plain = vectors.bits(vectors.quotes_and_backslashes(lanes)).trailing_zeros() as usize;
        out.put_first(plain, vectors.store(lanes));
        at += plain;
        let &next = bytes.get(at).ok_or(at)?;
        if plain == WIDTH {
            continue;
        } else if next == b'"' {
            return Ok(at + 1);
        }
        at += 1;
        let byte = match bytes.get(at) {
            Some(&same @ (b'"' | b'\\' | b'/')) => same,
            Some(b'n') => b'\n',
            Some(b't') => b'\t',
            Some(b'r') => b'\r',
            Some(b'b') => 0x08,
            Some(b'f') => 0x0c,
            Some(b'u') => {
                let (character, mut encoded);
                ((character, at), encoded) = (unicode_escape(bytes, at)?, [0; 4]);
                out.put_first(character.encode_utf8(&mut encoded).len(), encoded);
                continue;
            }
            _ => return Err(at),
        };
        out.put([byte]);
        at += 1;
    }
}

/// Gives the character whose `u` is at `at`, and the position after it. Half of a surrogate pair becomes U+FFFD.
fn unicode_escape(bytes: &[u8], at: usize) -> Result<(char, usize), usize> {
    let (first, after) = (code_unit(bytes, at + 1)?, at + 5);
    if (0xd800..0xdc00).contains(&first)
        && bytes[after..].starts_with(b"\\u")
        && let Some(Ok(pair)) = char::decode_utf16([first, code_unit(bytes, after + 2)?]).next()
    {
        return Ok((pair, after + 6));
    }
    Ok((char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER), after))
}

fn code_unit(bytes: &[u8], start: usize) -> Result<u16, usize> {
    (start..start + 4).try_fold(0, |unit, at| {
        let digit = bytes.get(at).and_then(|&byte| char::from(byte).to_digit(16)).ok_or(at)?;
        Ok(unit << 4 | digit as u16)
    })
}
