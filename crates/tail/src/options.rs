//! Fluent Bit's options for `tail`, and their lowering to a [`Spec`].

use std::path::PathBuf;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use skidway_multiline::LineOptions;
use skidway_options::{List, Reported, Size, choice, options};
use skidway_plugin::Build;
use skidway_regex::Regex;

use crate::encoding;
use crate::lines::{DEFAULT_LINE_LIMIT, HIGHEST_LINE_LIMIT, LineRules, LongLines};
use crate::pattern::{Exclusion, Pattern, Selection};
use crate::spec::{Intervals, Offsets, SHORTEST_INTERVAL, Spec};
use crate::store::Settings;
use crate::tag::TagRule;
use crate::wildcard::Wildcard;

/// How often files are looked at when events are switched off.
const POLL_WITHOUT_EVENTS: Duration = Duration::from_millis(250);

choice! {
    pub enum Synchronous { Extra = "extra", Full = "full", Normal = "normal", Off = "off" }
}

choice! {
    pub enum Journal {
        Delete = "delete", Truncate = "truncate", Persist = "persist", Memory = "memory", Wal = "wal", Off = "off",
    }
}

choice! {
    pub enum Unicode { Auto = "auto", Little = "utf-16le" | "utf16-le", Big = "utf-16be" | "utf16-be" }
}

options! {
    pub struct TailOptions {
        /// The files to read, as shell patterns. `**` stands for any number of folders.
        "path" => path: List,
        /// Patterns of files to leave out. Each is matched against the whole path, and its `*` spans folders.
        "exclude_path" => exclude_path: Option<List>,
        /// A regular expression for the path, whose named groups fill each `<name>` in the tag. A file that it
        /// doesn't match is not read.
        "tag_regex" => tag_regex: Option<String>,
        /// Reads the files that are there at the first start from their beginning, not their end. Without `db`, every
        /// start is then a first one.
        "read_from_head" => read_from_head: bool = "off",
        /// Reads a file that appears later from its beginning.
        "read_newly_discovered_files_from_head" => read_new_from_head: bool = "on",
        /// Ends the run once every file is read to its end and delivered.
        "exit_on_eof" => exit_on_eof: bool = "off",
        /// Skips what a file holds when it is found, if it wasn't changed for this long. Later lines are read.
        "ignore_older" => ignore_older: Option<Duration>,
        /// Closes a followed file once it is older than `ignore_older`, and looks at it only every `refresh_interval`.
        "ignore_active_older_files" => ignore_active_older_files: bool = "off",
        /// How long a rotated or deleted file is still followed after its last line was read.
        "rotate_wait" => rotate_wait: Duration = "5",
        /// Leaves out empty lines.
        "skip_empty_lines" => skip_empty_lines: bool = "off",
        /// A line must be shorter than this; if not set, it may have 16 MiB. A longer one is cut, and ends in
        /// `...[truncated]`.
        "buffer_max_size" => buffer_max_size: Option<Size>,
        /// Leaves out a line that is too long, instead of cutting it.
        "skip_long_lines" => skip_long_lines: bool = "off",
        /// Cuts a line that is too long without marking it, even if `skip_long_lines` is on.
        "truncate_long_lines" => truncate_long_lines: bool = "off",
        /// The encoding of UTF-16 files that have no byte order mark. A mark is always followed.
        "unicode.encoding" => unicode_encoding: Option<Unicode>,
        /// The encoding of files that are not Unicode: `ShiftJIS`, `UHC`, `GBK`, `GB18030`, `Big5`, `Win866`, `Win874`,
        /// `Win1250` to `Win1256`, or a label that browsers know, such as `ISO-8859-2`.
        "generic.encoding" => generic_encoding: Option<String>,
        /// Learns of new files and lines from the kernel's events. If off, files are looked at four times a second.
        "inotify_watcher" => inotify_watcher: bool = "on",
        /// How often all paths and files are looked at, in case a change gave no event.
        "refresh_interval" => refresh_interval: Duration = "60",
        /// How often new and rotated files are looked for where there are no events, as on a network filesystem.
        "watcher_interval" => watcher_interval: Duration = "2",
        /// How often a file that gives no events is looked at for new lines, while `inotify_watcher` is on.
        "progress_check_interval" => progress_check_interval: Duration = "2",
        /// Nanoseconds to add to `progress_check_interval`.
        "progress_check_interval_nsec" => progress_check_nanos: u32 = "0",
        /// The SQLite file that keeps the offsets. Fluent Bit can use the same one. If not set, they are kept in the
        /// state folder.
        "db" => db: Option<PathBuf>,
        /// SQLite's `synchronous` setting for the offsets.
        "db.sync" => db_sync: Synchronous = "normal",
        /// SQLite's `journal_mode` for the offsets. `wal` doesn't work on a network filesystem.
        "db.journal_mode" => db_journal_mode: Journal = "wal",
        /// Keeps other programs out of the database while Skidway runs.
        "db.locking" => db_locking: bool = "off",
        /// Reads a file anew if, at the start, it matches `path` under another name than its offset was saved with.
        "db.compare_filename" => db_compare_filename: bool = "off",
    }
    no_effect: ["buffer_chunk_size", "static_batch_size", "event_batch_size", "file_cache_advise", "windows.path_encoding"],
}

pub fn spec(build: &mut Build<'_>) -> Result<Spec, Reported> {
    let (options, line_options) = (build.options::<TailOptions>(), build.options::<LineOptions>());
    let ignore_older = options.as_ref().ok().and_then(|options| options.ignore_older).filter(|age| !age.is_zero());
    let records = line_options.and_then(|line_options| line_options.lower(build, ignore_older));
    let options = options?;
    let (selection, tag, rules) = (options.selection(build), options.tag(build), options.rules(build));
    let records = records?;
    Ok(Spec {
        name: format!("{} {}", build.instance.tag, options.path.0.join(",")),
        selection: selection?,
        renewal: None,
        tag: tag?,
        rules: rules?,
        records: Box::new(move |path| Box::new(records.decoder(path))),
        first_files_from_head: options.read_from_head,
        later_files_from_head: options.read_from_head || options.read_new_from_head,
        ignore_older,
        release_older: options.ignore_active_older_files,
        postpone_older: None,
        rotate_wait: options.rotate_wait,
        is_batch: options.exit_on_eof,
        use_events: options.inotify_watcher,
        intervals: options.intervals(),
        offsets: options.offsets(),
        offsets_need_same_name: options.db_compare_filename,
    })
}

impl TailOptions {
    fn selection(&self, build: &mut Build<'_>) -> Result<Selection, Reported> {
        let include = match &self.path.0[..] {
            [] => Err("it names no file".into()),
            patterns => patterns.iter().map(|text| Pattern::parse(text)).collect::<Result<_, String>>(),
        };
        let exclude =
            self.exclude_path.iter().flat_map(|list| &list.0).map(|text| Wildcard::new(text).map(Exclusion::Spanning));
        let exclude = exclude.collect::<Result<_, _>>();
        let include = include.map_err(|why| build.error_at("path", format!("bad `path`: {why}")));
        let exclude = exclude.map_err(|why| build.error_at("exclude_path", format!("bad `exclude_path`: {why}")));
        Ok(Selection { include: include?, exclude: exclude? })
    }

    fn tag(&self, build: &mut Build<'_>) -> Result<TagRule, Reported> {
        let regex = self.tag_regex.as_deref().map(Regex::from_config).transpose();
        let regex = regex.map_err(|error| build.error_at("tag_regex", error))?;
        TagRule::new(&build.instance.tag, regex).map_err(|why| build.error_at("tag", why))
    }

    fn rules(&self, build: &mut Build<'_>) -> Result<LineRules, Reported> {
        let limit = self.buffer_max_size.map_or(DEFAULT_LINE_LIMIT, |size| size.0.saturating_sub(1));
        let encoding = self.encoding().map_err(|why| build.error_at("generic.encoding", why));
        if limit == 0 {
            return Err(build.error_at("buffer_max_size", "`buffer_max_size` leaves no room for a line"));
        }
        if limit > HIGHEST_LINE_LIMIT {
            build.warn_at("buffer_max_size", "a line can have at most 128 MiB, whatever `buffer_max_size` says");
        }
        let long_lines = match (self.truncate_long_lines, self.skip_long_lines) {
            (true, _) => LongLines::Cut,
            (false, true) => LongLines::Skip,
            (false, false) => LongLines::CutAndMark,
        };
        let limit = limit.min(HIGHEST_LINE_LIMIT);
        Ok(LineRules { encoding: encoding?, limit, long_lines, skip_empty: self.skip_empty_lines })
    }

    fn encoding(&self) -> Result<&'static Encoding, String> {
        match (self.unicode_encoding, &self.generic_encoding) {
            (Some(_), Some(_)) => Err("`generic.encoding` and `unicode.encoding` can't both be set".into()),
            (None, Some(name)) => encoding::legacy(name)
                .ok_or_else(|| format!("`{name}` is not an encoding such as ShiftJIS, GBK, Big5 or Win1252")),
            (Some(Unicode::Little), None) => Ok(UTF_16LE),
            (Some(Unicode::Big), None) => Ok(UTF_16BE),
            (Some(Unicode::Auto) | None, None) => Ok(UTF_8),
        }
    }

    fn intervals(&self) -> Intervals {
        let progress_check = self.progress_check_interval + Duration::from_nanos(self.progress_check_nanos.into());
        let files = if self.inotify_watcher { progress_check } else { POLL_WITHOUT_EVENTS };
        let [refresh, paths, files] =
            [self.refresh_interval, self.watcher_interval, files].map(|interval| interval.max(SHORTEST_INTERVAL));
        Intervals { refresh, paths, files }
    }

    fn offsets(&self) -> Offsets {
        let synchronous = match self.db_sync {
            Synchronous::Extra => "extra",
            Synchronous::Full => "full",
            Synchronous::Normal => "normal",
            Synchronous::Off => "off",
        };
        let journal_mode = match self.db_journal_mode {
            Journal::Delete => "delete",
            Journal::Truncate => "truncate",
            Journal::Persist => "persist",
            Journal::Memory => "memory",
            Journal::Wal => "wal",
            Journal::Off => "off",
        };
        let settings = Settings { synchronous, journal_mode, exclusive: self.db_locking };
        match &self.db {
            Some(path) => Offsets::InDatabase(path.clone(), settings),
            None if self.read_from_head => Offsets::Forgotten,
            // The folder is ours alone, and with the lock the journal needs no shared memory.
            None => Offsets::InStateFolder(Settings { exclusive: true, ..settings }),
        }
    }
}
