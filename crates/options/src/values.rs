//! The value types that many options share.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::{Node, Occurrence, OptionValue};

/// A value that counts as absent if it is empty, as a variable that isn't set leaves it.
#[derive(Clone)]
pub struct Filled<T>(pub Option<T>);

impl<T: OptionValue> OptionValue for Filled<T> {
    fn kind() -> String {
        T::kind()
    }

    fn parse(text: &str) -> Result<Self, String> {
        Some(text).filter(|text| !text.trim().is_empty()).map(T::parse).transpose().map(Filled)
    }
}

impl OptionValue for String {
    fn kind() -> String {
        "text".into()
    }

    fn parse(text: &str) -> Result<String, String> {
        Ok(text.to_owned())
    }
}

impl OptionValue for PathBuf {
    fn kind() -> String {
        "path".into()
    }

    fn parse(text: &str) -> Result<PathBuf, String> {
        if text.is_empty() { Err("the path is empty".into()) } else { Ok(text.into()) }
    }
}

impl OptionValue for bool {
    fn kind() -> String {
        "boolean".into()
    }

    fn parse(text: &str) -> Result<bool, String> {
        match text.to_ascii_lowercase().as_str() {
            "true" | "on" | "yes" => Ok(true),
            "false" | "off" | "no" => Ok(false),
            _ => Err(format!("`{text}` is not one of on, off, true, false, yes, no")),
        }
    }
}

/// Splits `1.5MB` into `1.5` and `MB`; the number is made of digits, a sign and the `extra` characters.
fn split_number<'a>(text: &'a str, extra: &str) -> (&'a str, &'a str) {
    let text = text.trim();
    let in_number = |(at, c): &(usize, char)| c.is_ascii_digit() || extra.contains(*c) || *at == 0 && "+-".contains(*c);
    let (number, rest) = text.split_at(text.char_indices().take_while(in_number).count());
    (number, rest.trim_start())
}

/// Fluent Bit reads the number at the start and ignores the rest, and configs with `5s` for `5` rely on it.
macro_rules! number_values {
    ($kind:literal, $extra:literal, $expected:expr, $($type:ty),+) => {$(
        impl OptionValue for $type {
            fn kind() -> String {
                $kind.into()
            }

            fn parse(text: &str) -> Result<$type, String> {
                let expected = || $expected(<$type>::MIN, <$type>::MAX);
                split_number(text, $extra).0.parse().map_err(|_| format!("`{text}` is not {}", expected()))
            }

            fn caution(text: &str) -> Option<String> {
                let (number, rest) = split_number(text, $extra);
                (!rest.is_empty()).then(|| format!("`{text}` is read as {number}"))
            }
        }
    )+};
}

number_values!("integer", "", |min, max| format!("a whole number from {min} to {max}"), u16, u32, u64, usize, i32, i64);
number_values!("number", ".", |_, _| "a number", f64);

/// The number in `text` times the factor of its unit.
fn with_unit(text: &str, factor: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let (number, unit) = split_number(text, ".");
    Some(number.parse::<f64>().ok().filter(|number| *number >= 0.0)? * factor(&unit.to_ascii_lowercase())?)
}

/// A number of bytes. As in Fluent Bit, `k`, `M` and `G` are powers of 1000, and `false` is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub usize);

impl OptionValue for Size {
    fn kind() -> String {
        "size".into()
    }

    fn parse(text: &str) -> Result<Size, String> {
        let bytes = with_unit(text, |unit| match unit.trim_end_matches('b') {
            "" => Some(1.0),
            "k" => Some(1e3),
            "m" => Some(1e6),
            "g" => Some(1e9),
            "ki" => Some(1024.0),
            "mi" => Some(1024f64.powi(2)),
            "gi" => Some(1024f64.powi(3)),
            _ => None,
        });
        let bytes = bytes.or(text.eq_ignore_ascii_case("false").then_some(0.0));
        bytes
            .map(|bytes| Size(bytes as usize))
            .ok_or_else(|| format!("`{text}` is not a size such as 512, 64k or 1.5MB"))
    }
}

/// Seconds, unless a unit follows. Capped at a century, so that adding one to a clock reading never overflows.
impl OptionValue for Duration {
    fn kind() -> String {
        "duration".into()
    }

    fn parse(text: &str) -> Result<Duration, String> {
        const CENTURY: f64 = 100.0 * 365.25 * 86400.0;
        let seconds = with_unit(text, |unit| match unit {
            "ms" => Some(1e-3),
            "" | "s" | "sec" => Some(1.0),
            "m" => Some(60.0),
            "h" => Some(3600.0),
            "d" => Some(86400.0),
            _ => None,
        });
        let seconds = seconds.ok_or_else(|| format!("`{text}` is not a duration such as 5, 0.5s, 10m, 2h or 1d"))?;
        Ok(Duration::from_secs_f64(seconds.min(CENTURY)))
    }
}

/// Items with commas between them, or a YAML list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct List(pub Vec<String>);

impl OptionValue for List {
    fn kind() -> String {
        "comma-separated list".into()
    }

    fn parse(text: &str) -> Result<List, String> {
        Ok(List(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()))
    }

    fn read(found: Occurrence<'_>) -> Result<List, String> {
        let texts: Option<Vec<_>> = found.node.items().iter().map(Node::as_text).collect();
        List::parse(&texts.ok_or("its items must be plain values")?.join(","))
    }
}

/// Words with blanks between them. Double quotes let a word hold blanks, and `\"` a quote.
#[derive(Clone, Debug)]
pub struct Words(pub String);

impl Words {
    pub fn all(&self) -> Vec<String> {
        self.first(usize::MAX).0
    }

    /// At most `count` words, and the rest of the text as it was written.
    pub fn first(&self, count: usize) -> (Vec<String>, &str) {
        let (mut words, mut rest) = (Vec::new(), self.0.trim_start());
        while words.len() < count && !rest.is_empty() {
            let (word, after) = match rest.strip_prefix('"') {
                Some(quoted) => {
                    let close = quoted.match_indices('"').find(|(at, _)| !quoted[..*at].ends_with('\\'));
                    let (word, after) = close.map_or((quoted, ""), |(at, _)| (&quoted[..at], &quoted[at + 1..]));
                    (word.replace("\\\"", "\""), after)
                }
                None => {
                    let (word, after) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
                    (word.to_owned(), after)
                }
            };
            words.push(word);
            rest = after.trim_start();
        }
        (words, rest)
    }
}

impl OptionValue for Words {
    fn kind() -> String {
        "words".into()
    }

    fn parse(text: &str) -> Result<Words, String> {
        Ok(Words(text.to_owned()))
    }
}

/// Text that no log or error may show.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("******")
    }
}

impl OptionValue for Secret {
    fn kind() -> String {
        "secret".into()
    }

    fn parse(text: &str) -> Result<Secret, String> {
        Ok(Secret(text.to_owned()))
    }
}

/// A part of the tree, for an option with a structure of its own.
impl OptionValue for Node {
    fn kind() -> String {
        "YAML".into()
    }

    fn parse(_: &str) -> Result<Node, String> {
        Err("it takes a list or a map".into())
    }

    fn read(found: Occurrence<'_>) -> Result<Node, String> {
        Ok(found.node.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_durations_take_units() {
        for (text, bytes) in [("512", 512), ("64k", 64_000), ("1.5 MB", 1_500_000), ("2MiB", 2 << 20), ("False", 0)] {
            assert_eq!(Size::parse(text), Ok(Size(bytes)));
        }
        for (text, millis) in [("5", 5000), ("0.2", 200), ("250ms", 250), ("1H", 3_600_000)] {
            assert_eq!(Duration::parse(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["", "k", "-1", "5 apples"] {
            assert!(Size::parse(text).is_err() && Duration::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn text_after_a_number_is_read_past_with_a_caution() {
        assert_eq!((u32::parse("10s"), u32::caution("10s")), (Ok(10), Some("`10s` is read as 10".into())));
        assert_eq!((i64::parse("-3"), i64::caution("-3")), (Ok(-3), None));
    }

    #[test]
    fn quotes_group_words() {
        let words = Words(r#"a  "b \"c\"" "" d "e"#.into());
        assert_eq!(words.all(), ["a", r#"b "c""#, "", "d", "e"]);
        assert_eq!(words.first(1), (vec!["a".into()], r#""b \"c\"" "" d "e"#));
    }
}
