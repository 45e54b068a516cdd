//! What `content_modifier` does to one map.

use skidway_record::{Fields, Store, Text, Value};
use skidway_regex::{Captures, MatchError, Regex};

use super::convert::{Type, convert};
use super::hash::hash;
use crate::constant::{Constant, put_last};

#[derive(Clone)]
pub enum Action {
    Insert(Constant),
    Upsert(Constant),
    Rename(Constant),
    Delete,
    Hash,
    Convert(Type),
    /// `keys` has the name of each named group.
    Extract {
        regex: Regex,
        keys: Vec<Constant>,
        captures: Captures,
    },
}

pub enum Failure {
    Conversion,
    Search(MatchError),
}

impl Action {
    pub fn extract(regex: Regex) -> Action {
        let keys = regex.named_groups().iter().map(|group| Constant::new(&*group.name)).collect();
        Action::Extract { regex, keys, captures: Captures::new() }
    }

    pub fn constants(&mut self) -> &mut [Constant] {
        match self {
            Action::Insert(value) | Action::Upsert(value) | Action::Rename(value) => std::slice::from_mut(value),
            Action::Extract { keys, .. } => keys,
            Action::Delete | Action::Hash | Action::Convert(_) => &mut [],
        }
    }

    /// Of duplicate keys the first is read, as in Fluent Bit. Deleting and hashing take them all, or one would leak.
    pub fn apply(&mut self, store: &mut Store, map: &mut Fields, key: &Constant) -> Result<(), Failure> {
        let first = store.fields(*map).iter().position(|field| store.text(field.key) == key.bytes());
        match (self, first) {
            (Action::Insert(value) | Action::Upsert(value), None) => store.append(map, key.text(), value.value()),
            (Action::Upsert(value), Some(_)) => put_last(store, map, key, value.value()),
            (Action::Insert(_), Some(_)) | (_, None) => {}
            (Action::Rename(name), Some(index)) => store.fields_mut(*map)[index].key = name.text(),
            (Action::Delete, Some(_)) => store.remove_key(map, key.bytes()),
            (Action::Hash, Some(first)) => {
                for index in first..map.len() {
                    let field = store.fields(*map)[index];
                    if store.text(field.key) == key.bytes() {
                        store.fields_mut(*map)[index].value = hash(store, field.value);
                    }
                }
            }
            (Action::Convert(target), Some(index)) => {
                let value = convert(store, store.fields(*map)[index].value, *target).ok_or(Failure::Conversion)?;
                store.append(map, key.text(), value);
                store.remove(map, index);
            }
            (Action::Extract { regex, keys, captures }, Some(index)) => {
                if let Value::Str(subject) = store.fields(*map)[index].value
                    && regex.captures(store.text(subject), captures).map_err(Failure::Search)?
                {
                    for (group, key) in regex.named_groups().iter().zip(keys) {
                        let text = regex.named(captures, &group.name).map_or(Text::EMPTY, |range| subject.slice(range));
                        put_last(store, map, key, Value::Str(text));
                    }
                }
            }
        }
        Ok(())
    }
}
