use skidway_options::{Options, Reported, Table, options};
use skidway_plugin::Build;
use skidway_record::{Fields, Store, Value};

use crate::flat::{self, flat_row, section_row, table};
use crate::{Bool, TIME_OPTIONS, TimeSettings, TimeType, with_defaults};

options! {
    #[derive(Clone, Debug)]
    struct ExtractOptions {
        /// The key that holds the tag.
        "tag_key" => tag_key: Option<String>,
        /// Whether the record keeps that key.
        "keep_tag_key" => keep_tag_key: Bool = "false",
        /// The key that holds the event's time: a float, unless `time_type` says otherwise.
        "time_key" => time_key: Option<String>,
        /// Whether the record keeps that key.
        "keep_time_key" => keep_time_key: Bool = "false",
    }
}

pub const EXTRACT: &Table = &table(&[
    section_row(&["<extract>"], &["Keys that give a record its tag and time."], &[ExtractOptions::TABLE, TIME_OPTIONS]),
    flat_row(flat::EXTRACT_KEYS),
]);

/// Takes the tag and the time out of records.
#[derive(Clone, Debug)]
pub struct Extract {
    keys: ExtractOptions,
    /// How to read what [`take_time`](Extract::take_time) gives.
    pub time: TimeSettings,
}

impl Extract {
    pub fn read(build: &mut Build<'_>, defaults: &str) -> Result<Extract, Reported> {
        let section = flat::written_or(build.section, &EXTRACT.options[0], flat::extract, build.diagnostics)?;
        let section = with_defaults(section, defaults);
        let time = TimeSettings::read(&section, TimeType::Float, build.diagnostics);
        Ok(Extract { keys: ExtractOptions::read(&section, build.diagnostics)?, time: time? })
    }

    pub fn has_tag_key(&self) -> bool {
        self.keys.tag_key.is_some()
    }

    pub fn take_tag(&self, store: &mut Store, body: &mut Fields) -> Option<Value> {
        take(store, body, self.keys.tag_key.as_ref()?, self.keys.keep_tag_key)
    }

    pub fn take_time(&self, store: &mut Store, body: &mut Fields) -> Option<Value> {
        take(store, body, self.keys.time_key.as_ref()?, self.keys.keep_time_key)
    }
}

fn take(store: &mut Store, body: &mut Fields, key: &str, Bool(keep): Bool) -> Option<Value> {
    let value = store.get(*body, key.as_bytes())?;
    if !keep {
        store.remove_key(body, key.as_bytes());
    }
    Some(value)
}
