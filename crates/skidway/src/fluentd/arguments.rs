use std::ffi::OsString;
use std::path::PathBuf;

use lexopt::{Arg, ValueExt};
use skidway_fluentd::Invocation;
use skidway_fluentd_base::RubyPaths;
use skidway_options::{Diagnostics, Entry, Node, Place, Source, suggestion};

use super::flags::{Effect, FLAGS, Flag};

const LEVELS: [&str; 5] = ["trace", "debug", "info", "warn", "error"];

pub enum Request {
    Run(Box<Run>),
    Describe(String),
    Help,
    Version,
}

pub struct Run {
    pub invocation: Invocation,
    pub dry_run: bool,
    pub log_file: Option<PathBuf>,
    pub pid_file: Option<PathBuf>,
    pub umask: Option<u32>,
}

/// An error is a message about usage.
pub fn parse(words: &[OsString], diagnostics: &mut Diagnostics) -> Result<Request, String> {
    let (mut run, mut level) = (Run::usual(), None);
    let place = run.invocation.place.clone();
    let setting = |key: &str, value: &str| Entry {
        key: key.into(),
        place: place.clone(),
        value: Node::text(place.clone(), value),
    };
    for (flag, value) in split(lexopt::Parser::from_args(words)).map_err(|error| error.to_string())? {
        let invocation = &mut run.invocation;
        match flag.effect {
            Effect::Config => invocation.config_file = value.into(),
            Effect::ConfigType => invocation.is_yaml = (value != "guess").then(|| value == "yaml" || value == "yml"),
            Effect::InlineConfig if value == "-" => {
                let text = std::io::read_to_string(std::io::stdin());
                invocation.inline_config = Some(text.map_err(|error| format!("can't read standard input: {error}"))?);
            }
            Effect::InlineConfig => invocation.inline_config = Some(value.replace("\\n", "\n")),
            Effect::Encoding if value.eq_ignore_ascii_case("utf-8") => {}
            Effect::Encoding => return Err("Skidway reads configs in UTF-8 only".into()),
            Effect::DryRun => run.dry_run = true,
            Effect::PluginFolder => invocation.ruby.plugin_folders.push(value.into()),
            Effect::LoadPath => invocation.ruby.load_path.push(value.into()),
            Effect::Require => invocation.ruby.requires.push(value),
            Effect::LogFile => run.log_file = Some(value.into()),
            Effect::Daemon => run.pid_file = Some(value.into()),
            Effect::Foreground => run.pid_file = None,
            Effect::Umask => {
                run.umask = Some(u32::from_str_radix(&value, 8).map_err(|_| "--umask takes octal digits")?)
            }
            Effect::Quieter(steps) => level = Some(level.unwrap_or(2_usize).saturating_add_signed(steps).min(4)),
            Effect::System(key) => invocation.system.push(setting(key, &value)),
            Effect::Describe => return Ok(Request::Describe(value)),
            Effect::Help => return Ok(Request::Help),
            Effect::Version => return Ok(Request::Version),
            Effect::None => {}
            Effect::Warning(why) => diagnostics.warn(&place, format!("--{} has no effect: {why}", flag.long)),
            Effect::Refused(why) => _ = diagnostics.error(&place, format!("--{} is not supported: {why}", flag.long)),
        }
    }
    run.invocation.system.extend(level.map(|level| setting("log_level", LEVELS[level])));
    Ok(Request::Run(Box::new(run)))
}

impl Run {
    fn usual() -> Run {
        let path = |variable, usual: &str| PathBuf::from(std::env::var_os(variable).unwrap_or_else(|| usual.into()));
        let plugin_folders =
            [path("FLUENT_PLUGIN", "/etc/fluent/plugin")].into_iter().filter(|it| it.is_dir()).collect();
        let invocation = Invocation {
            config_file: path("FLUENT_CONF", "/etc/fluent/fluent.conf"),
            is_yaml: None,
            inline_config: None,
            system: Vec::new(),
            ruby: RubyPaths { plugin_folders, ..RubyPaths::default() },
            place: Place::new(&Source::new("command line", ""), 0),
        };
        Run { invocation, dry_run: false, log_file: None, pid_file: None, umask: None }
    }
}

fn split(mut parser: lexopt::Parser) -> Result<Vec<(&'static Flag, String)>, lexopt::Error> {
    let mut given: Vec<(&Flag, String)> = Vec::new();
    while let Some(argument) = parser.next()? {
        let (flag, spelling) = match argument {
            Arg::Short(letter) => (FLAGS.iter().find(|flag| flag.short == Some(letter)), format!("-{letter}")),
            Arg::Long(name) => (FLAGS.iter().find(|flag| flag.long == name.replace('_', "-")), format!("--{name}")),
            // It may be followed by `true` or `false`.
            Arg::Value(_) if given.last().is_some_and(|(flag, _)| flag.long == "suppress-repeated-stacktrace") => {
                continue;
            }
            Arg::Value(_) => return Err("a word that is no option was given; name a config with -c".into()),
        };
        let names = FLAGS.iter().map(|flag| format!("--{}", flag.long));
        let flag = flag.ok_or_else(|| format!("Fluentd has no option {spelling}{}", suggestion(&spelling, names)))?;
        let value = match flag.value {
            Some(_) => parser.value()?.string()?,
            None if spelling.starts_with("--") => parser.optional_value().unwrap_or_default().string()?,
            None => String::new(),
        };
        given.push((flag, value));
    }
    Ok(given)
}
