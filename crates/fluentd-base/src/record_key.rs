use skidway_options::OptionValue;
use skidway_record::{Field, Fields, Store, Text, Value};
use skidway_select::{Accessor, Step};

/// A top-level key, or a path such as `$.a.b[0]` or `$['a']['b'][-1]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordKey(pub Accessor);

impl OptionValue for RecordKey {
    fn kind() -> String {
        "key or record accessor".into()
    }

    fn parse(text: &str) -> Result<RecordKey, String> {
        let Some(path) = text.strip_prefix('$').filter(|path| path.starts_with(['.', '['])) else {
            return Ok(RecordKey(Accessor::from_key(text)));
        };
        let wrong = |why| format!("`{text}` is not a record accessor such as $.a.b[0] or $['a']['b']: {why}");
        match &steps(path).map_err(wrong)?[..] {
            [Step::Key(key), rest @ ..] => Ok(RecordKey(Accessor::exact(key, rest.to_vec()))),
            _ => Err(wrong("it must start with a key")),
        }
    }
}

fn steps(mut path: &str) -> Result<Vec<Step>, &'static str> {
    let mut steps = Vec::new();
    while !path.is_empty() {
        let (step, rest) = if let Some(rest) = path.strip_prefix('.') {
            let (key, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            if key.contains(char::is_whitespace) {
                return Err("a key with a blank needs brackets");
            }
            ((!key.is_empty()).then(|| Step::Key(key.into())), rest)
        } else if let Some(quote) = ["['", "[\""].into_iter().find(|open| path.starts_with(open)) {
            let (key, rest) = path[2..].split_once(&format!("{}]", &quote[1..])).ok_or("a quote is not closed")?;
            (Some(Step::Key(key.into())), rest)
        } else {
            let inside = path.strip_prefix('[').ok_or("only `.` or `[` may follow a `]`")?;
            let (index, rest) = inside.split_once(']').ok_or("a `]` is missing")?;
            let index: isize = index.trim().parse().map_err(|_| "brackets hold a quoted key or a number")?;
            (Some(if index < 0 { Step::FromEnd } else { Step::Index }(index.unsigned_abs())), rest)
        };
        steps.extend(step);
        path = rest;
    }
    Ok(steps)
}

impl RecordKey {
    /// A path such as `a.b`, in which each dot leads into a map.
    pub fn dotted(path: &str) -> RecordKey {
        let mut keys = path.split('.');
        RecordKey(Accessor::exact(keys.next().unwrap_or_default(), keys.map(|key| Step::Key(key.into())).collect()))
    }

    #[inline]
    pub fn get(&self, store: &Store, body: Fields) -> Option<Value> {
        self.0.get(store, body)
    }

    /// Removes the value, if it is there.
    pub fn remove(&self, store: &mut Store, body: &mut Fields) {
        if !self.0.is_nested() {
            return store.remove_key(body, self.0.key().as_bytes());
        }
        self.edit_parent(store, *body, &mut |store, last, parent| {
            let (fields, index) = last.find(store, parent)?;
            let mut fields = store.duplicate(fields);
            store.remove(&mut fields, index);
            Some(fields)
        });
    }

    /// Sets the value, if the map or array that is to hold it is there.
    pub fn set(&self, store: &mut Store, body: &mut Fields, value: Value) {
        if !self.0.is_nested() {
            return set_key(store, body, self.0.key(), value);
        }
        self.edit_parent(store, *body, &mut |store, last, parent| match (last, parent) {
            (Step::Key(key), Value::Map(map)) => {
                let mut map = store.duplicate(map);
                set_key(store, &mut map, key, value);
                Some(map)
            }
            _ => last.find(store, parent).map(|(items, index)| with_value(store, items, index, value)),
        });
    }

    fn edit_parent(&self, store: &mut Store, body: Fields, edit: &mut Edit<'_>) {
        if let Some(index) = store.position(body, self.0.key().as_bytes())
            && let Some(value) = edited(store, store.fields(body)[index].value, self.0.steps(), edit)
        {
            store.fields_mut(body)[index].value = value;
        }
    }
}

/// Makes the new content of a container, given the last step of the path.
type Edit<'a> = dyn FnMut(&mut Store, &Step, Value) -> Option<Fields> + 'a;

/// What is nested may be shared with other records, so each level on the way is copied.
fn edited(store: &mut Store, container: Value, steps: &[Step], edit: &mut Edit<'_>) -> Option<Value> {
    let fields = match steps.split_first()? {
        (last, []) => edit(store, last, container)?,
        (step, rest) => {
            let (fields, index) = step.find(store, container)?;
            let inner = edited(store, store.fields(fields)[index].value, rest, edit)?;
            with_value(store, fields, index, inner)
        }
    };
    Some(if container.as_map().is_some() { Value::Map(fields) } else { Value::Array(fields) })
}

fn with_value(store: &mut Store, fields: Fields, index: usize, value: Value) -> Fields {
    let copy = store.duplicate(fields);
    store.fields_mut(copy)[index].value = value;
    copy
}

/// As in a Ruby hash: a key that is there keeps its place, and a new one goes last.
#[inline]
pub fn set_key(store: &mut Store, map: &mut Fields, key: &str, value: Value) {
    match store.position(*map, key.as_bytes()) {
        Some(index) => store.fields_mut(*map)[index].value = value,
        None => {
            let key: Text = store.add_text(key);
            store.append(map, key, value);
        }
    }
}

/// As [`set_key`], for a key that is in the store already.
#[inline]
pub fn set_field(store: &mut Store, map: &mut Fields, field: Field) {
    match store.position(*map, store.text(field.key)) {
        Some(index) => store.fields_mut(*map)[index].value = field.value,
        None => store.append(map, field.key, field.value),
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{batch, bodies};
    use skidway_record::json;

    use super::*;

    const RECORD: &str = r#"{"a":{"b c":[1,{"d":2}]},"s":"t","$x":3}"#;

    #[test]
    fn both_notations_walk_the_whole_path() {
        let batch = batch(&[RECORD]);
        for (path, expected) in
            [("$['a'][\"b c\"][-1]['d']", Some("2")), ("$.s", Some("\"t\"")), ("$.s.t", None), ("$x", Some("3"))]
        {
            let found = RecordKey::parse(path).unwrap().get(&batch.store, batch.records[0].body);
            assert_eq!(found.map(|value| json::to_string(&batch.store, value)).as_deref(), expected, "{path}");
        }
        for path in ["$.", "$.a b", "$['a\"]", "$.a[x]", "$.a[0]b"] {
            assert!(RecordKey::parse(path).is_err(), "{path}");
        }
    }

    #[test]
    fn nested_values_are_set_and_removed() {
        let mut batch = batch(&[RECORD]);
        let (store, body, key) = (&mut batch.store, &mut batch.records[0].body, |path| RecordKey::parse(path).unwrap());
        key("$['a']['b c'][0]").remove(store, body);
        key("$.a.e").set(store, body, Value::Int(4));
        key("$.missing.e").set(store, body, Value::Null);
        key("s").remove(store, body);
        assert_eq!(bodies(&batch), [r#"{"a":{"b c":[{"d":2}],"e":4},"$x":3}"#]);
    }
}
