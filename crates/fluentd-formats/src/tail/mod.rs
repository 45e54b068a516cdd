//! Fluentd's options for `tail`, and their lowering to a [`Spec`].

mod decoder;
mod paths;
mod throttle;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use parking_lot::Mutex;
use skidway_fluentd_base::{Bool, Framing, PARSE, Parser, Seconds, Size, context, parser, parser_from, text_of};
use skidway_fluentd_base::{nested_sections, set_entry, with_defaults};
use skidway_options::{Options, Place, Reported, options};
use skidway_plugin::{Build, InputPlugin};
use skidway_tail::{
    DEFAULT_LINE_LIMIT, HIGHEST_LINE_LIMIT, Intervals, LineRules, LongLines, Offsets, PositionSpec, SHORTEST_INTERVAL,
    Settings, Spec, TagRule, Tail, legacy_encoding,
};

use self::decoder::{FileDecoder, Shared};
use self::paths::{PathOptions, Paths};
use self::throttle::{Limits, ThrottleOptions};

/// How often paths and files are looked at where there are no events.
const WATCH_TIMER: Duration = Duration::from_secs(1);
const OWN_DATABASE: Settings = Settings { synchronous: "normal", journal_mode: "wal", exclusive: true };

options! {
    struct TailOptions {
        /// The tag. A `*` in it stands for the file's path, with dots for slashes.
        "tag" => tag: String,
        /// The file that keeps the offsets, in Fluentd's format. If not set, they are kept in the state folder.
        "pos_file" => pos_file: Option<PathBuf>,
        /// Reads the files that are there at the first start from their beginning, not their end. Without `pos_file`,
        /// every start is then a first one.
        "read_from_head" => read_from_head: Bool = "false",
        /// The field that gets the file's path, unless the record has it already.
        "path_key" => path_key: Option<String>,
        /// Sends on a line that the parser doesn't match as `unmatched_line`, instead of making it a dead letter.
        "emit_unmatched_lines" => emit_unmatched: Bool = "false",
        /// How long a multiline record waits for further lines. If not set, it waits for the next first line.
        "multiline_flush_interval" => flush_interval: Option<Seconds>,
        /// A file that a wildcard matches is not begun while it wasn't changed for this long.
        "limit_recently_modified" => recent: Option<Seconds>,
        /// Leaves out a line that is longer than this with its line end. If not set, a line is cut at 16 MiB.
        "max_line_size" => max_line_size: Option<Size>,
        /// The encoding of the records, which can only be UTF-8. Without `from_encoding`, that of the files.
        "encoding" => encoding: Option<String>,
        /// The encoding of the files. A byte order mark is always followed.
        "from_encoding" => from_encoding: Option<String>,
        /// How long a rotated or deleted file is still followed after its last line was read.
        "rotate_wait" => rotate_wait: Seconds = "5",
        /// How often all paths and files are looked at, in case a change gave no event or the date in a path is over.
        "refresh_interval" => refresh_interval: Seconds = "60",
        /// Learns of new files and lines from the kernel's events. If false, files are looked at every second.
        "enable_stat_watcher" => use_events: Bool = "true",
    }
    no_effect: [
        "follow_inodes", "pos_file_compaction_interval", "read_lines_limit", "enable_watch_timer",
        "open_on_every_update", "skip_refresh_on_startup", "ignore_repeated_permission_error",
    ],
}

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "tail",
    help: "Reads the lines of log files, and follows them through rotation and restarts.",
    options: &[PathOptions::TABLE, TailOptions::TABLE, ThrottleOptions::TABLE, PARSE],
    build: |build| Ok(Box::new(Tail::new(spec(build)?, build.environment.state.clone(), build.instance.log.clone()))),
};

/// The position files that the config's inputs have named so far.
#[derive(Default)]
struct PositionFiles(Vec<(PathBuf, Place)>);

fn spec(build: &mut Build<'_>) -> Result<Spec, Reported> {
    let (paths, limits, options) = (Paths::read(build), Limits::read(build), build.options::<TailOptions>());
    let emits_unmatched = options.as_ref().is_ok_and(|options| options.emit_unmatched.0);
    let (parser, options) = (line_parser(build, if emits_unmatched { "unmatched_lines true" } else { "" }), options?);
    let (rules, offsets) = (options.rules(build), options.offsets(build));
    let (paths, parser) = (paths?, parser?);
    let selection = paths.selection().map_err(|why| build.error_at("path", format!("bad `path`: {why}")))?;
    let mut around = options.tag.split('*').map(String::from);
    let tag = match (around.next(), around.next()) {
        (Some(before), Some(after)) => TagRule::Between(before, after),
        _ => TagRule::Fixed(options.tag.as_str().into()),
    };
    let shared = Arc::new(Shared {
        framing: match parser.framing() {
            framing @ Framing::Multiline(_) => framing,
            _ => Framing::Lines,
        },
        parser: Mutex::new((parser, Vec::new())),
        path_key: options.path_key,
        emit_unmatched: options.emit_unmatched.0,
        flush_interval: options.flush_interval.map(|interval| interval.0),
        limits: limits?,
    });
    let refresh = options.refresh_interval.0.max(SHORTEST_INTERVAL);
    Ok(Spec {
        name: format!("{} {}", options.tag, text_of(build.section, "path").unwrap_or_default()),
        selection,
        renewal: paths.renewal(),
        tag,
        rules: rules?,
        records: Box::new(move |path| Box::new(FileDecoder::new(shared.clone(), path))),
        first_files_from_head: options.read_from_head.0,
        later_files_from_head: true,
        ignore_older: None,
        release_older: false,
        postpone_older: options.recent.map(|age| age.0),
        rotate_wait: options.rotate_wait.0,
        is_batch: false,
        use_events: options.use_events.0,
        intervals: Intervals { refresh, paths: WATCH_TIMER.min(refresh), files: WATCH_TIMER },
        offsets: offsets?,
        offsets_need_same_name: false,
    })
}

/// `format1` and its like may stand beside `<parse>` as well as in it.
fn line_parser(build: &mut Build<'_>, defaults: &str) -> Result<Box<dyn Parser>, Reported> {
    let is_numbered = |key: &str| key.strip_prefix("format").is_some_and(|number| number.parse::<u8>().is_ok());
    let numbered: Vec<_> = build.section.entries.iter().filter(|entry| is_numbered(&entry.key)).collect();
    let Some(mut section) = nested_sections(build.section, "<parse>").next().filter(|_| !numbered.is_empty()) else {
        return parser(build, defaults);
    };
    numbered.iter().for_each(|entry| set_entry(&mut section, &entry.key, entry.value.as_text().unwrap_or_default()));
    parser_from(build, &with_defaults(section, defaults))
}

impl TailOptions {
    fn rules(&self, build: &mut Build<'_>) -> Result<LineRules, Reported> {
        let (limit, long_lines) = match self.max_line_size {
            Some(Size(..2)) => return Err(build.error_at("max_line_size", "`max_line_size` leaves no room for a line")),
            Some(Size(size)) => (size - 1, LongLines::Skip),
            None => (DEFAULT_LINE_LIMIT, LongLines::CutAndMark),
        };
        if limit > HIGHEST_LINE_LIMIT {
            build.warn_at("max_line_size", "a line can have at most 128 MiB, whatever `max_line_size` says");
        }
        let limit = limit.min(HIGHEST_LINE_LIMIT);
        Ok(LineRules { encoding: self.encoding(build)?, limit, long_lines, skip_empty: false })
    }

    fn encoding(&self, build: &mut Build<'_>) -> Result<&'static Encoding, Reported> {
        let mut named = |key, name: &Option<String>| {
            let find =
                |name| encoding_named(name).ok_or_else(|| build.error_at(key, format!("unknown encoding `{name}`")));
            name.as_deref().map(find).transpose()
        };
        match (named("from_encoding", &self.from_encoding)?, named("encoding", &self.encoding)?) {
            (Some(from), Some(to)) if to != from && to != UTF_8 => {
                Err(build.error_at("encoding", "an `encoding` other than UTF-8 is not supported: records are UTF-8"))
            }
            (from, to) => Ok(from.or(to).unwrap_or(UTF_8)),
        }
    }

    fn offsets(&self, build: &mut Build<'_>) -> Result<Offsets, Reported> {
        let Some(path) = self.pos_file.clone() else {
            return Ok(if self.read_from_head.0 { Offsets::Forgotten } else { Offsets::InStateFolder(OWN_DATABASE) });
        };
        let (absolute, place) = (std::path::absolute(&path).unwrap_or_default(), build.section.place_of("pos_file"));
        let PositionFiles(taken) = build.definitions();
        if let Some((_, first)) = taken.iter().find(|(other, _)| *other == absolute) {
            let message = format!("each input needs a `pos_file` of its own, and this one is also set at {first}");
            return Err(build.error(place, message));
        }
        taken.push((absolute, place.clone()));
        let system = &context(build).system;
        let (file_mode, folder_mode) =
            (system.file_permission.unwrap_or(0o644), system.dir_permission.unwrap_or(0o755));
        Ok(Offsets::InPositionFile(PositionSpec { path, file_mode, folder_mode }, OWN_DATABASE))
    }
}

/// Bytes without an encoding pass as they are, as UTF-8 does.
fn encoding_named(name: &str) -> Option<&'static Encoding> {
    match name.to_ascii_lowercase().as_str() {
        "ascii-8bit" | "binary" | "ascii" | "us-ascii" => Some(UTF_8),
        "utf-16" | "utf-16le" => Some(UTF_16LE),
        "utf-16be" => Some(UTF_16BE),
        "eucjp" | "eucjp-ms" | "cp51932" => legacy_encoding("euc-jp"),
        name => legacy_encoding(name),
    }
}
