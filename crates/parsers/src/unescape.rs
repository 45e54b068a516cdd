//! Three dialects of backslash escapes.

use memchr::memchr;
use skidway_record::{Store, Text};

/// Given the text after a backslash, which is never empty: writes what the escape stands for, and returns its length.
type Dialect = fn(&[u8], &mut Vec<u8>) -> usize;

/// The text with its escapes undone. It never grows, and a backslash at its very end stays.
pub fn apply(store: &mut Store, text: Text, dialect: Dialect) -> Text {
    if memchr(b'\\', store.text(text)).is_none() {
        return text;
    }
    store.write_text(|store, out| {
        let mut rest = store.text(text);
        while let Some(at) = memchr(b'\\', rest).filter(|at| at + 1 < rest.len()) {
            out.extend_from_slice(&rest[..at]);
            rest = &rest[at + 1..];
            rest = &rest[dialect(rest, out)..];
        }
        out.extend_from_slice(rest);
    })
}

/// C's escapes of one letter. Before any other character the backslash is dropped.
pub fn simple(escape: &[u8], out: &mut Vec<u8>) -> usize {
    out.push(match escape[0] {
        b'a' => 0x07,
        b'b' => 0x08,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 0x0B,
        b'f' => 0x0C,
        b'r' => b'\r',
        other => other,
    });
    1
}

/// The simple escapes, and code points: `\101`, `\x41`, `\u0041`, `\U00000041` and surrogate pairs.
pub fn unicode(escape: &[u8], out: &mut Vec<u8>) -> usize {
    let after_letter = |(code, length)| (code, length + 1);
    let found = match escape[0] {
        b'0'..=b'7' => number(escape, 8, 3),
        b'x' => number(&escape[1..], 16, 2).map(after_letter),
        b'u' => utf16(&escape[1..]).map(after_letter),
        b'U' => number(&escape[1..], 16, 8).map(after_letter),
        _ => None,
    };
    let Some((code, length)) = found else { return simple(escape, out) };
    let character = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    length
}

/// The escapes of a MySQL string. Before any other character the backslash stays.
pub fn mysql(escape: &[u8], out: &mut Vec<u8>) -> usize {
    match escape[0] {
        b'n' | b'r' | b't' | b'\\' | b'\'' | b'"' => return simple(escape, out),
        b'0' => out.push(0),
        b'Z' => out.push(0x1A),
        other => out.extend_from_slice(&[b'\\', other]),
    }
    1
}

/// The code point of the digits after `\u`, joined with a second escape if they are the first half of a pair.
fn utf16(digits: &[u8]) -> Option<(u32, usize)> {
    let (first, length) = number(digits, 16, 4)?;
    let second = digits[length..].strip_prefix(b"\\u").and_then(|digits| number(digits, 16, 4));
    Some(match (first, second) {
        _ if length < 4 => (char::REPLACEMENT_CHARACTER.into(), length),
        (0xD800..0xDC00, Some((second @ 0xDC00..0xE000, _))) => {
            (0x10000 + ((first & 0x3FF) << 10 | second & 0x3FF), 10)
        }
        _ => (first, length),
    })
}

/// The value of the leading digits, and how many there are: at least one.
fn number(text: &[u8], radix: u32, most: usize) -> Option<(u32, usize)> {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    Some(digits.fold((0, 0), |(value, count), digit| (value * radix + digit, count + 1)))
        .filter(|(_, count)| *count > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undo(text: &str, dialect: Dialect) -> String {
        let mut store = Store::default();
        let text = store.add_text(text);
        let text = apply(&mut store, text, dialect);
        String::from_utf8(store.text(text).to_vec()).unwrap()
    }

    #[test]
    fn each_dialect_knows_its_own_escapes() {
        let text = r#"\t\"\\n\q\é\u00e9\Z\"#;
        assert_eq!(undo(text, simple), "\t\"\\nqéu00e9Z\\");
        assert_eq!(undo(text, unicode), "\t\"\\nqééZ\\");
        assert_eq!(undo(text, mysql), "\t\"\\n\\q\\é\\u00e9\x1a\\");
    }

    #[test]
    fn code_points_come_in_four_spellings_and_broken_ones_are_marked() {
        assert_eq!(undo(r"\101\xe9\U0001F600\ud83d\ude00", unicode), "Aé😀😀");
        assert_eq!(
            undo(r"\ud83d\u0041 \ude00 \u12 \UFFFFFFFF \users", unicode),
            "\u{fffd}A \u{fffd} \u{fffd} \u{fffd} users"
        );
    }
}
