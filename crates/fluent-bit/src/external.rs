//! The libraries that `-e`, `plugins_file` and the `plugins` section name.

use std::path::PathBuf;

use skidway_go::External;
use skidway_options::{Diagnostics, Located, Options, options, read_sound, unknown_keys};
use skidway_plugin::{Environment, Plugin};

use crate::definitions::read_unless_stock;
use crate::service::ServiceOptions;
use crate::variables::Variables;
use crate::{Document, Registry, plugins};

options! {
    struct ListOptions {
        /// A shared library, in the working folder or beside the config.
        "path" => paths: Vec<Located<PathBuf>>,
    }
}

pub(crate) fn libraries(
    service: &ServiceOptions,
    config: &mut Document,
    variables: &mut Variables,
    environment: &Environment,
    diagnostics: &mut Diagnostics,
) -> Vec<Located<PathBuf>> {
    for file in &service.plugins_files {
        let mut document = read_unless_stock(file, "plugins.conf", environment, diagnostics);
        variables.expand_document(&mut document, diagnostics);
        config.libraries.append(&mut document.libraries);
    }
    let mut paths = Vec::new();
    for list in &config.libraries {
        for (entry, message) in unknown_keys(list, &[ListOptions::TABLE]) {
            diagnostics.warn(&entry.place, message);
        }
        paths.extend(read_sound::<ListOptions>(list, diagnostics).paths);
    }
    paths
}

/// Loads the libraries, and adds their plugins.
pub(crate) fn register(
    libraries: &[Located<PathBuf>],
    mut registry: Registry,
    environment: &mut Environment,
    diagnostics: &mut Diagnostics,
) -> Registry {
    for path in libraries {
        match skidway_go::load(path, environment) {
            Ok(Some(External::Input(plugin))) => add(&mut registry.inputs, plugin, path, diagnostics),
            Ok(Some(External::Output(plugin))) => add(&mut registry.outputs, plugin, path, diagnostics),
            Ok(None) => {}
            Err(error) => _ = diagnostics.error(&path.place, format!("can't load {}: {error:#}", path.display())),
        }
    }
    registry
}

/// As in Fluent Bit, the first plugin of a name keeps it.
fn add<T: ?Sized>(
    known: &mut Vec<&'static Plugin<T>>,
    plugin: &'static Plugin<T>,
    path: &Located<PathBuf>,
    diagnostics: &mut Diagnostics,
) {
    if plugins::find(known, plugin.name).is_some() {
        diagnostics.warn(&path.place, format!("this library goes unused, as the name `{}` is taken", plugin.name));
    } else {
        known.push(plugin);
    }
}
