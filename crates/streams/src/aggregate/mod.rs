//! Partial aggregates: each takes values, merges with others of its kind, and is saved.

mod distinct;
mod numbers;
mod quantiles;

use skidway_sql::ast::{Aggregate, Function};
use skidway_sql::{Row, Scalar};

use self::distinct::Distinct;
use self::numbers::{Extreme, Line, Sum};
use self::quantiles::Quantiles;
use crate::codec::{Decoder, Encoder};

#[derive(Clone)]
pub enum Partial {
    Count(i64),
    Sum(Sum),
    Extreme(Extreme),
    Line(Line),
    Distinct(Distinct),
    Quantiles(Quantiles),
}

impl Partial {
    pub fn new(function: Function) -> Partial {
        match function {
            Function::Count => Partial::Count(0),
            Function::Sum | Function::Average => Partial::Sum(Sum::default()),
            Function::Min | Function::Max => Partial::Extreme(Extreme::new(function == Function::Max)),
            Function::Forecast(_) => Partial::Line(Line::default()),
            Function::CountDistinct => Partial::Distinct(Distinct::default()),
            Function::Quantile(_) => Partial::Quantiles(Quantiles::default()),
        }
    }

    /// Gives the bytes by which its memory has grown.
    #[inline]
    pub fn add(&mut self, aggregate: &Aggregate, row: &Row<'_>, keeps_text: bool) -> usize {
        let (argument, size) = (&aggregate.argument, self.heap_size());
        let value = argument.value(row);
        let number = || if keeps_text { value } else { value.numeric() };
        let finite = || number().as_f64().filter(|number| number.is_finite());
        match (&mut *self, value) {
            (_, Scalar::Null) => {}
            (Partial::Count(count), Scalar::Missing) => *count += i64::from(argument.find(row).is_some()),
            (Partial::Count(count), _) => *count += 1,
            (Partial::Sum(sum), _) => sum.add(number()),
            (Partial::Extreme(extreme), _) => extreme.add(number()),
            (Partial::Line(line), _) => finite().into_iter().for_each(|y| line.add(row.time.as_f64(), y)),
            (Partial::Distinct(distinct), Scalar::Missing) => {
                argument.find(row).into_iter().for_each(|nested| distinct.add_nested(row.store, nested));
            }
            (Partial::Distinct(distinct), _) => distinct.add(value),
            (Partial::Quantiles(quantiles), _) => finite().into_iter().for_each(|number| quantiles.add(number)),
        }
        self.heap_size().saturating_sub(size)
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        match self {
            Partial::Distinct(distinct) => distinct.heap_size(),
            Partial::Quantiles(quantiles) => quantiles.heap_size(),
            _ => 0,
        }
    }

    pub fn merge(&mut self, other: &Partial) {
        match (self, other) {
            (Partial::Count(own), Partial::Count(other)) => *own += other,
            (Partial::Sum(own), Partial::Sum(other)) => own.merge(other),
            (Partial::Extreme(own), Partial::Extreme(other)) => own.merge(other),
            (Partial::Line(own), Partial::Line(other)) => own.merge(other),
            (Partial::Distinct(own), Partial::Distinct(other)) => own.merge(other),
            (Partial::Quantiles(own), Partial::Quantiles(other)) => own.merge(other),
            _ => unreachable!("the groups of a query have the same aggregates"),
        }
    }

    pub fn result(&self, function: Function) -> Scalar<'static> {
        let float = |number: Option<f64>| number.filter(|it| it.is_finite()).map_or(Scalar::Null, Scalar::Float);
        match (self, function) {
            (Partial::Count(count), _) => Scalar::Int((*count).into()),
            (Partial::Sum(sum), Function::Average) => float(sum.average()),
            (Partial::Sum(sum), _) => sum.total(),
            (Partial::Extreme(extreme), _) => extreme.result(),
            (Partial::Distinct(distinct), _) => Scalar::Int(distinct.count().into()),
            (Partial::Line(line), Function::Forecast(seconds)) => float(line.forecast(seconds)),
            (Partial::Quantiles(quantiles), Function::Quantile(rank)) => float(quantiles.at(rank)),
            _ => unreachable!("a partial aggregate is made for its function"),
        }
    }

    pub fn save(&self, out: &mut Encoder) {
        match self {
            Partial::Count(count) => out.int(*count),
            Partial::Sum(sum) => sum.save(out),
            Partial::Extreme(extreme) => extreme.save(out),
            Partial::Line(line) => line.save(out),
            Partial::Distinct(distinct) => distinct.save(out),
            Partial::Quantiles(quantiles) => quantiles.save(out),
        }
    }

    pub fn load(function: Function, from: &mut Decoder) -> Option<Partial> {
        Some(match Partial::new(function) {
            Partial::Count(_) => Partial::Count(from.int()?),
            Partial::Sum(_) => Partial::Sum(Sum::load(from)?),
            Partial::Extreme(empty) => Partial::Extreme(empty.load(from)?),
            Partial::Line(_) => Partial::Line(Line::load(from)?),
            Partial::Distinct(_) => Partial::Distinct(Distinct::load(from)?),
            Partial::Quantiles(_) => Partial::Quantiles(Quantiles::load(from)?),
        })
    }
}
