//! From the parts of a time to the time itself.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use skidway_record::Time;

use super::Zone;
use super::format::Unit;
use super::read::Parts;

const SECONDS_PER_DAY: i64 = 86_400;
const EPOCH: Date = Date::constant(1970, 1, 1);

/// The year 5138 in seconds and 1973 in milliseconds: a count this large is in a smaller unit.
const TOO_MANY_SECONDS: u64 = 100_000_000_000;

#[inline]
pub(super) fn time(parts: &Parts, zone: &Zone, now: impl FnOnce() -> Time) -> Option<Time> {
    if let Some(count) = parts.epoch {
        let time = from_epoch_count(count);
        return Some(if count < TOO_MANY_SECONDS { Time::new(time.seconds(), parts.nanos) } else { time });
    }
    let reading = match parts.year() {
        Some(_) => Reading::if_dated(parts)?,
        None => {
            Reading::on_day(midnight_near(parts, parts.offset.map(Zone::Fixed).as_ref().unwrap_or(zone), now())?, parts)
        }
    };
    reading.in_zone(zone, parts.nanos)
}

/// What a clock showed, in seconds since 1970, and its offset if the text names one.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    local: i64,
    offset: Option<i32>,
}

impl Reading {
    /// For a text that has its year.
    pub fn if_dated(parts: &Parts) -> Option<Reading> {
        let year = parts.year().filter(|_| parts.epoch.is_none())?;
        Some(Reading::on_day(midnight(parts, year as i16, (1, 1))?, parts))
    }

    fn on_day(midnight: i64, parts: &Parts) -> Reading {
        let [hour, minute, second] = [Unit::Hour, Unit::Minute, Unit::Second].map(|unit| parts.get(unit).unwrap_or(0));
        let local = midnight + i64::from(hour) * 3600 + i64::from(minute) * 60 + i64::from(second);
        Reading { local, offset: parts.offset }
    }

    #[inline]
    pub fn in_zone(self, zone: &Zone, nanos: u32) -> Option<Time> {
        let offset = self.offset.or_else(|| zone.offset_at_local(self.local))?;
        Some(Time::new(self.local - i64::from(offset), nanos))
    }
}

/// The start of the date in local seconds since 1970. A day past the end of its month runs on into the next.
#[inline]
fn midnight(parts: &Parts, year: i16, (default_month, default_day): (i8, i8)) -> Option<i64> {
    let (month, day) = match (parts.get(Unit::Month), parts.get(Unit::Day), parts.get(Unit::DayOfYear)) {
        (Some(month), Some(day), _) => (month as i8, day),
        (_, _, Some(day_of_year)) => (1, day_of_year),
        (month, day, None) => (month.map_or(default_month, |month| month as i8), day.unwrap_or(default_day as u16)),
    };
    let first = Date::new(year, month, 1).ok()?.duration_since(EPOCH).as_secs();
    Some(first + i64::from(day - 1) * SECONDS_PER_DAY)
}

/// For a time without a year: today if it has no date either, else that date in the nearest year.
fn midnight_near(parts: &Parts, zone: &Zone, now: Time) -> Option<i64> {
    let now = now.seconds() + i64::from(zone.offset_at_utc(now.seconds())?);
    let today = Offset::UTC.to_datetime(Timestamp::from_second(now).ok()?).date();
    let in_year = |year| midnight(parts, year, (today.month(), today.day()));
    let is_leap_day = (parts.get(Unit::Month), parts.get(Unit::Day)) == (Some(2), Some(29));
    let reach = if is_leap_day { 4 } else { 1 };
    let years =
        (today.year() - reach..=today.year() + reach).filter(|&year| !is_leap_day || Date::new(year, 2, 29).is_ok());
    years.filter_map(in_year).min_by_key(|midnight| midnight.abs_diff(now))
}

/// Seconds, milliseconds, microseconds or nanoseconds since the epoch, told apart by their number.
pub(super) fn from_epoch_count(count: u64) -> Time {
    let per_second = units_per_second(count);
    Time::new((count / per_second) as i64, (count % per_second * (1_000_000_000 / per_second)) as u32)
}

/// Rounds to microseconds, as a float holds no more of a recent time.
pub(super) fn from_epoch_float(count: f64) -> Option<Time> {
    if !(0.0..i64::MAX as f64).contains(&count) {
        return None;
    }
    let whole = from_epoch_count(count as u64);
    let micros = (count.fract() * 1e6 / units_per_second(count as u64) as f64).round() as u32;
    Some(Time::new(whole.seconds(), whole.nanos() + micros * 1000))
}

pub(super) fn units_per_second(count: u64) -> u64 {
    [1, 1000, 1_000_000].into_iter().find(|units| count / units < TOO_MANY_SECONDS).unwrap_or(1_000_000_000)
}
