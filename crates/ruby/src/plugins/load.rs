//! Finds a plugin and runs its `configure`.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use skidway_fluentd_base::{ARGUMENT, Unbuilt, context};
use skidway_options::{Entry, NodeKind};
use skidway_plugin::{Build, Level, Log};
use skidway_record::Value;

use crate::process::{Divert, Error};
use crate::runtime::PLUGINS;
use crate::wire::{self, Frame, Part};
use crate::worker::Worker;

/// The folders beside the config in which a plugin's file may have any name.
const OWN_FOLDERS: [&str; 2] = ["plugins", "plugin"];

pub(super) struct Loaded {
    pub worker: Worker,
    /// Which sort of its kind it is, such as `buffered`.
    pub role: String,
    /// The lines of `<buffer>` that an output sets.
    pub buffer_defaults: String,
    /// Whether a buffered output means to emit.
    pub emits: bool,
}

pub(super) fn load(kind: &str, name: &str, build: &mut Build<'_>, divert: Option<Divert>) -> Result<Loaded, Unbuilt> {
    let mut worker = Worker::new(PLUGINS, build.instance.log.clone(), build.environment.stop.clone());
    worker.divert = divert;
    let beside = build.environment.config_folder.clone().unwrap_or_default();
    let own_folders = OWN_FOLDERS.map(|folder| beside.join(folder));
    let reply = match configure(&mut worker, kind, name, &own_folders, build) {
        Ok(reply) => reply,
        Err(error @ Error::NoRuby { .. }) => return Err(Unbuilt::NotFound(format!("a plugin of that name {error}"))),
        Err(error) => return Err(build.error_at("@type", format!("{}: {error}", build.section.name)).into()),
    };
    if reply.item(1).as_str().is_none() {
        let folders = context(build).ruby.plugin_folders.iter().chain(&own_folders);
        let folders: Vec<_> = folders.map(|folder| folder.display().to_string()).collect();
        let places = folders.join(", ");
        return Err(Unbuilt::NotFound(format!("no Ruby file in {places}, the load path or a gem registers it")));
    }
    let unused = reply.list(2).iter().filter_map(|key| wire::string(&reply.store, key.value));
    for key in unused.filter(|key| !key.starts_with('@') && !matches!(key.as_str(), "type" | "log_level")) {
        build.warn_at(&key, format!("{} doesn't use `{key}`", build.section.name));
    }
    Ok(Loaded {
        worker,
        role: reply.string(1).unwrap_or_default(),
        buffer_defaults: reply.string(3).unwrap_or_default(),
        emits: matches!(reply.item(4), Value::Bool(true)),
    })
}

fn configure(
    worker: &mut Worker,
    kind: &str,
    name: &str,
    own_folders: &[PathBuf],
    build: &mut Build<'_>,
) -> Result<Frame, Error> {
    let (section, level) = (build.section, level_name(&worker.log));
    let context = context(build);
    let labels = context.written_labels().map(|(name, label)| Part::List(vec![Part::text(name), Part::text(&**label)]));
    let labels = Part::List(labels.collect());
    let root = context.system.root_dir.as_ref().map_or(Part::Null, |folder| Part::Text(folder.as_os_str().as_bytes()));
    worker.set_up(wire::request("prepare", [Part::text(level), labels, root]))?;
    let ruby = &context.ruby;
    let places = [paths(&ruby.plugin_folders), paths(own_folders), paths(&ruby.load_path), Part::texts(&ruby.requires)];
    worker.set_up(wire::request("paths", places))?;
    let directive = match kind {
        "input" => "source",
        "output" => "match",
        "parser" => "parse",
        "formatter" => "format",
        _ => kind,
    };
    let arguments = [Part::text(kind), Part::text(name), element(directive, &section.entries)];
    Ok(worker.set_up(wire::request("configure", arguments))?.reply)
}

fn paths(paths: &[PathBuf]) -> Part<'_> {
    Part::List(paths.iter().map(|path| Part::Text(path.as_os_str().as_bytes())).collect())
}

fn level_name(log: &Log) -> &'static str {
    let names = [(Level::Trace, "trace"), (Level::Debug, "debug"), (Level::Info, "info"), (Level::Warn, "warn")];
    names.into_iter().find(|(level, _)| log.enabled(*level)).map_or("error", |(_, name)| name)
}

/// A section as its name, its argument, its pairs of key and value, and its sections.
fn element<'a>(name: &'a str, entries: &'a [Entry]) -> Part<'a> {
    let (mut argument, mut pairs, mut sections) = ("", Vec::new(), Vec::new());
    for entry in entries {
        match &entry.value.kind {
            NodeKind::Map(inner) => sections.push(element(entry.key.trim_matches(['<', '>']), inner)),
            NodeKind::Text { text, .. } if entry.key == ARGUMENT => argument = text,
            _ => pairs.push(Part::List(vec![Part::text(&entry.key), Part::optional(entry.value.as_text())])),
        }
    }
    Part::List(vec![Part::text(name), Part::text(argument), Part::List(pairs), Part::List(sections)])
}
