//! The options of Fluent Bit's command line.

use skidway_fluent_bit::{Kind, Unsupported};

pub struct Flag {
    pub short: Option<char>,
    /// The name, then its other spellings.
    pub long: &'static [&'static str],
    /// What its value is called, if it takes one.
    pub value: Option<&'static str>,
    pub effect: Effect,
    /// Empty for an option that is only there for Fluent Bit's sake, and that `--help` leaves out.
    pub help: &'static str,
}

#[derive(Clone, Copy)]
pub enum Effect {
    Config,
    Workdir,
    DryRun,
    Library,
    /// Starts a plugin's section.
    Plugin(Kind),
    /// Sets `KEY=VALUE` on the last plugin.
    Property,
    /// Sets this key on the last plugin.
    PluginKey(&'static str),
    /// Sets this service key to the option's value.
    Service(&'static str),
    /// Sets this service key to this value.
    ServiceTo(&'static str, &'static str),
    Task,
    Verbose,
    Help,
    HelpJson,
    Version,
    Refused(&'static str),
}

const fn flag(short: char, long: &'static [&'static str], value: &'static str, effect: Effect) -> Flag {
    let short = if short == NO_LETTER { None } else { Some(short) };
    Flag { short, long, value: if value.is_empty() { None } else { Some(value) }, effect, help: "" }
}

impl Flag {
    const fn help(self, help: &'static str) -> Flag {
        Flag { help, ..self }
    }
}

const NO_LETTER: char = ' ';
const TRACE_OPTIONS: &[&str] = &["trace", "trace-input", "trace-output", "trace-output-property"];
const THREAD_SAFETY_OPTIONS: &[&str] =
    &["disable-thread-safety-on-hot-reload", "disable-thread-safety-on-hot-reloading"];

pub const FLAGS: &[Flag] = &[
    flag('c', &["config"], "FILE", Effect::Config).help("Read a config: YAML if named *.yaml or *.yml, else classic"),
    flag('i', &["input"], "NAME", Effect::Plugin(Kind::Input)).help("Add an input"),
    flag('F', &["filter"], "NAME", Effect::Plugin(Kind::Filter)).help("Add a filter"),
    flag('o', &["output"], "NAME", Effect::Plugin(Kind::Output)).help("Add an output"),
    flag('p', &["prop"], "KEY=VALUE", Effect::Property).help("Set an option of the plugin before it"),
    flag('t', &["tag"], "TAG", Effect::PluginKey("tag")).help("Set the tag of the input before it"),
    flag('m', &["match"], "PATTERN", Effect::PluginKey("match")).help("Set the tags of the filter or output before it"),
    flag('T', &["sp-task"], "SQL", Effect::Task).help("Add a stream task"),
    flag('R', &["parser"], "FILE", Effect::Service("parsers_file")).help("Read a file of parsers"),
    flag('e', &["plugin"], "FILE", Effect::Library).help("Load a Go plugin"),
    flag('f', &["flush"], "SECONDS", Effect::Service("flush")).help("Send records at least this often (default 1)"),
    flag('b', &["storage_path"], "FOLDER", Effect::Service("storage.path")).help("Keep offsets and buffers here"),
    flag('w', &["workdir"], "FOLDER", Effect::Workdir).help("Change to this folder first"),
    flag('l', &["log_file"], "FILE", Effect::Service("log_file")).help("Append Skidway's own messages to this file"),
    flag('v', &["verbose"], "", Effect::Verbose).help("Write debug messages too; -vv for trace messages"),
    flag('q', &["quiet"], "", Effect::ServiceTo("log_level", "off")).help("Write no messages but errors in the config"),
    flag('d', &["daemon"], "", Effect::ServiceTo("daemon", "on")).help("Go into the background"),
    flag('D', &["dry-run"], "", Effect::DryRun).help("Check the config, and run nothing"),
    flag('r', &["processor"], "NAME", Effect::Plugin(Kind::Processor)).help("Name a processor, for --help"),
    flag('h', &["help"], "", Effect::Help).help("Print this help; after a plugin, that plugin's options"),
    flag('J', &["help-json"], "", Effect::HelpJson).help("Print the options of all plugins, or of one, as JSON"),
    flag('V', &["version"], "", Effect::Version).help("Print the version"),
    flag('H', &["http", "http_server"], "", Effect::ServiceTo("http_server", "on")).help("Serve metrics and the page"),
    flag('L', &["http_listen"], "ADDRESS", Effect::Service("http_listen")).help("Its address, by default 0.0.0.0"),
    flag('P', &["port", "http_port"], "PORT", Effect::Service("http_port")).help("Its port, by default 2020"),
    flag('s', &["coro_stack_size"], "BYTES", Effect::Service("coro_stack_size")),
    flag('M', &["windows_maxstdio"], "COUNT", Effect::Service("windows.maxstdio")),
    flag('Y', &["enable-hot-reload"], "", Effect::ServiceTo("hot_reload", "on")).help("Take reloads there"),
    flag('W', THREAD_SAFETY_OPTIONS, "", Effect::ServiceTo("hot_reload.ensure_thread_safety", "off")),
    flag('Z', &["enable-chunk-trace"], "", Effect::ServiceTo("enable_chunk_trace", "on")),
    flag(NO_LETTER, &["enable-fips"], "", Effect::ServiceTo("security.fips_mode", "on")),
    flag('C', &["custom"], "NAME", Effect::Refused(Unsupported::Customs.message())),
    flag('S', &["sosreport"], "", Effect::Refused("Skidway writes no support report")),
    flag(NO_LETTER, &["supervisor"], "", Effect::Refused("leave restarts to systemd or the container runtime")),
    flag(NO_LETTER, TRACE_OPTIONS, "VALUE", Effect::Refused("Skidway has no chunk tracing; use the stdout filter")),
];
