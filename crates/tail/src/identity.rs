//! What tells one file from another: its inode, and a little of its content.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};

/// How much of a file's start is compared.
pub const HEAD_SIZE: usize = 1024;
/// How much before an offset is compared. Fluent Bit's database fixes this, and the hash.
pub const MARKER_SIZE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// The hash of a few bytes. That of no bytes is all zero, and matches anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    pub size: usize,
    pub hash: u64,
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        if bytes.is_empty() {
            Self::default()
        } else {
            Self { size: bytes.len(), hash: xxhash_rust::xxh3::xxh3_64(bytes) }
        }
    }

    pub fn is_start_of(self, bytes: &[u8]) -> bool {
        bytes.get(..self.size).is_some_and(|start| Self::of(start) == self)
    }
}

/// A place in a file from which reading can go on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    pub offset: u64,
    /// The bytes just before `offset`.
    pub marker: Digest,
    /// In a gzip file, how much to skip of what unpacks from `offset` on.
    pub unpacked: u64,
}

impl Checkpoint {
    pub fn at(file: &File, offset: u64) -> io::Result<Self> {
        Ok(Self { offset, marker: Digest::of(&bytes_before(file, offset)?), unpacked: 0 })
    }

    /// Whether these are the [`bytes_before`] this place.
    pub fn follows(&self, before: &[u8]) -> bool {
        before.len() == marker_size(self.offset) && self.marker.is_start_of(before)
    }
}

/// What is known of a file's content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint {
    pub head: Digest,
    pub checkpoint: Checkpoint,
}

impl Fingerprint {
    pub fn at(file: &File, offset: u64) -> io::Result<Self> {
        Ok(Self { head: Digest::of(read_head(file, &mut [0; HEAD_SIZE])?), checkpoint: Checkpoint::at(file, offset)? })
    }

    /// True if no content is known, so that any file of the right length would match.
    pub fn is_blank(&self) -> bool {
        self.head.size == 0 && self.checkpoint.marker.size == 0
    }

    pub fn matches(&self, file: &File) -> io::Result<bool> {
        Ok(self.checkpoint.follows(&bytes_before(file, self.checkpoint.offset)?)
            && self.head.is_start_of(read_head(file, &mut [0; HEAD_SIZE])?))
    }
}

pub fn marker_size(offset: u64) -> usize {
    offset.min(MARKER_SIZE as u64) as usize
}

pub fn read_head<'a>(file: &File, space: &'a mut [u8; HEAD_SIZE]) -> io::Result<&'a [u8]> {
    let size = file.read_at(space, 0)?;
    Ok(&space[..size])
}

/// The bytes that a marker at `offset` covers; fewer if the file ends before it.
pub fn bytes_before(file: &File, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; marker_size(offset)];
    let start = offset - bytes.len() as u64;
    let size = file.read_at(&mut bytes, start)?;
    bytes.truncate(size);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file_with(text: &str) -> File {
        let file = tempfile::tempfile().unwrap();
        file.write_all_at(text.as_bytes(), 0).unwrap();
        file
    }

    #[test]
    fn a_fingerprint_matches_a_longer_file_and_no_other() {
        let padding = "x".repeat(40);
        let known = Fingerprint::at(&file_with(&format!("one {padding}\n")), 45).unwrap();
        assert!(known.matches(&file_with(&format!("one {padding}\nmore\n"))).unwrap());
        assert!(!known.matches(&file_with(&format!("two {padding}\n"))).unwrap());
        assert!(!known.matches(&file_with("one ")).unwrap());
    }

    #[test]
    fn an_offset_without_a_marker_only_needs_the_length() {
        let known = Fingerprint { checkpoint: Checkpoint { offset: 4, ..Default::default() }, ..Default::default() };
        assert!(known.matches(&file_with("any\n")).unwrap());
        assert!(!known.matches(&file_with("no\n")).unwrap());
    }
}
