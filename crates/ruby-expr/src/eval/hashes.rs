//! Hashes.

use skidway_record::Value;

use super::{Machine, unknown};
use crate::heap::Entry;
use crate::methods::Method;
use crate::value::{Id, Outcome, Val, raise, unsure};

impl Machine<'_> {
    #[inline]
    pub(super) fn lookup(&mut self, hash: Id, key: Val) -> Outcome<Option<Val>> {
        if let (Some(Value::Map(map)), Val::Str(key)) = (self.memory.heap.stored(hash), key) {
            let Some(value) = self.store.get(map, self.store.text(key)) else { return Ok(None) };
            if let Some(value) = self.child(value) {
                return Ok(Some(value));
            }
        }
        let position = self.memory.heap.position(self.store, hash, key)?;
        Ok(position.map(|index| self.memory.heap.entries(hash)[index].value))
    }

    pub(super) fn call_hash(&mut self, hash: Id, method: Method, arguments: &[Val]) -> Outcome {
        use Method::*;
        Ok(match (method, arguments) {
            (Index, &[key]) => self.lookup(hash, key)?.unwrap_or(Val::Nil),
            (Dig, _) => self.dig(Val::Hash(hash), arguments)?,
            (Fetch, &[key, default]) => self.lookup(hash, key)?.unwrap_or(default),
            (Fetch, &[key]) => match self.lookup(hash, key)? {
                Some(value) => value,
                None => return self.key_not_found(key),
            },
            (Key | HasKey | Include, &[key]) => Val::Bool(self.lookup(hash, key)?.is_some()),
            (Length | Size | Count, _) => Val::count(self.memory.heap.open(self.store, hash)?),
            (Empty, _) => Val::Bool(self.memory.heap.open(self.store, hash)? == 0),
            (SetIndex | Store, &[key, value]) => self.memory.heap.set(self.store, hash, key, value).map(|()| value)?,
            (Delete, &[key]) => self.remove(hash, key)?,
            (Merge, &[Val::Hash(other)]) => Val::Hash(self.merged(hash, other)?),
            (MergeInPlace, &[Val::Hash(other)]) => Val::Hash(self.merge_into(hash, other)?),
            (Merge | MergeInPlace, &[other]) => return other.mismatch("Hash"),
            (Slice, keys) => self.slice_hash(hash, keys)?,
            (Except, keys) => {
                let copy = self.memory.heap.copy(self.store, hash)?;
                keys.iter().try_for_each(|&key| self.remove(copy, key).map(drop))?;
                Val::Hash(copy)
            }
            (Keys | Values, _) => {
                let copy = self.memory.heap.copy(self.store, hash)?;
                for entry in self.memory.heap.entries_mut(copy) {
                    *entry = Entry { key: Val::Nil, value: if method == Keys { entry.key } else { entry.value } };
                }
                Val::Array(copy)
            }
            (Any, _) => Val::Bool(self.memory.heap.open(self.store, hash)? > 0),
            (ValuesAt, keys) => {
                let values = self.memory.heap.add_empty();
                for &key in keys {
                    let value = self.lookup(hash, key)?.unwrap_or(Val::Nil);
                    self.memory.heap.push(values, value);
                }
                Val::Array(values)
            }
            (ToA, _) => {
                let pairs = self.memory.heap.copy(self.store, hash)?;
                for index in 0..self.memory.heap.entries(pairs).len() {
                    let Entry { key, value } = self.memory.heap.entries(pairs)[index];
                    let value = self.array_of([key, value]);
                    self.memory.heap.entries_mut(pairs)[index] = Entry { key: Val::Nil, value };
                }
                Val::Array(pairs)
            }
            (Compact, _) => Val::Hash(self.compacted(hash)?),
            (Dup, _) => Val::Hash(self.memory.heap.copy(self.store, hash)?),
            (ToH, _) => Val::Hash(hash),
            _ => return unknown(Val::Hash(hash), method),
        })
    }

    pub(super) fn key_not_found(&mut self, key: Val) -> Outcome {
        let key = self.text_of(key)?;
        raise("KeyError", format_args!("key not found: {:?}", String::from_utf8_lossy(self.store.text(key))))
    }

    pub(super) fn dig(&mut self, mut value: Val, keys: &[Val]) -> Outcome {
        for &key in keys {
            value = match value {
                Val::Nil => break,
                Val::Hash(hash) => self.lookup(hash, key)?.unwrap_or(Val::Nil),
                Val::Array(array) => self.item(array, key.integer()?)?.unwrap_or(Val::Nil),
                _ if value.is_plain() => {
                    self.note_slip(value, key);
                    return raise("TypeError", format_args!("{} does not have #dig method", value.kind()));
                }
                _ => return unsure(format_args!("`dig` into {}", value.kind())),
            };
        }
        Ok(value)
    }

    fn remove(&mut self, hash: Id, key: Val) -> Outcome {
        let position = self.memory.heap.position(self.store, hash, key)?;
        Ok(position.map_or(Val::Nil, |index| self.memory.heap.entries_mut(hash).remove(index).value))
    }

    pub(super) fn merged(&mut self, hash: Id, other: Id) -> Outcome<Id> {
        let copy = self.memory.heap.copy(self.store, hash)?;
        self.merge_into(copy, other)
    }

    fn merge_into(&mut self, hash: Id, other: Id) -> Outcome<Id> {
        self.memory.heap.open(self.store, hash)?;
        self.memory.heap.extend(self.store, hash, other)?;
        self.memory.heap.merge_equal_keys(self.store, hash).map(|()| hash)
    }

    fn slice_hash(&mut self, hash: Id, keys: &[Val]) -> Outcome {
        let picked = self.memory.heap.add_empty();
        for &key in keys {
            if let Some(value) = self.lookup(hash, key)? {
                self.memory.heap.set(self.store, picked, key, value)?;
            }
        }
        Ok(Val::Hash(picked))
    }

    /// A copy of a hash or an array without its nil values.
    pub(super) fn compacted(&mut self, id: Id) -> Outcome<Id> {
        let copy = self.memory.heap.copy(self.store, id)?;
        self.memory.heap.entries_mut(copy).retain(|entry| !matches!(entry.value, Val::Nil));
        Ok(copy)
    }
}
