//! Decoders: a second pass over string fields that hold JSON or escapes.

use skidway_options::{OptionValue, choice};
use skidway_record::{Fields, MAX_DEPTH, Store, Text, Value};

use crate::formats::json;
use crate::{LimitError, unescape};

choice! {
    enum Decoder { Json = "json", Escaped = "escaped", EscapedUtf8 = "escaped_utf8", MysqlQuoted = "mysql_quoted" }
}

choice! {
    /// When the next rule for the same key runs: after a failure, or always.
    enum Action { TryNext = "try_next", DoNext = "do_next" }
}

/// `DECODER KEY [ACTION]`
#[derive(Debug)]
pub struct Rule {
    decoder: Decoder,
    key: String,
    action: Option<Action>,
}

/// What becomes of a decoded value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// It replaces the string.
    InPlace,
    /// Its fields join the end of the record.
    Appended,
}

#[derive(Debug, Default)]
pub struct Decoders(pub Vec<(Rule, Placement)>);

impl OptionValue for Rule {
    fn kind() -> String {
        "DECODER KEY [ACTION]".into()
    }

    fn parse(text: &str) -> Result<Rule, String> {
        let mut words = text.split_ascii_whitespace();
        let (Some(decoder), Some(key)) = (words.next(), words.next()) else {
            return Err("it takes a decoder and a key, such as `json log`".into());
        };
        let action = words.next().and_then(|word| Action::parse(word).ok());
        Ok(Rule { decoder: Decoder::parse(decoder)?, key: key.to_owned(), action })
    }

    fn caution(text: &str) -> Option<String> {
        let why = Action::parse(text.split_ascii_whitespace().nth(2)?).err()?;
        Some(format!("no further rule will run, as {why}"))
    }
}

impl Decoders {
    #[inline]
    pub fn apply(&self, store: &mut Store, body: &mut Fields) -> Result<(), LimitError> {
        if self.0.is_empty() { Ok(()) } else { self.decode_all(store, body) }
    }

    fn decode_all(&self, store: &mut Store, body: &mut Fields) -> Result<(), LimitError> {
        // The additions wait in an open run, so that a wide record moves once and not for each of them.
        let mark = store.begin();
        let decoded = (0..body.len()).try_for_each(|index| self.decode_field(store, *body, index));
        let added = store.finish(mark);
        if !added.is_empty() {
            let mark = store.begin();
            store.push_all(*body);
            store.push_all(added);
            *body = store.finish(mark);
        }
        decoded
    }

    fn decode_field(&self, store: &mut Store, body: Fields, index: usize) -> Result<(), LimitError> {
        let mut field = store.fields(body)[index];
        let mut addition = None;
        for (rule, placement) in &self.0 {
            let Value::Str(text) = field.value else { break };
            let goes_on = rule.action == Some(Action::DoNext);
            let has_been_added = *placement == Placement::Appended && goes_on && addition.is_some();
            if has_been_added || store.text(field.key) != rule.key.as_bytes() {
                continue;
            }
            match (decode(store, text, rule.decoder)?, placement) {
                (None, _) if rule.action.is_some() => continue,
                (None, _) => break,
                (Some(value), Placement::InPlace) if nests_deeper(store, value, MAX_DEPTH - 1) => {
                    return Err(LimitError::Nesting);
                }
                (Some(value), Placement::InPlace) => field.value = value,
                (Some(value), Placement::Appended) => addition = Some(value),
            }
            if !goes_on {
                break;
            }
        }
        store.fields_mut(body)[index] = field;
        if let Some(Value::Map(fields)) = addition {
            store.push_all(fields);
        }
        Ok(())
    }
}

fn decode(store: &mut Store, text: Text, decoder: Decoder) -> Result<Option<Value>, LimitError> {
    if !store.has_room(text.len()) {
        return Err(LimitError::Size);
    }
    Ok(Some(Value::Str(match decoder {
        Decoder::Json => return Ok(json::parse(store, text)?.map(Value::Map)),
        Decoder::Escaped => unescape::apply(store, text, unescape::simple),
        Decoder::EscapedUtf8 => unescape::apply(store, text, unescape::unicode),
        Decoder::MysqlQuoted => match store.text(text) {
            [b'\'', .., b'\''] | [b'"', .., b'"'] => {
                unescape::apply(store, text.slice(1..text.len() - 1), unescape::mysql)
            }
            _ => text,
        },
    })))
}

fn nests_deeper(store: &Store, value: Value, levels: usize) -> bool {
    let (Value::Map(fields) | Value::Array(fields)) = value else { return false };
    levels == 0 || store.fields(fields).iter().any(|field| nests_deeper(store, field.value, levels - 1))
}
