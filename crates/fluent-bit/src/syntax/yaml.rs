//! The YAML format: which top-level keys there are, and what each holds.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use skidway_config_files::yaml::{self, Features};
use skidway_options::{Entry, Node, NodeKind, OptionValue, Place, Source, suggestion};

use super::{Reader, Unsupported};
use crate::document::{Definition, Topic};

const TOP_LEVEL: [&str; 7] = ["env", "includes", "service", "parsers", "multiline_parsers", "plugins", "pipeline"];
const STAGES: [(&str, Topic); 3] = [("inputs", Topic::Input), ("filters", Topic::Filter), ("outputs", Topic::Output)];

impl Reader<'_> {
    /// `folder` is that of the file; its includes are relative to it.
    pub(super) fn read_yaml(&mut self, source: &Arc<Source>, folder: &Path) {
        let roots = yaml::parse(source, Features::None).unwrap_or_else(|fault| {
            self.diagnostics.error(&fault.place, fault.message);
            Vec::new()
        });
        for root in roots {
            for entry in self.map(root, "a config") {
                self.add_top_level(entry, folder);
            }
        }
    }

    fn add_top_level(&mut self, Entry { key, place, value }: Entry, folder: &Path) {
        match snake_case(&key).to_ascii_lowercase().as_str() {
            "env" => self.add_variables(value),
            "includes" => list(value).iter().for_each(|item| self.include_yaml(item, folder)),
            "service" => {
                if let Some(first) = self.service_at.replace(place.clone()) {
                    self.diagnostics.error(&place, format!("`service` is already defined at {first}"));
                }
                self.add_yaml_section(Topic::Service, value, "`service`");
            }
            "parsers" => self.add_yaml_sections(Topic::Parser, value, &key),
            "multiline_parsers" => self.add_yaml_sections(Topic::MultilineParser, value, &key),
            "pipeline" => self.map(value, "`pipeline`").into_iter().for_each(|stage| self.add_stage(stage)),
            // Settings for other programs.
            "extensions" => {}
            "customs" => self.refuse_any(&place, value, Unsupported::Customs),
            "plugins" => {
                let path = |value: Node| Entry { key: "path".into(), place: value.place.clone(), value };
                self.document.add(Topic::Libraries, place, list(value).into_iter().map(path).collect());
            }
            "stream_processor" => self.add_yaml_sections(Topic::Task, value, &key),
            "upstream_servers" => self.add_yaml_sections(Topic::Upstream, value, &key),
            "inputs" | "filters" | "outputs" => {
                self.diagnostics.error(&place, format!("`{key}` belongs under `pipeline`"));
            }
            _ => {
                let hint = suggestion(&key, TOP_LEVEL);
                let message = format!("there is no section `{key}`{hint}");
                // Fluent Bit reads past an unknown section only if it holds nothing but plain values.
                match value.kind {
                    NodeKind::Map(entries) if entries.iter().all(|entry| entry.value.as_text().is_some()) => {
                        self.diagnostics.warn(&place, message);
                    }
                    _ => _ = self.diagnostics.error(&place, message),
                }
            }
        }
    }

    fn add_stage(&mut self, Entry { key, place, value }: Entry) {
        if let Some((_, topic)) = STAGES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&key)) {
            return self.add_yaml_sections(*topic, value, &key);
        }
        let hint = suggestion(&key, STAGES.map(|(name, _)| name));
        self.diagnostics.error(&place, format!("`pipeline` holds inputs, filters and outputs, not `{key}`{hint}"));
    }

    fn add_yaml_sections(&mut self, topic: Topic, value: Node, key: &str) {
        for item in list(value) {
            self.add_yaml_section(topic, item, &format!("each item of `{key}`"));
        }
    }

    /// As in Fluent Bit, a value loses the blanks around it even in quotes, and an item of a list doesn't.
    fn add_yaml_section(&mut self, topic: Topic, node: Node, what: &str) {
        let place = node.place.clone();
        let mut entries = self.map(node, what);
        for entry in &mut entries {
            entry.key = snake_case(&entry.key);
            if let NodeKind::Text { text, .. } = &mut entry.value.kind {
                *text = text.trim_ascii().to_owned();
            }
        }
        if !entries.is_empty() {
            self.document.add(topic, place, entries);
        }
    }

    fn include_yaml(&mut self, item: &Node, folder: &Path) {
        match item.as_text() {
            Some(pattern) if pattern.contains('*') => {
                if !self.include_glob(folder, pattern, &item.place) {
                    self.diagnostics.warn(&item.place, format!("no file matches {}", folder.join(pattern).display()));
                }
            }
            Some(name) => self.read_file(&folder.join(name), &item.place),
            None => _ = self.diagnostics.error(&item.place, "each item of `includes` must be the name of a file"),
        }
    }

    /// `env` is a map of names to values, or a list of maps that each define one variable.
    fn add_variables(&mut self, env: Node) {
        let NodeKind::List(items) = env.kind else {
            return self.map(env, "`env`").iter().for_each(|entry| self.define(&entry.key, &entry.value, None));
        };
        for item in items {
            let entries = self.map(item, "each item of `env`");
            let get = |key: &str| entries.iter().rfind(|entry| entry.key.eq_ignore_ascii_case(key));
            let Some(name) = get("name").and_then(|name| name.value.as_text()) else {
                entries.iter().for_each(|entry| self.define(&entry.key, &entry.value, None));
                continue;
            };
            if let Some(value) = get("uri").or(get("value")) {
                let refresh = get("refresh_interval").and_then(|entry| self.refresh_interval(entry));
                self.define(name, &value.value, refresh);
            }
            entries.iter().for_each(|entry| self.check_variable_key(entry));
        }
    }

    fn check_variable_key(&mut self, entry: &Entry) {
        const KEYS: [&str; 4] = ["name", "value", "uri", "refresh_interval"];
        let key = entry.key.to_ascii_lowercase();
        if !KEYS.contains(&key.as_str()) {
            let hint = suggestion(&key, KEYS);
            self.diagnostics.warn(&entry.place, format!("a variable has no key `{}`{hint}", entry.key));
        }
    }

    fn refresh_interval(&mut self, entry: &Entry) -> Option<Duration> {
        let interval = Duration::parse(entry.value.as_text().unwrap_or_default());
        let warn = |why| self.diagnostics.warn(&entry.place, format!("the variable is read only once, as {why}"));
        interval.map_err(warn).ok().filter(|interval| !interval.is_zero())
    }

    fn define(&mut self, name: &str, value: &Node, refresh: Option<Duration>) {
        let place = value.place.clone();
        match value.as_text() {
            Some(text) => {
                self.document.variables.push(Definition { name: name.into(), value: text.into(), refresh, place })
            }
            None => _ = self.diagnostics.error(&place, format!("the variable `{name}` can't hold a list or a map")),
        }
    }

    fn refuse_any(&mut self, place: &Place, value: Node, feature: Unsupported) {
        if !list(value).is_empty() {
            self.refuse(place, feature);
        }
    }

    /// The entries of a map; a key with nothing under it counts as an empty one.
    fn map(&mut self, node: Node, what: &str) -> Vec<Entry> {
        match node.kind {
            NodeKind::Map(entries) => return entries,
            NodeKind::Text { text, .. } if text.is_empty() => {}
            _ => _ = self.diagnostics.error(&node.place, format!("{what} must be made of `key: value` lines")),
        }
        Vec::new()
    }
}

/// The items of a list; a key with nothing under it counts as an empty one.
fn list(node: Node) -> Vec<Node> {
    match node.kind {
        NodeKind::List(items) => items,
        _ if node.as_text() == Some("") => Vec::new(),
        _ => vec![node],
    }
}

/// `readFromHead` as `read_from_head`. A key that starts with a capital or has an underscore is no camelCase.
pub(crate) fn snake_case(key: &str) -> String {
    if !key.starts_with(|first: char| first.is_ascii_lowercase()) || key.contains('_') {
        return key.to_owned();
    }
    let (mut words, mut previous) = (String::new(), ' ');
    for next in key.chars() {
        if next.is_ascii_uppercase() && (previous.is_ascii_lowercase() || previous.is_ascii_digit()) {
            words.push('_');
        }
        words.push(next.to_ascii_lowercase());
        previous = next;
    }
    words
}
