//! YAML text to a tree that keeps lines, order and repeated keys.

use std::sync::Arc;

use saphyr_parser::{Event, Parser, ScalarStyle, ScanError, StrInput};
use skidway_options::{Entry, Node, NodeKind, Place, Source};

const MAX_DEPTH: usize = 64;

pub(super) struct Fault {
    pub place: Place,
    pub message: String,
}

/// The root of each document.
pub(super) fn parse(source: &Arc<Source>) -> Result<Vec<Node>, Fault> {
    let mut builder = Builder { parser: Parser::new_from_str(&source.text), source };
    let mut roots = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok(roots),
            (Event::DocumentStart(_), _) => roots.extend(builder.node(0)?),
            _ => {}
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    source: &'a Arc<Source>,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Place), Fault> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, Place::new(self.source, span.start.line()))),
            Some(Err(error)) => Err(self.explain(&error)),
            None => Ok((Event::StreamEnd, Place::new(self.source, 0))),
        }
    }

    /// `None` at the end of a list or a map.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Fault> {
        let (event, place) = self.next()?;
        let kind = match event {
            Event::Scalar(text, style, ..) => NodeKind::Text { text: text.into(), quoted: style != ScalarStyle::Plain },
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == MAX_DEPTH => {
                return Err(Fault { place, message: format!("lists and maps may be nested {MAX_DEPTH} deep") });
            }
            Event::SequenceStart(..) => {
                NodeKind::List(std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_, _>>()?)
            }
            Event::MappingStart(..) => NodeKind::Map(self.entries(depth + 1)?),
            Event::Alias(_) => {
                let message = "Fluent Bit's YAML has no aliases; use a variable from `env`, or `includes`".into();
                return Err(Fault { place, message });
            }
            _ => return Ok(None),
        };
        Ok(Some(Node { place, kind }))
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Fault> {
        let mut entries = Vec::new();
        while let Some(Node { place, kind }) = self.node(depth)? {
            let (NodeKind::Text { text: key, .. }, Some(mut value)) = (kind, self.node(depth)?) else {
                return Err(Fault {
                    place,
                    message: "a key must be plain text; is a {{ template }} left here?".into(),
                });
            };
            // An absent value has the position of whatever follows it, and a block that of its first line.
            if value.as_text().is_some() {
                value.place = place.clone();
            }
            entries.push(Entry { key, place, value });
        }
        Ok(entries)
    }

    fn explain(&self, error: &ScanError) -> Fault {
        let line_number = error.marker().line();
        let line = self.source.text.lines().nth(line_number.saturating_sub(1)).unwrap_or_default();
        let first_line = self.source.text.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'));
        let hint = if first_line.is_some_and(|line| line.starts_with(['[', '@'])) {
            "; the classic format needs a main file that is not named *.yaml or *.yml"
        } else if line.contains(": *") || line.contains("- *") {
            "; put quotes around a value that starts with *"
        } else if line[..line.len() - line.trim_start().len()].contains('\t') {
            "; YAML is indented with spaces, not tabs"
        } else {
            ""
        };
        Fault { place: Place::new(self.source, line_number), message: format!("bad YAML: {}{hint}", error.info()) }
    }
}
