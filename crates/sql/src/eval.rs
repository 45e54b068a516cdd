//! An expression applied to a record, or to a group.

use std::cell::OnceCell;

use skidway_record::{Fields, Record, Store, Tag, Time, Value};

use crate::Scalar;
use crate::ast::{Builtin, Comparison, Expr};
use crate::scalar::leading_number;

/// What the records of one batch share: their tag, and one reading of the clock.
pub struct Setting {
    tag: Tag,
    clock: OnceCell<(i64, String)>,
}

impl Setting {
    pub fn new(tag: &Tag) -> Setting {
        Setting { tag: tag.clone(), clock: OnceCell::new() }
    }

    fn clock(&self) -> &(i64, String) {
        self.clock.get_or_init(|| {
            let now = jiff::Zoned::now();
            (now.timestamp().as_second(), now.strftime("%Y-%m-%d %H:%M:%S").to_string())
        })
    }
}

/// What an expression reads.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub setting: &'a Setting,
    pub store: &'a Store,
    pub time: Time,
    pub body: Fields,
    pub slots: &'a [Value],
}

impl<'a> Row<'a> {
    #[inline]
    pub fn of(setting: &'a Setting, store: &'a Store, record: &Record) -> Row<'a> {
        Row { setting, store, time: record.time, body: record.body, slots: &[] }
    }

    /// Whether it meets the condition, if there is one.
    #[inline]
    pub fn meets(&self, condition: &Option<Expr>) -> bool {
        condition.as_ref().is_none_or(|condition| condition.holds(self))
    }
}

impl Expr {
    pub fn holds(&self, row: &Row<'_>) -> bool {
        self.value(row).is_true()
    }

    /// The value in the row's store, if this is a key that is there. It may be a map or an array.
    #[inline(always)]
    pub fn find(&self, row: &Row<'_>) -> Option<Value> {
        match self {
            Expr::Key(name, sub_keys) => {
                let top = row.store.get(row.body, name.as_bytes())?;
                sub_keys.iter().try_fold(top, |value, key| row.store.get(value.as_map()?, key.as_bytes()))
            }
            Expr::Slot(slot) => row.slots.get(*slot).copied(),
            _ => None,
        }
    }

    /// The value, copied to another store.
    pub fn export(&self, row: &Row<'_>, to: &mut Store) -> Option<Value> {
        match self.find(row) {
            Some(value) => Some(to.import(row.store, value)),
            None => self.value(row).store_in(to),
        }
    }

    /// Most expressions are a bare key, whose value then stays in registers.
    #[inline(always)]
    pub fn value<'a>(&'a self, row: &Row<'a>) -> Scalar<'a> {
        match self {
            Expr::Key(name, sub_keys) if sub_keys.is_empty() => {
                row.store.get(row.body, name.as_bytes()).map_or(Scalar::Missing, |it| Scalar::of(row.store, it))
            }
            _ => self.compute(row),
        }
    }

    fn compute<'a>(&'a self, row: &Row<'a>) -> Scalar<'a> {
        let holds = |term: &Expr| term.holds(row);
        match self {
            Expr::Key(..) | Expr::Slot(_) => self.find(row).map_or(Scalar::Missing, |it| Scalar::of(row.store, it)),
            Expr::Literal(literal) => literal.into(),
            Expr::Builtin(Builtin::Now) => Scalar::Text(row.setting.clock().1.as_bytes()),
            Expr::Builtin(Builtin::UnixTimestamp) => Scalar::Int(row.setting.clock().0.into()),
            Expr::Builtin(Builtin::RecordTag) => Scalar::Text(row.setting.tag.as_bytes()),
            Expr::Builtin(Builtin::RecordTime) => Scalar::Float(row.time.as_f64()),
            Expr::Contains(key) => Scalar::Bool(key.find(row).is_some()),
            Expr::Arithmetic(first, rest) => rest
                .iter()
                .fold(first.value(row), |left, (operator, right)| left.calculate(*operator, right.value(row))),
            Expr::Compare(left, how, right) => Scalar::Bool(compare(left.value(row), *how, right, row)),
            Expr::In(left, choices) => {
                let left = left.value(row);
                Scalar::Bool(choices.iter().any(|choice| compare(left, Comparison::Equal, choice, row)))
            }
            Expr::Like(left, pattern) => Scalar::Bool(match left.value(row) {
                Scalar::Text(text) => pattern.fits(text),
                Scalar::Int(number) => pattern.fits(itoa::Buffer::new().format(number).as_bytes()),
                _ => false,
            }),
            Expr::Not(term) => Scalar::Bool(!holds(term)),
            Expr::And(terms) => Scalar::Bool(terms.iter().all(holds)),
            Expr::Or(terms) => Scalar::Bool(terms.iter().any(holds)),
        }
    }
}

/// A record's text may stand for a number on either side. Text in the query, as in Fluent Bit, may not.
fn compare(left: Scalar<'_>, how: Comparison, right: &Expr, row: &Row<'_>) -> bool {
    match (left, right.value(row)) {
        (Scalar::Int(_) | Scalar::Float(_), Scalar::Text(text)) if !matches!(right, Expr::Literal(_)) => {
            leading_number(text).is_some_and(|right| left.compare(how, right))
        }
        (_, right) => left.compare(how, right),
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::batch;

    use super::*;
    use crate::{Dialect, parse};

    const RECORD: &str =
        r#"{"s":"ab","ms":"12ms","ip":"10.0.0.1","big":18446744073709551615,"f":0.1,"t":true,"n":null,"m":{}}"#;

    fn holds(condition: &str) -> bool {
        let select =
            parse(&format!("SELECT * FROM STREAM WHERE {condition}"), Dialect::Processor).unwrap().statement.select;
        let batch = batch(&[RECORD]);
        Row::of(&Setting::new(&batch.tag), &batch.store, &batch.records[0]).meets(&select.condition)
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
            "s LIKE 'a%' AND s NOT LIKE 'A%' AND s ILIKE 'A_' AND big LIKE '184%'",
            "s IN ('x', 'ab') AND ms IN (12) AND gone NOT IN (1) AND 11 < ms",
            "1 + 2 * 3 = 7 AND (1 + 2) * -3 = -9 AND 7 / 2 = 3 AND 7 / 2.0 = 3.5 AND 7 % 4 = 3 AND 5-1-1 = 3",
            "big + 1 > big AND 1 / 0 IS NULL AND s + 1 IS NULL AND '2' * 2 = 4",
            "\"s\" = 'ab' AND @record.contains(m) AND NOT @record.contains(m['x']) AND @record.time() > 1709287200",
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
