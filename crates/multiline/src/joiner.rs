//! Joins the lines or records of one stream, by a list of multiline parsers.

use std::time::Duration;

use skidway_record::{Field, Record, Store, Text, Time, Value};

use crate::container::CriKeys;
use crate::group::{Group, Groups, Holder, NamedGroup, Piece, Shape, Sink};
use crate::parser::{Ending, Joining, MultilineParser};
use crate::rules::Rules;

/// The size at which a group of lines goes out and another starts, unless a limit is set.
pub const LINES_SPLIT_AT: usize = 2 << 20;
/// The same for the pieces of one line, which may be as long as any line of a file.
pub const PIECES_SPLIT_AT: usize = 16 << 20;

/// What a plugin joins by.
pub struct JoinSpec {
    /// At least one.
    pub parsers: Vec<MultilineParser>,
    /// The service's `multiline_buffer_limit`, if it is set.
    pub limit: Option<usize>,
}

impl JoinSpec {
    pub fn flush_timeout(&self) -> Duration {
        self.parsers.iter().map(|parser| parser.flush_timeout).max().unwrap_or_default()
    }

    fn split_lines_at(&self) -> usize {
        if self.limit.is_some() { usize::MAX } else { LINES_SPLIT_AT }
    }

    /// The limit never cuts the pieces of a line, but a higher one lets more of them be joined.
    fn split_pieces_at(&self) -> usize {
        if self.limit.is_some() { self.truncate_at().max(PIECES_SPLIT_AT) } else { PIECES_SPLIT_AT }
    }

    fn truncate_at(&self) -> usize {
        self.limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX)
    }
}

#[derive(Clone, Copy)]
pub enum Item {
    Line { text: Text, time: Time, offset: u64 },
    Record(Record),
}

pub struct Joiner {
    /// One for each parser of the spec.
    lanes: Vec<Lane>,
    /// The parser that took the latest line, and has the first try at the next.
    current: usize,
}

#[derive(Default)]
struct Lane {
    groups: Groups,
    keys: Keys,
}

/// Keys that are in the batch's store already.
#[derive(Default)]
struct Keys {
    content: Option<Text>,
    cri: Option<CriKeys>,
}

impl Joiner {
    pub fn new(spec: &JoinSpec) -> Joiner {
        Joiner { lanes: spec.parsers.iter().map(|_| Lane::default()).collect(), current: 0 }
    }

    /// Must come before the first item of each batch.
    pub fn start_batch(&mut self) {
        self.lanes.iter_mut().for_each(|lane| lane.keys = Keys::default());
    }

    /// An error is the reason to set the item aside; no group has changed then.
    pub fn add(&mut self, spec: &JoinSpec, item: &Item, sink: &mut Sink<'_>) -> Result<(), String> {
        let current = self.current;
        for index in std::iter::once(current).chain((0..self.lanes.len()).filter(|&index| index != current)) {
            if self.lanes[index].offer(spec, &spec.parsers[index], item, sink)? {
                self.current = index;
                return Ok(());
            }
        }
        self.close_all(sink);
        match *item {
            Item::Record(record) => sink.batch.records.push(record),
            Item::Line { text, time, offset } => {
                let lane = &mut self.lanes[0];
                let piece = lane.keys.bare_piece(&spec.parsers[0], &mut sink.batch.store, text, time, offset);
                let group = &mut lane.groups.named(Text::EMPTY, sink).group;
                group.admit(&sink.batch.store, &piece);
                group.append_within(&sink.batch.store, text, spec.truncate_at());
                group.close(sink);
            }
        }
        Ok(())
    }
}

impl Holder for Joiner {
    fn groups(&self) -> impl Iterator<Item = &Group> {
        self.lanes.iter().flat_map(|lane| lane.groups.groups())
    }

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group> {
        self.lanes.iter_mut().flat_map(|lane| lane.groups.groups_mut())
    }
}

impl Lane {
    /// Whether the parser took the item.
    #[inline]
    fn offer(
        &mut self,
        spec: &JoinSpec,
        parser: &MultilineParser,
        item: &Item,
        sink: &mut Sink<'_>,
    ) -> Result<bool, String> {
        let Some(piece) = self.keys.piece(parser, &mut sink.batch.store, item)? else { return Ok(false) };
        let field = |key: &Option<String>| {
            let key = key.as_ref().filter(|_| piece.shape == Shape::Field)?;
            sink.batch.store.get(piece.record.body, key.as_bytes())?.as_str()
        };
        let (name, subject) = (field(&parser.key_group), field(&parser.key_pattern).unwrap_or(piece.content));
        let named = self.groups.named(name.unwrap_or(Text::EMPTY), sink);
        match &parser.joining {
            Joining::Rules(rules) => join_by_rules(spec, rules, named, &piece, sink),
            Joining::Until(ending) => Ok(join_until(spec, ending, subject, &mut named.group, &piece, sink)),
        }
    }
}

impl Keys {
    /// The item as the parser sees it, if it is in the parser's format and has its content.
    #[inline]
    fn piece(&mut self, parser: &MultilineParser, store: &mut Store, item: &Item) -> Result<Option<Piece>, String> {
        let (line, record, offset) = match (*item, &parser.format) {
            (Item::Line { text, time, offset }, None) => {
                return Ok(Some(self.bare_piece(parser, store, text, time, offset)));
            }
            (Item::Line { text, time, offset }, Some(_)) => (text, Record::new(time, Default::default()), offset),
            (Item::Record(record), format) => match field_piece(parser, store, record, 0) {
                Some(piece) if format.is_some() => (piece.content, record, 0),
                found => return Ok(found),
            },
        };
        let parsed = parser.format.as_ref().map_or(Ok(None), |format| format.parse(store, line, &mut self.cri))?;
        Ok(parsed.and_then(|(body, time)| {
            field_piece(parser, store, Record { time: time.unwrap_or(record.time), body, ..record }, offset)
        }))
    }

    #[inline]
    fn bare_piece(
        &mut self,
        parser: &MultilineParser,
        store: &mut Store,
        text: Text,
        time: Time,
        offset: u64,
    ) -> Piece {
        let key = *self.content.get_or_insert_with(|| store.add_text(parser.key_content.as_deref().unwrap_or("log")));
        let body = store.add_fields([Field::new(key, Value::Str(text))]);
        let shape = if parser.key_content.is_some() { Shape::Bare } else { Shape::BareLine };
        Piece { record: Record::new(time, body), slot: 0, content: text, shape, offset }
    }
}

#[inline]
fn field_piece(parser: &MultilineParser, store: &Store, record: Record, offset: u64) -> Option<Piece> {
    let slot = store.position(record.body, parser.key_content.as_ref()?.as_bytes())?;
    let content = store.fields(record.body)[slot].value.as_str()?;
    Some(Piece { record, slot, content, shape: Shape::Field, offset })
}

#[inline]
fn join_by_rules(
    spec: &JoinSpec,
    rules: &Rules,
    named: &mut NamedGroup,
    piece: &Piece,
    sink: &mut Sink<'_>,
) -> Result<bool, String> {
    let step = rules.step(named.last_rule, sink.batch.store.text(piece.content)).map_err(|error| error.to_string())?;
    let Some(step) = step else { return Ok(false) };
    let group = &mut named.group;
    if step.is_first || group.len() + piece.content.len() >= spec.split_lines_at() {
        group.close(sink);
    }
    let store = &sink.batch.store;
    group.admit(store, piece);
    group.end_line(store);
    if piece.content.is_empty() && !step.is_first {
        group.append_newline(store);
    }
    // A first line that is cut waits for the next, which is lost to the limit too and ends the group.
    let overflows = !group.append_within(store, piece.content, spec.truncate_at()) && !step.is_first;
    named.last_rule = (!overflows).then_some(step.rule);
    if step.is_last || overflows {
        group.close(sink);
    }
    Ok(true)
}

#[inline]
fn join_until(
    spec: &JoinSpec,
    ending: &Ending,
    subject: Text,
    group: &mut Group,
    piece: &Piece,
    sink: &mut Sink<'_>,
) -> bool {
    let subject = sink.batch.store.text(subject);
    if ending.is_too_short(subject) && (piece.shape == Shape::Field || subject.is_empty()) {
        // A blank line has nothing to add, and a record is left to go on alone.
        return piece.shape != Shape::Field;
    }
    let is_last = ending.is_met_by(subject);
    if is_last && !group.is_open() && piece.shape == Shape::Field {
        sink.batch.records.push(piece.record);
        return true;
    }
    if group.len() + piece.content.len() > spec.split_pieces_at() {
        group.close(sink);
    }
    let store = &sink.batch.store;
    group.admit(store, piece);
    if piece.shape == Shape::BareLine {
        group.end_line(store);
    }
    group.append(store, piece.content);
    if is_last {
        group.close(sink);
    }
    true
}
