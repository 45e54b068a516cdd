//! Saved state as a flat run of MessagePack values.

use skidway_record::msgpack::{Reader, write};
use skidway_record::{Batch, Record, Store, Text, Time, Value};

#[derive(Default)]
pub struct Encoder(pub Vec<u8>);

impl Encoder {
    pub fn int(&mut self, number: i64) {
        write::integer(&mut self.0, number);
    }

    pub fn count(&mut self, count: usize) {
        self.int(count as i64);
    }

    pub fn floats(&mut self, numbers: &[f64]) {
        numbers.iter().for_each(|&number| write::value(&mut self.0, &Store::default(), Value::Float(number)));
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        write::binary(&mut self.0, bytes);
    }

    pub fn record(&mut self, store: &Store, record: &Record) {
        self.int(record.time.seconds());
        self.int(record.time.nanos().into());
        write::map(&mut self.0, store, record.metadata);
        write::map(&mut self.0, store, record.body);
    }
}

/// Each method gives `None` for what an [`Encoder`] wouldn't have written there.
pub struct Decoder {
    store: Store,
    reader: Reader,
}

impl Decoder {
    pub fn new(bytes: Vec<u8>) -> Decoder {
        Decoder { reader: Reader::new(Text::at(0..bytes.len())), store: Store::from_block(bytes) }
    }

    fn value(&mut self) -> Option<Value> {
        self.reader.value(&mut self.store).ok()
    }

    pub fn int(&mut self) -> Option<i64> {
        if let Value::Int(number) = self.value()? { Some(number) } else { None }
    }

    pub fn float(&mut self) -> Option<f64> {
        self.value()?.as_f64()
    }

    pub fn bytes(&mut self) -> Option<&[u8]> {
        if let Value::Bin(bytes) = self.value()? { Some(self.store.text(bytes)) } else { None }
    }

    pub fn text(&mut self) -> Option<String> {
        str::from_utf8(self.bytes()?).ok().map(Into::into)
    }

    /// A count, and so many items.
    pub fn list<T, C: FromIterator<T>>(&mut self, mut item: impl FnMut(&mut Decoder) -> Option<T>) -> Option<C> {
        (0..self.int()?).map(|_| item(self)).collect()
    }

    /// The records from here to the end.
    pub fn into_batch(mut self, tag: &str) -> Option<Batch> {
        let mut records = Vec::new();
        while !self.reader.rest().is_empty() {
            let time = Time::new(self.int()?, self.int()?.try_into().ok()?);
            records.push(Record { time, metadata: self.value()?.as_map()?, body: self.value()?.as_map()? });
        }
        Some(Batch { records, ..Batch::with_store(tag.into(), self.store) })
    }
}
