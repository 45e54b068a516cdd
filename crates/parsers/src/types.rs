//! The `types` option: strings to numbers and booleans, by C's lenient rules.

use skidway_options::{OptionValue, choice};
use skidway_record::{Fields, Store, Value};

choice! {
    enum Type { Integer = "integer", Float = "float", Bool = "bool", Hex = "hex", String = "string" }
}

#[derive(Debug, Default)]
pub struct Types(Vec<(String, Type)>);

impl Types {
    #[inline]
    pub fn apply(&self, store: &mut Store, body: Fields) {
        if self.0.is_empty() {
            return;
        }
        for index in 0..body.len() {
            let field = store.fields(body)[index];
            let is_key = |key: &str| key.len() == field.key.len() && key.as_bytes() == store.text(field.key);
            if let Some((_, wanted)) = self.0.iter().find(|(key, _)| is_key(key))
                && let Some(value) = store.str(field.value).and_then(|text| convert(text, *wanted))
            {
                store.fields_mut(body)[index].value = value;
            }
        }
    }
}

fn entries(text: &str) -> impl Iterator<Item = Result<(String, Type), String>> {
    text.split_ascii_whitespace().map(|entry| {
        let (key, wanted) = entry.split_once(':').ok_or_else(|| format!("`{entry}` is not of the form KEY:TYPE"))?;
        Ok((key.to_owned(), Type::parse(wanted)?))
    })
}

impl OptionValue for Types {
    fn kind() -> String {
        "KEY:TYPE ...".into()
    }

    /// Fluent Bit starts with a bad entry and leaves that field a string, so it is no error.
    fn parse(text: &str) -> Result<Types, String> {
        Ok(Types(entries(text).flatten().collect()))
    }

    fn caution(text: &str) -> Option<String> {
        entries(text).find_map(Result::err).map(|why| format!("a field stays a string, as {why}"))
    }
}

/// A number is whatever the text starts with, else 0. `None` leaves the string as it is.
#[inline]
fn convert(text: &[u8], wanted: Type) -> Option<Value> {
    match wanted {
        Type::Integer => {
            let (negative, digits) = sign(text);
            let size = i128::from(whole_number(digits, 10));
            Some(Value::Int((if negative { -size } else { size }).clamp(i64::MIN.into(), i64::MAX.into()) as i64))
        }
        Type::Hex => {
            let (negative, digits) = sign(text);
            let size = whole_number(after(digits, "0x").unwrap_or(digits), 16);
            Some(Value::unsigned(if negative { size.wrapping_neg() } else { size }))
        }
        Type::Float => {
            let (negative, digits) = sign(text);
            Some(Value::Float(float(digits).map_or(0.0, |size| if negative { -size } else { size })))
        }
        Type::Bool if after(text, "true").is_some() => Some(Value::Bool(true)),
        Type::Bool if after(text, "false").is_some() => Some(Value::Bool(false)),
        Type::Bool | Type::String => None,
    }
}

fn after<'a>(text: &'a [u8], prefix: &str) -> Option<&'a [u8]> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}

/// Whether the number is negative, and the text after its sign.
#[inline]
fn sign(text: &[u8]) -> (bool, &[u8]) {
    match text.trim_ascii_start() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] | rest => (false, rest),
    }
}

#[inline]
fn whole_number(text: &[u8], radix: u32) -> u64 {
    let digits = text.iter().map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold(0, |number: u64, digit| number.saturating_mul(radix.into()).saturating_add(digit.into()))
}

/// The infinities and NaN, which JSON lacks, count as no number.
fn float(text: &[u8]) -> Option<f64> {
    if let Some(digits) = after(text, "0x") {
        return Some(whole_number(digits, 16) as f64);
    }
    let past_digits = |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = past_digits(0);
    if text.get(end) == Some(&b'.') {
        end = past_digits(end + 1);
    }
    match text[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => end = past_digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end = past_digits(end + 2),
        _ => {}
    }
    str::from_utf8(&text[..end]).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_from_the_start_and_stops_at_the_ends_of_its_range() {
        for (text, wanted, expected) in [
            (" -12kB", Type::Integer, Some(Value::Int(-12))),
            ("99999999999999999999999", Type::Integer, Some(Value::Int(i64::MAX))),
            ("-9223372036854775809", Type::Integer, Some(Value::Int(i64::MIN))),
            ("0XfFg", Type::Hex, Some(Value::Int(255))),
            ("1ffffffffffffffff", Type::Hex, Some(Value::Uint(u64::MAX))),
            ("-.5e-1s", Type::Float, Some(Value::Float(-0.05))),
            ("2.e", Type::Float, Some(Value::Float(2.0))),
            ("-", Type::Float, Some(Value::Float(0.0))),
            ("TRUE!", Type::Bool, Some(Value::Bool(true))),
            ("1", Type::Bool, None),
        ] {
            assert_eq!(format!("{:?}", convert(text.as_bytes(), wanted)), format!("{expected:?}"), "{text}");
        }
    }
}
