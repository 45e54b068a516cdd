//! From the lines of one file to records, by a `<parse>` section.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skidway_fluentd_base::{Framing, ParseError, Parsed, Parser};
use skidway_multiline::Line;
use skidway_record::{Batch, Field, Fields, Record, Rejected, Store, Text, Time, Value};
use skidway_regex::Regex;
use skidway_tail::{DEFAULT_LINE_LIMIT, Decoder};

use super::throttle::{Limits, Throttle};

/// Without a pattern for first lines, each line parses all that has gathered again.
const MOST_GATHERED_LINES: usize = 1000;
const MOST_GATHERED_BYTES: usize = 1 << 20;
/// Stands for no flush interval: only a group with a deadline is sent on at the end of the run.
const A_YEAR: Duration = Duration::from_secs(365 * 86_400);

/// What all files of one input have in common. One thread reads them, so the lock is never waited for.
pub struct Shared {
    /// With room for the texts of one block.
    pub parser: Mutex<(Box<dyn Parser>, Vec<Text>)>,
    pub framing: Framing,
    pub path_key: Option<String>,
    pub emit_unmatched: bool,
    pub flush_interval: Option<Duration>,
    pub limits: Limits,
}

pub struct FileDecoder {
    shared: Arc<Shared>,
    path: Box<[u8]>,
    group: Option<Group>,
    /// The lines of the open group, each with a line feed.
    joined: Vec<u8>,
    throttle: Option<Throttle>,
}

/// Lines that wait for the rest of their record.
struct Group {
    offset: u64,
    /// Where it starts in the file before this one, if it does.
    inherited: Option<u64>,
    lines: usize,
    last_fed: Instant,
}

impl FileDecoder {
    pub fn new(shared: Arc<Shared>, path: &[u8]) -> FileDecoder {
        FileDecoder {
            throttle: shared.limits.throttle(path),
            shared,
            path: path.into(),
            group: None,
            joined: Vec::new(),
        }
    }

    fn hold(&mut self, store: &Store, line: Line, now: Instant) {
        let group = self.group.get_or_insert(Group { offset: line.offset, inherited: None, lines: 0, last_fed: now });
        (group.lines, group.last_fed) = (group.lines + 1, now);
        self.joined.extend_from_slice(store.text(line.text));
        self.joined.push(b'\n');
    }

    /// The text of the open group, if there is one.
    fn close(&mut self, store: &mut Store) -> Option<Text> {
        self.group.take()?;
        let text = store.add_text(&self.joined[..self.joined.len() - 1]);
        self.joined.clear();
        Some(text)
    }

    /// Adds the text of each group that these lines complete, and each line that belongs to none.
    fn join(&mut self, store: &mut Store, first: &Regex, lines: &mut dyn Iterator<Item = Line>, texts: &mut Vec<Text>) {
        let now = Instant::now();
        for line in lines {
            let is_first = first.is_match(store.text(line.text)) == Ok(true);
            if is_first || self.joined.len() + line.text.len() > DEFAULT_LINE_LIMIT {
                texts.extend(self.close(store));
            }
            if is_first || self.group.is_some() { self.hold(store, line, now) } else { texts.push(line.text) }
        }
    }

    /// Gathers lines until they parse.
    fn gather(&mut self, batch: &mut Batch, parser: &mut dyn Parser, lines: &mut dyn Iterator<Item = Line>) {
        let (now, mut records) = (Instant::now(), Vec::new());
        let writer = Writer::new(&self.shared, &self.path, &mut batch.store);
        for line in lines {
            let store = &mut batch.store;
            self.hold(store, line, now);
            let before = store.checkpoint();
            let text = store.add_text(&self.joined);
            let chomped = text.slice(0..text.len() - 1);
            let outcome = match parser.parse(store, chomped, &mut records) {
                Err(ParseError::NoMatch) => parser.parse(store, text, &mut records),
                outcome => outcome,
            };
            let is_full = self.joined.len() > MOST_GATHERED_BYTES
                || self.group.as_ref().is_some_and(|group| group.lines >= MOST_GATHERED_LINES);
            if outcome == Err(ParseError::NoMatch) && !is_full {
                store.roll_back(before);
                continue;
            }
            for result in records.drain(..).map(Ok).chain(outcome.err().map(Err)) {
                writer.write(store, (&mut batch.records, &mut batch.rejected), chomped, result);
            }
            self.group = None;
            self.joined.clear();
        }
    }

    fn parse(&self, batch: &mut Batch, parser: &mut dyn Parser, texts: &[Text]) {
        let Batch { store, records, rejected, .. } = batch;
        let writer = Writer::new(&self.shared, &self.path, store);
        records.reserve(texts.len());
        parser.parse_all(store, texts, &mut |store, index, result| {
            writer.write(store, (records, rejected), texts[index], result);
        });
    }

    fn decode_lines(&mut self, batch: &mut Batch, lines: &mut dyn Iterator<Item = Line>) {
        let shared = self.shared.clone();
        let (parser, texts) = &mut *shared.parser.lock();
        texts.clear();
        match &shared.framing {
            Framing::Multiline(Some(first)) => self.join(&mut batch.store, first, lines, texts),
            Framing::Multiline(None) => return self.gather(batch, &mut **parser, lines),
            _ => texts.extend(lines.map(|line| line.text)),
        }
        self.parse(batch, &mut **parser, texts);
    }
}

impl Decoder for FileDecoder {
    fn decode(&mut self, batch: &mut Batch, lines: &mut dyn Iterator<Item = Line>) {
        let Some(mut throttle) = self.throttle.take() else { return self.decode_lines(batch, lines) };
        let (mut count, mut bytes, now) = (0, 0, Instant::now());
        self.decode_lines(batch, &mut lines.inspect(|line| (count, bytes) = (count + 1, bytes + line.text.len() + 1)));
        throttle.count(count, bytes, now);
        self.throttle = Some(throttle);
    }

    fn held_offset(&self) -> Option<u64> {
        Some(self.group.as_ref()?.offset)
    }

    fn inherited_offset(&self) -> Option<u64> {
        self.group.as_ref()?.inherited
    }

    fn deadline(&self) -> Option<Instant> {
        let interval =
            self.shared.flush_interval.filter(|_| matches!(self.shared.framing, Framing::Multiline(Some(_))));
        Some(self.group.as_ref()?.last_fed + interval.unwrap_or(A_YEAR))
    }

    fn flush_due(&mut self, batch: &mut Batch, offset: u64, now: Instant) {
        if self.deadline().is_some_and(|deadline| deadline <= now) {
            self.flush_all(batch, offset);
        }
    }

    fn flush_all(&mut self, batch: &mut Batch, _: u64) {
        if let Some(text) = self.close(&mut batch.store) {
            self.parse(batch, &mut *self.shared.parser.lock().0, &[text]);
        }
    }

    fn change_file(&mut self, path: &[u8]) {
        self.path = path.into();
        if let Some(group) = &mut self.group {
            group.inherited.get_or_insert(std::mem::take(&mut group.offset));
        }
    }

    fn rests_until(&self) -> Option<Instant> {
        Some(self.throttle.as_ref()?.rests_until)
    }
}

/// Puts what the parser made of a text into one batch.
struct Writer {
    path: Option<Field>,
    emit_unmatched: bool,
    now: Time,
}

impl Writer {
    fn new(shared: &Shared, path: &[u8], store: &mut Store) -> Writer {
        let path = shared.path_key.as_ref().map(|key| Field::new(store.add_text(key), store.add_str(path)));
        Writer { path, emit_unmatched: shared.emit_unmatched, now: Time::now() }
    }

    #[inline]
    fn write(
        &self,
        store: &mut Store,
        (records, rejected): (&mut Vec<Record>, &mut Vec<Rejected>),
        text: Text,
        result: Result<Parsed, ParseError>,
    ) {
        match result {
            Ok(Parsed { time, body }) => records.push(self.record(store, time.unwrap_or(self.now), body)),
            Err(ParseError::NoMatch) if self.emit_unmatched => records.push(self.unmatched(store, text)),
            Err(_) if store.text(text).trim_ascii().is_empty() => {}
            Err(error) => rejected.push(Rejected { record: self.unmatched(store, text), reason: error.to_string() }),
        }
    }

    fn unmatched(&self, store: &mut Store, text: Text) -> Record {
        let key = store.add_text("unmatched_line");
        let body = store.add_fields([Field::new(key, Value::Str(text))]);
        self.record(store, self.now, body)
    }

    #[inline]
    fn record(&self, store: &mut Store, time: Time, mut body: Fields) -> Record {
        if let Some(Field { key, value }) = self.path {
            match store.position(body, store.text(key)).map(|index| &mut store.fields_mut(body)[index].value) {
                Some(unset @ (Value::Null | Value::Bool(false))) => *unset = value,
                Some(_) => {}
                None => store.append(&mut body, key, value),
            }
        }
        Record::new(time, body)
    }
}
