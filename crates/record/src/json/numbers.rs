//! The numbers of JSON.

use std::ops::Range;

use crate::{Text, Value};

const POWERS_OF_TEN: [f64; 15] = [1., 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// Gives the number at `start` to `take`, and the position after it. An error is the position of the fault.
#[inline(always)]
pub(super) fn read(
    bytes: &[u8],
    start: usize,
    keeps_digits: bool,
    mut take: impl FnMut(Value),
) -> Result<usize, usize> {
    let is_negative = bytes.get(start) == Some(&b'-');
    let (first, mut number) = (start + usize::from(is_negative), 0);
    let mut at = if bytes.get(first) == Some(&b'0') { first + 1 } else { digits(bytes, first, &mut number)? };
    let (whole_len, mut fraction_len) = (at - first, 0);
    if bytes.get(at) == Some(&b'.') {
        let end = digits(bytes, at + 1, &mut number)?;
        (at, fraction_len) = (end, end - at - 1);
    }
    let has_exponent = matches!(bytes.get(at), Some(b'e' | b'E'));
    if has_exponent {
        at = digits(bytes, at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))), &mut 0)?;
    }
    // Up to 15 digits are exact as a float, and so one division rounds correctly.
    if has_exponent || whole_len + fraction_len > POWERS_OF_TEN.len() {
        take(long(bytes, start..at, !has_exponent && fraction_len == 0, keeps_digits).ok_or(start)?);
    } else if fraction_len == 0 {
        take(Value::Int(if is_negative { -number } else { number }));
    } else {
        let size = number as f64 / POWERS_OF_TEN[fraction_len];
        take(Value::Float(if is_negative { -size } else { size }));
    }
    Ok(at)
}

/// Reads one digit or more onto `number`.
#[inline(always)]
fn digits(bytes: &[u8], start: usize, number: &mut i64) -> Result<usize, usize> {
    let mut at = start;
    while let Some(digit @ b'0'..=b'9') = bytes.get(at) {
        *number = number.wrapping_mul(10).wrapping_add((digit - b'0').into());
        at += 1;
    }
    if at > start { Ok(at) } else { Err(at) }
}

#[inline(never)]
fn long(bytes: &[u8], range: Range<usize>, is_whole: bool, keeps_digits: bool) -> Option<Value> {
    let text = str::from_utf8(&bytes[range.clone()]).ok()?;
    let integer = || text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Uint)).ok();
    let integer = is_whole.then(|| integer().or(keeps_digits.then(|| Value::Str(Text::at(range))))).flatten();
    integer.or_else(|| text.parse().ok().filter(|float: &f64| float.is_finite()).map(Value::Float))
}
