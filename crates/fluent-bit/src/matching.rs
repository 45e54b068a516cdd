//! `match` and `match_regex`.

use skidway_engine::TagMatcher;
use skidway_options::OptionValue;
use skidway_plugin::{Level, Log};
use skidway_regex::Regex;
use skidway_select::wildcard::fits;

pub(crate) struct TagRegex(Regex);

impl OptionValue for TagRegex {
    fn kind() -> String {
        "regular expression".into()
    }

    fn parse(text: &str) -> Result<TagRegex, String> {
        Regex::from_config(text).map(TagRegex).map_err(|error| error.to_string())
    }
}

/// Takes the tags that fit either one.
pub(crate) fn matcher(pattern: Option<String>, regex: Option<TagRegex>, log: Log) -> TagMatcher {
    Box::new(move |tag| {
        pattern.as_deref().is_some_and(|pattern| fits(pattern, tag))
            || regex.as_ref().is_some_and(|TagRegex(regex)| {
                regex.is_match_at_start(tag.as_bytes()).unwrap_or_else(|error| {
                    log.sparingly(Level::Error, format_args!("a tag is taken as not matching: {error}"));
                    false
                })
            })
    })
}

/// Whether a filter or output with this `match` and `match_regex` takes the tag. A faulty expression takes any.
pub fn takes_tag(pattern: Option<&str>, regex: Option<&str>, tag: &str) -> bool {
    let Ok(regex) = regex.map(TagRegex::parse).transpose() else { return true };
    matcher(pattern.map(str::to_owned), regex, Log::new("match", Level::Off))(tag)
}
