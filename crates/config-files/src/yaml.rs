//! YAML text to a tree that keeps lines, order and repeated keys.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput};
use skidway_options::{Entry, Node, NodeKind, Place, Source};

const MAX_DEPTH: usize = 64;
const MAX_REREAD_BYTES: usize = 16 << 20;
/// About the most memory that the copies made for aliases take.
const MAX_COPIED_BYTES: usize = 64 << 20;

/// What a dialect's YAML has beyond maps, lists and scalars.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Features {
    None,
    /// A node with a tag such as `!include` becomes a map whose one key is that tag.
    AliasesAndTags,
}

pub struct Fault {
    pub place: Place,
    pub message: String,
}

enum Failure {
    Scan(ScanError),
    Fault(Fault),
}

/// The root of each document.
pub fn parse(source: &Arc<Source>, features: Features) -> Result<Vec<Node>, Fault> {
    let (mut text, mut bytes_read) = (Cow::from(&source.text), 0);
    loop {
        let builder =
            Builder { parser: Parser::new_from_str(&text), source, features, anchors: HashMap::new(), copied: 0 };
        let error = match builder.roots() {
            Ok(roots) => return Ok(roots),
            Err(Failure::Fault(fault)) => return Err(fault),
            Err(Failure::Scan(error)) => error,
        };
        bytes_read += text.len();
        let indented = indent_continuation(&text, &error).filter(|_| bytes_read < MAX_REREAD_BYTES);
        text = indented.ok_or_else(|| explain(source, &error))?.into();
    }
}

/// YAML wants the further lines of a quoted value, a `[list]` or a `{map}` indented deeper than their key. Fluent Bit
/// doesn't, and real configs close them under the key. Indenting those lines changes no value and no line number.
fn indent_continuation(text: &str, error: &ScanError) -> Option<String> {
    let first = error.marker().line().checked_sub(1)?;
    let lines = match error.info() {
        "invalid indentation" | "invalid indentation in flow construct" => first..=first,
        "invalid indentation in quoted scalar" => {
            let from_line = text.split_inclusive('\n').skip(first).flat_map(str::chars);
            first + 1..=first + line_ends_in_quotes(from_line.skip(error.marker().col()))?
        }
        _ => return None,
    };
    let padding = " ".repeat(2 * MAX_DEPTH);
    let pad = |(index, line)| [if lines.contains(&index) { padding.as_str() } else { "" }, line];
    (!lines.is_empty()).then(|| text.split_inclusive('\n').enumerate().flat_map(pad).collect())
}

/// The text starts with a quote. `None` if that is never closed.
fn line_ends_in_quotes(text: impl Iterator<Item = char>) -> Option<usize> {
    let (mut text, mut count) = (text.peekable(), 0);
    let quote = text.next()?;
    loop {
        match text.next()? {
            '\n' => count += 1,
            '\\' if quote == '"' => _ = text.next_if(|escaped| *escaped != '\n'),
            '\'' if quote == '\'' && text.next_if_eq(&'\'').is_some() => {}
            next if next == quote => return Some(count),
            _ => {}
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    source: &'a Arc<Source>,
    features: Features,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl<'a> Builder<'a> {
    fn roots(mut self) -> Result<Vec<Node>, Failure> {
        let mut roots = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(roots),
                (Event::DocumentStart(_), _) => roots.extend(self.node(0)?),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Place), Failure> {
        Ok(match self.parser.next_event().transpose().map_err(Failure::Scan)? {
            Some((event, span)) => (event, Place::new(self.source, span.start.line())),
            None => (Event::StreamEnd, Place::new(self.source, 0)),
        })
    }

    /// `None` at the end of a list or a map.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Failure> {
        let (event, place) = self.next()?;
        let (anchor, tag) = match &event {
            _ if self.features == Features::None => (0, None),
            Event::Scalar(.., anchor, tag) | Event::SequenceStart(anchor, tag) | Event::MappingStart(anchor, tag) => {
                (*anchor, tag.as_ref().filter(|tag| tag.handle == "!").map(|tag| format!("!{}", tag.suffix)))
            }
            _ => (0, None),
        };
        let kind = match event {
            Event::Scalar(text, style, ..) => NodeKind::Text { text: text.into(), quoted: style != ScalarStyle::Plain },
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == MAX_DEPTH => {
                return Err(Failure::Fault(Fault {
                    place,
                    message: format!("lists and maps may be nested {MAX_DEPTH} deep"),
                }));
            }
            Event::SequenceStart(..) => {
                NodeKind::List(std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_, _>>()?)
            }
            Event::MappingStart(..) => NodeKind::Map(self.entries(depth + 1)?),
            Event::Alias(anchor) if self.features == Features::AliasesAndTags => {
                let copy = self.anchors.get(&anchor).and_then(|node| counted_copy(node, depth, &mut self.copied));
                copy.ok_or_else(|| too_many_copies(&place))?.kind
            }
            Event::Alias(_) => {
                let message = "Fluent Bit's YAML has no aliases; use a variable from `env`, or `includes`".into();
                return Err(Failure::Fault(Fault { place, message }));
            }
            _ => return Ok(None),
        };
        let mut node = Node { place: place.clone(), kind };
        if let Some(key) = tag {
            node = Node { place: place.clone(), kind: NodeKind::Map(vec![Entry { key, place, value: node }]) };
        }
        if anchor != 0 {
            let copy = counted_copy(&node, 0, &mut self.copied).ok_or_else(|| too_many_copies(&node.place))?;
            self.anchors.insert(anchor, copy);
        }
        Ok(Some(node))
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Failure> {
        let mut entries = Vec::new();
        while let Some(Node { place, kind }) = self.node(depth)? {
            let (NodeKind::Text { text: key, .. }, Some(mut value)) = (kind, self.node(depth)?) else {
                return Err(Failure::Fault(Fault {
                    place,
                    message: "a key must be plain text; is a {{ template }} left here?".into(),
                }));
            };
            // An absent value has the position of whatever follows it, and a block that of its first line.
            if value.as_text().is_some() {
                value.place = place.clone();
            }
            entries.push(Entry { key, place, value });
        }
        Ok(entries)
    }
}

/// `None` if a copy at this depth would pass a limit.
fn counted_copy(node: &Node, depth: usize, copied: &mut usize) -> Option<Node> {
    fn fits(node: &Node, depth: usize, copied: &mut usize) -> bool {
        *copied += size_of::<Entry>() + node.as_text().map_or(0, str::len);
        (*copied <= MAX_COPIED_BYTES && depth <= MAX_DEPTH)
            && match &node.kind {
                NodeKind::Text { .. } => true,
                NodeKind::List(items) => items.iter().all(|item| fits(item, depth + 1, copied)),
                NodeKind::Map(entries) => entries.iter().all(|entry| {
                    *copied += entry.key.len();
                    fits(&entry.value, depth + 1, copied)
                }),
            }
    }
    fits(node, depth, copied).then(|| node.clone())
}

fn too_many_copies(place: &Place) -> Failure {
    let message = format!("aliases may add {} MiB, nested {MAX_DEPTH} deep, and no loop", MAX_COPIED_BYTES >> 20);
    Failure::Fault(Fault { place: place.clone(), message })
}

fn explain(source: &Arc<Source>, error: &ScanError) -> Fault {
    let line_number = error.marker().line();
    let line = source.text.lines().nth(line_number.saturating_sub(1)).unwrap_or_default();
    let first_line = source.text.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let hint = if first_line.is_some_and(|line| line.starts_with(['[', '@'])) {
        "; the classic format needs a main file that is not named *.yaml or *.yml"
    } else if first_line.is_some_and(|line| line.starts_with("```")) {
        "; remove the ``` lines around the text"
    } else if source.text.lines().take(line_number).any(|line| line.contains(":\u{a0}") || line.starts_with('\u{a0}')) {
        "; here or above, a no-break space stands for a blank, as in text that is copied from a web page"
    } else if error.info().contains("in quoted scalar") {
        "; is a closing quote missing?"
    } else if line.contains(": *") || line.contains("- *") {
        "; put quotes around a value that starts with *"
    } else if line[..line.len() - line.trim_start().len()].contains('\t') {
        "; YAML is indented with spaces, not tabs"
    } else {
        ""
    };
    Fault { place: Place::new(source, line_number), message: format!("bad YAML: {}{hint}", error.info()) }
}
