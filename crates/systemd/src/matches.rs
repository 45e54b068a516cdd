//! Which entries are read.

use std::io;

use skidway_options::OptionValue;

use crate::journal::Journal;

/// `FIELD=value`
#[derive(Clone, Debug)]
pub struct Match(String);

impl OptionValue for Match {
    fn kind() -> String {
        "FIELD=value".into()
    }

    /// libsystemd's rule, so that a dry run finds the fault.
    fn parse(text: &str) -> Result<Match, String> {
        let name = text.split_once('=').map_or("", |(name, _)| name);
        let is_plain = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        if name.is_empty() || !is_plain || name.starts_with("__") {
            return Err(format!("`{text}` is not FIELD=value, with a name of capitals, digits and `_`"));
        }
        Ok(Match(text.to_owned()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Matches {
    /// A term holds if each field that it names has one of the values that it gives.
    pub terms: Vec<Vec<Match>>,
    /// Whether all terms must hold, and not just one.
    pub needs_all: bool,
}

impl Matches {
    pub fn apply(&self, journal: &mut Journal) -> io::Result<()> {
        self.terms.iter().try_for_each(|term| {
            term.iter().try_for_each(|Match(text)| journal.add_match(text))?;
            if self.needs_all { journal.add_and() } else { journal.add_or() }
        })
    }
}

/// Fluentd's: a JSON array with an object for each term, whose values may be arrays.
impl OptionValue for Matches {
    fn kind() -> String {
        "array of hashes".into()
    }

    fn parse(text: &str) -> Result<Matches, String> {
        let objects: Vec<serde_json::Map<_, _>> = serde_json::from_str(if text.is_empty() { "[]" } else { text })
            .map_err(|why| format!(r#"it is not JSON such as [{{"_SYSTEMD_UNIT": "ssh.service"}}]: {why}"#))?;
        let term = |object: &serde_json::Map<String, serde_json::Value>| {
            let pairs = object.iter().flat_map(|(name, values)| {
                let values = values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice).iter();
                values.map(move |value| {
                    (name.to_uppercase(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
                })
            });
            pairs.map(|(name, value)| Match::parse(&format!("{name}={value}"))).collect()
        };
        Ok(Matches { terms: objects.iter().map(term).collect::<Result<_, _>>()?, needs_all: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fluentds_hashes_are_terms() {
        let Matches { terms, .. } = Matches::parse(r#"[{"_pid": 7, "UNIT": ["a", "b"]}, {"X": "y=z"}]"#).unwrap();
        assert_eq!(format!("{terms:?}"), r#"[[Match("_PID=7"), Match("UNIT=a"), Match("UNIT=b")], [Match("X=y=z")]]"#);
    }

    #[test]
    fn what_libsystemd_would_refuse_is_refused() {
        for text in ["UNIT", "=a", "unit=a", "__CURSOR=a", "A B=c"] {
            assert!(Match::parse(text).is_err(), "{text}");
        }
    }
}
