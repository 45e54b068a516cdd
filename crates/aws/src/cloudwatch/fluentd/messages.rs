//! The names and the message that Fluentd's plugin makes of a record.

use skidway_fluentd_base::{ChunkKey, Formatter, Placeholders, new_chunk_id, write_to_s};
use skidway_plugin::Entry;
use skidway_record::json::Writer;
use skidway_record::{Field, Fields, Record, Store, Value};

use crate::cloudwatch::Reader;
use crate::cloudwatch::api::{GroupSettings, Place};
use crate::cloudwatch::events::Draft;

#[derive(Clone)]
pub enum Name {
    /// With its text for the present chunk key.
    Written(Placeholders, Vec<u8>),
    Tag,
    Field(String),
}

#[derive(Clone)]
pub struct Shape {
    pub group: Name,
    pub stream: Name,
    pub creates: bool,
    pub removed: Vec<String>,
    pub message_keys: Vec<String>,
    pub max_length: Option<usize>,
    pub days: Option<u32>,
    pub days_key: Option<String>,
    pub tags: Vec<[Placeholders; 2]>,
    pub tags_key: Option<String>,
}

pub struct Messages {
    pub shape: Shape,
    pub formatter: Option<Box<dyn Formatter>>,
    /// For a record with fields to leave out.
    pub scratch: Store,
}

impl Name {
    fn write(&self, out: &mut Vec<u8>, (_, batch, record): Entry<'_>) {
        match self {
            Name::Written(_, text) => out.extend_from_slice(text),
            Name::Tag => out.extend_from_slice(batch.tag.as_bytes()),
            Name::Field(key) => write_field(out, &batch.store, record.body, key),
        }
    }

    fn is_constant(&self) -> bool {
        matches!(self, Name::Written(text, _) if text.is_constant())
    }
}

fn write_field(out: &mut Vec<u8>, store: &Store, body: Fields, key: &str) {
    write_to_s(out, store, store.get(body, key.as_bytes()).unwrap_or(Value::Null));
}

impl Reader for Messages {
    fn turn_to(&mut self, key: &ChunkKey) {
        for name in [&mut self.shape.group, &mut self.shape.stream] {
            if let Name::Written(written, text) = name {
                *text = written.render(key, &new_chunk_id(), Vec::extend_from_slice);
            }
        }
    }

    fn draft(&mut self, entry @ (_, batch, record): Entry<'_>, draft: &mut Draft) -> Result<(), String> {
        self.shape.group.write(&mut draft.group, entry);
        self.shape.stream.write(&mut draft.stream, entry);
        let is_kept = |store: &Store, field: Field| {
            !store.str(field.value).is_some_and(<[u8]>::is_empty)
                && self.shape.removed.iter().all(|key| key.as_bytes() != store.text(field.key))
        };
        let (start, out) = (self.scratch.checkpoint(), &mut draft.message);
        let (mut store, mut record) = (&batch.store, *record);
        if !store.fields(record.body).iter().all(|field| is_kept(store, *field)) {
            record = Record::new(record.time, self.scratch.import_fields(store, record.body));
            self.scratch.retain(&mut record.body, is_kept);
            store = &self.scratch;
        }
        let written = match &mut self.formatter {
            Some(formatter) => formatter.format(out, &batch.tag, store, &record),
            None => self.shape.write(out, store, record.body),
        };
        self.scratch.roll_back(start);
        if let Some(length) = self.shape.max_length {
            let mut starts = out.iter().enumerate().filter(|(_, byte)| **byte & 0xc0 != 0x80);
            out.truncate(starts.nth(length).map_or(usize::MAX, |(at, _)| at));
        }
        written
    }

    fn settings(&mut self, key: &ChunkKey, (_, batch, record): Entry<'_>) -> GroupSettings {
        let store = &batch.store;
        let field = |key: &Option<String>| store.get(record.body, key.as_ref()?.as_bytes());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let to_s = |value| {
            let mut out = Vec::new();
            write_to_s(&mut out, store, value);
            text(&out)
        };
        let days = field(&self.shape.days_key).and_then(|days| to_s(days).parse().ok()).or(self.shape.days);
        let mut settings = GroupSettings { days, ..GroupSettings::default() };
        for pair in &mut self.shape.tags {
            let [name, value] = pair.each_mut().map(|it| text(&it.render(key, "", Vec::extend_from_slice)));
            settings.tags.insert(name, value.into());
        }
        let tags = store.fields(field(&self.shape.tags_key).and_then(Value::as_map).unwrap_or_default());
        settings.tags.extend(tags.iter().map(|tag| (text(store.text(tag.key)), to_s(tag.value).into())));
        settings
    }

    fn waits_for(&self, _: &Place) -> bool {
        self.shape.group.is_constant() && (self.shape.creates || self.shape.stream.is_constant())
    }

    fn duplicate(&self) -> Box<dyn Reader> {
        let formatter = self.formatter.as_ref().map(|formatter| formatter.duplicate());
        Box::new(Messages { shape: self.shape.clone(), formatter, scratch: Store::default() })
    }
}

impl Shape {
    fn write(&self, out: &mut Vec<u8>, store: &Store, body: Fields) -> Result<(), String> {
        if self.message_keys.is_empty() {
            Writer::RUBY.map(out, store, body);
            return Ok(());
        }
        for key in &self.message_keys {
            let start = out.len();
            write_field(out, store, body, key);
            out.extend((out.len() > start).then_some(b' '));
        }
        out.pop().map(drop).ok_or_else(|| "the record has none of `message_keys`".into())
    }
}
