use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;

use crate::{Folder, frame};

/// A byte's place in a log, counted across all its segments. It never goes back.
pub type Position = u64;

const MAGIC_LEN: usize = 8;
const HEADER_LEN: u64 = 16;
const VERSION: u32 = 1;
const SUFFIX: &str = ".seg";

/// What one read of a log found.
#[derive(Debug)]
pub struct Stretch<T> {
    pub items: Vec<T>,
    /// Where to read on.
    pub next: Position,
    /// Bytes that held no intact frame, and were skipped.
    pub damaged: u64,
}

/// Frames in append-only files, each named after the position of its first byte.
pub struct SegmentLog {
    pub folder: Box<dyn Folder>,
    magic: [u8; MAGIC_LEN],
    segment_size: u64,
    /// The start and end of each segment.
    segments: BTreeMap<Position, Position>,
    end: Position,
    /// The segment being written. Never one of an earlier run, whose end may be torn.
    active: Option<Position>,
}

impl SegmentLog {
    pub fn open(folder: Box<dyn Folder>, magic: [u8; MAGIC_LEN], segment_size: u64) -> io::Result<SegmentLog> {
        let files = folder.list()?.into_iter();
        let mut segments: BTreeMap<Position, Position> = files
            .filter_map(|(name, len)| {
                let start: Position = name.strip_suffix(SUFFIX)?.parse().ok()?;
                (name == file_name(start)).then_some((start, start.checked_add(len)?))
            })
            .collect();
        // A failed write may have left a segment longer than the room before the next.
        let mut next_start = Position::MAX;
        for (&start, end) in segments.iter_mut().rev() {
            *end = next_start.min(*end);
            next_start = start;
        }
        let end = segments.values().last().copied().unwrap_or(0);
        let log = SegmentLog { folder, magic, segment_size, segments, end, active: None };
        log.segments.iter().try_for_each(|(&start, &end)| log.check_version(start..end))?;
        Ok(log)
    }

    /// A damaged header is no reason to give up the frames, which have their own checksums. An intact one of
    /// another version is.
    fn check_version(&self, segment: Range<Position>) -> io::Result<()> {
        if segment.end - segment.start < HEADER_LEN {
            return Ok(());
        }
        let name = file_name(segment.start);
        let found = match self.folder.read(&name, 0, HEADER_LEN as usize) {
            Err(error) if is_gone(&error) => return Ok(()),
            found => found?,
        };
        let version = u32::from_le_bytes(*found[MAGIC_LEN..].first_chunk().expect("the header has a version"));
        if version != VERSION && found == self.header(version) {
            return Err(io::Error::other(format!("{name} has format version {version}, which is of a later release")));
        }
        Ok(())
    }

    fn header(&self, version: u32) -> Vec<u8> {
        let mut header = [&self.magic[..], &version.to_le_bytes()].concat();
        header.extend(crc32fast::hash(&header).to_le_bytes());
        header
    }

    pub fn start(&self) -> Position {
        self.segments.keys().next().copied().unwrap_or(self.end)
    }

    pub fn end(&self) -> Position {
        self.end
    }

    /// The bytes on disk.
    pub fn size(&self) -> u64 {
        self.segments.iter().map(|(start, end)| end - start).sum()
    }

    /// Where the oldest segment ends.
    pub fn first_boundary(&self) -> Option<Position> {
        self.segments.values().next().copied()
    }

    /// Keeps new frames at or after `position`.
    pub fn start_after(&mut self, position: Position) {
        self.end = self.end.max(position);
    }

    /// Appends the frames that `write` adds to its buffer, given the buffer's position, and syncs them: all or none.
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>, Position)) -> io::Result<()> {
        let start = self.active.take().filter(|start| self.end - start < self.segment_size).unwrap_or(self.end);
        let (name, offset) = (file_name(start), self.end - start);
        let mut bytes = if offset == 0 { self.header(VERSION) } else { Vec::new() };
        write(&mut bytes, self.end);
        if let Err(error) = self.folder.write(&name, offset, &bytes).and_then(|()| self.folder.sync(&name)) {
            // After a failed sync the file can't be trusted with more, so it stays closed. If it can't be cut back
            // either, the worst that a later run finds is a repeat.
            let _ = if offset == 0 { self.folder.remove(&name) } else { self.folder.truncate(&name, offset) };
            return Err(error);
        }
        self.end += bytes.len() as u64;
        self.segments.insert(start, self.end);
        self.active = Some(start);
        Ok(())
    }

    /// Decodes the frames in about `size` bytes from `from` on, which lie in one segment, each given its place and
    /// payload. It always gets further, unless `from` is the end.
    pub fn read<T>(&self, from: Position, size: usize, decode: impl Decode<T>) -> io::Result<Stretch<T>> {
        let Some((&start, &end)) = self.segments.iter().find(|&(_, &end)| end > from) else {
            return Ok(Stretch { items: Vec::new(), next: self.end, damaged: 0 });
        };
        let from = from.max(start + HEADER_LEN).min(end);
        let mut window = Window { folder: &*self.folder, start, end, size, at: from, bytes: Vec::new() };
        let mut stretch = Stretch { items: Vec::new(), next: from, damaged: 0 };
        while stretch.next < end && stretch.next - from < size as u64 {
            let (len, item) = match window.frame(stretch.next, &decode) {
                Err(error) if is_gone(&error) => (end - stretch.next, None),
                found => found?,
            };
            stretch.next += len;
            stretch.damaged += if item.is_none() { len } else { 0 };
            stretch.items.extend(item);
        }
        Ok(stretch)
    }

    /// Deletes the segments that end at or before `position`.
    pub fn remove_before(&mut self, position: Position) -> io::Result<()> {
        while let Some(oldest) = self.segments.first_entry().filter(|oldest| *oldest.get() <= position) {
            self.active.take_if(|active| active == oldest.key());
            self.folder.remove(&file_name(*oldest.key()))?;
            oldest.remove();
        }
        Ok(())
    }
}

/// For a process other than the one that appends, which never returns to a frame, nor to any segment but the last.
impl SegmentLog {
    /// Overwrites the payloads of these frames with zeros, and syncs that.
    pub fn blank(&mut self, frames: &[Range<Position>]) -> io::Result<()> {
        for (&start, &end) in &self.segments {
            let mut is_changed = false;
            for frame in frames.iter().filter(|frame| (start..end).contains(&frame.start)) {
                let (mut bytes, len) = (Vec::new(), (frame.end - frame.start) as usize);
                frame::append(&mut bytes, frame.start, |out| out.resize(len, 0));
                self.folder.write(&file_name(start), frame.start - start, &bytes)?;
                is_changed = true;
            }
            if is_changed {
                self.folder.sync(&file_name(start))?;
            }
        }
        Ok(())
    }

    /// All segments but the last.
    pub fn closed_segments(&self) -> Vec<Range<Position>> {
        self.segments.iter().rev().skip(1).map(|(&start, &end)| start..end).collect()
    }

    pub fn remove_segment(&mut self, start: Position) -> io::Result<()> {
        self.segments.remove(&start);
        self.folder.remove(&file_name(start))
    }

    /// Catches up with the segments that another process has removed.
    pub fn forget_removed(&mut self) -> io::Result<()> {
        let files = self.folder.list()?;
        self.segments.retain(|&start, _| files.iter().any(|(name, _)| *name == file_name(start)));
        self.active.take_if(|active| !self.segments.contains_key(active));
        Ok(())
    }
}

/// Makes an item of a frame, given its place and its payload; `None` counts as damage.
pub trait Decode<T>: Fn(Range<Position>, &[u8]) -> Option<T> {}

impl<T, F: Fn(Range<Position>, &[u8]) -> Option<T>> Decode<T> for F {}

/// Whether someone has deleted the file or cut it short.
pub fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof)
}

fn file_name(start: Position) -> String {
    format!("{start:020}{SUFFIX}")
}

/// A part of one segment, read ahead.
struct Window<'a> {
    folder: &'a dyn Folder,
    start: Position,
    end: Position,
    size: usize,
    at: Position,
    bytes: Vec<u8>,
}

impl Window<'_> {
    /// The frame at `position` and its length; or, if there is none, how far it is to where one may be.
    fn frame<T>(&mut self, position: Position, decode: impl Decode<T>) -> io::Result<(u64, Option<T>)> {
        let room = self.end - position;
        if let Some(len) =
            frame::claimed_len(self.bytes(position, frame::HEADER_LEN)?).filter(|&len| len as u64 <= room)
            && let Some(payload) = frame::payload(&self.bytes(position, len)?[..len], position)
        {
            return Ok((len as u64, decode(position..position + len as u64, payload)));
        }
        let rest = &self.bytes(position, frame::HEADER_LEN)?[1..];
        Ok((1 + memchr::memchr(frame::MARKER[0], rest).unwrap_or(rest.len()) as u64, None))
    }

    /// The bytes from `position` on: at least `len` of them, if the segment has as many.
    fn bytes(&mut self, position: Position, len: usize) -> io::Result<&[u8]> {
        let room = self.end - position;
        if position + room.min(len as u64) > self.at + self.bytes.len() as u64 {
            let name = file_name(self.start);
            let read = |len: usize| self.folder.read(&name, position - self.start, room.min(len as u64) as usize);
            // If someone has cut the file short, the frames before the cut are still good.
            self.bytes =
                read(len.max(self.size)).or_else(|error| if is_gone(&error) { read(len) } else { Err(error) })?;
            self.at = position;
        }
        Ok(&self.bytes[(position - self.at) as usize..])
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;
    use crate::DiskFolder;

    fn open(path: &Path) -> io::Result<SegmentLog> {
        SegmentLog::open(Box::new(DiskFolder::new(path.to_owned())), *b"TESTTEST", 1000)
    }

    fn append(log: &mut SegmentLog, numbers: Range<u8>) {
        for number in numbers {
            log.append(|out, base| frame::append(out, base, |out| out.extend([number; 88]))).unwrap();
        }
    }

    fn read_all(log: &SegmentLog) -> (Vec<u8>, u64) {
        let (mut numbers, mut damaged, mut at) = (Vec::new(), 0, 0);
        while at < log.end() {
            let stretch = log.read(at, 250, |_, payload: &[u8]| Some(payload[0])).unwrap();
            numbers.extend(stretch.items);
            damaged += stretch.damaged;
            at = stretch.next;
        }
        (numbers, damaged)
    }

    fn edit_first_segment(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(path.join(file_name(0))).unwrap();
        edit(&mut bytes);
        fs::write(path.join(file_name(0)), bytes).unwrap();
    }

    #[test]
    fn frames_come_back_in_order_across_segments_and_runs() {
        let folder = tempfile::tempdir().unwrap();
        append(&mut open(folder.path()).unwrap(), 0..25);
        let mut log = open(folder.path()).unwrap();
        append(&mut log, 25..30);
        assert_eq!(read_all(&log), ((0..30).collect(), 0));

        log.remove_before(log.first_boundary().unwrap() + 1).unwrap();
        assert_eq!(read_all(&open(folder.path()).unwrap()), ((10..30).collect(), 0));
    }

    #[test]
    fn damage_to_any_byte_costs_at_most_its_frame() {
        let folder = tempfile::tempdir().unwrap();
        append(&mut open(folder.path()).unwrap(), 0..3);
        for at in 0..316 {
            edit_first_segment(folder.path(), |bytes| bytes[at] ^= 0x41);
            let hit = at.checked_sub(16).map(|offset| (offset / 100) as u8);
            let expected = ((0..3).filter(|&number| Some(number) != hit).collect(), hit.map_or(0, |_| 100));
            assert_eq!(read_all(&open(folder.path()).unwrap()), expected, "byte {at}");
            edit_first_segment(folder.path(), |bytes| bytes[at] ^= 0x41);
        }
    }

    #[test]
    fn a_torn_end_costs_nothing_before_or_after_it() {
        let folder = tempfile::tempdir().unwrap();
        append(&mut open(folder.path()).unwrap(), 0..3);
        edit_first_segment(folder.path(), |bytes| bytes.truncate(250));
        let mut log = open(folder.path()).unwrap();
        append(&mut log, 3..4);
        assert_eq!(read_all(&log), (vec![0, 1, 3], 34));
    }

    #[test]
    fn a_segment_that_is_cut_short_while_open_keeps_its_first_frames() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = open(folder.path()).unwrap();
        append(&mut log, 0..3);
        edit_first_segment(folder.path(), |bytes| bytes.truncate(250));
        assert_eq!(read_all(&log), (vec![0, 1], 100));
    }

    #[test]
    fn a_later_version_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = open(folder.path()).unwrap();
        append(&mut log, 0..1);
        edit_first_segment(folder.path(), |bytes| bytes[..16].copy_from_slice(&log.header(2)));
        assert!(open(folder.path()).err().unwrap().to_string().contains("format version 2"));
    }
}
