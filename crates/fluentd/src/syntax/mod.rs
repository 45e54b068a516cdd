//! From files to a tree of sections: the two syntaxes, and includes.

mod directives;
mod scanner;
mod yaml;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skidway_config_files::{Files, is_named_yaml, matching_paths};
use skidway_fluentd_base::ARGUMENT;
use skidway_options::{Diagnostics, Entry, Node, NodeKind, Place, Source};

const MAX_DEPTH: usize = 64;
const MAX_ALTERNATIVES: usize = 256;

pub(crate) struct Reader<'a> {
    files: Files,
    /// The files being read, the outermost first.
    open: Vec<PathBuf>,
    /// Whether a file or the end of a section is missing, so that more errors would only mislead.
    pub is_broken: bool,
    diagnostics: &'a mut Diagnostics,
}

impl<'a> Reader<'a> {
    pub fn new(diagnostics: &'a mut Diagnostics) -> Reader<'a> {
        Reader { files: Files::default(), open: Vec::new(), is_broken: false, diagnostics }
    }

    /// The top-level entries of the main file.
    pub fn read_main(&mut self, path: &Path, is_yaml: bool, named_at: &Place) -> Vec<Entry> {
        let mut entries = Vec::new();
        self.within_file(path, named_at, |reader, source, folder| match is_yaml {
            true => entries = reader.read_yaml(source, folder),
            false => reader.read_directives(source, folder, 0, &mut entries),
        });
        entries
    }

    fn within_file(&mut self, path: &Path, named_at: &Place, read: impl FnOnce(&mut Self, &Arc<Source>, &Path)) {
        let real_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let source = match self.open.contains(&real_path) {
            true => Err("it includes itself".into()),
            false => self.files.read(path, self.open.len(), self.diagnostics),
        };
        match source {
            Ok(source) => {
                self.open.push(real_path);
                read(self, &source, path.parent().unwrap_or(Path::new("")));
                self.open.pop();
            }
            Err(why) => self.break_off(named_at, format!("can't read {}: {why}", path.display())),
        }
    }

    fn break_off(&mut self, place: &Place, message: impl std::fmt::Display) {
        self.diagnostics.error(place, message);
        self.is_broken = true;
    }

    /// As in Fluentd, a name that fits no file is no error.
    fn included_paths(&mut self, folder: &Path, pattern: &str, place: &Place) -> Vec<PathBuf> {
        let found = paths_named_by(folder, pattern).unwrap_or_else(|why| {
            self.break_off(place, why);
            Vec::new()
        });
        if found.is_empty() && !self.is_broken && !pattern.contains(['*', '?', '{']) {
            self.diagnostics.warn(place, format!("there is no file {} to include", folder.join(pattern).display()));
        }
        found
    }
}

fn paths_named_by(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
    let pattern = pattern.strip_prefix("file://").unwrap_or(pattern);
    if pattern.contains("://") {
        return Err("Skidway includes no URL; download the file, and include that".into());
    }
    let (mut waiting, mut paths) = (vec![pattern.to_owned()], Vec::new());
    for _ in 0..MAX_ALTERNATIVES {
        let Some(pattern) = waiting.pop() else {
            // Fluentd sorts whole paths as text, and not part by part.
            paths.sort_by(|a: &PathBuf, b| a.as_os_str().cmp(b.as_os_str()));
            return Ok(paths);
        };
        match pattern.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after))) {
            Some(((before, choices), after)) => {
                waiting.extend(choices.split(',').map(|it| [before, it, after].concat()))
            }
            None => paths.extend(matching_paths(folder, &pattern)?),
        }
    }
    Err(format!("braces may give {MAX_ALTERNATIVES} names"))
}

fn text_entry(key: &str, value: String, place: &Place) -> Entry {
    Entry { key: key.to_owned(), place: place.clone(), value: Node::text(place.clone(), value) }
}

/// The entry of a section. A key that is set again keeps its position and takes the later value; an empty list,
/// which `use_default` and `use_nil` leave, unsets it.
fn section_entry(name: &str, argument: String, written: Vec<Entry>, place: Place) -> Entry {
    let (mut entries, mut positions) = (Vec::<Entry>::new(), HashMap::<String, usize>::new());
    for entry in written {
        let position = match entry.value.kind {
            NodeKind::Map(_) => entries.len(),
            _ => *positions.entry(entry.key.clone()).or_insert(entries.len()),
        };
        match entries.get_mut(position) {
            Some(earlier) => *earlier = entry,
            None => entries.push(entry),
        }
    }
    entries.retain(|entry| !matches!(entry.value.kind, NodeKind::List(_)));
    let is_plugin = ["source", "filter", "match", "store", "secondary", "parse", "format", "buffer"].contains(&name);
    // Fluentd 0.12 wrote these without their `@`.
    for key in ["@type", "@id", "@log_level"].into_iter().filter(|key| is_plugin && !positions.contains_key(*key)) {
        entries.iter_mut().filter(|entry| entry.key == key[1..]).for_each(|entry| entry.key = key.into());
    }
    entries.extend((!argument.is_empty()).then(|| text_entry(ARGUMENT, argument, &place)));
    Entry { key: format!("<{name}>"), place: place.clone(), value: Node { place, kind: NodeKind::Map(entries) } }
}

/// Whether the file is Fluentd's rather than Fluent Bit's, if its text tells. A pipe, which can be read only once,
/// doesn't.
pub fn is_fluentd_config(path: &Path) -> Option<bool> {
    tell_dialect(path, &mut Files::default(), 0)
}

fn tell_dialect(path: &Path, files: &mut Files, depth: usize) -> Option<bool> {
    let source = path.is_file().then(|| files.read(path, depth, &mut Diagnostics::default()))?.ok()?;
    if depth == 0 && is_named_yaml(path) {
        let tells = |line: &str| match line.split_once(':')?.0.trim_end() {
            "config" | "system" => Some(true),
            "pipeline" | "service" | "includes" | "env" | "parsers" => Some(false),
            _ => None,
        };
        return source.text.lines().find_map(tells);
    }
    let lines = || source.text.lines().map(str::trim);
    lines().find(|line| line.starts_with(['<', '['])).map(|line| line.starts_with('<')).or_else(|| {
        let includes = lines().filter_map(|line| line.strip_prefix("@include"));
        let paths = includes.filter_map(|name| paths_named_by(path.parent()?, name.trim().trim_matches('"')).ok());
        paths.flatten().find_map(|path| tell_dialect(&path, files, depth + 1))
    })
}

#[cfg(test)]
mod tests;
