use skidway_options::{Options, Reported, Table, options};
use skidway_plugin::{Build, Filter, FilterContext};
use skidway_record::{Batch, Store, Time, Value};

use crate::flat::{self, flat_row, section_row, table};
use crate::{TIME_OPTIONS, TimeSettings, TimeType, TimeWriter, context, hostname, set_key, with_defaults};

options! {
    struct InjectOptions {
        /// The key that gets the host's name.
        "hostname_key" => hostname_key: Option<String>,
        /// The name to use in place of the machine's.
        "hostname" => hostname: Option<String>,
        /// The key that gets the worker's number.
        "worker_id_key" => worker_id_key: Option<String>,
        /// The key that gets the tag.
        "tag_key" => tag_key: Option<String>,
        /// The key that gets the event's time: a float, unless `time_type` says otherwise.
        "time_key" => time_key: Option<String>,
    }
}

pub const INJECT: &Table = &table(&[
    section_row(&["<inject>"], &["Keys to add to each record."], &[InjectOptions::TABLE, TIME_OPTIONS]),
    flat_row(flat::INJECT_KEYS),
]);

/// Adds the host's name, the tag or the time to records.
#[derive(Clone, Debug)]
pub struct Inject {
    hostname: Option<(String, String)>,
    worker_id: Option<(String, u32)>,
    tag_key: Option<String>,
    time_key: Option<String>,
    time_type: TimeType,
    writer: TimeWriter,
}

impl Inject {
    /// `None` if there is nothing to add.
    pub fn read(build: &mut Build<'_>, defaults: &str) -> Result<Option<Inject>, Reported> {
        let section = flat::written_or(build.section, &INJECT.options[0], flat::inject, build.diagnostics)?;
        let section = with_defaults(section, defaults);
        let time = TimeSettings::read(&section, TimeType::Float, build.diagnostics);
        let (options, time) = (InjectOptions::read(&section, build.diagnostics)?, time?);
        let keys = [&options.hostname_key, &options.worker_id_key, &options.tag_key, &options.time_key];
        Ok(keys.iter().any(|key| key.is_some()).then(|| Inject {
            hostname: options.hostname_key.map(|key| (key, options.hostname.unwrap_or_else(hostname))),
            worker_id: options.worker_id_key.map(|key| (key, context(build).worker_id)),
            tag_key: options.tag_key,
            time_key: options.time_key,
            time_type: time.kind,
            writer: time.writer(),
        }))
    }

    pub fn add_to(&mut self, batch: &mut Batch) {
        let store = &mut batch.store;
        let constants = [
            self.hostname.as_ref().map(|(key, name)| (key, store.add_str(name))),
            self.worker_id.as_ref().map(|(key, id)| (key, Value::Int((*id).into()))),
            self.tag_key.as_ref().map(|key| (key, store.add_str(&*batch.tag))),
        ];
        for record in &mut batch.records {
            for (key, value) in constants.iter().flatten() {
                set_key(store, &mut record.body, key, *value);
            }
            if let Some(key) = &self.time_key {
                let time = time_value(self.time_type, &mut self.writer, store, record.time);
                set_key(store, &mut record.body, key, time);
            }
        }
    }
}

fn time_value(kind: TimeType, writer: &mut TimeWriter, store: &mut Store, time: Time) -> Value {
    let count = |per_second: u32| {
        let fraction = time.nanos() / (1_000_000_000 / per_second);
        time.seconds().saturating_mul(per_second.into()).saturating_add(fraction.into())
    };
    match kind {
        TimeType::Float => Value::Float(count(1_000_000) as f64 / 1e6),
        TimeType::Unixtime => Value::Int(time.seconds()),
        TimeType::UnixtimeMillis => Value::Int(count(1000)),
        TimeType::UnixtimeMicros => Value::Int(count(1_000_000)),
        TimeType::UnixtimeNanos => Value::Int(count(1_000_000_000)),
        TimeType::String | TimeType::Mixed => Value::Str(store.write_text(|_, out| writer.write(out, time))),
    }
}

impl Filter for Inject {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        self.add_to(batch);
    }
}
