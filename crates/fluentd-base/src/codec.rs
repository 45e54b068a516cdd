//! `<parse>` and `<format>`.

use std::fmt;

use skidway_options::{Reported, Section, Table};
use skidway_plugin::{Build, Plugin};
use skidway_record::{Fields, Record, Store, Text, Time};
use skidway_regex::Regex;

use crate::flat::{self, flat_row, section_row, table};
use crate::section::single;
use crate::{Kind, build_plugin, with_defaults};

pub type ParserPlugin = Plugin<dyn Parser>;
pub type FormatterPlugin = Plugin<dyn Formatter>;

/// Makes records of text.
pub trait Parser: Send {
    /// Adds the records that `text` holds to `records`: mostly one, and none on an error.
    fn parse(&mut self, store: &mut Store, text: Text, records: &mut Vec<Parsed>) -> Result<(), ParseError>;

    /// Gives `take` each record or error, in order, with the position of its text. Prefer it where many texts are at
    /// hand, as a parser in another process takes them in one call.
    fn parse_all(&mut self, store: &mut Store, texts: &[Text], take: &mut Take<'_>) {
        let mut records = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            match self.parse(store, *text, &mut records) {
                Ok(()) => records.drain(..).for_each(|record| take(store, index, Ok(record))),
                Err(error) => take(store, index, Err(error)),
            }
        }
    }

    fn framing(&self) -> Framing {
        Framing::Lines
    }

    /// Another like it, for another thread or connection.
    fn duplicate(&self) -> Box<dyn Parser>;
}

/// The receiver in [`Parser::parse_all`].
pub type Take<'a> = dyn FnMut(&mut Store, usize, Result<Parsed, ParseError>) + 'a;

#[derive(Clone, Copy, Debug)]
pub struct Parsed {
    /// `None` if the text gives no time.
    pub time: Option<Time>,
    pub body: Fields,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// The text is not in this format.
    NoMatch,
    /// It is, but a part of it is wrong, such as its time.
    Invalid(String),
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ParseError::NoMatch => "pattern not matched",
            ParseError::Invalid(why) => why,
        })
    }
}

/// How a stream is cut into the texts that a parser takes.
#[derive(Clone, Debug)]
pub enum Framing {
    Lines,
    /// Several lines. A text starts where the pattern matches; without one, it ends as soon as it parses.
    Multiline(Option<Regex>),
    /// Lines in a file; in a program's output, JSON values with any spacing.
    Json,
    MessagePack,
}

/// Makes text of records.
pub trait Formatter: Send {
    /// Appends the record, with its line end. On an error it appends nothing.
    fn format(&mut self, out: &mut Vec<u8>, tag: &str, store: &Store, record: &Record) -> Result<(), String>;

    /// Appends the records, and gives the position and the reason of each that fails. Prefer it where many records
    /// are at hand, as a formatter in another process takes them in one call.
    fn format_all(
        &mut self,
        out: &mut Vec<u8>,
        records: &mut dyn Iterator<Item = (&str, &Store, &Record)>,
    ) -> Vec<(usize, String)> {
        let results = records.map(|(tag, store, record)| self.format(out, tag, store, record));
        results.enumerate().filter_map(|(index, result)| Some((index, result.err()?))).collect()
    }

    /// Another like it, for another worker.
    fn duplicate(&self) -> Box<dyn Formatter>;
}

pub const PARSE: &Table = &table(&[
    section_row(&["<parse>"], &["The parser that makes records of the text: `@type` and its options."], &[]),
    flat_row(flat::PARSE_KEYS),
]);

pub const FORMAT: &Table = &table(&[
    section_row(&["<format>"], &["The formatter that makes text of the records: `@type` and its options."], &[]),
    flat_row(flat::FORMAT_KEYS),
]);

/// The plugin's parser. Without a `@type` among the defaults, the user must name one.
pub fn parser(build: &mut Build<'_>, defaults: &str) -> Result<Box<dyn Parser>, Reported> {
    own(build, "<parse>", flat::parse, defaults)
}

/// The plugin's formatter. Without a `@type` among the defaults, the user must name one.
pub fn formatter(build: &mut Build<'_>, defaults: &str) -> Result<Box<dyn Formatter>, Reported> {
    own(build, "<format>", flat::format, defaults)
}

/// The parser of any section that has a `@type`. Its unknown keys pass without a warning.
pub fn parser_from(build: &mut Build<'_>, section: &Section) -> Result<Box<dyn Parser>, Reported> {
    build_plugin(build, section, None)
}

/// The formatter of any section that has a `@type`. Its unknown keys pass without a warning.
pub fn formatter_from(build: &mut Build<'_>, section: &Section) -> Result<Box<dyn Formatter>, Reported> {
    build_plugin(build, section, None)
}

fn own<T: Kind + ?Sized>(
    build: &mut Build<'_>,
    key: &str,
    translate: fn(&Section) -> Section,
    defaults: &str,
) -> Result<Box<T>, Reported> {
    let written = single(build.section, key, build.diagnostics)?;
    let section = with_defaults(written.clone().unwrap_or_else(|| translate(build.section)), defaults);
    if written.is_none() && section.get("@type").is_none() {
        return Err(build.error_at(key, format!("{} needs a {key} section", build.section.name)));
    }
    build_plugin(build, &section, written.as_ref())
}
