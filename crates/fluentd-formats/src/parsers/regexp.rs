use std::ops::Range;

use skidway_fluentd_base::{Bool, ParseError, Parsed, Parser, ParserPlugin, Regexp, with_defaults};
use skidway_options::{Options, Reported, options};
use skidway_plugin::Build;
use skidway_record::{Field, Fields, Store, Text, Value};
use skidway_regex::{Captures, Flags, Regex};

use super::common::{Common, invalid};
use super::{ParseOne, with_common};

options! {
    pub struct RegexpOptions {
        /// A pattern whose named groups become the fields. A group that takes no part in the match is left out.
        "expression" => expression: Regexp,
        /// The old way to write `/pattern/i`.
        "ignorecase" => ignore_case: Bool = "false",
        /// The old way to write `/pattern/m`.
        "multiline" => dot_all: Bool = "false",
    }
}

pub const PLUGIN: ParserPlugin = ParserPlugin {
    name: "regexp",
    help: "Makes a field of each named group of a regular expression.",
    options: with_common!(RegexpOptions),
    build: |build| build_with(build, ""),
};

/// `defaults` are `key value` lines.
pub fn build_with(build: &mut Build<'_>, defaults: &str) -> Result<Box<dyn Parser>, Reported> {
    let section = with_defaults(build.section.clone(), &format!("time_key time\n{defaults}"));
    let common = Common::of(&section, Vec::new(), build.diagnostics);
    let RegexpOptions { expression: Regexp(mut regex), ignore_case: Bool(ignore_case), dot_all: Bool(dot_all) } =
        RegexpOptions::read(&section, build.diagnostics)?;
    if ignore_case || dot_all {
        let flags = Flags { ignore_case, dot_all, extended: false };
        regex = Regex::with_flags(regex.as_str(), flags).map_err(|error| build.error_at("expression", error))?;
    }
    Ok(Pattern { groups: Groups::checked(regex, build, "expression")?, common: common? }.boxed())
}

#[derive(Clone)]
pub struct Pattern {
    pub groups: Groups,
    pub common: Common,
}

impl ParseOne for Pattern {
    #[inline]
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError> {
        let body = self.groups.fields(store, text)?;
        self.common.finish(store, body)
    }
}

/// A regular expression whose named groups become fields.
#[derive(Clone)]
pub struct Groups {
    regex: Regex,
    /// All the names end to end, so that one copy brings them into a store.
    names: String,
    /// Each name's part of `names`, and the numbers of its groups.
    numbers: Vec<(Range<usize>, Vec<usize>)>,
    captures: Captures,
    /// The value of a group that takes no part, if it is not left out.
    absent: Option<Value>,
}

impl Groups {
    pub fn new(regex: Regex) -> Groups {
        let (mut names, mut numbers) = (String::new(), Vec::new());
        for alike in regex.named_groups().chunk_by(|a, b| a.name == b.name) {
            let start = names.len();
            names += &alike[0].name;
            numbers.push((start..names.len(), alike.iter().map(|group| group.number).collect()));
        }
        Groups { regex, names, numbers, captures: Captures::new(), absent: None }
    }

    pub fn with_nulls(self) -> Groups {
        Groups { absent: Some(Value::Null), ..self }
    }

    /// A pattern without a named group is an error at the line that sets `key`.
    pub fn checked(regex: Regex, build: &mut Build<'_>, key: &str) -> Result<Groups, Reported> {
        if regex.named_groups().is_empty() {
            return Err(build.error_at(key, format!("`{key}` needs a named group, such as (?<message>.*)")));
        }
        Ok(Groups::new(regex))
    }

    #[inline]
    pub fn fields(&mut self, store: &mut Store, text: Text) -> Result<Fields, ParseError> {
        if !self.regex.captures(store.text(text), &mut self.captures).map_err(invalid)? {
            return Err(ParseError::NoMatch);
        }
        let names = store.add_text(&self.names);
        Ok(store.add_fields(self.numbers.iter().filter_map(|(name, numbers)| {
            let taken = numbers.iter().rev().find_map(|&number| self.captures.get(number));
            Some(Field::new(
                names.slice(name.clone()),
                taken.map(|taken| Value::Str(text.slice(taken))).or(self.absent)?,
            ))
        })))
    }

    /// Where in its text the last match ended.
    pub fn match_end(&self) -> usize {
        self.captures.get(0).map_or(0, |whole| whole.end)
    }
}
