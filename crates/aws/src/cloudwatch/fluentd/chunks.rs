//! The chunks that Fluentd's plugin leaves in a file buffer: a row of `[tag, time, record]` in MessagePack.

use std::path::{Path, PathBuf};

use skidway_fluentd_base::Buffer;
use skidway_fluentd_base::leftovers::{self, Content, formatted};
use skidway_formats::events;
use skidway_plugin::{Build, ChunkFiles, Context, Leftovers, Result};
use skidway_record::{Batch, Record, Store, Text, Value, msgpack};

const BATCH_SIZE: usize = 1 << 20;

pub fn register(build: &mut Build<'_>, buffer: &Buffer) {
    let known = build.environment.leftovers.len();
    leftovers::register(build, buffer, Content::Bytes);
    let all = &mut build.environment.leftovers;
    for Leftovers { output, chunks } in all.split_off(known) {
        all.push(Leftovers { output, chunks: Box::new(Triples(chunks)) });
    }
}

/// Around a reader that gives each file as one record's bytes.
struct Triples(Box<dyn ChunkFiles>);

impl ChunkFiles for Triples {
    fn list(&self) -> Result<Vec<PathBuf>> {
        self.0.list()
    }

    fn read(&self, chunk: &Path) -> Result<Vec<Batch>> {
        let whole = self.0.read(chunk)?;
        let bytes = whole.first().and_then(|batch| formatted(&batch.store, batch.records.first()?)).unwrap_or_default();
        let (mut reader, mut store) =
            (msgpack::Reader::new(Text::at(0..bytes.len())), Store::from_block(bytes.to_vec()));
        let (mut batches, start) = (Vec::<Batch>::new(), store.checkpoint());
        while !reader.rest().is_empty() {
            let value = reader.value(&mut store)?;
            let (tag, record) = triple(&store, value).context("it holds something that is no event")?;
            let batch = batches.pop_if(|last| *last.tag == *tag && last.size() < BATCH_SIZE);
            batches.push_mut(batch.unwrap_or_else(|| Batch::new(tag.into()))).import(&store, record);
            store.roll_back(start);
        }
        Ok(batches)
    }

    fn remove(&self, chunk: &Path) -> std::io::Result<()> {
        self.0.remove(chunk)
    }
}

fn triple(store: &Store, value: Value) -> Option<(&str, Record)> {
    let Value::Array(items) = value else { return None };
    let [tag, time, body] = store.fields(items) else { return None };
    let (Value::Str(tag) | Value::Bin(tag)) = tag.value else { return None };
    Some((
        str::from_utf8(store.text(tag)).ok()?,
        Record::new(events::read_time(store, time.value)?, body.value.as_map()?),
    ))
}
