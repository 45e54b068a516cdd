//! The edits that `modify` makes.

use skidway_record::{Fields, Store};
use skidway_regex::{MatchError, Regex};

use crate::constant::{Constant, put_last};

#[derive(Clone)]
pub enum Rule {
    Set { key: Constant, value: Constant },
    Add { key: Constant, value: Constant },
    Remove(Keys),
    Rename { from: Constant, to: Constant, clash: Clash },
    Copy { from: Constant, to: Constant, clash: Clash },
    Move { prefix: String, to_end: bool },
}

#[derive(Clone)]
pub enum Keys {
    Named(String),
    Starting(String),
    Matching(Regex),
}

/// What a rule does where the new key is already there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clash {
    Yield,
    Replace,
}

impl Rule {
    pub fn store_constants(&mut self, store: &mut Store) {
        match self {
            Rule::Set { key, value } | Rule::Add { key, value } => {
                key.store_in(store);
                value.store_in(store);
            }
            Rule::Rename { to, .. } | Rule::Copy { to, .. } => to.store_in(store),
            Rule::Remove(_) | Rule::Move { .. } => {}
        }
    }

    pub fn apply(&self, store: &mut Store, map: &mut Fields) -> Result<(), MatchError> {
        match self {
            Rule::Set { key, value } => put_last(store, map, key, value.value()),
            Rule::Add { key, value } => {
                if store.position(*map, key.bytes()).is_none() {
                    store.append(map, key.text(), value.value());
                }
            }
            Rule::Remove(keys) => return keys.remove(store, map),
            Rule::Rename { from, to, clash } => rename(store, map, from.bytes(), to, *clash),
            Rule::Copy { from, to, clash } => copy(store, map, from.bytes(), to, *clash),
            Rule::Move { prefix, to_end } => {
                partition(store, *map, |key| key.starts_with(prefix.as_bytes()) != *to_end);
            }
        }
        Ok(())
    }
}

impl Keys {
    fn remove(&self, store: &mut Store, map: &mut Fields) -> Result<(), MatchError> {
        let mut searched = Ok(false);
        match self {
            Keys::Named(key) => store.remove_key(map, key.as_bytes()),
            Keys::Starting(prefix) => {
                store.retain(map, |store, field| !store.text(field.key).starts_with(prefix.as_bytes()))
            }
            Keys::Matching(regex) => store.retain(map, |store, field| {
                if searched.is_ok() {
                    searched = regex.is_match(store.text(field.key));
                }
                !matches!(searched, Ok(true))
            }),
        }
        searched.map(drop)
    }
}

fn count(store: &Store, map: Fields, key: &[u8]) -> usize {
    store.fields(map).iter().filter(|field| store.is(field.key, key)).count()
}

fn rename(store: &mut Store, map: &mut Fields, from: &[u8], to: &Constant, clash: Clash) {
    let Some(last) = store.position(*map, from) else { return };
    if store.position(*map, to.bytes()).is_some() {
        if clash == Clash::Yield || from == to.bytes() {
            return;
        }
        store.remove_key(map, to.bytes());
    }
    for index in 0..map.len().min(last + 1) {
        if store.is(store.fields(*map)[index].key, from) {
            store.fields_mut(*map)[index].key = to.text();
        }
    }
}

/// As in Fluent Bit, nothing is copied where either key is there twice.
fn copy(store: &mut Store, map: &mut Fields, from: &[u8], to: &Constant, clash: Clash) {
    match (count(store, *map, from), count(store, *map, to.bytes())) {
        (1, 0) => {}
        (1, 1) if clash == Clash::Replace && from != to.bytes() => store.remove_key(map, to.bytes()),
        _ => return,
    }
    if let Some(index) = store.position(*map, from) {
        store.insert(map, index + 1, to.text(), store.fields(*map)[index].value);
    }
}

/// Brings the fields whose keys go first to the start; both parts keep their order.
fn partition(store: &mut Store, map: Fields, goes_first: impl Fn(&[u8]) -> bool) {
    let (mark, mut placed) = (store.begin(), 0);
    for index in 0..map.len() {
        let field = store.fields(map)[index];
        if goes_first(store.text(field.key)) {
            store.fields_mut(map)[placed] = field;
            placed += 1;
        } else {
            store.push(field.key, field.value);
        }
    }
    let others = store.finish(mark);
    for index in 0..others.len() {
        store.fields_mut(map)[placed + index] = store.fields(others)[index];
    }
}
