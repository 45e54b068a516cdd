//! `Time.parse` and `Time.strptime`, for whole dates in digits. Ruby guesses at anything else, so that is left to it.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use skidway_record::Time;

use super::time::{Moment, Zone};
use crate::value::{Outcome, unsure};

pub(super) fn parse(text: &str) -> Outcome<Moment> {
    let mut reader = Reader::new(text);
    reader.iso().and_then(|()| reader.finish()).map_or_else(|| unsure("`Time.parse` on this form of time"), Ok)
}

pub(super) fn strptime(text: &str, format: &str) -> Outcome<Moment> {
    let mut reader = Reader::new(text);
    reader.read(format).and_then(|()| reader.finish()).map_or_else(|| unsure("`Time.strptime` on this input"), Ok)
}

struct Reader<'a> {
    rest: &'a str,
    /// From the year down to the second.
    units: [Option<i16>; 6],
    nanos: Option<u32>,
    zone: Zone,
}

impl Reader<'_> {
    fn new(text: &str) -> Reader<'_> {
        Reader { rest: text, units: [None; 6], nanos: None, zone: Zone::Local }
    }

    fn take(&mut self, text: &str) -> Option<()> {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest)
    }

    fn digits(&mut self, count: usize) -> Option<u32> {
        let (digits, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        digits.parse().ok().filter(|_| digits.bytes().all(|digit| digit.is_ascii_digit()))
    }

    fn iso(&mut self) -> Option<()> {
        self.read("%F")?;
        if self.take("T").or_else(|| self.take(" ")).is_some() {
            self.read("%T")?;
            if self.take(".").is_some() {
                self.read("%N")?;
            }
            if self.take(" ").is_some() || !self.rest.is_empty() {
                self.read("%z")?;
            }
        }
        Some(())
    }

    fn read(&mut self, mut format: &str) -> Option<()> {
        while let Some((before, directive)) = format.split_once('%') {
            self.take(before)?;
            let (letter, rest) = directive.split_at_checked(1)?;
            format = rest;
            match letter {
                "F" => self.read("%Y-%m-%d")?,
                "T" => self.read("%H:%M:%S")?,
                "b" => self.month_name()?,
                "z" => self.zone = self.zone().filter(|_| self.rest.is_empty())?,
                "L" | "N"
                    if !format.starts_with(|next: char| next == '%' || next.is_ascii_digit()) || format == "%z" =>
                {
                    let count = self.rest.bytes().take_while(u8::is_ascii_digit).count();
                    self.nanos = Some(self.digits(count)?.checked_mul(10_u32.pow(9_u32.checked_sub(count as u32)?))?);
                }
                _ => {
                    let unit = "YmdHMS".find(letter)?;
                    self.units[unit] = Some(self.digits(if unit == 0 { 4 } else { 2 })? as i16);
                }
            }
        }
        self.take(format)
    }

    fn month_name(&mut self) -> Option<()> {
        let names = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
        self.units[1] = Some(names.iter().position(|name| self.take(name).is_some())? as i16 + 1);
        (!self.rest.starts_with(char::is_alphabetic)).then_some(())
    }

    fn zone(&mut self) -> Option<Zone> {
        if self.take("Z").or_else(|| self.take("UTC")).is_some() {
            return Some(Zone::Utc);
        }
        let sign = self.take("+").map(|()| 1).or_else(|| self.take("-").map(|()| -1))?;
        let hours = self.digits(2).filter(|&hours| hours < 24)?;
        self.take(":");
        let minutes = hours * 60 + self.digits(2).filter(|&minutes| minutes < 60)?;
        if minutes == 0 && sign < 0 {
            return Some(Zone::Utc);
        }
        Offset::from_seconds(sign * minutes as i32 * 60).ok().map(Zone::Fixed)
    }

    fn finish(&self) -> Option<Moment> {
        let [year, month, day] = [self.units[0]?, self.units[1]?, self.units[2]?];
        let [hour, minute, second] = [3, 4, 5].map(|unit| self.units[unit].unwrap_or(0) as i8);
        let civil = DateTime::new(year, month as i8, day as i8, hour, minute, second, 0).ok()?;
        let seconds = self.zone.rules().to_ambiguous_timestamp(civil).unambiguous().ok()?.as_second();
        let moment = Moment { time: Time::new(seconds, self.nanos.unwrap_or(0)), zone: self.zone, is_exact: true };
        (self.rest.is_empty() && year >= 1900).then_some(moment)
    }
}
