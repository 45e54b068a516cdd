//! Makes the records of one batch from lines, with the fields that `tail` adds.

use skidway_record::{Batch, Field, Fields, Record, Store, Text, Time, Value};

use super::Settings;

pub struct Writer<'a> {
    settings: &'a Settings,
    key: Text,
    path: Option<Field>,
    offset_key: Option<Text>,
    clock: Time,
}

impl<'a> Writer<'a> {
    pub fn new(settings: &'a Settings, path: &[u8], store: &mut Store, clock: Time) -> Writer<'a> {
        Writer {
            settings,
            key: store.add_text(&settings.key),
            path: settings.path_key.as_ref().map(|key| Field::new(store.add_text(key), store.add_str(path))),
            offset_key: settings.offset_key.as_ref().map(|key| store.add_text(key)),
            clock,
        }
    }

    /// The clock is read once for a batch. Each record is a nanosecond later than the one before, as some
    /// destinations sort by time or take equal lines of equal time for duplicates.
    #[inline]
    pub fn now(&mut self) -> Time {
        self.clock = Time::new(self.clock.seconds(), self.clock.nanos() + 1);
        self.clock
    }

    pub fn is_too_old(&self, time: Time) -> bool {
        let age = self.clock.seconds().saturating_sub(time.seconds());
        self.settings.ignore_older.is_some_and(|limit| u64::try_from(age).is_ok_and(|age| age > limit.as_secs()))
    }

    pub fn path(&self) -> Option<Field> {
        self.path
    }

    /// Sends the line as the input's parser reads it, else as text.
    #[inline(always)]
    pub fn send_parsed(&mut self, batch: &mut Batch, line: Text, offset: u64) -> Result<(), String> {
        match self.settings.parser.as_ref().map_or(Ok(None), |parser| parser.parse(&mut batch.store, line))? {
            Some((body, time)) => self.send_fields(batch, body, time, offset),
            None => self.send_text(batch, line, offset),
        }
        Ok(())
    }

    #[inline]
    pub fn send_fields(&mut self, batch: &mut Batch, mut body: Fields, time: Option<Time>, offset: u64) {
        self.label(&mut batch.store, &mut body, offset);
        batch.records.push(Record::new(time.unwrap_or_else(|| self.now()), body));
    }

    #[inline(always)]
    pub fn send_text(&mut self, batch: &mut Batch, line: Text, offset: u64) {
        let record = self.text_record(&mut batch.store, line, offset);
        batch.records.push(record);
    }

    #[cold]
    pub fn reject(&mut self, batch: &mut Batch, line: Text, offset: u64, reason: String) {
        let record = self.text_record(&mut batch.store, line, offset);
        batch.reject(record, reason);
    }

    #[inline(always)]
    fn text_record(&mut self, store: &mut Store, line: Text, offset: u64) -> Record {
        let mut body = store.add_fields([]);
        self.label(store, &mut body, offset);
        store.append(&mut body, self.key, Value::Str(line));
        Record::new(self.now(), body)
    }

    /// Labels the records from this position on.
    #[inline]
    pub fn label_from(&self, first: usize, batch: &mut Batch, offset: u64) {
        if self.path.is_none() && self.offset_key.is_none() {
            return;
        }
        for record in &mut batch.records[first..] {
            self.label(&mut batch.store, &mut record.body, offset);
        }
    }

    /// Adds `path_key` and `offset_key`.
    #[inline(always)]
    fn label(&self, store: &mut Store, body: &mut Fields, offset: u64) {
        if let Some(path) = self.path {
            store.append(body, path.key, path.value);
        }
        if let Some(key) = self.offset_key {
            store.append(body, key, Value::unsigned(offset));
        }
    }
}
