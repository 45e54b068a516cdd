//! The body of a bulk request. Text enters an action only here, and only as a JSON string.

use skidway_options::choice;
use skidway_plugin::RecordFailure;
use skidway_record::json::Writer;
use skidway_record::{Store, Value};

/// For a longer one, the server refuses the whole request.
const MAX_ID_SIZE: usize = 512;

choice! {
    pub enum Operation { Create = "create", Index = "index", Update = "update", Upsert = "upsert" }
}

impl Operation {
    pub fn needs_id(self) -> bool {
        matches!(self, Operation::Update | Operation::Upsert)
    }
}

/// Who decided where an item goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chooser {
    Config,
    /// By a field, its tag, or a date other than today's and yesterday's.
    Record,
}

impl Chooser {
    #[inline]
    pub fn record_if(has_chosen: bool) -> Chooser {
        if has_chosen { Chooser::Record } else { Chooser::Config }
    }
}

#[derive(Default)]
pub struct Bulk {
    pub body: Vec<u8>,
    /// For each item, the position of its record in the chunk.
    pub positions: Vec<(usize, Chooser)>,
    /// The records that no item could be made of.
    pub refused: Vec<RecordFailure>,
}

impl Bulk {
    pub fn clear(&mut self) {
        self.body.clear();
        self.positions.clear();
        self.refused.clear();
    }

    /// Adds the item that `write` makes. With an error, the record becomes a dead letter for that reason.
    #[inline]
    pub fn add(&mut self, position: usize, write: impl FnOnce(Item<'_>) -> Result<Chooser, String>) {
        let start = self.body.len();
        match write(Item(&mut self.body)) {
            Ok(chooser) => self.positions.push((position, chooser)),
            Err(reason) => {
                self.body.truncate(start);
                self.refused.push(RecordFailure { index: position, retry: false, reason });
            }
        }
    }
}

/// The place of the next item.
pub struct Item<'a>(&'a mut Vec<u8>);

impl<'a> Item<'a> {
    #[inline]
    pub fn action(self, operation: Operation, index: &[u8]) -> Result<Action<'a>, String> {
        if index.is_empty() {
            return Err("the name of its index is empty".into());
        }
        self.0.extend_from_slice(match operation {
            Operation::Create => br#"{"create":{"_index":"#,
            Operation::Index => br#"{"index":{"_index":"#,
            Operation::Update | Operation::Upsert => br#"{"update":{"_index":"#,
        });
        Writer::UTF8.string(self.0, index);
        Ok(Action(self.0))
    }
}

/// An action line that takes more parameters.
pub struct Action<'a>(&'a mut Vec<u8>);

impl Action<'_> {
    #[inline]
    pub fn text(&mut self, name: &'static str, text: &[u8]) {
        self.name(name);
        Writer::UTF8.string(self.0, text);
    }

    /// An id or a routing key from a record.
    pub fn value(&mut self, name: &'static str, store: &Store, value: Value) -> Result<(), String> {
        match value {
            Value::Map(_) | Value::Array(_) => return Err(format!("its `{name}` would be a map or an array")),
            Value::Str(text) | Value::Bin(text) if name == "_id" && text.len() > MAX_ID_SIZE => {
                return Err(format!("its `_id` is past the limit of {MAX_ID_SIZE} bytes"));
            }
            _ => self.name(name),
        }
        Writer::UTF8.value(self.0, store, value);
        Ok(())
    }

    /// Ends the action, and adds the line of JSON that `write` appends.
    #[inline]
    pub fn document(self, write: impl FnOnce(&mut Vec<u8>)) {
        self.0.extend_from_slice(b"}}\n");
        write(self.0);
        self.0.push(b'\n');
    }

    #[inline]
    fn name(&mut self, name: &str) {
        self.0.extend_from_slice(b",\"");
        self.0.extend_from_slice(name.as_bytes());
        self.0.extend_from_slice(b"\":");
    }
}
