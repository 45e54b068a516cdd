//! Calls of functions and aggregates.

use skidway_options::suggestion;

use super::{Dialect, Parse, Parser};
use crate::Scalar;
use crate::ast::{Aggregate, Builtin, Expr, Function, Literal};

#[derive(Clone, Copy)]
enum Callee {
    Builtin(Builtin),
    Contains,
    Aggregate(Function),
    /// Its second argument runs from 0 to this.
    Percentile(f64),
    Forecast,
}

const CALLEES: [(&str, Callee); 15] = [
    ("NOW", Callee::Builtin(Builtin::Now)),
    ("UNIX_TIMESTAMP", Callee::Builtin(Builtin::UnixTimestamp)),
    ("RECORD_TAG", Callee::Builtin(Builtin::RecordTag)),
    ("RECORD_TIME", Callee::Builtin(Builtin::RecordTime)),
    ("@record.time", Callee::Builtin(Builtin::RecordTime)),
    ("@record.contains", Callee::Contains),
    ("COUNT", Callee::Aggregate(Function::Count)),
    ("SUM", Callee::Aggregate(Function::Sum)),
    ("AVG", Callee::Aggregate(Function::Average)),
    ("MIN", Callee::Aggregate(Function::Min)),
    ("MAX", Callee::Aggregate(Function::Max)),
    ("MEDIAN", Callee::Aggregate(Function::Quantile(0.5))),
    ("PERCENTILE", Callee::Percentile(100.0)),
    ("PERCENTILE_CONT", Callee::Percentile(1.0)),
    ("TIMESERIES_FORECAST", Callee::Forecast),
];

impl Parser<'_> {
    pub(super) fn call(&mut self) -> Parse<Expr> {
        let (start, name) = (self.next, self.word(self.next));
        let Some(&(_, callee)) = CALLEES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
            let hint = suggestion(name, CALLEES.map(|(known, _)| known));
            return Err(self.error(format!("there is no function `{name}`{hint}")));
        };
        self.next += 1;
        let call = self.nested(|this| match callee {
            Callee::Builtin(builtin) => Ok(Expr::Builtin(builtin)),
            Callee::Contains => Ok(Expr::Contains(this.key("a key")?.into())),
            Callee::Aggregate(Function::Count) => this.aggregate(start, Self::count),
            Callee::Aggregate(function) => this.aggregate(start, |this| Ok((this.expression()?, function))),
            Callee::Percentile(top) => this.aggregate(start, |this| this.percentile(top)),
            Callee::Forecast => {
                this.aggregate(start, |this| Ok((this.expression()?, Function::Forecast(this.amount()?))))
            }
        })?;
        self.expect(")", "`)`").map(|()| call)
    }

    fn aggregate(&mut self, start: usize, inside: impl FnOnce(&mut Self) -> Parse<(Expr, Function)>) -> Parse<Expr> {
        let Some(mut aggregates) = self.aggregates.take() else {
            let home = if self.dialect == Dialect::Processor { "a stream task" } else { "a column or HAVING" };
            return Err(self.error_at(start, format!("an aggregate can't stand here, only in {home}")));
        };
        let (argument, function) = inside(self)?;
        let aggregate = Aggregate { function, argument };
        let slot = aggregates.iter().position(|known| *known == aggregate).unwrap_or(aggregates.len());
        if slot == aggregates.len() {
            aggregates.push(aggregate);
        }
        self.aggregates = Some(aggregates);
        Ok(Expr::Slot(slot))
    }

    fn count(&mut self) -> Parse<(Expr, Function)> {
        if self.take("*") {
            return Ok((Expr::Literal(Literal::Bool(true)), Function::Count));
        }
        let is_distinct = !self.is_followed_by(")") && self.take_word("DISTINCT");
        Ok((self.expression()?, if is_distinct { Function::CountDistinct } else { Function::Count }))
    }

    fn percentile(&mut self, top: f64) -> Parse<(Expr, Function)> {
        let (argument, rank) = (self.expression()?, self.amount()?);
        if !(0.0..=top).contains(&rank) {
            return Err(self.error_at(self.next - 1, format!("this must be from 0 to {top}")));
        }
        if top > 1.0 && rank > 0.0 && rank < 1.0 {
            self.warn("PERCENTILE counts from 0 to 100; PERCENTILE_CONT takes a fraction");
        }
        Ok((argument, Function::Quantile(rank / top)))
    }

    /// A second argument.
    fn amount(&mut self) -> Parse<f64> {
        self.expect(",", "a comma and a number")?;
        let start = self.next;
        let number = match self.operand()? {
            Expr::Literal(literal) => Scalar::from(&literal).as_f64(),
            _ => None,
        };
        number.ok_or_else(|| self.error_at(start, "this must be a number"))
    }
}
