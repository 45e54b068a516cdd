use skidway_fluentd_base::{Bool, RecordKey, Regexp, Seconds, Size, context, find_label};
use skidway_options::{Options, Reported, choice, options};
use skidway_plugin::{Build, ERROR_LABEL, Filter, FilterPlugin};

use super::{Concat, Joiner, Mode, Patterns, Pieces};
use crate::groups::Streams;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "concat",
    help: "Joins the lines of several records into one. A group ends at 16 MiB at the latest.",
    options: &[ConcatOptions::TABLE],
    build,
};

choice! {
    pub enum Overflow { Ignore = "ignore", Truncate = "truncate", Drop = "drop", New = "new" }
}

choice! {
    enum Driver { Fluentd = "docker-fluentd", Journald = "docker-journald", Lowercase = "docker-journald-lowercase" }
}

options! {
    struct ConcatOptions {
        /// The key of the line. A record without it passes at once.
        "key" => key: String,
        /// What goes between the lines.
        "separator" => separator: String = "\n",
        /// Joins this many lines at a time.
        "n_lines" => count: Option<usize>,
        /// A line that starts a group.
        "multiline_start_regexp" => start: Option<Regexp>,
        /// A line that ends a group.
        "multiline_end_regexp" => end: Option<Regexp>,
        /// If it is set, any other line ends the group and passes alone.
        "continuous_line_regexp" => middle: Option<Regexp>,
        /// A field whose value keeps streams of one tag apart.
        "stream_identity_key" => stream_key: Option<RecordKey>,
        /// How long a group waits for its next line; 0 is without limit.
        "flush_interval" => patience: Seconds = "60",
        /// The label that gets a group whose wait ran out. Without it, `@ERROR` does if there is one; else the group
        /// goes on like any other.
        "timeout_label" => timeout_label: Option<String>,
        /// Whether a group has the time of its first line, and not of the line that ends it.
        "use_first_timestamp" => use_first_time: Bool = "false",
        /// Joins records for as long as this key has `partial_value`.
        "partial_key" => partial_key: Option<String>,
        /// The value that marks a line as unfinished.
        "partial_value" => partial_value: Option<String>,
        /// Whether the result keeps `partial_key` or `partial_cri_logtag_key`.
        "keep_partial_key" => keep_partial_key: Bool = "false",
        /// Joins the pieces that Docker's log drivers mark with an id and a number.
        "use_partial_metadata" => use_metadata: Bool = "false",
        /// The log driver, which decides the keys of those marks.
        "partial_metadata_format" => driver: Driver = "docker-fluentd",
        /// Whether the result keeps those keys.
        "keep_partial_metadata" => keep_metadata: Bool = "false",
        /// Joins the pieces of a CRI log, up to the one that is marked `F`.
        "use_partial_cri_logtag" => use_cri: Bool = "false",
        /// The key of that mark.
        "partial_cri_logtag_key" => cri_key: Option<String>,
        /// The key that tells standard output from standard error. The result doesn't have it.
        "partial_cri_stream_key" => cri_stream_key: String = "stream",
        /// With `partial_key`, the size of a group's records at which `buffer_overflow_method` applies.
        "buffer_limit_size" => limit: Size = "500k",
        /// At that size, `truncate` ends the group and drops the line, `drop` drops both, and `new` starts another.
        "buffer_overflow_method" => overflow: Overflow = "ignore",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let options: ConcatOptions = build.options()?;
    let timeout_label = match &options.timeout_label {
        Some(name) => find_label(build, "timeout_label", name).map(Some),
        None => Ok(context(build).labels.iter().find(|label| &***label == ERROR_LABEL).cloned()),
    };
    let mode = options.mode().map_err(|why| build.error_at("@type", why))?;
    let removed_keys = match &mode {
        Mode::Marked(Pieces { key, .. }) if !options.keep_partial_key.0 => vec![key.clone()],
        Mode::Numbered { keys, .. } if !options.keep_metadata.0 => keys.to_vec(),
        Mode::Cri { stream_key, .. } if options.keep_partial_key.0 => vec![stream_key.clone()],
        Mode::Cri { key, stream_key } => vec![key.clone(), stream_key.clone()],
        _ => Vec::new(),
    };
    let ConcatOptions { key, separator, stream_key, patience: Seconds(patience), use_first_time, .. } = options;
    Ok(Box::new(Concat {
        joiner: Joiner { mode, key, separator, removed_keys, use_first_time: use_first_time.0 },
        stream_key,
        timeout_label: timeout_label?,
        streams: Streams::new((!patience.is_zero()).then_some(patience)),
        scratch: Vec::new(),
    }))
}

impl ConcatOptions {
    fn mode(&self) -> Result<Mode, &'static str> {
        let regex = |pattern: &Option<Regexp>| pattern.clone().map(|pattern| pattern.0);
        let has_patterns = self.start.is_some() || self.end.is_some();
        match (self.count, has_patterns, &self.partial_key, self.use_metadata.0, self.use_cri.0) {
            (Some(count), false, None, false, false) => Ok(Mode::Count(count)),
            (None, true, None, false, false) => Ok(Mode::Patterns(Patterns {
                start: regex(&self.start),
                end: regex(&self.end),
                middle: regex(&self.middle),
            })),
            (None, false, Some(key), false, false) => {
                let value = self.partial_value.clone().ok_or("`partial_key` needs `partial_value`")?;
                Ok(Mode::Marked(Pieces { key: key.clone(), value, limit: self.limit.0, overflow: self.overflow }))
            }
            (None, false, None, true, _) => {
                let keys = ["message", "id", "ordinal", "last"].map(|end| match self.driver {
                    Driver::Fluentd => format!("partial_{end}"),
                    Driver::Journald => format!("container_partial_{end}").to_uppercase(),
                    Driver::Lowercase => format!("container_partial_{end}"),
                });
                Ok(Mode::Numbered { sign: keys[usize::from(self.driver != Driver::Fluentd)].clone(), keys })
            }
            (None, false, None, false, true) => {
                let key = self.cri_key.clone().ok_or("`use_partial_cri_logtag` needs `partial_cri_logtag_key`")?;
                Ok(Mode::Cri { key, stream_key: self.cri_stream_key.clone() })
            }
            _ => Err("concat needs exactly one way to join: `n_lines`, `multiline_start_regexp` or \
                      `multiline_end_regexp`, `partial_key`, `use_partial_metadata`, or `use_partial_cri_logtag`"),
        }
    }
}
