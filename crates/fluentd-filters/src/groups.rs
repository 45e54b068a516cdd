//! Lines that are being joined into one record, stream by stream, with the tokens of the batches that they came in.

use std::mem::take;
use std::ops::Range;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use skidway_fluentd_base::{set_key, write_to_s};
use skidway_plugin::{Ack, Release};
use skidway_record::{Batch, Record, Store, Value};

/// A group that reaches this size ends there.
const MAX_GROUP_BYTES: usize = 16 << 20;
/// When the waiting groups hold this much, they all end.
const MAX_WAITING_BYTES: usize = 64 << 20;
/// Finding the groups that are due takes a look at each, so it is done no more often than this.
const RESOLUTION: Duration = Duration::from_millis(100);

/// The open group of a stream, if it has one.
#[derive(Default)]
pub struct Group {
    first: Option<Record>,
    /// Holds the first record once its own batch has gone on.
    home: Option<Batch>,
    /// The key of the text in the first record.
    key: String,
    text: Vec<u8>,
    lines: usize,
    /// Where each line is in the text, if the lines have numbers to be sorted by.
    numbered: Vec<(i64, Range<usize>)>,
    separator: Vec<u8>,
    ack: Ack,
    due: Option<Instant>,
    /// The size that the plugin's own limit goes by.
    pub size: usize,
    /// Where the plugin's rules stand.
    pub state: usize,
}

impl Group {
    pub fn is_open(&self) -> bool {
        self.first.is_some()
    }

    pub fn lines(&self) -> usize {
        self.lines
    }

    pub fn is_full(&self) -> bool {
        self.text.len() >= MAX_GROUP_BYTES
    }

    /// The time limit starts again at the end of this batch.
    pub fn renew(&mut self) {
        self.due = None;
    }

    pub fn add(&mut self, record: Record, key: &str, line: &[u8], separator: &str, number: Option<i64>) {
        if self.first.is_none() {
            self.first = Some(record);
            key.clone_into(&mut self.key);
            separator.as_bytes().clone_into(&mut self.separator);
        } else {
            self.text.extend_from_slice(separator.as_bytes());
        }
        self.numbered.extend(number.map(|number| (number, self.text.len()..self.text.len() + line.len())));
        self.text.extend_from_slice(line);
        self.lines += 1;
    }

    /// The first record with the joined text, in `store`. Its tokens join `ack`.
    pub fn close(&mut self, store: &mut Store, ack: &mut Ack) -> Option<Record> {
        let mut record = self.first.take()?;
        if let Some(home) = self.home.take() {
            record.body = store.import_fields(&home.store, record.body);
            record.metadata = store.import_fields(&home.store, record.metadata);
        }
        if !self.numbered.is_sorted_by_key(|(number, _)| *number) {
            self.numbered.sort_by_key(|(number, _)| *number);
            let lines: Vec<_> = self.numbered.iter().map(|(_, line)| &self.text[line.clone()]).collect();
            self.text = lines.join(&self.separator[..]);
        }
        if self.lines > 1 || store.get(record.body, self.key.as_bytes()).and_then(Value::as_str).is_none() {
            let text = store.add_str(&self.text);
            set_key(store, &mut record.body, &self.key, text);
        }
        ack.merge(take(&mut self.ack));
        self.text.clear();
        self.numbered.clear();
        (self.lines, self.size, self.due) = (0, 0, None);
        Some(record)
    }

    fn held_bytes(&self) -> usize {
        self.text.len() + self.home.as_ref().map_or(0, Batch::size)
    }
}

pub struct Streams {
    /// How long a group may wait; `None` is without limit.
    patience: Option<Duration>,
    /// Those that the present batch has records of.
    active: HashMap<Vec<u8>, Group>,
    waiting: HashMap<Vec<u8>, Group>,
    waiting_bytes: usize,
    deadline: Option<Instant>,
    name: Vec<u8>,
}

impl Streams {
    pub fn new(patience: Option<Duration>) -> Streams {
        let (active, waiting) = Default::default();
        Streams { patience, active, waiting, waiting_bytes: 0, deadline: None, name: Vec::new() }
    }

    /// The group of the stream that has this tag and these values.
    pub fn group(&mut self, tag: &str, store: &Store, values: impl IntoIterator<Item = Option<Value>>) -> &mut Group {
        tag.as_bytes().clone_into(&mut self.name);
        for value in values {
            // No UTF-8 text has this byte.
            self.name.push(0xff);
            write_to_s(&mut self.name, store, value.unwrap_or(Value::Null));
        }
        if !self.active.contains_key(&self.name) {
            let (name, group) =
                self.waiting.remove_entry(&self.name).unwrap_or_else(|| (self.name.clone(), Group::default()));
            self.waiting_bytes -= group.held_bytes();
            self.active.insert(name, group);
        }
        self.active.get_mut(&self.name).expect("it was just made active")
    }

    /// The groups that are still open take what they need of the batch, and a share of its token. Only then does it
    /// take on the tokens of the groups that `closed` in it, or a steady stream would never settle any.
    pub fn end_batch(&mut self, batch: &Batch, ack: &mut Ack, closed: Ack) {
        let now = Instant::now();
        for (name, mut group) in self.active.drain() {
            let Some(first) = group.first else { continue };
            if group.home.is_none() {
                let home = group.home.insert(batch.sibling());
                home.import(&batch.store, first);
                group.first = home.records.pop();
            }
            group.ack.merge(ack.share());
            group.due = group.due.or(self.patience.map(|patience| now + patience));
            self.deadline = self.deadline.into_iter().chain(group.due).min();
            self.waiting_bytes += group.held_bytes();
            self.waiting.insert(name, group);
        }
        ack.merge(closed);
        if self.waiting_bytes > MAX_WAITING_BYTES {
            self.deadline = Some(now);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Each group that is due, as a batch of one record.
    pub fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        let now = match which {
            Release::Due(now) if self.deadline.is_none_or(|deadline| now < deadline) => return Vec::new(),
            Release::Due(now) if self.waiting_bytes <= MAX_WAITING_BYTES => Some(now),
            _ => None,
        };
        let is_due = |group: &Group| now.is_none_or(|now| group.due.is_some_and(|due| due <= now));
        let mut due: Vec<_> = self.waiting.extract_if(|_, group| is_due(group)).map(|(_, group)| group).collect();
        due.sort_by_key(|group| (group.due, group.first.map(|first| first.time)));
        let next = self.waiting.values().filter_map(|group| group.due).min();
        self.deadline = next.zip(now).map(|(next, now)| next.max(now + RESOLUTION));
        let as_batch = |mut group: Group| {
            self.waiting_bytes -= group.held_bytes();
            let (mut batch, mut ack) = (group.home.take()?, Ack::none());
            batch.records.extend(group.close(&mut batch.store, &mut ack));
            Some((batch, ack))
        };
        due.into_iter().filter_map(as_batch).collect()
    }
}

/// The text of a value, which is made in `scratch` unless it is a string.
pub fn text<'a>(store: &'a Store, value: Option<Value>, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    if let Some(Value::Str(text) | Value::Bin(text)) = value {
        return store.text(text);
    }
    scratch.clear();
    write_to_s(scratch, store, value.unwrap_or(Value::Null));
    scratch
}
