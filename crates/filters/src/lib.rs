//! The filters and processors that need no engine of their own, such as a parser or an interpreter.

mod checklist;
mod constant;
mod content_modifier;
mod expect;
mod grep;
mod key_pattern;
mod modify;
mod nest;
mod opentelemetry_envelope;
mod record_modifier;
mod rewrite_tag;
mod stdout;
mod sysinfo;
mod throttle;
mod type_converter;

use skidway_options::Located;
use skidway_plugin::FilterPlugin;
use skidway_record::Verdict;
use skidway_regex::{MatchError, Regex};

pub const FILTERS: &[FilterPlugin] = &[
    checklist::PLUGIN,
    expect::PLUGIN,
    grep::PLUGIN,
    modify::PLUGIN,
    nest::PLUGIN,
    record_modifier::PLUGIN,
    rewrite_tag::PLUGIN,
    stdout::PLUGIN,
    sysinfo::PLUGIN,
    throttle::PLUGIN,
    type_converter::PLUGIN,
];

pub const PROCESSORS: &[FilterPlugin] = &[content_modifier::PLUGIN, opentelemetry_envelope::PLUGIN];

/// A regular expression that is one word of a rule.
fn pattern(text: &str) -> Result<Regex, String> {
    if text.is_empty() {
        return Err("the regular expression is empty".into());
    }
    Regex::from_config(text).map_err(|error| error.to_string())
}

/// A search that was given up says nothing about its record, which is therefore set aside.
fn or_reject(verdict: Result<Verdict, MatchError>) -> Verdict {
    verdict.unwrap_or_else(|error| Verdict::Reject(error.to_string()))
}

/// The rules of one option, each made into what the rules of several options have in common.
fn lowered<T, R>(rules: Vec<Located<T>>, lower: impl Fn(T) -> R) -> Vec<Located<R>> {
    rules.into_iter().map(|Located { value, place, order }| Located { value: lower(value), place, order }).collect()
}

/// The rules of several options, in the order in which they were written.
fn as_written<R>(options: impl IntoIterator<Item = Vec<Located<R>>>) -> Vec<Located<R>> {
    let mut rules: Vec<_> = options.into_iter().flatten().collect();
    rules.sort_by_key(|rule| rule.order);
    rules
}

#[cfg(test)]
mod testing {
    use skidway_plugin::FilterPlugin;
    use skidway_plugin::testing::{apply, bodies, build};

    /// A pattern, and a subject on which it backtracks without end.
    pub const RUNAWAY: (&str, &str) =
        (r"^(a|aa)+\1$", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!");

    /// What the filter, set up by `key value` lines, leaves of these records.
    pub fn run(plugin: &FilterPlugin, lines: &str, records: &[&str]) -> Vec<String> {
        bodies(&apply(&mut *build(plugin, lines).unwrap(), records))
    }

    /// The diagnostics of a config that must be refused.
    pub fn refusal(plugin: &FilterPlugin, lines: &str) -> String {
        build(plugin, lines).err().expect("the config is refused")
    }
}
