//! `<buffer>`: how an output's records are grouped, and when they are given up.

use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use skidway_options::{Options, Reported, Section, Table, choice, options};
use skidway_plugin::{Batching, Build};

use crate::flat::{self, flat_row, section_row, table};
use crate::{Array, Bool, ChunkKeys, Seconds, Size, Timekey, Zone, context, with_defaults};

choice! {
    enum Storage { Memory = "memory", File = "file" | "file_single" }
}

choice! {
    enum FlushMode { Default = "default", Lazy = "lazy", Interval = "interval", Immediate = "immediate" }
}

choice! {
    enum Overflow { Wait = "throw_exception" | "exception" | "block", DropOldest = "drop_oldest_chunk" }
}

options! {
    struct BufferOptions {
        /// The chunk keys: `tag`, `time` and keys of the record. Placeholders may name them.
        "@arg" => keys: Array = "",
        /// With either, records wait in memory, and go to the state folder when the output falls behind.
        "@type" | "type" => storage: Storage = "memory",
        /// Where Fluentd kept this buffer's chunks.
        "path" => path: Option<PathBuf>,
        /// The span of event time that a chunk covers, if `time` is a chunk key.
        "timekey" => timekey: Option<Seconds>,
        /// In `lazy` mode, records gather for this long, or for `timekey` if that is shorter.
        "timekey_wait" => timekey_wait: Seconds = "600",
        /// Whether spans and time placeholders go by UTC.
        "timekey_use_utc" => timekey_use_utc: Bool = "false",
        /// The zone of spans and time placeholders, in place of the machine's.
        "timekey_zone" => timekey_zone: Option<Zone>,
        /// When records are sent. The default is `lazy` if `time` is a chunk key, else `interval`.
        "flush_mode" => flush_mode: FlushMode = "default",
        /// How long records gather in `interval` mode.
        "flush_interval" => flush_interval: Seconds = "60",
        /// How many chunks may be under way at once.
        "flush_thread_count" => threads: usize = "1",
        /// About the most text in a chunk, up to 16 MiB; in a file, up to any size. By default 8 MiB, or 256 MiB
        /// for a file buffer.
        "chunk_limit_size" => chunk_size: Option<Size>,
        /// The most records in a chunk.
        "chunk_limit_records" => chunk_records: Option<usize>,
        /// With `drop_oldest_chunk`, the most that is kept: by default 512 MiB, or 64 GiB for a file buffer.
        "total_limit_size" => total_size: Option<Size>,
        /// Sets `total_limit_size` to this many times `chunk_limit_size`.
        "queue_limit_length" => queue_length: Option<usize>,
        /// When the buffer is full the inputs wait, unless this is `drop_oldest_chunk`.
        "overflow_action" => overflow: Overflow = "block",
        /// Whether to try without end, whatever the limits below say.
        "retry_forever" => retry_forever: Bool = "false",
        /// For how long to try before records are given up. Without it and a `<secondary>`, there is no limit.
        "retry_timeout" => retry_timeout: Option<Seconds>,
        /// How often to try again before records are given up.
        "retry_max_times" => retry_max_times: Option<u32>,
        /// The part of `retry_timeout`, or of 72 hours, after which the `<secondary>` takes over.
        "retry_secondary_threshold" => secondary_threshold: f64 = "0.8",
    }
    no_effect: [
        "flush_at_shutdown", "flush_thread_interval", "flush_thread_burst_interval", "delayed_commit_timeout",
        "retry_type", "retry_wait", "retry_exponential_backoff_base", "retry_max_interval", "retry_randomize",
        "chunk_full_threshold", "queued_chunks_limit_size", "compress", "disable_chunk_backup", "path_suffix",
        "file_permission", "dir_permission", "calc_num_records", "chunk_format",
    ],
}

pub const BUFFER: &Table = &Table {
    no_effect: &["slow_flush_log_threshold"],
    ..table(&[
        section_row(&["<buffer>"], &["How records are grouped, and when they are given up."], &[BufferOptions::TABLE]),
        flat_row(flat::BUFFER_KEYS),
    ])
};

/// The default sends at once and never gives up, as an output without a buffer does.
#[derive(Clone, Debug, Default)]
pub struct Buffer {
    pub keys: ChunkKeys,
    /// It mixes tags unless `tag` is a chunk key; an output that can't take that turns it off.
    pub batching: Batching,
    /// 0 counts as 1.
    pub workers: usize,
    pub retries: Option<u32>,
    pub retry_time: Option<Duration>,
    pub disk_limit: Option<u64>,
    /// Where Fluentd kept its chunks, if it was a file buffer with a `path`.
    pub path: Option<PathBuf>,
    pub is_file: bool,
    /// In `lazy` mode, how long after the end of its span Fluentd closes a chunk.
    pub lateness: Option<Duration>,
    /// The `<format>` of the records in Fluentd's chunks, which the output sets; `None` for MessagePack events.
    pub format: Option<Section>,
}

impl Buffer {
    /// `defaults` are such as `@arg time` and `timekey 1d`, or `flush_mode immediate` for an output that doesn't wait.
    pub fn read(build: &mut Build<'_>, defaults: &str) -> Result<Buffer, Reported> {
        if let Some(Buffer { keys, batching, .. }) = context(build).primary.clone() {
            return Ok(Buffer { keys, batching: Batching { wait: None, ..batching }, ..Buffer::default() });
        }
        let written = flat::written_or(build.section, &BUFFER.options[0], flat::buffer, build.diagnostics)?;
        let options = BufferOptions::read(&with_defaults(written.clone(), defaults), build.diagnostics)?;
        let keys = options.chunk_keys().map_err(|why| build.error(&written.place, why))?;
        let batching = Batching {
            mixes_tags: !keys.tag,
            max_size: options.chunk_size().max(1),
            max_records: options.chunk_records.unwrap_or(usize::MAX).max(1),
            wait: options.wait(&written, &keys).map_err(|why| build.error(written.place_of("flush_interval"), why))?,
        };
        let gives_up = !options.retry_forever.0;
        let is_lazy = matches!(options.flush_mode, FlushMode::Lazy | FlushMode::Default)
            && written.get("flush_interval").is_none();
        Ok(Buffer {
            is_file: options.storage == Storage::File,
            lateness: (is_lazy && keys.time.is_some()).then_some(options.timekey_wait.0),
            format: None,
            keys,
            batching,
            workers: options.threads,
            retries: options.retry_max_times.filter(|_| gives_up),
            retry_time: options.retry_time(build.section.get("<secondary>").is_some()).filter(|_| gives_up),
            disk_limit: (options.overflow == Overflow::DropOldest).then(|| options.total_size()),
            path: options.path.filter(|_| options.storage == Storage::File),
        })
    }
}

impl BufferOptions {
    fn chunk_keys(&self) -> Result<ChunkKeys, String> {
        let zone = || match &self.timekey_zone {
            _ if self.timekey_use_utc.0 => TimeZone::UTC,
            Some(zone) => zone.0.clone(),
            None => TimeZone::system(),
        };
        let span = self.timekey.map(|span| span.0.as_secs() as i64).filter(|span| *span > 0);
        ChunkKeys::new(&self.keys.0, span.map(|seconds| Timekey { seconds, zone: zone() }))
    }

    fn wait(&self, written: &Section, keys: &ChunkKeys) -> Result<Option<Duration>, &'static str> {
        let mode = match (written.get("flush_interval"), written.get("flush_mode"), self.flush_mode) {
            (Some(_), Some(_), FlushMode::Lazy | FlushMode::Immediate) => {
                return Err("`flush_interval` needs `flush_mode interval`");
            }
            (Some(_), ..) => FlushMode::Interval,
            (.., mode) => mode,
        };
        Ok(match (mode, &keys.time) {
            (FlushMode::Immediate, _) => None,
            (FlushMode::Lazy | FlushMode::Default, Some(span)) => {
                Some(self.timekey_wait.0.clamp(Duration::from_secs(1), Duration::from_secs(span.seconds as u64)))
            }
            _ => Some(self.flush_interval.0),
        })
    }

    fn retry_time(&self, has_secondary: bool) -> Option<Duration> {
        let timeout = self.retry_timeout.map(|timeout| timeout.0);
        if !has_secondary {
            return timeout;
        }
        Some(timeout.unwrap_or(Duration::from_secs(72 * 3600)).mul_f64(self.secondary_threshold.clamp(0.0, 1.0)))
    }

    fn chunk_size(&self) -> usize {
        self.chunk_size.map_or(if self.storage == Storage::File { 256 << 20 } else { 8 << 20 }, |size| size.0)
    }

    fn total_size(&self) -> u64 {
        let usual = if self.storage == Storage::File { 64 << 30 } else { 512 << 20 };
        let of_queue = self.queue_length.map(|length| length.saturating_mul(self.chunk_size()));
        of_queue.or(self.total_size.map(|size| size.0)).map_or(usual, |size| size as u64)
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::Plugin;

    use super::*;

    fn read(lines: &str) -> Result<Box<Buffer>, String> {
        let plugin =
            Plugin { name: "test", help: "", options: &[BUFFER], build: |build| Buffer::read(build, "").map(Box::new) };
        crate::testing::build(&plugin, lines)
    }

    #[test]
    fn only_a_written_setting_loses_records() {
        let usual = read("<buffer>\ntotal_limit_size 1m\n</buffer>").unwrap();
        assert_eq!((usual.retries, usual.retry_time, usual.disk_limit), (None, None, None));
        let lossy = read("retry_limit 3\nbuffer_queue_limit 2\nbuffer_queue_full_action drop_oldest_chunk").unwrap();
        assert_eq!((lossy.retries, lossy.disk_limit), (Some(3), Some(16 << 20)));
        assert_eq!(read("<buffer>\nretry_max_times 3\nretry_forever\n</buffer>").unwrap().retries, None);
    }

    #[test]
    fn the_mode_says_how_long_records_gather() {
        for (lines, seconds) in [
            ("", Some(60)),
            ("flush_interval 5s", Some(5)),
            ("<buffer>\nflush_mode immediate\n</buffer>", None),
            ("<buffer time>\ntimekey 1m\n</buffer>", Some(60)),
            ("<buffer time>\ntimekey 1d\n</buffer>", Some(600)),
        ] {
            assert_eq!(read(lines).unwrap().batching.wait, seconds.map(Duration::from_secs), "{lines}");
        }
        assert!(read("<buffer time>\n</buffer>").unwrap_err().contains("timekey"));
    }
}
