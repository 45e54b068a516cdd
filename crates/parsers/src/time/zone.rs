//! Zones: the one that a parser is set to, and those that a text names.

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::read::{digit, eat};

/// The abbreviations that `%Z` knows, by their offset in minutes. A single letter is a military zone.
const NAMES: &[(i32, &[&str])] = &[
    (0, &["UTC", "GMT", "Z", "UT", "WET"]),
    (60, &["CET", "WEST", "WAT", "A"]),
    (120, &["CEST", "EET", "CAT", "SAST", "B"]),
    (180, &["EEST", "MSK", "EAT", "C"]),
    (240, &["GST", "D"]),
    (300, &["E"]),
    (330, &["IST"]),
    (345, &["NPT"]),
    (360, &["BDT", "F"]),
    (420, &["ICT", "WIB", "G"]),
    (480, &["AWST", "SGT", "WITA", "MYT", "H"]),
    (540, &["JST", "KST", "WIT", "I"]),
    (570, &["ACST"]),
    (600, &["AEST", "K"]),
    (630, &["ACDT"]),
    (660, &["AEDT", "L"]),
    (720, &["NZST", "M"]),
    (780, &["NZDT"]),
    (-60, &["N"]),
    (-120, &["BRST", "O"]),
    (-150, &["NDT"]),
    (-180, &["ADT", "ART", "BRT", "CLST", "P"]),
    (-210, &["NST"]),
    (-240, &["EDT", "AST", "CLT", "Q"]),
    (-300, &["EST", "CDT", "R"]),
    (-360, &["CST", "MDT", "S"]),
    (-420, &["MST", "PDT", "T"]),
    (-480, &["PST", "AKDT", "U"]),
    (-540, &["AKST", "HADT", "V"]),
    (-600, &["HST", "W"]),
    (-660, &["X"]),
    (-720, &["Y"]),
];

/// The names that `%z` takes beside numbers, those of mail headers, with their offsets in hours.
const MAIL_NAMES: [(&str, i32); 12] = [
    ("Z", 0),
    ("UTC", 0),
    ("UT", 0),
    ("GMT", 0),
    ("EDT", -4),
    ("EST", -5),
    ("CDT", -5),
    ("CST", -6),
    ("MDT", -6),
    ("MST", -7),
    ("PDT", -7),
    ("PST", -8),
];

#[derive(Clone, Debug)]
pub enum Zone {
    /// Seconds east of UTC.
    Fixed(i32),
    Named(TimeZone),
}

impl Zone {
    pub const UTC: Zone = Zone::Fixed(0);

    /// The zone of the `TZ` variable, else the machine's.
    pub fn system() -> Zone {
        Zone::Named(TimeZone::system())
    }

    /// An offset such as `+0200`, `-05:30` or `Z`.
    pub fn parse_offset(text: &str) -> Result<Zone, String> {
        let mut rest = text.as_bytes();
        let offset = read_offset(&mut rest).filter(|_| rest.is_empty());
        offset.map(Zone::Fixed).ok_or_else(|| format!("`{text}` is not an offset such as +0200 or -05:30"))
    }

    /// A zone of the machine's time zone database, such as `Europe/Berlin`.
    pub fn parse_name(name: &str) -> Result<Zone, String> {
        TimeZone::get(name).map(Zone::Named).map_err(|_| {
            let names = jiff::tz::db().available().map(|name| name.to_string());
            format!("this machine's time zone database has no `{name}`{}", skidway_options::suggestion(name, names))
        })
    }

    pub(super) fn offset_at_utc(&self, seconds: i64) -> Option<i32> {
        match self {
            Zone::Fixed(offset) => Some(*offset),
            Zone::Named(zone) => Some(zone.to_offset(Timestamp::from_second(seconds).ok()?).seconds()),
        }
    }

    /// The offset when the zone's clocks show `seconds` since 1970. Of an hour that comes twice, the first counts.
    #[inline]
    pub(super) fn offset_at_local(&self, seconds: i64) -> Option<i32> {
        let Zone::Named(zone) = self else { return self.offset_at_utc(seconds) };
        match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(Timestamp::from_second(seconds).ok()?)).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
                Some(offset.seconds())
            }
            AmbiguousOffset::Gap { .. } => self.offset_at_utc(seconds),
        }
    }
}

/// Reads `+hh`, `+hhmm`, `+hh:mm` or one of a few names, as seconds east of UTC.
#[inline]
pub(super) fn read_offset(text: &mut &[u8]) -> Option<i32> {
    *text = text.trim_ascii_start();
    let sign = match text.first()? {
        b'+' => 1,
        b'-' => -1,
        _ => return MAIL_NAMES.iter().find(|(name, _)| eat(text, name)).map(|(_, hours)| hours * 3600),
    };
    *text = &text[1..];
    let hours = digit(text)? * 10 + digit(text)?;
    eat(text, ":");
    let minutes = if let Some(tens) = digit(text) { tens * 10 + digit(text)? } else { 0 };
    Some(sign * 60 * i32::from(hours * 60 + minutes))
}

/// Reads the abbreviation of a zone, as seconds east of UTC.
pub(super) fn read_name(text: &mut &[u8], local_names: &[(String, Offset)]) -> Option<i32> {
    let (word, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count());
    let is_word = |name: &&str| name.as_bytes().eq_ignore_ascii_case(word);
    if let Some((minutes, _)) = NAMES.iter().find(|(_, names)| names.iter().any(is_word)) {
        *text = rest;
        return Some(minutes * 60);
    }
    local_names.iter().find(|(name, _)| eat(text, name)).map(|(_, offset)| offset.seconds())
}

/// Reads an offset, an abbreviation, or one of the form `GMT+0900`.
#[inline]
pub(super) fn read_any(text: &mut &[u8]) -> Option<i32> {
    *text = text.trim_ascii_start();
    let is_signed = |text: &[u8]| matches!(text, [b'+' | b'-', ..]);
    if is_signed(text) {
        return read_offset(text);
    }
    let named = read_name(text, &[])?;
    if named == 0 && is_signed(text) { read_offset(text) } else { Some(named) }
}

/// What the system's zone is called in the course of a year.
pub(super) fn local_names() -> Vec<(String, Offset)> {
    let (zone, now) = (TimeZone::system(), Timestamp::now());
    let seasons = (0..4).filter_map(|season| now.checked_add(SignedDuration::from_hours(season * 91 * 24)).ok());
    seasons.map(|at| zone.to_offset_info(at)).map(|info| (info.abbreviation().to_owned(), info.offset())).collect()
}
