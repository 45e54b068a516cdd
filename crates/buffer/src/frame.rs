//! A frame: a marker, a length, a checksum and a payload.

use crate::Position;

/// `0xc1` occurs in neither MessagePack markers nor UTF-8, so a search for the next frame seldom stops early.
pub const MARKER: [u8; 4] = *b"\xc1SKF";
pub const HEADER_LEN: usize = 12;

/// Appends a frame whose payload `write` appends. `out` will stand at `base` in the log.
pub fn append(out: &mut Vec<u8>, base: Position, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&MARKER);
    out.extend_from_slice(&[0; HEADER_LEN - MARKER.len()]);
    write(out);
    let (header, payload) = out[start..].split_at_mut(HEADER_LEN);
    header[4..8].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    header[8..].copy_from_slice(&checksum(base + start as u64, payload).to_le_bytes());
}

/// The length of the frame that `bytes` starts with, if it starts with a header.
pub fn claimed_len(bytes: &[u8]) -> Option<usize> {
    let header = bytes.get(..HEADER_LEN)?.strip_prefix(&MARKER)?;
    Some(HEADER_LEN + u32::from_le_bytes(*header.first_chunk()?) as usize)
}

/// The payload of a whole frame that stands at `position`, if it is intact.
pub fn payload(frame: &[u8], position: Position) -> Option<&[u8]> {
    let (header, payload) = frame.split_at_checked(HEADER_LEN)?;
    (header[8..] == checksum(position, payload).to_le_bytes()).then_some(payload)
}

/// Covers the position, so that a frame quoted inside a record can't pass for one.
fn checksum(position: Position, payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&position.to_le_bytes());
    hasher.update(payload);
    hasher.finalize()
}
