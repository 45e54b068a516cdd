//! Unpacks a gzip file block by block. It may have many members, and may still be growing.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::{Decompress, FlushDecompress, Status};

const MAGIC: [u8; 2] = [0x1f, 0x8b];
const INPUT_SIZE: usize = 16 * 1024;
const WINDOW_BITS: u8 = 15;

pub fn is_gzip_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// Whether unpacking can begin at `offset`: a member starts there, or the file ends there.
pub fn can_start_at(file: &File, offset: u64) -> io::Result<bool> {
    let mut start = [0; 2];
    let size = file.read_at(&mut start, offset)?;
    Ok(MAGIC.starts_with(&start[..size]))
}

#[derive(Debug)]
pub struct Inflater {
    /// The offset of the next packed byte.
    offset: u64,
    member: Option<Decompress>,
}

impl Inflater {
    pub fn new(offset: u64) -> Self {
        Self { offset, member: None }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn is_between_members(&self) -> bool {
        self.member.is_none()
    }

    /// Fills the spare capacity of `text`, or less if the file ends. Damage is an `InvalidData` error.
    pub fn read(&mut self, file: &File, text: &mut Vec<u8>) -> io::Result<()> {
        let mut space = [0; INPUT_SIZE];
        let mut packed: &[u8] = &[];
        while text.len() < text.capacity() {
            if packed.is_empty() {
                let size = file.read_at(&mut space, self.offset)?;
                packed = &space[..size];
            }
            if packed.is_empty() && self.member.is_none() {
                break;
            }
            // Tape-minded tools pad a file with zeros.
            if self.member.is_none() && packed[0] == 0 {
                (self.offset, packed) = (self.offset + 1, &packed[1..]);
                continue;
            }
            let member = self.member.get_or_insert_with(|| Decompress::new_gzip(WINDOW_BITS));
            let (taken_before, text_before) = (member.total_in(), text.len());
            let status = member.decompress_vec(packed, text, FlushDecompress::None).map_err(|error| {
                io::Error::new(io::ErrorKind::InvalidData, format!("it is not valid gzip ({error})"))
            })?;
            let taken = member.total_in() - taken_before;
            self.offset += taken;
            packed = &packed[taken as usize..];
            if status == Status::StreamEnd {
                self.member = None;
            } else if taken == 0 && text.len() == text_before {
                break;
            }
        }
        Ok(())
    }
}
