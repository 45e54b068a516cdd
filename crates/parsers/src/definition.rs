//! A parser section of a Fluent Bit config, and its lowering to a [`Parser`].

use std::path::{Path, PathBuf};

use skidway_options::{Diagnostics, Entry, List, Located, Options, Reported, Section, choice, options, unknown_keys};
use skidway_regex::{Flags, Regex};

use crate::decode::{Decoders, Placement, Rule};
use crate::formats::Format;
use crate::formats::logfmt::Logfmt;
use crate::formats::regex::Pattern;
use crate::grok::Library;
use crate::parser::{Spec, TimeField};
use crate::time::{TimeFormat, TimeParser, Zone};
use crate::types::Types;
use crate::{Csv, Parser};

choice! {
    pub enum FormatName { Json = "json", Regex = "regex", Logfmt = "logfmt", Ltsv = "ltsv", Grok = "grok", Csv = "csv" }
}

options! {
    pub struct ParserOptions {
        /// The name by which inputs and filters ask for this parser. It may be that of a stock parser.
        "name" => name: String,
        /// How a text is split into fields.
        "format" => format: FormatName,
        /// For the format `regex`: a pattern in Ruby's syntax, whose named groups become the fields.
        "regex" => regex: Option<Regex>,
        /// For the format `grok`: a pattern in which `%{NAME:field:type}` stands for a named one.
        "grok_pattern" => grok_pattern: Option<String>,
        /// For the format `grok`: a file of `NAME PATTERN` lines, or a folder of such files.
        "custom_pattern_path" => custom_pattern_path: Option<PathBuf>,
        /// For the format `csv`: the names of the columns.
        "keys" => keys: Option<List>,
        /// For the format `csv`: what stands between the columns; `tab` is a tab.
        "delimiter" => delimiter: String = ",",
        /// For the formats `regex` and `grok`: leave out a group that is empty or took no part in the match.
        "skip_empty_values" => skip_empty_values: bool = "on",
        /// For the format `logfmt`: a text does not fit if one of its keys has no `=`.
        "logfmt_no_bare_keys" => logfmt_no_bare_keys: bool = "off",
        /// The field that holds the event time. It is read only if `time_format` is set.
        "time_key" => time_key: String = "time",
        /// The layout of the time, in `strptime` directives, with `%L` for a fraction of a second.
        "time_format" => time_format: Option<TimeFormat>,
        /// Leave the time field in the record after reading it.
        "time_keep" => time_keep: bool = "off",
        /// When off, a time that stops short of its format counts as far as it goes.
        "time_strict" => time_strict: bool = "on",
        /// The offset from UTC, such as `+0200`, of a time that names no zone.
        "time_offset" => time_offset: Option<String>,
        /// The zone, such as `Europe/Berlin`, of a time that names none.
        "time_zone" => time_zone: Option<String>,
        /// Read a time that names no zone in the zone of the `TZ` variable or the machine. It outranks `time_offset`.
        "time_system_timezone" => time_system_timezone: bool = "off",
        /// Fields to turn into an `integer`, `float`, `bool` or `hex` number, such as `code:integer took:float`. Not
        /// for the format `json`.
        "types" => types: Option<Types>,
        /// Decodes the JSON object in a field, and adds its fields to the end of the record. The action `try_next` goes
        /// on to the key's next rule if this one fails; `do_next` always does.
        "decode_field" => decode_field: Vec<Located<Rule>>,
        /// Replaces a field with what `json`, `escaped`, `escaped_utf8` or `mysql_quoted` decodes from it. It takes the
        /// same actions as `decode_field`.
        "decode_field_as" => decode_field_as: Vec<Located<Rule>>,
    }
}

pub fn read(section: &Section, diagnostics: &mut Diagnostics) -> Result<Parser, Reported> {
    let section = &effective(section, diagnostics);
    let mut options = ParserOptions::read(section, diagnostics)?;
    let (format, zone) = (format(&mut options, section, diagnostics), zone(&options, section, diagnostics));
    let (format, zone) = (format?, zone?);
    let time = options.time_format.map(|format| TimeField {
        key: options.time_key,
        parser: TimeParser { format, zone, strict: options.time_strict },
        keep: options.time_keep,
    });
    let decoders = decoders(options.decode_field, options.decode_field_as);
    Ok(Parser::new(Spec { name: options.name, format, time, types: options.types.unwrap_or_default(), decoders }))
}

/// The entries that count. Fluent Bit passes over unknown keys, empty values and repeats, and real configs have all.
fn effective(section: &Section, diagnostics: &mut Diagnostics) -> Section {
    for (entry, message) in unknown_keys(section, &[ParserOptions::TABLE]) {
        diagnostics.warn(&entry.place, message);
    }
    let mut entries: Vec<Entry> = Vec::new();
    for spec in ParserOptions::TABLE.options.iter().filter(|spec| !spec.repeats) {
        let mut found = section.entries.iter().filter(|entry| entry.key.eq_ignore_ascii_case(spec.name()));
        let Some(first) = found.next() else { continue };
        for again in found {
            diagnostics.warn(&again.place, format!("`{}` is already set at {}, which counts", again.key, first.place));
        }
        entries.extend((first.value.as_text() != Some("")).then(|| first.clone()));
    }
    let repeating = ParserOptions::TABLE.options.iter().filter(|spec| spec.repeats);
    let repeats = |entry: &&Entry| repeating.clone().any(|spec| entry.key.eq_ignore_ascii_case(spec.name()));
    entries.extend(section.entries.iter().filter(repeats).cloned());
    Section { name: section.name.clone(), place: section.place.clone(), entries }
}

fn format(options: &mut ParserOptions, section: &Section, diagnostics: &mut Diagnostics) -> Result<Format, Reported> {
    Ok(match options.format {
        FormatName::Json => {
            if options.types.is_some() {
                diagnostics.warn(section.place_of("types"), "`types` has no effect on JSON; see `type_converter`");
            }
            Format::Json
        }
        FormatName::Regex => {
            let Some(regex) = options.regex.clone() else {
                return Err(diagnostics.error(section.place_of("format"), "the format `regex` needs a `regex`"));
            };
            if regex.named_groups().is_empty() {
                diagnostics.warn(section.place_of("regex"), "no text will fit, as there is no group `(?<name>...)`");
            }
            Format::Regex(Pattern::new(regex, options.skip_empty_values))
        }
        FormatName::Logfmt => {
            Format::Logfmt(Logfmt { bare_keys: !options.logfmt_no_bare_keys, verbatim: options.types.is_some() })
        }
        FormatName::Ltsv => Format::Ltsv,
        FormatName::Grok => grok(options, section, diagnostics)?,
        FormatName::Csv => {
            let Some(List(keys)) = options.keys.take() else {
                return Err(diagnostics.error(section.place_of("format"), "the format `csv` needs `keys`"));
            };
            let delimiter = if options.delimiter.eq_ignore_ascii_case("tab") { "\t" } else { &options.delimiter };
            let csv = Csv::new(keys, delimiter, true);
            Format::Csv(Box::new(csv.map_err(|why| diagnostics.error(section.place_of("delimiter"), why))?))
        }
    })
}

/// Adds the pattern's types to the options.
fn grok(options: &mut ParserOptions, section: &Section, diagnostics: &mut Diagnostics) -> Result<Format, Reported> {
    let mut error = |key, why: String| diagnostics.error(section.place_of(key), why);
    let pattern = options.grok_pattern.as_ref();
    let pattern = pattern.ok_or_else(|| error("format", "the format `grok` needs a `grok_pattern`".into()))?;
    let mut library = Library::stock();
    if let Some(path) = &options.custom_pattern_path {
        let beside = Path::new(&section.place.source.name).with_file_name(path);
        let path = if !path.exists() && beside.exists() { &beside } else { path };
        library.load(path).map_err(|why| error("custom_pattern_path", why))?;
    }
    let compiled = library.compile(pattern, Flags::default(), Types::is_name);
    let compiled = compiled.map_err(|why| error("grok_pattern", format!("bad `grok_pattern`: {why}")))?;
    options.types.get_or_insert_default().extend(compiled.types);
    Ok(Format::Regex(Pattern::new(compiled.regex, options.skip_empty_values)))
}

fn zone(options: &ParserOptions, section: &Section, diagnostics: &mut Diagnostics) -> Result<Zone, Reported> {
    let (key, zone) = match (&options.time_zone, &options.time_offset, options.time_system_timezone) {
        (Some(_), ..) if options.time_format.is_none() => ("time_zone", Err("it needs a `time_format`".into())),
        (Some(_), Some(_), _) => ("time_zone", Err("it can't be combined with `time_offset`".into())),
        (Some(_), _, true) => ("time_zone", Err("it can't be combined with `time_system_timezone`".into())),
        (Some(name), ..) => ("time_zone", Zone::parse_name(name)),
        (None, _, true) => return Ok(Zone::system()),
        (None, Some(offset), false) if options.time_format.is_some() => ("time_offset", Zone::parse_offset(offset)),
        (None, _, false) => return Ok(Zone::UTC),
    };
    zone.map_err(|why| diagnostics.error(section.place_of(key), format!("bad `{key}`: {why}")))
}

fn decoders(appended: Vec<Located<Rule>>, in_place: Vec<Located<Rule>>) -> Decoders {
    let appended = appended.into_iter().map(|rule| (rule, Placement::Appended));
    let mut rules: Vec<_> = appended.chain(in_place.into_iter().map(|rule| (rule, Placement::InPlace))).collect();
    rules.sort_by_key(|(rule, _)| rule.order);
    Decoders(rules.into_iter().map(|(rule, placement)| (rule.value, placement)).collect())
}
