//! The directive syntax: `<section argument>`, `key value` and `@include`.

use std::path::Path;
use std::sync::Arc;

use skidway_options::{Entry, Node, NodeKind, Place, Source};

use super::scanner::Scanner;
use super::{MAX_DEPTH, Reader, section_entry, text_entry};

/// Beyond this many, the file is likely to be something else.
const MAX_FAULTS: usize = 20;

struct File<'a> {
    source: &'a Arc<Source>,
    folder: &'a Path,
    scanner: Scanner<'a>,
    /// The line at which `counted` starts.
    line: usize,
    counted: &'a str,
    faults: usize,
}

impl File<'_> {
    fn place(&mut self) -> Place {
        self.line += self.counted[..self.counted.len() - self.scanner.rest.len()].matches('\n').count();
        self.counted = self.scanner.rest;
        Place::new(self.source, self.line)
    }
}

impl Reader<'_> {
    /// Adds the entries of a file that stands within `depth` sections.
    pub fn read_directives(&mut self, source: &Arc<Source>, folder: &Path, depth: usize, into: &mut Vec<Entry>) {
        let text = source.text.replace("\r\n", "\n").replace('\r', "\n");
        let mut file = File { source, folder, scanner: Scanner { rest: &text }, line: 1, counted: &text, faults: 0 };
        while let Some((name, place)) = self.body(&mut file, depth, into) {
            self.give_up(&mut file, &place, format!("</{name}> closes no section of this file"));
        }
    }

    fn give_up(&mut self, file: &mut File<'_>, place: &Place, message: String) {
        self.break_off(place, message);
        (file.faults, file.scanner.rest) = (MAX_FAULTS, "");
    }

    /// Reads up to an end tag, and gives its name; `None` at the end of the file.
    fn body(&mut self, file: &mut File<'_>, depth: usize, into: &mut Vec<Entry>) -> Option<(String, Place)> {
        loop {
            file.scanner.skip_space_and_comments();
            let place = file.place();
            let read = if file.scanner.rest.is_empty() {
                return None;
            } else if file.scanner.eat("</") {
                match tag(&mut file.scanner) {
                    Ok((name, _)) => return Some((name, place)),
                    Err(why) => {
                        self.give_up(file, &place, why);
                        return None;
                    }
                }
            } else if file.scanner.eat("<") {
                self.section(file, depth, place.clone()).map(|section| into.push(section))
            } else {
                self.setting(file, depth, &place, into)
            };
            if let Err(why) = read {
                file.scanner.rest_of_line();
                file.faults += 1;
                match file.faults >= MAX_FAULTS || file.scanner.rest.is_empty() {
                    true => self.give_up(file, &place, why),
                    false => _ = self.diagnostics.error(&place, why),
                }
            }
        }
    }

    fn section(&mut self, file: &mut File<'_>, depth: usize, place: Place) -> Result<Entry, String> {
        let opened = tag(&mut file.scanner).and_then(|tag| match depth {
            MAX_DEPTH.. => Err(format!("sections may be nested {MAX_DEPTH} deep")),
            _ => Ok(tag),
        });
        let (name, argument) = opened.inspect_err(|_| file.faults = MAX_FAULTS)?;
        let mut entries = Vec::new();
        match self.body(file, depth + 1, &mut entries) {
            Some((closed, at)) if closed != name => {
                self.give_up(file, &at, format!("</{closed}> can't close the <{name}> of line {}", place.line));
            }
            None if file.faults < MAX_FAULTS => self.give_up(file, &place, format!("</{name}> is missing")),
            _ => {}
        }
        Ok(section_entry(&name, argument, entries, place))
    }

    fn setting(
        &mut self,
        file: &mut File<'_>,
        depth: usize,
        place: &Place,
        into: &mut Vec<Entry>,
    ) -> Result<(), String> {
        let key = file.scanner.string(|scanner| scanner.until(|c| c.is_ascii_whitespace()))?.unwrap_or_default();
        file.scanner.skip_blanks();
        let is_include = key == "@include" || (key == "include" && depth == 0);
        let value = if is_include { file.scanner.string(Scanner::bare_value)? } else { file.scanner.value()? };
        if !file.scanner.is_at_line_end() {
            return Err(format!("more text follows the value of `{key}`; put all of the value in single quotes"));
        }
        match value {
            Some(pattern) if is_include => {
                for path in self.included_paths(file.folder, &pattern, place) {
                    self.within_file(&path, place, |this, source, folder| {
                        this.read_directives(source, folder, depth, into)
                    });
                }
            }
            Some(value) => into.push(text_entry(&key, value, place)),
            None => {
                let value = Node { place: place.clone(), kind: NodeKind::List(Vec::new()) };
                into.push(Entry { key, place: place.clone(), value });
            }
        }
        Ok(())
    }
}

/// The name and the argument that follow `<` or `</`.
fn tag(scanner: &mut Scanner<'_>) -> Result<(String, String), String> {
    let name = scanner.until(|c| !c.is_ascii_alphanumeric() && c != '_');
    scanner.skip_space_and_comments();
    let argument = scanner.string(|scanner| scanner.until(|c| c == '>' || c == '\n').trim_end())?;
    scanner.skip_space_and_comments();
    if name.is_empty() {
        Err("a section's name must follow `<`".into())
    } else if !scanner.eat(">") {
        Err(format!("the `>` after `{name}` is missing"))
    } else if !scanner.is_at_line_end() {
        Err(format!("the line must end after the `>` of `{name}`"))
    } else {
        Ok((name.to_owned(), argument.unwrap_or_default()))
    }
}
