//! `types`, and the texts that stand for null.

use skidway_fluentd_base::{Bool, Hash, ParseError, Regexp, TimeSettings, TimeType, Zone, write_to_s};
use skidway_options::{Diagnostics, OptionValue, Options, Reported, Section, options, suggestion};
use skidway_record::{Fields, Store, Text, Value};
use skidway_select::leading;

use super::common::invalid;
use super::time::TimeReader;
use crate::delimiter::Delimiter;

options! {
    pub struct ConversionOptions {
        /// Fields to convert, such as `size:integer,tags:array:|`. The types are `string`, `integer`, `float`, `bool`,
        /// `array` with its delimiter, and `time` with its zone and format.
        "types" => types: Hash = "",
        /// A text that this matches becomes null.
        "null_value_pattern" => null_pattern: Option<Regexp>,
        /// An empty text becomes null.
        "null_empty_string" => null_empty: Bool = "false",
    }
}

#[derive(Clone)]
pub struct Conversions {
    types: Vec<(String, Type)>,
    null_pattern: Option<Regexp>,
    null_empty: bool,
}

#[derive(Clone)]
enum Type {
    String,
    Integer,
    Float,
    Bool,
    Time(TimeReader),
    Array(Box<Delimiter>),
}

impl Conversions {
    pub fn read(
        section: &Section,
        more: Vec<(String, String)>,
        time: &TimeSettings,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self, Reported> {
        let ConversionOptions { types, null_pattern, null_empty } = ConversionOptions::read(section, diagnostics)?;
        let types = types.0.into_iter().chain(more).map(|(key, name)| match Type::named(&name, time) {
            Ok(wanted) => Ok((key, wanted)),
            Err(why) => Err(diagnostics.error(section.place_of("types"), format!("bad type for `{key}`: {why}"))),
        });
        Ok(Conversions { types: types.collect::<Result<_, _>>()?, null_pattern, null_empty: null_empty.0 })
    }

    #[inline]
    pub fn apply(&mut self, store: &mut Store, body: Fields) -> Result<(), ParseError> {
        if self.null_empty || self.null_pattern.is_some() {
            self.make_nulls(store, body)?;
        }
        for (key, wanted) in &mut self.types {
            if let Some(index) = store.position(body, key.as_bytes())
                && let value = store.fields(body)[index].value
                && !matches!(value, Value::Null | Value::Bool(false))
            {
                let converted = wanted.convert(store, value);
                store.fields_mut(body)[index].value = converted;
            }
        }
        Ok(())
    }

    fn make_nulls(&self, store: &mut Store, body: Fields) -> Result<(), ParseError> {
        for index in 0..body.len() {
            let Some(text) = store.str(store.fields(body)[index].value) else { continue };
            let matches = self.null_pattern.as_ref().map_or(Ok(false), |pattern| pattern.0.is_match(text));
            if (self.null_empty && text.is_empty()) || matches.map_err(invalid)? {
                store.fields_mut(body)[index].value = Value::Null;
            }
        }
        Ok(())
    }
}

impl Type {
    fn named(text: &str, time: &TimeSettings) -> Result<Type, String> {
        let (name, option) = text.split_once(':').map_or((text, None), |(name, option)| (name, Some(option)));
        Ok(match name {
            "string" => Type::String,
            "integer" => Type::Integer,
            "float" => Type::Float,
            "bool" => Type::Bool,
            "time" => Type::Time(TimeReader::new(&time_settings(option, time))?),
            "array" => Type::Array(Box::new(Delimiter::parse(option.unwrap_or(","))?)),
            _ => {
                let hint = suggestion(name, ["string", "integer", "float", "bool", "time", "array"]);
                return Err(format!("`{name}` is not string, integer, float, bool, time or array{hint}"));
            }
        })
    }

    fn convert(&mut self, store: &mut Store, value: Value) -> Value {
        match (&mut *self, value) {
            (Type::Time(reader), _) => reader.read(store, value).map_or(Value::Null, |time| Value::Int(time.seconds())),
            (Type::Integer, Value::Float(number)) if number.abs() < i64::MAX as f64 => Value::Int(number as i64),
            (Type::Integer, Value::Int(_) | Value::Uint(_) | Value::Float(_)) => value,
            (Type::Float, _) if let Some(number) = value.as_f64() => Value::Float(number),
            (_, Value::Str(text)) => self.convert_text(store, text),
            _ => {
                let text = store.write_text(|store, out| write_to_s(out, store, value));
                self.convert_text(store, text)
            }
        }
    }

    fn convert_text(&self, store: &mut Store, text: Text) -> Value {
        let bytes = store.text(text);
        match self {
            Type::Integer => to_i(bytes).unwrap_or(Value::Str(text)),
            Type::Float => Value::Float(without_underscores(bytes, leading::float).unwrap_or(0.0)),
            Type::Bool => Value::Bool(["true", "yes", "1"].iter().any(|it| bytes.eq_ignore_ascii_case(it.as_bytes()))),
            Type::Array(delimiter) => split(store, text, delimiter),
            Type::String | Type::Time(_) => Value::Str(text),
        }
    }
}

/// `option` is `ZONE:FORMAT`, `ZONE` or `FORMAT`.
fn time_settings(option: Option<&str>, parser: &TimeSettings) -> TimeSettings {
    let zoned = option.and_then(|option| {
        let (zone, format) = option.split_once(':').map_or((option, None), |(zone, format)| (zone, Some(format)));
        Some((Some(Zone::parse(zone).ok()?.0), format))
    });
    let (zone, format) = zoned.unwrap_or((parser.zone.clone(), option));
    TimeSettings { kind: TimeType::String, format: format.map(String::from), fallbacks: Vec::new(), zone }
}

/// The integer that the text starts with, else 0. `None` if it needs more than 64 bits.
pub fn to_i(text: &[u8]) -> Option<Value> {
    let Some(number) = without_underscores(text, |text| Some(leading::integer(text, 10)?.0)) else {
        return (!matches!(text.trim_ascii_start(), [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]))
            .then_some(Value::Int(0));
    };
    i64::try_from(number).map(Value::Int).or_else(|_| u64::try_from(number).map(Value::Uint)).ok()
}

/// Ruby lets a single underscore stand between two digits.
fn without_underscores<T>(text: &[u8], read: impl Fn(&[u8]) -> Option<T>) -> Option<T> {
    if !text.contains(&b'_') {
        return read(text);
    }
    let is_digit = |at: usize| text.get(at).is_some_and(u8::is_ascii_digit);
    let kept = (0..text.len()).filter(|&at| !(text[at] == b'_' && is_digit(at.wrapping_sub(1)) && is_digit(at + 1)));
    read(&kept.map(|at| text[at]).collect::<Vec<_>>())
}

/// Empty items at the end don't count.
fn split(store: &mut Store, text: Text, delimiter: &Delimiter) -> Value {
    let (mark, mut rest, mut empty) = (store.begin(), delimiter.begin(store, text), 0);
    while let Some(item) = delimiter.next(store, &mut rest) {
        if item.is_empty() {
            empty += 1;
            continue;
        }
        (0..std::mem::take(&mut empty)).for_each(|_| store.push(Text::EMPTY, Value::Str(Text::EMPTY)));
        store.push(Text::EMPTY, Value::Str(item));
    }
    Value::Array(store.finish(mark))
}
