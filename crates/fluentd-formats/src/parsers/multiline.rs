use skidway_fluentd_base::{Bool, Framing, ParseError, Parsed, ParserPlugin, text_of};
use skidway_options::{Reported, options};
use skidway_plugin::Build;
use skidway_record::{Store, Text};
use skidway_regex::{Flags, Regex};

use super::common::{Common, invalid};
use super::none::Whole;
use super::regexp::{Groups, Pattern};
use super::{ParseMany, ParseOne, with_common};

const MOST_FORMATS: usize = 20;

options! {
    struct MultilineOptions {
        /// `format_firstline` is the `/pattern/` of a record's first line; without it, lines gather until they match.
        /// `format1` to `format20` are joined into the pattern of the record, in which a dot matches a line end.
        "format*" => formats: Vec<String>,
        /// Makes an `unmatched_line` of text that is left after a record. `emit_unmatched_lines` sets it.
        "unmatched_lines" => keeps_rest: Bool = "false",
    }
}

pub const PLUGIN: ParserPlugin = ParserPlugin {
    name: "multiline",
    help: "Reads records that span several lines, by regular expressions.",
    options: with_common!(MultilineOptions),
    build: |build| {
        let (common, first_line) = (Common::read(build, "time_key time"), first_line(build, "format_firstline"));
        let options: MultilineOptions = build.options()?;
        let count = options.formats.len() - usize::from(build.section.get("format_firstline").is_some());
        let regex = joined(build, count)?;
        let pattern = Pattern { groups: Groups::checked(regex, build, "format1")?, common: common? };
        let rest = options.keeps_rest.0.then(|| Whole { key: "unmatched_line".into(), estimate: true });
        Ok(Multiline { pattern, first_line: first_line?, rest }.boxed())
    },
};

fn between_slashes<'a>(build: &mut Build<'a>, key: &str) -> Result<Option<&'a str>, Reported> {
    let inner = |text: &'a str| text.strip_prefix('/').and_then(|text| text.strip_suffix('/'));
    let inner = text_of(build.section, key).map(inner);
    inner.map(|inner| inner.ok_or_else(|| build.error_at(key, format!("`{key}` must be a /pattern/")))).transpose()
}

pub fn first_line(build: &mut Build<'_>, key: &str) -> Result<Option<Regex>, Reported> {
    between_slashes(build, key)?.map(Regex::new).transpose().map_err(|error| build.error_at(key, error))
}

fn joined(build: &mut Build<'_>, count: usize) -> Result<Regex, Reported> {
    let mut pattern = String::new();
    for number in 1..=count.max(1) {
        let key = format!("format{number}");
        let part = between_slashes(build, &key)?.filter(|_| number <= MOST_FORMATS);
        let message = format!("`{key}` is missing or too many: formats are numbered from 1 to at most {MOST_FORMATS}");
        pattern += part.ok_or_else(|| build.error_at(&key, message))?;
    }
    Regex::with_flags(&pattern, Flags { dot_all: true, ..Flags::default() })
        .map_err(|why| build.error_at("format1", why))
}

#[derive(Clone)]
struct Multiline {
    pattern: Pattern,
    first_line: Option<Regex>,
    rest: Option<Whole>,
}

impl ParseMany for Multiline {
    /// After a match, the pattern is tried on what is left.
    fn each(&mut self, store: &mut Store, text: Text, mut take: impl FnMut(&mut Store, Result<Parsed, ParseError>)) {
        let mut rest = text;
        loop {
            let result = self.pattern.parse_one(store, rest);
            let end = if result.is_ok() { self.pattern.groups.match_end() } else { 0 };
            let result = match (result, &mut self.rest) {
                (Err(ParseError::NoMatch), Some(whole)) if rest.len() < text.len() => whole.parse_one(store, rest),
                (Err(ParseError::NoMatch), None) if rest.len() < text.len() => Err(invalid("only its start matches")),
                (result, _) => result,
            };
            take(store, result);
            rest = rest.skip(end + usize::from(store.text(rest).get(end) == Some(&b'\n')));
            if end == 0 || store.text(rest).trim_ascii_start().is_empty() {
                return;
            }
        }
    }

    fn framing(&self) -> Framing {
        Framing::Multiline(self.first_line.clone())
    }
}
