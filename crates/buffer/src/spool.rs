use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use skidway_record::Batch;

use crate::codec::{self, Decoder};
use crate::segments::{SegmentLog, is_gone};
use crate::{Folder, Position, Stretch, frame};

const MAGIC: [u8; 8] = *b"SKIDWAYB";
const PROGRESS_FILE: &str = "progress";
const PROGRESS_LEN: usize = 12;
/// Damage costs a whole frame, so frames stay small.
const FRAME_SIZE: usize = 64 << 10;

/// The backlog of one output: the records that it has yet to deliver, and how far it has come.
pub struct Spool {
    log: SegmentLog,
    progress: Position,
    /// Whether the progress file is torn, and may turn back into an older note at a power cut.
    has_torn_note: bool,
}

impl Spool {
    pub const SEGMENT_SIZE: u64 = 16 << 20;

    /// The folder of an output's backlog, within the state folder.
    pub fn path(state: &Path, output: &str) -> PathBuf {
        const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
        state.join("buffer").join(format!("to-{}", utf8_percent_encode(output, UNSAFE)))
    }

    /// The names of the outputs that have a folder there, in order.
    pub fn outputs(state: &Path) -> io::Result<Vec<String>> {
        let entries = match fs::read_dir(state.join("buffer")) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?.collect::<io::Result<Vec<_>>>()?,
        };
        let decode = |folder: &str| Some(percent_decode_str(folder.strip_prefix("to-")?).decode_utf8().ok()?.into());
        let mut names: Vec<String> = entries.iter().filter_map(|entry| decode(entry.file_name().to_str()?)).collect();
        names.sort();
        Ok(names)
    }

    /// Writes nothing.
    pub fn open(folder: Box<dyn Folder>, segment_size: u64) -> io::Result<Spool> {
        let (progress, has_note) = match folder.read(PROGRESS_FILE, 0, PROGRESS_LEN) {
            Err(error) if is_gone(&error) => (None, error.kind() != ErrorKind::NotFound),
            bytes => (decode_progress(&bytes?), true),
        };
        let mut log = SegmentLog::open(folder, MAGIC, segment_size)?;
        log.start_after(progress.unwrap_or(0));
        Ok(Spool {
            progress: progress.unwrap_or(0).max(log.start()),
            log,
            has_torn_note: has_note && progress.is_none(),
        })
    }

    /// All before this is delivered.
    pub fn progress(&self) -> Position {
        self.progress
    }

    pub fn end(&self) -> Position {
        self.log.end()
    }

    /// The bytes on disk.
    pub fn size(&self) -> u64 {
        self.log.size()
    }

    /// Stores the batches with one write and one sync: all or none. Tells where the frames of `second` begin.
    pub fn append(&mut self, first: &[Arc<Batch>], second: &[Arc<Batch>]) -> io::Result<Position> {
        // Without a note, positions may have started again, and the older one would mark new records as delivered.
        if self.has_torn_note {
            self.log.folder.remove(PROGRESS_FILE)?;
            self.has_torn_note = false;
        }
        let mut between = 0;
        self.log.append(|out, base| {
            first.iter().for_each(|batch| append_frames(out, base, batch));
            between = base + out.len() as u64;
            second.iter().for_each(|batch| append_frames(out, base, batch));
        })?;
        Ok(between)
    }

    /// The batches in about `size` bytes from `from` on.
    pub fn read(&self, from: Position, size: usize) -> io::Result<Stretch<Batch>> {
        self.log.read(from, size, |_, payload: &[u8]| Decoder::new(payload.to_vec()).batch())
    }

    /// Notes that all before `position` is delivered, and frees its room. The note isn't synced: losing it causes
    /// only a repeat.
    pub fn release(&mut self, position: Position) -> io::Result<()> {
        self.progress = self.progress.max(position);
        // Room is freed first, as the note may need some.
        self.log.remove_before(self.progress)?;
        self.log.folder.write(PROGRESS_FILE, 0, &encode_progress(self.progress))
    }
}

fn append_frames(out: &mut Vec<u8>, base: Position, batch: &Batch) {
    let mut records = batch.records.iter().peekable();
    while records.peek().is_some() {
        frame::append(out, base, |out| {
            codec::write_heading(out, batch);
            let full = out.len() + FRAME_SIZE;
            while let Some(record) = records.next_if(|_| out.len() < full) {
                codec::write_record(out, &batch.store, record);
            }
        });
    }
}

fn encode_progress(position: Position) -> Vec<u8> {
    let position = position.to_le_bytes();
    [&position[..], &crc32fast::hash(&position).to_le_bytes()].concat()
}

fn decode_progress(bytes: &[u8]) -> Option<Position> {
    Some(Position::from_le_bytes(*bytes.first_chunk()?)).filter(|&position| encode_progress(position) == bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_output_name_stays_inside_the_buffer_folder() {
        let state = tempfile::tempdir().unwrap();
        let names = ["..", "../etc/x", "größe 1", "http.0"];
        for name in names {
            let path = Spool::path(state.path(), name);
            assert_eq!(path.parent().unwrap(), state.path().join("buffer"));
            fs::create_dir_all(path).unwrap();
        }
        assert_eq!(Spool::outputs(state.path()).unwrap(), names);
    }
}
