//! What a config defines once for many plugins: parsers and multiline parsers.

use std::path::{Path, PathBuf};

use skidway_multiline::MultilineParsers;
use skidway_options::{Diagnostics, Located, Place};
use skidway_parsers::Parsers;
use skidway_plugin::{Environment, Identities};

use crate::Document;
use crate::service::ServiceOptions;
use crate::syntax::{self, Purpose};
use crate::variables::Variables;

/// The parser files come first, then the config's own sections.
pub(crate) fn define(
    service: &ServiceOptions,
    config: &Document,
    variables: &mut Variables,
    environment: &mut Environment,
    diagnostics: &mut Diagnostics,
) {
    for file in &service.parsers_files {
        let mut document = read_unless_stock(file, "parsers.conf", environment, diagnostics);
        variables.expand_document(&mut document, diagnostics);
        add_parsers(&document, environment, diagnostics);
    }
    add_parsers(config, environment, diagnostics);
    if let Some(limit) = service.multiline_buffer_limit {
        environment.definitions::<MultilineParsers>().set_buffer_limit(limit);
    }
}

/// Adds the parsers of a file, for a command that has no config.
pub fn read_parsers(path: &Path, named_at: &Place, environment: &mut Environment, diagnostics: &mut Diagnostics) {
    let mut document = syntax::read(path, Purpose::Definitions, named_at, diagnostics);
    Variables::new(&[], diagnostics).expand_document(&mut document, diagnostics);
    add_parsers(&document, environment, diagnostics);
}

/// A file that has the name of one from Fluent Bit's package may be absent.
pub(crate) fn read_unless_stock(
    file: &Located<PathBuf>,
    stock_name: &str,
    environment: &Environment,
    diagnostics: &mut Diagnostics,
) -> Document {
    let path = environment.find_file(file);
    if path.ends_with(stock_name) && matches!(path.try_exists(), Ok(false)) {
        return Document::default();
    }
    syntax::read(&path, Purpose::Definitions, &file.place, diagnostics)
}

fn add_parsers(document: &Document, environment: &mut Environment, diagnostics: &mut Diagnostics) {
    for section in &document.parsers {
        environment.definitions::<Parsers>().add(section, diagnostics);
    }
    for section in &document.multiline_parsers {
        environment.definitions::<MultilineParsers>().add(section, diagnostics);
    }
    for section in document.parsers.iter().chain(&document.multiline_parsers) {
        if let Some(name) = section.get("name").and_then(|entry| entry.value.as_text()) {
            environment.definitions::<Identities>().define(name, &section.entries);
        }
    }
}
