//! Fluentd's value types. Text, numbers, paths, secrets and choices are those of `skidway_options`.

use std::time::Duration;

use skidway_options::OptionValue;
use skidway_record::{Store, Value, json};
use skidway_regex::{Flags, Regex};
use skidway_select::leading;

/// `true`, `yes` or no value at all. As in Fluentd, any other word is false.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bool(pub bool);

impl OptionValue for Bool {
    fn kind() -> String {
        "boolean".into()
    }

    fn parse(text: &str) -> Result<Bool, String> {
        Ok(Bool(matches!(text, "true" | "yes" | "") || text.starts_with('#')))
    }

    fn caution(text: &str) -> Option<String> {
        let is_known = Bool::parse(text) == Ok(Bool(true)) || matches!(text, "false" | "no");
        (!is_known).then(|| format!("`{text}` is read as false, as Fluentd does; write true or false"))
    }
}

/// Fluentd takes the digits before the first of these units that follows a digit, and ignores all else. The flag
/// tells whether that leaves out a part of the number.
fn scaled(text: &str, units: &[(char, f64)]) -> Option<(f64, bool)> {
    let with_unit = units.iter().find_map(|&(unit, factor)| {
        text.match_indices(unit).find_map(|(end, _)| {
            let start = text[..end].trim_end_matches(|c: char| c.is_ascii_digit()).len();
            Some((text[start..end].parse::<f64>().ok()? * factor, start > 0 || !matches!(&text[end + 1..], "" | "b")))
        })
    });
    with_unit.or_else(|| Some((leading::float(text.as_bytes())?, text.trim().parse::<f64>().is_err())))
}

/// A number of bytes; `k`, `m`, `g` and `t` are powers of 1024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub usize);

const SIZE_UNITS: [(char, f64); 4] =
    [('k', 1024.0), ('m', (1u64 << 20) as f64), ('g', (1u64 << 30) as f64), ('t', (1u64 << 40) as f64)];

impl OptionValue for Size {
    fn kind() -> String {
        "size".into()
    }

    fn parse(text: &str) -> Result<Size, String> {
        let bytes = scaled(&text.to_ascii_lowercase(), &SIZE_UNITS).filter(|(bytes, _)| *bytes >= 0.0);
        bytes.map(|(bytes, _)| Size(bytes as usize)).ok_or_else(|| format!("`{text}` is not a size such as 512 or 8m"))
    }

    fn caution(text: &str) -> Option<String> {
        let (bytes, is_partial) = scaled(&text.to_ascii_lowercase(), &SIZE_UNITS)?;
        is_partial.then(|| format!("`{text}` is read as {} bytes, as Fluentd does", bytes as usize))
    }
}

/// Fluentd's `time` type: seconds, unless `s`, `m`, `h` or `d` follows. Capped at a century.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seconds(pub Duration);

const TIME_UNITS: [(char, f64); 4] = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86400.0)];

impl OptionValue for Seconds {
    fn kind() -> String {
        "time".into()
    }

    fn parse(text: &str) -> Result<Seconds, String> {
        const CENTURY: f64 = 100.0 * 365.25 * 86400.0;
        match scaled(text, &TIME_UNITS) {
            Some((seconds, _)) if seconds >= 0.0 => Ok(Seconds(Duration::from_secs_f64(seconds.min(CENTURY)))),
            _ => Err(format!("`{text}` is not a time such as 0.5, 5s, 10m, 2h or 1d")),
        }
    }

    fn caution(text: &str) -> Option<String> {
        let (seconds, is_partial) = scaled(text, &TIME_UNITS)?;
        is_partial.then(|| format!("`{text}` is read as {seconds} seconds, as Fluentd does"))
    }
}

/// The keys and values of a JSON array or object. What is not a string stays JSON.
fn json_entries(text: &str) -> Result<Vec<(String, String)>, String> {
    let mut store = Store::default();
    let stored = store.add_text(text);
    let value = json::parse(&mut store, stored).map_err(|error| format!("it is not valid JSON: {error}"))?;
    let (Value::Array(fields) | Value::Map(fields)) = value else { return Err("it is no array or hash".into()) };
    let string = |text| String::from_utf8_lossy(store.text(text)).into_owned();
    let plain = |value: Value| value.as_str().map_or_else(|| json::to_string(&store, value), string);
    Ok(store.fields(fields).iter().map(|field| (string(field.key), plain(field.value))).collect())
}

/// As Ruby splits: empty items at the end don't count.
fn comma_separated(text: &str) -> impl Iterator<Item = &str> {
    let text = text.trim_end_matches(|c: char| c == ',' || c.is_whitespace());
    text.split(',').map(str::trim).filter(|_| !text.is_empty())
}

/// `a, b` or `["a", "b"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Array<T = String>(pub Vec<T>);

impl<T: OptionValue> OptionValue for Array<T> {
    fn kind() -> String {
        format!("array of {}", T::kind())
    }

    fn parse(text: &str) -> Result<Array<T>, String> {
        let items: Result<_, _> = match text.starts_with('[') {
            true => json_entries(text)?.iter().map(|(_, item)| T::parse(item)).collect(),
            false => comma_separated(text).map(T::parse).collect(),
        };
        items.map(Array)
    }
}

/// `a:1, b:2` or `{"a": 1, "b": 2}`, in the order of writing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hash<T = String>(pub Vec<(String, T)>);

impl<T: OptionValue> OptionValue for Hash<T> {
    fn kind() -> String {
        format!("hash of {}", T::kind())
    }

    fn parse(text: &str) -> Result<Hash<T>, String> {
        let pair = |item: &str| {
            let (key, value) = item.split_once(':').unwrap_or((item, ""));
            (key.to_owned(), value.to_owned())
        };
        let pairs = if text.starts_with('{') { json_entries(text)? } else { comma_separated(text).map(pair).collect() };
        pairs.into_iter().map(|(key, value)| Ok((key, T::parse(&value)?))).collect::<Result<_, _>>().map(Hash)
    }
}

/// A pattern, bare or as `/pattern/im`.
#[derive(Clone, Debug)]
pub struct Regexp(pub Regex);

impl OptionValue for Regexp {
    fn kind() -> String {
        "regular expression".into()
    }

    fn parse(text: &str) -> Result<Regexp, String> {
        let (pattern, letters) = match text.strip_prefix('/').map(|rest| rest.rsplit_once('/').unwrap_or(("", rest))) {
            Some((_, letters)) if letters.len() > 2 => return Err("it starts with `/`, so it must end with one".into()),
            Some(parts) => parts,
            None => (text, ""),
        };
        let flags = Flags { ignore_case: letters.contains('i'), dot_all: letters.contains('m'), extended: false };
        Regex::with_flags(pattern, flags).map(Regexp).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_times_are_read_as_fluentd_reads_them() {
        for (text, bytes, is_odd) in [("512", 512, false), ("8MB", 8 << 20, false), ("1.5k", 5 << 10, true)] {
            assert_eq!((Size::parse(text), Size::caution(text).is_some()), (Ok(Size(bytes)), is_odd), "{text}");
        }
        for (text, millis, is_odd) in [("0.5", 500, false), ("2h", 7_200_000, false), ("1ms", 60_000, true)] {
            let expected = (Ok(Seconds(Duration::from_millis(millis))), is_odd);
            assert_eq!((Seconds::parse(text), Seconds::caution(text).is_some()), expected, "{text}");
        }
        assert!(Size::parse("big").is_err() && Seconds::parse("-1").is_err());
    }

    #[test]
    fn arrays_and_hashes_have_two_spellings() {
        assert_eq!(Array::<String>::parse("a , 1,"), Array::parse(r#"["a", 1]"#));
        assert_eq!(Array::<String>::parse(""), Ok(Array(Vec::new())));
        assert_eq!(Hash::<String>::parse("a:1, b:c:d"), Hash::parse(r#"{"a":1,"b":"c:d"}"#));
    }

    #[test]
    fn a_pattern_takes_flags_after_its_slashes() {
        assert!(Regexp::parse("/^a/b$/i").unwrap().0.is_match(b"A/B").unwrap());
        assert!(Regexp::parse("/var/log").is_err());
    }
}
