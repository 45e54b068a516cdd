//! The files of a config, whatever its dialect: reading them within limits, finding those to include, and YAML.

pub mod outline;
pub mod scalar;
pub mod yaml;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skidway_options::{Diagnostics, Place, Source};

pub const MAX_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 1000;
const MAX_INCLUDE_DEPTH: usize = 32;

/// Reads the files of one config.
#[derive(Default)]
pub struct Files {
    count: usize,
    bytes: usize,
}

impl Files {
    /// `depth` is the number of includes that lead to the file. An error says why it can't be read.
    pub fn read(&mut self, path: &Path, depth: usize, diagnostics: &mut Diagnostics) -> Result<Arc<Source>, String> {
        if depth > MAX_INCLUDE_DEPTH {
            return Err(format!("includes may be nested {MAX_INCLUDE_DEPTH} deep"));
        }
        if self.count == MAX_FILES {
            return Err(format!("a config may have {MAX_FILES} files"));
        }
        self.count += 1;
        let (mut bytes, room) = (Vec::new(), MAX_BYTES.saturating_sub(self.bytes) as u64);
        let read = File::open(path).and_then(|file| file.take(room + 1).read_to_end(&mut bytes));
        self.bytes += read.map_err(|error| error.to_string())?;
        if self.bytes > MAX_BYTES {
            return Err(format!("a config may have {} MiB in all", MAX_BYTES >> 20));
        }
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err("it is saved as UTF-16; save it as UTF-8".into());
        }
        Ok(decode(path, &bytes, diagnostics))
    }
}

/// Comment lines may be in any encoding.
fn decode(path: &Path, bytes: &[u8], diagnostics: &mut Diagnostics) -> Arc<Source> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let source = Source::new(path.display().to_string(), String::from_utf8_lossy(bytes));
    let is_garbled = |line: &[u8]| str::from_utf8(line).is_err() && !line.trim_ascii_start().starts_with(b"#");
    if let Some(index) = bytes.split(|byte| *byte == b'\n').position(is_garbled) {
        diagnostics.error(&Place::new(&source, index + 1), "this line is not UTF-8; save the file as UTF-8");
    }
    source
}

/// The paths that fit the pattern, in the order of their names. `**/` stands for any depth of folders; elsewhere, as
/// in a shell, two stars mean no more than one.
pub fn matching_paths(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
    let is_recursive = |part: &str| part == "**" && !pattern.ends_with("**");
    let parts = pattern.split('/').map(|part| if is_recursive(part) { part.to_owned() } else { single_stars(part) });
    let pattern =
        Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(parts.collect::<Vec<_>>().join("/"));
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    glob::glob_with(&pattern.to_string_lossy(), options)
        .map_err(|error| error.msg.to_owned())
        .and_then(|paths| paths.take(MAX_FILES).map(|path| path.map_err(|error| error.to_string())).collect())
        .map_err(|why| format!("can't list the files to include: {why}"))
}

/// The pattern with each run of stars as one.
pub fn single_stars(pattern: &str) -> String {
    let mut previous = ' ';
    pattern.chars().filter(|next| (std::mem::replace(&mut previous, *next), *next) != ('*', '*')).collect()
}

/// The folder that holds the file, once links are followed.
pub fn real_folder(path: &Path) -> PathBuf {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.parent().map(Path::to_owned).unwrap_or_default()
}

pub fn is_named_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
}
