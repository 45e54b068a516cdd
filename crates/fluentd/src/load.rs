//! From a command line and a config file to a pipeline.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use skidway_config_files::outline::Outline;
use skidway_config_files::{is_named_yaml, real_folder};
use skidway_engine::{Pipeline, Service};
use skidway_fluentd_base::{Context, Fallback, Registry, RubyPaths, System};
use skidway_options::{Diagnostics, Entry, Place, Source};
use skidway_plugin::{Environment, Log, StateFolder};

use crate::assemble::Assembler;
use crate::syntax::Reader;
use crate::system::SystemOptions;
use crate::workers;

/// How long records gather for an output that has no buffer, or flushes at once.
const FLUSH: Duration = Duration::from_millis(50);
const GRACE: Duration = Duration::from_secs(5);

/// What the command line asks for.
pub struct Invocation {
    pub config_file: PathBuf,
    /// `None` goes by the file's name.
    pub is_yaml: Option<bool>,
    /// Directives that follow those of the file.
    pub inline_config: Option<String>,
    /// Settings that override those of `<system>`.
    pub system: Vec<Entry>,
    pub ruby: RubyPaths,
    /// The command line as a whole.
    pub place: Place,
}

/// A pipeline that is ready to run, and what its config says about the process.
pub struct Loaded {
    pub pipeline: Pipeline,
    pub log_file: Option<PathBuf>,
}

/// Reads, checks and builds everything, and starts nothing. `None` if there are errors in the `diagnostics`.
pub fn load(
    invocation: Invocation,
    registry: Registry,
    fallback: Rc<dyn Fallback>,
    diagnostics: &mut Diagnostics,
) -> Option<Loaded> {
    load_prepared(invocation, registry, fallback, &|_| {}, diagnostics)
}

/// As [`load`], with an environment that `prepare` has changed before any plugin sees it.
pub fn load_prepared(
    invocation: Invocation,
    registry: Registry,
    fallback: Rc<dyn Fallback>,
    prepare: &dyn Fn(&mut Environment),
    diagnostics: &mut Diagnostics,
) -> Option<Loaded> {
    let top = read(&invocation, diagnostics)?;
    let Invocation { config_file, system, ruby, place, .. } = invocation;
    let options = SystemOptions::of(&top, system, &place, diagnostics);
    let (log, rpc_server) = (Log::new("engine", options.log_level.into()), options.rpc_server());
    let mut environment = Environment::new(state_folder(&options, &config_file, log.clone()));
    environment.config_folder = Some(real_folder(&config_file));
    environment.escape_unicode = false;
    prepare(&mut environment);
    let system = System {
        workers: options.workers,
        root_dir: environment.definitions::<Outline>().scratch.clone().or(options.root_dir),
        file_permission: options.file_permission.map(|mode| mode.0),
        dir_permission: options.dir_permission.map(|mode| mode.0),
    };
    *environment.definitions() = Context { system, ruby, registry, fallback: Some(fallback), ..Context::default() };

    let mut groups = workers::groups(&top, options.workers, diagnostics);
    if options.without_source.0 {
        groups.iter_mut().for_each(|group| group.sources.clear());
    } else if groups.iter().all(|group| group.sources.is_empty()) {
        diagnostics.warn(&place, "the config has no <source>");
    }
    let mut assembler = Assembler::new(&mut environment, diagnostics, options.log_level.into());
    groups.iter().for_each(|group| assembler.add_group(group));
    let Assembler { mut inputs, labels, outputs, .. } = assembler;
    if diagnostics.error_count() > 0 {
        return None;
    }
    inputs.extend(rpc_server);
    let settings = skidway_monitor::settings(&environment.definitions::<Outline>().parts());
    let Environment { state, stop, emitter, leftovers, .. } = environment;
    let service = Service { flush: FLUSH, grace: Some(GRACE), state, stop, emitter, leftovers, settings, log };
    let log_file = options.log.and_then(|log| log.value.path);
    Some(Loaded { pipeline: Pipeline { service, inputs, labels, outputs }, log_file })
}

fn read(invocation: &Invocation, diagnostics: &mut Diagnostics) -> Option<Vec<Entry>> {
    let Invocation { config_file, is_yaml, inline_config, place, .. } = invocation;
    let mut reader = Reader::new(diagnostics);
    let mut top = reader.read_main(config_file, is_yaml.unwrap_or_else(|| is_named_yaml(config_file)), place);
    if let Some(text) = inline_config {
        let folder = config_file.parent().unwrap_or(Path::new(""));
        reader.read_directives(&Source::new("inline config", text), folder, 0, &mut top);
    }
    (!reader.is_broken).then_some(top)
}

/// Links are not followed: Kubernetes gives a mounted config a new real path whenever it changes.
fn state_folder(options: &SystemOptions, config_file: &Path, log: Log) -> StateFolder {
    let path = std::path::absolute(config_file).unwrap_or_else(|_| config_file.to_owned());
    match &options.root_dir {
        Some(root) => StateFolder::at(root.join("skidway"), log),
        None => StateFolder::named_from(&path.to_string_lossy(), log),
    }
}
