//! The service section.

use std::path::PathBuf;
use std::time::Duration;

use skidway_multiline::BufferLimit;
use skidway_options::{
    Diagnostics, Entry, Located, OptionValue, Options, Place, Section, options, read_sound, unknown_keys,
};
use skidway_plugin::Level;

use crate::common::StorageType;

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
        /// Skidway has no monitoring server: `on` gives a warning at the start.
        "http_server" => http_server: bool = "off",
        /// Skidway doesn't reload its config: `on` gives a warning at the start.
        "hot_reload" => hot_reload: bool = "off",
        /// Skidway has no FIPS mode: `on` is refused.
        "security.fips_mode" => fips_mode: bool = "off",
    }
    no_effect: [
        "coro_stack_size", "dns.mode", "dns.prefer_ipv4", "dns.prefer_ipv6", "dns.resolver", "enable_chunk_trace",
        "flush.adaptive*", "hc_errors_count", "hc_period", "hc_retry_failure_count", "health_check",
        "hot_reload.ensure_thread_safety", "hot_reload.timeout", "http_listen", "http_port",
        "json.convert_nan_to_null", "scheduler.base", "scheduler.cap",
        "storage.backlog.flush_on_shutdown", "storage.backlog.mem_limit", "storage.checksum",
        "storage.delete_irrecoverable_chunks", "storage.keep.rejected", "storage.max_chunks_up",
        "storage.metrics", "storage.rejected.limit", "storage.rejected.path", "storage.sync", "storage.trim_files",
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
        options.report_missing_features(&section, diagnostics);
        let from_environment = std::env::var("FLB_LOG_LEVEL").ok().and_then(|level| Level::parse(&level).ok());
        options.log_level = from_environment.unwrap_or(options.log_level);
        options
    }

    fn report_missing_features(&self, section: &Section, diagnostics: &mut Diagnostics) {
        let warning = match (self.http_server, self.hot_reload) {
            (true, true) => Some(("http_server", "Skidway serves neither `http_server` nor `hot_reload`")),
            (true, false) => Some(("http_server", "Skidway doesn't serve `http_server`")),
            (false, true) => Some(("hot_reload", "Skidway doesn't serve `hot_reload`")),
            (false, false) => None,
        };
        if let Some((key, warning)) = warning {
            let port = if self.http_server { "no monitoring port is opened, and " } else { "" };
            diagnostics.warn(section.place_of(key), format!("{warning}: {port}records are not affected"));
        }
        if self.fips_mode {
            diagnostics.error(section.place_of("security.fips_mode"), "Skidway has no FIPS mode");
        }
    }
}
