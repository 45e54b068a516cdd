//! What a [`Condition`](crate::Condition) asks of one value.

use std::cmp::Ordering;

use skidway_record::{Store, Value, json};
use skidway_regex::{MatchError, Regex};

use crate::leading;

#[derive(Clone, Debug)]
pub enum Test {
    Any,
    Not(Box<Test>),
    IsNull,
    /// It is this very string.
    IsString(Box<str>),
    /// It is a string in which the pattern is found.
    StringMatches(Regex),
    /// Like `StringMatches`, and a boolean counts as the word `true` or `false`.
    WordMatches(Regex),
    /// The pattern is found in a string, an integer or a boolean, or in what the function writes for another value.
    TextMatches(Regex, fn(&mut Vec<u8>, &Store, Value)),
    /// The comparison has this outcome. An array has none, so it fails the test either way.
    Compares(Comparison, bool),
}

/// A question that values of different types can answer: `404` and `"404"` give the same result.
#[derive(Clone, Debug)]
pub enum Comparison {
    OneOf(Vec<Literal>),
    /// The pattern is found in a string, or in the JSON form of any other value.
    Matches(Regex),
    /// It stands to the number in one of these ways. A string counts as the number it starts with; all else as 0.
    Orders(&'static [Ordering], f64),
}

/// A value in a config, where its type is not known.
#[derive(Clone, Debug)]
pub struct Literal {
    text: Box<str>,
    integer: Option<i128>,
    float: Option<f64>,
}

impl Test {
    pub fn negated(self) -> Test {
        Test::Not(Box::new(self))
    }

    pub fn passes(&self, store: &Store, value: Value) -> Result<bool, MatchError> {
        match (self, value) {
            (Test::Any, _) | (Test::IsNull, Value::Null) => Ok(true),
            (Test::Not(test), _) => test.passes(store, value).map(|passes| !passes),
            (Test::IsString(wanted), Value::Str(text) | Value::Bin(text)) => Ok(store.text(text) == wanted.as_bytes()),
            (Test::StringMatches(regex) | Test::WordMatches(regex), Value::Str(text)) => {
                regex.is_match(store.text(text))
            }
            (Test::WordMatches(regex), Value::Bool(_)) => with_text(store, value, |word| regex.is_match(word)),
            (Test::TextMatches(regex, _), Value::Str(_) | Value::Bin(_) | Value::Int(_) | Value::Bool(_)) => {
                with_text(store, value, |text| regex.is_match(text))
            }
            (Test::TextMatches(regex, write), _) => {
                let mut text = Vec::new();
                write(&mut text, store, value);
                regex.is_match(&text)
            }
            (Test::Compares(..), Value::Array(_)) => Ok(false),
            (Test::Compares(comparison, outcome), _) => Ok(comparison.outcome(store, value)? == *outcome),
            _ => Ok(false),
        }
    }
}

impl Comparison {
    fn outcome(&self, store: &Store, value: Value) -> Result<bool, MatchError> {
        match self {
            Comparison::OneOf(literals) => Ok(literals.iter().any(|literal| literal.equals(store, value))),
            Comparison::Matches(regex) => with_text(store, value, |text| regex.is_match(text)),
            Comparison::Orders(ways, bound) => {
                let number = value.as_f64().or_else(|| leading::float(store.str(value)?)).unwrap_or(0.0);
                Ok(number.partial_cmp(bound).is_some_and(|way| ways.contains(&way)))
            }
        }
    }
}

impl Literal {
    pub fn new(text: &str) -> Literal {
        Literal { text: text.into(), integer: text.parse().ok(), float: text.parse().ok() }
    }

    fn equals(&self, store: &Store, value: Value) -> bool {
        match (value, self.integer) {
            (Value::Int(number), Some(integer)) => i128::from(number) == integer,
            (Value::Uint(number), Some(integer)) => i128::from(number) == integer,
            (Value::Int(_) | Value::Uint(_) | Value::Float(_), _) => value.as_f64() == self.float,
            _ => with_text(store, value, |text| text == self.text.as_bytes()),
        }
    }
}

fn with_text<T>(store: &Store, value: Value, read: impl FnOnce(&[u8]) -> T) -> T {
    match value {
        Value::Str(text) | Value::Bin(text) => read(store.text(text)),
        Value::Int(number) => read(itoa::Buffer::new().format(number).as_bytes()),
        Value::Bool(true) => read(b"true"),
        Value::Bool(false) => read(b"false"),
        Value::Null => read(b"null"),
        _ => read(json::to_string(store, value).as_bytes()),
    }
}
