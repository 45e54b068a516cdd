//! Lists of receivers, which an output names with `upstream`.

use std::path::Path;

use skidway_options::{Diagnostics, Node, NodeKind, Section};
use skidway_plugin::Environment;

use crate::Document;
use crate::syntax::{self, Purpose, snake_case};
use crate::variables::Variables;

/// Replaces each `upstream` of an output with its nodes, as a list of maps. It names a list of the config, or a file.
pub(crate) fn resolve(
    config: &mut Document,
    variables: &mut Variables,
    environment: &Environment,
    diagnostics: &mut Diagnostics,
) {
    let entries = config.outputs.iter_mut().flat_map(|output| &mut output.entries);
    for entry in entries.filter(|entry| entry.key.eq_ignore_ascii_case("upstream")) {
        let Some(name) = entry.value.as_text().filter(|name| !name.is_empty()) else { continue };
        let is_named = |list: &&Section| list.get("name").and_then(|entry| entry.value.as_text()) == Some(name);
        let nodes = config.upstreams.iter().rfind(is_named).and_then(listed_nodes).unwrap_or_else(|| {
            let path = environment.find_file(Path::new(name));
            let mut file = syntax::read(&path, Purpose::Definitions, &entry.place, diagnostics);
            variables.expand_document(&mut file, diagnostics);
            nodes_of_file(file, diagnostics)
        });
        entry.value.kind = NodeKind::List(nodes);
    }
}

fn nodes_of_file(file: Document, diagnostics: &mut Diagnostics) -> Vec<Node> {
    if let Some(last) = file.upstreams.last()
        && let Some(nodes) = listed_nodes(last)
    {
        if file.upstreams.len() > 1 {
            diagnostics.warn(&last.place, "of the lists in an upstream file, only this last one is used");
        }
        return nodes;
    }
    file.nodes.into_iter().map(|node| Node { place: node.place, kind: NodeKind::Map(node.entries) }).collect()
}

/// Those of a list in YAML.
fn listed_nodes(list: &Section) -> Option<Vec<Node>> {
    let mut nodes = list.get("nodes")?.value.items().to_vec();
    for node in &mut nodes {
        if let NodeKind::Map(entries) = &mut node.kind {
            entries.iter_mut().for_each(|entry| entry.key = snake_case(&entry.key));
        }
    }
    Some(nodes)
}
