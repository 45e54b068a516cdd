//! Equality and order.

use std::cmp::Ordering;

use super::Machine;
use super::patterns::LastMatch;
use crate::heap::deeper;
use crate::methods::Method;
use crate::value::{End, Id, Outcome, Span, Val, raise, unsure};

/// The number as a float, if that is exact.
fn exact(number: Val) -> Outcome<f64> {
    match number {
        Val::Float(number) if !number.is_nan() => Ok(number),
        Val::Int(number) if number.unsigned_abs() <= 1 << 53 => Ok(number as f64),
        _ => unsure("comparing a Float with NaN or with a big integer"),
    }
}

#[inline]
fn order_numbers(a: Val, b: Val) -> Outcome<Ordering> {
    match (a, b) {
        (Val::Int(a), Val::Int(b)) => Ok(a.cmp(&b)),
        _ => Ok(exact(a)?.partial_cmp(&exact(b)?).unwrap_or(Ordering::Equal)),
    }
}

pub(super) fn covers(span: Span, value: Val) -> Outcome<bool> {
    match value {
        Val::Int(_) | Val::Float(_) => Ok(order_numbers(value, Val::Int(span.first))?.is_ge()
            && match span.end {
                End::Included => order_numbers(value, Val::Int(span.last))?.is_le(),
                End::Excluded => order_numbers(value, Val::Int(span.last))?.is_lt(),
                End::Endless => true,
            }),
        _ if value.is_plain() => Ok(false),
        _ => unsure(format_args!("whether a range holds {}", value.kind())),
    }
}

impl Machine<'_> {
    pub(super) fn equal(&mut self, a: Val, b: Val, depth: usize) -> Outcome<bool> {
        let is_known = |value: Val| value.is_plain() || matches!(value, Val::Symbol(_));
        Ok(match (a, b) {
            (Val::Str(a), Val::Str(b)) | (Val::Symbol(a), Val::Symbol(b)) => self.store.text(a) == self.store.text(b),
            (Val::Int(_) | Val::Float(_), Val::Int(_) | Val::Float(_)) | (Val::Time(_), Val::Time(_)) => {
                self.order(a, b)?.is_eq()
            }
            (Val::Nil, other) | (other, Val::Nil) => matches!(other, Val::Nil),
            (Val::Bool(a), Val::Bool(b)) => a == b,
            (Val::Array(a), Val::Array(b)) => self.equal_entries(a, b, false, depth)?,
            (Val::Hash(a), Val::Hash(b)) => self.equal_entries(a, b, true, depth)?,
            _ if is_known(a) && is_known(b) => false,
            _ => return unsure(format_args!("comparing {} with {}", a.kind(), b.kind())),
        })
    }

    fn equal_entries(&mut self, a: Id, b: Id, by_key: bool, depth: usize) -> Outcome<bool> {
        let length = self.memory.heap.open(self.store, a)?;
        if length != self.memory.heap.open(self.store, b)? {
            return Ok(false);
        }
        // After a merge, each place holds the other hash's value; a key that the first lacks adds a place.
        let other = if by_key { self.merged(a, b)? } else { b };
        if self.memory.heap.entries(other).len() != length {
            return Ok(false);
        }
        for index in 0..length {
            let [mine, theirs] = [a, other].map(|id| self.memory.heap.entries(id)[index].value);
            if !self.equal(mine, theirs, deeper(depth)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    pub(super) fn order(&self, a: Val, b: Val) -> Outcome<Ordering> {
        match (a, b) {
            (Val::Int(_) | Val::Float(_), Val::Int(_) | Val::Float(_)) => order_numbers(a, b),
            (Val::Str(a), Val::Str(b)) => Ok(self.store.text(a).cmp(self.store.text(b))),
            (Val::Time(a), Val::Time(b)) => {
                Ok(self.memory.times[a].total_nanos()?.cmp(&self.memory.times[b].total_nanos()?))
            }
            (Val::Int(_) | Val::Float(_) | Val::Str(_), _) if b.is_plain() => {
                raise("ArgumentError", format_args!("comparison of {} with {} failed", a.kind(), b.kind()))
            }
            _ => unsure(format_args!("the order of {} and {}", a.kind(), b.kind())),
        }
    }

    pub(super) fn compare(&self, value: Val, method: Method, arguments: &[Val]) -> Outcome {
        let order = self.order(value, arguments[0])?;
        Ok(Val::Bool(match method {
            Method::Less => order.is_lt(),
            Method::LessOrEqual => order.is_le(),
            Method::Greater => order.is_gt(),
            Method::GreaterOrEqual => order.is_ge(),
            _ => order.is_ge() && self.order(value, arguments[1])?.is_le(),
        }))
    }

    /// `pattern === value`, as `when` tests it.
    pub(super) fn fits(&mut self, pattern: Val, value: Val) -> Outcome<bool> {
        match (pattern, value) {
            (Val::Class(class), _) => class.includes(value),
            (Val::Range(span), _) => covers(span, value),
            (Val::Regex(regex), Val::Str(text)) => Ok(self.search(regex, text)?.is_some()),
            (Val::Regex(_), _) if value.is_plain() => {
                self.last_match = LastMatch::None;
                Ok(false)
            }
            _ => self.equal(pattern, value, 0),
        }
    }
}
