use std::io;
use std::ops::Range;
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
    pub trail: Trail,
    pub batch: Batch,
    /// One for each record of the batch.
    pub reasons: Vec<String>,
}

/// What a replay must know of the records' way so far. Each is a stage's name, or empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trail {
    /// The input whose processors and routes apply to them.
    pub input: String,
    /// The filter that gave them their tag, and which they don't pass again.
    pub retagged_by: String,
}

/// Letters as they stand in the store.
#[derive(Debug)]
pub struct Filed {
    /// Its start is their id.
    pub place: Range<Position>,
    pub letters: Letters,
}

/// The dead letters of a pipeline, compressed, oldest first.
///
/// One process at a time may append and trim. Others may read and erase meanwhile, and see what was there when they
/// opened it.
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
    pub fn read(&self, from: Position) -> io::Result<Stretch<Filed>> {
        let Stretch { items, next, damaged } = self.log.read(from, READ_SIZE, |place, payload: &[u8]| {
            let is_erased = payload.iter().all(|&byte| byte == 0);
            Some(if is_erased { None } else { Some(Filed { place, letters: decode(decompress(payload).ok()?)? }) })
        })?;
        Ok(Stretch { items: items.into_iter().flatten().collect(), next, damaged })
    }

    /// Overwrites the letters at these places.
    pub fn erase(&mut self, places: &[Range<Position>]) -> io::Result<()> {
        self.log.blank(places)
    }

    /// Deletes the files in which all is erased, but for the one that may still be written.
    pub fn free_erased(&mut self) -> io::Result<()> {
        for segment in self.log.closed_segments() {
            let (mut at, mut is_empty) = (segment.start, true);
            while is_empty && at < segment.end {
                let stretch = self.read(at)?;
                (at, is_empty) = (stretch.next, stretch.items.is_empty());
            }
            if is_empty {
                self.log.remove_segment(segment.start)?;
            }
        }
        Ok(())
    }

    /// Deletes the oldest until the rest fit the capacity, and counts their records.
    pub fn trim(&mut self) -> io::Result<usize> {
        if self.size() >= self.capacity / 2 {
            self.log.forget_removed()?;
        }
        let mut count = 0;
        while let Some(boundary) = self.log.first_boundary().filter(|_| self.size() > self.capacity) {
            let mut at = self.log.start();
            while at < boundary {
                let stretch = self.read(at)?;
                count += stretch.items.iter().map(|filed| filed.letters.reasons.len()).sum::<usize>();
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
    for name in [&letters.stage, &letters.trail.input, &letters.trail.retagged_by] {
        write::string(&mut out, name.as_bytes());
    }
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
    let trail = Trail { input: decoder.string()?.to_owned(), retagged_by: decoder.string()?.to_owned() };
    let reasons: Vec<_> =
        (0..decoder.array_len()?).map(|_| decoder.string().map(str::to_owned)).collect::<Option<_>>()?;
    let batch = decoder.batch().filter(|batch| batch.records.len() == reasons.len())?;
    Some(Letters { when, stage, trail, batch, reasons })
}

#[cfg(test)]
mod tests {
    use skidway_record::{Fields, Record};

    use super::*;

    fn letters(number: i64) -> Letters {
        let mut batch = Batch::new("app".into());
        batch.records.push(Record::new(Time::new(number, 0), Fields::EMPTY));
        Letters {
            when: Time::now(),
            stage: "filter".into(),
            trail: Trail::default(),
            batch,
            reasons: vec!["why".into()],
        }
    }

    fn all(store: &DeadLetterStore) -> Vec<Filed> {
        let (mut all, mut at) = (Vec::new(), 0);
        while at < store.end() {
            let stretch = store.read(at).unwrap();
            assert_eq!(stretch.damaged, 0);
            at = stretch.next;
            all.extend(stretch.items);
        }
        all
    }

    #[test]
    fn letters_are_erased_beside_a_writer_and_their_room_is_freed() {
        let state = tempfile::tempdir().unwrap();
        let open = || DeadLetterStore::open(state.path(), 6400).unwrap();
        let mut writer = open();
        (0..61).for_each(|number| writer.append([&letters(number)]).unwrap());
        let mut eraser = open();
        writer.append([&letters(61)]).unwrap();

        let places: Vec<_> = all(&eraser).into_iter().skip(1).map(|filed| filed.place).collect();
        eraser.erase(&places).unwrap();
        eraser.free_erased().unwrap();
        writer.append([&letters(62)]).unwrap();
        assert_eq!(writer.trim().unwrap(), 0);
        assert!(writer.size() < 600);
        let left = all(&open()).into_iter().map(|filed| filed.letters.batch.records[0].time.seconds());
        assert_eq!(left.collect::<Vec<_>>(), [0, 61, 62]);
    }

    #[test]
    fn the_oldest_go_when_the_store_is_full_and_are_counted() {
        let state = tempfile::tempdir().unwrap();
        let mut store = DeadLetterStore::open(state.path(), 2000).unwrap();
        let mut dropped = 0;
        for number in 0..60 {
            store.append([&letters(number)]).unwrap();
            dropped += store.trim().unwrap();
            assert!(store.size() <= 2000);
        }
        assert!(dropped > 0);
        let oldest = &store.read(0).unwrap().items[0].letters;
        assert_eq!((oldest.batch.records[0].time.seconds(), oldest.reasons[0].as_str()), (dropped as i64, "why"));
    }
}
