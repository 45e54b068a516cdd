//! From a record's maps to Lua tables.

use skidway_record::{Fields, MAX_DEPTH, Store, Value};

use crate::origin::{self, KIND_ARRAY, KIND_FIELD, KIND_MAP, NULL, NULLS_ITEM, Origins, SKELETON_ITEM};
use crate::stack::{Item, MAX_STRING, MAX_TABLE, Slot, Stack};

/// Roughly how much memory the cache of shapes may take before it starts afresh.
const SHAPE_CACHE_BYTES: usize = 256 * 1024;
/// Where a shape holds its metatable; a map's keys follow from 1.
const METATABLE_ITEM: i32 = 0;

/// Makes tables, and remembers their [`Origins`].
///
/// Each skeleton has a cached *shape*: the metatable, and the keys as Lua strings, which spares interning them again.
pub struct Pusher {
    pub origins: Origins,
    null_as_marker: bool,
    array_metatable: Slot,
    /// The `__newindex` function of maps that hold nulls.
    watch_nulls: Slot,
    /// Keeps the tables of the current call alive.
    anchors: Slot,
    shapes: Slot,
    shapes_bytes: usize,
    skeleton: Vec<u8>,
}

impl Pusher {
    /// Leaves two tables of its own on the stack.
    pub fn new(stack: &mut Stack, array_metatable: Slot, watch_nulls: Slot, null_as_marker: bool) -> Pusher {
        Pusher {
            origins: Origins::default(),
            null_as_marker,
            array_metatable,
            watch_nulls,
            anchors: stack.push_table(0, 0),
            shapes: stack.push_table(0, 0),
            shapes_bytes: 0,
            skeleton: Vec::new(),
        }
    }

    /// Pushes `map` as a table with room for `spare` more keys.
    pub fn push(&mut self, stack: &mut Stack, store: &Store, map: Fields, spare: usize) -> Result<(), String> {
        self.map(stack, store, map, spare, 1)
    }

    fn value(&mut self, stack: &mut Stack, store: &Store, value: Value, depth: usize) -> Result<(), String> {
        match value {
            Value::Map(map) => return self.map(stack, store, map, 0, depth + 1),
            Value::Array(items) => return self.array(stack, store, items, depth + 1),
            Value::Str(text) | Value::Bin(text) | Value::Ext(_, text) => push_text(stack, store.text(text))?,
            Value::Int(integer) => stack.push_number(self.origins.add_integer(integer.into(), integer as f64)),
            Value::Uint(integer) => stack.push_number(self.origins.add_integer(integer.into(), integer as f64)),
            Value::Float(number) => stack.push_number(number),
            Value::Bool(truth) => stack.push_bool(truth),
            Value::Null if self.null_as_marker => stack.push_marker(NULL),
            Value::Null => stack.push_nil(),
        };
        Ok(())
    }

    fn map(&mut self, stack: &mut Stack, store: &Store, map: Fields, spare: usize, depth: usize) -> Result<(), String> {
        check_table(stack, map.len() + spare, depth)?;
        let table = stack.push_table(0, map.len() + spare);
        self.remember(stack, table, Value::Map(map), map);
        let shape = self.shape(stack, store, map, true)?;
        for (field, place) in store.fields(map).iter().zip(1..) {
            stack.push_item(shape, place);
            self.value(stack, store, field.value, depth)?;
            stack.set_field(table);
        }
        adopt_shape(stack, table, shape);
        Ok(())
    }

    fn array(&mut self, stack: &mut Stack, store: &Store, items: Fields, depth: usize) -> Result<(), String> {
        check_table(stack, items.len(), depth)?;
        let table = stack.push_table(items.len(), 0);
        self.remember(stack, table, Value::Array(items), items);
        for (item, index) in store.fields(items).iter().zip(1..) {
            self.value(stack, store, item.value, depth)?;
            stack.set_item(table, index);
        }
        if store.fields(items).iter().any(|item| origin::is_lossy(item.value, self.null_as_marker)) {
            let shape = self.shape(stack, store, items, false)?;
            adopt_shape(stack, table, shape);
        } else {
            stack.push_copy(self.array_metatable);
            stack.set_metatable(table);
        }
        Ok(())
    }

    fn remember(&mut self, stack: &mut Stack, table: Slot, source: Value, fields: Fields) {
        let count = self.origins.add_table(stack.address(table), source, fields);
        stack.push_copy(table);
        stack.set_item(self.anchors, count as i32);
    }

    /// Pushes the shape of a map or array.
    fn shape(&mut self, stack: &mut Stack, store: &Store, fields: Fields, is_map: bool) -> Result<Slot, String> {
        self.skeleton.clear();
        origin::write_skeleton(&mut self.skeleton, store, fields, is_map, self.null_as_marker);
        push_text(stack, &self.skeleton)?;
        let shape = stack.look_up(self.shapes);
        if matches!(stack.get(shape), Item::Nil) {
            stack.pop();
            self.new_shape(stack, store, is_map.then_some(fields));
        }
        Ok(shape)
    }

    #[cold]
    fn new_shape(&mut self, stack: &mut Stack, store: &Store, map: Option<Fields>) {
        let keys = store.fields(map.unwrap_or_default());
        let shape = stack.push_table(keys.len(), 0);
        for (field, place) in keys.iter().zip(1..) {
            stack.push_str(store.text(field.key));
            stack.set_item(shape, place);
        }

        let metatable = stack.push_table(2, 2);
        stack.push_str(KIND_FIELD.as_bytes());
        stack.push_number(if map.is_some() { KIND_MAP } else { KIND_ARRAY });
        stack.set_field(metatable);
        stack.push_str(&self.skeleton);
        stack.set_item(metatable, SKELETON_ITEM);
        if let Some(map) = map.filter(|_| !self.null_as_marker) {
            self.watch_nulls(stack, store, map, metatable);
        }
        stack.set_item(shape, METATABLE_ITEM);
        self.cache_shape(stack, shape, keys.len());
    }

    /// A null is an absent key to the script, so only `__newindex` can tell when the script removes one.
    fn watch_nulls(&self, stack: &mut Stack, store: &Store, map: Fields, metatable: Slot) {
        let fields = store.fields(map).iter().zip(0..);
        let mut nulls = fields.filter(|(field, _)| matches!(field.value, Value::Null)).peekable();
        if nulls.peek().is_none() {
            return;
        }
        let places = stack.push_table(0, 0);
        for (field, place) in nulls {
            stack.push_str(store.text(field.key));
            stack.push_number(f64::from(place));
            stack.set_field(places);
        }
        stack.set_item(metatable, NULLS_ITEM);
        stack.push_str(b"__newindex");
        stack.push_copy(self.watch_nulls);
        stack.set_field(metatable);
    }

    fn cache_shape(&mut self, stack: &mut Stack, shape: Slot, keys: usize) {
        if self.shapes_bytes > SHAPE_CACHE_BYTES {
            stack.push_table(0, 0);
            stack.replace(self.shapes);
            self.shapes_bytes = 0;
        }
        self.shapes_bytes += 300 + 8 * keys + self.skeleton.len();
        stack.push_str(&self.skeleton);
        stack.push_copy(shape);
        stack.set_field(self.shapes);
    }
}

/// Pops `shape`, and gives `table` its metatable.
fn adopt_shape(stack: &mut Stack, table: Slot, shape: Slot) {
    stack.push_item(shape, METATABLE_ITEM);
    stack.set_metatable(table);
    stack.pop();
}

pub fn push_text(stack: &mut Stack, text: &[u8]) -> Result<Slot, String> {
    if text.len() > MAX_STRING {
        return Err("a string is too long for Lua".into());
    }
    Ok(stack.push_str(text))
}

/// Whether a table of this size may be made at this depth.
pub fn check_table(stack: &mut Stack, entries: usize, depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH || !stack.has_room(8) {
        return Err("maps and arrays are nested too deeply for Lua".into());
    }
    if entries > MAX_TABLE {
        return Err("a map or array is too large for Lua".into());
    }
    Ok(())
}
