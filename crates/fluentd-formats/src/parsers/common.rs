//! What most parsers do with the fields that they have found: take the time out, and convert the rest.

use skidway_fluentd_base::{Bool, ParseError, Parsed, TimeSettings, TimeType, with_defaults};
use skidway_options::{Diagnostics, Options, Reported, Section, options};
use skidway_plugin::Build;
use skidway_record::{Fields, Store, Time, Value, json};

use super::convert::Conversions;
use super::time::TimeReader;

/// How much of a time that can't be read is quoted in the error.
const SHOWN_CHARACTERS: usize = 80;

options! {
    pub struct TimingOptions {
        /// The field that holds the event time. It is `time` for `json`, `ltsv` and the parsers with a pattern.
        "time_key" => key: Option<String>,
        /// Leaves the time field in the record after reading it.
        "keep_time_key" => keep: Bool = "false",
        /// Gives a record without a time the present one. Otherwise the `parser` filter keeps the event's.
        "estimate_current_event" => estimate: Bool = "true",
    }
    no_effect: ["timeout"],
}

#[derive(Clone)]
pub struct Common {
    key: Option<String>,
    keep: bool,
    estimate: bool,
    reader: TimeReader,
    /// The time is to be a count, and Fluentd lets a record pass whatever text it has there.
    takes_any_text: bool,
    conversions: Conversions,
}

impl Common {
    /// `defaults` are `key value` lines.
    pub fn read(build: &mut Build<'_>, defaults: &str) -> Result<Common, Reported> {
        Common::of(&with_defaults(build.section.clone(), defaults), Vec::new(), build.diagnostics)
    }

    /// `types` add to those of the section.
    pub fn of(
        section: &Section,
        types: Vec<(String, String)>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Common, Reported> {
        let options = TimingOptions::read(section, diagnostics);
        let settings = TimeSettings::read(section, TimeType::String, diagnostics)?;
        let reader = time_reader(&settings, section, diagnostics);
        let (conversions, options) = (Conversions::read(section, types, &settings, diagnostics)?, options?);
        Ok(Common {
            key: options.key,
            keep: options.keep.0,
            estimate: options.estimate.0,
            reader: reader?,
            takes_any_text: !matches!(settings.kind, TimeType::String | TimeType::Mixed),
            conversions,
        })
    }

    #[inline]
    pub fn finish(&mut self, store: &mut Store, mut body: Fields) -> Result<Parsed, ParseError> {
        let time = self.take_time(store, &mut body)?.or_else(|| self.estimate.then(Time::now));
        self.conversions.apply(store, body)?;
        Ok(Parsed { time, body })
    }

    #[inline]
    fn take_time(&mut self, store: &mut Store, body: &mut Fields) -> Result<Option<Time>, ParseError> {
        let Some(index) = self.key.as_ref().and_then(|key| store.position(*body, key.as_bytes())) else {
            return Ok(None);
        };
        let value = store.fields(*body)[index].value;
        let time = self.reader.read(store, value);
        match time {
            Some(_) if !self.keep => _ = store.remove(body, index),
            None if !(self.takes_any_text && value.as_str().is_some()) => return Err(bad_time(store, value)),
            _ => {}
        }
        Ok(time)
    }
}

pub fn time_reader(
    settings: &TimeSettings,
    section: &Section,
    diagnostics: &mut Diagnostics,
) -> Result<TimeReader, Reported> {
    TimeReader::new(settings).map_err(|why| diagnostics.error(section.place_of("time_format"), why))
}

#[cold]
pub fn bad_time(store: &Store, value: Value) -> ParseError {
    let shown: String = json::to_string(store, value).chars().take(SHOWN_CHARACTERS).collect();
    ParseError::Invalid(format!("invalid time format: {shown} does not fit `time_format`"))
}

pub fn invalid(why: impl ToString) -> ParseError {
    ParseError::Invalid(why.to_string())
}
