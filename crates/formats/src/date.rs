//! The time of an event as a JSON value.

use jiff::Timestamp;
use jiff::tz::Offset;
use skidway_options::choice;
use skidway_record::Time;
use skidway_record::number::{eight_digits, write_float, write_integer};

choice! {
    #[derive(Default)]
    pub enum DateFormat {
        #[default]
        Double = "double",
        Iso8601 = "iso8601",
        JavaSql = "java_sql_timestamp",
        Epoch = "epoch",
        EpochMillis = "epoch_ms" | "epoch_millis" | "epoch_milliseconds",
    }
}

#[derive(Clone, Debug)]
pub struct DateWriter {
    format: DateFormat,
    /// The second of the last record, and its text from the opening quote to the point.
    second: Option<i64>,
    second_text: [u8; 21],
}

impl DateWriter {
    pub fn new(format: DateFormat) -> DateWriter {
        DateWriter { format, second: None, second_text: [0; 21] }
    }

    #[inline]
    pub fn write(&mut self, out: &mut Vec<u8>, time: Time) {
        match self.format {
            DateFormat::Double => double(out, time),
            DateFormat::Iso8601 => self.calendar(out, time, b'T', b"Z\""),
            DateFormat::JavaSql => self.calendar(out, time, b' ', b"\""),
            DateFormat::Epoch => write_integer(out, time.seconds()),
            DateFormat::EpochMillis => {
                write_integer(
                    out,
                    time.seconds().saturating_mul(1000).saturating_add((time.nanos() / 1_000_000).into()),
                );
            }
        }
    }

    #[inline(always)]
    fn calendar(&mut self, out: &mut Vec<u8>, time: Time, separator: u8, end: &[u8]) {
        if self.second != Some(time.seconds()) && !self.turn_to(time.seconds(), separator) {
            // Before the year 0 and from the last days of 9999 there is no date to write, and the number loses nothing.
            return double(out, time);
        }
        out.extend_from_slice(&self.second_text);
        out.extend_from_slice(&eight_digits(time.nanos() / 1000)[2..]);
        out.extend_from_slice(end);
    }

    fn turn_to(&mut self, second: i64, separator: u8) -> bool {
        let at = Timestamp::from_second(second).map(|at| Offset::UTC.to_datetime(at));
        let Some(at) = at.ok().filter(|at| at.year() >= 0) else { return false };
        let number =
            |[high, middle, low]: [i16; 3]| eight_digits(high as u32 * 10_000 + middle as u32 * 100 + low as u32);
        let [y0, y1, y2, y3, n0, n1, d0, d1] = number([at.year(), at.month().into(), at.day().into()]);
        let [_, _, h0, h1, m0, m1, s0, s1] = number([at.hour(), at.minute(), at.second()].map(i16::from));
        self.second_text =
            [b'"', y0, y1, y2, y3, b'-', n0, n1, b'-', d0, d1, separator, h0, h1, b':', m0, m1, b':', s0, s1, b'.'];
        self.second = Some(second);
        true
    }
}

/// The last `N` digits of a number.
#[inline(always)]
pub(crate) fn digits<const N: usize>(mut number: u32) -> [u8; N] {
    let mut text = [0; N];
    for digit in text.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    text
}

/// The whole seconds and the microseconds of a time from 2001 to 2286, rounded through a float as Fluent Bit does.
#[inline]
pub(crate) fn rounded_to_micros(time: Time) -> Option<(i64, [u8; 6])> {
    (1_000_000_000..10_000_000_000).contains(&time.seconds()).then(|| {
        let micros = ((time.as_f64() - time.seconds() as f64) * 1e6).round_ties_even() as u32;
        (time.seconds() + i64::from(micros / 1_000_000), digits(micros))
    })
}

/// A float holds no more of a present-day time than its microseconds.
fn double(out: &mut Vec<u8>, time: Time) {
    let Some((seconds, micros)) = rounded_to_micros(time) else { return write_float(out, time.as_f64()) };
    write_integer(out, seconds);
    out.push(b'.');
    out.extend_from_slice(&micros[..=micros.iter().rposition(|&digit| digit != b'0').unwrap_or(0)]);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(format: DateFormat, times: &[(i64, u32)]) -> Vec<String> {
        let mut writer = DateWriter::new(format);
        let text = |&(seconds, nanos): &(i64, u32)| {
            let mut out = Vec::new();
            writer.write(&mut out, Time::new(seconds, nanos));
            String::from_utf8(out).unwrap()
        };
        times.iter().map(text).collect()
    }

    #[test]
    fn the_calendar_follows_times_in_any_order() {
        let times = [(1_709_251_199, 999_999_999), (1_709_251_200, 1000), (-1, 0), (1 << 50, 0), (0, 0)];
        let expected = [
            "\"2024-02-29T23:59:59.999999Z\"",
            "\"2024-03-01T00:00:00.000001Z\"",
            "\"1969-12-31T23:59:59.000000Z\"",
            "1125899906842624.0",
            "\"1970-01-01T00:00:00.000000Z\"",
        ];
        assert_eq!(written(DateFormat::Iso8601, &times), expected);
    }

    #[test]
    fn a_double_is_rounded_to_microseconds() {
        let times =
            [(1_709_287_200, 123_456_789), (1_709_287_200, 999_999_900), (1_709_287_200, 5000), (1, 500_000_000)];
        let expected = ["1709287200.123457", "1709287201.0", "1709287200.000005", "1.5"];
        assert_eq!(written(DateFormat::Double, &times), expected);
    }

    #[test]
    fn no_time_is_too_far() {
        for format in [DateFormat::Double, DateFormat::JavaSql, DateFormat::Epoch, DateFormat::EpochMillis] {
            for text in written(format, &[(i64::MIN, 0), (i64::MAX, 999_999_999)]) {
                assert!(text.parse::<f64>().is_ok(), "{text}");
            }
        }
    }
}
