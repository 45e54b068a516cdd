//! The `detect_exceptions` output.

mod languages;

use std::mem::{replace, take};
use std::time::Instant;

use skidway_fluentd_base::{Array, Bool, Destination, OutputPlugin, Seconds, context};
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Ack, Build, Filter, FilterContext, Release};
use skidway_record::{Batch, Label, Record, Text, Value};
use skidway_regex::MatchError;

use self::languages::{Detector, Language, OUTSIDE};
use crate::groups::{Group, Streams};

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "detect_exceptions",
    help: "Joins the lines of each stack trace into one record, and emits all records again under a shorter tag.",
    options: &[Settings::TABLE],
    build,
};

options! {
    struct Settings {
        /// The first part of the tag, which is removed.
        "remove_tag_prefix" => prefix: String,
        /// The key of the line. Without it, that is `message`, or else `log`.
        "message" => key: String = "",
        /// A key whose value keeps streams of one tag apart.
        "stream" => stream_key: String = "",
        /// The languages whose traces are found; by default, all.
        "languages" => languages: Array<Language> = "",
        /// How long a trace waits for its end. Without it, it waits for the next line of its stream.
        "multiline_flush_interval" => patience: Option<Seconds>,
        /// Whether a line end goes before each further line that holds none.
        "force_line_breaks" => force_line_breaks: Bool = "false",
        /// The most lines in a trace; 0 is without limit.
        "max_lines" => max_lines: usize = "1000",
        /// The most characters in a trace; with 0 it ends at 16 MiB.
        "max_bytes" => max_size: usize = "0",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let settings: Settings = build.options()?;
    let streams = Streams::new(settings.patience.map(|patience| patience.0));
    let joiner =
        Joiner { detector: Detector::new(&settings.languages.0), label: context(build).label.clone(), settings };
    Ok(Destination::consumer(Box::new(Exceptions { joiner, streams })))
}

struct Exceptions {
    joiner: Joiner,
    streams: Streams,
}

struct Joiner {
    settings: Settings,
    detector: Detector,
    label: Label,
}

impl Filter for Exceptions {
    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let Settings { key, stream_key, .. } = &self.joiner.settings;
        let keys: &[&str] = if key.is_empty() { &["message", "log"] } else { &[key] };
        let (records, mut closed) = (take(&mut batch.records), Ack::none());
        batch.records.reserve(records.len());
        for record in records {
            let get = |key: &str| batch.store.get(record.body, key.as_bytes());
            let group = self.streams.group(&batch.tag, &batch.store, [get(stream_key)]);
            match keys.iter().find_map(|key| Some((key, get(key)?))) {
                Some((key, Value::Str(line) | Value::Bin(line))) => {
                    if let Err(error) = self.joiner.take(record, key, line, group, batch, &mut closed) {
                        batch.reject(record, error);
                    }
                }
                _ => {
                    end(group, batch, &mut closed);
                    batch.records.push(record);
                }
            }
        }
        self.streams.end_batch(batch, &mut context.ack, closed);
        // The batch itself goes on; what it rejected needs a store of its own to stay behind in.
        let mut behind = batch.sibling();
        for rejected in take(&mut batch.rejected) {
            let body = behind.store.import_fields(&batch.store, rejected.record.body);
            behind.reject(Record::new(rejected.record.time, body), rejected.reason);
        }
        let mut onward = replace(batch, behind);
        self.joiner.address(&mut onward);
        context.retagged.extend((!onward.records.is_empty()).then_some(onward));
    }

    fn deadline(&self) -> Option<Instant> {
        self.streams.deadline()
    }

    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        let mut released = self.streams.release(which);
        released.iter_mut().for_each(|(batch, _)| self.joiner.address(batch));
        released
    }
}

impl Joiner {
    fn take(
        &self,
        record: Record,
        key: &str,
        line: Text,
        group: &mut Group,
        batch: &mut Batch,
        ack: &mut Ack,
    ) -> Result<(), MatchError> {
        let Settings { force_line_breaks: Bool(force_line_breaks), max_lines, max_size, .. } = self.settings;
        let is_character = |byte: &&u8| !(0x80..0xc0).contains(*byte);
        let size = if max_size > 0 { batch.store.text(line).iter().filter(is_character).count() } else { 0 };
        if max_size > 0 && group.size + size > max_size {
            end(group, batch, ack);
        }
        let mut next = self.detector.next(group.state, batch.store.text(line))?;
        if next.is_none() && group.state != OUTSIDE {
            end(group, batch, ack);
            next = self.detector.next(OUTSIDE, batch.store.text(line))?;
        }
        let Some(state) = next else {
            batch.records.push(record);
            return Ok(());
        };
        let line = batch.store.text(line);
        let separator = if force_line_breaks && group.is_open() && !line.contains(&b'\n') { "\n" } else { "" };
        group.add(record, key, line, separator, None);
        (group.state, group.size) = (state, group.size + size + separator.len());
        if state == OUTSIDE || group.lines() == max_lines || group.is_full() {
            end(group, batch, ack);
        }
        Ok(())
    }

    fn address(&self, batch: &mut Batch) {
        if let Some(rest) = batch.tag.strip_prefix(&self.settings.prefix).and_then(|rest| rest.strip_prefix('.')) {
            batch.tag = rest.into();
        }
        batch.label = Some(self.label.clone());
    }
}

fn end(group: &mut Group, batch: &mut Batch, ack: &mut Ack) {
    batch.records.extend(group.close(&mut batch.store, ack));
    group.state = OUTSIDE;
}
