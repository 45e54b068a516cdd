//! The options of Fluentd's command line.

pub struct Flag {
    pub short: Option<char>,
    pub long: &'static str,
    /// What its value is called, if it takes one.
    pub value: Option<&'static str>,
    pub effect: Effect,
    /// Empty for an option that `--help` leaves out.
    pub help: &'static str,
}

#[derive(Clone, Copy)]
pub enum Effect {
    Config,
    ConfigType,
    InlineConfig,
    Encoding,
    DryRun,
    PluginFolder,
    LoadPath,
    Require,
    LogFile,
    Daemon,
    Foreground,
    Umask,
    /// Moves the log level by this many steps, towards `error`.
    Quieter(isize),
    /// Sets this key of `<system>`.
    System(&'static str),
    Describe,
    Help,
    Version,
    None,
    /// It changes no record, but its user should know that nothing comes of it.
    Warning(&'static str),
    Refused(&'static str),
}

/// Undoes `--daemon`, for the process that it starts.
pub const FOREGROUND: &str = "no-daemon";

const fn flag(long: &'static str, value: &'static str, effect: Effect) -> Flag {
    Flag { short: None, long, value: if value.is_empty() { None } else { Some(value) }, effect, help: "" }
}

impl Flag {
    const fn short(self, letter: char) -> Flag {
        Flag { short: Some(letter), ..self }
    }

    const fn help(self, help: &'static str) -> Flag {
        Flag { help, ..self }
    }
}

const NO_ROTATION: Effect = Effect::Warning("Skidway doesn't rotate its log; use logrotate with copytruncate");
const NO_USER: Effect = Effect::Refused("start Skidway as that user, as with User= in a systemd unit");
const NO_BUNDLER: Effect = Effect::Warning("Skidway runs no Bundler; Ruby plugins load from -p, -I and installed gems");

pub const FLAGS: &[Flag] = &[
    flag("config", "FILE", Effect::Config).short('c').help("Read this config, and not $FLUENT_CONF"),
    flag("dry-run", "", Effect::DryRun).help("Check the config, and run nothing"),
    flag("inline-config", "TEXT", Effect::InlineConfig).short('i').help("Add directives after those of the file"),
    flag("config-file-type", "TYPE", Effect::ConfigType).help("Read the config as yaml or conf, whatever its name"),
    flag("plugin", "FOLDER", Effect::PluginFolder).short('p').help("Load Ruby plugins from this folder"),
    flag("load-path", "FOLDER", Effect::LoadPath).short('I').help("Add a folder to Ruby's load path"),
    flag("require", "NAME", Effect::Require).short('r').help("Load a Ruby library first"),
    flag("log", "FILE", Effect::LogFile).short('o').help("Append Skidway's own messages to this file"),
    flag("verbose", "", Effect::Quieter(-1)).short('v').help("Write debug messages too; -vv for trace messages"),
    flag("quiet", "", Effect::Quieter(1)).short('q').help("Write only warnings and errors; -qq for errors alone"),
    flag("daemon", "FILE", Effect::Daemon).short('d').help("Go into the background, and write the process id here"),
    flag("umask", "MASK", Effect::Umask).help("Set the mask of the modes of new files, in octal"),
    flag("workers", "COUNT", Effect::System("workers")).help("Set the number of workers that <worker> may name"),
    flag("without-source", "", Effect::System("without_source")).help("Run no source, and only send the backlog"),
    flag("show-plugin-config", "KIND:NAME", Effect::Describe).help("Print a plugin's options, as for input:tail"),
    flag("help", "", Effect::Help).short('h').help("Print this help"),
    flag("version", "", Effect::Version).help("Print the version"),
    flag(FOREGROUND, "", Effect::Foreground),
    flag("conf-encoding", "ENCODING", Effect::Encoding),
    flag("with-source-only", "", Effect::System("with_source_only")),
    flag("no-supervisor", "", Effect::None),
    flag("under-supervisor", "", Effect::None),
    flag("use-v1-config", "", Effect::None),
    flag("strict-config-value", "", Effect::None),
    flag("suppress-config-dump", "", Effect::None),
    flag("suppress-repeated-stacktrace", "", Effect::None),
    flag("emit-error-log-interval", "SECONDS", Effect::None),
    flag("log-event-verbose", "", Effect::None),
    flag("enable-input-metrics", "", Effect::None),
    flag("enable-size-metrics", "", Effect::None),
    flag("disable-shared-socket", "", Effect::None),
    flag("log-rotate-age", "AGE", NO_ROTATION),
    flag("log-rotate-size", "BYTES", NO_ROTATION),
    flag("gemfile", "FILE", NO_BUNDLER).short('g'),
    flag("gem-path", "FOLDER", NO_BUNDLER).short('G'),
    flag("user", "USER", NO_USER),
    flag("group", "GROUP", NO_USER),
    flag("use-v0-config", "", Effect::Refused("Skidway reads the syntax of Fluentd 1")),
    flag("setup", "", Effect::Refused("Skidway installs no sample config")).short('s'),
];
