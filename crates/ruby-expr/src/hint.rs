//! Explains a lookup in a field that was never parsed, or that parsing has replaced.

use skidway_record::{Fields, Store, Value, json};

use crate::eval::Slip;

/// How deep into a record a field is sought.
const LEVELS: usize = 4;

pub fn explain(store: &Store, body: Fields, slip: Slip) -> Option<String> {
    let key = store.text(slip.key);
    let parsed = path(store, body, LEVELS, &|name, _| name == key);
    let Some(json) = slip.json else {
        return parsed.map(|parsed| format!("there is a field of that name at record{parsed}"));
    };
    let string = path(store, body, LEVELS, &|_, value| value.as_str().is_some_and(|text| text.range() == json.range()));
    let string = string.map_or_else(|| "the value".into(), |string| format!("record{string}"));
    Some(match parsed {
        Some(parsed) => format!("{string} is still a string of JSON: the parsed field is record{parsed}"),
        None => format!(
            "{string} is still a string of JSON: a `parser` filter with `reserve_data true` puts its field at record{}",
            step(key)
        ),
    })
}

/// Whether the string is JSON that has the key, so that the lookup was hardly meant as a search for text.
pub fn is_likely(store: &mut Store, slip: Slip) -> bool {
    let checkpoint = store.checkpoint();
    let map = slip.json.and_then(|json| json::parse(store, json).ok()?.as_map());
    let has_key = map.is_some_and(|map| store.get(map, store.text(slip.key)).is_some());
    store.roll_back(checkpoint);
    has_key
}

fn step(key: &[u8]) -> String {
    format!("['{}']", String::from_utf8_lossy(key))
}

fn path(store: &Store, map: Fields, levels: usize, is_wanted: &dyn Fn(&[u8], Value) -> bool) -> Option<String> {
    let mut fields = store.fields(map).iter().map(|field| (store.text(field.key), field.value));
    if let Some((key, _)) = fields.clone().find(|&(key, value)| is_wanted(key, value)) {
        return Some(step(key));
    }
    fields.find_map(|(key, value)| {
        let rest = path(store, value.as_map().filter(|_| levels > 1)?, levels - 1, is_wanted)?;
        Some(step(key) + &rest)
    })
}
