//! A chunk of logs as an export request.

use skidway_formats::otlp::Map;
use skidway_otlp::schema::{entity, logs_request, resource, resource_logs, scope, scope_logs};
use skidway_otlp::{Open, Wire, Writer, values};
use skidway_plugin::Chunk;
use skidway_record::{Batch, Fields, Value};

use super::record::Mapping;

#[derive(Clone)]
pub struct Encoder {
    pub mapping: Mapping,
    /// In a request.
    pub max_resources: usize,
    /// Under one resource, which is then repeated.
    pub max_scopes: usize,
}

/// The fields of a batch's `ResourceLogs` and `ScopeLogs` that are not their lists, encoded.
#[derive(Default)]
struct Origin {
    resource: Vec<u8>,
    scope: Vec<u8>,
}

impl Encoder {
    /// Writes as many records as one request may hold, and tells how many that were.
    pub fn write(&self, out: &mut Vec<u8>, chunk: &Chunk<'_>) -> usize {
        let (mut writer, mut written) = (Writer::new(out), 0);
        let mut records = chunk.batch_records().peekable();
        let (mut current, mut next) = (Origin::default(), Origin::default());
        // The open `ResourceLogs` and `ScopeLogs`.
        let (mut open, mut resources, mut scopes) = (None, 0, 0);
        while let Some(&(batch, _)) = records.peek() {
            next.describe(batch);
            let has_same_resource = next.resource == current.resource;
            open = Some(match open {
                Some(both) if has_same_resource && next.scope == current.scope => both,
                Some((resource, scope)) if has_same_resource && scopes < self.max_scopes => {
                    writer.close(scope);
                    scopes += 1;
                    (resource, next.open_scope(&mut writer))
                }
                Some(_) if resources == self.max_resources => break,
                before => {
                    before.into_iter().flat_map(|(resource, scope)| [scope, resource]).for_each(|it| writer.close(it));
                    (resources, scopes) = (resources + 1, 1);
                    let resource = writer.open(logs_request::RESOURCES);
                    writer.out.extend_from_slice(&next.resource);
                    (resource, next.open_scope(&mut writer))
                }
            });
            std::mem::swap(&mut current, &mut next);
            while let Some((_, record)) = records.next_if(|(own, _)| std::ptr::eq(*own, batch)) {
                writer.message(scope_logs::RECORDS, |writer| self.mapping.write(writer, &batch.store, record));
                written += 1;
            }
        }
        open.into_iter().flat_map(|(resource, scope)| [scope, resource]).for_each(|it| writer.close(it));
        written
    }
}

impl Origin {
    fn open_scope(&self, writer: &mut Writer<'_>) -> Open {
        let open = writer.open(resource_logs::SCOPES);
        writer.out.extend_from_slice(&self.scope);
        open
    }

    fn describe(&mut self, Batch { store, group, .. }: &Batch) {
        let schema = |metadata| store.get(metadata, b"schema").and_then(|name| store.str(name));
        let group = group.filter(|group| schema(group.metadata) == Some(b"otlp"));
        let group = Map { store, fields: group.map_or(Fields::EMPTY, |group| group.attributes) };
        let (resource, scope) = (group.map("resource"), group.map("scope"));

        self.resource.clear();
        let mut writer = Writer::new(&mut self.resource);
        writer.message(resource_logs::RESOURCE, |writer| {
            write_attributes(resource, writer, resource::ATTRIBUTES, resource::DROPPED);
            write_entities(resource, writer);
        });
        write_text(resource, &mut writer, resource_logs::SCHEMA_URL, "schema_url");

        self.scope.clear();
        let mut writer = Writer::new(&mut self.scope);
        writer.message(scope_logs::SCOPE, |writer| {
            write_text(scope, writer, scope::NAME, "name");
            write_text(scope, writer, scope::VERSION, "version");
            write_attributes(scope, writer, scope::ATTRIBUTES, scope::DROPPED);
        });
        write_text(scope, &mut writer, scope_logs::SCHEMA_URL, "schema_url");
    }
}

fn write_text(from: Map<'_>, writer: &mut Writer<'_>, number: u32, key: &str) {
    if let Some(text @ [_, ..]) = from.get(key).and_then(|value| from.store.str(value)) {
        writer.string(number, text);
    }
}

fn write_attributes(from: Map<'_>, writer: &mut Writer<'_>, number: u32, dropped: u32) {
    for entry in from.store.fields(from.map("attributes").fields) {
        values::write_entry(writer, number, from.store, entry);
    }
    if let Some(count @ 1..) = from.unsigned("dropped_attributes_count") {
        writer.field(dropped, Wire::Varint(count));
    }
}

/// The input keeps them as they were encoded.
fn write_entities(from: Map<'_>, writer: &mut Writer<'_>) {
    let Some(Value::Array(items)) = from.get("entity_refs") else { return };
    for item in from.store.fields(items) {
        if let Value::Bin(bytes) = item.value
            && entity::SCHEMA.check(from.store.text(bytes)).is_ok()
        {
            writer.field(resource::ENTITIES, Wire::Bytes(from.store.text(bytes)));
        }
    }
}
