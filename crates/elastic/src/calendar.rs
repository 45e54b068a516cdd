//! Times as text, in index names and documents.

use jiff::tz::TimeZone;
use skidway_fluentd_base::Strftime;
use skidway_record::Time;

const DAY: i64 = 86_400;
const CLOCK: &str = "%H:%M:%S";

/// A `strftime` format in UTC. For the usual formats the calendar is consulted once a day, in whatever order that
/// day's records come.
#[derive(Clone)]
pub struct Calendar {
    date: Strftime,
    /// Whether `date` shows nothing finer than the day.
    is_daily: bool,
    ends_in_clock: bool,
}

impl Calendar {
    pub fn new(format: &str) -> Calendar {
        let before_clock = format.strip_suffix(CLOCK).filter(|before| !before.ends_with('%'));
        let mut date = Strftime::new(before_clock.unwrap_or(format), TimeZone::UTC);
        let [midnight, day_end] = [0, DAY - 1].map(|seconds| {
            let mut text = Vec::new();
            date.write(&mut text, Time::new(seconds, 0));
            text
        });
        Calendar { date, is_daily: midnight == day_end, ends_in_clock: before_clock.is_some() }
    }

    #[inline]
    pub fn write(&mut self, out: &mut Vec<u8>, seconds: i64) {
        let of_day = seconds.rem_euclid(DAY);
        self.date.write(out, Time::new(if self.is_daily { seconds.saturating_sub(of_day) } else { seconds }, 0));
        if self.ends_in_clock {
            let [[h0, h1], [m0, m1], [s0, s1]] = [of_day / 3600, of_day / 60 % 60, of_day % 60].map(two_digits);
            out.extend_from_slice(&[h0, h1, b':', m0, m1, b':', s0, s1]);
        }
    }
}

/// Whether the time falls on the day of `now` or on the day before.
#[inline]
pub fn is_recent(time: Time, now: Time) -> bool {
    matches!(now.seconds().div_euclid(DAY) - time.seconds().div_euclid(DAY), 0 | 1)
}

/// A dot and the first digits of the fraction of a second; nothing for no digits.
#[inline]
pub fn write_fraction(out: &mut Vec<u8>, mut nanos: u32, digits: usize) {
    if digits > 0 {
        let (mut text, start) = (*b".000000000", out.len());
        for digit in text[1..].iter_mut().rev() {
            *digit += (nanos % 10) as u8;
            nanos /= 10;
        }
        out.extend_from_slice(&text);
        out.resize(start + 1 + digits, b'0');
    }
}

/// Such as `+09:00`.
pub fn write_offset(out: &mut Vec<u8>, seconds: i64) {
    let [[h0, h1], [m0, m1]] = [seconds.abs() / 3600, seconds.abs() / 60 % 60].map(two_digits);
    out.extend_from_slice(&[if seconds < 0 { b'-' } else { b'+' }, h0, h1, b':', m0, m1]);
}

#[inline]
fn two_digits(number: i64) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cuts_agree_with_strftime() {
        for format in ["%Y-%m-%dT%H:%M:%S", "%Y.%m.%d", "%Y.%m.%d.%H", "%G-%V", "%s %H:%M:%S", "%%H:%M:%S", "%I", "x"] {
            let (mut calendar, mut plain) = (Calendar::new(format), Strftime::new(format, TimeZone::UTC));
            for seconds in [1_709_251_199, 1_709_251_200, 1_709_287_261, 1_709_251_198, 0, -1] {
                let (mut found, mut expected) = (Vec::new(), Vec::new());
                calendar.write(&mut found, seconds);
                plain.write(&mut expected, Time::new(seconds, 0));
                assert_eq!(found, expected, "{format} {seconds}");
            }
        }
    }
}
