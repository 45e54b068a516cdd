//! A time format, compiled to a list of steps.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::tz::Offset;
use skidway_options::OptionValue;

use super::zone;

/// The numbers that a format can hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    Year,
    Century,
    YearOfCentury,
    Month,
    Day,
    DayOfYear,
    Hour,
    Minute,
    Second,
    /// Weekdays and week numbers: checked, but of no use.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Byte(u8),
    /// Any amount of white space, or none.
    Blanks,
    /// A number from the one bound to the other, with or without leading zeros.
    Number(Unit, u16, u16),
    MonthName,
    WeekdayName,
    HalfOfDay,
    Fraction,
    Epoch,
    Offset,
    ZoneName,
    /// An offset or an abbreviation.
    AnyZone,
    /// A fraction, `AM` or `PM`, and a zone, each if it is there.
    AfterClock,
    End,
    /// The `Z` that a format spells out after its seconds. It reads nothing.
    Utc,
    /// No text fits it.
    Unknown(Option<char>),
}

#[derive(Clone, Debug)]
pub struct TimeFormat {
    text: String,
    /// Tells it from every other format of this process.
    pub(super) number: u64,
    pub(super) steps: Vec<Step>,
    pub(super) has_year: bool,
    /// What `%Z` knows beside the common abbreviations.
    pub(super) local_zone_names: Vec<(String, Offset)>,
}

impl TimeFormat {
    pub fn new(text: &str) -> TimeFormat {
        let mut steps = Vec::new();
        if text.contains("%SZ") || text.contains("%S.%LZ") {
            steps.push(Step::Utc);
        }
        compile(text, &mut steps);
        TimeFormat::of_steps(text, steps)
    }

    pub(super) fn of_steps(text: &str, mut steps: Vec<Step>) -> TimeFormat {
        let has_year =
            steps.iter().any(|step| matches!(step, Step::Epoch | Step::Number(Unit::Year | Unit::YearOfCentury, ..)));
        if !has_year {
            // Syslog pads the day, which may come first.
            steps.insert(0, Step::Blanks);
        }
        let local_zone_names = if steps.contains(&Step::ZoneName) { zone::local_names() } else { Vec::new() };
        static COUNT: AtomicU64 = AtomicU64::new(0);
        TimeFormat {
            text: text.to_owned(),
            number: COUNT.fetch_add(1, Ordering::Relaxed),
            steps,
            has_year,
            local_zone_names,
        }
    }

    pub(super) fn starts_with_epoch(&self) -> bool {
        self.text.starts_with("%s")
    }
}

pub(super) fn compile(text: &str, steps: &mut Vec<Step>) {
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c.is_ascii_whitespace() {
            steps.push(Step::Blanks);
        } else if c != '%' {
            steps.extend(c.encode_utf8(&mut [0; 4]).bytes().map(Step::Byte));
        } else {
            // `E` and `O` ask for a locale's own numerals, and there is no locale.
            let letter = chars.next().and_then(|c| if matches!(c, 'E' | 'O') { chars.next() } else { Some(c) });
            match letter.and_then(shorthand) {
                Some(longhand) => compile(longhand, steps),
                None => steps.push(letter.and_then(directive).unwrap_or(Step::Unknown(letter))),
            }
        }
    }
}

fn shorthand(letter: char) -> Option<&'static str> {
    Some(match letter {
        'c' => "%a %b %e %T %Y",
        'D' | 'x' => "%m/%d/%y",
        'e' => " %d",
        'F' => "%Y-%m-%d",
        'R' => "%H:%M",
        'r' => "%I:%M:%S %p",
        'T' | 'X' => "%H:%M:%S",
        _ => return None,
    })
}

fn directive(letter: char) -> Option<Step> {
    Some(match letter {
        '%' => Step::Byte(b'%'),
        'n' | 't' => Step::Blanks,
        'Y' => Step::Number(Unit::Year, 0, 9999),
        'C' => Step::Number(Unit::Century, 0, 99),
        'y' => Step::Number(Unit::YearOfCentury, 0, 99),
        'm' => Step::Number(Unit::Month, 1, 12),
        'd' => Step::Number(Unit::Day, 1, 31),
        'j' => Step::Number(Unit::DayOfYear, 1, 366),
        'H' | 'k' => Step::Number(Unit::Hour, 0, 23),
        'I' | 'l' => Step::Number(Unit::Hour, 1, 12),
        'M' => Step::Number(Unit::Minute, 0, 59),
        'S' => Step::Number(Unit::Second, 0, 60),
        'U' | 'V' | 'W' => Step::Number(Unit::Other, 0, 53),
        'u' => Step::Number(Unit::Other, 1, 7),
        'w' => Step::Number(Unit::Other, 0, 6),
        'g' => Step::Number(Unit::Other, 0, 99),
        'G' => Step::Number(Unit::Other, 0, 9999),
        'b' | 'B' | 'h' => Step::MonthName,
        'a' | 'A' => Step::WeekdayName,
        'p' => Step::HalfOfDay,
        'L' => Step::Fraction,
        's' => Step::Epoch,
        'z' => Step::Offset,
        'Z' => Step::ZoneName,
        _ => return None,
    })
}

impl fmt::Display for TimeFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl OptionValue for TimeFormat {
    fn kind() -> String {
        "time format".into()
    }

    fn parse(text: &str) -> Result<TimeFormat, String> {
        Ok(TimeFormat::new(text))
    }

    /// Fluent Bit starts with such a format, so it is no error.
    fn caution(text: &str) -> Option<String> {
        TimeFormat::new(text).steps.into_iter().find_map(|step| {
            let Step::Unknown(letter) = step else { return None };
            let hint = match letter {
                Some('N' | 'f' | '1'..='9') => "; `%L` reads a fraction of a second",
                Some(':') => "; `%z` reads an offset with or without a colon",
                _ => "",
            };
            Some(format!("`%{}` is no directive, so no time will fit{hint}", String::from_iter(letter)))
        })
    }
}
