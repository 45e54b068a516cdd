//! The index of a document.

use skidway_fluentd_base::{Bool, ChunkKey, ChunkKeys, Placeholders};
use skidway_options::{Reported, options};
use skidway_plugin::Build;
use skidway_record::Time;

use super::placeholders;
use super::stamp::Moment;
use crate::bulk::Chooser;
use crate::calendar::{Calendar, is_recent};

options! {
    pub struct NamingOptions {
        /// The index or data stream. It may hold placeholders, and is put in lower case.
        "index_name" => index: String = "fluentd",
        /// Whether the index is a prefix and the document's date, in place of `index_name`.
        "logstash_format" => is_logstash: Bool = "false",
        /// That prefix. It may hold placeholders.
        "logstash_prefix" => prefix: String = "logstash",
        /// What stands between the prefix and the date.
        "logstash_prefix_separator" => separator: String = "-",
        /// The date's format. It may hold placeholders.
        "logstash_dateformat" => date_format: String = "%Y.%m.%d",
        /// Whether the date is in UTC, rather than in the zone of the document's time.
        "utc_index" => is_utc: Bool = "true",
        /// Only `false` is supported.
        "include_index_in_url" => is_in_url: Bool = "false",
        /// Only `false` is supported.
        "target_index_affinity" => seeks_old_index: Bool = "false",
    }
}

#[derive(Clone)]
pub struct Naming {
    pub is_logstash: bool,
    /// `index_name` or the prefix.
    stem: Placeholders,
    separator: String,
    date_format: Placeholders,
    is_utc: bool,
    /// What those come to for the present part of a chunk.
    present_stem: Vec<u8>,
    present_format: Vec<u8>,
    date: Calendar,
    /// The index for the clock's time; `None` if a tag or a field is part of the name.
    todays_name: Option<Vec<u8>>,
    now: Time,
}

impl Naming {
    pub fn read(build: &mut Build<'_>, keys: &ChunkKeys) -> Result<Naming, Reported> {
        let options = build.options::<NamingOptions>()?;
        for (key, Bool(is_set), why) in [
            ("include_index_in_url", options.is_in_url, "each item names its own index"),
            ("target_index_affinity", options.seeks_old_index, "no search is made for a document's earlier index"),
        ] {
            if is_set {
                return Err(build.error_at(key, format!("`{key}` is not supported: {why}")));
            }
        }
        let Bool(is_logstash) = options.is_logstash;
        let (key, stem) = if is_logstash { ("logstash_prefix", options.prefix) } else { ("index_name", options.index) };
        Ok(Naming {
            is_logstash,
            stem: placeholders(build, key, &stem, keys)?,
            separator: options.separator,
            date_format: placeholders(build, "logstash_dateformat", &options.date_format, keys)?,
            is_utc: options.is_utc.0,
            present_stem: Vec::new(),
            present_format: Vec::new(),
            date: Calendar::new(""),
            todays_name: None,
            now: Time::default(),
        })
    }

    pub fn begin_part(&mut self, key: &ChunkKey, chunk_id: &str) {
        let mut has_values = false;
        let format = self.date_format.render(key, chunk_id, |out, text| {
            has_values = true;
            text.iter().for_each(|&byte| out.extend(std::iter::repeat_n(byte, if byte == b'%' { 2 } else { 1 })));
        });
        if format != self.present_format {
            self.date = Calendar::new(&String::from_utf8_lossy(&format));
            self.present_format = format;
        }
        self.now = Time::now();
        let (today, mut name) = (ChunkKey { timekey: Some(self.now.seconds()), ..key.clone() }, Vec::new());
        self.present_stem = self.stem.render(&today, chunk_id, |_, _| has_values = true);
        self.write(&mut name, Moment { time: self.now, offset: 0 }, None);
        self.todays_name = (!has_values).then_some(name);
        self.present_stem = self.stem.render(key, chunk_id, Vec::extend_from_slice);
    }

    /// Who chose the name that [`write`](Naming::write) gave a record with this moment and event time.
    pub fn chooser(&self, name: &[u8], moment: Moment, event_time: Time) -> Chooser {
        let time = if self.is_logstash { moment.time } else { event_time };
        Chooser::record_if(self.todays_name.as_ref().is_none_or(|today| !is_recent(time, self.now) && today != name))
    }

    /// With an application, the name that the indices behind a rollover alias start with.
    pub fn write(&mut self, name: &mut Vec<u8>, moment: Moment, application: Option<&str>) {
        name.extend_from_slice(&self.present_stem);
        if self.is_logstash {
            name.extend_from_slice(self.separator.as_bytes());
            if let Some(application) = application {
                name.extend(application.bytes().chain(self.separator.bytes()));
            }
            self.date.write(name, if self.is_utc { moment.time.seconds() } else { moment.local_seconds() });
        }
    }
}

/// The server takes no capitals in an index's name.
pub fn put_in_lower_case(name: &mut Vec<u8>) {
    if name.is_ascii() {
        name.make_ascii_lowercase();
    } else {
        *name = String::from_utf8_lossy(name).to_lowercase().into_bytes();
    }
}
