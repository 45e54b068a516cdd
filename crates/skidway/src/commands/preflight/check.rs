//! `skidway check`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use lexopt::{Arg, Parser};
use skidway_config_files::outline::Outline;
use skidway_options::Diagnostics;
use skidway_pipeline_tests::{Suite, is_test_file};
use skidway_plugin::{Environment, Level, Log, StateFolder};

use super::config::{Loader, is_fluentd};
use super::{counted, print};

pub const USAGE: &str = "\
Usage: skidway check [OPTION]... CONFIG...

Reports every error in Fluent Bit or Fluentd configs, and runs nothing. It also warns of filters and
outputs that no tag reaches, parsers that aren't defined, and settings that can lose data.

Options:
      --strict           Fail on warnings too
  -c, --config FILE      Another way to name a config
  -w, --workdir FOLDER   Change to this folder first
  -R FILE, -e FILE       As in a run of a Fluent Bit config: a parsers file; a Go plugin
  -p FOLDER, -I FOLDER, -r NAME
                         As in a run of a Fluentd config: where Ruby plugins are
";

pub fn run(mut parser: Parser) -> Result<bool> {
    let (mut loader, mut configs, mut is_strict) = (Loader::new(), Vec::<PathBuf>::new(), false);
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Value(config) => configs.push(config.into()),
            Arg::Short('c') | Arg::Long("config") => configs.push(parser.value()?.into()),
            Arg::Long("strict") => is_strict = true,
            other => loader.take(Loader::spelling(other)?, &mut parser)?,
        }
    }
    if configs.is_empty() {
        return Err(lexopt::Error::from("name the config to check").into());
    }
    loader.enter_workdir()?;
    let mut are_good = true;
    for config in configs {
        let found = check(&config, &loader);
        let (verdict, is_good) = match found.error_count() {
            0 if found.is_empty() => ("is fine".into(), true),
            0 if is_strict => ("has warnings, which --strict counts as errors".into(), false),
            0 => ("has no errors, only warnings".into(), true),
            count => (format!("has {}", counted(count, "error")), false),
        };
        print(&format!("{found:#}{} {verdict}\n", config.display()))?;
        are_good &= is_good;
    }
    Ok(are_good)
}

fn check(config: &Path, loader: &Loader) -> Diagnostics {
    let (mut diagnostics, outline) = (Diagnostics::default(), Outline::default());
    // `skidway check *.yaml` names these too.
    if is_test_file(config) {
        Suite::read(config, false, &mut diagnostics);
        return diagnostics;
    }
    let prepare = |environment: &mut Environment| {
        // Even a look into the real state folder would take its lock from an instance that is starting.
        environment.state = StateFolder::at("/dev/null/state".into(), Log::new("engine", Level::Off));
        *environment.definitions() = outline.clone();
    };
    loader.load(config, &prepare, &mut diagnostics);
    let review = if is_fluentd(config) { skidway_check::review_fluentd } else { skidway_check::review_fluent_bit };
    review(&outline.take(), &mut diagnostics);
    diagnostics
}
