//! Reads one file block by block, and notices when its content is no longer what was read before.

use std::fs::File;
use std::io;

use crate::append::append_from;
use crate::gzip::{self, Inflater};
use crate::identity::{Checkpoint, Digest, Fingerprint, HEAD_SIZE, MARKER_SIZE, bytes_before, marker_size, read_head};
use crate::lines::{LineRules, Lines, Splitter};
use crate::window::Window;

const BLOCK_SIZE: usize = 96 * 1024;
/// With a sixth of the block, room for the keys and values that join its batch, so that it needn't be moved.
const SPARE_ROOM: usize = 128;

#[derive(Debug, PartialEq, Eq)]
pub enum Read {
    /// There may be more to read.
    More,
    End,
    /// The file was truncated or overwritten. Nothing was read.
    Replaced,
}

#[derive(Debug)]
struct Packed {
    inflater: Inflater,
    /// The last place from which unpacking can start, and the offset in the text that belongs to it.
    base: (Checkpoint, u64),
    damaged: bool,
}

impl Packed {
    fn new(from: Checkpoint) -> Box<Self> {
        Box::new(Self { inflater: Inflater::new(from.offset), base: (from, 0), damaged: false })
    }
}

#[derive(Debug)]
pub struct Reader {
    window: Window,
    splitter: Splitter,
    head: Digest,
    packed: Option<Box<Packed>>,
    /// Where reading is to start, until the file has been checked against it.
    unchecked: Option<Checkpoint>,
}

impl Reader {
    pub fn new(from: Fingerprint, gzip: bool, rules: LineRules) -> Self {
        let Fingerprint { head, checkpoint } = from;
        let (start, line_start) = if gzip { (0, checkpoint.unpacked) } else { (checkpoint.offset, checkpoint.offset) };
        Self {
            window: Window { bytes: Vec::new(), start },
            splitter: Splitter::new(rules, line_start),
            head,
            packed: gzip.then(|| Packed::new(checkpoint)),
            unchecked: (checkpoint.offset > 0).then_some(checkpoint),
        }
    }

    pub fn head(&self) -> Digest {
        self.head
    }

    /// How far the file has been read.
    pub fn offset(&self) -> u64 {
        self.packed.as_ref().map_or(self.window.end(), |packed| packed.inflater.offset())
    }

    /// Where in the text the next line starts.
    pub fn line_start(&self) -> u64 {
        self.splitter.line_start()
    }

    /// True for a gzip file whose last member so far has ended, and with it the last line.
    pub fn is_sealed(&self) -> bool {
        self.packed.as_ref().is_some_and(|packed| packed.inflater.is_between_members() || packed.damaged)
    }

    /// True for a gzip file that, so far, ends in the middle of a member.
    pub fn is_cut_short(&self) -> bool {
        self.packed.is_some() && !self.is_sealed()
    }

    /// What a file must hold for reading to go on in it.
    pub fn fingerprint(&self) -> Fingerprint {
        let checkpoint = match &self.packed {
            Some(packed) => Checkpoint { unpacked: self.splitter.line_start() - packed.base.1, ..packed.base.0 },
            None => self.unchecked.or_else(|| self.checkpoint_in_window(self.window.end())).unwrap_or_default(),
        };
        Fingerprint { head: self.head, checkpoint }
    }

    /// Goes on in a gzip copy of the file that was read so far.
    pub fn repack(&mut self) {
        self.window = Window::default();
        self.splitter.search_again();
        self.head = Digest::default();
        self.packed = Some(Packed::new(Checkpoint::default()));
        self.unchecked = None;
    }

    /// Reads the next block. `size` is the file's length, as last seen.
    pub fn read(&mut self, file: &File, size: u64) -> io::Result<Read> {
        if let Some(checkpoint) = self.unchecked
            && !self.check_start(file, checkpoint)?
        {
            return Ok(Read::Replaced);
        }
        if self.packed.is_some() { self.read_packed(file, size) } else { self.read_plain(file, size) }
    }

    fn check_start(&mut self, file: &File, start: Checkpoint) -> io::Result<bool> {
        let before = bytes_before(file, start.offset)?;
        if !start.follows(&before) {
            return Ok(false);
        }
        if self.packed.is_none() {
            self.window = Window { start: start.offset - before.len() as u64, bytes: before };
        } else if !gzip::can_start_at(file, start.offset)? {
            // Fluent Bit stopped in the middle of a member.
            self.packed = Some(Packed::new(Checkpoint::default()));
        }
        self.unchecked = None;
        Ok(true)
    }

    /// Reads the last bytes again with the new ones: if they are unchanged, and the head too, it is the same text.
    fn read_plain(&mut self, file: &File, size: u64) -> io::Result<Read> {
        let end = self.window.end();
        // Files under /proc claim to be empty.
        let unread = if size == 0 { HEAD_SIZE as u64 } else { size.saturating_sub(end) };
        // One byte more than is expected, so that a short read proves that the end is reached.
        let wanted = (unread + 1).min(BLOCK_SIZE as u64) as usize;
        self.window.reserve(wanted + wanted / 6 + SPARE_ROOM);
        let bytes = &mut self.window.bytes;
        let overlap = bytes.len().saturating_sub(MARKER_SIZE)..bytes.len();
        let mut known = [0; MARKER_SIZE];
        let known = &mut known[..overlap.len()];
        known.copy_from_slice(&bytes[overlap.clone()]);
        bytes.truncate(overlap.start);

        let read = append_from(file, end - overlap.len() as u64, overlap.len() + wanted, bytes);
        let continues = bytes.get(overlap.clone()) == Some(known);
        let outcome = read.and_then(|count| match continues && self.check_head(file)? {
            true if count == overlap.len() + wanted => Ok(Read::More),
            true => Ok(Read::End),
            false => Ok(Read::Replaced),
        });
        if !matches!(outcome, Ok(Read::More | Read::End)) {
            self.window.bytes.truncate(overlap.start);
            self.window.bytes.extend_from_slice(known);
        }
        outcome
    }

    fn read_packed(&mut self, file: &File, size: u64) -> io::Result<Read> {
        if size < self.offset() || !self.check_head(file)? {
            return Ok(Read::Replaced);
        }
        let Some(packed) = self.packed.as_mut().filter(|packed| !packed.damaged) else { return Ok(Read::End) };
        self.window.reserve(BLOCK_SIZE);
        let read = packed.inflater.read(file, &mut self.window.bytes);
        packed.damaged = read.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::InvalidData);
        if self.window.start == 0 {
            self.splitter.read_mark(&self.window.bytes);
        }
        read.map(|()| if self.window.bytes.len() < self.window.bytes.capacity() { Read::End } else { Read::More })
    }

    fn check_head(&mut self, file: &File) -> io::Result<bool> {
        let mut space = [0; HEAD_SIZE];
        let head = read_head(file, &mut space)?;
        if !self.head.is_start_of(head) {
            return Ok(false);
        }
        if head.len() > self.head.size {
            self.head = Digest::of(head);
        }
        self.splitter.read_mark(head);
        Ok(true)
    }

    /// Takes the lines that have been read, and with `finish` an unfinished last one.
    pub fn take_lines(&mut self, finish: bool, lines: &mut Lines) -> Vec<u8> {
        self.splitter.split(&mut self.window, finish, lines)
    }

    /// The place to resume from, once all lines taken so far are delivered but for those from `held` on.
    pub fn checkpoint(&mut self, file: Option<&File>, held: Option<u64>) -> Option<Checkpoint> {
        if self.unchecked.is_some() {
            return self.unchecked;
        }
        let offset = held.unwrap_or(self.splitter.line_start());
        let Some(packed) = &mut self.packed else {
            return self.checkpoint_in_window(offset).or_else(|| Checkpoint::at(file?, offset).ok());
        };
        if packed.inflater.is_between_members() && offset == self.window.end() {
            packed.base = (Checkpoint::at(file?, packed.inflater.offset()).ok()?, offset);
        }
        Some(Checkpoint { unpacked: offset.checked_sub(packed.base.1)?, ..packed.base.0 })
    }

    fn checkpoint_in_window(&self, offset: u64) -> Option<Checkpoint> {
        let end = offset.checked_sub(self.window.start)? as usize;
        let bytes = self.window.bytes.get(end.checked_sub(marker_size(offset))?..end)?;
        Some(Checkpoint { offset, marker: Digest::of(bytes), unpacked: 0 })
    }
}

#[cfg(test)]
pub mod tests {
    use std::io::Write;
    use std::os::unix::fs::FileExt;

    use super::*;
    use crate::lines::tests::RULES;

    pub fn packed(text: &str) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    fn append(file: &File, bytes: &[u8]) {
        file.write_all_at(bytes, file.metadata().unwrap().len()).unwrap();
    }

    fn read_block(reader: &mut Reader, file: &File) -> (Read, Vec<String>) {
        let read = reader.read(file, file.metadata().unwrap().len()).unwrap();
        let mut lines = Lines::default();
        let text = reader.take_lines(false, &mut lines);
        (read, lines.list.iter().map(|line| String::from_utf8_lossy(&text[line.range.clone()]).into()).collect())
    }

    #[test]
    fn a_file_refilled_past_the_offset_is_seen_as_replaced() {
        let (file, padding) = (tempfile::tempfile().unwrap(), "x".repeat(60));
        append(&file, format!("one {padding}\nunfini").as_bytes());
        let mut reader = Reader::new(Fingerprint::default(), false, RULES);
        assert_eq!(read_block(&mut reader, &file), (Read::End, vec![format!("one {padding}")]));
        assert_eq!(reader.checkpoint(None, None), Checkpoint::at(&file, 65).ok());

        file.write_all_at(b"two", 0).unwrap();
        append(&file, b"shed\n");
        assert_eq!(read_block(&mut reader, &file), (Read::Replaced, vec![]));
        file.write_all_at(b"one", 0).unwrap();
        assert_eq!(read_block(&mut reader, &file), (Read::End, vec!["unfinished".into()]));
        file.set_len(70).unwrap();
        assert_eq!(read_block(&mut reader, &file).0, Read::Replaced);
    }

    #[test]
    fn reading_resumes_from_every_checkpoint() {
        let expected: Vec<_> = (0..30_000).map(|n| format!("line {n}")).collect();
        let text = expected.join("\n") + "\n";
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let two_members = [packed(&text[..1003]), packed(&text[1003..])].concat();
        for (bytes, gzip) in [(text.into_bytes(), false), (utf16, false), (two_members, true)] {
            let file = tempfile::tempfile().unwrap();
            append(&file, &bytes);
            let (mut from, mut seen) = (Fingerprint::default(), Vec::new());
            while from.checkpoint.offset < bytes.len() as u64 {
                assert!(from.matches(&file).unwrap());
                let mut reader = Reader::new(from, gzip, RULES);
                seen.extend(
                    std::iter::repeat_with(|| read_block(&mut reader, &file).1).find(|l| !l.is_empty()).unwrap(),
                );
                from = Fingerprint { checkpoint: reader.checkpoint(Some(&file), None).unwrap(), head: reader.head() };
            }
            assert!(seen == expected);
        }
    }

    #[test]
    fn a_gzip_file_may_grow_and_damage_is_reported_once() {
        let (file, mut reader) = (tempfile::tempfile().unwrap(), Reader::new(Fingerprint::default(), true, RULES));
        let mut seen = Vec::new();
        for byte in [packed("a\nb\n"), vec![0; 3], packed("c\n")].concat() {
            append(&file, &[byte]);
            seen.extend(read_block(&mut reader, &file).1);
        }
        assert_eq!(seen, ["a", "b", "c"]);
        append(&file, b"no gzip");
        assert!(reader.read(&file, 1000).is_err());
        assert_eq!(reader.read(&file, 1000).unwrap(), Read::End);
    }
}
