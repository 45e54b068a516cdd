use skidway_record::{Fields, Store, Text, Value};

/// Text from the config that goes into records. All records of a batch point to one copy of it.
#[derive(Clone, Debug)]
pub struct Constant {
    bytes: Box<[u8]>,
    stored: Text,
}

impl Constant {
    pub fn new(bytes: impl AsRef<[u8]>) -> Constant {
        Constant { bytes: bytes.as_ref().into(), stored: Text::EMPTY }
    }

    /// Call it at the start of each batch.
    pub fn store_in(&mut self, store: &mut Store) {
        self.stored = store.add_text(&self.bytes);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its place in the store that it was last put in.
    pub fn text(&self) -> Text {
        self.stored
    }

    pub fn value(&self) -> Value {
        Value::Str(self.stored)
    }
}

/// Makes this the last field of the map, and the only one with its key.
pub fn put_last(store: &mut Store, map: &mut Fields, key: &Constant, value: Value) {
    // Adding before removing lets a run at the end of the table grow where it is.
    let (old_count, mut seen) = (map.len(), 0);
    store.append(map, key.text(), value);
    store.retain(map, |store, field| {
        seen += 1;
        seen > old_count || store.text(field.key) != key.bytes()
    });
}
