//! `skidway sql`, and the commands that work on a pipeline's state folder: `dead-letters` and `buffer`.

mod arguments;
mod buffer;
mod dead_letters;
mod generate;
mod preflight;
mod printer;
mod sql;
mod table;
mod tap;

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use skidway_engine::Pipeline;
use skidway_manual::Help;
use skidway_options::suggestion;

use self::arguments::{Action, Arguments, USAGE};
use self::printer::Printer;

/// Builds the pipeline of a config in either dialect, with these libraries, and starts nothing.
pub type Loader = fn(&Path, &[PathBuf]) -> Result<Pipeline, String>;

/// `None` if the arguments name no command.
pub fn run(arguments: Vec<OsString>, load: Loader) -> Option<Result<ExitCode, String>> {
    if arguments.first()? == "generate" {
        return Some(generate::run(&arguments[1..]));
    }
    if let Some(outcome) = preflight::run(&arguments) {
        return Some(outcome);
    }
    if arguments.first()? == "tap" {
        return Some(tap::run(&arguments[1..]).map(|()| ExitCode::SUCCESS).or_else(failure));
    }
    if arguments.first()? == "sql" {
        return Some(sql::run(&arguments[1..]).map(|()| ExitCode::SUCCESS).or_else(failure));
    }
    let group = arguments.first()?.to_str().filter(|word| !word.starts_with('-'))?.to_owned();
    if !["dead-letters", "buffer"].contains(&group.as_str()) {
        return mistyped(&group).map(Err);
    }
    Some(match Arguments::parse(arguments) {
        Ok(Some(arguments)) => execute(arguments, load).or_else(failure),
        Ok(None) => crate::print(USAGE),
        Err(error) => Err(format!("{error}\nTry `skidway {group} --help`.")),
    })
}

/// The message for a word that is nearly a command.
fn mistyped(word: &str) -> Option<String> {
    let help = crate::help::general(&skidway::registry());
    let hint = suggestion(word, Help::parse(&help).commands().iter().map(|(name, _)| name));
    (!hint.is_empty() && !Path::new(word).is_file()).then(|| format!("there is no command `{word}`{hint}"))
}

fn failure(error: anyhow::Error) -> Result<ExitCode, String> {
    match error.downcast_ref::<io::Error>() {
        // A reader that has had enough, as in `| head`, is no failure.
        Some(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
        _ => Err(format!("{error:#}")),
    }
}

fn execute(arguments: Arguments, load: Loader) -> Result<ExitCode> {
    let Arguments { action, config, libraries, workdir, state, selection, to, format } = arguments;
    if let Some(folder) = workdir {
        std::env::set_current_dir(&folder).with_context(|| format!("can't change to {}", folder.display()))?;
    }
    let config = config.filter(|_| state.is_none() || action == Action::Replay);
    let pipeline = config.map(|path| load(&path, &libraries).map_err(|message| anyhow!(message))).transpose()?;
    let state = find_state(state, pipeline.as_ref())?;
    let mut printer = Printer::new(format);
    match action {
        Action::List => dead_letters::list(&state, &selection, &mut printer)?,
        Action::Show => dead_letters::show(&state, &selection, &mut printer)?,
        Action::Purge => dead_letters::purge(&state, &selection, &mut printer)?,
        Action::Inspect => buffer::inspect(&state, &mut printer)?,
        Action::Replay => {
            let pipeline = pipeline.context("a replay needs the config: name it with -c")?;
            return dead_letters::replay(&state, selection, to, pipeline);
        }
    }
    printer.finish()?;
    Ok(ExitCode::SUCCESS)
}

fn find_state(given: Option<PathBuf>, pipeline: Option<&Pipeline>) -> Result<PathBuf> {
    let is_state = |path: &Path| ["lock", "buffer", "dead-letters"].iter().any(|name| path.join(name).exists());
    if let Some(given) = given {
        given.read_dir().with_context(|| format!("can't read {}", given.display()))?;
        // People may name their `storage.path`.
        let found = [given.join("skidway"), given.clone()].into_iter().find(|path| is_state(path));
        return found.with_context(|| format!("{} is no state folder of Skidway's", given.display()));
    }
    let pipeline = pipeline.context("name the config with -c, or the state folder with --state")?;
    let path = pipeline.service.state.usual_path().context("HOME is not set; name the state folder with --state")?;
    let shown = path.display();
    ensure!(
        path.try_exists().with_context(|| format!("can't read {shown}"))?,
        "there is no state folder {shown}: either this config has never had to keep anything, or it runs as another \
         user or with STATE_DIRECTORY set, and then --state must name its folder"
    );
    let sibling = path.with_added_extension("2");
    if sibling.exists() {
        crate::report(format_args!("skidway: a second instance has its own state: --state {}\n", sibling.display()));
    }
    Ok(path.to_owned())
}
