//! From files to a [`Document`]: the two syntaxes, includes, and the limits on both.

mod classic;
mod yaml;
mod yaml_tree;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skidway_options::{Diagnostics, Place, Source};

use crate::Document;

pub(crate) use yaml::snake_case;

const MAX_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 1000;
const MAX_INCLUDE_DEPTH: usize = 32;

/// Why a file is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Main,
    /// It is named by `parsers_file`, `plugins_file` or `upstream`.
    Definitions,
}

#[derive(Clone, Copy)]
enum Format {
    Classic,
    Yaml,
}

/// Reads the file that is named at `named_at`, and all that it includes.
pub(crate) fn read(path: &Path, purpose: Purpose, named_at: &Place, diagnostics: &mut Diagnostics) -> Document {
    let is_yaml =
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"));
    let mut reader = Reader {
        format: if is_yaml { Format::Yaml } else { Format::Classic },
        purpose,
        main_folder: real_folder(path),
        seen: HashMap::new(),
        depth: 0,
        bytes_left: MAX_BYTES,
        service_at: None,
        document: Document::default(),
        diagnostics,
    };
    reader.read_file(path, named_at);
    reader.document
}

/// The folder that holds the file, once links are followed.
pub(crate) fn real_folder(path: &Path) -> PathBuf {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.parent().map(Path::to_owned).unwrap_or_default()
}

struct Reader<'a> {
    /// Included files have the format of the main one, whatever their names.
    format: Format,
    purpose: Purpose,
    main_folder: PathBuf,
    /// Where each file, by device and inode, was named.
    seen: HashMap<(u64, u64), Place>,
    depth: usize,
    bytes_left: usize,
    service_at: Option<Place>,
    document: Document,
    diagnostics: &'a mut Diagnostics,
}

impl Reader<'_> {
    fn read_file(&mut self, path: &Path, named_at: &Place) {
        let source = match self.load(path, named_at) {
            Ok(bytes) => self.decode(path, &bytes),
            Err(why) => {
                self.diagnostics.error(named_at, format!("can't read {}: {why}", path.display()));
                return;
            }
        };
        self.depth += 1;
        match self.format {
            Format::Classic => self.read_classic(&source),
            Format::Yaml => self.read_yaml(&source, path.parent().unwrap_or(Path::new(""))),
        }
        self.depth -= 1;
    }

    fn load(&mut self, path: &Path, named_at: &Place) -> Result<Vec<u8>, String> {
        if self.depth > MAX_INCLUDE_DEPTH {
            return Err(format!("includes may be nested {MAX_INCLUDE_DEPTH} deep"));
        }
        if self.seen.len() == MAX_FILES {
            return Err(format!("a config may have {MAX_FILES} files"));
        }
        let file = File::open(path).map_err(|error| error.to_string())?;
        let metadata = file.metadata().map_err(|error| error.to_string())?;
        if let Some(first) = self.seen.insert((metadata.dev(), metadata.ino()), named_at.clone()) {
            return Err(format!("a file may be read only once, and this one was already named at {first}"));
        }
        let mut bytes = Vec::new();
        file.take(self.bytes_left as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        let bytes_left = self.bytes_left.checked_sub(bytes.len());
        self.bytes_left = bytes_left.ok_or_else(|| format!("a config may have {} MiB in all", MAX_BYTES >> 20))?;
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err("it is saved as UTF-16; save it as UTF-8".into());
        }
        Ok(bytes)
    }

    /// Comment lines may be in any encoding.
    fn decode(&mut self, path: &Path, bytes: &[u8]) -> Arc<Source> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let source = Source::new(path.display().to_string(), String::from_utf8_lossy(bytes));
        let is_garbled = |line: &[u8]| str::from_utf8(line).is_err() && !line.trim_ascii_start().starts_with(b"#");
        if let Some(index) = bytes.split(|byte| *byte == b'\n').position(is_garbled) {
            self.diagnostics.error(&Place::new(&source, index + 1), "this line is not UTF-8; save the file as UTF-8");
        }
        source
    }

    /// Reads the files that fit the pattern, in the order of their names, and says whether there were any.
    fn include_glob(&mut self, folder: &Path, pattern: &str, place: &Place) -> bool {
        let mut pattern = pattern.to_owned();
        // As in a shell, two stars mean no more than one.
        let mut previous = ' ';
        pattern.retain(|next| (std::mem::replace(&mut previous, next), next) != ('*', '*'));
        let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let paths = glob::glob_with(&pattern.to_string_lossy(), options)
            .map_err(|error| error.msg.to_owned())
            .and_then(|paths| paths.take(MAX_FILES).map(|path| path.map_err(|error| error.to_string())).collect());
        let paths: Vec<PathBuf> = match paths {
            Ok(paths) => paths,
            Err(why) => {
                self.diagnostics.error(place, format!("can't list the files to include: {why}"));
                return true;
            }
        };
        paths.iter().for_each(|path| self.read_file(path, place));
        !paths.is_empty()
    }

    fn refuse(&mut self, place: &Place, feature: Unsupported) {
        self.diagnostics.error(place, feature.message());
    }
}

/// The parts of Fluent Bit that have sections or options of their own, and that Skidway doesn't have.
#[derive(Clone, Copy)]
pub enum Unsupported {
    Customs,
    ExternalPlugins,
    StreamProcessor,
}

impl Unsupported {
    pub const fn message(self) -> &'static str {
        match self {
            Unsupported::Customs => "Skidway has no custom plugins",
            Unsupported::ExternalPlugins => "Skidway can't load external plugins (Go or C)",
            Unsupported::StreamProcessor => "Skidway has no stream processor",
        }
    }
}

#[cfg(test)]
mod tests;
