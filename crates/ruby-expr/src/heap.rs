//! The hashes and arrays of one record's evaluation.
//!
//! One that comes from the record stays in the batch's store until a method needs all its entries or changes it. Only
//! then is it opened, one level deep. The record itself is never written to, so it is intact after a failure.

use foldhash::{HashMap, HashMapExt};
use skidway_record::{Fields, MAX_DEPTH, Store, Value};

use crate::value::{Id, Outcome, Val, past_limit, unsure};

/// Up to this many keys, comparing each with each beats hashing.
const FEW: usize = 24;

/// An item of an array has nil as its key.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub key: Val,
    pub value: Val,
}

#[derive(Debug, Default)]
struct Object {
    stored: Option<Value>,
    entries: Vec<Entry>,
}

/// Objects are reused from record to record, and keep their capacity.
#[derive(Debug, Default)]
pub struct Heap {
    objects: Vec<Object>,
    used: usize,
}

/// A value as the key of a hash.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Nil,
    Bool(bool),
    Int(i64),
    Str(&'a [u8]),
    Symbol(&'a [u8]),
}

impl Key<'_> {
    #[inline]
    fn of(store: &Store, value: Val) -> Outcome<Key<'_>> {
        Ok(match value {
            Val::Str(text) => Key::Str(store.text(text)),
            Val::Symbol(text) => Key::Symbol(store.text(text)),
            Val::Nil => Key::Nil,
            Val::Bool(truth) => Key::Bool(truth),
            Val::Int(number) => Key::Int(number),
            other => return unsure(format_args!("{} as a key", other.kind())),
        })
    }
}

pub fn deeper(depth: usize) -> Outcome<usize> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        past_limit(format_args!("a value contains itself, or is nested more than {MAX_DEPTH} levels deep"))
    }
}

impl Heap {
    pub fn clear(&mut self) {
        self.used = 0;
    }

    #[inline]
    fn add(&mut self, stored: Option<Value>) -> Id {
        if self.used == self.objects.len() {
            self.objects.push(Object::default());
        }
        let object = &mut self.objects[self.used];
        object.stored = stored;
        object.entries.clear();
        self.used += 1;
        self.used - 1
    }

    pub fn add_empty(&mut self) -> Id {
        self.add(None)
    }

    #[inline]
    pub fn add_map(&mut self, map: Fields) -> Id {
        self.add(Some(Value::Map(map)))
    }

    #[inline]
    pub fn import(&mut self, store: &Store, value: Value) -> Val {
        match value {
            Value::Null => Val::Nil,
            Value::Bool(truth) => Val::Bool(truth),
            Value::Int(number) => Val::Int(number),
            Value::Float(number) => Val::Float(number),
            Value::Str(text) => Val::Str(text),
            Value::Bin(text) if store.text(text).is_ascii() => Val::Str(text),
            Value::Array(_) => Val::Array(self.add(Some(value))),
            Value::Map(_) => Val::Hash(self.add(Some(value))),
            Value::Uint(_) | Value::Bin(_) | Value::Ext(..) => Val::Foreign(value),
        }
    }

    /// The object as the store has it, unless it was opened.
    #[inline]
    pub fn stored(&self, id: Id) -> Option<Value> {
        self.objects[id].stored
    }

    /// Makes [`entries`](Heap::entries) hold the object's content, and tells their number.
    pub fn open(&mut self, store: &Store, id: Id) -> Outcome<usize> {
        if let Some(stored @ (Value::Map(fields) | Value::Array(fields))) = self.objects[id].stored.take() {
            let is_map = matches!(stored, Value::Map(_));
            for field in store.fields(fields) {
                let value = self.import(store, field.value);
                self.entries_mut(id).push(Entry { key: if is_map { Val::Str(field.key) } else { Val::Nil }, value });
            }
            if is_map {
                self.merge_equal_keys(store, id)?;
            }
        }
        Ok(self.entries(id).len())
    }

    pub fn entries(&self, id: Id) -> &[Entry] {
        debug_assert!(self.stored(id).is_none());
        &self.objects[id].entries
    }

    pub fn entries_mut(&mut self, id: Id) -> &mut Vec<Entry> {
        debug_assert!(self.stored(id).is_none());
        &mut self.objects[id].entries
    }

    pub fn push(&mut self, array: Id, value: Val) {
        self.entries_mut(array).push(Entry { key: Val::Nil, value });
    }

    /// Adds all entries of `from` to the open object `to`.
    pub fn extend(&mut self, store: &Store, to: Id, from: Id) -> Outcome<()> {
        for index in 0..self.open(store, from)? {
            let entry = self.entries(from)[index];
            self.entries_mut(to).push(entry);
        }
        Ok(())
    }

    pub fn copy(&mut self, store: &Store, id: Id) -> Outcome<Id> {
        let copy = self.add_empty();
        self.extend(store, copy, id).map(|()| copy)
    }

    /// Of entries with equal keys, the first keeps its place and gets the value of the last.
    pub fn merge_equal_keys(&mut self, store: &Store, id: Id) -> Outcome<()> {
        let entries = self.entries_mut(id);
        let mut places = (entries.len() > FEW).then(|| HashMap::with_capacity(entries.len()));
        let mut kept = 0;
        for index in 0..entries.len() {
            let key = Key::of(store, entries[index].key)?;
            let place = match &mut places {
                Some(places) => *places.entry(key).or_insert(kept),
                None => find(store, &entries[..kept], &key).unwrap_or(kept),
            };
            entries[place] = entries[index];
            kept += usize::from(place == kept);
        }
        entries.truncate(kept);
        Ok(())
    }

    /// Opens the hash, and finds the entry with this key.
    pub fn position(&mut self, store: &Store, hash: Id, key: Val) -> Outcome<Option<usize>> {
        self.open(store, hash)?;
        Ok(find(store, self.entries(hash), &Key::of(store, key)?))
    }

    pub fn set(&mut self, store: &Store, hash: Id, key: Val, value: Val) -> Outcome<()> {
        match self.position(store, hash, key)? {
            Some(index) => self.entries_mut(hash)[index].value = value,
            None => self.entries_mut(hash).push(Entry { key, value }),
        }
        Ok(())
    }
}

fn find(store: &Store, entries: &[Entry], key: &Key<'_>) -> Option<usize> {
    entries.iter().position(|entry| Key::of(store, entry.key).is_ok_and(|other| other == *key))
}
