//! Reads into a vector's spare room without zeroing it first.

use std::fs::File;
use std::io;

/// Appends at most `count` bytes from `offset`, and tells how many there were.
pub fn append_from(file: &File, offset: u64, count: usize, bytes: &mut Vec<u8>) -> io::Result<usize> {
    bytes.reserve(count);
    let (filled, _) = rustix::io::pread(file, &mut bytes.spare_capacity_mut()[..count], offset)?;
    let size = filled.len();
    // SAFETY: the read has initialised the first `size` bytes of the spare capacity.
    unsafe { bytes.set_len(bytes.len() + size) };
    Ok(size)
}
