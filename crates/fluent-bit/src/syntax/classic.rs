//! The classic format: `[SECTION]` headers, indented `key value` lines, and `@` commands.

use std::path::Path;
use std::sync::Arc;

use skidway_options::{Entry, Node, Place, Source, suggestion};

use super::{Purpose, Reader, Unsupported};
use crate::document::{Definition, Topic};

const BLANKS: [char; 2] = [' ', '\t'];

/// A file with more faults than this is no classic config at all.
const MAX_FAULTS: usize = 20;

#[derive(Clone, Copy)]
enum Header {
    Topic(Topic),
    Unsupported(Unsupported),
}

const HEADERS: [(&str, Header); 16] = [
    ("SERVICE", Header::Topic(Topic::Service)),
    ("INPUT", Header::Topic(Topic::Input)),
    ("INPUTS", Header::Topic(Topic::Input)),
    ("FILTER", Header::Topic(Topic::Filter)),
    ("FILTERS", Header::Topic(Topic::Filter)),
    ("OUTPUT", Header::Topic(Topic::Output)),
    ("OUTPUTS", Header::Topic(Topic::Output)),
    ("PARSER", Header::Topic(Topic::Parser)),
    ("MULTILINE_PARSER", Header::Topic(Topic::MultilineParser)),
    ("CUSTOM", Header::Unsupported(Unsupported::Customs)),
    ("CUSTOMS", Header::Unsupported(Unsupported::Customs)),
    ("PLUGINS", Header::Topic(Topic::Libraries)),
    ("STREAM_TASK", Header::Topic(Topic::Task)),
    ("STREAM_PROCESSOR", Header::Topic(Topic::Task)),
    ("UPSTREAM", Header::Topic(Topic::Upstream)),
    ("NODE", Header::Topic(Topic::Node)),
];

/// A part of a file. Commands don't end a section, so the whole file is split before any include is followed.
enum Item<'a> {
    Section { name: &'a str, place: Place, entries: Vec<Entry> },
    Command { text: &'a str, place: Place },
}

#[derive(Default)]
struct Splitter<'a> {
    items: Vec<Item<'a>>,
    /// The position in `items` of the section that takes keys.
    open: Option<usize>,
    /// That of the file's first key, and its line.
    indentation: Option<(&'a str, usize)>,
}

impl<'a> Splitter<'a> {
    fn add_line(&mut self, line: &'a str, place: Place) -> Result<(), String> {
        let text = line.trim_start_matches(BLANKS);
        let indentation = &line[..line.len() - text.len()];
        if indentation.is_empty() && text.trim_end().contains('\r') {
            return Err("a line ends with CR alone here; save the file with LF or CRLF line ends".into());
        }
        if text.trim_end().is_empty() || text.starts_with('#') {
            return Ok(());
        }
        if let Some(header) = text.strip_prefix('[') {
            let name = header.split_once(']').map(|(name, _)| name.trim());
            self.open = Some(self.items.len());
            self.items.push(Item::Section { name: name.unwrap_or(header.trim()), place, entries: Vec::new() });
            name.ok_or("the section's name has no closing `]`")?;
        } else if let Some(command) = text.strip_prefix('@') {
            self.items.push(Item::Command { text: command.trim_end(), place });
        } else {
            let line_number = place.line;
            self.add_entry(text, place)?;
            return self.check_indentation(indentation, line_number);
        }
        if indentation.is_empty() { Ok(()) } else { Err("a section header or a command must not be indented".into()) }
    }

    fn add_entry(&mut self, text: &str, place: Place) -> Result<(), String> {
        let Some(Item::Section { entries, .. }) = self.open.map(|open| &mut self.items[open]) else {
            return Err("a key must follow a section header such as [INPUT]".into());
        };
        let (key, value) = text.split_once(BLANKS).ok_or("a key needs a blank and a value after it")?;
        entries.push(Entry { key: key.to_owned(), value: Node::text(place.clone(), value.trim_ascii()), place });
        Ok(())
    }

    /// Fluent Bit also takes twice the first indentation.
    fn check_indentation(&mut self, indentation: &'a str, line: usize) -> Result<(), String> {
        if indentation.is_empty() {
            return Err("a key must be indented".into());
        }
        let (first, first_line) = *self.indentation.get_or_insert((indentation, line));
        match indentation.strip_prefix(first) {
            Some(more) if more.is_empty() || more.len() == first.len() => Ok(()),
            _ => Err(format!("every key must be indented with the same spaces or tabs as that in line {first_line}")),
        }
    }
}

impl Reader<'_> {
    pub(super) fn read_classic(&mut self, source: &Arc<Source>) {
        let (mut splitter, mut faults) = (Splitter::default(), 0);
        for (index, line) in source.text.lines().enumerate() {
            let place = Place::new(source, index + 1);
            let Err(why) = splitter.add_line(line, place.clone()) else { continue };
            if splitter.items.is_empty() && (line.trim_end().ends_with(':') || line.starts_with("---")) {
                self.diagnostics.error(&place, "this looks like YAML, which needs a main file named *.yaml or *.yml");
                return;
            }
            self.diagnostics.error(&place, why);
            faults += 1;
            if faults == MAX_FAULTS {
                self.diagnostics.error(&place, "too many errors; the rest of this file is not read");
                return;
            }
        }
        for item in splitter.items {
            match item {
                Item::Section { name, place, entries } => self.add_classic_section(name, place, entries),
                Item::Command { text, place } => self.run_command(text, place),
            }
        }
    }

    fn add_classic_section(&mut self, name: &str, place: Place, entries: Vec<Entry>) {
        match HEADERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, header)| *header) {
            Some(Header::Topic(topic)) => {
                if matches!(topic, Topic::Parser | Topic::MultilineParser) && self.purpose == Purpose::Main {
                    let message =
                        format!("[{name}] belongs in a file of its own, named by `parsers_file` in [SERVICE]");
                    self.diagnostics.error(&place, message);
                }
                if topic == Topic::Upstream && self.purpose == Purpose::Main {
                    self.diagnostics.warn(&place, "[UPSTREAM] counts only in a file that an output's `upstream` names");
                }
                self.document.add(topic, place, entries);
            }
            Some(Header::Unsupported(_)) if entries.is_empty() => {}
            Some(Header::Unsupported(feature)) => self.refuse(&place, feature),
            None => {
                let hint = suggestion(name, HEADERS.map(|(known, _)| known));
                self.diagnostics.warn(&place, format!("the unknown section [{name}] is ignored{hint}"));
            }
        }
    }

    fn run_command(&mut self, text: &str, place: Place) {
        let (command, argument) = text.split_once(BLANKS).map_or((text, ""), |(word, rest)| (word, rest.trim_start()));
        match (command.to_ascii_uppercase().as_str(), argument.split_once('=')) {
            ("INCLUDE", _) if argument.is_empty() => {
                self.diagnostics.error(&place, "@INCLUDE needs the name of a file");
            }
            ("INCLUDE", _) => self.include_classic(argument, &place),
            ("SET", Some((name, value))) => {
                self.document.variables.push(Definition {
                    name: name.trim().into(),
                    value: value.trim().into(),
                    refresh: None,
                    place,
                });
            }
            ("SET", None) => self.diagnostics.warn(&place, "this line is ignored, as @SET takes NAME=VALUE"),
            _ => {
                let hint = suggestion(command, ["INCLUDE", "SET"]);
                self.diagnostics.warn(&place, format!("the unknown command @{command} is ignored{hint}"));
            }
        }
    }

    fn include_classic(&mut self, name: &str, place: &Place) {
        let folder = self.main_folder.clone();
        if !name.contains('*') {
            let beside_main = Some(folder.join(name)).filter(|beside| !Path::new(name).exists() && beside.exists());
            self.read_file(&beside_main.unwrap_or_else(|| name.into()), place);
        } else if !self.include_glob(&folder, name, place) {
            self.diagnostics.error(place, format!("no file matches {}", folder.join(name).display()));
        }
    }
}
