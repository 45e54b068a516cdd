//! The shared libraries that extend Fluent Bit through `fluent-bit-go`, as inputs and outputs.
//!
//! [`load`] opens one and gives a plugin for the registry. `abi` is the only module that touches it.

#[allow(unsafe_code)]
mod abi;
mod header;
mod input;
mod output;
mod settings;
mod turns;

use std::path::Path;
use std::sync::mpsc::channel;
use std::sync::{Arc, OnceLock};

use skidway_formats::events::Shape;
use skidway_options::{Reported, Table};
use skidway_plugin::{Build, Context, Environment, InputPlugin, OutputPlugin, Plugin, Result, Stop, bail, ensure};

use crate::abi::{Instance, Library, Role};
use crate::settings::Settings;

/// Only the plugin knows its options.
const ANY_KEY: &[&Table] = &[&Table { options: &[], no_effect: &["*"], refused: &[], last_wins: true }];

/// What a library has registered. To be built, its section must hold its `name`.
pub enum External {
    Input(&'static InputPlugin),
    Output(&'static OutputPlugin),
}

#[derive(Default)]
struct Libraries(Vec<&'static Loaded>);

struct Loaded {
    library: Library,
    shape: Shape,
    /// What its outputs share, from when the first is built.
    outputs: OnceLock<Arc<output::Family>>,
}

/// Opens a library for the rest of the process's life. `None` if it is open already.
pub fn load(path: &Path, environment: &mut Environment) -> Result<Option<External>> {
    let is_native = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"flb-"));
    ensure!(!is_native, "a name that starts with `flb-` marks a C plugin, which is built on Fluent Bit's internals");
    let path = environment.find_file(path);
    // A bare name is left to the system's search for libraries.
    let path = match path.canonicalize() {
        Ok(real) => real,
        Err(_) if path.components().count() == 1 => path,
        Err(error) => bail!(error),
    };
    header::check(&path)?;
    let Libraries(known) = environment.definitions();
    let Some(library) = Library::open(&path, known.iter().map(|loaded| &loaded.library))? else { return Ok(None) };
    let loaded: &'static Loaded =
        Box::leak(Box::new(Loaded { library, shape: output::shape_for(&path), outputs: OnceLock::new() }));
    known.push(loaded);
    let (name, help, options) = (loaded.library.name.as_str(), loaded.library.description.as_str(), ANY_KEY);
    Ok(Some(match loaded.library.role {
        Role::Input => External::Input(Box::leak(Box::new(Plugin { name, help, options, build: input::build }))),
        Role::Output => External::Output(Box::leak(Box::new(Plugin { name, help, options, build: output::build }))),
    }))
}

/// The first library that has registered the name in this section.
fn find(build: &mut Build<'_>, role: Role) -> Result<&'static Loaded, Reported> {
    let name = build.section.get("name").and_then(|entry| entry.value.as_text());
    let Libraries(known) = build.definitions();
    let found = known.iter().copied().find(|it| it.library.role == role && Some(it.library.name.as_str()) == name);
    found.ok_or_else(|| build.error_at("name", "no library has registered this name"))
}

/// Initialises on a thread of its own, so that a signal ends the run even if the plugin never answers.
fn start(library: &'static Library, settings: Settings, stop: &Stop) -> Result<Instance> {
    let (answer, answers) = channel();
    let waker = answer.clone();
    stop.on_request(move || _ = waker.send(None));
    std::thread::Builder::new().spawn(move || _ = answer.send(Some(library.initialise(settings))))?;
    answers.recv()?.context("the run was stopped before FLBPluginInit returned")?
}
