//! What differs between the products: how a record names its container, and which fields it gets.

use skidway_record::{Fields, Record, Store, Time, Value, Verdict};

use crate::object::Object;

/// What a tag or a record tells of the container that wrote it.
#[derive(Debug, Default)]
pub struct Identity {
    pub namespace: Option<String>,
    pub pod: Option<String>,
    pub container: Option<String>,
    pub container_id: Option<String>,
    pub container_hash: Option<String>,
    pub pod_uid: Option<String>,
}

/// The text from which an [`Identity`] is read.
#[derive(Clone, Copy)]
pub enum Clue<'a> {
    Tag(&'a [u8]),
    /// What [`Layout::clue_in_record`] wrote.
    Record(&'a [u8]),
}

/// All that is known of a container.
pub struct Facts<'a> {
    pub identity: &'a Identity,
    /// The time of its first record.
    pub time: Time,
    pub pod: Option<&'a Object>,
    pub namespace: Option<&'a Object>,
    /// Whether what is absent is known not to exist. Otherwise the cluster hasn't said.
    pub is_certain: bool,
    /// Whether a pod or a namespace is absent that the config asks for.
    pub is_lacking: bool,
}

pub trait Layout: Send + 'static {
    /// What a container asks to have done to its records.
    type Wishes: Send + Sync;

    fn start(&mut self) -> skidway_plugin::Result<()> {
        Ok(())
    }

    /// Whether records may name their container, and so one batch may hold several.
    fn reads_records(&self) -> bool;

    /// Appends what names this record's container. With `false`, the tag does.
    fn clue_in_record(&self, store: &Store, body: Fields, clue: &mut Vec<u8>) -> bool;

    /// With `None`, the records pass unchanged.
    fn identify(&self, clue: Clue<'_>) -> Option<Identity>;

    /// Changes when [`describe`](Layout::describe) may give something else for the same facts.
    fn revision(&self) -> u64 {
        0
    }

    /// Writes the fields that each of the container's records gets.
    fn describe(&self, facts: &Facts<'_>, fields: &mut Map<'_>) -> Self::Wishes;

    /// `fields` are those of `describe`, in the record's store. They are shared by the batch.
    fn apply(&self, store: &mut Store, record: &mut Record, fields: Fields, wishes: &Self::Wishes) -> Verdict;
}

/// A map under construction.
pub struct Map<'a>(&'a mut Store);

impl Map<'_> {
    pub fn build<T>(store: &mut Store, fill: impl FnOnce(&mut Map<'_>) -> T) -> (Fields, T) {
        let mark = store.begin();
        let result = fill(&mut Map(store));
        (store.finish(mark), result)
    }

    pub fn value(&mut self, key: &str, make: impl FnOnce(&mut Store) -> Value) {
        let (key, value) = (self.0.add_text(key), make(self.0));
        self.0.push(key, value);
    }

    /// Adds nothing for `None`.
    pub fn text(&mut self, key: &str, text: Option<impl AsRef<str>>) {
        if let Some(text) = text {
            self.value(key, |store| store.add_str(text.as_ref()));
        }
    }

    pub fn map(&mut self, key: &str, fill: impl FnOnce(&mut Map<'_>)) {
        self.value(key, |store| Value::Map(Map::build(store, fill).0));
    }

    /// Adds nothing for `None`.
    pub fn pairs(&mut self, key: &str, pairs: Option<&[(String, String)]>) {
        if let Some(pairs) = pairs {
            self.map(key, |map| pairs.iter().for_each(|(key, value)| map.text(key, Some(value))));
        }
    }
}
