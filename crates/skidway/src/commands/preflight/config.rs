//! Loads a config of either dialect as a run would, with the options of a run that bear on that.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use lexopt::{Arg, Parser};
use skidway_engine::Pipeline;
use skidway_options::{Diagnostics, Place, Source};
use skidway_plugin::Environment;

use crate::arguments::Command;
use crate::fluentd::arguments::Request;
use crate::{arguments, fluentd};

pub struct Loader {
    pub fluent_bit: skidway_fluent_bit::Registry,
    pub fluentd: skidway_fluentd_base::Registry,
    /// Each with its value, as the config's own product spells them.
    options: Vec<[OsString; 2]>,
    workdir: Option<PathBuf>,
}

impl Loader {
    pub fn new() -> Loader {
        let (fluent_bit, fluentd) = (skidway::registry(), skidway::fluentd_registry());
        Loader { fluent_bit, fluentd, options: Vec::new(), workdir: None }
    }

    /// The spelling of an option for [`Loader::take`]; any other argument is an error.
    pub fn spelling(argument: Arg<'_>) -> Result<String, lexopt::Error> {
        match argument {
            Arg::Short(letter @ ('w' | 'R' | 'e' | 'p' | 'I' | 'r')) => Ok(format!("-{letter}")),
            Arg::Long(name @ ("workdir" | "parser" | "plugin")) => Ok(format!("--{name}")),
            _ => Err(argument.unexpected()),
        }
    }

    pub fn take(&mut self, spelling: String, parser: &mut Parser) -> Result<(), lexopt::Error> {
        match spelling.as_str() {
            "-w" | "--workdir" => self.workdir = Some(parser.value()?.into()),
            _ => self.options.push([spelling.into(), parser.value()?]),
        }
        Ok(())
    }

    pub fn enter_workdir(&self) -> Result<()> {
        let Some(folder) = &self.workdir else { return Ok(()) };
        std::env::set_current_dir(folder).with_context(|| format!("can't change to {}", folder.display()))
    }

    /// `None` if there are errors in the `diagnostics`.
    pub fn load(
        &self,
        config: &Path,
        prepare: &dyn Fn(&mut Environment),
        diagnostics: &mut Diagnostics,
    ) -> Option<Pipeline> {
        // One command may name configs of both products.
        let is_fluentd = is_fluentd(config);
        let foreign = if is_fluentd { ["-R", "-e", "--parser"] } else { ["-p", "-I", "-r"] };
        let options = self.options.iter().filter(|[flag, _]| !foreign.iter().any(|other| flag == other));
        // `skidway check *.conf` names these too.
        let start = if is_parsers_file(config) { "-i dummy -o null -m * -R" } else { "-c" };
        let start = start.split(' ').map(OsString::from).chain([config.into()]);
        let words: Vec<_> = start.chain(options.flatten().cloned()).collect();
        let loaded = if let Err(why) = config.metadata() {
            Err(format!("can't read it: {why}"))
        } else if is_fluentd {
            fluentd::arguments::parse(&words, diagnostics).map(|request| {
                let Request::Run(run) = request else { return None };
                let ruby = Rc::new(skidway_ruby::RubyPlugins);
                Some(skidway_fluentd::load_prepared(run.invocation, self.fluentd, ruby, prepare, diagnostics)?.pipeline)
            })
        } else {
            arguments::parse(words.into_iter(), diagnostics).map(|command| {
                let Command::Run { invocation, .. } = command else { return None };
                Some(skidway_fluent_bit::load_prepared(*invocation, &self.fluent_bit, prepare, diagnostics)?.pipeline)
            })
        };
        let whole = Place::new(&Source::new(config.display().to_string(), ""), 0);
        loaded.map_err(|why| diagnostics.error(&whole, why)).ok()?
    }
}

/// Whether it has classic sections, and all of them are parsers.
fn is_parsers_file(path: &Path) -> bool {
    // A pipe can be read only once.
    let bytes = if path.is_file() { std::fs::read(path).unwrap_or_default() } else { Vec::new() };
    let text = String::from_utf8_lossy(&bytes).to_ascii_uppercase();
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let mut headings = lines.filter(|line| line.starts_with(['[', '@'])).peekable();
    headings.peek().is_some() && headings.all(|line| matches!(line, "[PARSER]" | "[MULTILINE_PARSER]"))
}

pub fn is_fluentd(config: &Path) -> bool {
    fluentd::is_meant(&["-c".into(), config.into()])
}
