//! The lines of one record, gathered until it is complete.
//!
//! While a group lies within one batch it only points into that batch's store. One that is still open at the end of
//! the batch is *parked*: copied out, each byte once, to be copied into whichever batch it closes in.

use std::collections::HashSet;
use std::time::Instant;

use skidway_plugin::Ack;
use skidway_record::{Batch, Field, Fields, Record, Store, Text, Time, Value, msgpack};

/// Where finished records go.
pub struct Sink<'a> {
    pub batch: &'a mut Batch,
    /// Takes over the tokens of the groups that close in the batch.
    pub ack: &'a mut Ack,
}

/// A record that is one line of a group.
#[derive(Clone, Copy)]
pub struct Piece {
    pub record: Record,
    /// Which field of the body holds `content`, and will hold the joined text.
    pub slot: usize,
    pub content: Text,
    pub shape: Shape,
    /// Where the line starts in its file.
    pub offset: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Shape {
    /// The text is one field of a record.
    #[default]
    Field,
    /// There is nothing but the text, so an empty one makes no record.
    Bare,
    /// Like `Bare`, and the joined text ends in a newline.
    BareLine,
}

#[derive(Default)]
pub struct Group {
    open: bool,
    time: Time,
    body: KeptFields,
    metadata: KeptMetadata,
    slot: usize,
    shape: Shape,
    text: KeptText,
    truncated: bool,
    offset: u64,
    /// For a group that began in the file before this one, its offset there.
    inherited_offset: Option<u64>,
    ack: Ack,
    /// When the batch of its latest line ended; `None` during that batch.
    quiet_since: Option<Instant>,
}

impl Group {
    pub fn is_open(&self) -> bool {
        self.open
    }

    /// The length of the text so far.
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// The text, and the fields that are parked.
    pub fn size(&self) -> usize {
        self.len() + self.body.store.size() + self.metadata.fields.store.size()
    }

    pub fn offset(&self) -> Option<u64> {
        self.open.then_some(self.offset)
    }

    pub fn inherited_offset(&self) -> Option<u64> {
        self.inherited_offset
    }

    pub fn quiet_since(&self) -> Option<Instant> {
        self.quiet_since
    }

    /// Counts `piece` in, without its text. The first piece gives the record its time and its other fields.
    #[inline]
    pub fn admit(&mut self, store: &Store, piece: &Piece) {
        if !self.open {
            (self.open, self.time, self.offset) = (true, piece.record.time, piece.offset);
            (self.slot, self.shape) = (piece.slot, piece.shape);
            self.body.list.extend_from_slice(store.fields(piece.record.body));
        }
        if !piece.record.metadata.is_empty() {
            self.metadata.merge(store, piece.record.metadata);
        }
        self.keep_waiting();
    }

    /// Notes that a line of this batch is in the group.
    pub fn keep_waiting(&mut self) {
        self.quiet_since = None;
    }

    /// Adds the fields of `piece` to an open group. Text goes to the slot of `piece` from here on.
    pub fn extend(&mut self, store: &Store, piece: &Piece) {
        self.body.park(store);
        if self.len() > 0 {
            self.body.list[self.slot].value = self.body.store.add_str(self.text.bytes(store));
            self.text.clear();
        }
        self.slot = self.body.list.len() + piece.slot;
        self.body.list.extend_from_slice(store.fields(piece.record.body));
        self.keep_waiting();
    }

    #[inline]
    pub fn append(&mut self, store: &Store, text: Text) {
        self.text.append(store, text);
    }

    #[inline]
    pub fn append_newline(&mut self, store: &Store) {
        self.text.append_newline(store);
    }

    /// Ends the text with a newline, unless it is empty or has one.
    #[inline(always)]
    pub fn end_line(&mut self, store: &Store) {
        if self.text.bytes(store).last().is_some_and(|&last| last != b'\n') {
            self.text.append_newline(store);
        }
    }

    /// Appends as much of `text` as fits in `limit`, in whole characters. If that isn't all, the record is marked.
    #[inline]
    pub fn append_within(&mut self, store: &Store, text: Text, limit: usize) -> bool {
        let room = limit.saturating_sub(self.len());
        let fits = text.len() <= room;
        if fits {
            self.append(store, text);
        } else {
            let inside_character = store.text(text)[1..=room].iter().rev().take(3);
            let end = room - inside_character.take_while(|&&byte| byte & 0xC0 == 0x80).count();
            self.append(store, text.slice(0..end));
            self.truncated = true;
        }
        fits
    }

    /// Sends the record on, if the group is open.
    #[inline]
    pub fn close(&mut self, sink: &mut Sink<'_>) {
        if self.open {
            self.send(sink);
        }
    }

    fn send(&mut self, sink: &mut Sink<'_>) {
        let store = &mut sink.batch.store;
        if self.shape == Shape::BareLine {
            self.end_line(store);
        }
        let text = self.text.take(store);
        let mut record = Record { time: self.time, body: self.body.take(store), metadata: self.metadata.take(store) };
        if !text.is_empty() {
            store.fields_mut(record.body)[self.slot].value = Value::Str(text);
        }
        if std::mem::take(&mut self.truncated) {
            let key = store.add_text("multiline_truncated");
            store.append(&mut record.metadata, key, Value::Bool(true));
        }
        if self.shape == Shape::Field || !text.is_empty() {
            sink.batch.records.push(record);
        }
        sink.ack.merge(std::mem::take(&mut self.ack));
        (self.open, self.quiet_since, self.inherited_offset) = (false, None, None);
    }

    /// Ends the group's use of the batch. If it holds a line of it, it keeps a share of the batch's token.
    pub fn park(&mut self, store: &Store, ack: &Ack, now: Instant) {
        if !self.open {
            self.text.copy = Vec::new();
        } else if self.quiet_since.is_none() {
            self.text.park(store);
            self.body.park(store);
            self.metadata.fields.park(store);
            self.ack.merge(ack.share());
            self.quiet_since = Some(now);
        }
    }

    /// The next lines come from the start of another file.
    pub fn change_file(&mut self) {
        self.inherited_offset = self.offset();
        self.offset = 0;
    }
}

/// Text that stays a range of the batch's store for as long as its parts lie end to end there.
#[derive(Default)]
struct KeptText {
    /// Empty once `copy` is in use.
    span: Text,
    copy: Vec<u8>,
}

impl KeptText {
    fn len(&self) -> usize {
        self.span.len() + self.copy.len()
    }

    #[inline]
    fn bytes<'a>(&'a self, store: &'a Store) -> &'a [u8] {
        if self.copy.is_empty() { store.text(self.span) } else { &self.copy }
    }

    #[inline(always)]
    fn append(&mut self, store: &Store, text: Text) {
        if self.len() == 0 {
            self.span = text;
        } else if self.copy.is_empty() && self.span.range().end == text.range().start {
            self.span = Text::at(self.span.range().start..text.range().end);
        } else if !text.is_empty() {
            self.park(store);
            self.copy.extend_from_slice(store.text(text));
        }
    }

    #[inline(always)]
    fn append_newline(&mut self, store: &Store) {
        if !self.span.is_empty() && store.byte_after(self.span) == Some(b'\n') {
            self.span = Text::at(self.span.range().start..self.span.range().end + 1);
        } else {
            self.park(store);
            self.copy.push(b'\n');
        }
    }

    fn park(&mut self, store: &Store) {
        self.copy.extend_from_slice(store.text(std::mem::take(&mut self.span)));
    }

    fn clear(&mut self) {
        self.span = Text::EMPTY;
        self.copy.clear();
    }

    #[inline]
    fn take(&mut self, store: &mut Store) -> Text {
        let text = if self.copy.is_empty() { self.span } else { store.add_text(&self.copy) };
        self.clear();
        text
    }
}

/// Fields of which the first `parked` point into `store`, and the others into the batch's.
#[derive(Default)]
struct KeptFields {
    list: Vec<Field>,
    parked: usize,
    store: Store,
}

impl KeptFields {
    fn park(&mut self, from: &Store) {
        move_fields(&mut self.list[self.parked..], from, &mut self.store);
        self.parked = self.list.len();
    }

    #[inline]
    fn take(&mut self, store: &mut Store) -> Fields {
        if self.parked > 0 {
            move_fields(&mut self.list[..self.parked], &std::mem::take(&mut self.store), store);
            self.parked = 0;
        }
        let fields = store.add_fields(self.list.iter().copied());
        self.list.clear();
        fields
    }
}

fn move_fields(fields: &mut [Field], from: &Store, to: &mut Store) {
    for field in fields {
        *field = Field::new(to.add_text(from.text(field.key)), to.import(from, field.value));
    }
}

/// The metadata of all lines, with each pair of key and value once.
#[derive(Default)]
struct KeptMetadata {
    fields: KeptFields,
    seen: HashSet<Box<[u8]>>,
    encoded: Vec<u8>,
}

impl KeptMetadata {
    fn merge(&mut self, store: &Store, metadata: Fields) {
        for field in store.fields(metadata) {
            self.encoded.clear();
            msgpack::write::value(&mut self.encoded, store, Value::Str(field.key));
            msgpack::write::value(&mut self.encoded, store, field.value);
            if !self.seen.contains(&self.encoded[..]) {
                self.seen.insert(self.encoded[..].into());
                self.fields.list.push(*field);
            }
        }
    }

    #[inline]
    fn take(&mut self, store: &mut Store) -> Fields {
        if self.fields.list.is_empty() {
            return Fields::EMPTY;
        }
        self.seen = HashSet::new();
        self.fields.take(store)
    }
}

/// The most groups that one parser keeps apart in one stream.
pub const MAX_GROUPS: usize = 256;

/// A group for each value of a key, such as `stdout` and `stderr`.
#[derive(Default)]
pub struct Groups(pub Vec<NamedGroup>);

#[derive(Default)]
pub struct NamedGroup {
    name: Box<[u8]>,
    /// The rule that took the latest line. It outlasts the group, so a stray line doesn't keep the rest of a stack
    /// trace from being joined.
    pub last_rule: Option<usize>,
    pub group: Group,
}

impl Groups {
    #[inline]
    pub fn named(&mut self, name: Text, sink: &mut Sink<'_>) -> &mut NamedGroup {
        let found = self.0.iter().position(|named| sink.batch.store.is(name, &named.name));
        let index = found.unwrap_or_else(|| self.add(name, sink));
        &mut self.0[index]
    }

    #[cold]
    fn add(&mut self, name: Text, sink: &mut Sink<'_>) -> usize {
        if self.0.len() == MAX_GROUPS {
            let spare = self.0.iter().position(|named| !named.group.is_open());
            self.0.remove(spare.unwrap_or(0)).group.close(sink);
        }
        self.0.reserve_exact(1);
        self.0.push(NamedGroup { name: sink.batch.store.text(name).into(), ..NamedGroup::default() });
        self.0.len() - 1
    }

    pub fn forget_closed(&mut self) {
        self.0.retain(|named| named.group.is_open());
    }
}

/// The most that one stream holds between batches, whatever the config says. It keeps a batch within its 32-bit
/// handles.
pub const MAX_HELD_BYTES: usize = 256 << 20;

/// What keeps groups open from one batch to the next.
pub trait Holder {
    fn groups(&self) -> impl Iterator<Item = &Group>;

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group>;

    fn size(&self) -> usize {
        self.groups().map(Group::size).sum()
    }

    fn close_all(&mut self, sink: &mut Sink<'_>) {
        self.groups_mut().for_each(|group| group.close(sink));
    }

    /// Closes the groups that have had no line since `time`.
    fn close_quiet(&mut self, sink: &mut Sink<'_>, time: Instant) {
        let quiet = self.groups_mut().filter(|group| group.quiet_since().is_some_and(|since| since <= time));
        quiet.for_each(|group| group.close(sink));
    }

    /// Must follow the last use of each batch, whose token is `ack`.
    fn park(&mut self, sink: &mut Sink<'_>, ack: &Ack, now: Instant) {
        if self.size() > MAX_HELD_BYTES {
            self.close_all(sink);
        }
        self.groups_mut().for_each(|group| group.park(&sink.batch.store, ack, now));
    }

    fn quiet_since(&self) -> Option<Instant> {
        self.groups().filter_map(Group::quiet_since).min()
    }
}

impl Holder for Groups {
    fn groups(&self) -> impl Iterator<Item = &Group> {
        self.0.iter().map(|named| &named.group)
    }

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group> {
        self.0.iter_mut().map(|named| &mut named.group)
    }
}
