//! What Fluentd keeps in separate chunks. The engine's chunks know only tags, so an output splits them further.

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use skidway_options::OptionValue;
use skidway_plugin::Chunk;
use skidway_record::{Batch, Record, Tag, Time, Value};

use crate::{RecordKey, write_to_s};

#[derive(Clone, Debug, Default)]
pub struct ChunkKeys {
    pub tag: bool,
    pub time: Option<Timekey>,
    /// Each as it is written, and as it is looked up.
    pub fields: Vec<(String, RecordKey)>,
}

/// Spans of event time, aligned to the clocks of a zone.
#[derive(Clone, Debug)]
pub struct Timekey {
    pub seconds: i64,
    pub zone: TimeZone,
}

/// What the records of a [`Part`] have in common.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChunkKey {
    pub tag: Option<Tag>,
    /// The second at which their span starts.
    pub timekey: Option<i64>,
    /// The text of each of [`ChunkKeys::fields`]; empty where the record lacks it.
    pub values: Vec<Vec<u8>>,
}

/// One chunk as Fluentd would have made it.
#[derive(Debug)]
pub struct Part<'a> {
    pub key: ChunkKey,
    /// Each with its position in the engine's chunk, for a `RecordFailure`.
    pub records: Vec<(usize, &'a Batch, &'a Record)>,
}

impl Timekey {
    pub fn start_of(&self, time: Time) -> i64 {
        let offset = Timestamp::from_second(time.seconds()).map_or(0, |at| self.zone.to_offset(at).seconds());
        time.seconds().saturating_sub(time.seconds().saturating_add(offset.into()).rem_euclid(self.seconds))
    }
}

impl ChunkKeys {
    pub(crate) fn new(names: &[String], timekey: Option<Timekey>) -> Result<ChunkKeys, String> {
        let mut keys = ChunkKeys::default();
        for name in names {
            match name.as_str() {
                "tag" => keys.tag = true,
                "time" => {
                    keys.time = Some(timekey.clone().ok_or("the chunk key `time` needs a `timekey` of 1s or more")?)
                }
                _ if name.starts_with("$[") => return Err(format!("write the chunk key `{name}` as $.a.b")),
                _ => keys.fields.push((name.clone(), RecordKey::parse(name)?)),
            }
        }
        Ok(keys)
    }

    /// The parts, in the order of their first records.
    pub fn split<'a>(&self, chunk: &Chunk<'a>) -> Vec<Part<'a>> {
        let (mut parts, mut positions) = (Vec::<Part<'a>>::new(), HashMap::<ChunkKey, usize>::default());
        let mut key = ChunkKey { values: vec![Vec::new(); self.fields.len()], ..ChunkKey::default() };
        let mut present = 0;
        for (index, (batch, record)) in chunk.batch_records().enumerate() {
            self.fill(&mut key, batch, record);
            if parts.get(present).is_none_or(|part| part.key != key) {
                present = positions.get(&key).copied().unwrap_or_else(|| {
                    positions.insert(key.clone(), parts.len());
                    parts.push(Part { key: key.clone(), records: Vec::new() });
                    parts.len() - 1
                });
            }
            parts[present].records.push((index, batch, record));
        }
        parts
    }

    fn fill(&self, key: &mut ChunkKey, batch: &Batch, record: &Record) {
        if self.tag && key.tag.as_ref() != Some(&batch.tag) {
            key.tag = Some(batch.tag.clone());
        }
        key.timekey = self.time.as_ref().map(|span| span.start_of(record.time));
        for (text, (_, field)) in key.values.iter_mut().zip(&self.fields) {
            text.clear();
            write_to_s(text, &batch.store, field.get(&batch.store, record.body).unwrap_or(Value::Null));
        }
    }
}
