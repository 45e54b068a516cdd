//! The multiline parsers that a config defines, and their options.

use std::time::Duration;

use skidway_options::{
    Diagnostics, List, Located, Node, OptionValue, Options, Place, Reported, Section, Size, Table, Words, choice,
    options, suggestion, unknown_keys,
};
use skidway_plugin::Build;
use skidway_regex::Regex;

use crate::builtin::{self, builtin};
use crate::joiner::JoinSpec;
use crate::named::NamedParser;
use crate::parser::{DEFAULT_FLUSH_TIMEOUT, Ending, Format, Joining, MultilineParser, Test};
use crate::rules::{RuleSpec, Rules};

choice! {
    enum Type { Regex = "regex", EndsWith = "endswith", Equal = "equal" | "eq" }
}

options! {
    struct DefinitionOptions {
        /// What `multiline.parser` calls this parser, in any letter case.
        "name" => name: Located<String>,
        /// How a group ends: when no rule takes the next line (`regex`), or with a line that ends with or equals
        /// `match_string`.
        "type" => kind: Type,
        /// For `regex`, in the classic format: `"STATE" "/PATTERN/" "NEXT_STATE"`. The first rule's state is
        /// `start_state`.
        "rule" => rule_lines: Vec<Located<Words>>,
        /// For `regex`, in YAML: a list of maps with `state`, `regex` and `next_state`.
        "rules" => rule_maps: Vec<Node>,
        /// For `endswith` and `equal`: the text that marks the last line of a group.
        "match_string" => match_string: Option<String>,
        /// For `endswith` and `equal`: a group ends with the first line that does not match.
        "negate" => negate: bool = "off",
        /// A parser that turns each line into fields first. It needs `key_content`.
        "parser" => parser: Option<Located<String>>,
        /// The field whose text is joined. Without `parser`, `tail` puts the text under this key and not `log`.
        "key_content" => key_content: Option<String>,
        /// A field, such as `stream`, whose values are joined separately.
        "key_group" => key_group: Option<String>,
        /// For `endswith` and `equal`: the field to test, if that is not `key_content`.
        "key_pattern" => key_pattern: Option<String>,
        /// How many milliseconds `tail` waits for the next line of a group.
        "flush_timeout" => flush_timeout: i32 = "4000",
    }
    last_wins: true,
}

options! {
    struct RuleOptions {
        /// The states in which the rule applies, with commas between them. A group begins in `start_state`.
        "state" => state: String,
        /// What a line must match, as `/PATTERN/`.
        "regex" => regex: Located<String>,
        /// The state after a line that matches.
        "next_state" => next_state: String,
    }
}

/// The value of the service's `multiline_buffer_limit`. Unlike other sizes, its units are powers of 1024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferLimit(pub usize);

impl OptionValue for BufferLimit {
    fn kind() -> String {
        Size::kind()
    }

    fn parse(text: &str) -> Result<BufferLimit, String> {
        let size = Size::parse(text)?;
        let lower = text.trim().to_ascii_lowercase();
        let binary = Size::parse(&format!("{}i", lower.trim_end_matches('b')));
        Ok(BufferLimit(binary.unwrap_or(size).0))
    }
}

/// The multiline parsers of a config, beside the built-in ones.
#[derive(Default)]
pub struct MultilineParsers {
    defined: Vec<Definition>,
    buffer_limit: Option<BufferLimit>,
}

#[derive(Clone)]
struct Definition {
    name: String,
    /// A faulty definition keeps its name, so that its users add no error of their own.
    parser: Result<MultilineParser, Reported>,
    /// Looked up on use, as it may be defined later.
    format: Option<Located<String>>,
}

impl MultilineParsers {
    /// The options of a definition.
    pub const OPTIONS: &'static Table = DefinitionOptions::TABLE;
    /// The keys of an item of `rules`.
    pub const RULE_OPTIONS: &'static Table = RuleOptions::TABLE;

    /// Adds a `[MULTILINE_PARSER]` section, or an item of `multiline_parsers`. It reports unknown keys itself.
    pub fn add(&mut self, section: &Section, diagnostics: &mut Diagnostics) {
        warn_of_unknown_keys(section, Self::OPTIONS, diagnostics);
        let options = DefinitionOptions::read(section, diagnostics);
        let parser =
            options.as_ref().map_err(|&reported| reported).and_then(|options| lower(options, section, diagnostics));
        let (name, format) = match options {
            Ok(options) => (options.name.value, options.parser.filter(|name| !name.is_empty())),
            Err(_) => (section.get("name").and_then(|entry| entry.value.as_text()).unwrap_or("").to_owned(), None),
        };
        if parser.is_ok() && self.names().any(|taken| taken.eq_ignore_ascii_case(&name)) {
            let message = format!("there is a multiline parser `{name}` already, so this one is not used; rename it");
            diagnostics.warn(section.place_of("name"), message);
        } else {
            self.defined.push(Definition { name, parser, format });
        }
    }

    /// Sets the service's `multiline_buffer_limit`, past which text is cut off; 0 is no limit. Call it only if the
    /// config sets one: otherwise a group that grows too long is split, and nothing is lost.
    pub fn set_buffer_limit(&mut self, limit: BufferLimit) {
        self.buffer_limit = Some(limit);
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        builtin::NAMES.into_iter().chain(self.defined.iter().map(|definition| definition.name.as_str()))
    }
}

/// What the `multiline.parser` options of a plugin stand for, if they name any parser.
pub fn join_spec(build: &mut Build<'_>, lists: &[Located<List>]) -> Result<Option<JoinSpec>, Reported> {
    let names = lists.iter().flat_map(|list| list.0.iter().map(|name| (name, &list.place)));
    let parsers: Vec<_> = names.map(|(name, place)| find(build, name, place)).collect();
    let parsers = parsers.into_iter().collect::<Result<Vec<_>, _>>()?;
    let limit = build.definitions::<MultilineParsers>().buffer_limit.map(|limit| limit.0);
    Ok((!parsers.is_empty()).then_some(JoinSpec { parsers, limit }))
}

fn find(build: &mut Build<'_>, name: &str, place: &Place) -> Result<MultilineParser, Reported> {
    if let Some(parser) = builtin(name) {
        return Ok(parser);
    }
    let known = build.definitions::<MultilineParsers>();
    let Some(definition) = known.defined.iter().find(|defined| defined.name.eq_ignore_ascii_case(name)).cloned() else {
        let message = format!("there is no multiline parser `{name}`{}", suggestion(name, known.names()));
        return Err(build.error(place, message));
    };
    let format = definition.format.map(|name| NamedParser::required(build, &name)).transpose()?;
    Ok(MultilineParser { format: format.map(Format::Named), ..definition.parser? })
}

/// Fluent Bit passes over such keys, so configs in use may have them.
fn warn_of_unknown_keys(section: &Section, table: &Table, diagnostics: &mut Diagnostics) {
    for (entry, message) in unknown_keys(section, &[table]) {
        diagnostics.warn(&entry.place, message);
    }
}

fn lower(
    options: &DefinitionOptions,
    section: &Section,
    diagnostics: &mut Diagnostics,
) -> Result<MultilineParser, Reported> {
    let set = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
    let mut until = |test| match set(&options.match_string) {
        Some(text) => Ok(Joining::Until(Ending { test, text: text.into(), negate: options.negate })),
        None => Err(diagnostics.error(section.place_of("type"), "this type of multiline parser needs `match_string`")),
    };
    let joining = match options.kind {
        Type::EndsWith => until(Test::EndsWith)?,
        Type::Equal => until(Test::Equals)?,
        Type::Regex => Joining::Rules(read_rules(options, diagnostics)?.into()),
    };
    let millis = u64::try_from(options.flush_timeout).ok().filter(|&millis| millis > 0);
    Ok(MultilineParser {
        key_content: set(&options.key_content),
        key_group: set(&options.key_group),
        key_pattern: set(&options.key_pattern),
        flush_timeout: millis.map_or(DEFAULT_FLUSH_TIMEOUT, Duration::from_millis),
        ..MultilineParser::new(joining)
    })
}

/// A rule in either syntax.
struct WrittenRule {
    place: Place,
    from: String,
    regex: Regex,
    to: Option<String>,
}

fn read_rules(options: &DefinitionOptions, diagnostics: &mut Diagnostics) -> Result<Rules, Reported> {
    let mut written: Vec<_> = options.rule_maps.iter().map(|node| read_rule_map(node, diagnostics)).collect();
    written.extend(options.rule_lines.iter().map(|line| read_rule_line(line, diagnostics)));
    let written = written.into_iter().collect::<Result<Vec<_>, _>>()?;
    if written.is_empty() {
        diagnostics.warn(&options.name.place, "this multiline parser has no rules, so it joins nothing");
    }
    let specs =
        written.iter().map(|rule| RuleSpec { from: &rule.from, regex: rule.regex.clone(), to: rule.to.as_deref() });
    Rules::new(&specs.collect::<Vec<_>>()).map_err(|faults| {
        let reports = faults.into_iter().map(|(index, fault)| diagnostics.error(&written[index].place, fault));
        reports.reduce(|first, _| first).expect("an error has a fault")
    })
}

fn read_rule_map(node: &Node, diagnostics: &mut Diagnostics) -> Result<WrittenRule, Reported> {
    let Some(section) = node.as_section("a multiline rule") else {
        return Err(diagnostics.error(&node.place, "a rule is a map with `state`, `regex` and `next_state`"));
    };
    warn_of_unknown_keys(&section, RuleOptions::TABLE, diagnostics);
    let rule = RuleOptions::read(&section, diagnostics)?;
    let regex = Regex::from_config(&rule.regex).map_err(|error| diagnostics.error(&rule.regex.place, error))?;
    Ok(WrittenRule { place: section.place, from: rule.state, regex, to: Some(rule.next_state) })
}

fn read_rule_line(line: &Located<Words>, diagnostics: &mut Diagnostics) -> Result<WrittenRule, Reported> {
    let mut words = line.first(3).0.into_iter();
    let (Some(from), Some(pattern)) = (words.next(), words.next()) else {
        return Err(diagnostics.error(&line.place, r#"a rule is written "STATE" "/PATTERN/" "NEXT_STATE""#));
    };
    let regex = Regex::from_config(&pattern).map_err(|error| diagnostics.error(&line.place, error))?;
    Ok(WrittenRule { place: line.place.clone(), from, regex, to: words.next() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_buffer_limit_counts_in_powers_of_1024() {
        for (text, bytes) in [("100", 100), ("2k", 2048), ("2MB", 2 << 20), ("1.5 MiB", 3 << 19), ("false", 0)] {
            assert_eq!(BufferLimit::parse(text), Ok(BufferLimit(bytes)), "{text}");
        }
    }

    #[test]
    fn faults_are_reported_at_their_lines() {
        for (lines, message) in [
            ("name a\ntype regex\nrule cont /a/ cont", "3: error: the first rule's state must be `start_state`"),
            ("name a\ntype regex\nrule start_state /a/ cnot\nrule cont /b/", "`cnot`; did you mean `cont`?"),
            ("name a\ntype regex\nrule start_state /(/ start_state", "3: error: invalid regular expression"),
            ("name a\ntype regex\nrule start_state", "3: error: a rule is written"),
            ("name a\ntype regex\nrules x", "3: error: a rule is a map"),
            ("name a\ntype regex", "1: warning: this multiline parser has no rules"),
            ("name a\ntype eq", "2: error: this type of multiline parser needs `match_string`"),
            ("name Java\ntype eq\nmatch_string a", "1: warning: there is a multiline parser `Java` already"),
            ("name a\ntype eq\nmatch_string a\nnegat on", "4: warning: parser has no option `negat`"),
        ] {
            let mut diagnostics = Diagnostics::default();
            MultilineParsers::default().add(&Section::from_lines("parser", lines), &mut diagnostics);
            assert!(diagnostics.to_string().contains(message), "{diagnostics}");
        }
    }
}
