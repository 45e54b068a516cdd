use crate::{Field, Fields, Text, Value};

/// The text and the fields of one batch: the block that was read, then whatever was added to it.
///
/// Text never changes once stored. The editing methods change a run of fields in place, so they are only for a run
/// that nothing else refers to: a record's own body or metadata, or a run just made. Nested maps and arrays may be
/// shared; to change one, [`duplicate`](Store::duplicate) it and store the copy in its parent.
#[derive(Clone, Debug, Default)]
pub struct Store {
    pub(crate) bytes: Vec<u8>,
    pub(crate) table: Table,
    /// Text being built from `bytes`, which joins it when done.
    pub(crate) scratch: Vec<u8>,
    /// Nested maps that many records share, each with its JSON.
    pub(crate) encoded: Vec<(Fields, Text)>,
}

/// Finished runs of fields, and a stack of those still being built.
#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub(crate) fields: Vec<Field>,
    pub(crate) open: Vec<Field>,
}

/// How little text a block may have for each of its fields, those that filters add included, and need no more room.
const TEXT_PER_FIELD: usize = 10;
const SMALL_BLOCK: usize = 16 << 10;
const LARGE_BLOCK: usize = 256 << 10;

/// The start of a map or array under construction.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Mark(usize);

/// How much a store held at some moment.
#[derive(Clone, Copy, Debug)]
pub struct Checkpoint {
    bytes: usize,
    fields: usize,
    open: Mark,
}

impl Table {
    #[inline]
    pub(crate) fn begin(&self) -> Mark {
        Mark(self.open.len())
    }

    #[inline]
    pub(crate) fn finish(&mut self, mark: Mark) -> Fields {
        let start = self.fields.len();
        self.fields.extend_from_slice(&self.open[mark.0..]);
        self.open.truncate(mark.0);
        Fields::at(start..self.fields.len())
    }

    /// Forgets all that was built since the table had `len` finished fields and stood at `mark`.
    pub(crate) fn roll_back(&mut self, len: usize, mark: Mark) {
        self.fields.truncate(len);
        self.open.truncate(mark.0);
    }
}

/// Text.
impl Store {
    /// Handles are 32 bits wide. Code that stores text of any size asks [`has_room`](Store::has_room) first; the
    /// margin is for the bounded additions of everything else.
    pub const MAX_BYTES: usize = 1 << 30;

    /// Takes over a block that was read; [`Text::at`] then names its parts.
    pub fn from_block(block: Vec<u8>) -> Store {
        // A table that grows large is copied again and again, which costs more than room that is never touched.
        let expected = if block.len() < SMALL_BLOCK { 0 } else { block.len().min(LARGE_BLOCK) / TEXT_PER_FIELD };
        let fields = Vec::with_capacity(expected);
        Store { bytes: block, table: Table { fields, open: Vec::new() }, ..Store::default() }
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.bytes.len().saturating_add(bytes) <= Store::MAX_BYTES
    }

    /// The memory that this store holds.
    pub fn size(&self) -> usize {
        self.bytes.len() + self.table.fields.len() * size_of::<Field>()
    }

    #[inline]
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { bytes: self.bytes.len(), fields: self.table.fields.len(), open: self.begin() }
    }

    /// Forgets all that was added since `checkpoint`; handles to it must not be used again.
    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.bytes.truncate(checkpoint.bytes);
        self.encoded.retain(|(_, json)| json.range().end <= checkpoint.bytes);
        self.table.roll_back(checkpoint.fields, checkpoint.open);
    }

    /// How many entries and items its maps and arrays have.
    pub fn value_count(&self) -> usize {
        self.table.fields.len()
    }

    /// Its text alone, which is near the size of its records once they are encoded.
    pub fn text_size(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn text(&self, text: Text) -> &[u8] {
        &self.bytes[text.range()]
    }

    /// Whether the text is these bytes. Keys are short, and calling the C library would cost more than comparing them.
    #[inline(always)]
    pub fn is(&self, text: Text, bytes: &[u8]) -> bool {
        if text.len() != bytes.len() {
            return false;
        }
        let own = self.text(text);
        match bytes.len() {
            0 => true,
            1..4 => own[0] == bytes[0] && own[own.len() / 2] == bytes[bytes.len() / 2] && own.last() == bytes.last(),
            4..8 => own.first_chunk::<4>() == bytes.first_chunk() && own.last_chunk::<4>() == bytes.last_chunk(),
            8..=16 => own.first_chunk::<8>() == bytes.first_chunk() && own.last_chunk::<8>() == bytes.last_chunk(),
            _ => own == bytes,
        }
    }

    /// What follows the text in the store, such as the end of a line that was read.
    #[inline]
    pub fn byte_after(&self, text: Text) -> Option<u8> {
        self.bytes.get(text.range().end).copied()
    }

    /// The bytes of a string; `None` for any other value.
    #[inline]
    pub fn str(&self, value: Value) -> Option<&[u8]> {
        value.as_str().map(|text| self.text(text))
    }

    #[inline]
    pub fn add_text(&mut self, bytes: impl AsRef<[u8]>) -> Text {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytes.as_ref());
        self.text_since(start)
    }

    /// Gives `earlier`, which may be from any store, if this one has these bytes there.
    #[inline]
    pub fn add_text_again(&mut self, bytes: &[u8], earlier: Text) -> Text {
        if self.bytes.get(earlier.range()) == Some(bytes) { earlier } else { self.add_text(bytes) }
    }

    #[inline]
    pub fn add_str(&mut self, bytes: impl AsRef<[u8]>) -> Value {
        Value::Str(self.add_text(bytes))
    }

    /// Stores the parts, end to end.
    #[inline]
    pub fn concat(&mut self, parts: impl IntoIterator<Item = Text>) -> Text {
        let start = self.bytes.len();
        for part in parts {
            self.bytes.extend_from_within(part.range());
        }
        self.text_since(start)
    }

    /// Stores what `write` puts in the empty buffer that it is given. It may read the store meanwhile.
    #[inline]
    pub fn write_text(&mut self, write: impl FnOnce(&Store, &mut Vec<u8>)) -> Text {
        let mut scratch = std::mem::take(&mut self.scratch);
        scratch.clear();
        write(self, &mut scratch);
        let text = self.add_text(&scratch);
        self.scratch = scratch;
        text
    }

    /// The JSON writer copies whole windows, and is slower at text that lies within one of the store's end. That is
    /// often a key that every record has.
    pub fn pad(&mut self) {
        let room = self.bytes.capacity() - self.bytes.len();
        self.bytes.extend(std::iter::repeat_n(0, room.min(crate::json::WINDOW_SIZE)));
    }

    #[inline]
    pub(crate) fn text_since(&self, start: usize) -> Text {
        assert!(u32::try_from(self.bytes.len()).is_ok(), "a batch holds less than 4 GiB of text");
        Text::at(start..self.bytes.len())
    }
}

/// Reading and building maps and arrays.
impl Store {
    #[inline]
    pub fn fields(&self, fields: Fields) -> &[Field] {
        &self.table.fields[fields.range()]
    }

    /// Where `key` stands in the map. Of duplicate keys the last counts, as in JSON output.
    #[inline(always)]
    pub fn position(&self, map: Fields, key: &[u8]) -> Option<usize> {
        let fields = self.fields(map);
        let mut place = fields.len();
        while place > 0 {
            place -= 1;
            if self.is(fields[place].key, key) {
                return Some(place);
            }
        }
        None
    }

    #[inline]
    pub fn get(&self, map: Fields, key: &[u8]) -> Option<Value> {
        self.position(map, key).map(|index| self.fields(map)[index].value)
    }

    #[inline(always)]
    pub fn add_fields(&mut self, fields: impl IntoIterator<Item = Field>) -> Fields {
        let start = self.table.fields.len();
        self.table.fields.extend(fields);
        Fields::at(start..self.table.fields.len())
    }

    /// Starts a map or array. [`push`](Store::push) fills it; others may be begun and finished in between.
    #[inline]
    pub fn begin(&self) -> Mark {
        self.table.begin()
    }

    #[inline]
    pub fn push(&mut self, key: Text, value: Value) {
        self.table.open.push(Field { key, value });
    }

    /// Pushes every field of a finished run.
    #[inline]
    pub fn push_all(&mut self, fields: Fields) {
        self.table.open.extend_from_slice(&self.table.fields[fields.range()]);
    }

    #[inline]
    pub fn finish(&mut self, mark: Mark) -> Fields {
        self.table.finish(mark)
    }

    /// Gives up what was pushed since `mark`.
    #[inline]
    pub fn discard(&mut self, mark: Mark) {
        self.table.open.truncate(mark.0);
    }

    /// A copy of the run that may be edited. What it nests stays shared.
    #[inline]
    pub fn duplicate(&mut self, fields: Fields) -> Fields {
        let start = self.table.fields.len();
        self.table.fields.extend_from_within(fields.range());
        Fields::at(start..self.table.fields.len())
    }

    /// Copies a value of another store, with all that it nests.
    pub fn import(&mut self, from: &Store, value: Value) -> Value {
        match value {
            Value::Str(text) => Value::Str(self.add_text(from.text(text))),
            Value::Bin(text) => Value::Bin(self.add_text(from.text(text))),
            Value::Ext(kind, text) => Value::Ext(kind, self.add_text(from.text(text))),
            Value::Array(items) => Value::Array(self.import_fields(from, items)),
            Value::Map(entries) => Value::Map(self.import_fields(from, entries)),
            Value::Null | Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::Float(_) => value,
        }
    }

    pub fn import_fields(&mut self, from: &Store, fields: Fields) -> Fields {
        let mark = self.begin();
        for field in from.fields(fields) {
            let key = self.add_text(from.text(field.key));
            let value = self.import(from, field.value);
            self.push(key, value);
        }
        self.finish(mark)
    }
}

/// Editing a run in place.
impl Store {
    #[inline]
    pub fn fields_mut(&mut self, fields: Fields) -> &mut [Field] {
        &mut self.table.fields[fields.range()]
    }

    /// Adds a field at the end. The run moves to the end of the table first, unless it is there already.
    #[inline(always)]
    pub fn append(&mut self, fields: &mut Fields, key: Text, value: Value) {
        if fields.range().end != self.table.fields.len() {
            *fields = self.duplicate(*fields);
        }
        self.table.fields.push(Field { key, value });
        fields.len += 1;
    }

    #[inline]
    pub fn insert(&mut self, fields: &mut Fields, index: usize, key: Text, value: Value) {
        self.append(fields, key, value);
        self.fields_mut(*fields)[index..].rotate_right(1);
    }

    #[inline]
    pub fn remove(&mut self, fields: &mut Fields, index: usize) -> Field {
        let run = self.fields_mut(*fields);
        let removed = run[index];
        if index == 0 {
            fields.start += 1;
        } else {
            run.copy_within(index + 1.., index);
        }
        fields.len -= 1;
        removed
    }

    /// Keeps the fields for which `keep`, given the store and the field, says so.
    #[inline]
    pub fn retain(&mut self, fields: &mut Fields, mut keep: impl FnMut(&Store, Field) -> bool) {
        let Some(kept) = self.fields(*fields).iter().position(|&field| !keep(self, field)) else { return };
        let mut end = fields.range().start + kept;
        for index in end + 1..fields.range().end {
            let field = self.table.fields[index];
            if keep(self, field) {
                self.table.fields[end] = field;
                end += 1;
            }
        }
        *fields = Fields::at(fields.range().start..end);
    }

    /// Removes every field with this key.
    #[inline]
    pub fn remove_key(&mut self, map: &mut Fields, key: &[u8]) {
        self.retain(map, |store, field| !store.is(field.key, key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json;

    fn map(store: &mut Store, json: &str) -> Fields {
        let text = store.add_text(json);
        json::parse(store, text).unwrap().as_map().unwrap()
    }

    #[test]
    fn editing_one_map_leaves_its_neighbours_alone() {
        let mut store = Store::default();
        let mut first = map(&mut store, r#"{"a":1,"b":2,"a":3}"#);
        let mut second = map(&mut store, r#"{"c":[4]}"#);
        let key = store.add_text("new");

        store.insert(&mut first, 1, key, Value::Null);
        store.remove_key(&mut first, b"a");
        store.append(&mut second, key, Value::Bool(true));
        store.append(&mut first, key, Value::Int(5));
        store.remove(&mut first, 0);

        assert_eq!(json::to_string(&store, Value::Map(first)), r#"{"b":2,"new":5}"#);
        assert_eq!(json::to_string(&store, Value::Map(second)), r#"{"c":[4],"new":true}"#);
    }

    #[test]
    fn a_text_is_no_other_that_differs_in_one_byte() {
        let mut store = Store::default();
        for length in 0..20 {
            let (text, same) = (store.add_text(vec![b'a'; length]), vec![b'a'; length]);
            assert!(store.is(text, &same) && !store.is(text, &vec![b'a'; length + 1]));
            assert!((0..length).all(|at| !store.is(text, &[&same[..at], b"b", &same[at + 1..]].concat())));
        }
    }

    #[test]
    fn the_last_of_duplicate_keys_is_found() {
        let mut store = Store::default();
        let map = map(&mut store, r#"{"a":1,"b":2,"a":3}"#);
        assert!(matches!(store.get(map, b"a"), Some(Value::Int(3))));
        assert!(store.get(map, b"c").is_none());
    }

    #[test]
    fn an_imported_value_needs_nothing_of_its_old_store() {
        let (mut old, mut new) = (Store::default(), Store::default());
        let source = r#"{"a":[{"b":"x"},[]],"c":1.5}"#;
        let value = Value::Map(map(&mut old, source));
        let value = new.import(&old, value);
        assert_eq!(json::to_string(&new, value), source);
    }
}
