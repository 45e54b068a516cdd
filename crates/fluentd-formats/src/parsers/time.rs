//! The event time, read from a value.

use jiff::tz::TimeZone;
use skidway_fluentd_base::{TimeSettings, TimeType};
use skidway_parsers::time::{TimeFormat, TimeParser, Zone, from_decimal};
use skidway_record::number::{write_float, write_integer};
use skidway_record::{Store, Time, Value};

/// Reads times as a plugin's time options say.
#[derive(Clone, Debug)]
pub struct TimeReader {
    /// The first that fits counts.
    ways: Vec<Way>,
    digits: Vec<u8>,
}

#[derive(Clone, Debug)]
enum Way {
    Count { has_fraction: bool },
    Format(TimeParser),
}

impl TimeReader {
    /// An error tells what is wrong with a format.
    pub fn new(settings: &TimeSettings) -> Result<TimeReader, String> {
        let zone = settings.zone.clone().unwrap_or_else(TimeZone::system);
        let zone = zone.to_fixed_offset().map_or(Zone::Named(zone), |offset| Zone::Fixed(offset.seconds()));
        let way = |format| Way::Format(TimeParser { format, zone: zone.clone(), strict: true });
        let usual = || TimeFormat::usual().map(way);
        let named = |name: &str| match name {
            "unixtime" | "float" => Ok(vec![Way::Count { has_fraction: name == "float" }]),
            "%iso8601" => Ok(usual().take(1).collect()),
            _ => {
                TimeFormat::ruby(name).map(|it| vec![way(it)]).map_err(|why| format!("bad time format `{name}`: {why}"))
            }
        };
        let ways = match (settings.kind, &settings.format) {
            (TimeType::String, Some(format)) => named(format)?,
            (TimeType::String, None) => usual().collect(),
            (TimeType::Mixed, format) => {
                let names = format.iter().chain(&settings.fallbacks);
                names.map(|name| named(name)).collect::<Result<Vec<_>, _>>()?.concat()
            }
            (kind, _) => [Way::Count { has_fraction: kind == TimeType::Float }].into_iter().chain(usual()).collect(),
        };
        Ok(TimeReader { ways, digits: Vec::new() })
    }

    #[inline]
    pub fn read(&mut self, store: &Store, value: Value) -> Option<Time> {
        self.digits.clear();
        match value {
            Value::Str(text) | Value::Bin(text) => return self.read_text(store.text(text)),
            Value::Int(count) => write_integer(&mut self.digits, count),
            Value::Float(count) => write_float(&mut self.digits, count),
            _ => return None,
        }
        self.read_text(&self.digits)
    }

    #[inline]
    pub fn read_text(&self, text: &[u8]) -> Option<Time> {
        self.ways.iter().find_map(|way| match way {
            Way::Format(parser) => parser.parse(text),
            Way::Count { has_fraction: true } => from_decimal(text),
            Way::Count { has_fraction: false } => from_decimal(text.split(|&byte| byte == b'.').next()?),
        })
    }
}

#[cfg(test)]
mod tests {
    use skidway_options::{Diagnostics, Section};

    use super::*;

    const TEN: i64 = 1_709_287_200;

    fn read(options: &str, text: &str) -> Option<(i64, u32)> {
        let section = Section::from_lines("test", &format!("utc\n{options}"));
        let settings = TimeSettings::read(&section, TimeType::String, &mut Diagnostics::default()).unwrap();
        let time = TimeReader::new(&settings).unwrap().read_text(text.as_bytes())?;
        Some((time.seconds() - TEN, time.nanos() / 1000))
    }

    #[test]
    fn the_usual_layouts_need_no_format() {
        for text in [
            "2024-03-01T11:00:00+01:00",
            "2024-03-01 10:00:00 +0000 UTC",
            "2024/03/01 10:00",
            "Fri, 01 Mar 2024 10:00:00 GMT",
            "Fri Mar  1 05:00:00 EST 2024",
            "Fri Mar 01 2024 19:00:00 GMT+0900",
            "Mar 1, 2024 10:00:00 AM",
            "20240301T100000Z",
        ] {
            assert_eq!(read("", text), Some((0, 0)), "{text}");
        }
        assert_eq!(read("", "01-Mar-2024 10:00:00,25"), Some((0, 250_000)));
    }

    #[test]
    fn what_is_ambiguous_is_no_time() {
        for text in ["01/03/2024 10:00:00", "24-03-01 10:00:00", "1709287200", "2024-03-01 10:00:00 soon", ""] {
            assert_eq!(read("", text), None, "{text}");
        }
    }

    #[test]
    fn formats_are_rubys() {
        assert_eq!(read("time_format %F %T.%6N %:z", "2024-03-01 12:00:00.000007 +02:00"), Some((0, 7)));
        assert_eq!(read("time_format %Q", "1709287200123"), Some((0, 123_000)));
        assert_eq!(read("time_format %Y-%m-%d %H:%M:%S", "2024-03-01 10:00:00.5 more"), Some((0, 0)));
        assert_eq!(read("time_format %F %T", "2024-03-01 10:00:00.5"), None);
        assert!(TimeFormat::ruby("%f").is_err() && TimeFormat::ruby("%").is_err());
    }

    #[test]
    fn counts_are_exact_and_fallbacks_are_tried_in_order() {
        assert_eq!(read("time_type float", "1709287200.000001"), Some((0, 1)));
        assert_eq!(read("time_type unixtime", "1709287201.9"), Some((1, 0)));
        assert_eq!(read("time_type float", "-1.25"), Some((-2 - TEN, 750_000)));
        let mixed = "time_type mixed\ntime_format %iso8601\ntime_format_fallbacks unixtime";
        assert_eq!((read(mixed, "1709287200"), read(mixed, "Mar 1, 2024")), (Some((0, 0)), None));
    }
}
