//! A document's time, and its `@timestamp`.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use skidway_fluentd_base::{Bool, TimeSettings, TimeType, set_key};
use skidway_fluentd_formats::TimeReader;
use skidway_options::{Reported, options};
use skidway_plugin::{Build, Level, Log};
use skidway_record::{Fields, Store, Time, Value};

use super::written;
use crate::calendar::{Calendar, write_fraction, write_offset};

const KEY: &str = "@timestamp";

options! {
    pub struct StampOptions {
        /// Whether a record without `@timestamp` gets one, as it does with `logstash_format`.
        "include_timestamp" => is_wanted: Bool = "false",
        /// The field with the time, in place of the event's. One that can't be read is passed over, with a warning.
        "time_key" => key: String = "",
        /// The format of that field and of a record's own `@timestamp`, if it isn't a usual one.
        "time_key_format" => format: String = "",
        /// Whether a record with `time_key` goes without `@timestamp`.
        "time_key_exclude_timestamp" => key_suffices: Bool = "false",
        /// How many digits of the fraction `@timestamp` has.
        "time_precision" => digits: u16 = "9",
    }
    no_effect: ["time_parse_error_tag"],
}

/// A time, and the seconds by which its clock is ahead of UTC.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub time: Time,
    pub offset: i64,
}

#[derive(Clone)]
pub struct Stamp {
    key: Option<String>,
    key_suffices: bool,
    digits: usize,
    texts: TimeReader,
    numbers: TimeReader,
    /// That of a text that names none.
    text_zone: TimeZone,
    local_zone: TimeZone,
    calendar: Calendar,
    log: Log,
}

impl Stamp {
    /// `None` if documents need no time.
    pub fn read(build: &mut Build<'_>, is_logstash: bool) -> Result<Option<Stamp>, Reported> {
        let options = build.options::<StampOptions>()?;
        let (format, local_zone) = (written(&options.format), TimeZone::system());
        // Ruby's DateTime.parse takes UTC, and its strptime the machine's zone.
        let text_zone = format.map_or(TimeZone::UTC, |_| local_zone.clone());
        let mut reader = |kind| {
            let (format, zone) = (format.map(String::from), Some(text_zone.clone()));
            TimeReader::new(&TimeSettings { kind, format, fallbacks: Vec::new(), zone })
                .map_err(|why| build.error_at("time_key_format", why))
        };
        let (texts, numbers) = (reader(TimeType::String)?, reader(TimeType::Float)?);
        Ok((is_logstash || options.is_wanted.0).then(|| Stamp {
            key: written(&options.key).map(String::from),
            key_suffices: options.key_suffices.0,
            digits: options.digits.into(),
            texts,
            numbers,
            text_zone,
            local_zone,
            calendar: Calendar::new("%Y-%m-%dT%H:%M:%S"),
            log: build.instance.log.clone(),
        }))
    }

    /// Tells the document's time, and adds `@timestamp` if it needs one.
    pub fn apply(&mut self, store: &mut Store, map: &mut Fields, event_time: Time) -> Moment {
        let stamp = store.get(*map, KEY.as_bytes());
        let own = stamp.or_else(|| store.get(*map, self.key.as_ref()?.as_bytes()));
        let moment = own.and_then(|value| self.parse(store, value));
        let moment = moment.unwrap_or_else(|| Moment::in_zone(event_time, &self.local_zone));
        if stamp.is_none() && !(own.is_some() && self.key_suffices) {
            let text = store.write_text(|_, out| {
                self.calendar.write(out, moment.local_seconds());
                write_fraction(out, moment.time.nanos(), self.digits);
                write_offset(out, moment.offset);
            });
            set_key(store, map, KEY, Value::Str(text));
        }
        moment
    }

    fn parse(&mut self, store: &Store, value: Value) -> Option<Moment> {
        let moment = match store.str(value) {
            Some(text) => self.texts.read_text(text).map(|time| match named_offset(text) {
                Some(offset) => Moment { time, offset },
                None => Moment::in_zone(time, &self.text_zone),
            }),
            None => self.numbers.read(store, value).map(|time| Moment::in_zone(time, &self.local_zone)),
        };
        if moment.is_none() {
            self.log.sparingly(Level::Warn, "a record's own time can't be read, so its event's time counts");
        }
        moment
    }
}

impl Moment {
    fn in_zone(time: Time, zone: &TimeZone) -> Moment {
        let offset = Timestamp::from_second(time.seconds()).map_or(0, |at| zone.to_offset(at).seconds());
        Moment { time, offset: offset.into() }
    }

    pub fn local_seconds(self) -> i64 {
        self.time.seconds().saturating_add(self.offset)
    }
}

/// That of a time of day that ends in `Z`, `+0900` or `+09:00`.
fn named_offset(text: &[u8]) -> Option<i64> {
    let (before, sign, digits) = match *text {
        [.., b'Z'] => return Some(0),
        [ref before @ .., sign @ (b'+' | b'-'), h0, h1, b':', m0, m1]
        | [ref before @ .., sign @ (b'+' | b'-'), h0, h1, m0, m1] => (before, sign, [h0, h1, m0, m1]),
        _ => return None,
    };
    (before.contains(&b':') && digits.iter().all(u8::is_ascii_digit)).then(|| {
        let [h0, h1, m0, m1] = digits.map(|digit| i64::from(digit - b'0'));
        ((h0 * 10 + h1) * 3600 + (m0 * 10 + m1) * 60) * if sign == b'-' { -1 } else { 1 }
    })
}
