//! The service section.

use std::path::PathBuf;
use std::time::Duration;

use skidway_engine::InputNode;
use skidway_monitor::{FluentBitApi, Token};
use skidway_multiline::BufferLimit;
use skidway_options::{
    Diagnostics, Entry, Located, OptionValue, Options, Place, Secret, Section, options, read_sound, unknown_keys,
};
use skidway_plugin::{Level, Log};

use crate::common::StorageType;
use crate::{Kind, Registry};

options! {
    pub(crate) struct ServiceOptions {
        /// The longest time, in seconds, that a record waits for others to be sent with.
        "flush" => flush: Flush = "1",
        /// How many seconds the end of a run waits for outputs that make no progress; -1 is without limit.
        "grace" => grace: i32 = "5",
        /// Whether to go into the background once the config is checked. Use `log_file` with it.
        "daemon" => daemon: bool = "off",
        /// A file to append Skidway's own messages to, instead of standard error.
        "log_file" => log_file: Option<PathBuf>,
        /// Which of Skidway's own messages are written. The variable `FLB_LOG_LEVEL` overrides it.
        "log_level" => log_level: Level = "info",
        /// A file of parsers and multiline parsers in either format, in the working folder or beside the config.
        /// A `parsers.conf` may be absent, as the stock parsers are built in.
        "parsers_file" => parsers_files: Vec<Located<PathBuf>>,
        /// A file that lists external plugins. It has a `[PLUGINS]` section with a `Path` for each library, or a
        /// YAML list under `plugins`. A `plugins.conf` may be absent.
        "plugins_file" => plugins_files: Vec<Located<PathBuf>>,
        /// A file of stream tasks in either format, in the working folder or beside the config.
        "streams_file" => streams_files: Vec<Located<PathBuf>>,
        /// Whether the aggregates and groups of stream tasks take text such as `"200"` for a number.
        "sp.convert_from_str_to_num" => streams_convert_text: bool = "on",
        /// A folder for offsets, the disk buffer and dead letters, which go into its subfolder `skidway`. Without it
        /// they go under `$STATE_DIRECTORY` or the user's state folder.
        "storage.path" => storage_path: Option<PathBuf>,
        /// The `storage.type` of the inputs that set none, if `storage.inherit` is on.
        "storage.type" => storage_type: StorageType = "memory",
        /// Whether inputs take the service's `storage.type`.
        "storage.inherit" => storage_inherit: bool = "off",
        /// The size at which the text of a multiline record is cut off, in powers of 1024; 0 is without limit. Without
        /// it, a group that grows too long is split into several records.
        "multiline_buffer_limit" => multiline_buffer_limit: Option<BufferLimit>,
        /// Whether JSON output writes characters outside ASCII as `\u` sequences.
        "json.escape_unicode" => escape_unicode: bool = "on",
        /// Whether to serve metrics, health, the page and `skidway tap`.
        "http_server" => http_server: bool = "off",
        /// The local address that it listens on.
        "http_listen" => http_listen: String = "0.0.0.0",
        /// Its port.
        "http_port" => http_port: u16 = "2020",
        /// Lets callers on other machines see records and settings. Without it, the variable `SKIDWAY_TOKEN`.
        "http_token" => http_token: Option<Secret>,
        /// Whether `/api/v1/health` answers, and failed chunks count against health.
        "health_check" => health_check: bool = "off",
        /// Health fails if more chunks than this had records refused within the period.
        "hc_errors_count" => hc_errors_count: u32 = "5",
        /// Health fails if more chunks than this were given up at the retry limit within the period.
        "hc_retry_failure_count" => hc_retry_failure_count: u32 = "5",
        /// That period, in seconds. Health also fails if a stage holds records up for so long.
        "hc_period" => hc_period: u32 = "60",
        /// Whether `/api/v1/storage` answers.
        "storage.metrics" => storage_metrics: bool = "off",
        /// Whether `POST /api/v2/reload` reloads the config. `SIGHUP` always does.
        "hot_reload" => hot_reload: bool = "off",
        /// Skidway has no FIPS mode: `on` is refused.
        "security.fips_mode" => fips_mode: bool = "off",
    }
    no_effect: [
        "coro_stack_size", "dns.mode", "dns.prefer_ipv4", "dns.prefer_ipv6", "dns.resolver", "enable_chunk_trace",
        "flush.adaptive*", "hot_reload.ensure_thread_safety", "hot_reload.timeout",
        "json.convert_nan_to_null", "scheduler.base", "scheduler.cap",
        "storage.backlog.flush_on_shutdown", "storage.backlog.mem_limit", "storage.checksum",
        "storage.delete_irrecoverable_chunks", "storage.keep.rejected", "storage.max_chunks_up",
        "storage.rejected.limit", "storage.rejected.path", "storage.sync", "storage.trim_files",
        "telemetry", "windows.maxstdio",
    ],
    last_wins: true,
}

/// Always seconds: Fluent Bit reads past a unit.
pub(crate) struct Flush(pub Duration);

impl OptionValue for Flush {
    fn kind() -> String {
        f64::kind()
    }

    fn parse(text: &str) -> Result<Flush, String> {
        let seconds = Duration::parse(&f64::parse(text)?.to_string()).ok().filter(|seconds| !seconds.is_zero());
        seconds.map(Flush).ok_or_else(|| "it must be more than 0".into())
    }

    fn caution(text: &str) -> Option<String> {
        f64::caution(text).map(|caution| caution + " seconds")
    }
}

impl ServiceOptions {
    /// Always gives settings to go on with, so that the rest of the config is checked too.
    pub fn from_entries(mut entries: Vec<Entry>, place: &Place, diagnostics: &mut Diagnostics) -> ServiceOptions {
        entries.retain(|entry| entry.value.as_text() != Some(""));
        let section = Section { name: "the service section".into(), place: place.clone(), entries };
        for (entry, message) in unknown_keys(&section, &[Self::TABLE]) {
            diagnostics.warn(&entry.place, message);
        }
        let mut options: Self = read_sound(&section, diagnostics);
        if options.fips_mode {
            diagnostics.error(section.place_of("security.fips_mode"), "Skidway has no FIPS mode");
        }
        let from_environment = std::env::var("FLB_LOG_LEVEL").ok().and_then(|level| Level::parse(&level).ok());
        options.log_level = from_environment.unwrap_or(options.log_level);
        options
    }

    /// The monitoring server, if it is on.
    pub fn server(&self, registry: &Registry, is_batch_run: bool) -> Option<InputNode> {
        let names = |kind| registry.descriptions(kind).iter().map(|plugin| plugin.name).collect();
        let api = self.http_server.then(|| FluentBitApi {
            host: self.http_listen.clone(),
            port: self.http_port,
            token: Token::find(self.http_token.as_ref()),
            checks_health: self.health_check,
            error_limit: self.hc_errors_count.into(),
            retry_failure_limit: self.hc_retry_failure_count.into(),
            period: Duration::from_secs(self.hc_period.max(1).into()),
            reloads: self.hot_reload,
            shows_storage: self.storage_metrics,
            plugins: [Kind::Input, Kind::Filter, Kind::Output].map(names),
        })?;
        let log = Log::new("engine", self.log_level);
        let mut server = api.clone().server(log.clone());
        // Such a run often takes the config of an agent that runs beside it.
        server.is_optional = is_batch_run;
        Some(InputNode::server(Box::new(server), log, api))
    }
}
