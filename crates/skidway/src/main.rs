//! The `skidway` command.

mod arguments;
#[allow(unsafe_code)]
mod daemon;
mod flags;
mod help;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use skidway::registry;
use skidway_fluent_bit::{Invocation, Kind, Loaded};
use skidway_options::Diagnostics;
use skidway_plugin::{Level, Log};

use crate::arguments::Command;

/// Batches are made on one thread and freed on another. The C library's allocator gives their pages back to the
/// kernel each time, and faulting them in again costs a tenth of the CPU.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let mut diagnostics = Diagnostics::default();
    let outcome = match arguments::parse(std::env::args_os().skip(1), &mut diagnostics) {
        Ok(Command::Run { invocation, workdir, dry_run }) => run(*invocation, workdir.as_deref(), dry_run, diagnostics),
        Ok(Command::Help { plugin, as_json }) => help_text(plugin, as_json).and_then(|text| print(&text)),
        Ok(Command::Version) => print(&format!("Skidway v{}\n", help::VERSION)),
        Err(usage) => Err(format!("{usage}\nTry `skidway --help`.")),
    };
    outcome.unwrap_or_else(|message| {
        report(format_args!("skidway: {message}\n"));
        ExitCode::FAILURE
    })
}

fn run(
    invocation: Invocation,
    workdir: Option<&Path>,
    dry_run: bool,
    mut diagnostics: Diagnostics,
) -> Result<ExitCode, String> {
    if let Some(folder) = workdir {
        std::env::set_current_dir(folder).map_err(|error| format!("can't change to {}: {error}", folder.display()))?;
    }
    let loaded = skidway_fluent_bit::load(invocation, &registry(), &mut diagnostics);
    if dry_run || loaded.as_ref().is_none_or(|loaded| loaded.pipeline.service.log.enabled(Level::Warn)) {
        report(format_args!("{diagnostics}"));
    }
    let Loaded { pipeline, daemon, log_file } = loaded.ok_or_else(|| match diagnostics.error_count() {
        1 => "the config has 1 error".to_owned(),
        count => format!("the config has {count} errors"),
    })?;
    if dry_run {
        report(format_args!("configuration test is successful\n"));
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(path) = log_file {
        match File::options().create(true).append(true).open(&path) {
            Ok(file) => Log::redirect(file),
            Err(error) => report(format_args!("skidway: can't write the log file {}: {error}\n", path.display())),
        }
    }
    if daemon {
        daemon::detach().map_err(|error| format!("can't go into the background: {error}"))?;
    }
    Ok(skidway_engine::run(pipeline).into())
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
