//! The `types` option: strings to numbers and booleans, by C's lenient rules.

use skidway_options::{OptionValue, choice};
use skidway_record::{Fields, Store, Value};
use skidway_select::leading;

choice! {
    enum Type { Integer = "integer", Float = "float", Bool = "bool", Hex = "hex", String = "string" }
}

#[derive(Debug, Default)]
pub struct Types(Vec<(String, Type)>);

impl Types {
    /// `int` is what other grok tools call `integer`.
    pub fn is_name(name: &str) -> bool {
        name == "int" || Type::parse(name).is_ok()
    }

    /// Adds fields with types for which [`is_name`](Types::is_name) holds.
    pub fn extend(&mut self, types: Vec<(String, String)>) {
        self.0.extend(types.into_iter().map(|(key, name)| (key, Type::parse(&name).unwrap_or(Type::Integer))));
    }

    #[inline]
    pub fn apply(&self, store: &mut Store, body: Fields) {
        if self.0.is_empty() {
            return;
        }
        for index in 0..body.len() {
            let field = store.fields(body)[index];
            if let Some((_, wanted)) = self.0.iter().find(|(key, _)| store.is(field.key, key.as_bytes()))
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
        Type::Integer if text.len() <= 18 && text.iter().all(u8::is_ascii_digit) => {
            Some(Value::Int(text.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0'))))
        }
        Type::Integer => Some(Value::Int(integer(text, 10).clamp(i64::MIN.into(), i64::MAX.into()) as i64)),
        Type::Hex => {
            let number = integer(text, 16);
            let size = u64::try_from(number.unsigned_abs()).unwrap_or(u64::MAX);
            Some(Value::unsigned(if number < 0 { size.wrapping_neg() } else { size }))
        }
        Type::Float if is_hex(text) => Some(Value::Float(integer(text, 16) as f64)),
        Type::Float => Some(Value::Float(leading::float(text).unwrap_or(0.0))),
        Type::Bool if starts_with(text, "true") => Some(Value::Bool(true)),
        Type::Bool if starts_with(text, "false") => Some(Value::Bool(false)),
        Type::Bool | Type::String => None,
    }
}

#[inline]
fn integer(text: &[u8], radix: u32) -> i128 {
    leading::integer(text, radix).map_or(0, |(number, _)| number)
}

fn is_hex(text: &[u8]) -> bool {
    matches!(leading::integer(text, 10), Some((0, [b'x' | b'X', ..])))
}

fn starts_with(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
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
            ("-0x10", Type::Float, Some(Value::Float(-16.0))),
            ("-1", Type::Hex, Some(Value::Uint(u64::MAX))),
            ("2.e", Type::Float, Some(Value::Float(2.0))),
            ("-", Type::Float, Some(Value::Float(0.0))),
            ("TRUE!", Type::Bool, Some(Value::Bool(true))),
            ("1", Type::Bool, None),
        ] {
            assert_eq!(format!("{:?}", convert(text.as_bytes(), wanted)), format!("{expected:?}"), "{text}");
        }
    }
}
