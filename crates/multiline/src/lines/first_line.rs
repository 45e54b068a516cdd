//! `multiline on`: a parser knows the first line of a record, and other lines go to its last field.

use std::sync::Arc;
use std::time::Duration;

use skidway_record::{Fields, Record, Store, Text, Time};

use super::Line;
use super::writer::Writer;
use crate::group::{Group, Piece, Shape, Sink};
use crate::joiner::LINES_SPLIT_AT;
use crate::named::NamedParser;

pub struct FirstLineSpec {
    pub first: NamedParser,
    pub later: Vec<NamedParser>,
    pub timeout: Duration,
}

pub struct FirstLine {
    pub spec: Arc<FirstLineSpec>,
    pub group: Group,
    /// The last field of the open record is text.
    takes_text: bool,
    /// The latest first line is older than `ignore_older`.
    is_skipping: bool,
}

impl FirstLine {
    pub fn new(spec: Arc<FirstLineSpec>) -> FirstLine {
        FirstLine { spec, group: Group::default(), takes_text: false, is_skipping: false }
    }

    pub fn add(&mut self, line: Line, writer: &mut Writer<'_>, sink: &mut Sink<'_>) -> Result<(), String> {
        if let Some((body, time)) = self.spec.first.parse(&mut sink.batch.store, line.text)? {
            self.group.close(sink);
            let time = time.unwrap_or_else(|| writer.now());
            self.is_skipping = writer.is_too_old(time);
            if !self.is_skipping {
                self.open(Record::new(time, body), line.offset, writer, &mut sink.batch.store);
            }
            return Ok(());
        }
        if self.is_skipping {
            return Ok(());
        }
        let store = &mut sink.batch.store;
        let parsed =
            self.spec.later.iter().find_map(|parser| parser.parse(store, line.text).transpose()).transpose()?;
        if self.group.size() > LINES_SPLIT_AT {
            self.group.close(sink);
        }
        match parsed {
            Some((body, time)) if !self.group.is_open() => writer.send_fields(sink.batch, body, time, line.offset),
            Some((body, _)) => self.extend(body, &sink.batch.store),
            None if self.group.is_open() && self.takes_text => {
                self.group.append_newline(&sink.batch.store);
                self.group.append(&sink.batch.store, line.text);
                self.group.keep_waiting();
            }
            None => writer.send_text(sink.batch, line.text, line.offset),
        }
        Ok(())
    }

    fn open(&mut self, mut record: Record, offset: u64, writer: &Writer<'_>, store: &mut Store) {
        let has_fields = !record.body.is_empty();
        if let Some(path) = writer.path() {
            store.insert(&mut record.body, 0, path.key, path.value);
        }
        let (piece, takes_text) = last_field(store, record, offset);
        self.takes_text = takes_text && has_fields;
        self.group.admit(store, &piece);
        self.group.append(store, piece.content);
    }

    fn extend(&mut self, body: Fields, store: &Store) {
        let (piece, takes_text) = last_field(store, Record::new(Time::default(), body), 0);
        self.takes_text = takes_text;
        self.group.extend(store, &piece);
        self.group.append(store, piece.content);
    }
}

/// A piece whose content is the record's last field, and whether that is text.
fn last_field(store: &Store, record: Record, offset: u64) -> (Piece, bool) {
    let text = store.fields(record.body).last().and_then(|field| field.value.as_str());
    let slot = record.body.len().saturating_sub(1);
    (Piece { record, slot, content: text.unwrap_or(Text::EMPTY), shape: Shape::Field, offset }, text.is_some())
}
