//! Records as a frame holds them: a sequence of MessagePack values.

use skidway_record::msgpack::{Reader, write};
use skidway_record::{Batch, Group, MAX_DEPTH, Record, Store, Text, Time, Value};

/// Filters may have nested a record deeper than any input would take it.
const STORED_DEPTH: usize = 8 * MAX_DEPTH;

/// Writes what comes before the records.
pub fn write_heading(out: &mut Vec<u8>, batch: &Batch) {
    write::string(out, batch.tag.as_bytes());
    write::array_header(out, batch.group.map_or(0, |_| 2));
    if let Some(group) = batch.group {
        write::map(out, &batch.store, group.metadata);
        write::map(out, &batch.store, group.attributes);
    }
}

pub fn write_record(out: &mut Vec<u8>, store: &Store, record: &Record) {
    write::integer(out, record.time.seconds());
    write::integer(out, record.time.nanos().into());
    write::map(out, store, record.metadata);
    write::map(out, store, record.body);
}

/// Reads a payload value by value. `None` means that it doesn't hold what was asked for.
pub struct Decoder {
    reader: Reader,
    store: Store,
}

impl Decoder {
    pub fn new(payload: Vec<u8>) -> Decoder {
        let reader = Reader::new(Text::at(0..payload.len())).with_max_depth(STORED_DEPTH);
        Decoder { reader, store: Store::from_block(payload) }
    }

    fn value(&mut self) -> Option<Value> {
        self.reader.value(&mut self.store).ok()
    }

    pub fn integer(&mut self) -> Option<i64> {
        if let Value::Int(number) = self.value()? { Some(number) } else { None }
    }

    pub fn string(&mut self) -> Option<&str> {
        let value = self.value()?;
        str::from_utf8(self.store.str(value)?).ok()
    }

    pub fn array_len(&mut self) -> Option<usize> {
        self.reader.enter_array(&self.store).ok()?
    }

    /// A heading, and the records up to the end of the payload.
    pub fn batch(mut self) -> Option<Batch> {
        let tag = self.string()?.into();
        let group = match self.array_len()? {
            0 => None,
            _ => Some(Group { metadata: self.value()?.as_map()?, attributes: self.value()?.as_map()? }),
        };
        let mut records = Vec::new();
        while !self.reader.rest().is_empty() {
            let time = Time::new(self.integer()?, self.integer()?.try_into().ok()?);
            records.push(Record { time, metadata: self.value()?.as_map()?, body: self.value()?.as_map()? });
        }
        Some(Batch { records, group, ..Batch::with_store(tag, self.store) })
    }
}
