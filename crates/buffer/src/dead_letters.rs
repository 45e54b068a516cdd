use std::io;
use std::path::{Path, PathBuf};

use skidway_record::msgpack::write;
use skidway_record::{Batch, Store, Time};

use crate::codec::{self, Decoder};
use crate::segments::SegmentLog;
use crate::{DiskFolder, Position, Stretch, frame};

const MAGIC: [u8; 8] = *b"SKIDWAYD";
const READ_SIZE: usize = 64 << 10;

/// Records that one stage of a pipeline set aside together.
#[derive(Debug)]
pub struct Letters {
    pub when: Time,
    /// The stage's name in the log, such as `filter:lua:lua.0`.
    pub stage: String,
    pub batch: Batch,
    /// One for each record of the batch.
    pub reasons: Vec<String>,
}

/// The dead letters of a pipeline, compressed, oldest first.
pub struct DeadLetterStore {
    log: SegmentLog,
    capacity: u64,
}

impl DeadLetterStore {
    pub const DEFAULT_CAPACITY: u64 = 1 << 30;

    /// Their folder, within the state folder.
    pub fn path(state: &Path) -> PathBuf {
        state.join("dead-letters")
    }

    /// Writes nothing.
    pub fn open(state: &Path, capacity: u64) -> io::Result<DeadLetterStore> {
        let folder = Box::new(DiskFolder::new(DeadLetterStore::path(state)));
        Ok(DeadLetterStore { log: SegmentLog::open(folder, MAGIC, capacity / 64)?, capacity })
    }

    /// The bytes on disk.
    pub fn size(&self) -> u64 {
        self.log.size()
    }

    pub fn end(&self) -> Position {
        self.log.end()
    }

    /// Stores them with one write and one sync: all or none.
    pub fn append<'a>(&mut self, all: impl IntoIterator<Item = &'a Letters>) -> io::Result<()> {
        let payloads: io::Result<Vec<_>> =
            all.into_iter().map(|letters| zstd::bulk::compress(&encode(letters), 1)).collect();
        let payloads = payloads?;
        self.log.append(|out, base| {
            payloads.iter().for_each(|payload| frame::append(out, base, |out| out.extend_from_slice(payload)));
        })
    }

    /// The next few from `from` on; 0 is the start.
    pub fn read(&self, from: Position) -> io::Result<Stretch<Letters>> {
        self.log.read(from, READ_SIZE, |payload| decode(decompress(payload).ok()?))
    }

    /// Deletes the oldest until the rest fit the capacity, and counts their records.
    pub fn trim(&mut self) -> io::Result<usize> {
        let mut count = 0;
        while let Some(boundary) = self.log.first_boundary().filter(|_| self.size() > self.capacity) {
            let mut at = self.log.start();
            while at < boundary {
                let stretch = self.read(at)?;
                count += stretch.items.iter().map(|letters| letters.reasons.len()).sum::<usize>();
                at = stretch.next;
            }
            self.log.remove_before(boundary)?;
        }
        Ok(count)
    }
}

fn decompress(payload: &[u8]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    io::copy(&mut io::Read::take(zstd::Decoder::with_buffer(payload)?, Store::MAX_BYTES as u64), &mut bytes)?;
    Ok(bytes)
}

fn encode(letters: &Letters) -> Vec<u8> {
    let mut out = Vec::new();
    write::integer(&mut out, letters.when.seconds());
    write::string(&mut out, letters.stage.as_bytes());
    write::array_header(&mut out, letters.reasons.len());
    letters.reasons.iter().for_each(|reason| write::string(&mut out, reason.as_bytes()));
    codec::write_heading(&mut out, &letters.batch);
    letters.batch.records.iter().for_each(|record| codec::write_record(&mut out, &letters.batch.store, record));
    out
}

fn decode(payload: Vec<u8>) -> Option<Letters> {
    let mut decoder = Decoder::new(payload);
    let when = Time::new(decoder.integer()?, 0);
    let stage = decoder.string()?.to_owned();
    let reasons: Vec<_> =
        (0..decoder.array_len()?).map(|_| decoder.string().map(str::to_owned)).collect::<Option<_>>()?;
    let batch = decoder.batch().filter(|batch| batch.records.len() == reasons.len())?;
    Some(Letters { when, stage, batch, reasons })
}

#[cfg(test)]
mod tests {
    use skidway_record::{Fields, Record};

    use super::*;

    #[test]
    fn the_oldest_go_when_the_store_is_full_and_are_counted() {
        let state = tempfile::tempdir().unwrap();
        let mut store = DeadLetterStore::open(state.path(), 2000).unwrap();
        let mut dropped = 0;
        for number in 0..60 {
            let mut batch = Batch::new("app".into());
            batch.records.push(Record::new(Time::new(number, 0), Fields::EMPTY));
            let letters = Letters { when: Time::now(), stage: "filter".into(), batch, reasons: vec!["why".into()] };
            store.append([&letters]).unwrap();
            dropped += store.trim().unwrap();
            assert!(store.size() <= 2000);
        }
        assert!(dropped > 0);
        let oldest = &store.read(0).unwrap().items[0];
        assert_eq!((oldest.batch.records[0].time.seconds(), oldest.reasons[0].as_str()), (dropped as i64, "why"));
    }
}
