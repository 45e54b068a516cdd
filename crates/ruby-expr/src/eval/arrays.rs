//! Arrays.

use std::cmp::Ordering;
use std::ops::Range;

use skidway_record::{Text, Value};

use super::{Machine, check_room, unknown};
use crate::heap::{Entry, deeper};
use crate::methods::Method;
use crate::value::{End, Id, Outcome, Val, raise, unsure};

/// A position that counts from the end if it is negative.
fn from_start(index: i64, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i64 } else { index }).ok()
}

pub(super) fn position(index: i64, length: usize) -> Option<usize> {
    from_start(index, length).filter(|&index| index < length)
}

/// What `[start, count]` or `[range]` takes of so many items.
pub(super) fn section(arguments: &[Val], length: usize) -> Outcome<Option<Range<usize>>> {
    let start_at = |index| from_start(index, length).filter(|&start| start <= length);
    Ok(match *arguments {
        [Val::Range(span)] => start_at(span.first).map(|start| {
            let last = if span.last < 0 { span.last + length as i64 } else { span.last };
            let end = match span.end {
                End::Included => last.saturating_add(1),
                End::Excluded => last,
                End::Endless => i64::MAX,
            };
            start..end.clamp(start as i64, length as i64) as usize
        }),
        [start, count] => {
            let (start, count) = (start_at(start.integer()?), usize::try_from(count.integer()?).ok());
            start.zip(count).map(|(start, count)| start..start.saturating_add(count).min(length))
        }
        _ => return unsure("this kind of index"),
    })
}

impl Machine<'_> {
    pub(super) fn item(&mut self, array: Id, index: i64) -> Outcome<Option<Val>> {
        if let Some(Value::Array(items)) = self.memory.heap.stored(array) {
            let Some(index) = position(index, items.len()) else { return Ok(None) };
            if let Some(value) = self.child(self.store.fields(items)[index].value) {
                return Ok(Some(value));
            }
        }
        let length = self.memory.heap.open(self.store, array)?;
        Ok(position(index, length).map(|index| self.memory.heap.entries(array)[index].value))
    }

    pub(super) fn call_array(&mut self, array: Id, method: Method, arguments: &[Val]) -> Outcome {
        use Method::*;
        let index = match (method, arguments) {
            (Index | Slice, &[index]) if index.is_plain() => index.integer()?,
            (First, []) => 0,
            (Last, []) => -1,
            (Dig, _) => return self.dig(Val::Array(array), arguments),
            (Fetch, &[Val::Int(index), default]) => return Ok(self.item(array, index)?.unwrap_or(default)),
            _ => return self.call_open_array(array, method, arguments),
        };
        Ok(self.item(array, index)?.unwrap_or(Val::Nil))
    }

    fn call_open_array(&mut self, array: Id, method: Method, arguments: &[Val]) -> Outcome {
        use Method::*;
        let length = self.memory.heap.open(self.store, array)?;
        let at_most = |count: i64| (count as usize).min(length);
        Ok(match (method, arguments) {
            (Length | Size | Count, _) => Val::count(length),
            (Empty, _) => Val::Bool(length == 0),
            (Index | Slice, _) => section(arguments, length)?.map_or(Val::Nil, |range| self.items(array, range)),
            (First | Take, &[Val::Int(count @ 0..)]) => self.items(array, 0..at_most(count)),
            (Last, &[Val::Int(count @ 0..)]) => self.items(array, length - at_most(count)..length),
            (Drop, &[Val::Int(count @ 0..)]) => self.items(array, at_most(count)..length),
            (Dup, _) => self.items(array, 0..length),
            (Include, &[wanted]) => Val::Bool(self.place_of(array, wanted)?.is_some()),
            (Join, [] | [Val::Nil]) => Val::Str(self.build(|this, out| this.join(out, array, Text::EMPTY, 0))?),
            (Join, &[Val::Str(between)]) => Val::Str(self.build(|this, out| this.join(out, array, between, 0))?),
            (Compact, _) => Val::Array(self.compacted(array)?),
            (Add, &[Val::Array(other)]) => {
                let copy = self.memory.heap.copy(self.store, array)?;
                self.memory.heap.extend(self.store, copy, other).map(|()| Val::Array(copy))?
            }
            (Add, &[other]) => return other.mismatch("Array"),
            (Reverse, _) => {
                let copy = self.memory.heap.copy(self.store, array)?;
                self.memory.heap.entries_mut(copy).reverse();
                Val::Array(copy)
            }
            (Any, _) => Val::Bool(self.memory.heap.entries(array).iter().any(|entry| entry.value.is_truthy())),
            (Sum, _) => (0..length).try_fold(Val::Int(0), |sum, index| match self.value_at(array, index) {
                number @ Val::Int(_) => self.call(sum, Add, &[number]),
                _ => unsure("the sum of anything but integers"),
            })?,
            (Flatten, _) => {
                let flat = self.memory.heap.add_empty();
                self.flatten(flat, array, 0).map(|()| Val::Array(flat))?
            }
            (IndexOf, &[wanted]) => self.place_of(array, wanted)?.map_or(Val::Nil, Val::count),
            (Uniq, _) => self.uniq(array)?,
            (Sort, _) => self.sort(array)?,
            (Max, _) => self.extreme(array, Ordering::Greater)?,
            (Min, _) => self.extreme(array, Ordering::Less)?,
            (ToA, _) => Val::Array(array),
            (ToH, _) => self.hash_of_pairs(array)?,
            (Pop | Shift, _) if length == 0 => Val::Nil,
            (Pop, _) => self.memory.heap.entries_mut(array).remove(length - 1).value,
            (Shift, _) => self.memory.heap.entries_mut(array).remove(0).value,
            (Push | Append, &[value]) => {
                self.memory.heap.push(array, value);
                Val::Array(array)
            }
            (SetIndex, &[Val::Int(index), value]) if let Some(index) = position(index, length) => {
                self.memory.heap.entries_mut(array)[index].value = value;
                value
            }
            _ => return unknown(Val::Array(array), method),
        })
    }

    fn value_at(&self, array: Id, index: usize) -> Val {
        self.memory.heap.entries(array)[index].value
    }

    fn items(&mut self, array: Id, range: Range<usize>) -> Val {
        let part = self.memory.heap.add_empty();
        range.for_each(|index| self.memory.heap.push(part, self.value_at(array, index)));
        Val::Array(part)
    }

    fn place_of(&mut self, array: Id, wanted: Val) -> Outcome<Option<usize>> {
        for index in 0..self.memory.heap.entries(array).len() {
            if self.equal(self.value_at(array, index), wanted, 0)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn join(&mut self, out: &mut Vec<u8>, array: Id, between: Text, depth: usize) -> Outcome<()> {
        for index in 0..self.memory.heap.open(self.store, array)? {
            if index > 0 {
                out.extend_from_slice(self.store.text(between));
            }
            match self.value_at(array, index) {
                Val::Array(inner) => self.join(out, inner, between, deeper(depth)?)?,
                other => self.write_text(out, other)?,
            }
            check_room(self.store, out.len())?;
        }
        Ok(())
    }

    fn flatten(&mut self, flat: Id, array: Id, depth: usize) -> Outcome<()> {
        for index in 0..self.memory.heap.open(self.store, array)? {
            match self.value_at(array, index) {
                Val::Array(inner) => self.flatten(flat, inner, deeper(depth)?)?,
                other => self.memory.heap.push(flat, other),
            }
        }
        Ok(())
    }

    fn uniq(&mut self, array: Id) -> Outcome {
        let copy = self.memory.heap.copy(self.store, array)?;
        self.memory.heap.entries_mut(copy).iter_mut().for_each(|entry| entry.key = entry.value);
        self.memory.heap.merge_equal_keys(self.store, copy)?;
        self.memory.heap.entries_mut(copy).iter_mut().for_each(|entry| entry.key = Val::Nil);
        Ok(Val::Array(copy))
    }

    /// Ruby's sort is unstable, so it is native only where equal items can't be told apart.
    fn sort(&mut self, array: Id) -> Outcome {
        let copy = self.memory.heap.copy(self.store, array)?;
        let entries = self.memory.heap.entries_mut(copy);
        if entries.iter().all(|entry| matches!(entry.value, Val::Int(_))) {
            entries.sort_unstable_by_key(|entry| entry.value.integer().ok());
        } else if entries.iter().all(|entry| matches!(entry.value, Val::Str(_))) {
            entries.sort_unstable_by_key(|entry| entry.value.text().ok().map(|text| self.store.text(text)));
        } else {
            return unsure("sorting anything but integers or strings");
        }
        Ok(Val::Array(copy))
    }

    fn extreme(&self, array: Id, wanted: Ordering) -> Outcome {
        let mut values = self.memory.heap.entries(array).iter().map(|entry| entry.value);
        let Some(first) = values.next() else { return Ok(Val::Nil) };
        values.try_fold(first, |best, value| Ok(if self.order(value, best)? == wanted { value } else { best }))
    }

    fn hash_of_pairs(&mut self, array: Id) -> Outcome {
        let hash = self.memory.heap.add_empty();
        for index in 0..self.memory.heap.entries(array).len() {
            let pair = match self.value_at(array, index) {
                Val::Array(pair) => pair,
                other => return other.mismatch("Array"),
            };
            if self.memory.heap.open(self.store, pair)? != 2 {
                return raise("ArgumentError", "element has wrong array length (expected 2)");
            }
            let entry = Entry { key: self.value_at(pair, 0), value: self.value_at(pair, 1) };
            self.memory.heap.entries_mut(hash).push(entry);
        }
        self.memory.heap.merge_equal_keys(self.store, hash).map(|()| Val::Hash(hash))
    }
}
