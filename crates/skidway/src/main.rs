//! The `skidway` command.

mod arguments;
mod commands;
#[allow(unsafe_code)]
mod daemon;
mod flags;
mod fluentd;
mod help;
#[allow(unsafe_code)]
mod resident;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use skidway::registry;
use skidway_engine::Pipeline;
use skidway_fluent_bit::{Invocation, Kind};
use skidway_options::Diagnostics;
use skidway_plugin::{Level, Log};

use crate::arguments::Command;

/// Batches are made on one thread and freed on another. The C library's allocator gives their pages back to the
/// kernel each time, and faulting them in again costs a tenth of the CPU.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let outcome = commands::run(std::env::args_os().skip(1).collect(), load_pipeline).unwrap_or_else(run_command_line);
    outcome.unwrap_or_else(|message| {
        report(format_args!("skidway: {message}\n"));
        ExitCode::FAILURE
    })
}

/// For `dead-letters` and `buffer`: the pipeline that `skidway -c CONFIG` would run, whatever the config's dialect.
fn load_pipeline(config: &Path, libraries: &[PathBuf]) -> Result<Pipeline, String> {
    let mut diagnostics = Diagnostics::default();
    let mut words = vec!["-c".into(), config.into()];
    words.extend(libraries.iter().flat_map(|path| ["-e".into(), path.into()]));
    let pipeline = if fluentd::is_meant(&words) {
        fluentd::load_config(config, &mut diagnostics).map(|loaded| loaded.pipeline)
    } else {
        load_fluent_bit(words, &mut diagnostics)?
    };
    pipeline.ok_or_else(|| format!("the config has errors\n{diagnostics}"))
}

fn run_command_line() -> Result<ExitCode, String> {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    if fluentd::is_meant(&words) {
        return fluentd::run_command_line(words);
    }
    let mut diagnostics = Diagnostics::default();
    match arguments::parse(words.into_iter(), &mut diagnostics) {
        Ok(Command::Run { invocation, workdir, dry_run }) => run(*invocation, workdir.as_deref(), dry_run, diagnostics),
        Ok(Command::Help { plugin, as_json }) => help_text(plugin, as_json).and_then(|text| print(&text)),
        Ok(Command::Version) => print(&format!("Skidway v{}\n", help::VERSION)),
        Err(usage) => Err(format!("{usage}\nTry `skidway --help`.")),
    }
}

fn run(
    invocation: Invocation,
    workdir: Option<&Path>,
    dry_run: bool,
    mut diagnostics: Diagnostics,
) -> Result<ExitCode, String> {
    let first_folder = std::env::current_dir();
    if let Some(folder) = workdir {
        std::env::set_current_dir(folder).map_err(|error| format!("can't change to {}: {error}", folder.display()))?;
    }
    let loaded = skidway_fluent_bit::load(invocation, &registry(), &mut diagnostics);
    let (daemon, log_file) = loaded.as_ref().map(|it| (it.daemon, it.log_file.clone())).unwrap_or_default();
    let has_libraries = loaded.as_ref().is_some_and(|it| it.has_libraries);
    let Some(pipeline) = check(loaded.map(|loaded| loaded.pipeline), dry_run, &diagnostics)? else {
        return Ok(ExitCode::SUCCESS);
    };
    log_to(log_file);
    if daemon {
        let detached = if has_libraries { first_folder.and_then(daemon::start_again) } else { daemon::detach() };
        detached.map_err(|error| format!("can't go into the background: {error}"))?;
    }
    let mut reload = || {
        let mut diagnostics = Diagnostics::default();
        let pipeline = load_fluent_bit(std::env::args_os().skip(1).collect(), &mut diagnostics)?;
        reloaded(pipeline, &diagnostics)
    };
    resident::shed_startup_pages();
    Ok(skidway_engine::run(pipeline, Some(&mut reload)).into())
}

fn load_fluent_bit(words: Vec<OsString>, diagnostics: &mut Diagnostics) -> Result<Option<Pipeline>, String> {
    let Command::Run { invocation, .. } = arguments::parse(words.into_iter(), diagnostics)? else { return Ok(None) };
    Ok(skidway_fluent_bit::load(*invocation, &registry(), diagnostics).map(|loaded| loaded.pipeline))
}

/// Logs what loading found for a reload, or gives it as the error.
fn reloaded(pipeline: Option<Pipeline>, diagnostics: &Diagnostics) -> Result<Pipeline, String> {
    let pipeline = pipeline.ok_or_else(|| format!("the config has errors\n{diagnostics}"))?;
    diagnostics.to_string().lines().for_each(|line| pipeline.service.log.warn(line));
    Ok(pipeline)
}

/// Shows what loading found, and gives the pipeline if it is to run.
fn check(pipeline: Option<Pipeline>, dry_run: bool, diagnostics: &Diagnostics) -> Result<Option<Pipeline>, String> {
    if dry_run || pipeline.as_ref().is_none_or(|pipeline| pipeline.service.log.enabled(Level::Warn)) {
        report(format_args!("{diagnostics}"));
    }
    let pipeline = pipeline.ok_or_else(|| format!("the config has {}", counted(diagnostics.error_count(), "error")))?;
    if dry_run {
        report(format_args!("configuration test is successful\n"));
    }
    Ok((!dry_run).then_some(pipeline))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn log_to(file: Option<PathBuf>) {
    let Some(path) = file else { return };
    if let Err(error) = Log::redirect(&path) {
        report(format_args!("skidway: can't write the log file {}: {error}\n", path.display()));
    }
}

fn help_text(plugin: Option<(Kind, String)>, as_json: bool) -> Result<String, String> {
    let registry = registry();
    Ok(match plugin {
        Some((kind, name)) if as_json => format!("{}\n", help::plugin_json(kind, registry.describe(kind, &name)?)),
        Some((kind, name)) => help::plugin(kind, registry.describe(kind, &name)?),
        None if as_json => format!("{}\n", help::general_json(&registry)),
        None => help::general(&registry),
    })
}

/// A reader that has had enough, as in `| head`, is no failure.
fn print(text: &str) -> Result<ExitCode, String> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("can't write: {error}")),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Unlike `eprint!`, it doesn't panic when standard error is closed.
fn report(message: std::fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(message.to_string().as_bytes());
}
