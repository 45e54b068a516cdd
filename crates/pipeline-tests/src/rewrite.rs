//! Changes values in YAML text. Only the lines of what differs are written anew, and their comments stay.

use std::ops::Range;

use serde_json::Value;
use skidway_options::{Entry, Node, NodeKind};

use crate::values::{Object, of_node, text_to_yaml, to_yaml};

/// A new map that is longer than this on one line gets a line for each key.
const WIDTH: usize = 100;

pub(crate) struct Editor<'a> {
    lines: Vec<&'a str>,
    line_end: &'static str,
    /// Lines, counted from 0, and those that take their place.
    edits: Vec<(Range<usize>, Vec<String>)>,
}

impl Editor<'_> {
    pub fn new(text: &str) -> Editor<'_> {
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        Editor { lines: text.lines().collect(), line_end, edits: Vec::new() }
    }

    pub fn finish(mut self) -> String {
        self.edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut lines, mut next) = (Vec::new(), 0);
        for (range, new) in &self.edits {
            lines.extend(self.lines.get(next..range.start).unwrap_or_default());
            lines.extend(new.iter().map(String::as_str));
            next = next.max(range.end);
        }
        lines.extend(&self.lines[next..]);
        lines.iter().flat_map(|line: &&str| [line, self.line_end]).collect()
    }

    /// `node` is an item of a list in which each item starts with `- `.
    pub fn change_item(&mut self, node: &Node, new: &Value) {
        let (line, range) = (node.place.line - 1, self.lines_of_item(node));
        if of_node(node) == *new || self.change_map(node, new, true) {
            return;
        }
        let (column, is_flow) = (indentation(self.lines[range.start]), content(self.lines[line]).starts_with('{'));
        let lines = if is_flow { vec![format!("{:column$}- {}", "", to_yaml(new, false))] } else { item(new, column) };
        self.replace(range, lines);
    }

    /// `false` if it isn't written with a line for each key, or can't stay so.
    fn change_map(&mut self, node: &Node, new: &Value, is_item: bool) -> bool {
        let (NodeKind::Map(entries), Value::Object(new)) = (&node.kind, new) else { return false };
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return false };
        let start = self.lines[node.place.line - 1];
        // An item's first key has the dash before it.
        let loses_dash = is_item && !new.contains_key(&first.key);
        if new.is_empty() || first.place.line != node.place.line || content(start).starts_with(['{', '&']) || loses_dash
        {
            return false;
        }
        for entry in entries {
            match new.get(&entry.key) {
                Some(value) => self.change_entry(entry, value),
                None => self.replace(self.lines_of_entry(entry), Vec::new()),
            }
        }
        let added = new.iter().filter(|(key, _)| entries.iter().all(|entry| entry.key != **key));
        let (end, column) = (self.lines_of_entry(last).end, start.len() - content(start).len());
        self.edits.push((end..end, added.flat_map(|(key, value)| pair(key, value, column)).collect()));
        true
    }

    fn change_entry(&mut self, entry: &Entry, new: &Value) {
        let is_below = entry.value.place.line > entry.place.line;
        if of_node(&entry.value) == *new
            || is_below && (self.change_map(&entry.value, new, false) || self.change_list(&entry.value, new))
        {
            return;
        }
        let line = self.lines[entry.place.line - 1];
        let column = line.len() - content(line).len();
        let mut lines = match &entry.value.kind {
            // A map that its writer put on one line stays on one.
            NodeKind::Map(old) if !is_below && !old.is_empty() => vec![flow_pair(&entry.key, new, column)],
            _ => pair(&entry.key, new, column),
        };
        lines[0].replace_range(..column, &line[..column]);
        self.replace(self.lines_of_entry(entry), lines);
    }

    fn change_list(&mut self, node: &Node, new: &Value) -> bool {
        let (NodeKind::List(items), Value::Array(new)) = (&node.kind, new) else { return false };
        let Some(first) = items.first().map(|first| self.lines[self.lines_of_item(first).start]) else { return false };
        if new.is_empty() || !first.trim_start().starts_with('-') || content(first).starts_with('[') {
            return false;
        }
        // Items that stay keep their lines, whatever comes or goes before them.
        let (mut old, mut new, mut end) = (&items[..], &new[..], self.lines_of_item(&items[0]).start);
        while !old.is_empty() || !new.is_empty() {
            let is_later = |value: &Value| old.iter().skip(1).any(|item| of_node(item) == *value);
            let first_old = old.first().map(of_node);
            let is_same = first_old.as_ref() == new.first();
            if !is_same && old.len() > new.len() && new.first().is_none_or(is_later) {
                self.replace(self.lines_of_item(&old[0]), Vec::new());
                (end, old) = (self.lines_of_item(&old[0]).end, &old[1..]);
            } else if !is_same && new.len() > old.len() && first_old.is_none_or(|it| new[1..].contains(&it)) {
                self.edits.push((end..end, item(&new[0], indentation(first))));
                new = &new[1..];
            } else {
                self.change_item(&old[0], &new[0]);
                (end, old, new) = (self.lines_of_item(&old[0]).end, &old[1..], &new[1..]);
            }
        }
        true
    }

    fn lines_of_entry(&self, entry: &Entry) -> Range<usize> {
        let start = entry.place.line - 1;
        // A list, and the bracket that closes a value, may stand at the indentation of their key.
        self.block(start, self.lines[start].len() - content(self.lines[start]).len(), &["- ", "]", "}"])
    }

    fn lines_of_item(&self, node: &Node) -> Range<usize> {
        let line = node.place.line - 1;
        let start = if line > 0 && self.lines[line - 1].trim() == "-" { line - 1 } else { line };
        self.block(start, indentation(self.lines[start]), &["]", "}"])
    }

    /// From `start` to the last line that is indented deeper than `column`, comments aside.
    fn block(&self, start: usize, column: usize, at_column: &[&str]) -> Range<usize> {
        let later = self.lines.iter().enumerate().skip(start + 1);
        let filled = later.filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
        let within = filled.take_while(|(_, line)| {
            let goes_on = at_column.iter().any(|mark| line.trim_start().starts_with(mark));
            indentation(line) > column || indentation(line) == column && goes_on
        });
        start..within.last().map_or(start, |(last, _)| last) + 1
    }

    /// The first line's comment stays at its end, and the others go above.
    fn replace(&mut self, range: Range<usize>, mut lines: Vec<String>) {
        let old = &self.lines[range.clone()];
        let own = lines.first_mut().map(|first| first.push_str(comment(old[0]).unwrap_or_default()));
        let is_text = old[0].strip_suffix(comment(old[0]).unwrap_or_default()).is_some_and(opens_text);
        let others = old.iter().take(if is_text { 1 } else { old.len() }).skip(usize::from(own.is_some()));
        let column = indentation(old[0]);
        let comments = others.filter_map(|line| comment(line)).map(|it| format!("{:column$}{}", "", it.trim_start()));
        self.edits.push((range, comments.chain(lines).collect()));
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The line without its indentation and its item's dash.
fn content(line: &str) -> &str {
    let line = line.trim_start_matches(' ');
    line.strip_prefix("- ").map_or(line, |rest| rest.trim_start_matches(' '))
}

fn opens_text(line: &str) -> bool {
    line.trim_end().trim_end_matches(['-', '+']).ends_with(['|', '>'])
}

/// The comment at the end of a line, with the blanks before it.
fn comment(line: &str) -> Option<&str> {
    let (mut quote, mut previous, mut characters) = (None, ' ', line.char_indices());
    while let Some((at, next)) = characters.next() {
        match (quote, next) {
            (None, '#') if previous.is_whitespace() => return Some(&line[line[..at].trim_end().len()..]),
            (None, '"' | '\'') if " [{,:'".contains(previous) => quote = Some(next),
            (Some('"'), '\\') => _ = characters.next(),
            (Some(open), _) if open == next => quote = None,
            _ => {}
        }
        previous = next;
    }
    None
}

fn flow_pair(key: &str, value: &Value, column: usize) -> String {
    format!("{:column$}{}: {}", "", text_to_yaml(key, false), to_yaml(value, false))
}

fn pair(key: &str, value: &Value, column: usize) -> Vec<String> {
    let (flow, is_nested) = (flow_pair(key, value, column), |it: &Value| it.is_object() || it.is_array());
    let below: Vec<_> = match value {
        Value::Object(map) if flow.len() > WIDTH || map.values().any(is_nested) => pairs(map, column + 2),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().flat_map(|it| item(it, column + 2)).collect()
        }
        _ => Vec::new(),
    };
    let heading = format!("{:column$}{}:", "", text_to_yaml(key, false));
    if below.is_empty() { vec![flow] } else { [heading].into_iter().chain(below).collect() }
}

fn pairs(map: &Object, column: usize) -> Vec<String> {
    map.iter().flat_map(|(key, value)| pair(key, value, column)).collect()
}

fn item(value: &Value, column: usize) -> Vec<String> {
    let mut lines = match value {
        Value::Object(map) if !map.is_empty() => pairs(map, column + 2),
        _ => vec![format!("{:column$}  {}", "", to_yaml(value, false))],
    };
    lines[0].replace_range(column..=column, "-");
    lines
}
