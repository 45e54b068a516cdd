//! Integers and floats.

use super::unknown;
use crate::methods::Method;
use crate::value::{Outcome, Val, raise, unsure};

pub(super) fn call(number: Val, method: Method, arguments: &[Val]) -> Outcome {
    use Method::*;
    match (number, method, arguments) {
        (_, Add | Subtract | Multiply | Divide | Modulo | Power, &[other]) => arithmetic(number, method, other),
        (Val::Int(_), ToI | Round | Ceil | Floor, []) | (Val::Float(_), ToF, _) | (_, Dup, _) => Ok(number),
        (Val::Int(_), Round, &[Val::Int(0..=99)]) => Ok(number),
        (Val::Int(number), ToF, _) => Ok(Val::Float(number as f64)),
        (Val::Int(number), Even | Odd, _) => Ok(Val::Bool((number % 2 == 0) == (method == Even))),
        (Val::Int(number), Zero | Positive | Negative, _) => call(Val::Float(number as f64), method, arguments),
        (Val::Float(number), Zero, _) => Ok(Val::Bool(number == 0.0)),
        (Val::Float(number), Positive, _) => Ok(Val::Bool(number > 0.0)),
        (Val::Float(number), Negative, _) => Ok(Val::Bool(number < 0.0)),
        (Val::Int(number), Abs, _) => small(number.checked_abs()),
        (Val::Int(number), Negate, _) => small(number.checked_neg()),
        (Val::Float(number), Abs, _) => Ok(Val::Float(number.abs())),
        (Val::Float(number), Negate, _) => Ok(Val::Float(-number)),
        (Val::Float(number), ToI, _) => whole(number.trunc()),
        (Val::Float(number), Ceil, _) => whole(number.ceil()),
        (Val::Float(number), Floor, _) => whole(number.floor()),
        (Val::Float(number), Round, [] | [Val::Int(0)]) => whole(number.round()),
        (Val::Float(number), Round, &[Val::Int(places @ 1..=9)]) => round(number, places as u32),
        _ => unknown(number, method),
    }
}

fn small(number: Option<i64>) -> Outcome {
    number.map_or_else(|| unsure("an integer of more than 64 bits"), |number| Ok(Val::Int(number)))
}

fn whole(number: f64) -> Outcome {
    if !number.is_finite() {
        return raise("FloatDomainError", "the number is not finite");
    }
    small((number.abs() < i64::MAX as f64).then_some(number as i64))
}

/// Rounds half away from zero, and corrects for the error of scaling as Ruby does.
fn round(number: f64, places: u32) -> Outcome {
    let (size, scale) = (number.abs(), f64::from(10_u32.pow(places)));
    let mut scaled = (size * scale).round();
    if (scaled + 0.5) / scale <= size {
        scaled += 1.0;
    }
    if scaled < 1e14 && (scaled > 0.0 || number.is_sign_positive()) {
        Ok(Val::Float((scaled / scale).copysign(number)))
    } else {
        unsure("rounding a Float of this size")
    }
}

fn arithmetic(a: Val, method: Method, b: Val) -> Outcome {
    match (a, b) {
        (Val::Int(a), Val::Int(b)) => integers(a, method, b),
        (Val::Int(a), Val::Float(b)) => floats(a as f64, method, b),
        (Val::Float(a), Val::Int(b)) => floats(a, method, b as f64),
        (Val::Float(a), Val::Float(b)) => floats(a, method, b),
        _ if b.is_plain() => raise("TypeError", format_args!("{} can't be coerced into {}", b.kind(), a.kind())),
        _ => unsure(format_args!("arithmetic with {}", b.kind())),
    }
}

fn integers(a: i64, method: Method, b: i64) -> Outcome {
    // Ruby rounds a quotient down, not towards zero.
    let overshoots = |rest: i64| rest != 0 && (rest < 0) != (b < 0);
    small(match method {
        Method::Add => a.checked_add(b),
        Method::Subtract => a.checked_sub(b),
        Method::Multiply => a.checked_mul(b),
        Method::Power if b < 0 => return unsure("a Rational"),
        Method::Power => u32::try_from(b).ok().and_then(|exponent| a.checked_pow(exponent)),
        _ if b == 0 => return raise("ZeroDivisionError", "divided by 0"),
        Method::Divide => a.checked_rem(b).map(|rest| a / b - i64::from(overshoots(rest))),
        _ => a.checked_rem(b).map(|rest| if overshoots(rest) { rest + b } else { rest }),
    })
}

fn floats(a: f64, method: Method, b: f64) -> Outcome {
    Ok(Val::Float(match method {
        Method::Add => a + b,
        Method::Subtract => a - b,
        Method::Multiply => a * b,
        Method::Divide => a / b,
        Method::Modulo if a >= 0.0 && b > 0.0 => a % b,
        _ => return unsure(format_args!("this use of `{}` on a Float", method.name())),
    }))
}

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// The text after its leading blanks, and the length of its sign.
fn signed(text: &[u8]) -> (&[u8], usize) {
    let text = &text[text.iter().take_while(|&&byte| is_space(byte)).count()..];
    (text, usize::from(matches!(text.first(), Some(b'+' | b'-'))))
}

fn digits_end(text: &[u8], start: usize) -> usize {
    start + text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

fn parse<T: std::str::FromStr>(digits: &[u8]) -> Option<T> {
    std::str::from_utf8(digits).ok()?.parse().ok()
}

/// `String#to_i`.
pub(super) fn leading_integer(text: &[u8]) -> Outcome {
    let (text, sign) = signed(text);
    let end = digits_end(text, sign);
    match (&text[sign..end], &text[end..]) {
        (_, [b'_', b'0'..=b'9' | b'_', ..]) | (b"0", [b'd' | b'D', ..]) => {
            unsure("`to_i` on this spelling of a number")
        }
        ([], _) => Ok(Val::Int(0)),
        _ => small(parse(&text[..end])),
    }
}

/// `String#to_f`; `None` for the spellings on which versions of Ruby differ, and for very long numbers.
pub fn leading_float(text: &[u8]) -> Option<f64> {
    let (text, sign) = signed(text);
    let whole_end = digits_end(text, sign);
    let mut end = match text[whole_end..] {
        [b'.', b'0'..=b'9', ..] if whole_end > sign => digits_end(text, whole_end + 1),
        [b'.', b'0'..=b'9' | b'e' | b'E', ..] => return None,
        _ if whole_end == sign => return Some(0.0),
        _ => whole_end,
    };
    let digit_count = end - sign;
    match text[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => end = digits_end(text, end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end = digits_end(text, end + 2),
        _ => {}
    }
    let is_odd = digit_count > 20 || matches!(text.get(end), Some(b'_' | b'x' | b'X'));
    parse(&text[..end]).filter(|number: &f64| !is_odd && (number.is_normal() || *number == 0.0))
}
