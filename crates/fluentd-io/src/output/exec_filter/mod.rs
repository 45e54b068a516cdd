//! The `exec_filter` output.

mod child;

use skidway_fluentd_base::{
    BUFFER, Buffer, Destination, EXTRACT, FORMAT, Format, INJECT, Inject, LastWords, OutputPlugin, PARSE, context,
    flat, nested_sections, section_or,
};
use skidway_options::{Entry, Node, NodeKind, OptionValue, Options, Reported, Section, options};
use skidway_plugin::{Build, Chunk, Emitter, Failures, Level, Log, Output, Result, SendError, Stop, anyhow};
use skidway_record::{Batch, Label};

use self::child::Child;
use super::entries;
use crate::printed::Printed;
use crate::time::time_type;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "exec_filter",
    help: "Writes records to a command that keeps running, and routes what it prints as new records; both by default \
           as TSV. Records count as delivered once the command has read them.",
    options: &[FilterOptions::TABLE, FORMAT, INJECT, PARSE, EXTRACT, BUFFER],
    build,
};

options! {
    struct FilterOptions {
        /// The command, which `/bin/sh` runs.
        "command" => command: String,
        /// The tag of the new records that `tag_key` in `<extract>` gives none.
        "tag" => tag: Option<String>,
        /// How many processes run the command, and take turns; at most 256.
        "num_children" => count: usize = "1",
        /// How often a process that has ended is started again: a number, `none` or `inf`.
        "child_respawn" => respawns: Respawns = "none",
        /// What to take off the start of the tags that the command is given.
        "remove_prefix" => removed: Option<String>,
        /// What to put before the tags that it gives.
        "add_prefix" => added: Option<String>,
        /// The flat parameters of Fluentd 0.12 for what the command is given, and for what it prints.
        "in_*" | "out_*" => _flat: Vec<String>,
    }
    no_effect: ["read_block_size", "suppress_error_log_interval"],
}

#[derive(Clone, Copy)]
struct Respawns(u64);

impl OptionValue for Respawns {
    fn kind() -> String {
        "count".into()
    }

    fn parse(text: &str) -> Result<Respawns, String> {
        match text {
            "none" => Ok(Respawns(0)),
            "inf" | "-1" => Ok(Respawns(u64::MAX)),
            _ => text.parse().map(Respawns).map_err(|_| format!("`{text}` is not a number, `none` or `inf`")),
        }
    }
}

const SHARED_KEYS: [&str; 3] = ["tag_key", "time_key", "time_format"];

/// The section with its flat parameters as the sections that replaced them.
fn with_sections(written: &Section) -> Section {
    let mut section = written.clone();
    section.entries.retain(|entry| !SHARED_KEYS.contains(&&*entry.key));
    let codec = ["format", "keys"];
    for (name, side, keys) in [
        ("<inject>", "in", &SHARED_KEYS[..]),
        ("<format>", "in", &codec),
        ("<parse>", "out", &codec),
        ("<extract>", "out", &SHARED_KEYS),
    ] {
        let entry = |key: &&str| {
            let found =
                written.get(key).filter(|_| SHARED_KEYS.contains(key)).or(written.get(&format!("{side}_{key}")));
            Some(Entry { key: if *key == "format" { "@type" } else { key }.into(), ..found?.clone() })
        };
        let entries: Vec<_> = keys.iter().filter_map(entry).collect();
        if let Some(place) = entries.first().map(|first| first.place.clone())
            && nested_sections(written, name).next().is_none()
        {
            let value = Node { place: place.clone(), kind: NodeKind::Map(entries) };
            section.entries.push(Entry { key: name.into(), value, place });
        }
    }
    section
}

fn build(outer: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (section, instance) = (&with_sections(outer.section), outer.instance.clone());
    let build = &mut Build { section, instance, environment: outer.environment, diagnostics: outer.diagnostics };
    let FilterOptions { command, tag, count, respawns, removed, added, .. } = build.options()?;
    let inject = Inject::read(build, time_type(&section_or(section, "<inject>", flat::inject), "time_type unixtime"));
    let (format, printed) = (Format::read(build, "@type tsv"), Printed::read(build, tag));
    let (mut buffer, format, mut printed) =
        (Buffer::read(build, "flush_interval 1")?, format?.ending_lines(), printed?);
    printed.tag_prefix = added.map(|prefix| prefix + ".").unwrap_or_default();
    format.take_over(build, &mut buffer);
    let mut inject = inject?;
    let output = ExecFilter {
        command,
        format,
        retagging: removed.map(|prefix| (prefix + ".", inject.take())),
        printed,
        places: (0..count.clamp(1, 256))
            .map(|_| Place { child: None, starts_left: respawns.0.saturating_add(1) })
            .collect(),
        turn: 0,
        label: context(build).label.clone(),
        emitter: build.environment.emitter.clone(),
        stop: build.environment.stop.clone(),
        log: build.instance.log.clone(),
    };
    // Many commands print only once their input ends. A send that is under way by then sees to that itself.
    let output = LastWords::new(output, ExecFilter::close, build.environment.stop.clone());
    Ok(Destination::output(Box::new(output), buffer, inject))
}

struct ExecFilter {
    command: String,
    format: Format,
    /// A prefix to take off tags, and the keys that must be added only after that.
    retagging: Option<(String, Option<Inject>)>,
    printed: Printed,
    places: Vec<Place>,
    turn: usize,
    label: Label,
    emitter: Emitter,
    stop: Stop,
    log: Log,
}

struct Place {
    child: Option<Child>,
    starts_left: u64,
}

impl Output for ExecFilter {
    fn start(&mut self) -> Result<()> {
        (0..self.places.len()).try_for_each(|index| self.fill(index))
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let (mut text, mut failures) = (Vec::new(), Failures::default());
        self.encode(chunk, &mut text, &mut failures);
        let mut failure = anyhow!("the command has ended, and `child_respawn` allows no further start");
        for _ in 0..self.places.len() {
            self.turn = (self.turn + 1) % self.places.len();
            self.fill(self.turn)?;
            let Some(child) = &mut self.places[self.turn].child else { continue };
            if let Err(error) = child.feed(&text) {
                failure = error;
                let ended = self.places[self.turn].child.take();
                self.finish(ended);
                continue;
            }
            // The other outputs close as soon as this one is idle, so the answers must be in before that.
            if self.stop.is_set() {
                self.close();
            }
            return failures.into_result();
        }
        Err(SendError::Retry(failure))
    }

    fn close(&mut self) {
        let mut running = Vec::new();
        for place in self.places.iter_mut().filter(|place| place.child.is_some()) {
            running.extend(place.child.take());
            place.starts_left = place.starts_left.saturating_add(1);
        }
        self.finish(running);
    }
}

impl ExecFilter {
    fn fill(&mut self, index: usize) -> Result<()> {
        let place = &mut self.places[index];
        if place.child.is_none() && place.starts_left > 0 {
            let (emitter, label) = (self.emitter.clone(), self.label.clone());
            place.child = Some(Child::start(&self.command, self.printed.duplicate(), emitter, label)?);
            place.starts_left -= 1;
        }
        Ok(())
    }

    fn finish(&self, children: impl IntoIterator<Item = Child>) {
        let statuses = child::finish(children.into_iter(), self.stop.deadline());
        for status in statuses.into_iter().filter(|status| !status.success()) {
            self.log.sparingly(Level::Warn, format_args!("the command ended with {status}"));
        }
    }

    fn encode(&mut self, chunk: &Chunk<'_>, text: &mut Vec<u8>, failures: &mut Failures) {
        let entries = entries(chunk);
        let Some((prefix, inject)) = &mut self.retagging else { return self.format.write(text, &entries, failures) };
        for run in entries.chunk_by(|a, b| a.1.tag == b.1.tag) {
            let tag = &run[0].1.tag;
            let mut copy = Batch::new(tag.strip_prefix(&**prefix).unwrap_or(tag).into());
            run.iter().for_each(|&(_, batch, record)| copy.import(&batch.store, *record));
            inject.iter_mut().for_each(|inject| inject.add_to(&mut copy));
            let copies: Vec<_> = run.iter().zip(&copy.records).map(|(old, record)| (old.0, &copy, record)).collect();
            self.format.write(text, &copies, failures);
        }
    }
}
