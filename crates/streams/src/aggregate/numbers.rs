//! Sums, extremes and straight lines.

use skidway_sql::Scalar;

use crate::codec::{Decoder, Encoder};

/// Integers add up exactly, and floats with Neumaier's compensation.
#[derive(Clone, Default)]
pub struct Sum {
    count: i64,
    integers: i128,
    floats: f64,
    error: f64,
    has_floats: bool,
}

impl Sum {
    #[inline]
    pub fn add(&mut self, value: Scalar<'_>) {
        match value {
            Scalar::Int(number) => self.add_integer(number),
            Scalar::Float(number) if number.is_finite() => self.add_float(number),
            _ => return,
        }
        self.count += 1;
    }

    fn add_integer(&mut self, number: i128) {
        match self.integers.checked_add(number) {
            Some(sum) => self.integers = sum,
            None => self.add_float(number as f64),
        }
    }

    fn add_float(&mut self, number: f64) {
        let sum = self.floats + number;
        let (large, small) =
            if self.floats.abs() >= number.abs() { (self.floats, number) } else { (number, self.floats) };
        self.error += (large - sum) + small;
        (self.floats, self.has_floats) = (sum, true);
    }

    pub fn merge(&mut self, other: &Sum) {
        self.count += other.count;
        self.add_integer(other.integers);
        if other.has_floats {
            self.add_float(other.floats);
            self.error += other.error;
        }
    }

    pub fn total(&self) -> Scalar<'static> {
        let mut all = self.clone();
        all.add_float(self.integers as f64);
        match all.floats + all.error {
            total if self.count == 0 || !total.is_finite() => Scalar::Null,
            total if self.has_floats => Scalar::Float(total),
            _ => Scalar::Int(self.integers),
        }
    }

    pub fn average(&self) -> Option<f64> {
        Some(self.total().as_f64()? / self.count as f64)
    }

    pub fn save(&self, out: &mut Encoder) {
        out.int(self.count);
        out.bytes(&self.integers.to_le_bytes());
        out.floats(&[self.floats, self.error]);
        out.int(self.has_floats.into());
    }

    pub fn load(from: &mut Decoder) -> Option<Sum> {
        let (count, integers) = (from.int()?, i128::from_le_bytes(from.bytes()?.try_into().ok()?));
        Some(Sum { count, integers, floats: from.float()?, error: from.float()?, has_floats: from.int()? != 0 })
    }
}

/// The least or the greatest number: a float, if any was one.
#[derive(Clone)]
pub struct Extreme {
    is_max: bool,
    has_integer: bool,
    integer: i128,
    /// NaN until there is one.
    float: f64,
}

impl Extreme {
    pub fn new(is_max: bool) -> Extreme {
        Extreme { is_max, has_integer: false, integer: 0, float: f64::NAN }
    }

    #[inline]
    pub fn add(&mut self, value: Scalar<'_>) {
        match value {
            Scalar::Int(number) if !self.has_integer || (number > self.integer) == self.is_max => {
                (self.has_integer, self.integer) = (true, number);
            }
            Scalar::Float(number) if number.is_finite() => self.float = self.best_with(number),
            _ => {}
        }
    }

    fn best_with(&self, number: f64) -> f64 {
        if self.is_max { self.float.max(number) } else { self.float.min(number) }
    }

    pub fn merge(&mut self, other: &Extreme) {
        self.add(Scalar::Float(other.float));
        if other.has_integer {
            self.add(Scalar::Int(other.integer));
        }
    }

    pub fn result(&self) -> Scalar<'static> {
        match (self.has_integer, !self.float.is_nan()) {
            (false, false) => Scalar::Null,
            (true, false) => Scalar::Int(self.integer),
            (false, true) => Scalar::Float(self.float),
            (true, true) => Scalar::Float(self.best_with(self.integer as f64)),
        }
    }

    pub fn save(&self, out: &mut Encoder) {
        out.int(self.has_integer.into());
        out.bytes(&self.integer.to_le_bytes());
        out.floats(&[self.float]);
    }

    pub fn load(self, from: &mut Decoder) -> Option<Extreme> {
        let (has_integer, integer) = (from.int()? != 0, i128::from_le_bytes(from.bytes()?.try_into().ok()?));
        Some(Extreme { has_integer, integer, float: from.float()?, ..self })
    }
}

/// The least-squares line through values (y) over time (x). Its sums are about the means, which keeps them precise.
#[derive(Clone, Default)]
pub struct Line {
    count: f64,
    mean_x: f64,
    mean_y: f64,
    xx: f64,
    xy: f64,
    last_x: f64,
}

impl Line {
    pub fn add(&mut self, x: f64, y: f64) {
        self.merge(&Line { count: 1.0, mean_x: x, mean_y: y, xx: 0.0, xy: 0.0, last_x: x });
    }

    pub fn merge(&mut self, other: &Line) {
        if self.count == 0.0 {
            return self.clone_from(other);
        } else if other.count == 0.0 {
            return;
        }
        let (count, dx, dy) = (self.count + other.count, other.mean_x - self.mean_x, other.mean_y - self.mean_y);
        self.xx += other.xx + dx * dx * self.count * other.count / count;
        self.xy += other.xy + dx * dy * self.count * other.count / count;
        self.mean_x += dx * other.count / count;
        self.mean_y += dy * other.count / count;
        (self.count, self.last_x) = (count, self.last_x.max(other.last_x));
    }

    pub fn forecast(&self, seconds: f64) -> Option<f64> {
        (self.xx > 0.0).then(|| self.mean_y + self.xy / self.xx * (self.last_x - self.mean_x + seconds))
    }

    pub fn save(&self, out: &mut Encoder) {
        out.floats(&[self.count, self.mean_x, self.mean_y, self.xx, self.xy, self.last_x]);
    }

    pub fn load(from: &mut Decoder) -> Option<Line> {
        let mut next = || from.float();
        Some(Line { count: next()?, mean_x: next()?, mean_y: next()?, xx: next()?, xy: next()?, last_x: next()? })
    }
}
