//! The multiline parsers that need no definition.

use skidway_regex::Regex;

use crate::parser::{Ending, Format, Joining, MultilineParser, Test};
use crate::rules::{RuleSpec, Rules};

pub const NAMES: [&str; 6] = ["docker", "cri", "go", "java", "python", "ruby"];

/// The states in which a rule applies, its pattern, and the state that it leads to.
pub type RuleText = (&'static str, &'static str, &'static str);

/// A panic, then for each goroutine a blank line, a header, and pairs of a call and its place.
pub const GO: &[RuleText] = &[
    ("start_state", r"(?<![[:word:]])panic:\x20", "message"),
    ("start_state", r"http:\x20panic\x20serving", "header"),
    ("message, gap, call", r"^(?![^\n])", "header"),
    ("message", r"^\[signal\x20", "gap"),
    ("header", r"^goroutine [0-9]++ \[[^\]]++\]:$", "call"),
    ("call", r"^(?:created by |(?:[^.:\s]++\.)*?[^().:\s]++\()", "place"),
    ("place", r"^[\t-\r ]", "call"),
];

/// A line that names an exception, then frames and causes. JavaScript and .NET write much the same.
pub const JAVA: &[RuleText] = &[
    ("start_state", r"(?<=[^\n])(?:E(?:rror|xception)|Throwable|V8 errors stack trace)[\n\r:]", "message"),
    ("message", r"^[ \t]*+nested exception is:", "start_state"),
    ("message", r"^\r*+$", "message"),
    (
        "message, frames",
        r"^(?:[ \t]++(?:at |eval at |-{3} End of inner exception stack trace -{3}$)|-{3} End of stack trace from previous location where exception was thrown -{3}$)",
        "frames",
    ),
    ("message, frames", r"^[ \t]*+(?:Suppressed:|Caused by:)", "message"),
    ("message, frames", r"^[ \t]*.{3} [0-9]++ (?:common frames omitted|more)", "frames"),
];

/// A heading, pairs of a place and its source line, and the exception.
pub const PYTHON: &[RuleText] = &[
    ("start_state", r"^Traceback [(]most recent call last[)]:$", "place"),
    ("place", r"^[ \t]++File\x20", "source"),
    ("source", r"\A[ \t]*+(?!\z)", "place"),
    ("place", r"^[^().:\s]++(?:\.[^().:\s]++)*+:", "start_state"),
];

/// The place that raised, then its callers.
const RUBY: &[RuleText] =
    &[("start_state", r"(?<=[^\n]):[0-9]++:in\s", "callers"), ("callers", r"^\s++from\s++.*?:[0-9]++:in\s", "callers")];

pub fn builtin(name: &str) -> Option<MultilineParser> {
    Some(match name.to_ascii_lowercase().as_str() {
        "docker" => container(Format::Docker, Test::EndsWith, "\n", None),
        "cri" => container(Format::Cri, Test::Equals, "F", Some("_p")),
        "go" => language(GO),
        "java" => language(JAVA),
        "python" => language(PYTHON),
        "ruby" => language(RUBY),
        _ => return None,
    })
}

fn container(format: Format, test: Test, text: &str, key_pattern: Option<&str>) -> MultilineParser {
    MultilineParser {
        format: Some(format),
        key_content: Some("log".into()),
        key_group: Some("stream".into()),
        key_pattern: key_pattern.map(Into::into),
        ..MultilineParser::new(Joining::Until(Ending { test, text: text.into(), negate: false }))
    }
}

fn language(rules: &[RuleText]) -> MultilineParser {
    let specs = rules.iter().map(|&(from, pattern, to)| {
        let regex = Regex::new(pattern).expect("the built-in patterns are valid");
        RuleSpec { from, regex, to: Some(to) }
    });
    let rules = Rules::new(&specs.collect::<Vec<_>>()).expect("the built-in states are complete");
    MultilineParser::new(Joining::Rules(rules.into()))
}
