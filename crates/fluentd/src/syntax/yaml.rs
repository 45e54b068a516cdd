//! Fluentd's YAML form, as the same tree that its directives give.

use std::path::Path;
use std::sync::Arc;

use skidway_config_files::yaml::{self, Features};
use skidway_options::{Entry, Node, NodeKind, Source, suggestion};
use skidway_record::json::Writer;

use super::scanner::Scanner;
use super::{MAX_DEPTH, Reader, section_entry, text_entry};

const DIRECTIVES: [&str; 5] = ["source", "filter", "match", "label", "worker"];

/// The content of a node with this tag, which the tree holds as a map of one entry.
fn tagged<'a>(node: &'a Node, tag: &str) -> Option<&'a Node> {
    match &node.kind {
        NodeKind::Map(entries) if entries.len() == 1 && entries[0].key == tag => Some(&entries[0].value),
        _ => None,
    }
}

fn is_section(node: &Node) -> bool {
    matches!(&node.kind, NodeKind::Map(entries) if !entries.first().is_some_and(|first| first.key.starts_with('!')))
}

impl Reader<'_> {
    pub(super) fn read_yaml(&mut self, source: &Arc<Source>, folder: &Path) -> Vec<Entry> {
        let mut entries = Vec::new();
        for Entry { key, place, value } in self.yaml_root(source).map(|root| self.map(&root)).unwrap_or_default() {
            match key.as_str() {
                "system" => entries.push(self.yaml_section("system", &value, folder, 0)),
                "config" => self.yaml_directives(&value, folder, 0, &mut entries),
                // Such keys hold anchors.
                _ if suggestion(&key, ["system", "config"]).is_empty() => {}
                _ => self.diagnostics.warn(&place, format!("`{key}` is ignored; a config has `system` and `config`")),
            }
        }
        entries
    }

    fn yaml_root(&mut self, source: &Arc<Source>) -> Option<Node> {
        let roots = yaml::parse(source, Features::AliasesAndTags);
        roots.map_err(|fault| self.break_off(&fault.place, fault.message)).ok()?.into_iter().next()
    }

    /// The entries of a map, with those that `<<` merges in.
    fn map(&mut self, node: &Node) -> Vec<Entry> {
        match &node.kind {
            NodeKind::Map(entries) => {
                let own = |key: &str| entries.iter().any(|entry| entry.key == key);
                let expand = |entry: &Entry| match entry.key.as_str() {
                    "<<" => entry.value.items().iter().flat_map(|it| self.map(it)).filter(|it| !own(&it.key)).collect(),
                    _ => vec![entry.clone()],
                };
                entries.iter().flat_map(expand).collect()
            }
            NodeKind::Text { text, .. } if text.is_empty() => Vec::new(),
            _ => {
                self.break_off(&node.place, "a map of keys and values must stand here");
                Vec::new()
            }
        }
    }

    fn yaml_directives(&mut self, list: &Node, folder: &Path, depth: usize, into: &mut Vec<Entry>) {
        for item in list.items() {
            if let Some(pattern) = tagged(item, "!include").and_then(Node::as_text) {
                for path in self.included_paths(folder, pattern, &item.place) {
                    self.within_file(&path, &item.place, |this, source, folder| {
                        if let Some(root) = this.yaml_root(source) {
                            this.yaml_directives(&root, folder, depth, into);
                        }
                    });
                }
                continue;
            }
            for Entry { key, place, value } in self.map(item) {
                if DIRECTIVES.contains(&key.as_str()) {
                    into.push(self.yaml_section(&key, &Node { place, ..value }, folder, depth));
                } else {
                    self.diagnostics
                        .error(&place, format!("there is no directive `{key}`{}", suggestion(&key, DIRECTIVES)));
                }
            }
        }
    }

    fn yaml_section(&mut self, name: &str, node: &Node, folder: &Path, depth: usize) -> Entry {
        let (mut argument, mut entries) = (String::new(), Vec::new());
        for Entry { key, place, value } in self.map(node) {
            match key.as_str() {
                _ if depth == MAX_DEPTH => self.break_off(&place, format!("sections may be nested {MAX_DEPTH} deep")),
                "config" if matches!(name, "label" | "worker") => {
                    self.yaml_directives(&value, folder, depth + 1, &mut entries)
                }
                "$tag" | "$name" | "$arg" => {
                    let words: Vec<_> = value.items().iter().filter_map(|item| self.scalar(item)).collect();
                    argument = words.join(if key == "$tag" { " " } else { "," });
                }
                _ if value.items().iter().all(is_section) => {
                    entries.extend(value.items().iter().map(|item| self.yaml_section(&key, item, folder, depth + 1)));
                }
                _ => {
                    let key = match key.as_str() {
                        "$type" | "$label" | "$id" | "$log_level" => key.replace('$', "@"),
                        _ => key,
                    };
                    entries.extend(self.scalar(&value).map(|text| text_entry(&key, text, &place)));
                }
            }
        }
        section_entry(name, argument, entries, node.place.clone())
    }

    /// `None` for null, and after an error.
    fn scalar(&mut self, node: &Node) -> Option<String> {
        if let Some(text) = tagged(node, "!fluent/s").and_then(Node::as_text) {
            let scanned = Scanner { rest: text }.double_quoted(false);
            return scanned.map_err(|why| self.diagnostics.error(&node.place, why)).ok()?;
        }
        match (&node.kind, tagged(node, "!fluent/json")) {
            (NodeKind::Text { text, quoted }, _) => match plain_json(text).filter(|_| !quoted) {
                Some("null") => None,
                plain => Some(plain.unwrap_or(text).to_owned()),
            },
            (NodeKind::Map(_), None) => {
                self.diagnostics.error(&node.place, "a value may have the tag !fluent/s or !fluent/json, and no other");
                None
            }
            (_, content) => Some(self.json(content.unwrap_or(node))),
        }
    }

    fn json(&mut self, node: &Node) -> String {
        match &node.kind {
            NodeKind::Text { text, quoted } => {
                plain_json(text).filter(|_| !quoted).map_or_else(|| quote(text), str::to_owned)
            }
            NodeKind::List(items) => {
                format!("[{}]", items.iter().map(|it| self.json(it)).collect::<Vec<_>>().join(","))
            }
            _ if !is_section(node) => self.scalar(node).map_or("null".into(), |text| quote(&text)),
            NodeKind::Map(_) => {
                let pairs = self.map(node).into_iter().map(|it| format!("{}:{}", quote(&it.key), self.json(&it.value)));
                format!("{{{}}}", pairs.collect::<Vec<_>>().join(","))
            }
        }
    }
}

/// The JSON of a scalar without quotes that is no string.
fn plain_json(text: &str) -> Option<&str> {
    let is_number = text.parse::<i64>().is_ok_and(|number| number.to_string() == text)
        || text.parse::<f64>().is_ok_and(|number| number.is_finite() && text.contains('.') && !text.ends_with('.'));
    match text {
        "" | "~" | "null" => Some("null"),
        "true" | "True" | "TRUE" | "yes" | "on" => Some("true"),
        "false" | "False" | "FALSE" | "no" | "off" => Some("false"),
        _ => (is_number && !text.starts_with(['+', '.'])).then_some(text),
    }
}

fn quote(text: &str) -> String {
    let mut out = Vec::new();
    Writer::UTF8.string(&mut out, text.as_bytes());
    String::from_utf8_lossy(&out).into_owned()
}
