//! Records as a frame holds them: a sequence of MessagePack values.

use skidway_record::msgpack::{Reader, write};
use skidway_record::{Batch, Group, MAX_DEPTH, Record, Signal, Store, Text, Time, Value};

/// Filters may have nested a record deeper than any input would take it.
const STORED_DEPTH: usize = 8 * MAX_DEPTH;

/// Writes what comes before the records.
pub fn write_heading(out: &mut Vec<u8>, batch: &Batch) {
    write::string(out, batch.tag.as_bytes());
    match (batch.signal, batch.group) {
        (Signal::Logs, None) => write::array_header(out, 0),
        (Signal::Logs, Some(group)) => {
            write::array_header(out, 2);
            write::map(out, &batch.store, group.metadata);
            write::map(out, &batch.store, group.attributes);
        }
        (signal, _) => {
            write::array_header(out, 1);
            write::string(out, if signal == Signal::Metrics { b"metrics" } else { b"traces" });
        }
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
        let (signal, group) = match self.array_len()? {
            0 => (Signal::Logs, None),
            1 if self.string()? == "metrics" => (Signal::Metrics, None),
            1 => (Signal::Traces, None),
            _ => (Signal::Logs, Some(Group { metadata: self.value()?.as_map()?, attributes: self.value()?.as_map()? })),
        };
        let mut records = Vec::new();
        while !self.reader.rest().is_empty() {
            let time = Time::new(self.integer()?, self.integer()?.try_into().ok()?);
            records.push(Record { time, metadata: self.value()?.as_map()?, body: self.value()?.as_map()? });
        }
        Some(Batch { records, signal, group, ..Batch::with_store(tag, self.store) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metrics_and_traces_come_back_as_they_were_stored() {
        for signal in [Signal::Metrics, Signal::Traces] {
            let (mut batch, mut payload) = (Batch { signal, ..Batch::new("otel".into()) }, Vec::new());
            batch.push_otlp(b"\x0a\x00\xff");
            write_heading(&mut payload, &batch);
            write_record(&mut payload, &batch.store, &batch.records[0]);
            let read = Decoder::new(payload).batch().unwrap();
            assert_eq!((read.signal, read.records[0].otlp(&read.store)), (signal, &b"\x0a\x00\xff"[..]));
        }
    }
}
