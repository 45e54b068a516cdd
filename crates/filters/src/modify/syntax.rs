//! The values of `modify`'s options.

use skidway_options::{OptionValue, choice};
use skidway_regex::Regex;
use skidway_select::{Accessor, Condition, Test};

use crate::constant::Constant;
use crate::pattern;

/// Unlike in other filters' words, single quotes group as double ones do, and `\\` between them is one backslash.
fn words(text: &str) -> Result<Vec<String>, String> {
    let (mut words, mut rest) = (Vec::new(), text.trim_ascii_start());
    while let Some(first) = rest.chars().next() {
        let (word, after) = if first == '"' || first == '\'' {
            quoted(&rest[1..], first).ok_or_else(|| format!("a closing {first} is missing"))?
        } else {
            let (word, after) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
            (word.to_owned(), after)
        };
        words.push(word);
        rest = after.trim_ascii_start();
    }
    Ok(words)
}

/// The word up to the closing quote, and the text after that.
fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let (mut word, mut chars) = (String::new(), text.chars());
    loop {
        match chars.next()? {
            '\\' if chars.as_str().starts_with([quote, '\\']) => word.extend(chars.next()),
            end if end == quote => return Some((word, chars.as_str())),
            other => word.push(other),
        }
    }
}

fn exactly<const N: usize>(words: Vec<String>) -> Result<[String; N], String> {
    words.try_into().map_err(|words: Vec<_>| {
        let hint = if words.len() > N { "; put quotes around a word that holds spaces" } else { "" };
        format!("it takes {N} {}, not {}{hint}", if N == 1 { "word" } else { "words" }, words.len())
    })
}

fn one_word(text: &str) -> Result<String, String> {
    exactly(words(text)?).map(|[word]| word)
}

pub struct Pair(pub Constant, pub Constant);

impl OptionValue for Pair {
    fn kind() -> String {
        "two words".into()
    }

    fn parse(text: &str) -> Result<Pair, String> {
        exactly(words(text)?).map(|[first, second]| Pair(Constant::new(first), Constant::new(second)))
    }
}

pub struct Key(pub String);

impl OptionValue for Key {
    fn kind() -> String {
        "KEY".into()
    }

    fn parse(text: &str) -> Result<Key, String> {
        one_word(text).map(Key)
    }

    fn caution(text: &str) -> Option<String> {
        (text.starts_with('$') && text.contains('['))
            .then(|| format!("`{text}` is read as one top-level key; rules don't reach nested keys"))
    }
}

pub struct Prefix(pub String);

impl OptionValue for Prefix {
    fn kind() -> String {
        "PREFIX".into()
    }

    fn parse(text: &str) -> Result<Prefix, String> {
        one_word(text).map(Prefix)
    }

    fn caution(text: &str) -> Option<String> {
        text.contains('*').then(|| format!("the `*` in `{text}` stands for itself; write only the start of the keys"))
    }
}

pub struct KeyRegex(pub Regex);

impl OptionValue for KeyRegex {
    fn kind() -> String {
        "REGEX".into()
    }

    fn parse(text: &str) -> Result<KeyRegex, String> {
        pattern(&one_word(text)?).map(KeyRegex)
    }
}

choice! {
    enum Kind {
        Exists = "key_exists",
        DoesNotExist = "key_does_not_exist",
        SomeKey = "a_key_matches",
        NoKey = "no_key_matches",
        Equals = "key_value_equals",
        DoesNotEqual = "key_value_does_not_equal",
        Matches = "key_value_matches",
        DoesNotMatch = "key_value_does_not_match",
        AllValues = "matching_keys_have_matching_values",
        NotAllValues = "matching_keys_do_not_have_matching_values",
    }
}

pub struct Requirement(pub Condition);

impl OptionValue for Requirement {
    fn kind() -> String {
        "CONDITION and its words".into()
    }

    fn parse(text: &str) -> Result<Requirement, String> {
        let mut words = words(text)?;
        let kind = Kind::parse(words.first().map_or("", String::as_str))?;
        if matches!(kind, Kind::Exists | Kind::DoesNotExist | Kind::SomeKey | Kind::NoKey) {
            let [_, subject] = exactly(words)?;
            return kind.lower(&subject, "").map(Requirement);
        }
        // A variable that is empty leaves no word to compare with.
        if words.len() == 2 {
            words.push(String::new());
        }
        let [_, subject, operand] = exactly(words)?;
        kind.lower(&subject, &operand).map(Requirement)
    }
}

impl Kind {
    fn lower(self, subject: &str, operand: &str) -> Result<Condition, String> {
        let field = |test| Accessor::parse(subject).map(|field| Condition::field(field, test));
        let some_key = |test| pattern(subject).map(|keys| Condition::SomeKey(keys, test));
        let matches = || pattern(operand).map(Test::WordMatches);
        match self {
            Kind::Exists => field(Test::Any),
            Kind::DoesNotExist => field(Test::Any).map(Condition::negated),
            Kind::SomeKey => some_key(Test::Any),
            Kind::NoKey => some_key(Test::Any).map(Condition::negated),
            Kind::Equals => field(Test::IsString(operand.into())),
            Kind::DoesNotEqual => field(Test::IsString(operand.into()).negated()),
            Kind::Matches => field(matches()?),
            Kind::DoesNotMatch => field(matches()?.negated()),
            Kind::AllValues => some_key(matches()?.negated()).map(Condition::negated),
            Kind::NotAllValues => some_key(matches()?.negated()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_count_only_at_the_start_of_a_word() {
        let found = words(r#" $a['b']  'it\'s "x"' "\\\d" "" "#).unwrap();
        assert_eq!(found, ["$a['b']", r#"it's "x""#, r"\\d", ""]);
    }
}
