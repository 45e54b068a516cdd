//! From files to a [`Document`]: the two syntaxes, includes, and the limits on both.

mod classic;
mod yaml;

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skidway_config_files::{Files, is_named_yaml, matching_paths, real_folder, single_stars};
use skidway_options::{Diagnostics, Place, Source};

use crate::Document;

pub(crate) use yaml::snake_case;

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
    let mut reader = Reader {
        format: if is_named_yaml(path) { Format::Yaml } else { Format::Classic },
        purpose,
        main_folder: real_folder(path),
        seen: HashMap::new(),
        depth: 0,
        files: Files::default(),
        service_at: None,
        document: Document::default(),
        diagnostics,
    };
    reader.read_file(path, named_at);
    reader.document
}

struct Reader<'a> {
    /// Included files have the format of the main one, whatever their names.
    format: Format,
    purpose: Purpose,
    main_folder: PathBuf,
    /// Where each file, by device and inode, was named.
    seen: HashMap<(u64, u64), Place>,
    depth: usize,
    files: Files,
    service_at: Option<Place>,
    document: Document,
    diagnostics: &'a mut Diagnostics,
}

impl Reader<'_> {
    fn read_file(&mut self, path: &Path, named_at: &Place) {
        let source = match self.load(path, named_at) {
            Ok(source) => source,
            Err(why) => {
                self.diagnostics.error(named_at, format!("can't read {}: {why}", path.display()));
                return;
            }
        };
        self.document.sources.push((source.clone(), named_at.clone()));
        self.depth += 1;
        match self.format {
            Format::Classic => self.read_classic(&source),
            Format::Yaml => self.read_yaml(&source, path.parent().unwrap_or(Path::new(""))),
        }
        self.depth -= 1;
    }

    fn load(&mut self, path: &Path, named_at: &Place) -> Result<Arc<Source>, String> {
        let metadata = path.metadata().map_err(|error| error.to_string())?;
        if let Some(first) = self.seen.insert((metadata.dev(), metadata.ino()), named_at.clone()) {
            return Err(format!("a file may be read only once, and this one was already named at {first}"));
        }
        self.files.read(path, self.depth, self.diagnostics)
    }

    /// Reads the files that fit the pattern, in the order of their names, and says whether there were any.
    fn include_glob(&mut self, folder: &Path, pattern: &str, place: &Place) -> bool {
        let paths = match matching_paths(folder, &single_stars(pattern)) {
            Ok(paths) => paths,
            Err(why) => {
                self.diagnostics.error(place, why);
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
}

impl Unsupported {
    pub const fn message(self) -> &'static str {
        match self {
            Unsupported::Customs => "Skidway has no custom plugins",
        }
    }
}

#[cfg(test)]
mod tests;
