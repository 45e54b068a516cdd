//! Running as Fluentd: when to, and its command line.

pub mod arguments;
mod flags;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::rc::Rc;

use rustix::fs::Mode;
use skidway::fluentd_registry;
use skidway_fluentd::{Invocation, Loaded, descriptions, is_fluentd_config};
use skidway_options::{Diagnostics, suggestion};

use self::arguments::{Request, Run};
use self::flags::{FLAGS, FOREGROUND};
use crate::{check, help, log_to, print, reloaded};

/// The two products give the same letters different meanings, so this comes before any option is read.
pub fn is_meant(arguments: &[OsString]) -> bool {
    config_named_by(arguments).and_then(|path| is_fluentd_config(&path)).unwrap_or_else(|| {
        let called_as = PathBuf::from(std::env::args_os().next().unwrap_or_default());
        let only_fluentd_has = ["--no-supervisor", "--under-supervisor", "--show-plugin-config"];
        called_as.file_name().is_some_and(|name| name == "fluentd" || name == "td-agent")
            || arguments.iter().any(|word| only_fluentd_has.iter().any(|name| word.to_string_lossy().starts_with(name)))
    })
}

fn config_named_by(arguments: &[OsString]) -> Option<PathBuf> {
    arguments.iter().enumerate().rev().find_map(|(index, word)| {
        let word = word.to_str()?;
        let attached = match word.strip_prefix("--config") {
            Some("") => "",
            Some(rest) => rest.strip_prefix('=')?,
            None => word.strip_prefix('-')?.trim_start_matches(['q', 'v']).strip_prefix('c')?,
        };
        if attached.is_empty() { arguments.get(index + 1).map(PathBuf::from) } else { Some(attached.into()) }
    })
}

pub fn run_command_line(words: Vec<OsString>) -> Result<ExitCode, String> {
    let mut diagnostics = Diagnostics::default();
    match arguments::parse(&words, &mut diagnostics).map_err(|usage| format!("{usage}\nTry --help."))? {
        Request::Run(options) => run(*options, &words, diagnostics),
        Request::Help => print(&general_help()),
        Request::Describe(plugin) => print(&plugin_help(&plugin)?),
        Request::Version => print(&format!("Skidway v{}\n", help::VERSION)),
    }
}

/// Loads the config as `-c CONFIG` alone would.
pub fn load_config(config: &Path, diagnostics: &mut Diagnostics) -> Option<Loaded> {
    load_words(&["-c".into(), config.into()], diagnostics)
}

fn load_words(words: &[OsString], diagnostics: &mut Diagnostics) -> Option<Loaded> {
    match arguments::parse(words, diagnostics) {
        Ok(Request::Run(run)) => load(run.invocation, diagnostics),
        _ => None,
    }
}

fn load(invocation: Invocation, diagnostics: &mut Diagnostics) -> Option<Loaded> {
    skidway_fluentd::load(invocation, fluentd_registry(), Rc::new(skidway_ruby::RubyPlugins), diagnostics)
}

fn run(options: Run, words: &[OsString], mut diagnostics: Diagnostics) -> Result<ExitCode, String> {
    let Run { invocation, dry_run, log_file, pid_file, umask } = options;
    if let Some(umask) = umask {
        rustix::process::umask(Mode::from_bits_truncate(umask));
    }
    let loaded = load(invocation, &mut diagnostics);
    let configured_log_file = loaded.as_ref().and_then(|loaded| loaded.log_file.clone());
    let Some(pipeline) = check(loaded.map(|loaded| loaded.pipeline), dry_run, &diagnostics)? else {
        return Ok(ExitCode::SUCCESS);
    };
    if let Some(pid_file) = pid_file {
        drop(pipeline);
        return start_in_background(words, &pid_file);
    }
    log_to(log_file.or(configured_log_file).filter(|path| path != Path::new("-")));
    let mut reload = || {
        let mut diagnostics = Diagnostics::default();
        let pipeline = load_words(words, &mut diagnostics).map(|loaded| loaded.pipeline);
        reloaded(pipeline, &diagnostics)
    };
    crate::resident::shed_startup_pages();
    Ok(skidway_engine::run(pipeline, Some(&mut reload)).into())
}

/// A new process and not a fork, since loading may have started Ruby and threads.
fn start_in_background(words: &[OsString], pid_file: &Path) -> Result<ExitCode, String> {
    let cant_write = |error| format!("can't write {}: {error}", pid_file.display());
    std::fs::write(pid_file, "").map_err(cant_write)?;
    let started = std::env::current_exe().and_then(|program| {
        let mut command = Command::new(program);
        command.arg0("fluentd").args(words).arg(format!("--{FOREGROUND}")).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    });
    let child = started.map_err(|error| format!("can't go into the background: {error}"))?;
    std::fs::write(pid_file, child.id().to_string()).map_err(cant_write)?;
    Ok(ExitCode::SUCCESS)
}

pub fn general_help() -> String {
    let mut text = String::from("Skidway runs Fluentd configs.\n\nUsage: skidway -c FILE [OPTION]...\n\nOptions:\n");
    for flag in FLAGS.iter().filter(|flag| !flag.help.is_empty()) {
        text += &help::flag_line(flag.short, flag.long, flag.value, flag.help);
    }
    for (kind, plugins) in descriptions(&fluentd_registry()) {
        let names: Vec<_> = plugins.iter().map(|plugin| plugin.name).collect();
        text += &format!("\nEvery native {kind}:\n{}", help::wrap(&names.join(", "), 2));
    }
    text
}

fn plugin_help(wanted: &str) -> Result<String, String> {
    let all = descriptions(&fluentd_registry());
    let plugins =
        || all.iter().flat_map(|(kind, plugins)| plugins.iter().map(move |it| (format!("{kind}:{}", it.name), it)));
    let (_, plugin) = plugins().find(|(name, _)| name == wanted).ok_or_else(|| {
        let hint = suggestion(wanted, plugins().map(|(name, _)| name));
        format!("`{wanted}` is not the kind and name of a native plugin, such as input:tail{hint}")
    })?;
    Ok(format!("{}\nOptions:\n{}", help::wrap(plugin.help, 0), help::tables(plugin.options, 2)))
}
