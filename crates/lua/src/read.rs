//! From Lua tables back to maps and arrays.
//!
//! Each table is compared with a [`Template`], which gives the order of its old keys and the exact form of its
//! unchanged values. Reading allocates nothing in Lua, so no finalizer can change a table that is being walked.

use skidway_record::msgpack;
use skidway_record::{Field, Fields, MAX_DEPTH, Store, Text, Value, json};

use crate::origin::{self, EMPTY_ARRAY, KIND_ARRAY, KIND_MAP, NULL, Origins, SKELETON_ITEM};
use crate::stack::{Item, Slot, Stack};

/// How many values a result may have beyond those that went in. Tables that share tables can unfold without bound.
const MAX_NEW_VALUES: usize = 1 << 22;
/// Keys of a larger map are found by binary search.
const WIDE: usize = 64;

/// How tables and numbers are understood.
pub struct Rules {
    pub int_keys: Vec<String>,
    pub array_keys: Vec<String>,
    /// Whether nulls reached the script as a marker. If not, it never saw them, and they are put back.
    pub null_as_marker: bool,
    pub max_depth: usize,
    pub empty_is_array: bool,
    /// An array longer than `sparse_length`, and than `sparse_ratio` times its items, becomes a map.
    pub sparse_length: usize,
    pub sparse_ratio: usize,
    /// Whether functions and the like are left out. If not, they are errors.
    pub skip_unsupported: bool,
}

impl Default for Rules {
    fn default() -> Rules {
        Rules {
            int_keys: Vec::new(),
            array_keys: Vec::new(),
            null_as_marker: false,
            max_depth: MAX_DEPTH,
            empty_is_array: false,
            sparse_length: 1024,
            sparse_ratio: 2,
            skip_unsupported: false,
        }
    }
}

/// Says what a value holds that can't be read, to follow words such as "the record has".
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("a table that contains itself")]
    Cycle,
    #[error("tables nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("more than {MAX_NEW_VALUES} new values")]
    TooMany,
    #[error("more data than a batch can hold")]
    TooLarge,
    #[error("{0} as a key")]
    Key(&'static str),
    #[error("{0} as a value")]
    Value(&'static str),
}

/// Lua values that reading needs.
#[derive(Clone, Copy)]
pub struct Aids {
    /// The string [`origin::KIND_FIELD`].
    pub kind_field: Slot,
    /// For each map, the places of the nulls that the script has assigned to.
    pub assigned_nulls: Slot,
}

/// Buffers that are used again for each record.
#[derive(Default)]
pub struct Scratch {
    entries: Vec<Entry>,
    /// The addresses of the tables being read, outermost first.
    ancestors: Vec<usize>,
}

struct Entry {
    place: Place,
    field: Field,
}

/// In the order of output.
#[derive(Clone, Copy)]
enum Place {
    /// A key of the template, by its position there.
    Old(u32),
    /// A positive integer key, which has no text yet.
    Index(u32),
    New,
}

impl Place {
    fn rank(self) -> u64 {
        match self {
            Place::Old(position) => position.into(),
            Place::Index(index) => 1 << 32 | u64::from(index),
            Place::New => u64::MAX,
        }
    }
}

/// The map or array that a table was made from, or else the one that stood in its place.
#[derive(Default)]
struct Template {
    map: Fields,
    items: Fields,
    /// Whether the table was made from it. Only then does the table own its nulls.
    is_origin: bool,
    /// For a wide map, the positions of its keys in sorted order.
    sorted: Vec<u32>,
}

impl Template {
    fn new(store: &Store, source: Value, is_origin: bool) -> Template {
        match source {
            Value::Array(items) => Template { items, is_origin, ..Template::default() },
            Value::Map(map) => {
                let mut sorted = Vec::new();
                if map.len() > WIDE {
                    sorted.extend(0..map.len() as u32);
                    sorted.sort_by_key(|&place| store.text(store.fields(map)[place as usize].key));
                }
                Template { map, is_origin, sorted, items: Fields::EMPTY }
            }
            _ => Template::default(),
        }
    }

    /// The position of `key`; the last, if it repeats.
    #[inline(always)]
    fn find(&self, store: &Store, key: &[u8]) -> Option<usize> {
        if self.sorted.is_empty() {
            return store.position(self.map, key);
        }
        let key_at = |place: u32| store.text(store.fields(self.map)[place as usize].key);
        let after = self.sorted.partition_point(|&place| key_at(place) <= key);
        self.sorted[..after].last().filter(|&&place| key_at(place) == key).map(|&place| place as usize)
    }
}

pub struct Reader<'a, 'vm> {
    pub stack: &'a mut Stack<'vm>,
    pub store: &'a mut Store,
    pub rules: &'a Rules,
    pub origins: &'a Origins,
    pub aids: Aids,
    pub scratch: &'a mut Scratch,
    /// Starts at 0.
    pub values_read: usize,
}

impl Reader<'_, '_> {
    /// Reads the value in `slot`, which takes the place of `old`. A failure leaves litter on the stack and in the
    /// store.
    pub fn read(&mut self, slot: Slot, old: Value) -> Result<Value, Fault> {
        self.scratch.entries.clear();
        self.scratch.ancestors.clear();
        Ok(self.value(slot, old, None)?.unwrap_or(Value::Null))
    }

    /// `None` for a value that is left out.
    #[inline(always)]
    fn value(&mut self, slot: Slot, old: Value, key: Option<Text>) -> Result<Option<Value>, Fault> {
        Ok(Some(match self.stack.get(slot) {
            Item::Str(bytes) => match old {
                Value::Str(text) | Value::Bin(text) | Value::Ext(_, text) if self.store.is(text, bytes) => old,
                _ => Value::Str(add_text(self.store, bytes)?),
            },
            Item::Number(number) => self.number(number, old, key),
            Item::Table => self.table(slot, old, key)?,
            Item::Bool(truth) => Value::Bool(truth),
            Item::Nil | Item::Marker(NULL) => Value::Null,
            Item::Marker(EMPTY_ARRAY) => Value::Array(Fields::EMPTY),
            _ if self.rules.skip_unsupported => return Ok(None),
            other => return Err(Fault::Value(other.type_name())),
        }))
    }

    fn number(&self, number: f64, old: Value, key: Option<Text>) -> Value {
        let value = match old.as_f64() {
            Some(unchanged) if unchanged == number => old,
            _ => self.origins.large_integer(number).unwrap_or_else(|| plain_number(number)),
        };
        match value {
            Value::Float(number) if self.is_listed(&self.rules.int_keys, key) => plain_number(number.trunc()),
            _ => value,
        }
    }

    fn is_listed(&self, keys: &[String], key: Option<Text>) -> bool {
        key.is_some_and(|key| keys.iter().any(|listed| listed.as_bytes() == self.store.text(key)))
    }

    #[inline(never)]
    fn table(&mut self, table: Slot, old: Value, key: Option<Text>) -> Result<Value, Fault> {
        let address = self.enter(table)?;
        let template = self.template(table, address, old)?;
        let first = self.scratch.entries.len();
        self.stack.push_nil();
        while let Some((key, value)) = self.stack.next(table) {
            self.entry(key, value, &template)?;
            self.stack.pop();
        }
        self.count(self.scratch.entries.len() - first + template.sorted.len())?;

        let value = match self.array_length(table, first, &template, key) {
            Some(length) => Value::Array(self.finish_array(first, length)?),
            None => {
                self.restore_nulls(table, first, &template);
                Value::Map(self.finish_map(first))
            }
        };
        self.scratch.ancestors.pop();
        Ok(value)
    }

    /// Returns the table's address.
    fn enter(&mut self, table: Slot) -> Result<usize, Fault> {
        let (address, ancestors) = (self.stack.address(table), &mut self.scratch.ancestors);
        if ancestors.contains(&address) {
            return Err(Fault::Cycle);
        }
        if ancestors.len() >= self.rules.max_depth || !self.stack.has_room(8) {
            return Err(Fault::TooDeep(ancestors.len()));
        }
        ancestors.push(address);
        Ok(address)
    }

    fn count(&mut self, values: usize) -> Result<(), Fault> {
        self.values_read += values;
        if self.values_read > MAX_NEW_VALUES + 2 * self.origins.size {
            return Err(Fault::TooMany);
        }
        if self.store.size() > Store::MAX_BYTES { Err(Fault::TooLarge) } else { Ok(()) }
    }

    fn template(&mut self, table: Slot, address: usize, old: Value) -> Result<Template, Fault> {
        let origin = match self.origins.table(address) {
            None => self.skeleton(table)?,
            known => known,
        };
        Ok(Template::new(self.store, origin.unwrap_or(old), origin.is_some()))
    }

    fn skeleton(&mut self, table: Slot) -> Result<Option<Value>, Fault> {
        let height = self.stack.height();
        let Some(metatable) = self.stack.push_metatable(table) else { return Ok(None) };
        let slot = self.stack.push_item(metatable, SKELETON_ITEM);
        let skeleton = match self.stack.get(slot) {
            Item::Str(bytes) => msgpack::Reader::new(add_text(self.store, bytes)?).value(self.store).ok(),
            _ => None,
        };
        self.stack.truncate(height);
        Ok(skeleton)
    }

    fn entry(&mut self, key: Slot, value: Slot, template: &Template) -> Result<(), Fault> {
        let (place, old) = self.key(key, template)?;
        let name = (!matches!(place, Place::Index(_))).then_some(old.key);
        if let Some(value) = self.value(value, old.value, name)? {
            self.scratch.entries.push(Entry { place, field: Field::new(old.key, value) });
        }
        Ok(())
    }

    /// Where a key goes, its text, and the template's value for it.
    fn key(&mut self, key: Slot, template: &Template) -> Result<(Place, Field), Fault> {
        let text = match self.stack.get(key) {
            Item::Str(name) => match template.find(self.store, name) {
                Some(place) => return Ok((Place::Old(place as u32), self.store.fields(template.map)[place])),
                None => add_text(self.store, name)?,
            },
            Item::Number(number) if number >= 1.0 && f64::from(number as u32) == number => {
                return Ok((Place::Index(number as u32), Field::item(self.old_item(template, number as usize))));
            }
            Item::Number(number) => key_text(self.store, plain_number(number)),
            Item::Bool(truth) => key_text(self.store, Value::Bool(truth)),
            other => return Err(Fault::Key(other.type_name())),
        };
        Ok((Place::New, Field::new(text, Value::Null)))
    }

    fn old_item(&self, template: &Template, index: usize) -> Value {
        match self.store.fields(template.items).get(index - 1) {
            Some(item) => item.value,
            // Each part of a split record takes the place of the record. Indexing a wide one for each is too slow.
            None if self.scratch.ancestors.len() == 1 && template.sorted.is_empty() => Value::Map(template.map),
            None => Value::Null,
        }
    }

    /// `None` if the table, whose entries start at `first`, is a map.
    fn array_length(&mut self, table: Slot, first: usize, template: &Template, key: Option<Text>) -> Option<usize> {
        let entries = &self.scratch.entries[first..];
        let count = entries.len();
        let last = entries.iter().try_fold(0, |last, entry| match entry.place {
            Place::Index(index) => Some(last.max(index as usize)),
            _ => None,
        })?;
        let old_items = if template.is_origin { self.store.fields(template.items) } else { &[] };
        let rules = self.rules;
        if last > rules.sparse_length.max(count.saturating_mul(rules.sparse_ratio)).max(old_items.len()) {
            return None;
        }
        if !old_items.is_empty() {
            // Nulls at the end left no trace in the table. They stay unless the script moved the end.
            let old_last = old_items.iter().rposition(|item| !matches!(item.value, Value::Null));
            let is_same_end = !rules.null_as_marker && old_last.map_or(0, |place| place + 1) == last;
            return Some(if is_same_end { old_items.len() } else { last });
        }
        let is_array = self.is_listed(&rules.array_keys, key)
            || self.is_marked_array(table).unwrap_or(count > 0 || rules.empty_is_array);
        is_array.then_some(last)
    }

    /// `None` if no metatable says.
    fn is_marked_array(&mut self, table: Slot) -> Option<bool> {
        let height = self.stack.height();
        let metatable = self.stack.push_metatable(table)?;
        self.stack.push_copy(self.aids.kind_field);
        let kind = self.stack.look_up(metatable);
        let is_array = match self.stack.get(kind) {
            Item::Number(KIND_ARRAY) => Some(true),
            Item::Number(KIND_MAP) => Some(false),
            _ => None,
        };
        self.stack.truncate(height);
        is_array
    }

    fn finish_array(&mut self, first: usize, length: usize) -> Result<Fields, Fault> {
        self.count(length - (self.scratch.entries.len() - first))?;
        let items = self.store.add_fields(std::iter::repeat_n(Field::item(Value::Null), length));
        for entry in self.scratch.entries.drain(first..) {
            if let Place::Index(index) = entry.place {
                self.store.fields_mut(items)[index as usize - 1] = entry.field;
            }
        }
        Ok(items)
    }

    /// Adds the nulls of the table's origin, but for those that the script has assigned to.
    fn restore_nulls(&mut self, table: Slot, first: usize, template: &Template) {
        let fields = self.store.fields(template.map);
        let is_null = |field: &Field| matches!(field.value, Value::Null);
        if !template.is_origin || self.rules.null_as_marker || !fields.iter().any(is_null) {
            return;
        }
        let entries = &mut self.scratch.entries;
        let present = first..entries.len();
        entries[present.clone()].sort_unstable_by_key(|entry| entry.place.rank());
        self.stack.push_copy(table);
        let assigned = self.stack.look_up(self.aids.assigned_nulls);
        for (position, &field) in fields.iter().enumerate().filter(|(_, field)| is_null(field)) {
            let place = Place::Old(position as u32);
            if template.find(self.store, self.store.text(field.key)) == Some(position)
                && entries[present.clone()].binary_search_by_key(&place.rank(), |entry| entry.place.rank()).is_err()
                && !has_item(self.stack, assigned, position as i32)
            {
                entries.push(Entry { place, field });
            }
        }
        self.stack.pop();
    }

    fn finish_map(&mut self, first: usize) -> Fields {
        let (store, entries) = (&mut *self.store, &mut self.scratch.entries);
        for entry in &mut entries[first..] {
            if let Place::Index(index) = entry.place {
                entry.field.key = key_text(store, Value::Int(index.into()));
            }
        }
        let own = &mut entries[first..];
        own.sort_unstable_by_key(|entry| entry.place.rank());
        let new = own.partition_point(|entry| !matches!(entry.place, Place::New));
        own[new..].sort_unstable_by_key(|entry| store.text(entry.field.key));
        let map = store.add_fields(own.iter().map(|entry| entry.field));
        entries.truncate(first);
        map
    }
}

fn plain_number(number: f64) -> Value {
    origin::whole(number).map_or(Value::Float(number), Value::Int)
}

fn add_text(store: &mut Store, bytes: &[u8]) -> Result<Text, Fault> {
    if store.has_room(bytes.len()) { Ok(store.add_text(bytes)) } else { Err(Fault::TooLarge) }
}

fn key_text(store: &mut Store, key: Value) -> Text {
    store.write_text(|store, out| json::Writer::UTF8.value(out, store, key))
}

/// Whether `slot` holds a table with this item.
fn has_item(stack: &mut Stack, slot: Slot, index: i32) -> bool {
    if !matches!(stack.get(slot), Item::Table) {
        return false;
    }
    let item = stack.push_item(slot, index);
    let found = !matches!(stack.get(item), Item::Nil);
    stack.pop();
    found
}
