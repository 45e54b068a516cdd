//! Records as Fluentd indexes them: the record's own fields, and then the time and the tag.

use skidway_fluentd_base::{
    Array, Bool, ChunkKeys, Nested, Placeholders, RecordKey, new_chunk_id, set_key, write_to_s,
};
use skidway_options::{Reported, options};
use skidway_plugin::{Build, Chunk, Result};
use skidway_record::json::Writer;
use skidway_record::{Batch, Checkpoint, Fields, Record, Store, Value};

use super::naming::{Naming, put_in_lower_case};
use super::setup::Setup;
use super::stamp::{Moment, Stamp};
use super::{placeholders, written};
use crate::bulk::{Bulk, Chooser, Item, Operation};
use crate::node::Node;
use crate::output::Encoder;
use crate::{Product, parsed};

options! {
    pub struct DocumentOptions {
        /// The field whose value is the index, and leaves the document. Dots lead into maps.
        "target_index_key" => index_key: String = "",
        /// The documents' `_type`, for Elasticsearch 6 and older. It may hold placeholders.
        "type_name" => type_name: String = "fluentd",
        /// The field whose value is the `_type`, for Elasticsearch 5 and older. It leaves the document.
        "target_type_key" => type_key: String = "",
        /// Whether Elasticsearch 7 and OpenSearch 1 are sent no `_type`, as later versions never are.
        "suppress_type_name" => suppresses_type: Bool = "false",
        /// The ingest pipeline. It may hold placeholders.
        "pipeline" => pipeline: String = "",
        /// The bulk action. `update` and `upsert` need an id, and a record without one is given up.
        "write_operation" => operation: Operation = "index",
        /// Whether a record without an id is given up under `create` too.
        "emit_error_for_missing_id" => create_needs_id: Bool = "false",
        /// The field with the document's id. Here and in the next two, dots lead into maps.
        "id_key" => id_key: String = "",
        /// The field with the parent's id.
        "parent_key" => parent_key: String = "",
        /// The field with the value that chooses the shard.
        "routing_key" => routing_key: String = "",
        /// Keys to leave out of the document.
        "remove_keys" => removed: Array = "",
        /// Keys to leave out where a document is updated, but not where it is made.
        "remove_keys_on_update" => not_updated: Array = "",
        /// The field with a record's own array of such keys. It leaves the document.
        "remove_keys_on_update_key" => not_updated_key: String = "",
        /// Whether the record is the whole body of an update, such as a script, and not its `doc`.
        "suppress_doc_wrap" => is_whole_update: Bool = "false",
        /// Whether nested maps are flattened.
        "flatten_hashes" => flattens: Bool = "false",
        /// What joins their keys.
        "flatten_hashes_separator" => separator: String = "_",
        /// Whether each document gets the tag.
        "include_tag_key" => has_tag: Bool = "false",
        /// The key that gets the tag.
        "tag_key" => tag_key: String = "tag",
        /// What else each document gets.
        "<metadata>" => metadata: Option<Nested<MetadataOptions>>,
    }
}

options! {
    pub struct MetadataOptions {
        /// Whether each document gets an id that those of its request share.
        "include_chunk_id" => has_chunk_id: Bool = "false",
        /// The key that gets it.
        "chunk_id_key" => chunk_id_key: String = "chunk_id",
    }
}

#[derive(Clone)]
pub struct Documents {
    keys: ChunkKeys,
    naming: Naming,
    stamp: Option<Stamp>,
    setup: Setup,
    index_key: Option<RecordKey>,
    type_name: Placeholders,
    type_key: Option<RecordKey>,
    suppresses_type: bool,
    pipeline: Placeholders,
    operation: Operation,
    needs_id: bool,
    id_key: Option<RecordKey>,
    parent_key: Option<RecordKey>,
    routing_key: Option<RecordKey>,
    removed: Vec<String>,
    update: Update,
    flat_separator: Option<String>,
    tag_key: Option<String>,
    chunk_id_key: Option<String>,
    /// Holds a copy of one record after another, as an output can't change its records.
    store: Store,
    empty: Checkpoint,
    index: Vec<u8>,
    /// The key that is being flattened.
    path: Vec<u8>,
}

#[derive(Clone)]
struct Update {
    omitted: Vec<String>,
    omitted_key: Option<String>,
    is_whole: bool,
}

/// What the actions of one part of a chunk share. What is empty is left out.
struct Parameters {
    /// In the numbers of Elasticsearch.
    version: u32,
    type_name: Vec<u8>,
    pipeline: Vec<u8>,
}

impl Encoder for Documents {
    fn encode(&mut self, chunk: &Chunk<'_>, node: &mut Node, bulk: &mut Bulk) -> Result<()> {
        let (version, chunk_id) = (self.setup.begin_chunk(node)?, new_chunk_id());
        for part in self.keys.split(chunk) {
            self.naming.begin_part(&part.key, &chunk_id);
            self.setup.begin_part(&part.key, &chunk_id);
            let type_name = match version {
                ..7 => self.type_name.render(&part.key, &chunk_id, Vec::extend_from_slice),
                7 if !self.suppresses_type => b"_doc".into(),
                _ => Vec::new(),
            };
            let pipeline = self.pipeline.render(&part.key, &chunk_id, Vec::extend_from_slice);
            let parameters = Parameters { version, type_name, pipeline };
            for (position, batch, record) in part.records {
                let (body, moment, chooser) = self.draft(batch, record, &chunk_id);
                let chooser = if self.pipeline.is_constant() { chooser } else { Chooser::Record };
                self.setup.prepare(node, &self.index, &mut self.naming, moment)?;
                bulk.add(position, |item| self.write(item, body, &parameters).map(|()| chooser));
            }
        }
        Ok(())
    }
}

impl Documents {
    pub fn read(build: &mut Build<'_>, product: Product, keys: &ChunkKeys) -> Result<Documents, Reported> {
        let (options, naming) = (build.options::<DocumentOptions>(), Naming::read(build, keys)?);
        let (stamp, setup) = (Stamp::read(build, naming.is_logstash), Setup::read(build, product, keys));
        let (options, store) = (options?, Store::default());
        let metadata = options.metadata.map(|section| section.value).filter(|metadata| metadata.has_chunk_id.0);
        Ok(Documents {
            keys: keys.clone(),
            naming,
            stamp: stamp?,
            setup: setup?,
            index_key: written(&options.index_key).map(RecordKey::dotted),
            type_name: placeholders(build, "type_name", &options.type_name, keys)?,
            type_key: written(&options.type_key).map(RecordKey::dotted),
            suppresses_type: options.suppresses_type.0,
            pipeline: placeholders(build, "pipeline", &options.pipeline, keys)?,
            operation: options.operation,
            needs_id: options.operation.needs_id()
                || (options.operation == Operation::Create && options.create_needs_id.0),
            id_key: field(build, "id_key", &options.id_key)?,
            parent_key: field(build, "parent_key", &options.parent_key)?,
            routing_key: field(build, "routing_key", &options.routing_key)?,
            removed: options.removed.0,
            update: Update {
                omitted: options.not_updated.0,
                omitted_key: written(&options.not_updated_key).map(String::from),
                is_whole: options.is_whole_update.0,
            },
            flat_separator: options.flattens.0.then_some(options.separator),
            tag_key: options.has_tag.0.then_some(options.tag_key),
            chunk_id_key: metadata.map(|metadata| metadata.chunk_id_key),
            empty: store.checkpoint(),
            store,
            index: Vec::new(),
            path: Vec::new(),
        })
    }

    /// Makes the document in `store`, and its index's name in `index`.
    fn draft(&mut self, batch: &Batch, record: &Record, chunk_id: &str) -> (Fields, Moment, Chooser) {
        let store = &mut self.store;
        store.roll_back(self.empty);
        let mut body = match &self.flat_separator {
            Some(separator) => {
                let mark = store.begin();
                self.path.clear();
                push_flat(store, &batch.store, record.body, &mut self.path, separator);
                store.finish(mark)
            }
            None => store.import_fields(&batch.store, record.body),
        };
        set_text(store, &mut body, self.chunk_id_key.as_deref(), chunk_id);
        let moment = self.stamp.as_mut().map(|stamp| stamp.apply(store, &mut body, record.time)).unwrap_or_default();
        self.index.clear();
        let chooser = if let Some(own) = take(store, &mut body, self.index_key.as_ref()) {
            write_to_s(&mut self.index, store, own);
            Chooser::Record
        } else {
            self.naming.write(&mut self.index, moment, None);
            self.naming.chooser(&self.index, moment, record.time)
        };
        put_in_lower_case(&mut self.index);
        set_text(store, &mut body, self.tag_key.as_deref(), &batch.tag);
        (body, moment, chooser)
    }

    fn write(&mut self, item: Item<'_>, mut body: Fields, parameters: &Parameters) -> Result<(), String> {
        let (store, Parameters { version, type_name, pipeline }) = (&mut self.store, parameters);
        let mut action = item.action(self.operation, &self.index)?;
        match take(store, &mut body, self.type_key.as_ref()) {
            Some(own) if *version < 6 => action.value("_type", store, own)?,
            _ if !type_name.is_empty() => action.text("_type", type_name),
            _ => {}
        }
        if !pipeline.is_empty() {
            action.text("pipeline", pipeline);
        }
        let routing = if *version < 7 { "_routing" } else { "routing" };
        for (name, key) in [("_id", &self.id_key), ("_parent", &self.parent_key), (routing, &self.routing_key)] {
            match find(store, body, key.as_ref()).filter(|value| store.str(*value) != Some(b"")) {
                Some(value) => action.value(name, store, value)?,
                None if name == "_id" && self.needs_id => return Err("it has no id under `id_key`".into()),
                None => {}
            }
        }
        self.removed.iter().for_each(|key| store.remove_key(&mut body, key.as_bytes()));
        action.document(|out| match self.operation {
            Operation::Create | Operation::Index => Writer::RUBY.map(out, store, body),
            operation => self.update.write(out, store, body, operation == Operation::Upsert),
        });
        Ok(())
    }
}

impl Update {
    fn write(&self, out: &mut Vec<u8>, store: &mut Store, mut body: Fields, may_create: bool) {
        let own = self.omitted_key.as_ref().and_then(|key| {
            let value = store.get(body, key.as_bytes());
            store.remove_key(&mut body, key.as_bytes());
            value
        });
        let mut changes = store.duplicate(body);
        store.retain(&mut changes, |store, field| {
            let key = store.text(field.key);
            match own {
                Some(Value::Array(keys)) => store.fields(keys).iter().all(|item| store.str(item.value) != Some(key)),
                _ => self.omitted.iter().all(|omitted| omitted.as_bytes() != key),
            }
        });
        if self.is_whole {
            return Writer::RUBY.map(out, store, changes);
        }
        out.extend_from_slice(br#"{"doc":"#);
        Writer::RUBY.map(out, store, changes);
        if may_create && changes.len() == body.len() {
            out.extend_from_slice(br#","doc_as_upsert":true"#);
        } else if may_create {
            out.extend_from_slice(br#","upsert":"#);
            Writer::RUBY.map(out, store, body);
        }
        out.push(b'}');
    }
}

/// Pushes each value that is no map, under the keys that lead to it.
fn push_flat(to: &mut Store, from: &Store, map: Fields, path: &mut Vec<u8>, separator: &str) {
    let start = path.len();
    for field in from.fields(map) {
        path.truncate(start);
        path.extend_from_slice(from.text(field.key));
        if let Value::Map(nested) = field.value {
            path.extend_from_slice(separator.as_bytes());
            push_flat(to, from, nested, path, separator);
        } else {
            let (key, value) = (to.add_text(&*path), to.import(from, field.value));
            to.push(key, value);
        }
    }
}

fn set_text(store: &mut Store, body: &mut Fields, key: Option<&str>, text: &str) {
    if let Some(key) = key {
        let value = store.add_str(text);
        set_key(store, body, key, value);
    }
}

/// The value, if Ruby holds it true.
fn find(store: &Store, body: Fields, key: Option<&RecordKey>) -> Option<Value> {
    key?.get(store, body).filter(|value| !matches!(value, Value::Null | Value::Bool(false)))
}

fn take(store: &mut Store, body: &mut Fields, key: Option<&RecordKey>) -> Option<Value> {
    let value = find(store, *body, key)?;
    key?.remove(store, body);
    Some(value)
}

/// A record accessor, whose `$.` may be left out.
fn field(build: &mut Build<'_>, key: &str, text: &str) -> Result<Option<RecordKey>, Reported> {
    let lacks_start = text.contains('.') && !text.starts_with("$.") && !text.starts_with("$[");
    written(text).map(|text| parsed(build, key, &format!("{}{text}", if lacks_start { "$." } else { "" }))).transpose()
}
