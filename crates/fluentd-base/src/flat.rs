//! The flat parameters of Fluentd 0.12, each group as the section that replaced it.

use skidway_options::{Diagnostics, Entry, OptionSpec, OptionValue, Reported, Section, Table};

use crate::section::single;
use crate::{ARGUMENT, Bool, Raw, set_entry, text_of, warn_of_unknown_keys};

/// The row of a shared section in its table.
pub(crate) const fn section_row(
    key: &'static [&'static str],
    help: &'static [&'static str],
    tables: &'static [&'static Table],
) -> OptionSpec {
    OptionSpec { tables, ..OptionSpec::new::<Option<Raw>>(key, help, &[]) }
}

/// The row of its flat parameters.
pub(crate) const fn flat_row(keys: &'static [&'static str]) -> OptionSpec {
    let help = &["The flat parameters of Fluentd 0.12, which count if the section above is absent."];
    OptionSpec::new::<Option<String>>(keys, help, &[])
}

pub(crate) const fn table(options: &'static [OptionSpec]) -> Table {
    Table { options, no_effect: &[], refused: &[], last_wins: false }
}

/// The section as it is written, with warnings of its unknown keys, else as `translate` makes it.
pub(crate) fn written_or(
    plugin: &Section,
    row: &OptionSpec,
    translate: fn(&Section) -> Section,
    diagnostics: &mut Diagnostics,
) -> Result<Section, Reported> {
    let Some(section) = single(plugin, row.name(), diagnostics)? else { return Ok(translate(plugin)) };
    warn_of_unknown_keys(&section, row.tables, diagnostics);
    Ok(section)
}

/// A section of the entries to which `new_name` gives a name.
fn gather(plugin: &Section, name: &str, new_name: impl Fn(&str) -> Option<&str>) -> Section {
    let renamed = |entry: &Entry| Some(Entry { key: new_name(&entry.key)?.to_owned(), ..entry.clone() });
    Section {
        name: name.into(),
        place: plugin.place.clone(),
        entries: plugin.entries.iter().filter_map(renamed).collect(),
    }
}

fn is_on(plugin: &Section, key: &str) -> bool {
    text_of(plugin, key).is_some_and(|text| Bool::parse(text) == Ok(Bool(true)))
}

fn set_unless_written(section: &mut Section, key: &str, value: &str) {
    if section.get(key).is_none() {
        set_entry(section, key, value);
    }
}

#[rustfmt::skip]
pub(crate) const PARSE_KEYS: &[&str] = &[
    "format*", "types", "types_delimiter", "types_label_delimiter", "keys", "time_key", "time_format", "localtime",
    "utc", "delimiter", "keep_time_key", "null_empty_string", "null_value_pattern", "json_parser", "label_delimiter",
    "message_key", "with_priority", "message_format", "rfc5424_time_format",
];

pub fn parse(plugin: &Section) -> Section {
    let mut section = gather(plugin, "<parse>", |key| match key {
        "format" => Some("@type"),
        _ => (key.starts_with("format") || PARSE_KEYS.contains(&key)).then_some(key),
    });
    if let Some(pattern) =
        text_of(plugin, "format").filter(|it| it.len() > 1 && it.starts_with('/') && it.ends_with('/'))
    {
        set_entry(&mut section, "@type", "regexp");
        set_entry(&mut section, "expression", pattern);
    }
    if let Some(types) = text_of(plugin, "types") {
        let between = |key, usual| text_of(plugin, key).unwrap_or(usual);
        let pair = |pair: &str| pair.replacen(between("types_label_delimiter", ":"), ":", 1);
        let pairs: Vec<_> = types.split(between("types_delimiter", ",")).map(pair).collect();
        set_entry(&mut section, "types", &pairs.join(","));
    }
    section
}

#[rustfmt::skip]
pub(crate) const FORMAT_KEYS: &[&str] = &[
    "format", "delimiter", "force_quotes", "keys", "fields", "json_parser", "label_delimiter", "output_time",
    "output_tag", "localtime", "utc", "timezone", "message_key", "add_newline", "output_type", "time_as_epoch",
];

pub fn format(plugin: &Section) -> Section {
    let mut section = gather(plugin, "<format>", |key| match key {
        "format" => Some("@type"),
        _ => FORMAT_KEYS.contains(&key).then_some(key),
    });
    if is_on(plugin, "time_as_epoch") {
        set_entry(&mut section, "time_type", "unixtime");
    }
    section
}

#[rustfmt::skip]
pub(crate) const INJECT_KEYS: &[&str] = &[
    "include_time_key", "include_tag_key", "time_key", "tag_key", "time_format", "timezone", "localtime", "utc",
    "time_as_epoch",
];

pub fn inject(plugin: &Section) -> Section {
    let mut section = gather(plugin, "<inject>", |key| INJECT_KEYS.contains(&key).then_some(key));
    if is_on(plugin, "include_time_key") {
        set_unless_written(&mut section, "time_key", "time");
        set_entry(&mut section, "time_type", "string");
    }
    // On its own, `time_as_epoch` is the formatter's.
    if is_on(plugin, "time_as_epoch") && section.entries.len() > 1 {
        set_unless_written(&mut section, "time_key", "time");
        set_entry(&mut section, "time_type", "unixtime");
    }
    if is_on(plugin, "include_tag_key") {
        set_unless_written(&mut section, "tag_key", "tag");
    }
    section
}

pub(crate) const EXTRACT_KEYS: &[&str] =
    &["time_key", "tag_key", "time_format", "timezone", "localtime", "utc", "time_as_epoch"];

pub fn extract(plugin: &Section) -> Section {
    let mut section = gather(plugin, "<extract>", |key| EXTRACT_KEYS.contains(&key).then_some(key));
    let is_pattern = text_of(plugin, "format").is_some_and(|format| format.starts_with('/'));
    if is_on(plugin, "time_as_epoch") || is_pattern {
        set_unless_written(&mut section, "time_key", "time");
        set_entry(&mut section, "time_type", if is_on(plugin, "time_as_epoch") { "unixtime" } else { "string" });
    }
    section
}

#[rustfmt::skip]
pub(crate) const BUFFER_KEYS: &[&str] = &[
    "buffer_type", "buffer_path", "num_threads", "flush_interval", "try_flush_interval", "queued_chunk_flush_interval",
    "disable_retry_limit", "retry_limit", "retry_wait", "max_retry_wait", "buffer_chunk_limit", "buffer_queue_limit",
    "buffer_queue_full_action", "flush_at_shutdown", "time_slice_format", "time_slice_wait", "timezone",
];

pub fn buffer(plugin: &Section) -> Section {
    let mut section = gather(plugin, "<buffer>", |key| match key {
        "buffer_type" => Some("@type"),
        "buffer_path" => Some("path"),
        "num_threads" => Some("flush_thread_count"),
        "disable_retry_limit" => Some("retry_forever"),
        "retry_limit" => Some("retry_max_times"),
        "buffer_chunk_limit" => Some("chunk_limit_size"),
        "buffer_queue_limit" => Some("queue_limit_length"),
        "buffer_queue_full_action" => Some("overflow_action"),
        "time_slice_wait" => Some("timekey_wait"),
        "timezone" => Some("timekey_zone"),
        "flush_interval" => Some(key),
        _ => None,
    });
    if let Some(format) = text_of(plugin, "time_slice_format") {
        let finest = [("%S", "1"), ("%M", "60"), ("%H", "3600")].into_iter().find(|(unit, _)| format.contains(unit));
        set_entry(&mut section, ARGUMENT, "time");
        set_entry(&mut section, "timekey", finest.map_or("86400", |(_, seconds)| seconds));
        if is_on(plugin, "utc") || (plugin.get("localtime").is_some() && !is_on(plugin, "localtime")) {
            set_entry(&mut section, "timekey_use_utc", "true");
        }
    }
    section
}
