//! `<system>`.

use std::path::PathBuf;

use skidway_engine::InputNode;
use skidway_fluentd_base::{Bool, Nested, warn_of_unknown_keys};
use skidway_monitor::RpcEndpoint;
use skidway_options::{Diagnostics, Entry, OptionValue, Options, Place, Section, choice, options, read_sound};
use skidway_plugin::{Level, Log};

use crate::workers::children;

options! {
    pub(crate) struct SystemOptions {
        /// The number of workers that `<worker>` may name. Skidway is one process, and runs each `<source>` once.
        "workers" => workers: u32 = "1",
        /// A folder for offsets, the disk buffer and dead letters, which go into its subfolder `skidway`. Without it
        /// they go under `$STATE_DIRECTORY` or the user's state folder.
        "root_dir" => root_dir: Option<PathBuf>,
        /// Which of Skidway's own messages are written.
        "log_level" => log_level: LogLevel = "info",
        /// Whether to leave out every `<source>`, so that only the backlog is sent.
        "without_source" => without_source: Bool = "false",
        /// Skidway has no such mode: `true` is refused.
        "with_source_only" => with_source_only: Bool = "false",
        /// Where to take requests to flush, reload or stop, such as `127.0.0.1:24444`.
        "rpc_endpoint" => rpc_endpoint: Option<RpcEndpoint>,
        /// Whether `/api/config.getDump` gives the settings there, without secrets.
        "enable_get_dump" => gives_dump: Bool = "false",
        /// The mode of the files that outputs make.
        "file_permission" => file_permission: Option<Mode>,
        /// The mode of the folders that outputs make.
        "dir_permission" => dir_permission: Option<Mode>,
        /// Skidway's own messages.
        "<log>" => log: Option<Nested<LogOptions>>,
    }
    no_effect: [
        "restart_worker_interval", "suppress_repeated_stacktrace", "ignore_repeated_log_interval",
        "ignore_same_log_interval", "emit_error_log_interval", "suppress_config_dump", "log_event_verbose",
        "process_name", "strict_config_value", "enable_msgpack_time_support",
        "disable_shared_socket", "enable_input_metrics", "enable_size_metrics", "enable_jit", "<metrics>",
        "<counter_server>", "<counter_client>", "<source_only_buffer>",
    ],
    last_wins: true,
}

options! {
    pub(crate) struct LogOptions {
        /// A file to append them to, instead of standard error.
        "path" => path: Option<PathBuf>,
    }
    no_effect: ["format", "time_format", "rotate_age", "rotate_size"],
}

choice! {
    pub(crate) enum LogLevel {
        Trace = "trace", Debug = "debug", Info = "info", Warn = "warn", Error = "error", Fatal = "fatal",
    }
}

impl From<LogLevel> for Level {
    fn from(level: LogLevel) -> Level {
        match level {
            LogLevel::Trace => Level::Trace,
            LogLevel::Debug => Level::Debug,
            LogLevel::Info => Level::Info,
            LogLevel::Warn => Level::Warn,
            // What ends a run is an error here.
            LogLevel::Error | LogLevel::Fatal => Level::Error,
        }
    }
}

pub(crate) struct Mode(pub u32);

impl OptionValue for Mode {
    fn kind() -> String {
        "octal mode".into()
    }

    fn parse(text: &str) -> Result<Mode, String> {
        let mode = u32::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o7777);
        mode.map(Mode).ok_or_else(|| format!("`{text}` is not a mode such as 0644"))
    }
}

impl SystemOptions {
    /// Always gives settings to go on with, so that the rest of the config is checked too.
    pub fn of(top: &[Entry], overrides: Vec<Entry>, place: &Place, diagnostics: &mut Diagnostics) -> SystemOptions {
        let written: Vec<_> = top.iter().filter(|entry| entry.key == "<system>").collect();
        if let [first, again, ..] = written[..] {
            diagnostics.error(&again.place, format!("there is already a <system> at {}", first.place));
        }
        let entries = written.into_iter().flat_map(children).cloned().chain(overrides).collect();
        let section = Section { name: "<system>".into(), place: place.clone(), entries };
        warn_of_unknown_keys(&section, &[Self::TABLE], diagnostics);
        let options: Self = read_sound(&section, diagnostics);
        if options.with_source_only.0 {
            diagnostics.error(section.place_of("with_source_only"), "Skidway can't run its sources only");
        }
        options
    }

    pub fn rpc_server(&self) -> Option<InputNode> {
        let (endpoint, log) = (self.rpc_endpoint.as_ref()?, Log::new("engine", self.log_level.into()));
        let server = endpoint.server(self.gives_dump.0, log.clone());
        Some(InputNode::server(Box::new(server), log, (endpoint, self.gives_dump.0)))
    }
}
