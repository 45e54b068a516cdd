use std::fmt;

use skidway_options::OptionValue;
use skidway_record::{Fields, Store, Value};

/// The way to a value in a map: a bare key, or `$key['subkey'][0]`. A dot in a key is an ordinary character.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Accessor {
    key: Box<str>,
    steps: Box<[Step]>,
    /// Whether only the whole path counts, as in Fluentd.
    is_exact: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Key(Box<str>),
    Index(usize),
    /// The last item is 1.
    FromEnd(usize),
}

impl Accessor {
    /// A top-level key, whatever characters it holds.
    pub fn from_key(key: &str) -> Accessor {
        Accessor { key: key.into(), steps: Box::default(), is_exact: false }
    }

    /// A path that finds nothing unless every step can be taken.
    pub fn exact(key: &str, steps: Vec<Step>) -> Accessor {
        Accessor { key: key.into(), steps: steps.into(), is_exact: true }
    }

    /// What follows the top-level key.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Reads `key['subkey'][0]`, with or without a `$` before it.
    pub fn from_path(text: &str) -> Result<Accessor, String> {
        let path = text.strip_prefix('$').unwrap_or(text);
        let (key, brackets) = path.split_at(path.find('[').unwrap_or(path.len()));
        let read = match Accessor::with_brackets(key, brackets) {
            Ok(_) if key.is_empty() || key.contains('$') => Err("it must start with one key".into()),
            Ok((accessor, "")) => Ok(accessor),
            Ok((_, rest)) => Err(format!("`{rest}` can't follow the brackets")),
            Err(why) => Err(why),
        };
        read.map_err(|why| format!("`{text}` is not a record accessor such as $key['subkey'][0]: {why}"))
    }

    /// Reads the brackets at the start of `text`, and gives back what follows them.
    pub(crate) fn with_brackets<'a>(key: &str, mut text: &'a str) -> Result<(Accessor, &'a str), String> {
        let mut steps = Vec::new();
        while let Some(inside) = text.strip_prefix('[') {
            let (step, rest) = Step::read(inside.trim_start())?;
            text = rest.trim_start().strip_prefix(']').ok_or("a `]` is missing")?;
            steps.push(step);
        }
        Ok((Accessor { key: key.into(), steps: steps.into(), is_exact: false }, text))
    }

    /// The top-level key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether brackets follow the key.
    pub fn is_nested(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Of duplicate keys the last counts. As in Fluent Bit, a top-level value that nests nothing stands in for the
    /// whole path, so `$log['message']` also finds a `log` that was never parsed.
    #[inline]
    pub fn get(&self, store: &Store, map: Fields) -> Option<Value> {
        match store.get(map, self.key.as_bytes())? {
            top @ (Value::Map(_) | Value::Array(_)) => {
                self.steps.iter().try_fold(top, |value, step| step.take(store, value))
            }
            plain => (!self.is_exact || self.steps.is_empty()).then_some(plain),
        }
    }
}

impl Step {
    fn read(text: &str) -> Result<(Step, &str), String> {
        let Some(mut rest) = text.strip_prefix('\'') else {
            let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
            let index = digits.parse().map_err(|_| "brackets hold a key in single quotes, or a number from 0")?;
            return Ok((Step::Index(index), rest));
        };
        let mut key = String::new();
        loop {
            let (part, after) = rest.split_once('\'').ok_or("a closing `'` is missing")?;
            key.push_str(part);
            // A doubled quote stands for one.
            match after.strip_prefix('\'') {
                Some(more) => rest = more,
                None => return Ok((Step::Key(key.into()), after)),
            }
            key.push('\'');
        }
    }

    fn take(&self, store: &Store, from: Value) -> Option<Value> {
        self.find(store, from).map(|(fields, index)| store.fields(fields)[index].value)
    }

    /// The entries or items of `from`, and the position of the one that this step leads to.
    #[inline]
    pub fn find(&self, store: &Store, from: Value) -> Option<(Fields, usize)> {
        match (self, from) {
            (Step::Key(key), Value::Map(map)) => Some((map, store.position(map, key.as_bytes())?)),
            (Step::Index(index), Value::Array(items)) if *index < items.len() => Some((items, *index)),
            (Step::FromEnd(count @ 1..), Value::Array(items)) => Some((items, items.len().checked_sub(*count)?)),
            _ => None,
        }
    }
}

impl fmt::Display for Accessor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${}", self.key)?;
        self.steps.iter().try_for_each(|step| match step {
            Step::Key(key) => write!(f, "['{}']", key.replace('\'', "''")),
            Step::Index(index) => write!(f, "[{index}]"),
            Step::FromEnd(count) => write!(f, "[-{count}]"),
        })
    }
}

impl OptionValue for Accessor {
    fn kind() -> String {
        "key or record accessor".into()
    }

    fn parse(text: &str) -> Result<Accessor, String> {
        match text.chars().next() {
            None => Err("the key is empty".into()),
            Some('$') => Accessor::from_path(text),
            Some(_) => Ok(Accessor::from_key(text)),
        }
    }

    fn caution(text: &str) -> Option<String> {
        (text.contains("['") && !text.starts_with('$'))
            .then(|| format!("`{text}` is read as one key; a path starts with `$`"))
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::batch;
    use skidway_record::json;

    use super::*;

    fn get(accessor: &str, record: &str) -> Option<String> {
        let batch = batch(&[record]);
        let value = Accessor::parse(accessor).unwrap().get(&batch.store, batch.records[0].body)?;
        Some(json::to_string(&batch.store, value))
    }

    #[test]
    fn paths_walk_maps_and_arrays() {
        let record = r#"{"a":{"it's":[1,{"x.y z":2}],"s":"t"},"a.b":3,"@t":4,"c[0]":5}"#;
        for (accessor, expected) in [
            ("$a['it''s'][1]['x.y z']", Some("2")),
            ("$a['it''s'][2]", None),
            ("$a[0]", None),
            ("$a['s']['deeper']", None),
            ("a.b", Some("3")),
            ("$a.b", Some("3")),
            ("$@t['deeper']", Some("4")),
            ("c[0]", Some("5")),
        ] {
            assert_eq!(get(accessor, record).as_deref(), expected, "{accessor}");
        }
    }

    #[test]
    fn a_malformed_path_is_refused_with_its_cause() {
        for (text, cause) in [
            ("$", "one key"),
            ("$a.$b", "one key"),
            ("$a[\"b\"]", "single quotes"),
            ("$a[-1]", "number from 0"),
            ("$a['b", "closing"),
            ("$a['b'", "`]`"),
            ("$a['b'].c", "`.c`"),
        ] {
            assert!(Accessor::parse(text).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn an_accessor_is_shown_as_it_is_written() {
        assert_eq!(Accessor::parse("$a['it''s'][3]").unwrap().to_string(), "$a['it''s'][3]");
    }
}
