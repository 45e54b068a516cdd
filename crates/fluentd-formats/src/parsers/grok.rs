//! `grok` and `multiline_grok`.

use std::path::PathBuf;

use skidway_fluentd_base::{
    Bool, Framing, Nested, ParseError, Parsed, Parser, ParserPlugin, set_entry, set_key, text_of, with_defaults,
};
use skidway_options::{Reported, Section, choice, options};
use skidway_parsers::grok::Library;
use skidway_plugin::Build;
use skidway_record::{Store, Text, Value};
use skidway_regex::Flags;

use super::common::Common;
use super::multiline::first_line;
use super::none::Whole;
use super::regexp::{Groups, Pattern};
use super::{ParseOne, with_common};

choice! {
    enum Series { Legacy = "legacy", Ecs = "ecs-v1" }
}

options! {
    struct GrokOptions {
        /// The pattern, in which `%{NAME:field:type}` stands for a named one.
        "grok_pattern" => pattern: Option<String>,
        /// Without `grok_pattern`, the patterns to try in order.
        "<grok>" => sections: Vec<Nested<SectionOptions>>,
        /// A file of `NAME PATTERN` lines, or a folder of such files.
        "custom_pattern_path" => custom: Option<PathBuf>,
        /// A text that no pattern fits goes on as `message`. This field then says so.
        "grok_failure_key" => failure_key: Option<String>,
        /// The field that gets the name of the `<grok>` section that fitted, or else its position.
        "grok_name_key" => name_key: Option<String>,
        /// Only the field names of `legacy` are built in. `ecs-v1` needs its patterns in `custom_pattern_path`.
        "grok_pattern_series" => series: Series = "legacy",
        /// For `multiline_grok`: the `/pattern/` of a record's first line.
        "multiline_start_regexp" => first_line: Option<String>,
    }
}

options! {
    struct SectionOptions {
        /// What `grok_name_key` shows.
        "name" => name: Option<String>,
        /// The pattern.
        "pattern" => pattern: String,
        /// The field that holds the event time.
        "time_key" => time_key: String = "time",
        /// The format of the time, if not that of the parser.
        "time_format" => time_format: Option<String>,
        /// The zone of the time, if not that of the parser.
        "timezone" => timezone: Option<String>,
        /// Leaves the time field in the record, as does the parser's own option.
        "keep_time_key" => keep: Bool = "false",
    }
}

pub const GROK: ParserPlugin = ParserPlugin {
    name: "grok",
    help: "Matches regular expressions that are made of named patterns.",
    options: with_common!(GrokOptions),
    build: |build| grok(build, false),
};

pub const MULTILINE_GROK: ParserPlugin = ParserPlugin {
    name: "multiline_grok",
    help: "`grok` for records that span several lines. A dot matches a line end.",
    options: with_common!(GrokOptions),
    build: |build| grok(build, true),
};

fn grok(build: &mut Build<'_>, is_multiline: bool) -> Result<Box<dyn Parser>, Reported> {
    let options: GrokOptions = build.options()?;
    let (library, flags) = (options.library(build)?, Flags { dot_all: is_multiline, ..Flags::default() });
    let choices = options
        .choices(build.section)
        .into_iter()
        .map(|(name, pattern, section)| Ok((name, compile(build, &library, pattern, flags, section)?)));
    let patterns: Vec<_> = choices.collect::<Result<_, _>>()?;
    if patterns.is_empty() {
        return Err(build.error_at("@type", "grok needs `grok_pattern` or a <grok> section"));
    }
    if !is_multiline && options.first_line.is_some() {
        build
            .warn_at("multiline_start_regexp", "`multiline_start_regexp` has no effect without `@type multiline_grok`");
    }
    let framing =
        if is_multiline { Framing::Multiline(first_line(build, "multiline_start_regexp")?) } else { Framing::Lines };
    let whole = Whole { key: "message".into(), estimate: true };
    Ok(Grok { patterns, whole, framing, name_key: options.name_key, failure_key: options.failure_key }.boxed())
}

impl GrokOptions {
    /// As in the Fluentd plugin, a path that doesn't exist is no error.
    fn library(&self, build: &mut Build<'_>) -> Result<Library, Reported> {
        let mut library = if self.series == Series::Ecs { Library::stock_without_fields() } else { Library::stock() };
        match self.custom.as_ref().map(|path| build.environment.find_file(path)) {
            Some(path) if path.exists() => {
                library.load(&path).map_err(|why| build.error_at("custom_pattern_path", why))?
            }
            Some(path) => build.warn_at("custom_pattern_path", format!("{} does not exist", path.display())),
            None => {}
        }
        Ok(library)
    }

    /// Each pattern with its name, and the section with its time options.
    fn choices(&self, parser: &Section) -> Vec<(Name, &str, Section)> {
        if let Some(pattern) = &self.pattern {
            return vec![(Name::Text("grok_pattern".into()), pattern, parser.clone())];
        }
        let choices = self.sections.iter().enumerate().map(|(index, Nested { value: own, section: written })| {
            let mut section = Section { entries: Vec::new(), ..written.clone() };
            let settings = [
                ("time_key", Some(own.time_key.as_str())),
                ("time_format", own.time_format.as_deref().or(text_of(parser, "time_format"))),
                ("timezone", own.timezone.as_deref().or(text_of(parser, "timezone"))),
                ("keep_time_key", own.keep.0.then_some("true").or(text_of(parser, "keep_time_key"))),
            ];
            for (key, value) in settings {
                value.into_iter().for_each(|value| set_entry(&mut section, key, value));
            }
            (own.name.clone().map_or(Name::Position(index), Name::Text), own.pattern.as_str(), section)
        });
        choices.collect()
    }
}

fn compile(
    build: &mut Build<'_>,
    library: &Library,
    pattern: &str,
    flags: Flags,
    mut section: Section,
) -> Result<Pattern, Reported> {
    let is_type = |text: &str| match text.split_once(':') {
        Some((name, _)) => matches!(name, "time" | "array"),
        None => matches!(text, "string" | "bool" | "integer" | "float" | "time" | "array"),
    };
    let compiled = library.compile(pattern, flags, is_type);
    let compiled =
        compiled.map_err(|why| build.error(section.place_of("grok_pattern"), format!("bad pattern: {why}")))?;
    if section.get("types").is_some() && pattern.contains("%{") {
        build.warn_at("types", "grok takes types from the pattern only, as in %{NUMBER:size:integer}");
        set_entry(&mut section, "types", "");
    }
    let common = Common::of(&with_defaults(section, "time_key time"), compiled.types, build.diagnostics)?;
    Ok(Pattern { groups: Groups::new(compiled.regex), common })
}

#[derive(Clone)]
enum Name {
    Text(String),
    Position(usize),
}

#[derive(Clone)]
struct Grok {
    patterns: Vec<(Name, Pattern)>,
    whole: Whole,
    framing: Framing,
    name_key: Option<String>,
    failure_key: Option<String>,
}

impl ParseOne for Grok {
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError> {
        for (name, pattern) in &mut self.patterns {
            let mut parsed = match pattern.parse_one(store, text) {
                Err(ParseError::NoMatch) => continue,
                result => result?,
            };
            if let Some(key) = &self.name_key {
                let name = match name {
                    Name::Text(name) => store.add_str(name),
                    Name::Position(index) => Value::Int(*index as i64),
                };
                set_key(store, &mut parsed.body, key, name);
            }
            return Ok(parsed);
        }
        let mut parsed = self.whole.parse_one(store, text)?;
        if let Some(key) = &self.failure_key {
            let reason = store.add_str("No grok pattern matched");
            set_key(store, &mut parsed.body, key, reason);
        }
        Ok(parsed)
    }

    fn framing(&self) -> Framing {
        self.framing.clone()
    }
}
