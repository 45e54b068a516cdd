//! What an expression gives, and what operators make of it.

use std::cmp::Ordering;

use skidway_record::{Store, Value};
use skidway_select::leading;

use crate::ast::{Comparison, Literal, Operator};

#[derive(Clone, Copy, Debug)]
pub enum Scalar<'a> {
    /// An absent key, a map or an array. It is false, and compares with nothing.
    Missing,
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(&'a [u8]),
}

impl<'a> Scalar<'a> {
    #[inline]
    pub fn of(store: &'a Store, value: Value) -> Scalar<'a> {
        match value {
            Value::Null => Scalar::Null,
            Value::Bool(truth) => Scalar::Bool(truth),
            Value::Int(number) => Scalar::Int(number.into()),
            Value::Uint(number) => Scalar::Int(number.into()),
            Value::Float(number) => Scalar::Float(number),
            Value::Str(text) => Scalar::Text(store.text(text)),
            Value::Bin(_) | Value::Ext(..) | Value::Array(_) | Value::Map(_) => Scalar::Missing,
        }
    }

    /// An integer beyond 64 bits becomes the nearest float.
    pub fn store_in(self, store: &mut Store) -> Option<Value> {
        Some(match self {
            Scalar::Missing => return None,
            Scalar::Null => Value::Null,
            Scalar::Bool(truth) => Value::Bool(truth),
            Scalar::Int(number) => (i64::try_from(number).map(Value::Int))
                .or(u64::try_from(number).map(Value::Uint))
                .unwrap_or(Value::Float(number as f64)),
            Scalar::Float(number) => Value::Float(number),
            Scalar::Text(text) => store.add_str(text),
        })
    }

    /// The number that the text is as a whole, else the value itself.
    #[inline(always)]
    pub fn numeric(self) -> Scalar<'a> {
        match self {
            Scalar::Text(text @ [..=b'9', ..]) => self.number_in(text),
            _ => self,
        }
    }

    fn number_in(self, text: &[u8]) -> Scalar<'a> {
        let text @ [b'0'..=b'9' | b'-' | b'+' | b'.', ..] = text.trim_ascii() else { return self };
        let Ok(text) = str::from_utf8(text) else { return self };
        let float = || text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float);
        text.parse().ok().map(Scalar::Int).or_else(float).unwrap_or(self)
    }

    #[inline]
    pub fn as_f64(self) -> Option<f64> {
        match self {
            Scalar::Int(number) => Some(number as f64),
            Scalar::Float(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn is_true(self) -> bool {
        match self {
            Scalar::Missing | Scalar::Null => false,
            Scalar::Bool(truth) => truth,
            Scalar::Int(number) => number > 0,
            Scalar::Float(number) => number > 0.0,
            Scalar::Text(_) => true,
        }
    }

    /// Null for what is no number, and for a division by zero.
    pub(crate) fn calculate(self, operator: Operator, right: Scalar<'_>) -> Scalar<'static> {
        let (left, right) = (self.numeric(), right.numeric());
        if let (Scalar::Int(left), Scalar::Int(right)) = (left, right)
            && let Some(exact) = match operator {
                Operator::Add => left.checked_add(right),
                Operator::Subtract => left.checked_sub(right),
                Operator::Multiply => left.checked_mul(right),
                Operator::Divide => left.checked_div(right),
                Operator::Remainder => left.checked_rem(right),
            }
        {
            return Scalar::Int(exact);
        }
        let result = left.as_f64().zip(right.as_f64()).map(|(left, right)| match operator {
            Operator::Add => left + right,
            Operator::Subtract => left - right,
            Operator::Multiply => left * right,
            Operator::Divide => left / right,
            Operator::Remainder => left % right,
        });
        result.filter(|number| number.is_finite()).map_or(Scalar::Null, Scalar::Float)
    }

    pub(crate) fn compare(self, how: Comparison, right: Scalar<'_>) -> bool {
        match (self, right) {
            (Scalar::Null, Scalar::Null) => how == Comparison::Equal,
            (Scalar::Bool(left), Scalar::Bool(right)) => how == Comparison::Equal && left == right,
            _ => self.order(right).is_some_and(|order| match how {
                Comparison::Equal => order.is_eq(),
                Comparison::Less => order.is_lt(),
                Comparison::LessOrEqual => order.is_le(),
                Comparison::Greater => order.is_gt(),
                Comparison::GreaterOrEqual => order.is_ge(),
            }),
        }
    }

    fn order(self, right: Scalar<'_>) -> Option<Ordering> {
        match (self, right) {
            (Scalar::Text(left), Scalar::Text(right)) => Some(left.cmp(right)),
            (Scalar::Int(left), Scalar::Int(right)) => Some(left.cmp(&right)),
            (Scalar::Text(text), Scalar::Int(_) | Scalar::Float(_)) => leading_number(text)?.order(right),
            _ => self.as_f64()?.partial_cmp(&right.as_f64()?),
        }
    }
}

/// Beside a number, text counts as the number that it starts with. An address or a version, with its dots, is none.
pub(crate) fn leading_number(text: &[u8]) -> Option<Scalar<'static>> {
    match text.iter().filter(|&&byte| byte == b'.').count() {
        0 => leading::integer(text, 10).map(|(number, _)| Scalar::Int(number)),
        1 => leading::float(text).map(Scalar::Float),
        _ => None,
    }
}

impl<'a> From<&'a Literal> for Scalar<'a> {
    fn from(literal: &'a Literal) -> Scalar<'a> {
        match *literal {
            Literal::Null => Scalar::Null,
            Literal::Bool(truth) => Scalar::Bool(truth),
            Literal::Int(number) => Scalar::Int(number),
            Literal::Float(number) => Scalar::Float(number),
            Literal::Text(ref text) => Scalar::Text(text.as_bytes()),
        }
    }
}
