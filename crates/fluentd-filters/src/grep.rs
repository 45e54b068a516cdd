use std::collections::HashSet;

use skidway_fluentd_base::{Nested, RecordKey, Regexp, write_to_s};
use skidway_options::{Located, OptionValue, Options, Place, Reported, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Verdict};
use skidway_regex::Regex;
use skidway_select::{Condition, Context, Test};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "grep",
    help: "Keeps or drops records by their fields. A value that is no string counts as its text, and a missing one \
           as empty.",
    options: &[GrepOptions::TABLE],
    build,
};

options! {
    struct GrepOptions {
        /// A record is kept only if it matches all of these.
        "<regexp>" => regexps: Vec<Nested<Rule>>,
        /// A record is dropped if it matches any of these.
        "<exclude>" => excludes: Vec<Nested<Rule>>,
        /// Rules that must all match, to keep or to drop a record. Several `<and>` count as one.
        "<and>" => all: Vec<Nested<Block>>,
        /// Rules of which one must match, to keep or to drop a record. Several `<or>` count as one.
        "<or>" => any: Vec<Nested<Block>>,
        /// `regexp1` and so on: the old form of `<regexp>`.
        "regexp*" => old_regexps: Vec<Located<Rule>>,
        /// `exclude1` and so on: the old form of `<exclude>`.
        "exclude*" => old_excludes: Vec<Located<Rule>>,
    }
}

options! {
    struct Block {
        /// A rule for keeping records.
        "<regexp>" => regexps: Vec<Nested<Rule>>,
        /// A rule for dropping records.
        "<exclude>" => excludes: Vec<Nested<Rule>>,
    }
}

options! {
    struct Rule {
        /// The field to look at.
        "key" => key: RecordKey,
        /// What to look for in it.
        "pattern" => pattern: Regexp,
    }
}

impl OptionValue for Rule {
    fn kind() -> String {
        "key and pattern".into()
    }

    fn parse(text: &str) -> Result<Rule, String> {
        let (key, pattern) = text.split_once(' ').ok_or("it takes a key, a space and a regular expression")?;
        Ok(Rule { key: RecordKey::parse(key)?, pattern: Regexp(Regex::new(pattern).map_err(|why| why.to_string())?) })
    }
}

impl Rule {
    fn condition(&self) -> Condition {
        let Rule { key: RecordKey(field), pattern: Regexp(regex) } = self;
        let (test, if_missing) = (Test::TextMatches(regex.clone(), write_to_s), regex.is_match(b"").unwrap_or(false));
        Condition::Field { context: Context::Body, field: field.clone(), test, if_missing }
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let GrepOptions { regexps, excludes, all, any, old_regexps, old_excludes } = build.options()?;
    if let Some(mixed) = all.iter().chain(&any).find(|block| !block.regexps.is_empty() && !block.excludes.is_empty()) {
        let message = format!("{} holds either <regexp> or <exclude>, and not both", mixed.section.name);
        return Err(build.error(&mixed.section.place, message));
    }
    let keep_all = conditions(build, &old_regexps, regexps.iter().chain(all.iter().flat_map(|block| &block.regexps)));
    let keep_any = conditions(build, &[], any.iter().flat_map(|block| &block.regexps));
    let drop_all = conditions(build, &[], all.iter().flat_map(|block| &block.excludes));
    let drop_any =
        conditions(build, &old_excludes, excludes.iter().chain(any.iter().flat_map(|block| &block.excludes)));
    let (mut parts, keep_any, drop_all) = (keep_all?, keep_any?, drop_all?);
    parts.extend((!keep_any.is_empty()).then_some(Condition::Any(keep_any)));
    parts.extend((!drop_all.is_empty()).then(|| Condition::All(drop_all).negated()));
    parts.extend(drop_any?.into_iter().map(Condition::negated));
    Ok(Box::new(Grep(Condition::All(parts))))
}

/// As in Fluentd, rules that are joined in one way must have different keys.
fn conditions<'a>(
    build: &mut Build<'_>,
    old: &'a [Located<Rule>],
    sections: impl Iterator<Item = &'a Nested<Rule>>,
) -> Result<Vec<Condition>, Reported> {
    let old = old.iter().map(|rule| (&rule.value, &rule.place));
    let rules = old.chain(sections.map(|rule| (&rule.value, rule.section.place_of("key"))));
    let mut keys = HashSet::new();
    let lower = |(rule, place): (&Rule, &Place)| match keys.insert(rule.key.0.to_string()) {
        true => Ok(rule.condition()),
        false => Err(build.error(place, format!("duplicate key `{}`; join its patterns with `|`", rule.key.0.key()))),
    };
    rules.map(lower).collect()
}

#[derive(Clone)]
struct Grep(Condition);

impl Filter for Grep {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        batch.edit(|store, record| match self.0.evaluate(store, None, record) {
            Ok(true) => Verdict::Keep,
            Ok(false) => Verdict::Drop,
            Err(error) => Verdict::Reject(error.to_string()),
        });
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}
