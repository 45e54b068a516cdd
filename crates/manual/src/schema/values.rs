//! The schema of an option's value.

use serde_json::{Value, json};
use skidway_options::OptionSpec;

/// Text that is known only once its variables are filled in, or that is empty and so unset.
pub const DEFERRED: &str = r"\$\{|^\s*$";
/// YAML 1.1 reads all of these as booleans.
const BOOLEANS: [&str; 6] = ["true", "false", "on", "off", "yes", "no"];
const NUMBER: &str = r"^\s*[+-]?\.?[0-9]";

pub fn value(option: &OptionSpec) -> Value {
    let kind = (option.kind)();
    let mut schema = match kind.as_str() {
        "YAML" => json!({}),
        "comma-separated list" | "path or name" => one_or_many(scalar(option, &kind)),
        _ if option.repeats => one_or_many(scalar(option, &kind)),
        _ => scalar(option, &kind),
    };
    schema["description"] = option.help().into();
    if let Some(default) = option.default {
        schema["default"] = default.into();
    }
    schema
}

fn one_or_many(mut item: Value) -> Value {
    item["items"] = item.clone();
    item["type"].as_array_mut().expect("a scalar lists its types").push("array".into());
    item
}

fn scalar(option: &OptionSpec, kind: &str) -> Value {
    let (mut words, is_number) = match (kind, kind.strip_prefix("one of ")) {
        (_, Some(choices)) => (choices.split(", ").collect(), false),
        ("boolean", _) => (Vec::new(), false),
        ("integer" | "number" | "size" | "duration", _) => (Vec::new(), true),
        _ => return json!({ "type": ["string", "number", "boolean", "null"] }),
    };
    // An option that takes any word warns of those that it doesn't list.
    let takes = |word: &str| (option.check)(word).is_ok() && (option.check)("?").is_err();
    let unlisted: Vec<_> = BOOLEANS.into_iter().filter(|word| takes(word) && !words.contains(word)).collect();
    words.extend(unlisted);

    let mut types = vec!["string", "null"];
    types.extend((is_number || words.iter().any(|word| word.parse::<f64>().is_ok())).then_some("number"));
    types.extend(words.iter().any(|word| BOOLEANS.contains(word)).then_some("boolean"));
    let mut patterns: Vec<_> = words.iter().map(|word| format!(r"^\s*{}\s*$", any_case(word))).collect();
    patterns.extend(is_number.then_some(NUMBER).into_iter().chain([DEFERRED]).map(str::to_owned));
    let mut schema = json!({ "type": types, "pattern": patterns.join("|") });
    if !is_number {
        // An editor shows this in place of the pattern.
        schema["patternErrorMessage"] = format!("Expected one of {}.", words.join(", ")).into();
        schema["examples"] = words.into();
    }
    schema
}

/// A pattern for the text in any letter case, for which JSON Schema has no flag.
pub fn any_case(text: &str) -> String {
    let pattern = |letter: char| match letter {
        _ if letter.is_ascii_alphabetic() => {
            format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase())
        }
        _ if r"^$\.*+?()[]{}|".contains(letter) => format!(r"\{letter}"),
        _ => letter.into(),
    };
    text.chars().map(pattern).collect()
}
