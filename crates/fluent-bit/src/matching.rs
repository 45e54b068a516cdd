//! `match` and `match_regex`.

use skidway_engine::TagMatcher;
use skidway_options::OptionValue;
use skidway_plugin::{Level, Log};
use skidway_regex::Regex;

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

/// `*` stands for any text, dots included. Taking the first place for each piece is enough, so nothing is retried.
pub(crate) fn fits(pattern: &str, tag: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == tag };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = tag.strip_prefix(first).and_then(|tag| tag.strip_suffix(last));
    between.and_then(|tag| middle.split('*').try_fold(tag, |tag, piece| Some(tag.split_once(piece)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, tag) in [("*", ""), ("a.*", "a.b.c"), ("*.b.*", "a.b.c"), ("a**c", "ac"), ("*a*ab", "aab")] {
            assert!(fits(pattern, tag), "{pattern} {tag}");
        }
        for (pattern, tag) in [("a", "A"), ("a", "ab"), ("a.*", "a"), ("a*a", "a"), ("*b*a*", "ab"), ("a?", "ab")] {
            assert!(!fits(pattern, tag), "{pattern} {tag}");
        }
    }

    #[test]
    fn many_stars_do_not_backtrack() {
        assert!(!fits(&format!("{}b*", "*a".repeat(200)), &"a".repeat(10_000)));
    }
}
