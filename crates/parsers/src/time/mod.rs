//! Times in text: `strptime` formats as Fluent Bit and Ruby read them, and the zones to read them in.

mod format;
mod read;
mod recent;
mod resolve;
mod ruby;
mod zone;

pub use format::TimeFormat;
pub use recent::RecentSecond;
pub use ruby::from_decimal;
pub use zone::Zone;

use std::cell::RefCell;

use skidway_record::{Time, Value};

use self::resolve::Reading;

thread_local! {
    /// With the number of the format that read it.
    static RECENT: RefCell<RecentSecond<(u64, Reading)>> = const { RefCell::new(RecentSecond::NONE) };
}

/// A format with all that is needed to make a [`Time`] of it.
#[derive(Clone, Debug)]
pub struct TimeParser {
    pub format: TimeFormat,
    /// The zone of a time that names none.
    pub zone: Zone,
    /// Otherwise a text that stops short of the format counts as far as it goes.
    pub strict: bool,
}

impl TimeParser {
    /// Text after the end of the format is ignored.
    #[inline]
    pub fn parse(&self, text: &[u8]) -> Option<Time> {
        self.parse_with_clock(text, Time::now)
    }

    /// The time that a number stands for, if the format starts with `%s`.
    pub fn parse_number(&self, number: Value) -> Option<Time> {
        match number {
            _ if !self.format.starts_with_epoch() => None,
            Value::Int(count) => u64::try_from(count).ok().map(resolve::from_epoch_count),
            Value::Float(count) => resolve::from_epoch_float(count),
            _ => None,
        }
    }

    #[inline]
    fn parse_with_clock(&self, text: &[u8], now: impl FnOnce() -> Time) -> Option<Time> {
        match RECENT.with_borrow(|recent| recent.get(text)) {
            Some(((format, reading), nanos)) if format == self.format.number => reading.in_zone(&self.zone, nanos),
            _ => self.parse_anew(text, now),
        }
    }

    fn parse_anew(&self, text: &[u8], now: impl FnOnce() -> Time) -> Option<Time> {
        let mut parts = read::Parts::default();
        let complete = parts.read(&self.format, text).is_some();
        if complete && let Some(reading) = Reading::if_dated(&parts) {
            let fraction = parts.left_at_fraction.map(|[before, after]| text.len() - before..text.len() - after);
            RECENT.with_borrow_mut(|recent| recent.set(text, fraction, (self.format.number, reading)));
            return reading.in_zone(&self.zone, parts.nanos);
        }
        let usable = complete || (!self.strict && parts.is_enough_for(&self.format));
        usable.then(|| resolve::time(&parts, &self.zone, now))?
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use skidway_options::OptionValue;

    use super::*;

    fn parser(format: &str) -> TimeParser {
        TimeParser { format: TimeFormat::new(format), zone: Zone::UTC, strict: true }
    }

    fn show(time: Time) -> String {
        Timestamp::new(time.seconds(), time.nanos() as i32).unwrap().to_string()
    }

    /// Reads `text` on 2 January 2025 at 20:00 UTC.
    fn read(parser: &TimeParser, text: &str) -> Option<String> {
        parser.parse_with_clock(text.as_bytes(), || Time::new(1_735_848_000, 0)).map(show)
    }

    #[test]
    fn each_directive_is_read() {
        for (format, text, expected) in [
            ("%d/%b/%Y:%H:%M:%S %z", "01/Mar/2024:11:00:00 +0100", "2024-03-01T10:00:00Z"),
            ("%FT%T.%L%z", "2024-03-01T10:00:00.1234567891-05:30", "2024-03-01T15:30:00.123456789Z"),
            ("%c", "Fri Mar  1 10:00:00 2024", "2024-03-01T10:00:00Z"),
            ("%A, %B %e %Y%n%l:%M %p", "FRIDAY, march  1 2024\t12:05 am", "2024-03-01T00:05:00Z"),
            ("%D %r", "03/01/69 01:02:03 PM", "1969-03-01T13:02:03Z"),
            ("%x %X", "03/01/68 01:02:03", "2068-03-01T01:02:03Z"),
            ("%C%y-%j %R", "1904-061 7:5", "1904-03-01T07:05:00Z"),
            ("%Y%m%d%H%M%S", "20240301235960", "2024-03-02T00:00:00Z"),
            ("%EY-%Om-%Od %u %w %U %W %V %g %G %%", "2024-02-30 5 5 08 09 09 24 2024 %", "2024-03-01T00:00:00Z"),
            ("%F %k %Z", "2024-03-01 10 npt", "2024-03-01T04:15:00Z"),
            ("%Y-%m", "2024-03", "2024-03-01T00:00:00Z"),
            ("%s.%L", "1709287200.000250", "2024-03-01T10:00:00.00025Z"),
            ("%s", "1709287200250", "2024-03-01T10:00:00.25Z"),
        ] {
            assert_eq!(read(&parser(format), text).as_deref(), Some(expected), "{format}");
        }
    }

    #[test]
    fn what_does_not_fit_gives_no_time() {
        for (format, text) in [
            ("%F", "2024-13-01"),
            ("%F", "2024-03-00"),
            ("%F", ""),
            ("%F %T.%L", "2024-03-01 10:00:00."),
            ("%F %z", "2024-03-01 +1"),
            ("%F %z", "2024-03-01 +013"),
            ("%F %Z", "2024-03-01 Mars"),
            ("%F %H %p", "2024-03-01 13 PM"),
            ("%F %N", "2024-03-01 5"),
            ("%F %", "2024-03-01 %"),
            ("%s", "99999999999999999999"),
        ] {
            assert_eq!(read(&parser(format), text), None, "{format} on {text}");
        }
    }

    #[test]
    fn a_missing_year_is_the_nearest_and_a_missing_date_is_today() {
        let syslog = parser("%b %d %T");
        assert_eq!(read(&syslog, "Dec 31 23:59:59").unwrap(), "2024-12-31T23:59:59Z");
        assert_eq!(read(&syslog, "Jan  3 00:00:00").unwrap(), "2025-01-03T00:00:00Z");
        assert_eq!(read(&syslog, "Feb 29 00:00:00").unwrap(), "2024-02-29T00:00:00Z");
        let in_tokyo = TimeParser { zone: Zone::parse_offset("+0900").unwrap(), ..parser("%T") };
        assert_eq!(read(&in_tokyo, "04:59:00").unwrap(), "2025-01-02T19:59:00Z");
    }

    #[test]
    fn a_zone_applies_only_where_the_text_names_none() {
        let zone = Zone::parse_offset("-03:30").unwrap();
        for (format, text, expected) in [
            ("%F %T", "2024-03-01 10:00:00", "2024-03-01T13:30:00Z"),
            ("%F %T%z", "2024-03-01 10:00:00Z", "2024-03-01T10:00:00Z"),
            ("%F %H:%M:%SZ", "2024-03-01 10:00:00Z", "2024-03-01T10:00:00Z"),
            ("%s", "1709287200", "2024-03-01T10:00:00Z"),
        ] {
            assert_eq!(read(&TimeParser { zone: zone.clone(), ..parser(format) }, text).unwrap(), expected);
        }
    }

    #[test]
    fn without_strictness_a_time_needs_its_year_but_not_its_end() {
        let lenient = TimeParser { strict: false, ..parser("%d/%m/%Y %T") };
        assert_eq!(read(&lenient, "01/03/2024 10").unwrap(), "2024-03-01T10:00:00Z");
        assert_eq!(read(&lenient, "01/03"), None);
        assert_eq!(read(&TimeParser { strict: false, ..parser("%b %d") }, "soon"), None);
    }

    #[test]
    fn a_number_is_in_the_unit_that_its_size_suggests() {
        for number in [
            Value::Int(1_709_287_200_123),
            Value::Int(1_709_287_200_123_000),
            Value::Int(1_709_287_200_123_000_000),
            Value::Float(1_709_287_200.123),
            Value::Float(1_709_287_200_123.0),
        ] {
            assert_eq!(parser("%s.%L").parse_number(number).map(show).unwrap(), "2024-03-01T10:00:00.123Z");
            assert_eq!(parser("%Y").parse_number(number), None);
        }
        for number in [Value::Int(-1), Value::Float(f64::NAN), Value::Float(1e300)] {
            assert_eq!(parser("%s").parse_number(number), None);
        }
    }

    #[test]
    fn an_unknown_directive_is_pointed_out() {
        assert!(TimeFormat::caution("%T.%N").unwrap().contains("`%N`"));
        assert_eq!(TimeFormat::caution("%T.%L %%N"), None);
    }
}
