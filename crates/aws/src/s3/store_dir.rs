//! The text that Fluent Bit leaves in `store_dir`, where it waits for its upload.
//!
//! A file has a header of 24 bytes, metadata, content, and padding.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use skidway_plugin::{Build, ChunkFiles, Context, Leftovers, Result, ensure};
use skidway_record::{Batch, Field, Record, Store, Time, Value};

use super::inherited::{self, entries};

const FORMATTED: &str = "formatted_by_fluent_bit";
const MAGIC: [u8; 2] = [0xc1, 0x00];
const HEADER_LEN: usize = 24;
/// Fluent Bit closes a file at 1 GB at the latest.
const MAX_FILE_SIZE: u64 = 1 << 30;
const BATCH_SIZE: usize = 1 << 20;

/// The folders that an output has taken. As in Fluent Bit, the first of those that share one sends what is in it.
#[derive(Default)]
struct Claimed(Vec<PathBuf>);

/// Has the text in this folder delivered to the output that is being built, unless another gets it.
pub fn claim(build: &mut Build<'_>, folder: PathBuf) -> Option<PathBuf> {
    let Claimed(claimed) = build.definitions();
    if claimed.contains(&folder) {
        return None;
    }
    claimed.push(folder.clone());
    let (output, chunks) = (Some(build.instance.name.clone()), Box::new(Buffers(folder.clone())));
    build.environment.leftovers.push(Leftovers { output, chunks });
    Some(folder)
}

/// The line that Fluent Bit made of a record, if that is all that is left of it.
pub fn formatted<'a>(store: &'a Store, record: &Record) -> Option<&'a [u8]> {
    match store.get(record.metadata, FORMATTED.as_bytes())? {
        Value::Bin(text) => Some(store.text(text)),
        _ => None,
    }
}

struct Buffers(PathBuf);

impl ChunkFiles for Buffers {
    /// Each run has a folder that is named for its start.
    fn list(&self) -> Result<Vec<PathBuf>> {
        let is_run = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes()[0].is_ascii_digit());
        let runs = entries(&self.0)?.into_iter().filter(is_run).map(|run| entries(&run));
        let mut files = runs.collect::<Result<Vec<_>>>()?.concat();
        files.sort_by_cached_key(|file| fs::metadata(file).and_then(|about| about.modified()).ok());
        Ok(files)
    }

    fn read(&self, file: &Path) -> Result<Vec<Batch>> {
        let (bytes, about) = (inherited::read(file, MAX_FILE_SIZE)?, fs::metadata(file)?);
        let time = Time::new(about.modified()?.duration_since(UNIX_EPOCH)?.as_secs() as i64, 0);
        let mut batches = Vec::<Batch>::new();
        let (tag, content) = unpack(&bytes)?;
        for line in content.split_inclusive(|byte| *byte == b'\n') {
            let batch = batches.pop_if(|last| last.size() < BATCH_SIZE);
            let Batch { store, records, .. } =
                batches.push_mut(batch.unwrap_or_else(|| Batch::new(String::from_utf8_lossy(tag).into())));
            let text = store.add_text(line.strip_suffix(b"\n").unwrap_or(line));
            let field = Field::new(store.add_text(FORMATTED), Value::Bin(text));
            records.push(Record { metadata: store.add_fields([field]), ..Record::new(time, Default::default()) });
        }
        Ok(batches)
    }
}

/// The metadata and the content.
pub fn unpack(file: &[u8]) -> Result<(&[u8], &[u8])> {
    if file.is_empty() {
        return Ok((file, file));
    }
    let (header, rest) = file.split_first_chunk::<HEADER_LEN>().context("it is cut short")?;
    ensure!(header.starts_with(&MAGIC), "its header is damaged");
    let (metadata, rest) =
        rest.split_at_checked(u16::from_be_bytes([header[22], header[23]]).into()).context("it is cut short")?;
    let length = match u32::from_be_bytes([header[10], header[11], header[12], header[13]]) {
        // Older releases state none.
        0 => rest.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1),
        length => length as usize,
    };
    Ok((metadata.split(|byte| *byte == 0).next().unwrap_or_default(), rest.get(..length).context("it is cut short")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_gives_its_lines_without_the_padding() {
        let folder = tempfile::tempdir().unwrap();
        let run = folder.path().join("2024-03-01T10:00:00");
        fs::create_dir(&run).unwrap();
        let buffers = Buffers(folder.path().into());
        for stated_length in [0, 8] {
            let mut header = [0; HEADER_LEN];
            (header[0], header[13], header[23]) = (MAGIC[0], stated_length, 3);
            fs::write(run.join("1-2"), [&header[..], b"app", b"one\ntwo\n", &[0; 9]].concat()).unwrap();
            let [batch] = &buffers.read(&buffers.list().unwrap()[0]).unwrap()[..] else { panic!("not one batch") };
            let lines = Vec::from_iter(batch.records.iter().filter_map(|record| formatted(&batch.store, record)));
            assert_eq!((&*batch.tag, lines), ("app", vec![&b"one"[..], b"two"]));
        }
        fs::write(run.join("1-2"), MAGIC).unwrap();
        assert!(buffers.read(&run.join("1-2")).is_err());
    }
}
