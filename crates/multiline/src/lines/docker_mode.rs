//! `docker_mode`: joins the `log` strings of Docker's JSON lines as they are written, escapes and all. The last of
//! the lines, with the joined string put in, then goes to the input's parser.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use skidway_record::{Batch, Field, Record, Text, Time, Value};

use super::Line;
use super::writer::Writer;
use crate::group::{Group, Piece, Shape, Sink};
use crate::joiner::PIECES_SPLIT_AT;
use crate::named::NamedParser;

pub struct DockerModeSpec {
    pub first: Option<NamedParser>,
    pub timeout: Duration,
}

pub struct DockerMode {
    pub spec: Arc<DockerModeSpec>,
    /// Gathers the strings, and closes as a record with just them, which [`finish`](DockerMode::finish) replaces.
    pub group: Group,
    /// The latest line without its string, and where that goes.
    frame: Vec<u8>,
    gap: usize,
    offset: u64,
    /// The latest string ends in a newline.
    is_whole: bool,
    /// Until a line has fitted `first`, whole lines are not joined.
    has_seen_first: bool,
}

impl DockerMode {
    pub fn new(spec: Arc<DockerModeSpec>) -> DockerMode {
        let (group, frame) = Default::default();
        DockerMode { spec, group, frame, gap: 0, offset: 0, is_whole: true, has_seen_first: false }
    }

    pub fn add(&mut self, line: Line, writer: &mut Writer<'_>, sink: &mut Sink<'_>) -> Result<(), String> {
        if let Some(parser) = &self.spec.first {
            let is_first = parser.parse(&mut sink.batch.store, line.text)?.is_some();
            self.has_seen_first |= is_first;
            if self.is_whole && (is_first || !self.has_seen_first) {
                self.close(writer, sink);
            }
        }
        let Some(string) = find_log_string(sink.batch.store.text(line.text)) else {
            self.close(writer, sink);
            return writer.send_parsed(sink.batch, line.text, line.offset);
        };
        if self.group.len() + string.len() > PIECES_SPLIT_AT {
            self.close(writer, sink);
        }
        self.is_whole = ends_in_newline(&sink.batch.store.text(line.text)[string.clone()]);
        let is_last = self.is_whole && self.spec.first.is_none();
        if is_last && !self.group.is_open() {
            send(line.text, line.offset, writer, sink.batch);
        } else {
            self.hold(line, string, sink.batch);
            if is_last {
                self.close(writer, sink);
            }
        }
        Ok(())
    }

    fn hold(&mut self, line: Line, string: Range<usize>, batch: &mut Batch) {
        if !self.group.is_open() {
            self.offset = line.offset;
        }
        let bytes = batch.store.text(line.text);
        self.frame.clear();
        self.frame.extend_from_slice(&bytes[..string.start]);
        self.frame.extend_from_slice(&bytes[string.end..]);
        self.gap = string.start;
        let record = Record::new(Time::default(), batch.store.add_fields([Field::item(Value::Null)]));
        let piece =
            Piece { record, slot: 0, content: line.text.slice(string), shape: Shape::Field, offset: line.offset };
        self.group.admit(&batch.store, &piece);
        self.group.append(&batch.store, piece.content);
    }

    fn close(&mut self, writer: &mut Writer<'_>, sink: &mut Sink<'_>) {
        if self.group.is_open() {
            self.group.close(sink);
            self.finish(writer, sink.batch);
        }
    }

    /// Replaces the record that the group has just added.
    pub fn finish(&self, writer: &mut Writer<'_>, batch: &mut Batch) {
        let Some(joined) = batch.records.pop() else { return };
        let line = batch.store.write_text(|store, out| {
            let (before, after) = self.frame.split_at(self.gap);
            let string = store.str(store.fields(joined.body)[0].value).unwrap_or_default();
            [before, string, after].iter().for_each(|part| out.extend_from_slice(part));
        });
        send(line, self.offset, writer, batch);
    }
}

fn send(line: Text, offset: u64, writer: &mut Writer<'_>, batch: &mut Batch) {
    match writer.send_parsed(batch, line, offset) {
        Ok(()) => _ = batch.records.pop_if(|record| writer.is_too_old(record.time)),
        Err(reason) => writer.reject(batch, line, offset, reason),
    }
}

/// Where the value of the object's own key `log` lies, between its quotes.
fn find_log_string(line: &[u8]) -> Option<Range<usize>> {
    if !line.starts_with(b"{") || !line.trim_ascii_end().ends_with(b"}") {
        return None;
    }
    let (mut at, mut depth) = (0, 0isize);
    while let Some(byte) = line.get(at) {
        at += 1;
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            b'"' => {
                let string = at..string_end(line, at)?;
                at = string.end + 1;
                if depth == 1
                    && &line[string] == b"log"
                    && let Some(value) = line[at..].trim_ascii_start().strip_prefix(b":")
                {
                    let start = line.len() - value.trim_ascii_start().strip_prefix(b"\"")?.len();
                    return Some(start..string_end(line, start)?);
                }
            }
            _ => {}
        }
    }
    None
}

fn string_end(line: &[u8], start: usize) -> Option<usize> {
    memchr::memchr_iter(b'"', &line[start..]).map(|found| start + found).find(|&end| !is_escaped(&line[start..end]))
}

fn ends_in_newline(string: &[u8]) -> bool {
    string.strip_suffix(b"n").is_some_and(is_escaped)
}

/// Whether a backslash applies to the character after this text.
fn is_escaped(before: &[u8]) -> bool {
    before.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_objects_own_log_string_is_found() {
        for (line, string) in [
            (r#"{"log":"a\"b\\"}"#, Some(r#"a\"b\\"#)),
            (r#"{"a":{"log":"inner"},"b":"log", "log" : "outer"}"#, Some("outer")),
            (r#"{"log":1}"#, None),
            (r#"{"log":"open}"#, None),
            (r#"["log","a"]"#, None),
        ] {
            assert_eq!(find_log_string(line.as_bytes()).map(|range| &line[range]), string, "{line}");
        }
    }

    #[test]
    fn an_escaped_backslash_before_n_is_no_newline() {
        assert!(ends_in_newline(br"a\n") && ends_in_newline(br"a\\\n"));
        assert!(!ends_in_newline(br"C:\\n") && !ends_in_newline(b"n"));
    }
}
