//! Reads the command line, on which order matters: `-p`, `-t` and `-m` belong to the plugin before them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use lexopt::{Arg, ValueExt};
use skidway_fluent_bit::{Document, Invocation, Kind};
use skidway_options::{Diagnostics, Entry, Node, Place, Section, Source, suggestion};

use crate::flags::{Effect, FLAGS, Flag};

/// Where Fluent Bit's packages and its image keep the config.
const USUAL_CONFIGS: [&str; 4] = [
    "/etc/fluent-bit/fluent-bit.conf",
    "/etc/fluent-bit/fluent-bit.yaml",
    "/fluent-bit/etc/fluent-bit.conf",
    "/fluent-bit/etc/fluent-bit.yaml",
];

pub enum Command {
    Run { invocation: Box<Invocation>, workdir: Option<PathBuf>, dry_run: bool },
    Help { plugin: Option<(Kind, String)>, as_json: bool },
    Version,
}

/// One option as it was given.
struct Given {
    flag: &'static Flag,
    spelling: String,
    value: String,
}

/// An error is a message about usage.
pub fn parse(arguments: impl Iterator<Item = OsString>, diagnostics: &mut Diagnostics) -> Result<Command, String> {
    let given = split(lexopt::Parser::from_args(arguments)).map_err(|error| error.to_string())?;
    // Each option is a line of a source of its own, so that errors can show it as they show a line of a file.
    let lines = given.iter().map(|given| format!("{} {}", given.spelling, given.value.replace('\n', " ")));
    let source = Source::new("command line", lines.map(|line| line.trim_end().to_owned() + "\n").collect::<String>());
    let mut line = CommandLine::default();
    for (given, number) in given.into_iter().zip(1..) {
        if let Some(command) = line.apply(given, Place::new(&source, number), diagnostics)? {
            return Ok(command);
        }
    }
    line.finish(Place::new(&source, 0))
}

fn split(mut parser: lexopt::Parser) -> Result<Vec<Given>, lexopt::Error> {
    let mut given: Vec<Given> = Vec::new();
    while let Some(argument) = parser.next()? {
        let (flag, spelling) = match argument {
            Arg::Short(letter) => (FLAGS.iter().find(|flag| flag.short == Some(letter)), format!("-{letter}")),
            Arg::Long(name) => (find_long(name), format!("--{name}")),
            // The word isn't shown, as it may be the second half of a secret.
            Arg::Value(_) => {
                let after = given.last().map_or("first".into(), |last| format!("after {}", last.spelling));
                let advice = "name a config with -c, and put quotes around a value with blanks or *";
                return Err(format!("a word that is no option comes {after}; {advice}").into());
            }
        };
        let names = FLAGS.iter().flat_map(|flag| flag.long).map(|name| format!("--{name}"));
        let flag = flag.ok_or_else(|| format!("there is no option {spelling}{}", suggestion(&spelling, names)))?;
        let value = if flag.value.is_some() { parser.value()?.string()? } else { String::new() };
        given.push(Given { flag, spelling, value });
    }
    Ok(given)
}

/// As with `getopt`, the start of a name will do if only one option has it.
fn find_long(name: &str) -> Option<&'static Flag> {
    let mut started = FLAGS.iter().filter(|flag| flag.long.iter().any(|long| long.starts_with(name)));
    let exact = FLAGS.iter().find(|flag| flag.long.contains(&name));
    exact.or_else(|| started.next().filter(|_| started.next().is_none()))
}

#[derive(Default)]
struct CommandLine {
    config_file: Option<PathBuf>,
    workdir: Option<PathBuf>,
    dry_run: bool,
    verbose: bool,
    service: Vec<Entry>,
    libraries: Vec<Section>,
    tasks: Vec<Section>,
    plugins: Vec<(Kind, String, Section)>,
}

impl CommandLine {
    /// Gives a command if this option ends the reading.
    fn apply(&mut self, given: Given, place: Place, diagnostics: &mut Diagnostics) -> Result<Option<Command>, String> {
        let Given { flag, spelling, value } = given;
        let entry = |key: &str, value: &str| Entry {
            key: key.trim().to_owned(),
            place: place.clone(),
            value: Node::text(place.clone(), value.trim_ascii()),
        };
        match flag.effect {
            Effect::Config => {
                if self.config_file.replace(value.into()).is_some() {
                    diagnostics.warn(&place, "only the last config is read; let one include the others");
                }
            }
            Effect::Workdir => self.workdir = Some(value.into()),
            Effect::DryRun => self.dry_run = true,
            Effect::Library => {
                let entries = vec![entry("path", &value)];
                self.libraries.push(Section { name: spelling, place, entries });
            }
            Effect::Plugin(kind) => {
                let (name, entries) = (format!("the {}", kind.name()), vec![entry("name", &value)]);
                self.plugins.push((kind, value, Section { name, place, entries }));
            }
            Effect::Property => {
                let (key, value) = value.split_once('=').ok_or_else(|| format!("{spelling} takes KEY=VALUE"))?;
                self.last_plugin(&spelling)?.push(entry(key, value));
            }
            Effect::PluginKey("match") if matches!(self.plugins.last(), Some((Kind::Input, ..))) => {
                diagnostics.warn(&place, format!("{spelling} is ignored after an input"));
            }
            Effect::PluginKey(key) => self.last_plugin(&spelling)?.push(entry(key, &value)),
            Effect::Service(key) => self.service.push(entry(key, &value)),
            Effect::ServiceTo(key, value) => self.service.push(entry(key, value)),
            Effect::Task => {
                let entries = vec![entry("exec", &value)];
                self.tasks.push(Section { name: "the stream task".into(), place, entries });
            }
            Effect::Verbose => {
                self.service.push(entry("log_level", if self.verbose { "trace" } else { "debug" }));
                self.verbose = true;
            }
            Effect::Help | Effect::HelpJson => {
                let plugin = self.plugins.pop().map(|(kind, name, _)| (kind, name));
                return Ok(Some(Command::Help { plugin, as_json: matches!(flag.effect, Effect::HelpJson) }));
            }
            Effect::Version => return Ok(Some(Command::Version)),
            Effect::Refused(why) => _ = diagnostics.error(&place, format!("{spelling} is not supported: {why}")),
        }
        Ok(None)
    }

    fn last_plugin(&mut self, spelling: &str) -> Result<&mut Vec<Entry>, String> {
        let last = self.plugins.last_mut().map(|(.., section)| &mut section.entries);
        last.ok_or_else(|| format!("{spelling} must come after the -i, -F or -o that it belongs to"))
    }

    fn finish(self, place: Place) -> Result<Command, String> {
        let CommandLine { config_file, workdir, dry_run, service, tasks, libraries, plugins, .. } = self;
        let config_file = config_file.or_else(|| usual_config().filter(|_| plugins.is_empty()));
        if config_file.is_none() && plugins.is_empty() {
            return Err("there is nothing to run; name a config with -c, or plugins with -i and -o".into());
        }
        let mut settings = Document { service, tasks, libraries, ..Document::default() };
        for (kind, _, section) in plugins {
            match kind {
                Kind::Input => settings.inputs.push(section),
                Kind::Filter => settings.filters.push(section),
                Kind::Output => settings.outputs.push(with_default_match(section)),
                Kind::Processor => return Err("-r only goes with --help; processors need a YAML config".into()),
            }
        }
        Ok(Command::Run { invocation: Box::new(Invocation { config_file, settings, place }), workdir, dry_run })
    }
}

/// Only a link called `fluent-bit` has one.
fn usual_config() -> Option<PathBuf> {
    let is_link = Path::new(&std::env::args_os().next()?).ends_with("fluent-bit");
    USUAL_CONFIGS.into_iter().map(PathBuf::from).find(|path| is_link && path.exists())
}

fn with_default_match(mut output: Section) -> Section {
    if output.get("match").or(output.get("match_regex")).is_none() {
        let place = output.place.clone();
        output.entries.push(Entry { key: "match".into(), value: Node::text(place.clone(), "*"), place });
    }
    output
}
