//! Paths with placeholders.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use skidway_fluentd_base::{ChunkKey, ChunkKeys, Placeholders};

/// Stands for a file's number. No path holds it, and no value brings it.
pub const INDEX: char = '\0';

pub struct PathTemplate {
    /// The folder that only the config and the time decide.
    folder: Placeholders,
    rest: Placeholders,
    /// Whether tags or values are part of it.
    pub is_derived: bool,
}

impl PathTemplate {
    pub fn new(text: &str, keys: &ChunkKeys) -> Result<PathTemplate, String> {
        let fixed = text.split("${").next().unwrap_or_default();
        let (folder, rest) = text.split_at(fixed.rfind('/').map_or(0, |slash| slash + 1));
        Ok(PathTemplate {
            folder: Placeholders::new(folder, keys)?,
            rest: Placeholders::new(rest, keys)?,
            is_derived: text.replace("${chunk_id}", "").contains("${"),
        })
    }

    /// A value may name folders, but only below the fixed one.
    pub fn render(&mut self, key: &ChunkKey, chunk_id: &str) -> Rendered {
        let printable = |out: &mut Vec<u8>, value: &[u8]| {
            out.extend(value.iter().map(|&byte| if byte.is_ascii_control() { b'_' } else { byte }));
        };
        let (folder, rest) = (self.folder.render(key, chunk_id, printable), self.rest.render(key, chunk_id, printable));
        let steps = rest.split(|byte| *byte == b'/').filter(|step| !step.is_empty());
        let steps: Vec<_> = steps.map(|step| if step == b".." { b"__" } else { step }).collect();
        Rendered { folder_len: folder.len(), bytes: [folder, steps.join(&b'/')].concat() }
    }
}

pub struct Rendered {
    bytes: Vec<u8>,
    folder_len: usize,
}

impl Rendered {
    pub fn is_numbered(&self) -> bool {
        self.bytes.contains(&(INDEX as u8))
    }

    pub fn numbered(&self, number: u64) -> PathBuf {
        let pieces: Vec<_> = self.bytes.split(|byte| *byte == INDEX as u8).collect();
        OsString::from_vec(pieces.join(number.to_string().as_bytes())).into()
    }

    pub fn fixed_folder(&self) -> PathBuf {
        PathBuf::from(".").join(OsString::from_vec(self.bytes[..self.folder_len].to_vec()))
    }

    /// The number after those that have files, in few looks however many there are.
    pub fn free_number(&self) -> u64 {
        let is_taken = |number| self.numbered(number).symlink_metadata().is_ok();
        let (mut least, mut free) = (0, 0);
        while is_taken(free) && free < u64::MAX / 2 {
            (least, free) = (free + 1, 2 * free + 1);
        }
        while least < free {
            let middle = least.midpoint(free);
            if is_taken(middle) { least = middle + 1 } else { free = middle }
        }
        free
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(template: &str, tag: &str) -> Rendered {
        let mut template = PathTemplate::new(template, &ChunkKeys { tag: true, ..ChunkKeys::default() }).unwrap();
        template.render(&ChunkKey { tag: Some(tag.into()), ..ChunkKey::default() }, "")
    }

    #[test]
    fn a_value_stays_below_the_fixed_folder() {
        for (template, tag, path) in [
            ("../out/${tag}/x", "../a\n", "../out/__/a_/x"),
            ("${tag}.log", "/a/b", "a/b.log"),
            ("out/.${tag}/x", ".", "out/__/x"),
        ] {
            assert_eq!(render(template, tag).numbered(0), PathBuf::from(path));
        }
    }

    #[test]
    fn the_first_free_number_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let name = render(&format!("{}/a_{INDEX}", folder.path().display()), "");
        for number in 0..20 {
            assert_eq!(name.free_number(), number);
            std::fs::write(name.numbered(number), "").unwrap();
        }
    }
}
