//! The two formats in which container runtimes write a line.

use std::cell::RefCell;

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::Offset;
use skidway_parsers::time::RecentSecond;
use skidway_record::{Field, Fields, Store, Text, Time, Value, json};

use crate::parser::Parsed;

/// The keys of a CRI record, stored once for each batch.
#[derive(Clone, Copy)]
pub struct CriKeys([Text; 4]);

impl CriKeys {
    fn new(store: &mut Store) -> CriKeys {
        CriKeys(["time", "stream", "_p", "log"].map(|key| store.add_text(key)))
    }
}

/// `TIME stdout|stderr F|P TEXT`
#[inline]
pub fn parse_cri(store: &mut Store, line: Text, keys: &mut Option<CriKeys>) -> Option<(Fields, Option<Time>)> {
    let bytes = store.text(line);
    let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
    let gap = memchr::memchr(b' ', bytes).filter(|&gap| gap > 0)?;
    let header = bytes[gap..].first_chunk::<10>()?;
    if !matches!(header, b" stdout F " | b" stderr F " | b" stdout P " | b" stderr P ") {
        return None;
    }
    let time = parse_time(&bytes[..gap]);
    let end = bytes.len();
    let CriKeys(keys) = *keys.get_or_insert_with(|| CriKeys::new(store));
    let field = |place: usize, part| Field::new(keys[place], Value::Str(line.slice(part)));
    let fields = [field(0, 0..gap), field(1, gap + 1..gap + 7), field(2, gap + 8..gap + 9), field(3, gap + 10..end)];
    Some((store.add_fields(fields), time))
}

/// A JSON object with `log`, `stream` and `time`.
#[inline]
pub fn parse_docker(store: &mut Store, line: Text) -> Parsed {
    match json::parse(store, line) {
        Ok(Value::Map(body)) => {
            let time = store.get(body, b"time").and_then(|time| store.str(time)).and_then(parse_time);
            Ok(Some((body, time)))
        }
        Err(error @ json::Error::TooDeep) => Err(error.to_string()),
        _ => Ok(None),
    }
}

/// RFC 3339; without a zone it is UTC.
#[inline]
fn parse_time(text: &[u8]) -> Option<Time> {
    thread_local! {
        static RECENT: RefCell<RecentSecond<i64>> = const { RefCell::new(RecentSecond::NONE) };
    }
    RECENT.with_borrow_mut(|recent| {
        recent.get(text).map(|(seconds, nanos)| Time::new(seconds, nanos)).or_else(|| {
            let start = text.iter().position(|&byte| matches!(byte, b'.' | b',')).map(|mark| mark + 1);
            let fraction = start.map(|at| at..at + text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count());
            let time = match &fraction {
                // The library refuses what is finer than nanoseconds.
                Some(digits) if digits.len() > 9 => {
                    parse_time_anew(&[&text[..digits.start + 9], &text[digits.end..]].concat())
                }
                _ => parse_time_anew(text),
            }?;
            recent.set(text, fraction, time.seconds());
            Some(time)
        })
    })
}

fn parse_time_anew(text: &[u8]) -> Option<Time> {
    let pieces = DateTimeParser::new().parse_pieces(text).ok()?;
    let (clock, offset) = (pieces.time()?, pieces.to_numeric_offset().unwrap_or(Offset::UTC));
    let whole = pieces.date().at(clock.hour(), clock.minute(), clock.second(), 0);
    Some(Time::new(offset.to_timestamp(whole).ok()?.as_second(), clock.subsec_nanosecond().unsigned_abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_their_nanoseconds_and_honour_their_zone() {
        for (text, nanos) in [
            ("2024-03-01T10:00:00.000000007Z", 7),
            ("2024-03-01T12:00:00+02:00", 0),
            ("2024-03-01T04:30:00.5-0530", 500_000_000),
            ("2024-03-01T10:00:00.25", 250_000_000),
            ("2024-03-01T10:00:00.1234567891Z", 123_456_789),
            ("2024-03-01T10:00:00.9876543219Z", 987_654_321),
        ] {
            assert_eq!(parse_time(text.as_bytes()), Some(Time::new(1_709_287_200, nanos)), "{text}");
        }
        assert_eq!(parse_time(b"yesterday"), None);
    }

    #[test]
    fn only_a_whole_cri_header_is_taken() {
        let mut store = Store::default();
        for line in ["", "t stdout F", " stdout F x", "t stdin F x", "t stdout X x", "a b stdout F x"] {
            let text = store.add_text(line);
            assert!(parse_cri(&mut store, text, &mut None).is_none(), "{line}");
        }
        let text = store.add_text("t stderr P ");
        let (body, time) = parse_cri(&mut store, text, &mut None).unwrap();
        assert_eq!(json::to_string(&store, Value::Map(body)), r#"{"time":"t","stream":"stderr","_p":"P","log":""}"#);
        assert_eq!(time, None);
    }
}
