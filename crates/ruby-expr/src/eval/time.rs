//! `Time`, `Date` and `Fluent::EventTime`.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use skidway_fluentd_base::Strftime;
use skidway_record::Time;

use super::strings::utf8;
use super::{Machine, unknown};
use crate::methods::Method;
use crate::value::{Outcome, Val, raise, unsure};

const BILLION: i64 = 1_000_000_000;

static LOCAL: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zone {
    Local,
    Utc,
    Fixed(Offset),
}

impl Zone {
    pub(super) fn rules(self) -> TimeZone {
        match self {
            Zone::Local => LOCAL.clone(),
            Zone::Utc => TimeZone::UTC,
            Zone::Fixed(offset) => TimeZone::fixed(offset),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub time: Time,
    pub zone: Zone,
    /// False if Ruby would hold parts of a nanosecond too.
    pub is_exact: bool,
}

impl Moment {
    pub(super) fn local(time: Time) -> Moment {
        Moment { time, zone: Zone::Local, is_exact: true }
    }

    /// What the clocks of its zone show, to the second.
    pub(super) fn civil(self) -> Outcome<DateTime> {
        let civil = Timestamp::from_second(self.time.seconds()).ok().and_then(|timestamp| {
            let offset = self.zone.rules().to_offset(timestamp);
            (offset.seconds() % 60 == 0).then(|| offset.to_datetime(timestamp))
        });
        civil.filter(|civil| civil.year() >= 1900).map_or_else(|| unsure("a time this far from today"), Ok)
    }

    pub(super) fn total_nanos(self) -> Outcome<i64> {
        // Beyond 62 bits Ruby computes with big integers, and rounds otherwise.
        if self.is_exact && self.time.seconds().unsigned_abs() < (1 << 62) / BILLION as u64 - 1 {
            Ok(self.time.seconds() * BILLION + i64::from(self.time.nanos()))
        } else {
            unsure("arithmetic on a time from a Float, or on one this far from today")
        }
    }
}

/// Reads `+09:00`. Versions of Ruby differ on `-00:00`.
fn offset_seconds(text: &[u8]) -> Option<i32> {
    let &[sign @ (b'+' | b'-'), a @ b'0'..=b'1', b @ b'0'..=b'9', b':', c @ b'0'..=b'5', d @ b'0'..=b'9'] = text else {
        return None;
    };
    let [a, b, c, d] = [a, b, c, d].map(|digit| i32::from(digit - b'0'));
    let seconds = (a * 10 + b) * 3600 + (c * 10 + d) * 60;
    if sign == b'+' { Some(seconds) } else { (seconds > 0).then_some(-seconds) }
}

fn to_seconds(nanos: i64) -> Outcome {
    if nanos.unsigned_abs() < 1 << 62 { Ok(Val::Float(nanos as f64 / 1e9)) } else { unsure("a span of centuries") }
}

/// The formats in use, ready to write.
#[derive(Debug, Default)]
pub(super) struct Formats(Vec<(Box<str>, Zone, Strftime)>);

impl Formats {
    const CAPACITY: usize = 32;

    fn write(&mut self, out: &mut Vec<u8>, format: &str, moment: Moment) -> Outcome<()> {
        moment.civil()?;
        let known = self.0.iter().position(|(text, zone, _)| **text == *format && *zone == moment.zone);
        if known.is_none() {
            check_directives(format, moment.zone)?;
            self.0.truncate(Formats::CAPACITY - 1);
            self.0.push((format.into(), moment.zone, Strftime::new(format, moment.zone.rules())));
        }
        let index = known.unwrap_or(self.0.len() - 1);
        self.0[index].2.write(out, moment.time);
        Ok(())
    }
}

fn check_directives(mut format: &str, zone: Zone) -> Outcome<()> {
    while let Some((_, directive)) = format.split_once('%') {
        let length = match directive.as_bytes() {
            [b'Z', ..] if !matches!(zone, Zone::Fixed(_)) => 1,
            [letter, ..] if b"YmdHMSyejFTDRzsLNbBaApIklUWVGuw%".contains(letter) => 1,
            [b':', b'z', ..] | [b'1'..=b'9', b'N', ..] | [b'-', b'd' | b'm' | b'H' | b'I', ..] => 2,
            _ => return unsure("this directive of `strftime`"),
        };
        format = &directive[length..];
    }
    Ok(())
}

impl Machine<'_> {
    pub(super) fn add_time(&mut self, moment: Moment) -> Val {
        self.memory.times.push(moment);
        Val::Time(self.memory.times.len() - 1)
    }

    pub(super) fn time_at(&mut self, value: Val) -> Outcome {
        let moment = match value {
            Val::Int(seconds) => Moment::local(Time::new(seconds, 0)),
            Val::EventTime(time) => Moment::local(time),
            Val::Time(time) => self.memory.times[time],
            Val::Float(seconds) if (1.0..1e15).contains(&seconds) => {
                // From 1 up, a fraction is a whole number of 2^-52.
                let scaled = (seconds.fract() * (1_u64 << 52) as f64) as u128 * BILLION as u128;
                let time = Time::new(seconds as i64, (scaled >> 52) as u32);
                Moment { is_exact: scaled.is_multiple_of(1 << 52), ..Moment::local(time) }
            }
            Val::Nil | Val::Str(_) => {
                return raise("TypeError", format_args!("can't convert {} into an exact number", value.kind()));
            }
            _ => return unsure(format_args!("`Time.at` with this {}", value.kind())),
        };
        Ok(self.add_time(moment))
    }

    pub(super) fn call_time(&mut self, time: usize, method: Method, arguments: &[Val]) -> Outcome {
        use Method::*;
        let moment = self.memory.times[time];
        Ok(match (method, arguments) {
            (ToI, _) => Val::Int(moment.time.seconds()),
            (ToF, _) => to_seconds(moment.total_nanos()?)?,
            (Nsec, _) => Val::Int(moment.time.nanos().into()),
            (Utc, _) => {
                self.memory.times[time].zone = Zone::Utc;
                Val::Time(time)
            }
            (Usec, _) => Val::Int((moment.time.nanos() / 1000).into()),
            (Wday, _) => Val::Int(moment.civil()?.weekday().to_sunday_zero_offset().into()),
            (LocalTime, _) => {
                self.memory.times[time].zone = self.zone(arguments)?;
                Val::Time(time)
            }
            (GetLocal, _) => self.add_time(Moment { zone: self.zone(arguments)?, ..moment }),
            (GetUtc, _) => self.add_time(Moment { zone: Zone::Utc, ..moment }),
            (Dup, _) => self.add_time(moment),
            (Strftime, &[format]) => Val::Str(
                self.build(|this, out| this.memory.formats.write(out, utf8(this.store, format.text()?)?, moment))?,
            ),
            (Iso8601, []) => self.iso8601(moment, 0)?,
            (Iso8601, &[Val::Int(digits @ 0..=9)]) => self.iso8601(moment, digits as usize)?,
            (Subtract, &[Val::Time(other)]) => {
                to_seconds(moment.total_nanos()? - self.memory.times[other].total_nanos()?)?
            }
            (Add | Subtract, &[seconds @ Val::Int(_)]) => {
                let seconds = self.call(Val::Int(moment.time.seconds()), method, &[seconds])?.integer()?;
                self.add_time(Moment { time: Time::new(seconds, moment.time.nanos()), ..moment })
            }
            (Year | Month | Day, _) => self.call_date(moment.civil()?.date(), method, arguments)?,
            (Hour, _) => Val::Int(moment.civil()?.hour().into()),
            (Min, _) => Val::Int(moment.civil()?.minute().into()),
            (Sec, _) => Val::Int(moment.civil()?.second().into()),
            _ => return unknown(Val::Time(time), method),
        })
    }

    /// The zone that the arguments of `localtime` name.
    fn zone(&self, arguments: &[Val]) -> Outcome<Zone> {
        let seconds = match *arguments {
            [] => return Ok(Zone::Local),
            [Val::Int(seconds @ -86399..=86399)] => Some(seconds as i32),
            [Val::Str(text)] => offset_seconds(self.store.text(text)),
            _ => None,
        };
        let offset = seconds.and_then(|seconds| Offset::from_seconds(seconds).ok());
        offset.map_or_else(|| unsure("this time zone"), |offset| Ok(Zone::Fixed(offset)))
    }

    fn iso8601(&mut self, moment: Moment, digits: usize) -> Outcome {
        let text = self.build(|this, out| {
            this.memory.formats.write(out, "%FT%T.%N", moment)?;
            out.truncate(out.len() - (9 - digits) - usize::from(digits == 0));
            this.memory.formats.write(out, if moment.zone == Zone::Utc { "Z" } else { "%:z" }, moment)
        });
        text.map(Val::Str)
    }

    pub(super) fn write_time(&mut self, out: &mut Vec<u8>, time: usize) -> Outcome<()> {
        let moment = self.memory.times[time];
        self.memory.formats.write(out, if moment.zone == Zone::Utc { "%F %T UTC" } else { "%F %T %z" }, moment)
    }

    pub(super) fn call_date(&mut self, date: Date, method: Method, arguments: &[Val]) -> Outcome {
        Ok(match (method, arguments) {
            (Method::Year, _) => Val::Int(date.year().into()),
            (Method::Month, _) => Val::Int(date.month().into()),
            (Method::Day, _) => Val::Int(date.day().into()),
            (Method::Add | Method::Subtract, &[Val::Int(days @ -9999..=9999)]) => {
                let days = if method == Method::Add { days } else { -days };
                match date.checked_add(SignedDuration::from_hours(days * 24)) {
                    Ok(date) if date.year() >= 1900 => Val::Date(date),
                    _ => return unsure("a date this far from today"),
                }
            }
            (Method::Strftime, &[Val::Str(format)]) if !self.store.text(format).contains(&b'Z') => {
                let seconds = date.duration_since(Date::constant(1970, 1, 1)).as_secs();
                let midnight = self.add_time(Moment { zone: Zone::Utc, ..Moment::local(Time::new(seconds, 0)) });
                self.call(midnight, method, arguments)?
            }
            _ => return unknown(Val::Date(date), method),
        })
    }

    /// What it doesn't define itself, it leaves to its whole seconds.
    pub(super) fn call_event_time(&mut self, time: Time, method: Method, arguments: &[Val]) -> Outcome {
        Ok(match method {
            Method::ToI | Method::Sec => Val::Int(time.seconds()),
            Method::Nsec => Val::Int(time.nanos().into()),
            Method::ToF => Val::Float(time.as_f64()),
            Method::ToTime => self.add_time(Moment::local(time)),
            Method::Dup => Val::EventTime(time),
            _ => self.call(Val::Int(time.seconds()), method, arguments)?,
        })
    }
}
