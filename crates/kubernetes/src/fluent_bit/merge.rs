//! `merge_log`: the fields of a structured line become fields of its record.

use skidway_parsers::{LimitError, Parser};
use skidway_plugin::Log;
use skidway_record::{Fields, Record, Store, Text, Value, json};

/// Outputs choose indices and tenants by these, so a line must never stand in for them.
const METADATA_KEYS: [&[u8]; 2] = [b"kubernetes", b"kubernetes_namespace"];

pub struct Merge {
    pub parser: Option<Parser>,
    pub key: Option<String>,
    pub trims: bool,
    pub keeps_log: bool,
}

impl Merge {
    /// Gives the record a new body: its own fields, those of `log`, then `last`. With `false` it is unchanged, as
    /// there is nothing to merge. The metadata in `last` wins by its place, unless some `is_lacking`.
    #[inline]
    pub fn apply(
        &self,
        store: &mut Store,
        record: &mut Record,
        parser: Option<&Parser>,
        last: Fields,
        is_lacking: bool,
        log: &Log,
    ) -> Result<bool, LimitError> {
        let mut own = store.fields(record.body).iter().enumerate();
        let Some((place, line)) = own.find(|(_, field)| field.key.len() == 3 && store.text(field.key) == b"log") else {
            return Ok(false);
        };
        let mut merged = match (line.value, parser.or(self.parser.as_ref())) {
            (Value::Map(fields), _) => fields,
            (Value::Str(line), Some(parser)) => {
                let Some(parsed) = parser.parse(store, line, log)? else { return Ok(false) };
                record.time = parsed.time.unwrap_or(record.time);
                self.trim(store, parsed.body)
            }
            (Value::Str(line), None) if store.text(line).trim_ascii_start().starts_with(b"{") => {
                let Ok(Value::Map(fields)) = json::parse(store, line) else { return Ok(false) };
                self.trim(store, fields)
            }
            _ => return Ok(false),
        };
        let count = merged.len();
        if is_lacking && self.key.is_none() {
            merged = store.duplicate(merged);
            METADATA_KEYS.iter().for_each(|key| store.remove_key(&mut merged, key));
        }
        if !self.keeps_log && merged.len() == count {
            store.remove(&mut record.body, place);
        }
        let mark = store.begin();
        store.push_all(record.body);
        match &self.key {
            Some(key) if !merged.is_empty() => {
                let key = store.add_text(key);
                store.push(key, Value::Map(merged));
            }
            _ => store.push_all(merged),
        }
        store.push_all(last);
        record.body = store.finish(mark);
        Ok(true)
    }

    #[inline]
    fn trim(&self, store: &mut Store, fields: Fields) -> Fields {
        for index in 0..if self.trims { fields.len() } else { 0 } {
            if let Value::Str(text) = store.fields(fields)[index].value
                && let [.., b'\n' | b'n' | b'r'] = store.text(text)
            {
                store.fields_mut(fields)[index].value = Value::Str(trimmed(store, text));
            }
        }
        fields
    }
}

/// As in Fluent Bit, a line end may also be spelt out, and a text of a single line end stays.
fn trimmed(store: &Store, text: Text) -> Text {
    let mut bytes = store.text(text);
    loop {
        bytes = match bytes {
            [_, .., b'\n'] => &bytes[..bytes.len() - 1],
            [rest @ .., b'\\', b'n' | b'r'] => rest,
            _ => return text.slice(0..bytes.len()),
        };
    }
}
