//! The `file` output.
//!
//! A file is opened for each chunk and closed after it. So one that was rotated or deleted from outside is made
//! anew, and the number of files is not bound by that of descriptors.

mod format;
mod names;
mod options;
mod pattern;
mod rotate;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Instant;

use skidway_options::{Options, Reported};
use skidway_plugin::metrics::Loss;
use skidway_plugin::{Build, Chunk, Level, Log, Output, OutputPlugin, RecordFailure, SendError, anyhow};
use skidway_record::{Record, Store};

use self::format::Format;
use self::names::{Choice, Names};
use self::options::FileOptions;
use self::rotate::Rotation;
use crate::write;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "file",
    help: "Appends records to files, which may be named after the tag, fields of the record or its time.",
    options: &[FileOptions::TABLE],
    build,
};

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let spec = build.options::<FileOptions>()?.lower(build)?;
    Ok(Box::new(FileOutput { spec, buffer: Vec::new(), log: build.instance.log.clone() }))
}

struct Spec {
    names: Names,
    format: Format,
    make_folders: bool,
    rotation: Option<Rotation>,
}

struct FileOutput {
    spec: Spec,
    buffer: Vec<u8>,
    log: Log,
}

/// A record with its position in the chunk.
type Entry<'a> = (usize, (&'a Store, &'a Record));

impl Output for FileOutput {
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let mut failures = Vec::new();
        for (path, entries) in self.sort_by_file(chunk, &mut failures) {
            let (path, mut rest) = (Path::new(OsStr::from_bytes(&path)), &entries[..]);
            let Err(error) = self.append(path, chunk, &mut rest) else { continue };
            if error.kind() == ErrorKind::BrokenPipe && write::is_stdout(path) {
                return Err(SendError::Closed);
            }
            let (retry, reason) = (!self.is_name_at_fault(path, &error), format!("can't write {path:?}: {error}"));
            if retry && rest.len() == chunk.record_count() {
                return Err(SendError::Retry(anyhow!(reason)));
            }
            failures.extend(rest.iter().map(|&(index, _)| RecordFailure { index, retry, reason: reason.clone() }));
        }
        failures.sort_by_key(|failure| failure.index);
        SendError::unless_empty(failures)
    }
}

impl FileOutput {
    fn sort_by_file<'a>(
        &mut self,
        chunk: &Chunk<'a>,
        failures: &mut Vec<RecordFailure>,
    ) -> BTreeMap<Vec<u8>, Vec<Entry<'a>>> {
        let names = &mut self.spec.names;
        names.forget_idle(Instant::now());
        let all_go_together = !names.has_placeholders();
        let mut files = BTreeMap::<_, Vec<_>>::new();
        let mut entries = chunk.records().enumerate();
        while let Some(entry @ (index, (store, record))) = entries.next() {
            match names.choose(chunk.tag(), store, record) {
                Choice::File(path) if all_go_together => {
                    files.insert(path.to_vec(), [entry].into_iter().chain(&mut entries).collect());
                }
                Choice::File(path) => match files.get_mut(path) {
                    Some(file) => file.push(entry),
                    None => _ = files.insert(path.to_vec(), vec![entry]),
                },
                Choice::Drop(reason) => {
                    Loss::Malformed.count(&self.log, 1);
                    self.log.sparingly(Level::Warn, format_args!("a record is dropped: {reason}"));
                }
                Choice::Reject(reason) => failures.push(RecordFailure { index, retry: false, reason }),
            }
        }
        files
    }

    /// Takes what it has stored off the front of `entries`.
    fn append(&mut self, path: &Path, chunk: &Chunk<'_>, entries: &mut &[Entry<'_>]) -> io::Result<()> {
        while !entries.is_empty() {
            if let Some(Err(error)) = self.spec.rotation.map(|rotation| rotation.apply(path)) {
                self.log.sparingly(Level::Warn, format_args!("while rotating {path:?}: {error:#}"));
            }
            let file = self.open(path)?;
            let count = self.encode(chunk, entries, file.metadata()?.len());
            let written = write::all_or_nothing(&file, &self.buffer);
            write::reset(&mut self.buffer);
            written?;
            *entries = &entries[count..];
        }
        Ok(())
    }

    /// Encodes what goes into a file of this size before it is due for rotation, and counts those records. As in
    /// Fluent Bit, a chunk is divided only if names have placeholders.
    fn encode(&mut self, chunk: &Chunk<'_>, entries: &[Entry<'_>], size: u64) -> usize {
        let (Spec { format, names, rotation, .. }, out) = (&self.spec, &mut self.buffer);
        let full_at = rotation.filter(|rotation| names.has_placeholders() && size < rotation.size);
        let room = full_at.map_or(u64::MAX, |rotation| rotation.size - size);
        if let Some((store, group)) = chunk.group() {
            format.start_group(out, store, group);
        }
        let last = entries.iter().position(|&(_, (store, record))| {
            format.record(out, chunk.tag(), store, record, size == 0 && out.is_empty());
            out.len() as u64 >= room
        });
        if let Some((store, _)) = chunk.group() {
            format.end_group(out, store);
        }
        last.map_or(entries.len(), |last| last + 1)
    }

    fn open(&self, path: &Path) -> io::Result<File> {
        let open = || File::options().append(true).create(true).open(path);
        match (open(), path.parent()) {
            (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound && self.spec.make_folders => {
                DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
                open()
            }
            (result, _) => result,
        }
    }

    /// A name from a tag or record that can't be a file would hold up all that follows if it were retried.
    fn is_name_at_fault(&self, path: &Path, error: &io::Error) -> bool {
        use ErrorKind::{InvalidFilename, IsADirectory, NotADirectory, NotFound};
        matches!(error.kind(), InvalidFilename | IsADirectory | NotADirectory | NotFound)
            && self.spec.names.is_derived(path)
            && self.spec.names.fixed_folder().is_dir()
    }
}
