use skidway_fluentd_base::{RecordKey, set_key};
use skidway_record::{Checkpoint, Fields, Store, Value};

/// A map that an output may change, as it can't change its records. Its memory serves one record after another.
#[derive(Clone)]
pub struct Draft {
    pub store: Store,
    pub map: Fields,
    empty: Checkpoint,
}

/// A field to leave out of a [`Draft`].
#[derive(Clone)]
pub struct Omission {
    pub key: RecordKey,
    /// Whether it is left out, given its value.
    pub applies: fn(Value) -> bool,
}

impl Omission {
    pub fn always(key: RecordKey) -> Omission {
        Omission { key, applies: |_| true }
    }
}

impl Default for Draft {
    fn default() -> Draft {
        let store = Store::default();
        Draft { empty: store.checkpoint(), store, map: Fields::EMPTY }
    }
}

impl Draft {
    pub fn clear(&mut self) {
        self.store.roll_back(self.empty);
        self.map = Fields::EMPTY;
    }

    /// Becomes a copy of the map without those fields.
    pub fn copy_without(&mut self, from: &Store, map: Fields, omissions: &[Omission]) {
        self.clear();
        let mark = self.store.begin();
        for field in from.fields(map) {
            let name = from.text(field.key);
            let omits = |Omission { key, applies }: &Omission| {
                key.0.key().as_bytes() == name && !key.0.is_nested() && applies(field.value)
            };
            if !omissions.iter().any(omits) {
                let (key, value) = (self.store.add_text(name), self.store.import(from, field.value));
                self.store.push(key, value);
            }
        }
        self.map = self.store.finish(mark);
        for Omission { key, applies } in omissions.iter().filter(|omission| omission.key.0.is_nested()) {
            if key.get(&self.store, self.map).is_some_and(applies) {
                key.remove(&mut self.store, &mut self.map);
            }
        }
    }

    /// Adds a field at the end. If its key is there already, JSON shows this one alone.
    pub fn add(&mut self, key: impl AsRef<[u8]>, value: Value) {
        let key = self.store.add_text(key);
        self.store.append(&mut self.map, key, value);
    }

    pub fn add_text(&mut self, key: impl AsRef<[u8]>, text: impl AsRef<[u8]>) {
        let value = self.store.add_str(text);
        self.add(key, value);
    }

    /// Adds a value of another store.
    pub fn add_from(&mut self, key: impl AsRef<[u8]>, from: &Store, value: Value) {
        let value = self.store.import(from, value);
        self.add(key, value);
    }

    /// Adds the text that `write` makes, unless that is empty.
    pub fn add_written(&mut self, key: impl AsRef<[u8]>, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        let text = self.store.write_text(|_, out| write(out));
        if !text.is_empty() {
            self.add(key, Value::Str(text));
        }
        !text.is_empty()
    }

    /// As in a Ruby hash: a key that is there keeps its place.
    pub fn set(&mut self, key: &str, value: Value) {
        set_key(&mut self.store, &mut self.map, key, value);
    }
}
