//! Numbers as text.

#[inline]
pub fn write_integer(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// The eight digits of a number below a hundred million, with zeros before them.
#[inline(always)]
pub fn eight_digits(number: u32) -> [u8; 8] {
    (digit_values(number) | ZEROS).to_le_bytes()
}

/// How many digits a number below a hundred million has, and those.
#[inline(always)]
pub(crate) fn short_integer(number: u32) -> (usize, [u8; 8]) {
    let values = digit_values(number);
    let zeros = (values | 1 << 56).trailing_zeros() / 8;
    (8 - zeros as usize, ((values | ZEROS) >> (8 * zeros)).to_le_bytes())
}

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// A digit in each byte. It divides two halves by 100 at once, then four quarters by 10.
#[inline(always)]
fn digit_values(number: u32) -> u64 {
    let halves = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
    let hundreds = ((halves * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let quarters = hundreds | (halves - 100 * hundreds) << 16;
    let tens = ((quarters * 103) >> 10) & 0x000f_000f_000f_000f;
    tens | (quarters - 10 * tens) << 8
}

/// Writes the shortest digits that read back the same, laid out as Fluent Bit does: `3.0`, `0.0001`, `1e-05`,
/// `1e+21`. What is not finite is written as `NaN`, `inf` or `-inf`.
pub fn write_float(out: &mut Vec<u8>, number: f64) {
    let size = number.abs();
    if (1e-4..1e16).contains(&size) || size == 0.0 || !size.is_finite() {
        out.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
    } else if (1e16..i64::MAX as f64).contains(&size) {
        write_integer(out, number as i64);
        out.extend_from_slice(b".0");
    } else {
        write_with_exponent(out, number);
    }
}

/// The library writes `0.000015` for `1.5e-05`, and `1e-7` for `1e-07`.
fn write_with_exponent(out: &mut Vec<u8>, number: f64) {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format(number.abs()).as_bytes();
    out.extend(number.is_sign_negative().then_some(b'-'));
    match text {
        [b'0', b'.', b'0', b'0', b'0', b'0', only] => out.extend_from_slice(&[*only, b'e', b'-', b'0', b'5']),
        [b'0', b'.', b'0', b'0', b'0', b'0', first, rest @ ..] => {
            out.extend([*first, b'.'].iter().chain(rest).chain(b"e-05"))
        }
        [start @ .., b'-', digit] => out.extend(start.iter().chain(&[b'-', b'0', *digit])),
        _ => out.extend_from_slice(text),
    }
}

/// The same digits as Ruby lays them out: `3.0`, `0.0001`, `1.0e-05`, `1.0e+15`, `Infinity`.
pub fn write_ruby_float(out: &mut Vec<u8>, number: f64) {
    let size = number.abs();
    if (1e-4..1e15).contains(&size)
        || size == 0.0
        || size.is_nan()
        || (size < 1e16 && size.fract() != 0.0 && size > 1.0)
    {
        return write_float(out, number);
    }
    let text = format!("{number:e}");
    let Some((digits, exponent)) = text.split_once('e') else {
        return out.extend_from_slice(text.replace("inf", "Infinity").as_bytes());
    };
    let point = if digits.contains('.') { "" } else { ".0" };
    let (sign, exponent) = exponent.strip_prefix('-').map_or(('+', exponent), |rest| ('-', rest));
    out.extend_from_slice(format!("{digits}{point}e{sign}{exponent:0>2}").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_integers_have_their_digits() {
        for number in (0..10_000).flat_map(|half| [half, half * 10_001]) {
            let (count, digits) = short_integer(number);
            assert_eq!(digits[..count], *number.to_string().as_bytes());
            assert_eq!(eight_digits(number), *format!("{number:08}").as_bytes());
        }
    }

    #[test]
    fn floats_are_laid_out_as_in_fluent_bit() {
        for (number, expected) in [
            (3.0, "3.0"),
            (-0.0, "-0.0"),
            (0.1 + 0.2, "0.30000000000000004"),
            (1e-4, "0.0001"),
            (-1.5e-5, "-1.5e-05"),
            (1e-5, "1e-05"),
            (1.25e-7, "1.25e-07"),
            (-1e-10, "-1e-10"),
            (1.5e300, "1.5e+300"),
            (1e15, "1000000000000000.0"),
            (-1e18, "-1000000000000000000.0"),
            (1e21, "1e+21"),
            (5e-324, "5e-324"),
        ] {
            let mut out = Vec::new();
            write_float(&mut out, number);
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}
