mod against_ruby;
mod generate;

use crate::syntax::{MAX_NESTING, Pool, Scope, parse};
use crate::{Embedded, evaluate_embedded};

fn refusal(code: &str) -> Option<String> {
    parse(code, Scope::Transformer, &mut Pool::default()).err()
}

#[test]
fn what_ruby_might_read_otherwise_is_not_native() {
    for code in [
        "tag.size -1",
        "tag.split [0]",
        "tag.size /2",
        "tag.start_with? 'a'",
        "tag_parts.map { _1 }",
        "tag_parts.map { |tag| tag }",
        "tag_parts.map { |part| tag_parts.pop }",
        "/(?<name>a)/ =~ tag",
        "1 if /a/",
        "1 if 1..2",
        "-2 ** 2",
        "010",
        "1 == 1 == true",
        "rand",
        "tag = 1",
        "\"#@a\"",
        "tag.crypt('ab')",
    ] {
        assert!(refusal(code).is_some(), "{code}");
    }
}

#[test]
fn nesting_is_limited() {
    let shapes = [("(", "1", ")"), ("[", "1", "]"), ("!", "1", ""), ("", "1", " + 1"), ("", "1", ".abs")];
    let more = [("\"#{", "1", "}\""), ("a = ", "1", ""), ("1 ? 1 : ", "1", ""), ("", "1", " if 1"), ("- ", "1", "")];
    for (before, middle, after) in shapes.into_iter().chain(more) {
        let nested = |depth| format!("{}{middle}{}", before.repeat(depth), after.repeat(depth));
        assert!(matches!(evaluate_embedded(&nested(MAX_NESTING / 4)), Ok(Embedded::Text(_))), "{}", nested(2));
        assert!(refusal(&nested(100_000)).is_some_and(|what| what.contains("nesting")), "{}", nested(2));
    }
}

#[test]
fn embedded_code_gives_text_or_unsets_the_option() {
    assert_eq!(evaluate_embedded("ENV['SKIDWAY_UNSET'] || use_default"), Ok(Embedded::Default));
    assert_eq!(evaluate_embedded("(use_nil rescue 1)"), Ok(Embedded::Nil));
    assert_eq!(evaluate_embedded("File.join('a/', worker_id)"), Ok(Embedded::Text("a/0".into())));
    assert_eq!(evaluate_embedded("2 ** 64"), Ok(Embedded::Text("18446744073709551616".into())));
    let error = "`#{ENV.fetch('SKIDWAY_UNSET')}` failed: KeyError: key not found: \"SKIDWAY_UNSET\"";
    assert_eq!(evaluate_embedded("ENV.fetch('SKIDWAY_UNSET')"), Err(error.into()));
}
