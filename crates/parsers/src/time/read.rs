//! Runs the steps of a format over a text.

use super::format::{Step, TimeFormat, Unit};
use super::zone;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

/// What a text says of a time.
#[derive(Default)]
pub(super) struct Parts {
    numbers: [Option<u16>; Unit::Other as usize + 1],
    pub nanos: u32,
    /// How much of the text was left before and after the digits of the fraction.
    pub left_at_fraction: Option<[usize; 2]>,
    pub epoch: Option<u64>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

impl Parts {
    #[inline]
    pub fn get(&self, unit: Unit) -> Option<u16> {
        self.numbers[unit as usize]
    }

    #[inline]
    fn set(&mut self, unit: Unit, number: u16) {
        self.numbers[unit as usize] = Some(number);
    }

    #[inline]
    pub fn year(&self) -> Option<u16> {
        let Some(year) = self.get(Unit::YearOfCentury) else { return self.get(Unit::Year) };
        Some(self.get(Unit::Century).unwrap_or(if year <= 68 { 20 } else { 19 }) * 100 + year)
    }

    /// Whether a text that broke off still says something about when it was.
    pub fn is_enough_for(&self, format: &TimeFormat) -> bool {
        if format.has_year {
            self.epoch.is_some() || self.year().is_some()
        } else {
            self.numbers[..Unit::Other as usize].iter().any(Option::is_some)
        }
    }

    /// On failure the parts hold what was read until then.
    #[inline]
    pub fn read(&mut self, format: &TimeFormat, mut text: &[u8]) -> Option<()> {
        let text = &mut text;
        for &step in &format.steps {
            match step {
                Step::Byte(byte) => _ = text.split_off_first().filter(|&&next| next == byte)?,
                Step::Blanks => *text = text.trim_ascii_start(),
                Step::Number(unit, min, max) => self.set(unit, number(text, max).filter(|&number| number >= min)?),
                Step::MonthName => self.set(Unit::Month, name(text, &MONTHS)? + 1),
                Step::WeekdayName => _ = name(text, &WEEKDAYS)?,
                Step::HalfOfDay => self.read_half_of_day(text)?,
                Step::Fraction => self.read_fraction(text)?,
                Step::Epoch => self.epoch = Some(str::from_utf8(digits(text)).ok()?.parse().ok()?),
                Step::Offset => self.offset = Some(zone::read_offset(text)?),
                Step::ZoneName => self.offset = Some(zone::read_name(text, &format.local_zone_names)?),
                Step::AnyZone => self.offset = Some(zone::read_any(text)?),
                Step::AfterClock => self.read_after_clock(text)?,
                Step::End => text.is_empty().then_some(())?,
                Step::Utc => self.offset = Some(0),
                Step::Unknown(_) => return None,
            }
        }
        Some(())
    }

    fn read_fraction(&mut self, text: &mut &[u8]) -> Option<()> {
        let before = text.len();
        (self.nanos, self.left_at_fraction) = (fraction(text)?, Some([before, text.len()]));
        Some(())
    }

    fn read_half_of_day(&mut self, text: &mut &[u8]) -> Option<()> {
        let hour = self.get(Unit::Hour).unwrap_or(0);
        let half = ["am", "pm"].iter().position(|half| hour <= 12 && eat(text, half))?;
        self.set(Unit::Hour, hour % 12 + 12 * half as u16);
        Some(())
    }

    fn read_after_clock(&mut self, text: &mut &[u8]) -> Option<()> {
        if eat(text, ".") || eat(text, ",") {
            self.read_fraction(text)?;
        }
        *text = text.trim_ascii_start();
        self.read_half_of_day(text);
        // Go writes both an offset and a name.
        for _ in 0..2 {
            let mut rest = *text;
            let Some(offset) = zone::read_any(&mut rest) else { break };
            (*text, self.offset) = (rest, self.offset.or(Some(offset)));
        }
        Some(())
    }
}

/// Takes digits while one more could still keep the number within `max`, so that `%m%d` needs no separator.
#[inline]
fn number(text: &mut &[u8], max: u16) -> Option<u16> {
    let (mut number, mut room) = (digit(text)?, max / 10);
    while room > 0
        && number <= max / 10
        && let Some(digit) = digit(text)
    {
        number = number * 10 + digit;
        room /= 10;
    }
    (number <= max).then_some(number)
}

#[inline]
pub(super) fn digit(text: &mut &[u8]) -> Option<u16> {
    let (first, rest) = text.split_first().filter(|(first, _)| first.is_ascii_digit())?;
    *text = rest;
    Some((first - b'0').into())
}

#[inline]
pub(super) fn digits<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    *text = rest;
    digits
}

#[inline]
pub(super) fn fraction(text: &mut &[u8]) -> Option<u32> {
    let mut nanos = u32::from(digit(text)?) * 100_000_000;
    for worth in [10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1] {
        let Some(digit) = digit(text) else { return Some(nanos) };
        nanos += u32::from(digit) * worth;
    }
    digits(text);
    Some(nanos)
}

/// The index of the name that comes next, in full or as its first three letters.
#[inline]
fn name(text: &mut &[u8], names: &[&str]) -> Option<u16> {
    let (start, rest) = text.split_first_chunk::<3>()?;
    let start = start.map(|byte| byte.to_ascii_lowercase());
    let index = names.iter().position(|name| name.as_bytes().first_chunk() == Some(&start))?;
    *text = rest;
    eat(text, &names[index][3..]);
    Some(index as u16)
}

/// Passes `word` in any letter case, if it comes next.
#[inline]
pub(super) fn eat(text: &mut &[u8], word: &str) -> bool {
    let split = text.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
    split.map(|(_, rest)| *text = rest).is_some()
}
