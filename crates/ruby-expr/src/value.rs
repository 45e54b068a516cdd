//! Ruby's values, and the ways in which an evaluation fails.

use std::fmt::Display;

use skidway_record::{Text, Time, Value};

/// A hash or an array in the [`Heap`](crate::heap::Heap).
pub type Id = usize;

#[derive(Clone, Copy, Debug)]
pub enum Val {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Text),
    Symbol(Text),
    Array(Id),
    Hash(Id),
    Range(Span),
    /// An index into the script's patterns.
    Regex(usize),
    /// An index into the matches of this record.
    Match(usize),
    /// An index into the times of this record, which `utc` changes in place.
    Time(usize),
    EventTime(Time),
    Date(jiff::civil::Date),
    IpAddr {
        is_v6: bool,
    },
    Class(Class),
    /// A value of a record that can only be passed on, such as a very big integer.
    Foreign(Value),
}

/// A range of integers.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub first: i64,
    pub last: i64,
    pub end: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Included,
    Excluded,
    Endless,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Array,
    Float,
    Hash,
    Integer,
    Numeric,
    String,
    Time,
}

impl Class {
    pub fn named(name: &str) -> Option<Class> {
        Some(match name {
            "Array" => Class::Array,
            "Float" => Class::Float,
            "Hash" => Class::Hash,
            "Integer" => Class::Integer,
            "Numeric" => Class::Numeric,
            "String" => Class::String,
            "Time" => Class::Time,
            _ => return None,
        })
    }

    pub fn includes(self, value: Val) -> Outcome<bool> {
        Ok(match (self, value) {
            (_, Val::Foreign(_)) => return unsure("the class of a big integer or of binary data"),
            (Class::Array, Val::Array(_))
            | (Class::Float | Class::Numeric, Val::Float(_))
            | (Class::Hash, Val::Hash(_))
            | (Class::Integer | Class::Numeric, Val::Int(_))
            | (Class::String, Val::Str(_))
            | (Class::Time, Val::Time(_)) => true,
            _ => false,
        })
    }
}

impl Val {
    #[inline]
    pub fn is_truthy(self) -> bool {
        !matches!(self, Val::Nil | Val::Bool(false))
    }

    pub fn count(count: usize) -> Val {
        Val::Int(count as i64)
    }

    /// Whether JSON has such a value. These convert to no other type unasked.
    pub fn is_plain(self) -> bool {
        matches!(
            self,
            Val::Nil | Val::Bool(_) | Val::Int(_) | Val::Float(_) | Val::Str(_) | Val::Array(_) | Val::Hash(_)
        )
    }

    /// What Ruby's messages call it.
    pub fn kind(self) -> &'static str {
        match self {
            Val::Nil => "nil",
            Val::Bool(true) => "true",
            Val::Bool(false) => "false",
            Val::Int(_) => "Integer",
            Val::Float(_) => "Float",
            Val::Str(_) => "String",
            Val::Symbol(_) => "Symbol",
            Val::Array(_) => "Array",
            Val::Hash(_) => "Hash",
            Val::Range(_) => "Range",
            Val::Regex(_) => "Regexp",
            Val::Match(_) => "MatchData",
            Val::Time(_) => "Time",
            Val::EventTime(_) => "Fluent::EventTime",
            Val::Date(_) => "Date",
            Val::IpAddr { .. } => "IPAddr",
            Val::Class(_) => "Class",
            Val::Foreign(Value::Uint(_)) => "a big integer",
            Val::Foreign(_) => "binary data",
        }
    }

    pub fn text(self) -> Outcome<Text> {
        match self {
            Val::Str(text) => Ok(text),
            other => other.mismatch("String"),
        }
    }

    pub fn integer(self) -> Outcome<i64> {
        match self {
            Val::Int(number) => Ok(number),
            Val::Float(_) => unsure("a Float in place of an Integer"),
            other => other.mismatch("Integer"),
        }
    }

    /// Fails for an argument that should have been of another class.
    pub fn mismatch<T>(self, wanted: &str) -> Outcome<T> {
        if self.is_plain() {
            raise("TypeError", format_args!("no implicit conversion of {} into {wanted}", self.kind()))
        } else {
            unsure(format_args!("{} in place of {wanted}", self.kind()))
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Ruby raises this exception.
    #[error("{class}: {message}")]
    Raised { class: &'static str, message: String },
    /// Only Ruby can tell the result of this.
    #[error("{0}")]
    Unsure(String),
    /// The work is past one of our limits, and nothing can rescue it.
    #[error("{0}")]
    Limit(String),
    #[error("use_default")]
    UseDefault,
    #[error("use_nil")]
    UseNil,
}

pub type Outcome<T = Val> = Result<T, Box<Failure>>;

#[cold]
pub fn raise<T>(class: &'static str, message: impl Display) -> Outcome<T> {
    Err(Box::new(Failure::Raised { class, message: message.to_string() }))
}

#[cold]
pub fn unsure<T>(what: impl Display) -> Outcome<T> {
    Err(Box::new(Failure::Unsure(what.to_string())))
}

#[cold]
pub fn past_limit<T>(why: impl Display) -> Outcome<T> {
    Err(Box::new(Failure::Limit(why.to_string())))
}

impl From<skidway_regex::MatchError> for Box<Failure> {
    fn from(error: skidway_regex::MatchError) -> Box<Failure> {
        Box::new(Failure::Limit(error.to_string()))
    }
}
