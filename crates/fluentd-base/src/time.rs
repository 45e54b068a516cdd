//! The time options that parsers, formatters, `<inject>` and `<extract>` share, and the writing of times.

use std::io::Write;

use jiff::Timestamp;
use jiff::fmt::strtime::{BrokenDownTime, Config};
use jiff::tz::{Offset, TimeZone};
use skidway_options::{Diagnostics, OptionValue, Options, Reported, Section, Table, choice, options};
use skidway_record::Time;
use skidway_record::number::write_integer;

use crate::{Array, Bool};

choice! {
    pub enum TimeType {
        String = "string",
        Float = "float",
        Unixtime = "unixtime",
        UnixtimeMillis = "unixtime_millis",
        UnixtimeMicros = "unixtime_micros",
        UnixtimeNanos = "unixtime_nanos",
        Mixed = "mixed",
    }
}

options! {
    struct TimeOptions {
        /// Whether the time is text in `time_format`, or a count since 1970. `mixed` tries `time_format` and then
        /// its fallbacks.
        "time_type" => kind: Option<TimeType>,
        /// The format of the time as text, with the directives of Ruby's `strftime`.
        "time_format" => format: Option<String>,
        /// With `time_type mixed`, the formats to try next; `unixtime` and `float` count as formats.
        "time_format_fallbacks" => fallbacks: Array = "",
        /// Whether times are in the machine's zone, as they are by default, rather than in UTC.
        "localtime" => localtime: Option<Bool>,
        /// The opposite of `localtime`.
        "utc" => utc: Option<Bool>,
        /// The zone of the times, such as `+09:00` or `Asia/Tokyo`. It overrides `localtime` and `utc`.
        "timezone" => zone: Option<Zone>,
    }
}

/// The options that [`TimeSettings::read`] reads.
pub const TIME_OPTIONS: &Table = TimeOptions::TABLE;

#[derive(Clone, Debug)]
pub struct TimeSettings {
    pub kind: TimeType,
    pub format: Option<String>,
    pub fallbacks: Vec<String>,
    /// From `timezone`, `utc` or `localtime`; `None` is the machine's.
    pub zone: Option<TimeZone>,
}

impl TimeSettings {
    pub fn read(section: &Section, usual: TimeType, diagnostics: &mut Diagnostics) -> Result<TimeSettings, Reported> {
        let TimeOptions { kind, format, fallbacks, localtime, utc, zone } = TimeOptions::read(section, diagnostics)?;
        if localtime.is_some() && localtime == utc {
            return Err(diagnostics.error(section.place_of("utc"), "`utc` and `localtime` contradict each other"));
        }
        if kind == Some(TimeType::Mixed) && format.is_none() && fallbacks.0.is_empty() {
            let message = "`time_type mixed` needs `time_format` or `time_format_fallbacks`";
            return Err(diagnostics.error(section.place_of("time_type"), message));
        }
        let is_utc = utc == Some(Bool(true)) || localtime == Some(Bool(false));
        let zone = zone.map(|zone| zone.0).or(is_utc.then_some(TimeZone::UTC));
        Ok(TimeSettings { kind: kind.unwrap_or(usual), format, fallbacks: fallbacks.0, zone })
    }

    pub fn writer(&self) -> TimeWriter {
        let zone = self.zone.clone().unwrap_or_else(TimeZone::system);
        let iso8601 = if self.zone == Some(TimeZone::UTC) { "%FT%TZ" } else { "%FT%T%:z" };
        TimeWriter { kind: self.kind, text: Strftime::new(self.format.as_deref().unwrap_or(iso8601), zone) }
    }
}

/// `+09:00`, `+0900`, `+09`, or a name such as `Asia/Tokyo`.
#[derive(Clone, Debug)]
pub struct Zone(pub TimeZone);

impl OptionValue for Zone {
    fn kind() -> String {
        "time zone".into()
    }

    fn parse(text: &str) -> Result<Zone, String> {
        let offset = || {
            let digits = text.strip_prefix(['+', '-'])?.replacen(':', "", 1);
            let (hours, minutes) = digits.split_at_checked(2)?;
            let minutes = if minutes.is_empty() { 0 } else { minutes.parse::<u8>().ok()? };
            let seconds = i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes) * 60;
            Offset::from_seconds(if text.starts_with('-') { -seconds } else { seconds }).ok()
        };
        match offset() {
            // Ruby writes this zone as `+00:00`, and only `utc` as `Z`.
            Some(Offset::UTC) => TimeZone::posix("UTC0").ok(),
            Some(offset) => Some(TimeZone::fixed(offset)),
            None => TimeZone::get(text).ok(),
        }
        .map(Zone)
        .ok_or_else(|| format!("`{text}` is no offset such as +09:00, and no zone of this machine such as Asia/Tokyo"))
    }
}

/// Writes times as Fluentd's formatters do.
#[derive(Clone, Debug)]
pub struct TimeWriter {
    kind: TimeType,
    text: Strftime,
}

impl TimeWriter {
    pub fn write(&mut self, out: &mut Vec<u8>, time: Time) {
        match self.kind {
            TimeType::String => self.text.write(out, time),
            TimeType::Unixtime => write_integer(out, time.seconds()),
            _ => _ = write!(out, "{}.{:09}", time.seconds(), time.nanos()),
        }
    }
}

/// A format of Ruby's `strftime` in a zone. The calendar is consulted once for each second.
#[derive(Clone, Debug)]
pub struct Strftime {
    zone: TimeZone,
    /// Formats, each with the number of digits of the fraction that follow it.
    pieces: Vec<(String, usize)>,
    second: Option<i64>,
    written: Vec<Vec<u8>>,
}

impl Strftime {
    pub fn new(format: &str, zone: TimeZone) -> Strftime {
        let (mut pieces, mut piece, mut rest) = (Vec::new(), String::new(), format);
        while let Some((before, directive)) = rest.split_once('%') {
            let letter = directive.trim_start_matches(|c: char| c.is_ascii_digit());
            let width = directive[..directive.len() - letter.len()].parse::<u8>().ok().map(usize::from);
            piece.push_str(before);
            rest = if let Some(after) = letter.strip_prefix(['L', 'N']) {
                pieces.push((std::mem::take(&mut piece), width.unwrap_or(if letter.starts_with('L') { 3 } else { 9 })));
                after
            } else {
                let after = directive.strip_prefix('%');
                piece.push_str(if after.is_some() { "%%" } else { "%" });
                after.unwrap_or(directive)
            };
        }
        pieces.push((piece + rest, 0));
        Strftime { zone, written: vec![Vec::new(); pieces.len()], pieces, second: None }
    }

    pub fn write(&mut self, out: &mut Vec<u8>, time: Time) {
        if self.second != Some(time.seconds()) {
            self.turn_to(time.seconds());
        }
        for (text, (_, digits)) in self.written.iter().zip(&self.pieces) {
            out.extend_from_slice(text);
            if *digits > 0 {
                let start = out.len();
                _ = write!(out, "{:09}", time.nanos());
                out.resize(start + digits, b'0');
            }
        }
    }

    fn turn_to(&mut self, second: i64) {
        let limit = if second < 0 { Timestamp::MIN } else { Timestamp::MAX };
        let time = BrokenDownTime::from(&Timestamp::from_second(second).unwrap_or(limit).to_zoned(self.zone.clone()));
        for (text, (format, _)) in self.written.iter_mut().zip(&self.pieces) {
            text.clear();
            _ = time.format_with_config(&Config::new().lenient(true), format, text);
        }
        self.second = Some(second);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_written_in_the_format_and_zone_that_are_set() {
        for (lines, expected) in [
            ("utc", "2024-03-01T10:00:00Z"),
            ("timezone +00:00", "2024-03-01T10:00:00+00:00"),
            ("timezone -0330\ntime_format %H:%M:%S.%L %6N %%N", "06:30:00.025 025000 %N"),
            ("time_type float", "1709287200.025000000"),
        ] {
            let section = Section::from_lines("test", lines);
            let settings = TimeSettings::read(&section, TimeType::String, &mut Diagnostics::default()).unwrap();
            let mut out = Vec::new();
            settings.writer().write(&mut out, Time::new(1_709_287_200, 25_000_000));
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}
