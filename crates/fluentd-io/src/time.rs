//! `<extract>`, with the reading of its times.

use skidway_fluentd_base::{Extract, flat, section_or};
use skidway_fluentd_formats::TimeReader;
use skidway_options::{Reported, Section};
use skidway_plugin::Build;
use skidway_record::{Fields, Store, Time, Value};

pub const BAD_TIME: &str = "the value under `time_key` doesn't fit `time_type` and `time_format`";

#[derive(Clone)]
pub struct Extractor {
    pub keys: Extract,
    reader: TimeReader,
}

impl Extractor {
    pub fn read(build: &mut Build<'_>) -> Result<Extractor, Reported> {
        let keys =
            Extract::read(build, time_type(&section_or(build.section, "<extract>", flat::extract), "time_type float"))?;
        let reader = TimeReader::new(&keys.time).map_err(|why| build.error_at("<extract>", why))?;
        Ok(Extractor { keys, reader })
    }

    /// The parser's time, else that under `time_key`.
    pub fn time_unless(
        &mut self,
        parsed: Option<Time>,
        store: &mut Store,
        body: &mut Fields,
    ) -> Result<Option<Time>, String> {
        if parsed.is_some() {
            return Ok(parsed);
        }
        let written = self.keys.take_time(store, body).filter(|value| !matches!(value, Value::Null));
        written.map(|value| self.reader.read(store, value).ok_or_else(|| BAD_TIME.into())).transpose()
    }
}

/// The default line for a section whose times are text if it has a `time_format`.
pub fn time_type(section: &Section, usual: &'static str) -> &'static str {
    if section.get("time_format").is_some() { "time_type string" } else { usual }
}
