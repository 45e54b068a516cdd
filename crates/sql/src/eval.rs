//! A query applied to a record.

use std::cmp::Ordering;

use skidway_record::{Fields, Store, Value};
use skidway_select::leading;

use crate::ast::{Comparison, Expr, Literal};

/// What an expression gives.
#[derive(Clone, Copy, Debug)]
enum Scalar<'a> {
    /// An absent key, a map or an array. It is false, and compares with nothing.
    Missing,
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(&'a [u8]),
}

impl Expr {
    /// Whether the record with this body meets the condition.
    pub fn holds(&self, store: &Store, body: Fields) -> bool {
        match self.value(store, body) {
            Scalar::Missing | Scalar::Null => false,
            Scalar::Bool(truth) => truth,
            Scalar::Int(number) => number > 0,
            Scalar::Float(number) => number > 0.0,
            Scalar::Text(_) => true,
        }
    }

    fn value<'a>(&'a self, store: &'a Store, body: Fields) -> Scalar<'a> {
        let holds = |term: &Expr| term.holds(store, body);
        match self {
            Expr::Key(name) => store.get(body, name.as_bytes()).map_or(Scalar::Missing, |value| scalar(store, value)),
            Expr::Literal(literal) => literal.into(),
            Expr::Compare(left, how, right) => {
                Scalar::Bool(compare(left.value(store, body), *how, right.value(store, body)))
            }
            Expr::Not(term) => Scalar::Bool(!holds(term)),
            Expr::And(terms) => Scalar::Bool(terms.iter().all(holds)),
            Expr::Or(terms) => Scalar::Bool(terms.iter().any(holds)),
        }
    }
}

fn scalar(store: &Store, value: Value) -> Scalar<'_> {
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

fn compare(left: Scalar<'_>, how: Comparison, right: Scalar<'_>) -> bool {
    match (left, right) {
        (Scalar::Null, Scalar::Null) => how == Comparison::Equal,
        (Scalar::Bool(left), Scalar::Bool(right)) => how == Comparison::Equal && left == right,
        _ => order(left, right).is_some_and(|order| match how {
            Comparison::Equal => order.is_eq(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }),
    }
}

fn order(left: Scalar<'_>, right: Scalar<'_>) -> Option<Ordering> {
    match (left, right) {
        (Scalar::Text(left), Scalar::Text(right)) => Some(left.cmp(right)),
        (Scalar::Text(text), Scalar::Int(_) | Scalar::Float(_)) => order(leading_number(text)?, right),
        (Scalar::Int(left), Scalar::Int(right)) => Some(left.cmp(&right)),
        (Scalar::Int(left), Scalar::Float(right)) => (left as f64).partial_cmp(&right),
        (Scalar::Float(left), Scalar::Int(right)) => left.partial_cmp(&(right as f64)),
        (Scalar::Float(left), Scalar::Float(right)) => left.partial_cmp(&right),
        _ => None,
    }
}

/// Beside a number, text counts as the number that it starts with. An address or a version, with its dots, is none.
fn leading_number(text: &[u8]) -> Option<Scalar<'static>> {
    match text.iter().filter(|&&byte| byte == b'.').count() {
        0 => leading::integer(text, 10).map(|(number, _)| Scalar::Int(number)),
        1 => leading::float(text).map(Scalar::Float),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::batch;

    use crate::parse;

    const RECORD: &str =
        r#"{"s":"ab","ms":"12ms","ip":"10.0.0.1","big":18446744073709551615,"f":0.1,"t":true,"n":null,"m":{}}"#;

    fn holds(condition: &str) -> bool {
        let select = parse(&format!("SELECT * FROM STREAM WHERE {condition}")).unwrap().select;
        let batch = batch(&[RECORD]);
        select.condition.unwrap().holds(&batch.store, batch.records[0].body)
    }

    #[test]
    fn conditions_that_hold() {
        for condition in [
            "s = 'ab' AND s < 'abc' AND s > 'a' AND s != 'AB'",
            "ms = 12 AND ms < 12.5",
            "big > 18446744073709551614",
            "f = 0.1 AND f > 0 AND f <= 0.1",
            "t AND t = true AND s AND 1",
            "n IS NULL AND gone IS NOT NULL AND m IS NOT NULL",
            "gone OR NOT n",
        ] {
            assert!(holds(condition), "{condition}");
        }
    }

    #[test]
    fn values_of_different_kinds_do_not_compare() {
        for condition in
            ["ip >= 10", "s >= 0", "f = '0.1'", "t = 1", "t >= true", "n = 0", "m", "gone < 1", "gone IS NULL"]
        {
            assert!(!holds(condition), "{condition}");
        }
    }
}
