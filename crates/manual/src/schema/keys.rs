//! The schema of a map with known keys.
//!
//! A key may be written in any letter case or in camelCase. Editors offer, and check the value of, its usual spelling.

use serde_json::{Map, Value, json};
use skidway_options::Table;

use super::values::{any_case, value};

#[derive(Default)]
pub struct Keys {
    /// A name that ends with `*` stands for any ending.
    known: Map<String, Value>,
    requirements: Vec<Value>,
}

impl Keys {
    /// Where two tables have a key, the later one's holds.
    pub fn of(tables: &[&Table]) -> Keys {
        let mut keys = Keys::default();
        for name in tables.iter().flat_map(|table| table.no_effect) {
            keys = keys.with(name, json!({ "description": "Accepted, with no effect." }));
        }
        for option in tables.iter().flat_map(|table| table.options) {
            keys = option.names.iter().fold(keys, |keys, name| keys.with(name, value(option)));
            keys.requirements.extend(option.is_required().then(|| has(option.names)));
        }
        keys
    }

    pub fn with(mut self, name: &str, schema: Value) -> Keys {
        self.known.insert(name.into(), schema);
        self
    }

    /// Gives a key its structure, and keeps its description.
    pub fn refine(self, name: &str, mut schema: Value) -> Keys {
        schema["description"] = self.known[name]["description"].clone();
        self.with(name, schema)
    }

    /// One of these must be set.
    pub fn requiring(mut self, names: &[&str]) -> Keys {
        self.requirements.push(has(names));
        self
    }
}

impl From<Keys> for Value {
    fn from(Keys { mut known, requirements }: Keys) -> Value {
        let spellings = key_pattern(known.keys().map(String::as_str));
        known.retain(|name, _| !name.ends_with('*'));
        let mut schema = json!({
            "type": ["object", "null"],
            "properties": known,
            "patternProperties": { spellings: {} },
            "additionalProperties": false,
        });
        if !requirements.is_empty() {
            schema["allOf"] = requirements.into();
        }
        schema
    }
}

/// That a map has one of these keys. The first branch only makes for a clear message.
pub fn has(names: &[&str]) -> Value {
    let none_is_it =
        json!({ "type": "object", "propertyNames": { "not": { "pattern": key_pattern(names.iter().copied()) } } });
    json!({ "anyOf": [{ "required": [names[0]] }, { "not": none_is_it }] })
}

pub fn key_pattern<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("^({})$", names.into_iter().map(spellings).collect::<Vec<_>>().join("|"))
}

fn spellings(name: &str) -> String {
    let (name, ending) = name.strip_suffix('*').map_or((name, ""), |start| (start, ".*"));
    let mut words = name.split('_');
    let first = any_case(words.next().unwrap_or_default());
    let joined = words.map(|word| match word.split_at_checked(1) {
        Some((initial, rest)) if initial != initial.to_ascii_uppercase() => {
            format!("(_{}|{}){}", any_case(initial), initial.to_ascii_uppercase(), any_case(rest))
        }
        _ => format!("_{}", any_case(word)),
    });
    format!("{first}{}{ending}", joined.collect::<String>())
}
