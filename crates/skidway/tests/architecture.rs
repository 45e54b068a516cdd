//! The map in `docs/architecture.md`, against the manifests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Each crate on the map, and its layer as counted from the top.
fn layers() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| !line.starts_with("| Layer |")).take_while(|line| !line.is_empty());
    let (mut layers, mut layer) = (BTreeMap::new(), 0);
    for row in table.skip(2) {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        layer += usize::from(!cells[1].is_empty());
        layers.extend(cells[2].split(", ").map(|name| (name.trim_matches('`').to_owned(), layer)));
    }
    layers
}

#[test]
fn the_map_names_every_crate() {
    let folders = fs::read_dir(format!("{ROOT}/crates")).unwrap().map(|entry| entry.unwrap().file_name());
    let crates = BTreeSet::from_iter(folders.map(|name| name.into_string().unwrap()));
    assert_eq!(BTreeSet::from_iter(layers().into_keys()), crates);
}

#[test]
fn no_crate_depends_on_a_layer_below_its_own() {
    let layers = layers();
    for (name, layer) in &layers {
        let manifest = fs::read_to_string(format!("{ROOT}/crates/{name}/Cargo.toml")).unwrap();
        for used in manifest.lines().filter_map(|line| line.strip_prefix("skidway-")?.split(['.', ' ']).next()) {
            assert!(layers[used] <= *layer, "{name} depends on {used}");
        }
    }
}
