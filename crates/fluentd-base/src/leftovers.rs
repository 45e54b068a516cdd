//! The chunks that Fluentd left in a file buffer.
//!
//! Most outputs format their records before they buffer them. Such a chunk can't be turned back into records, so its
//! text travels as metadata, in records that have just the chunk's keys, and the output writes it as it is.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use skidway_formats::events;
use skidway_net::compression::Compression;
use skidway_plugin::{Build, ChunkFiles, Context, Leftovers, Result, ensure};
use skidway_record::{Batch, Field, Fields, Record, Store, Text, Time, Value, msgpack};
use skidway_select::Step;

use crate::{Buffer, ChunkKeys, context, set_key};

/// No sender can set it: see [`events::without_reserved_keys`].
const FORMATTED: &str = "formatted_by_fluentd";
/// Twice the largest chunk that Fluentd makes by default.
const MAX_CHUNK: usize = 512 << 20;
const BATCH_SIZE: usize = 1 << 20;
const ID_DIGITS: usize = 32;

/// What an output's chunks hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Events,
    Lines,
    /// Lines of JSON, with a comma after each.
    Items,
    Bytes,
}

/// The text that Fluentd made of a record, if that is all that is left of it.
pub fn formatted<'a>(store: &'a Store, record: &Record) -> Option<&'a [u8]> {
    match store.get(record.metadata, FORMATTED.as_bytes())? {
        Value::Bin(text) => Some(store.text(text)),
        _ => None,
    }
}

/// Has the chunks in this buffer delivered to the output that is being built.
pub fn register(build: &mut Build<'_>, buffer: &Buffer, content: Content) {
    let context = context(build);
    let own_folder = context.system.root_dir.as_ref().zip(context.id.as_ref());
    let own_folder = own_folder.map(|(root, id)| root.join(format!("worker{}/{id}/buffer", context.worker_id)));
    if let Some(path) = buffer.path.clone().or(own_folder).filter(|_| buffer.is_file) {
        let chunks = Box::new(Chunks { path, keys: buffer.keys.clone(), content });
        build.environment.leftovers.push(Leftovers { output: Some(build.instance.name.clone()), chunks });
    }
}

struct Chunks {
    /// As the config has it.
    path: PathBuf,
    keys: ChunkKeys,
    content: Content,
}

/// What stands before a chunk's id in its name, the id, and what follows.
fn name_parts(path: &Path) -> Option<(&str, &str, &str)> {
    let name = path.file_name()?.to_str().filter(|name| !name.ends_with(".meta"))?;
    name.rmatch_indices('.').find_map(|(dot, _)| {
        let (id, after) = name[dot + 1..].strip_prefix(['b', 'q'])?.split_at_checked(ID_DIGITS)?;
        (id.bytes().all(|byte| byte.is_ascii_hexdigit()) && after.starts_with('.')).then_some((&name[..dot], id, after))
    })
}

fn entries_of(folder: &Path) -> Result<Vec<PathBuf>> {
    match fs::read_dir(Path::new(".").join(folder)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Vec::new()),
        read => read
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
            .with_context(|| format!("can't read {folder:?}")),
    }
}

impl ChunkFiles for Chunks {
    fn list(&self) -> Result<Vec<PathBuf>> {
        let (mut found, stem, suffix);
        if self.path.is_dir() {
            (found, stem, suffix) = (entries_of(&self.path)?, "buffer", "");
            let is_worker =
                |path: &PathBuf| path.file_name().is_some_and(|it| it.to_string_lossy().starts_with("worker"));
            for worker in found.clone().into_iter().filter(is_worker) {
                found.extend(entries_of(&worker)?);
            }
        } else {
            let name = self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let Some(parts) = name.split_once(".*").or(self.path.exists().then_some((name, ""))) else {
                return Ok(Vec::new());
            };
            (found, (stem, suffix)) = (entries_of(self.path.parent().unwrap_or(Path::new("")))?, parts);
        }
        found.retain(|path| {
            name_parts(path).is_some_and(|(before, _, after)| {
                (before == stem && (suffix.is_empty() || after == suffix))
                    || (before.starts_with("fsb.") && after == ".buf")
            })
        });
        // An id starts with the time at which its chunk was made.
        found.sort_by_cached_key(|path| name_parts(path).map(|(_, id, _)| id.to_owned()));
        Ok(found)
    }

    fn read(&self, chunk: &Path) -> Result<Vec<Batch>> {
        ensure!(fs::metadata(chunk)?.len() <= MAX_CHUNK as u64, "it is past the limit of {} MiB", MAX_CHUNK >> 20);
        let mut bytes = fs::read(chunk)?;
        if bytes.starts_with(b"\x1f\x8b") {
            bytes = Compression::Gzip.decompress(&bytes, MAX_CHUNK)?;
        }
        if bytes.is_empty() {
            return Ok(Vec::new());
        }
        let (model, record) = self.model(chunk)?;
        Ok(match self.content {
            Content::Events => read_events(&model, bytes)?,
            Content::Bytes => carry(&model, record, [&bytes[..]].into_iter()),
            Content::Lines => carry(&model, record, bytes.split_inclusive(|byte| *byte == b'\n')),
            Content::Items => {
                let lines = bytes.strip_suffix(b",").context("it is torn")?.split_inclusive(|byte| *byte == b'\n');
                carry(&model, record, lines.map(|line| line.strip_prefix(b",").unwrap_or(line)))
            }
        })
    }

    fn remove(&self, chunk: &Path) -> io::Result<()> {
        fs::remove_file(chunk)?;
        match fs::remove_file(chunk.with_added_extension("meta")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }
}

impl Chunks {
    /// A batch with the chunk's tag, and a record in its store with the chunk's other keys.
    fn model(&self, chunk: &Path) -> Result<(Batch, Record)> {
        let mut store = Store::default();
        let (tag, timekey, variables) = match name_parts(chunk).and_then(|(before, ..)| before.strip_prefix("fsb.")) {
            Some(key) => {
                let key = store.add_str(&*percent_decode_str(key).decode_utf8_lossy());
                let field = self.keys.fields.first().map(|(name, _)| Field::new(store.add_text(name), key));
                (field.is_none().then_some(key), None, store.add_fields(field))
            }
            None => {
                let meta = read_meta(chunk, &mut store).context("its .meta file can't be read")?;
                let variables = store.get(meta, b"variables").and_then(Value::as_map).unwrap_or_default();
                (store.get(meta, b"tag"), store.get(meta, b"timekey"), variables)
            }
        };
        let tag = tag.and_then(|tag| text_of(&store, tag));
        let time = timekey.and_then(|timekey| events::read_time(&store, timekey));
        let has_keys = (tag.is_some() || !self.keys.tag) && (time.is_some() || self.keys.time.is_none());
        ensure!(has_keys, "it was made with other chunk keys");
        let mut body = Fields::EMPTY;
        for (name, key) in &self.keys.fields {
            if let Some(value) = store.get(variables, name.as_bytes()) {
                body = with_value(&mut store, body, key.0.key(), key.0.steps(), value)
                    .context("a chunk key has an index")?;
            }
        }
        Ok((
            Batch::with_store(tag.unwrap_or_default().into(), store),
            Record::new(time.unwrap_or_else(Time::now), body),
        ))
    }
}

fn text_of(store: &Store, value: Value) -> Option<String> {
    let (Value::Str(text) | Value::Bin(text)) = value else { return None };
    Some(String::from_utf8_lossy(store.text(text)).into_owned())
}

fn read_meta(chunk: &Path, store: &mut Store) -> Result<Fields> {
    let bytes = fs::read(chunk.with_added_extension("meta"))?;
    // A mark and a length, since Fluentd 1.8.
    let text = store.add_text(if let [0xc1, 0, _, _, _, _, rest @ ..] = &bytes[..] { rest } else { &bytes });
    msgpack::Reader::new(text).value(store)?.as_map().context("it holds no map")
}

/// The map with this value at the end of the path, which is made as needed.
fn with_value(store: &mut Store, mut map: Fields, key: &str, steps: &[Step], value: Value) -> Option<Fields> {
    let value = match steps {
        [] => value,
        [Step::Key(next), rest @ ..] => {
            let inner = store.get(map, key.as_bytes()).and_then(Value::as_map).unwrap_or_default();
            Value::Map(with_value(store, inner, next, rest, value)?)
        }
        _ => return None,
    };
    set_key(store, &mut map, key, value);
    Some(map)
}

fn read_events(model: &Batch, bytes: Vec<u8>) -> Result<Vec<Batch>> {
    let (mut reader, mut store) = (msgpack::Reader::new(Text::at(0..bytes.len())), Store::from_block(bytes));
    let (mut batches, start) = (Vec::new(), store.checkpoint());
    while !reader.rest().is_empty() {
        let event = events::read(&mut reader, &mut store)?;
        let events::Event::Record(record) = event else { skidway_plugin::bail!("it holds something that is no event") };
        with_room(&mut batches, model).import(&store, record);
        store.roll_back(start);
    }
    Ok(batches)
}

fn carry<'a>(model: &Batch, like: Record, texts: impl Iterator<Item = &'a [u8]>) -> Vec<Batch> {
    let mut batches = Vec::new();
    for text in texts {
        let Batch { store, records, .. } = with_room(&mut batches, model);
        let field = Field::new(store.add_text(FORMATTED), Value::Bin(store.add_text(text)));
        records.push(Record { body: store.duplicate(like.body), metadata: store.add_fields([field]), ..like });
    }
    batches
}

fn with_room<'a>(batches: &'a mut Vec<Batch>, model: &Batch) -> &'a mut Batch {
    let batch = batches.pop_if(|last| last.size() < BATCH_SIZE).unwrap_or_else(|| model.clone());
    batches.push_mut(batch)
}
