//! `skidway convert`: a classic config, with all that it includes, as one YAML file that Fluent Bit reads too.

mod comments;
mod write;

use std::path::{Path, PathBuf};

use skidway_config_files::{is_named_yaml, real_folder};
use skidway_options::{Diagnostics, Entry, Place, Source};

use crate::syntax::{self, Purpose};
use crate::{Document, Registry};

/// The YAML for the file `target`, and the files that went into it; `None` if there are errors in the `diagnostics`.
/// Variables stay as they are written, and no plugin is built.
pub fn convert(
    path: &Path,
    target: Option<&Path>,
    registry: &Registry,
    diagnostics: &mut Diagnostics,
) -> Option<(String, Vec<PathBuf>)> {
    let whole = Place::new(&Source::new(path.display().to_string(), ""), 0);
    if is_named_yaml(path) {
        diagnostics.error(&whole, "this config is YAML already");
        return None;
    }
    let mut document = syntax::read(path, Purpose::Main, &whole, diagnostics);
    for (_, named_at) in document.sources.chunk_by(|a, b| is_same(&a.1, &b.1)).map(|files| &files[0]) {
        if named_at.source.text.lines().nth(named_at.line.wrapping_sub(1)).is_some_and(|line| line.contains('*')) {
            diagnostics.warn(named_at, "the files that match now are written into the YAML; later ones won't be read");
        }
    }
    for key in ["parsers_file", "streams_file"] {
        take_in(key, &mut document, &real_folder(path), diagnostics);
    }
    if let Some(target) = target {
        warn_of_files_left_behind(&document, &real_folder(path), target, diagnostics);
    }
    let sources = document.sources.iter().map(|(source, _)| source.name.clone().into()).collect();
    (diagnostics.error_count() == 0).then(|| (write::yaml(&document, registry, diagnostics), sources))
}

/// Scripts, certificates and the like are looked for beside the config, which is now to be `target`.
fn warn_of_files_left_behind(document: &Document, folder: &Path, target: &Path, diagnostics: &mut Diagnostics) {
    let names_file = |entry: &&Entry| {
        let key = entry.key.to_ascii_lowercase();
        ["script", "upstream"].contains(&&*key)
            || ["_file", "_path", "_dir"].iter().any(|end| key.ends_with(end)) && key != "log_file"
    };
    let Document { service, parsers, inputs, filters, outputs, .. } = document;
    let entries = [parsers, inputs, filters, outputs].into_iter().flatten().flat_map(|section| &section.entries);
    let lists = filters.iter().filter_map(|filter| filter.get("file"));
    let libraries = document.libraries.iter().flat_map(|section| &section.entries);
    for entry in service.iter().chain(entries).filter(names_file).chain(lists).chain(libraries) {
        let Some(name) = entry.value.as_text().filter(|name| Path::new(name).is_relative()) else { continue };
        let [old, new] = [folder.join(name), target.with_file_name(name)].map(|path| path.canonicalize().ok());
        if old.is_some() && old != new {
            let why = format!("{name} is looked for beside the config; copy it beside {} too", target.display());
            diagnostics.warn(&entry.place, why);
        }
    }
}

fn is_same(a: &Place, b: &Place) -> bool {
    std::sync::Arc::ptr_eq(&a.source, &b.source) && a.line == b.line
}

/// Replaces the service's entries of this key with what their files define, as far as the order of definitions stays.
fn take_in(key: &str, document: &mut Document, folder: &Path, diagnostics: &mut Diagnostics) {
    let named: Vec<_> = document.service.iter().filter(|entry| entry.key.eq_ignore_ascii_case(key)).cloned().collect();
    // Parsers files are read before the config's own parsers, and streams files after its own tasks.
    let is_parsers = key == "parsers_file";
    let mut read = |entry: &Entry| Some((entry.place.clone(), own_file(entry, folder, diagnostics)?));
    let files: Vec<_> = match is_parsers {
        true => named.iter().rev().map_while(&mut read).collect::<Vec<_>>().into_iter().rev().collect(),
        false => named.iter().map_while(&mut read).collect(),
    };
    for (place, file) in files {
        document.service.retain(|entry| !is_same(&entry.place, &place));
        document.sources.extend(file.sources);
        if is_parsers {
            document.parsers.extend(file.parsers);
            document.multiline_parsers.extend(file.multiline_parsers);
        } else {
            document.tasks.extend(file.tasks);
        }
    }
}

/// `None` for a file that is to stay one: it is YAML, or is the installation's, or depends on where it is run.
fn own_file(entry: &Entry, folder: &Path, diagnostics: &mut Diagnostics) -> Option<Document> {
    let name = entry.value.as_text().filter(|name| !name.contains("${")).map(Path::new)?;
    let path = if name.exists() { name.to_owned() } else { folder.join(name) };
    if name.is_absolute() || is_named_yaml(name) || !path.is_file() {
        return None;
    }
    let file = syntax::read(&path, Purpose::Definitions, &entry.place, diagnostics);
    // Such a path may be meant from the parsers file's folder.
    file.parsers.iter().all(|parser| parser.get("custom_pattern_path").is_none()).then_some(file)
}
