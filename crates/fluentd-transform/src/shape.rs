//! The values that `record_transformer` adds, with gaps for what is computed for each record.

use std::ops::Range;

use skidway_record::{Fields, Store, Text, Value};

pub enum Shape {
    /// Null, a boolean or a number.
    Scalar(Value),
    /// A part of the filter's fixed text.
    Text(Range<usize>),
    /// One of the computed values.
    Computed(usize),
    /// The first item of one of the computed values.
    FirstOf(usize),
    Array(Vec<Shape>),
    Map(Vec<(Shape, Shape)>),
}

/// What fills the shapes for one record.
#[derive(Clone, Copy)]
pub struct Filling<'a> {
    /// The batch's copy of the fixed text.
    pub text: Text,
    pub computed: &'a [Value],
}

impl Filling<'_> {
    /// Sets the entries in `map`.
    #[inline]
    pub fn merge(self, store: &mut Store, map: &mut Fields, entries: &[(Shape, Shape)]) {
        for (key, value) in entries {
            let key = match self.value(store, key) {
                Value::Str(key) | Value::Bin(key) => key,
                _ => Text::EMPTY,
            };
            let value = self.value(store, value);
            match store.position(*map, store.text(key)) {
                Some(index) => store.fields_mut(*map)[index].value = value,
                None => store.append(map, key, value),
            }
        }
    }

    #[inline]
    fn value(self, store: &mut Store, shape: &Shape) -> Value {
        match shape {
            Shape::Scalar(value) => *value,
            Shape::Text(range) => Value::Str(self.text.slice(range.clone())),
            Shape::Computed(index) => self.computed[*index],
            Shape::FirstOf(index) => item(store, self.computed[*index], 0),
            Shape::Array(items) => {
                let mark = store.begin();
                for item in items {
                    let item = self.value(store, item);
                    store.push(Text::EMPTY, item);
                }
                Value::Array(store.finish(mark))
            }
            Shape::Map(entries) => {
                let mut map = Fields::EMPTY;
                self.merge(store, &mut map, entries);
                Value::Map(map)
            }
        }
    }
}

pub fn item(store: &Store, array: Value, index: usize) -> Value {
    match array {
        Value::Array(items) => store.fields(items).get(index).map_or(Value::Null, |item| item.value),
        _ => Value::Null,
    }
}
