use std::sync::Arc;

use crate::{Fields, Signal, Store, Time, Value, json};

pub type Tag = Arc<str>;

/// The name of a list of routing rules, such as `@ROOT`.
pub type Label = Arc<str>;

/// One event. It owns the runs of its body and metadata: a second record needs a [`Store::duplicate`] of them.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub time: Time,
    pub body: Fields,
    pub metadata: Fields,
}

impl Record {
    #[inline]
    pub fn new(time: Time, body: Fields) -> Record {
        Record { time, body, metadata: Fields::EMPTY }
    }
}

/// What all records of a batch have in common, such as an OpenTelemetry resource and scope.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub metadata: Fields,
    pub attributes: Fields,
}

/// A record that a parser or filter failed on. The engine takes it to the dead letters.
#[derive(Clone, Debug)]
pub struct Rejected {
    pub record: Record,
    pub reason: String,
}

/// What becomes of a record in [`Batch::edit`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Keep,
    Drop,
    /// Sets the record aside, for this reason.
    Reject(String),
}

/// Records with one tag, and the store that they point into.
#[derive(Clone, Debug)]
pub struct Batch {
    pub tag: Tag,
    /// Which input the records came from. The engine sets it; a filter that holds records keeps sources apart.
    pub source: u32,
    /// Tells apart the files that its input reads side by side; 0 if there is only one.
    pub file: u64,
    /// Set by a plugin to send the batch to the first rule of that label. The engine clears it there.
    pub label: Option<Label>,
    pub signal: Signal,
    pub store: Store,
    pub records: Vec<Record>,
    pub group: Option<Group>,
    pub rejected: Vec<Rejected>,
}

impl Batch {
    pub fn new(tag: Tag) -> Batch {
        Batch::with_store(tag, Store::default())
    }

    pub fn with_store(tag: Tag, store: Store) -> Batch {
        Batch {
            tag,
            source: 0,
            file: 0,
            label: None,
            signal: Signal::Logs,
            store,
            records: Vec::new(),
            group: None,
            rejected: Vec::new(),
        }
    }

    /// An empty batch with the same tag, source, signal and group.
    pub fn sibling(&self) -> Batch {
        let mut store = Store::default();
        let group = self.group.map(|group| Group {
            metadata: store.import_fields(&self.store, group.metadata),
            attributes: store.import_fields(&self.store, group.attributes),
        });
        Batch {
            source: self.source,
            file: self.file,
            signal: self.signal,
            group,
            ..Batch::with_store(self.tag.clone(), store)
        }
    }

    /// Whether both are of one signal, and have no group or groups with the same content.
    pub fn has_group_of(&self, other: &Batch) -> bool {
        let content = |batch: &Batch| {
            let as_json = |map| json::to_string(&batch.store, Value::Map(map));
            batch.group.map(|group| [group.metadata, group.attributes].map(as_json))
        };
        self.signal == other.signal && content(self) == content(other)
    }

    /// The memory that this batch holds.
    pub fn size(&self) -> usize {
        size_of::<Batch>() + self.store.size() + self.records.len() * size_of::<Record>()
    }

    /// Adds a copy of a record of another store.
    pub fn import(&mut self, from: &Store, record: Record) {
        let body = self.store.import_fields(from, record.body);
        let metadata = self.store.import_fields(from, record.metadata);
        self.records.push(Record { time: record.time, body, metadata });
    }

    pub fn reject(&mut self, record: Record, reason: impl ToString) {
        self.rejected.push(Rejected { record, reason: reason.to_string() });
    }

    /// Visits each record in order, to change it and to decide on it.
    #[inline]
    pub fn edit(&mut self, mut visit: impl FnMut(&mut Store, &mut Record) -> Verdict) {
        self.records.retain_mut(|record| match visit(&mut self.store, record) {
            Verdict::Keep => true,
            Verdict::Drop => false,
            Verdict::Reject(reason) => {
                self.rejected.push(Rejected { record: *record, reason });
                false
            }
        });
    }
}
