//! From a command line and a config file to a pipeline.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skidway_config_files::outline::{Outline, Part, Role};
use skidway_engine::{InputNode, OutputNode, Pipeline, Rule, Service};
use skidway_options::{Diagnostics, Place, Reported, Section, Source};
use skidway_plugin::{Environment, Leftovers, Log, ROOT_LABEL, StateFolder};

use crate::assemble::{Assembler, output_names};
use crate::chunks::StoragePath;
use crate::common::StorageType;
use crate::service::ServiceOptions;
use crate::syntax::{self, Purpose};
use crate::variables::Variables;
use crate::{Document, Registry, definitions, external, streams, upstreams};

/// What the command line asks for.
pub struct Invocation {
    pub config_file: Option<PathBuf>,
    /// The plugins and service settings that stand on the command line itself.
    pub settings: Document,
    /// The command line as a whole. Its text names the state folder where there is no config file.
    pub place: Place,
}

/// A pipeline that is ready to run, and what its config says about the process.
pub struct Loaded {
    pub pipeline: Pipeline,
    pub daemon: bool,
    /// Whether libraries were loaded. Their threads would not survive a fork.
    pub has_libraries: bool,
    pub log_file: Option<PathBuf>,
}

/// Reads, checks and builds everything, and starts nothing. `None` if there are errors in the `diagnostics`.
pub fn load(invocation: Invocation, registry: &Registry, diagnostics: &mut Diagnostics) -> Option<Loaded> {
    load_prepared(invocation, registry, &|_| {}, diagnostics)
}

/// As [`load`], with an environment that `prepare` has changed before any plugin sees it.
pub fn load_prepared(
    invocation: Invocation,
    registry: &Registry,
    prepare: &dyn Fn(&mut Environment),
    diagnostics: &mut Diagnostics,
) -> Option<Loaded> {
    let Invocation { config_file, settings, place } = invocation;
    let config_file = config_file.as_deref();
    let mut document =
        config_file.map(|path| syntax::read(path, Purpose::Main, &place, diagnostics)).unwrap_or_default();
    document.add_command_line(settings);
    let mut variables = Variables::new(&document.variables, diagnostics);
    variables.expand_document(&mut document, diagnostics);

    let written =
        Section { name: "the service section".into(), place: place.clone(), entries: document.service.clone() };
    let options = ServiceOptions::from_entries(std::mem::take(&mut document.service), &place, diagnostics);
    let log = Log::new("engine", options.log_level);
    let mut environment = Environment::new(state_folder(&options, config_file, &place, log.clone()));
    environment.config_folder = config_file.map(skidway_config_files::real_folder);
    environment.variables = variables.definitions();
    environment.escape_unicode = options.escape_unicode;
    let chunks = options.storage_path.clone().map(StoragePath);
    environment.leftovers.extend(chunks.map(|chunks| Leftovers { output: None, chunks: Box::new(chunks) }));
    prepare(&mut environment);
    environment.definitions::<Outline>().add(Part::new(Role::Service, "", "", &written));
    definitions::define(&options, &document, &mut variables, &mut environment, diagnostics);
    let libraries = external::libraries(&options, &mut document, &mut variables, &environment, diagnostics);
    let registry = &external::register(&libraries, registry.clone(), &mut environment, diagnostics);
    upstreams::resolve(&mut document, &mut variables, &environment, diagnostics);
    let streams = streams::rule(&options, &document, &mut variables, &mut environment, diagnostics);
    environment.changing = variables.changing;

    let log_level = options.log_level;
    let storage_type = if options.storage_inherit { options.storage_type } else { StorageType::Memory };
    let mut assembler =
        Assembler { registry, environment: &mut environment, diagnostics, log_level, storage_type, processor_count: 0 };
    let (mut inputs, mut rules, outputs) = assemble(document, &mut assembler).ok()?;
    rules.extend(streams.ok()?);
    if diagnostics.error_count() > 0 {
        return None;
    }
    for unfollowed in &environment.changing {
        diagnostics.warn(&unfollowed.place, "this value is filled in once, whatever its variable's `refresh_interval`");
    }
    if inputs.is_empty() {
        let file = config_file.map(|path| Place::new(&Source::new(path.display().to_string(), ""), 0));
        diagnostics.warn(&file.unwrap_or(place), "the pipeline has no input");
    }
    inputs.extend(options.server(registry, inputs.iter().any(|node| node.input.ends_run())));
    let settings = skidway_monitor::settings(&environment.definitions::<Outline>().parts());
    let grace = u64::try_from(options.grace).ok().map(Duration::from_secs);
    let service = Service {
        flush: options.flush.0,
        grace,
        state: environment.state,
        stop: environment.stop,
        emitter: environment.emitter,
        leftovers: environment.leftovers,
        settings,
        log,
    };
    let pipeline = Pipeline { service, inputs, labels: vec![(ROOT_LABEL.into(), rules)], outputs };
    Some(Loaded { pipeline, daemon: options.daemon, has_libraries: !libraries.is_empty(), log_file: options.log_file })
}

/// Links are not followed: Kubernetes gives a mounted config a new real path whenever it changes.
fn state_folder(options: &ServiceOptions, config_file: Option<&Path>, command_line: &Place, log: Log) -> StateFolder {
    match (&options.storage_path, config_file.and_then(|path| std::path::absolute(path).ok())) {
        (Some(storage), _) => StateFolder::at(storage.join("skidway"), log),
        (None, Some(path)) => StateFolder::named_from(&path.to_string_lossy(), log),
        (None, None) => StateFolder::named_from(&command_line.source.text, log),
    }
}

type Nodes = (Vec<InputNode>, Vec<Rule>, Vec<OutputNode>);

fn assemble(document: Document, assembler: &mut Assembler<'_>) -> Result<Nodes, Reported> {
    let Document { inputs, filters, outputs, .. } = document;
    let names: Vec<_> = outputs.iter().enumerate().map(|(position, output)| output_names(output, position)).collect();
    let default_match = (inputs.len() == 1 && outputs.len() == 1).then_some("*");
    if default_match.is_none() && inputs.iter().all(|input| input.get("routes").is_none()) {
        for output in outputs.iter().filter(|output| output.get("match").or(output.get("match_regex")).is_none()) {
            assembler.diagnostics.warn(&output.place, "this output has no `match`, so it gets no records");
        }
    }
    let inputs = each(inputs, |section, position| assembler.input(section, position, &names));
    let filters = each(filters, |section, position| assembler.filter(section, position));
    let outputs = each(outputs, |section, position| assembler.output(section, position, default_match));
    let (sends, outputs): (Vec<_>, _) = outputs?.into_iter().unzip();
    Ok((inputs?, filters?.into_iter().chain(sends).collect(), with_distinct_names(outputs)))
}

/// Fluent Bit lets outputs share an alias, but a backlog on disk goes by the name.
fn with_distinct_names(mut outputs: Vec<OutputNode>) -> Vec<OutputNode> {
    let mut taken = HashSet::new();
    for (position, output) in outputs.iter_mut().enumerate() {
        while !taken.insert(output.name.clone()) {
            output.name += &format!(".{position}");
        }
    }
    outputs
}

/// Builds them all, also after one has failed.
fn each<T>(
    sections: Vec<Section>,
    mut build: impl FnMut(Section, usize) -> Result<T, Reported>,
) -> Result<Vec<T>, Reported> {
    let results: Vec<_> = sections.into_iter().zip(0..).map(|(section, position)| build(section, position)).collect();
    results.into_iter().collect()
}
