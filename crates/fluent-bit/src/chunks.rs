//! The chunks that Fluent Bit leaves under `storage.path`: a folder for each input, and a file for each chunk.
//!
//! A file has a header of 24 bytes, metadata with the kind of data and the tag, events, and padding.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use skidway_formats::events;
use skidway_plugin::{ChunkFiles, Context, Result};
use skidway_record::msgpack::Reader;
use skidway_record::{Batch, Store, Tag, Text};

const MAGIC: [u8; 2] = [0xc1, 0x00];
const HEADER_LEN: usize = 24;
const METADATA_MAGIC: [u8; 2] = [0xf1, 0x77];
const LOGS: u8 = 0;
const HAS_DIRECT_ROUTES: u8 = 1;
/// What stands for the checksum without `storage.checksum`, in newer and older releases.
const NO_CHECKSUM: [[u8; 4]; 2] = [[0; 4], [0xff, 0x12, 0xd9, 0x41]];
/// Chunks are closed at 2 MB, so only a huge record makes one larger.
const MAX_FILE_SIZE: u64 = 256 << 20;

pub(crate) struct StoragePath(pub PathBuf);

impl ChunkFiles for StoragePath {
    fn list(&self) -> Result<Vec<PathBuf>> {
        let mut chunks = Vec::new();
        for folder in entries(&self.0)?.iter().filter(|path| path.is_dir()) {
            chunks.extend(entries(folder)?.into_iter().filter_map(|path| Some((time_of(&path)?, path))));
        }
        chunks.sort();
        Ok(chunks.into_iter().map(|(_, path)| path).collect())
    }

    fn read(&self, chunk: &Path) -> Result<Vec<Batch>> {
        let mut bytes = Vec::new();
        File::open(chunk)?.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_SIZE, "it is larger than {} MiB", MAX_FILE_SIZE >> 20);
        decode(&bytes)
    }
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_lost_and_found = folder.ends_with("lost+found");
    let found = match fs::read_dir(folder) {
        Err(error) if is_lost_and_found || matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        entries => entries.and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()),
    };
    found.with_context(|| folder.display().to_string())
}

/// A chunk is named `PID-SECONDS.NANOSECONDS.flb`. Those that Fluent Bit has set aside as rejected are not.
fn time_of(path: &Path) -> Option<(u64, u32)> {
    let (pid, time) = path.file_name()?.to_str()?.strip_suffix(".flb")?.split_once('-')?;
    let (seconds, nanos) = time.split_once('.')?;
    pid.parse::<u32>().ok().and(seconds.parse().ok().zip(nanos.parse().ok()))
}

fn decode(file: &[u8]) -> Result<Vec<Batch>> {
    if file.is_empty() {
        return Ok(Vec::new());
    }
    let (header, rest) = file.split_first_chunk::<HEADER_LEN>().context("it is cut short")?;
    ensure!(header.starts_with(&MAGIC), "its header is damaged");
    let metadata_len = u16::from_be_bytes([header[22], header[23]]).into();
    let (metadata, rest) = rest.split_at_checked(metadata_len).context("it is cut short")?;
    let content = match u32::from_be_bytes([header[10], header[11], header[12], header[13]]) {
        0 => &rest[..unstated_len(rest)],
        len => rest.get(..len as usize).context("it is cut short")?,
    };
    let checksum = crc32fast::hash(&file[HEADER_LEN - 2..HEADER_LEN + metadata_len + content.len()]);
    // The checksum gets its final form only when the chunk is synced, which a killed process may not have done.
    let is_intact = |stored: &[u8; 4]| header[2..6] == *stored;
    ensure!(
        NO_CHECKSUM.iter().chain(&[checksum.to_be_bytes(), (!checksum).to_ne_bytes()]).any(is_intact),
        "its checksum is wrong"
    );
    match events::decode(&tag_in(metadata)?, content.to_vec()) {
        (batches, None) => Ok(batches),
        (_, Some(error)) => bail!("its records are damaged: {error}"),
    }
}

/// Older releases state no length. Their events end where the padding of zeros begins.
fn unstated_len(content: &[u8]) -> usize {
    let (mut reader, mut store) = (Reader::new(Text::at(0..content.len())), Store::from_block(content.to_vec()));
    let start = store.checkpoint();
    loop {
        let len = content.len() - reader.rest().len();
        if content[len..].iter().all(|&byte| byte == 0) {
            return len;
        }
        if content[len] == 0 || reader.value(&mut store).is_err() {
            return content.len();
        }
        store.roll_back(start);
    }
}

fn tag_in(metadata: &[u8]) -> Result<Tag> {
    let tag = match metadata.strip_prefix(&METADATA_MAGIC) {
        Some([kind, flags, tag @ ..]) => {
            ensure!(*kind == LOGS, "it holds metrics, traces or other data than logs");
            // Going by the tag could take its records to outputs that the route kept them from.
            ensure!(
                flags & HAS_DIRECT_ROUTES == 0,
                "an input's route has chosen its outputs, and its tag doesn't tell"
            );
            tag.split(|&byte| byte == 0).next().unwrap_or(tag)
        }
        _ => metadata,
    };
    Ok(String::from_utf8_lossy(tag).into())
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::bodies;

    use super::*;

    /// Written by Fluent Bit 5.1.1: without `storage.checksum`, with it, and with it until a SIGKILL.
    const PLAIN: &[u8] = include_bytes!("../samples/plain.flb");
    const CHECKSUMMED: &[u8] = include_bytes!("../samples/checksummed.flb");
    const KILLED: &[u8] = include_bytes!("../samples/killed.flb");

    fn edited(chunk: &[u8], at: usize, byte: u8) -> Vec<u8> {
        let mut chunk = chunk.to_vec();
        chunk[at] = byte;
        chunk
    }

    #[test]
    fn real_chunks_give_their_tag_and_records() {
        let without_length = edited(PLAIN, 13, 0);
        for chunk in [PLAIN, CHECKSUMMED, KILLED, &without_length] {
            let batches = decode(chunk).unwrap();
            assert_eq!(&*batches[0].tag, "app.web");
            assert_eq!(bodies(&batches[0]), [r#"{"log":"left behind"}"#; 3]);
        }
    }

    #[test]
    fn a_chunk_that_cannot_be_delivered_says_why() {
        for (chunk, why) in [
            (edited(CHECKSUMMED, 60, b'!'), "checksum"),
            (edited(PLAIN, 0, 0), "header"),
            (edited(PLAIN, 26, 1), "metrics"),
            (edited(PLAIN, 27, 1), "route"),
            (edited(PLAIN, 35, 0xc1), "records are damaged"),
            (PLAIN[..100].to_vec(), "cut short"),
        ] {
            assert!(decode(&chunk).unwrap_err().to_string().contains(why), "{why}");
        }
    }

    #[test]
    fn chunks_are_listed_oldest_first_without_the_rejected() {
        let root = tempfile::tempdir().unwrap();
        let names =
            ["tail.1/9-17.5.flb", "tail.0/10-17.40.flb", "tail.1/2-18.1.flb", "rejected/app_400_http.0_0x1.flb"];
        let paths = names.map(|name| root.path().join(name));
        for path in &paths {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, PLAIN).unwrap();
        }
        assert_eq!(StoragePath(root.path().into()).list().unwrap(), paths[..3]);
        assert!(StoragePath(root.path().join("absent")).list().unwrap().is_empty());
    }
}
