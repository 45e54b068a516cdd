//! `${NAME}` and `${NAME:-default}`.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::time::{Duration, Instant};

use skidway_options::{Diagnostics, Entry, Node, NodeKind, Place};
use skidway_plugin::{Changing, Level, Log};

use crate::Document;
use crate::document::Definition;

const MAX_FILE_BYTES: usize = 1 << 20;
/// Variables may refer to others, which would let a small config grow without end.
const MAX_INSERTED_BYTES: usize = 64 << 20;

/// The variables that a config defines, over those of the environment.
pub(crate) struct Variables {
    defined: HashMap<String, String>,
    refreshed: HashMap<String, Refresh>,
    /// The expanded values that hold such variables.
    pub changing: Vec<Changing>,
    /// `None` once the limit is passed.
    bytes_left: Option<usize>,
}

/// The file that a variable is read from again and again.
#[derive(Clone)]
struct Refresh {
    path: String,
    interval: Duration,
    last_read: Instant,
}

/// A part of an expanded value.
struct Piece {
    text: String,
    refresh: Option<Refresh>,
}

impl Variables {
    /// A definition holds for the whole config, above it too; the last one wins.
    pub fn new(definitions: &[Definition], diagnostics: &mut Diagnostics) -> Variables {
        let mut defined: HashMap<_, _> = definitions.iter().map(|def| (def.name.clone(), def.value.clone())).collect();
        if std::env::var_os("HOSTNAME").is_none() {
            let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
            defined.entry("HOSTNAME".into()).or_insert(host);
        }
        let mut variables = Variables {
            defined,
            refreshed: HashMap::new(),
            changing: Vec::new(),
            bytes_left: Some(MAX_INSERTED_BYTES),
        };
        for Definition { name, value, refresh, place } in definitions {
            // In its own value, a name means the environment's variable.
            variables.defined.remove(name);
            variables.refreshed.remove(name);
            let mut value = join(&variables.expand(value, place, diagnostics));
            if let Some(path) = value.strip_prefix("file://") {
                let refresh =
                    refresh.map(|interval| Refresh { path: path.into(), interval, last_read: Instant::now() });
                variables.refreshed.extend(refresh.map(|refresh| (name.clone(), refresh)));
                value = read_value(path).unwrap_or_else(|why| {
                    diagnostics.error(place, format!("can't read the variable `{name}` from {path}: {why}"));
                    String::new()
                });
            }
            variables.defined.insert(name.clone(), value);
        }
        variables
    }

    pub fn definitions(&self) -> Vec<(String, String)> {
        self.defined.clone().into_iter().collect()
    }

    pub fn expand_document(&mut self, document: &mut Document, diagnostics: &mut Diagnostics) {
        let Document {
            variables: _,
            sources: _,
            service,
            parsers,
            multiline_parsers,
            libraries,
            inputs,
            filters,
            outputs,
            tasks,
            upstreams,
            nodes,
        } = document;
        self.expand_entries(service, diagnostics);
        for section in [parsers, multiline_parsers, libraries, inputs, filters, outputs, tasks, upstreams, nodes]
            .into_iter()
            .flatten()
        {
            self.expand_entries(&mut section.entries, diagnostics);
        }
    }

    fn expand_entries(&mut self, entries: &mut [Entry], diagnostics: &mut Diagnostics) {
        entries.iter_mut().for_each(|entry| self.expand_node(&mut entry.value, diagnostics));
    }

    fn expand_node(&mut self, node: &mut Node, diagnostics: &mut Diagnostics) {
        match &mut node.kind {
            NodeKind::Text { text, .. } => {
                let mut pieces = self.expand(text, &node.place, diagnostics);
                *text = join(&pieces);
                if pieces.iter().any(|piece| piece.refresh.is_some()) {
                    let news = Box::new(move |log: &Log| refresh(&mut pieces, log).then(|| join(&pieces)));
                    self.changing.push(Changing { place: node.place.clone(), first: text.clone(), news });
                }
            }
            NodeKind::List(items) => items.iter_mut().for_each(|item| self.expand_node(item, diagnostics)),
            NodeKind::Map(entries) => self.expand_entries(entries, diagnostics),
        }
    }

    fn expand(&mut self, text: &str, place: &Place, diagnostics: &mut Diagnostics) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let (mut expanded, mut rest, mut after_brace) = (String::new(), text, false);
        while let Some((before, opened)) = rest.split_once("${")
            && let Some((inside, after)) = opened.split_once('}')
            && let Some(bytes_left) = self.bytes_left
        {
            after_brace |= before.contains('}');
            expanded.push_str(before);
            match self.resolve(inside) {
                Some(value) => {
                    self.bytes_left = bytes_left.checked_sub(value.len());
                    let name = inside.split_once(":-").map_or(inside, |(name, _)| name);
                    pieces.push(Piece { text: std::mem::take(&mut expanded), refresh: None });
                    pieces.push(Piece { text: value, refresh: self.refreshed.get(name).cloned() });
                }
                // Fluent Bit stops looking at a `}` of the text's own, and inline Lua code relies on that.
                None if after_brace || inside.is_empty() => expanded.extend(["${", inside, "}"]),
                None => diagnostics.warn(place, format!("the variable `{inside}` is not set, so it is empty")),
            }
            if self.bytes_left.is_none() {
                diagnostics.error(place, format!("variables may add {} MiB to a config", MAX_INSERTED_BYTES >> 20));
            }
            rest = after;
        }
        pieces.push(Piece { text: expanded + rest, refresh: None });
        pieces
    }

    fn resolve(&self, reference: &str) -> Option<String> {
        let value = |name: &str| {
            let from_environment = || Some(std::env::var_os(name)?.to_string_lossy().into_owned());
            self.defined.get(name).cloned().or_else(from_environment)
        };
        match reference.split_once(":-") {
            Some((name, default)) => value(name).filter(|value| !value.is_empty()).or_else(|| Some(default.into())),
            None => value(reference),
        }
    }
}

fn join(pieces: &[Piece]) -> String {
    pieces.iter().map(|piece| piece.text.as_str()).collect()
}

/// Reads the files that are due, and tells whether any has changed.
fn refresh(pieces: &mut [Piece], log: &Log) -> bool {
    let mut has_changed = false;
    for Piece { text, refresh } in pieces {
        let Some(due) = refresh.as_mut().filter(|file| file.last_read.elapsed() >= file.interval) else { continue };
        due.last_read = Instant::now();
        match read_value(&due.path) {
            Ok(value) => {
                has_changed |= value != *text;
                *text = value;
            }
            Err(why) => {
                log.sparingly(Level::Warn, format_args!("can't read {}, so its old value stays: {why}", due.path))
            }
        }
    }
    has_changed
}

/// The text of a file, without its last line end.
fn read_value(path: &str) -> Result<String, String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_string(&mut text));
    if read.map_err(|error| error.to_string())? > MAX_FILE_BYTES {
        return Err(format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20));
    }
    let text = text.trim_start_matches('\u{feff}');
    let text = text.strip_suffix('\n').unwrap_or(text);
    match text.strip_suffix('\r').unwrap_or(text) {
        "" => Err("the file is empty".into()),
        value => Ok(value.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use skidway_options::Source;

    use super::*;

    /// The expanded text, and the diagnostics.
    fn expand(definitions: &[(&str, &str)], text: &str) -> (String, String) {
        let (place, mut diagnostics) = (Place::new(&Source::new("main", ""), 0), Diagnostics::default());
        let define = |&(name, value): &(&str, &str)| Definition {
            name: name.into(),
            value: value.into(),
            refresh: None,
            place: place.clone(),
        };
        let mut variables = Variables::new(&definitions.iter().map(define).collect::<Vec<_>>(), &mut diagnostics);
        (join(&variables.expand(text, &place, &mut diagnostics)), diagnostics.to_string())
    }

    #[test]
    fn references_are_replaced_and_other_text_stays() {
        let definitions = [("a", "old"), ("both", "${a}${later}"), ("later", "2"), ("a", "1"), ("blank", "")];
        for (text, expected) in [
            ("<${a}${later}>", "<12>"),
            ("${both}", "old2"),
            ("${blank:-x:-y} ${absent:-} ${a:-z}", "x:-y  1"),
            ("$a ${} ${a", "$a ${} ${a"),
            (r#"{"m":{},"n":${a}}"#, r#"{"m":{},"n":1}"#),
            ("t = {} s = '${absent}'", "t = {} s = '${absent}'"),
        ] {
            assert_eq!(expand(&definitions, text), (expected.into(), String::new()));
        }
    }

    #[test]
    fn an_unset_variable_is_empty_with_a_warning() {
        let warning = "main: warning: the variable `absent` is not set, so it is empty\n";
        assert_eq!(expand(&[], "<${absent}>"), ("<>".into(), warning.into()));
    }

    #[test]
    fn a_value_may_come_from_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let uri = format!("file://{}", file.path().display());
        assert!(expand(&[("key", &uri)], "${key}").1.ends_with("the file is empty\n"));
        std::fs::write(&file, "\u{feff}a${b}\r\n").unwrap();
        assert_eq!(expand(&[("key", &uri)], "${key}").0, "a${b}");
        std::fs::write(&file, vec![b'a'; MAX_FILE_BYTES + 1]).unwrap();
        assert!(expand(&[("key", &uri)], "${key}").1.ends_with("larger than 1 MiB\n"));
    }

    #[test]
    fn growth_is_bounded() {
        let levels: Vec<_> = (1..40).map(|n| (format!("v{n}"), format!("${{v{}}}", n - 1).repeat(10))).collect();
        let definitions = [("v0", "x")].into_iter().chain(levels.iter().map(|(name, value)| (&**name, &**value)));
        let (_, errors) = expand(&definitions.collect::<Vec<_>>(), "${v39}");
        assert_eq!(errors, "main: error: variables may add 64 MiB to a config\n");
    }
}
