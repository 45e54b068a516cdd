//! The number that a text starts with, read as C's `strtol` and `strtod` do.

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn skip_digits(text: &[u8], radix: u32) -> &[u8] {
    &text[text.iter().take_while(|byte| char::from(**byte).is_digit(radix)).count()..]
}

/// The integer at the start of `text`, and the rest. In radix 16 it may start with `0x`. It stops growing at the ends
/// of its range.
#[inline]
pub fn integer(text: &[u8], radix: u32) -> Option<(i128, &[u8])> {
    let (is_negative, digits) = split_sign(text.trim_ascii_start());
    let digits = match digits {
        [b'0', b'x' | b'X', first, ..] if radix == 16 && first.is_ascii_hexdigit() => &digits[2..],
        _ => digits,
    };
    let (mut size, mut count) = (0_u128, 0);
    for digit in digits.iter().map_while(|&byte| char::from(byte).to_digit(radix)) {
        size = size.saturating_mul(radix.into()).saturating_add(digit.into());
        count += 1;
    }
    let size = i128::try_from(size).unwrap_or(i128::MAX);
    (count > 0).then_some((if is_negative { -size } else { size }, &digits[count..]))
}

/// The decimal number at the start of `text`.
pub fn float(text: &[u8]) -> Option<f64> {
    let text = text.trim_ascii_start();
    let mut rest = skip_digits(split_sign(text).1, 10);
    if let [b'.', fraction @ ..] = rest {
        rest = skip_digits(fraction, 10);
    }
    if let [b'e' | b'E', exponent @ ..] = rest
        && let (_, digits @ [b'0'..=b'9', ..]) = split_sign(exponent)
    {
        rest = skip_digits(digits, 10);
    }
    str::from_utf8(&text[..text.len() - rest.len()]).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_stops_where_the_number_does() {
        assert_eq!(integer(b" -12ms", 10), Some((-12, &b"ms"[..])));
        assert_eq!(integer(b"0xFFg", 16), Some((255, &b"g"[..])));
        assert_eq!(integer(b"0x", 16), Some((0, &b"x"[..])));
        assert_eq!(integer(b"-", 10), None);
        assert_eq!(integer(&[b'9'; 50], 10), Some((i128::MAX, &b""[..])));
        for (text, expected) in [("+1.5e3x", Some(1500.0)), (".5e", Some(0.5)), ("2.e-", Some(2.0)), (".e1", None)] {
            assert_eq!(float(text.as_bytes()), expected, "{text}");
        }
    }
}
