//! The file of open windows and undelivered rows, as docs/formats.md specifies it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use skidway_plugin::Log;
use skidway_record::Batch;
use xxhash_rust::xxh3::xxh3_64;

use crate::codec::{Decoder, Encoder};

pub const FILE: &str = "windows";
const MAGIC: &[u8; 8] = b"SKIDWAYW";
const VERSION: u32 = 1;
/// Stands before the name of a stream that isn't routable.
const PRIVATE: &str = "\0";

#[derive(Default)]
pub struct Saved {
    /// Each task's query, and its windows.
    pub tasks: Vec<(String, Vec<u8>)>,
    pub rows: Vec<SavedRows>,
}

pub struct SavedRows {
    pub stream: String,
    pub is_private: bool,
    pub batch: Batch,
}

pub fn encode_rows(stream: &str, is_private: bool, batch: &Batch) -> Vec<u8> {
    let mut out = Encoder::default();
    out.bytes([if is_private { PRIVATE } else { "" }, stream].concat().as_bytes());
    out.bytes(batch.tag.as_bytes());
    batch.records.iter().for_each(|record| out.record(&batch.store, record));
    out.0
}

/// Empty if there is nothing to keep.
pub fn encode<'a>(tasks: &[(String, Vec<u8>)], rows: impl ExactSizeIterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    if tasks.is_empty() && rows.len() == 0 {
        return Vec::new();
    }
    let mut out = Encoder([&MAGIC[..], &VERSION.to_le_bytes()].concat());
    out.count(tasks.len());
    tasks.iter().flat_map(|(text, windows)| [text.as_bytes(), windows]).for_each(|bytes| out.bytes(bytes));
    out.count(rows.len());
    rows.for_each(|rows| out.bytes(rows));
    out.0.extend(xxh3_64(&out.0).to_le_bytes());
    out.0
}

fn decode(mut from: Decoder) -> Option<Saved> {
    let tasks = from.list(|from| Some((from.text()?, from.bytes()?.to_vec())))?;
    let rows = from.list(|from| {
        let mut rows = Decoder::new(from.bytes()?.to_vec());
        let (stream, tag) = (rows.text()?, rows.text()?);
        let (stream, is_private) = stream.strip_prefix(PRIVATE).map_or((&*stream, false), |name| (name, true));
        Some(SavedRows { stream: stream.into(), is_private, batch: rows.into_batch(&tag)? })
    })?;
    Some(Saved { tasks, rows })
}

/// A damaged file is moved aside, as it must not keep the pipeline from running.
pub fn read(folder: &Path, log: &Log) -> Result<Saved> {
    let path = folder.join(FILE);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Saved::default()),
        read => read.with_context(|| format!("can't read {}", path.display()))?,
    };
    let intact = bytes.split_last_chunk().filter(|(all, sum)| xxh3_64(all) == u64::from_le_bytes(**sum));
    if let Some((version, rest)) = intact.and_then(|(all, _)| all.strip_prefix(MAGIC)?.split_first_chunk()) {
        let version = u32::from_le_bytes(*version);
        ensure!(version <= VERSION, "{} has version {version}, which needs a newer Skidway", path.display());
        if let Some(saved) = decode(Decoder::new(rest.to_vec())) {
            return Ok(saved);
        }
    }
    let aside = path.with_extension("damaged");
    fs::rename(&path, &aside).with_context(|| format!("can't move the damaged {}", path.display()))?;
    log.error(format_args!("the windows of the last run are damaged and left out; see {}", aside.display()));
    Ok(Saved::default())
}

/// Replaces the file in one step, and syncs it. Without content, it is removed.
pub fn write(folder: &Path, content: &[u8]) -> io::Result<()> {
    let (path, new) = (folder.join(FILE), folder.join(FILE).with_extension("new"));
    if !content.is_empty() {
        let mut file = File::create(&new)?;
        file.write_all(content)?;
        file.sync_data()?;
        fs::rename(new, path)?;
    } else if path.try_exists()? {
        fs::remove_file(path)?;
    }
    File::open(folder)?.sync_all()
}
