//! `to_s` and `inspect`, and the way back into a record.

use std::io::Write;

use skidway_fluentd_base::inspect_string;
use skidway_record::number::{write_integer, write_ruby_float};
use skidway_record::{Field, Fields, Text, Value};

use super::{Machine, check_room};
use crate::heap::{Entry, deeper};
use crate::value::{Id, Outcome, Val, unsure};

impl Machine<'_> {
    /// `to_s`.
    #[inline]
    pub fn text_of(&mut self, value: Val) -> Outcome<Text> {
        match value {
            Val::Nil => Ok(Text::EMPTY),
            Val::Str(text) | Val::Symbol(text) => Ok(text),
            _ => self.build(|this, out| this.write_text(out, value)),
        }
    }

    pub(super) fn write_text(&mut self, out: &mut Vec<u8>, value: Val) -> Outcome<()> {
        match value {
            Val::Nil => {}
            Val::Bool(truth) => out.extend_from_slice(if truth { b"true" } else { b"false" }),
            Val::Int(number) => write_integer(out, number),
            Val::Foreign(Value::Uint(number)) => write_integer(out, number),
            Val::Float(number) => write_ruby_float(out, number),
            Val::Str(text) | Val::Symbol(text) => out.extend_from_slice(self.store.text(text)),
            Val::Array(_) | Val::Hash(_) => self.inspect(out, value, 0)?,
            Val::Match(found) => self.group(found, Val::Int(0)).and_then(|whole| self.write_text(out, whole))?,
            Val::Time(time) => self.write_time(out, time)?,
            Val::EventTime(time) => write_integer(out, time.seconds()),
            Val::Date(date) => _ = write!(out, "{date}"),
            _ => return unsure(format_args!("{} as text", value.kind())),
        }
        Ok(())
    }

    pub(super) fn inspect(&mut self, out: &mut Vec<u8>, value: Val, depth: usize) -> Outcome<()> {
        match value {
            Val::Nil => out.extend_from_slice(b"nil"),
            Val::Bool(_) | Val::Int(_) | Val::Float(_) => self.write_text(out, value)?,
            Val::Str(text) => inspect_ascii(out, self.store.text(text))?,
            Val::Array(array) => self.inspect_entries(out, array, b"[]", deeper(depth)?)?,
            Val::Hash(hash) => self.inspect_entries(out, hash, b"{}", deeper(depth)?)?,
            _ => return unsure(format_args!("`inspect` on {}", value.kind())),
        }
        check_room(self.store, out.len())
    }

    fn inspect_entries(&mut self, out: &mut Vec<u8>, id: Id, brackets: &[u8; 2], depth: usize) -> Outcome<()> {
        out.push(brackets[0]);
        for index in 0..self.memory.heap.open(self.store, id)? {
            let Entry { key, value } = self.memory.heap.entries(id)[index];
            if index > 0 {
                out.extend_from_slice(b", ");
            }
            if brackets == b"{}" {
                self.inspect(out, key, depth)?;
                out.extend_from_slice(b"=>");
            }
            self.inspect(out, value, depth)?;
        }
        out.push(brackets[1]);
        Ok(())
    }

    /// The entries of an opened hash or array, ready for a record.
    fn export_entries(&mut self, id: Id, depth: usize) -> Outcome<Fields> {
        let (depth, mark) = (deeper(depth)?, self.store.begin());
        for index in 0..self.memory.heap.entries(id).len() {
            let Field { key, value } = self.export_entry(id, index, depth).inspect_err(|_| self.store.discard(mark))?;
            self.store.push(key, value);
        }
        Ok(self.store.finish(mark))
    }

    fn export_entry(&mut self, id: Id, index: usize, depth: usize) -> Outcome<Field> {
        let Entry { key, value } = self.memory.heap.entries(id)[index];
        Ok(Field { key: self.text_of(key)?, value: self.export_at(value, depth)? })
    }

    /// The value as a record holds it. Times and symbols become text.
    #[inline]
    pub fn export(&mut self, value: Val) -> Outcome<Value> {
        self.export_at(value, 0)
    }

    #[inline]
    fn export_at(&mut self, value: Val, depth: usize) -> Outcome<Value> {
        Ok(match value {
            Val::Nil => Value::Null,
            Val::Bool(truth) => Value::Bool(truth),
            Val::Int(number) => Value::Int(number),
            Val::Float(number) => Value::Float(number),
            Val::Str(text) => Value::Str(text),
            Val::Foreign(value) => value,
            Val::Array(id) | Val::Hash(id) => match (self.memory.heap.stored(id), value) {
                (Some(stored), _) => stored,
                (None, Val::Array(_)) => Value::Array(self.export_entries(id, depth)?),
                (None, _) => Value::Map(self.export_entries(id, depth)?),
            },
            Val::EventTime(time) => Value::Int(time.seconds()),
            _ => Value::Str(self.text_of(value)?),
        })
    }
}

fn inspect_ascii(out: &mut Vec<u8>, text: &[u8]) -> Outcome<()> {
    // For any other byte, the result depends on the string's encoding and on the locale.
    if !text.iter().all(|byte| matches!(byte, b' '..=b'~' | 0x07..=0x0d | 0x1b)) {
        return unsure("`inspect` on a string that is not printable ASCII");
    }
    inspect_string(out, text);
    Ok(())
}
