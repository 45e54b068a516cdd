//! The comments of a classic config, handed out to the settings that they stand by. Each is given once.

use std::collections::HashSet;
use std::sync::Arc;

use skidway_config_files::scalar::needs_escape;
use skidway_options::{Place, Source};

pub(super) struct Comments<'a> {
    files: Vec<File<'a>>,
}

struct File<'a> {
    source: &'a Arc<Source>,
    named_at: &'a Place,
    lines: Vec<&'a str>,
    /// The lines, counted from 0, that are settings of the result.
    used: HashSet<usize>,
    given: HashSet<usize>,
    is_introduced: bool,
}

impl<'a> Comments<'a> {
    /// A line that has no effect, and so is not among the `used`, counts as a comment.
    pub fn new(sources: &'a [(Arc<Source>, Place)], used: impl Iterator<Item = &'a Place>) -> Comments<'a> {
        let file = |(source, named_at): &'a (Arc<Source>, Place)| {
            let (lines, (used, given)) = (source.text.lines().collect(), Default::default());
            File { source, named_at, lines, used, given, is_introduced: false }
        };
        let mut comments = Comments { files: sources.iter().map(file).collect() };
        for place in used.chain(sources.iter().map(|(_, named_at)| named_at)) {
            comments.file_of(place).map(|file| file.used.insert(place.line - 1));
        }
        comments
    }

    fn file_of(&mut self, place: &Place) -> Option<&mut File<'a>> {
        self.files.iter_mut().find(|file| Arc::ptr_eq(file.source, &place.source))
    }

    /// Those that head the main file, and are set off from what follows.
    pub fn heading(&mut self) -> Vec<String> {
        let main = &mut self.files[0];
        main.is_introduced = true;
        let top = main.lines.iter().take_while(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
        let end = top.enumerate().filter(|(_, line)| line.trim().is_empty()).last().map_or(0, |(last, _)| last);
        main.give(0..end)
    }

    /// Those since the setting before. The first of an included file also gets those of the line that names it.
    pub fn above(&mut self, place: &Place) -> Vec<String> {
        let Some(file) = self.file_of(place) else { return Vec::new() };
        let end = place.line - 1;
        let own = file.give((0..end).rfind(|line| file.used.contains(line)).map_or(0, |line| line + 1)..end);
        if std::mem::replace(&mut file.is_introduced, true) {
            return own;
        }
        let (named_at, name) = (file.named_at, file.source.name.rsplit('/').next().unwrap_or_default());
        let origin = printable(&format!("# From {name}"));
        [self.above(named_at), vec![origin], own].concat()
    }

    /// The indented ones after a section's last key; at the end of an included file, all.
    pub fn below(&mut self, place: &Place) -> Vec<String> {
        let is_main = Arc::ptr_eq(self.files[0].source, &place.source);
        let Some(file) = self.file_of(place) else { return Vec::new() };
        let (start, count) = (place.line, file.lines.len());
        let end = match (start..count).find(|line| file.used.contains(line)) {
            None if !is_main => count,
            next => {
                let is_own = |line: &usize| file.lines[*line].starts_with([' ', '\t']) || file.lines[*line].is_empty();
                (start..next.unwrap_or(count)).take_while(is_own).last().map_or(start, |last| last + 1)
            }
        };
        file.give(start..end)
    }

    pub fn rest(&mut self) -> Vec<String> {
        self.files.iter_mut().flat_map(|file| file.give(0..file.lines.len())).collect()
    }
}

impl File<'_> {
    fn give(&mut self, lines: std::ops::Range<usize>) -> Vec<String> {
        let new = lines.filter(|line| !self.used.contains(line) && self.given.insert(*line));
        let texts = new.map(|line| self.lines[line].trim());
        let texts = texts.filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("[SERVICE]"));
        texts
            .map(|text| if text.starts_with('#') { printable(text) } else { printable(&format!("# {text}")) })
            .collect()
    }
}

fn printable(comment: &str) -> String {
    comment.replace(|character| character != '\t' && needs_escape(character), " ")
}
