//! Fluentd's position file: a line for each file, with its path, offset and inode.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::PathBuf;

use crate::gzip::is_gzip_name;
use crate::identity::{Checkpoint, Fingerprint};
use crate::store::{Entry, RowId};

/// The offset of a file that Fluentd has let go.
const UNWATCHED: u64 = u64::MAX;

#[derive(Clone, Debug)]
pub struct PositionSpec {
    pub path: PathBuf,
    /// The permissions of the file and of its folders, if they must be made.
    pub file_mode: u32,
    pub folder_mode: u32,
}

pub struct PositionFile {
    file: File,
    /// In the order of the rows, which puts the latest file of a path last, where Fluentd looks for it.
    lines: BTreeMap<RowId, Vec<u8>>,
}

impl PositionFile {
    /// Also gives what the file holds, unless it is new.
    pub fn open(spec: &PositionSpec) -> io::Result<(Self, Option<Vec<Entry>>)> {
        let existed = spec.path.exists();
        if let Some(folder) = spec.path.parent() {
            DirBuilder::new().recursive(true).mode(spec.folder_mode).create(folder)?;
        }
        let mut options = File::options();
        let mut file = options.read(true).write(true).create(true).mode(spec.file_mode).open(&spec.path)?;
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        Ok((Self { file, lines: BTreeMap::new() }, existed.then(|| entries(&text))))
    }

    pub fn set(&mut self, row: RowId, entry: &Entry) {
        self.lines.insert(row, line(entry));
    }

    pub fn remove(&mut self, row: RowId) {
        self.lines.remove(&row);
    }

    /// Writes in place, as the file may be a mount of its own. What a kill leaves of a longer text is old offsets.
    pub fn save(&self) -> io::Result<()> {
        let text = self.lines.values().map(Vec::as_slice).collect::<Vec<_>>().concat();
        self.file.write_all_at(&text, 0)?;
        self.file.set_len(text.len() as u64)
    }
}

/// Empty for what the format can't hold: a place in a gzip copy, or a path with a tab or a line feed.
pub fn line(entry: &Entry) -> Vec<u8> {
    let path = entry.path.as_os_str().as_bytes();
    if entry.moved_to.as_deref().is_some_and(is_gzip_name) || path.iter().any(|byte| b"\t\n".contains(byte)) {
        return Vec::new();
    }
    [path, format!("\t{:016x}\t{:016x}\n", entry.fingerprint.checkpoint.offset, entry.inode).as_bytes()].concat()
}

/// Of the lines for one file, the last counts.
fn entries(text: &[u8]) -> Vec<Entry> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut seen = HashSet::new();
    let mut entries: Vec<_> = text.rsplit(|&byte| byte == b'\n').filter_map(entry).collect();
    entries.retain(|entry| seen.insert((entry.path.clone(), entry.inode)));
    entries.reverse();
    entries
}

fn entry(line: &[u8]) -> Option<Entry> {
    let mut columns = line.trim_ascii_end().split(|&byte| byte == b'\t');
    let path = PathBuf::from(OsStr::from_bytes(columns.next()?));
    let mut number = || u64::from_str_radix(str::from_utf8(columns.next()?).ok()?, 16).ok();
    let (offset, inode) = (number().filter(|&offset| offset != UNWATCHED)?, number().filter(|&inode| inode != 0)?);
    let fingerprint = Fingerprint { checkpoint: Checkpoint { offset, ..Default::default() }, ..Default::default() };
    Some(Entry { origin: path.clone(), path, moved_to: None, inode, fingerprint, seen: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_whole_line_of_a_watched_file_counts() {
        let text =
            "\u{feff}a.log\t0a\t01\r\nb.log\tffffffffffffffff\t02\nc.log\t0\t0\nd.log\t5\t3\nd.log\t7\t3\ne.log\t9";
        let lines: Vec<_> = entries(text.as_bytes()).iter().flat_map(line).collect();
        let expected = "a.log\t000000000000000a\t0000000000000001\nd.log\t0000000000000007\t0000000000000003\n";
        assert_eq!(String::from_utf8(lines).unwrap(), expected);
    }
}
