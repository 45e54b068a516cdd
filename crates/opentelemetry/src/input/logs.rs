//! A logs request as batches in Fluent Bit's shape: one for each scope, with resource and scope as its group.
//!
//! Fluent Bit has a decoder for each encoding. That for JSON keeps what the sender wrote, and that for protobuf what is
//! not at its default, with a few keys more.

use skidway_otlp::schema::{log_record, logs_request, resource, resource_logs, scope, scope_logs};
use skidway_otlp::{Message, Wire, values};
use skidway_record::{Batch, Field, Fields, Group, Record, Store, Tag, Text, Time, Value};

use crate::relay::{BODY_IS_MAP, Relay};

const MAX_RECORDS: usize = 1 << 20;
const MAX_SCOPES: usize = 1 << 16;
/// Each scope's batch has a copy of its resource.
const MAX_RESOURCE_COPIES: usize = 64 << 20;
const NANOS: u64 = 1_000_000_000;

/// The fields of a log record that go in its metadata, in the order that they have there.
const METADATA: [(u32, &str); 10] = [
    (log_record::OBSERVED_TIME, "observed_timestamp"),
    (log_record::TIME, "timestamp"),
    (log_record::SEVERITY_NUMBER, "severity_number"),
    (log_record::SEVERITY_TEXT, "severity_text"),
    (log_record::ATTRIBUTES, "attributes"),
    (log_record::DROPPED, "dropped_attributes_count"),
    (log_record::TRACE_ID, "trace_id"),
    (log_record::SPAN_ID, "span_id"),
    (log_record::FLAGS, "trace_flags"),
    (log_record::EVENT_NAME, "event_name"),
];

pub struct Keys {
    pub body: Option<String>,
    pub metadata: String,
    pub relay: Relay,
}

/// Refuses a request that would grow far beyond its size on the wire.
pub fn check_size(request: Message<'_>) -> Result<(), String> {
    let (mut records, mut scopes, mut copies) = (0, 0, 0);
    for logs in request.messages(logs_request::RESOURCES) {
        let size = logs.bytes(resource_logs::RESOURCE).len() + logs.bytes(resource_logs::SCHEMA_URL).len();
        for scope in logs.messages(resource_logs::SCOPES) {
            (records, scopes, copies) =
                (records + scope.messages(scope_logs::RECORDS).count(), scopes + 1, copies + size);
        }
    }
    let counts = [
        (records, MAX_RECORDS, "log records"),
        (scopes, MAX_SCOPES, "scopes"),
        (copies, MAX_RESOURCE_COPIES, "bytes of resources, counted once for each scope"),
    ];
    let excess = counts.into_iter().find(|(count, limit, _)| count > limit);
    excess.map_or(Ok(()), |(_, limit, what)| Err(format!("it holds more than the limit of {limit} {what}")))
}

pub struct Decoder<'a> {
    pub keys: &'a Keys,
    /// Whether the request was JSON. Its empty lists are then marked.
    pub is_json: bool,
    /// For records with no time.
    pub now: Time,
}

/// The keys that all records of a batch share.
struct Names {
    body: Text,
    metadata: Text,
    inner: [Text; METADATA.len()],
}

impl Decoder<'_> {
    pub fn batches(&self, tag: &Tag, request: Message<'_>, mut emit: impl FnMut(Batch)) {
        for (logs, resource_id) in request.messages(logs_request::RESOURCES).zip(0..) {
            let (resource, schema_url) = (logs.message(resource_logs::RESOURCE), logs.get(resource_logs::SCHEMA_URL));
            for (scoped, scope_id) in logs.messages(resource_logs::SCOPES).zip(0..) {
                let mut store = Store::from_block(Vec::with_capacity(scoped.0.len()));
                let names = Names {
                    body: store.add_text(self.keys.body.as_deref().unwrap_or("log")),
                    metadata: store.add_text(&self.keys.metadata),
                    inner: METADATA.map(|(_, name)| store.add_text(name)),
                };
                let records = scoped.messages(scope_logs::RECORDS).map(|log| self.record(&mut store, &names, log));
                let records: Vec<_> = records.collect();
                if records.is_empty() {
                    continue;
                }
                let ids = [("resource_id", Some(Value::Int(resource_id))), ("scope_id", Some(Value::Int(scope_id)))];
                let schema = ("schema", Some(store.add_str("otlp")));
                let resource = ("resource", Some(self.resource(&mut store, resource, schema_url)));
                let scope = ("scope", self.scope(&mut store, scoped));
                let metadata = map(&mut store, [schema, ids[0], ids[1]]);
                let group = Group { metadata, attributes: map(&mut store, [resource, scope]) };
                emit(Batch { records, group: Some(group), ..Batch::with_store(tag.clone(), store) });
            }
        }
    }

    fn resource(&self, store: &mut Store, resource: Option<Message<'_>>, schema_url: Option<Wire<'_>>) -> Value {
        let own = resource.unwrap_or_default();
        let entities: Vec<_> = own.messages(resource::ENTITIES).map(|entity| store.add_text(entity.0)).collect();
        let entities = store.add_fields(entities.into_iter().map(|entity| Field::item(Value::Bin(entity))));
        let is_always_there = resource.is_some() && !self.is_json;
        let schema_url = self.plain(store, schema_url).or(is_always_there.then_some(Value::Str(Text::EMPTY)));
        let entries = [
            ("attributes", attributes(store, own, resource::ATTRIBUTES)),
            ("dropped_attributes_count", self.plain(store, own.get(resource::DROPPED))),
            ("schema_url", schema_url),
            ("entity_refs", (!entities.is_empty()).then_some(Value::Array(entities))),
        ];
        Value::Map(map(store, entries))
    }

    fn scope(&self, store: &mut Store, scoped: Message<'_>) -> Option<Value> {
        let (scope, schema_url) = (scoped.message(scope_logs::SCOPE), scoped.get(scope_logs::SCHEMA_URL));
        if self.is_json && scope.is_none() && schema_url.is_none() {
            return None;
        }
        let scope = scope.unwrap_or_default();
        let dropped = scope.get(scope::DROPPED).filter(|&count| count != Wire::Varint(0));
        let mut entries = [
            ("name", self.plain(store, scope.get(scope::NAME))),
            ("version", self.plain(store, scope.get(scope::VERSION))),
            ("attributes", attributes(store, scope, scope::ATTRIBUTES)),
            ("dropped_attributes_count", self.plain(store, dropped)),
            ("schema_url", self.plain(store, schema_url)),
        ];
        if !self.is_json {
            entries.rotate_right(1);
        }
        Some(Value::Map(map(store, entries)))
    }

    fn record(&self, store: &mut Store, names: &Names, log: Message<'_>) -> Record {
        let (mut found, mark) = ([None; log_record::EVENT_NAME as usize + 1], store.begin());
        for (number, wire) in log.fields() {
            if let (log_record::ATTRIBUTES, Wire::Bytes(entry)) = (number, wire) {
                values::push_entry(store, Message(entry));
            }
            if let Some(slot) = found.get_mut(number as usize) {
                *slot = Some(wire);
            }
        }
        let (attributes, get) = (store.finish(mark), |number: u32| found[number as usize]);
        let (body, is_map) = self.body(store, names.body, get(log_record::BODY));

        let mark = store.begin();
        for (&(number, _), &name) in METADATA.iter().zip(&names.inner) {
            let value = match (number, get(number)) {
                (log_record::TIME, _) if self.is_json => None,
                (log_record::FLAGS, None | Some(Wire::Fixed32(0))) if !self.is_json => Some(Value::Int(0)),
                (log_record::ATTRIBUTES, Some(_)) => Some(Value::Map(attributes)),
                (log_record::TRACE_ID | log_record::SPAN_ID, wire) => {
                    self.plain(store, wire).and_then(Value::as_str).map(Value::Bin)
                }
                (_, wire) => self.plain(store, wire),
            };
            if let Some(value) = value {
                store.push(name, value);
            }
        }
        if is_map && self.keys.relay.has_output() && store.position(body, b"log").is_some() {
            let name = store.add_text(BODY_IS_MAP);
            store.push(name, Value::Bool(true));
        }
        let otlp = Field::new(names.metadata, Value::Map(store.finish(mark)));

        let nanos = |number| get(number).and_then(Wire::bits).filter(|&nanos| nanos > 0);
        let time = nanos(log_record::TIME).or_else(|| nanos(log_record::OBSERVED_TIME));
        Record {
            time: time.map_or(self.now, |nanos| Time::new((nanos / NANOS) as i64, (nanos % NANOS) as u32)),
            metadata: store.add_fields([otlp]),
            body,
        }
    }

    /// The record's fields, and whether they are those of a body that is a map.
    fn body(&self, store: &mut Store, key: Text, body: Option<Wire<'_>>) -> (Fields, bool) {
        let value = match body {
            Some(Wire::Bytes(value)) => values::read(store, Message(value)),
            _ if self.is_json => return (Fields::EMPTY, false),
            _ => Value::Null,
        };
        match value {
            Value::Map(fields) if self.keys.body.is_none() => (fields, true),
            _ => (store.add_fields([Field::new(key, value)]), false),
        }
    }

    /// Text or a whole number, if it is set.
    #[inline]
    fn plain(&self, store: &mut Store, wire: Option<Wire<'_>>) -> Option<Value> {
        match wire? {
            Wire::Bytes(text) => (self.is_json || !text.is_empty()).then(|| store.add_str(text)),
            number => number.bits().filter(|&bits| self.is_json || bits > 0).map(Value::unsigned),
        }
    }
}

fn attributes(store: &mut Store, message: Message<'_>, number: u32) -> Option<Value> {
    message.get(number).map(|_| values::read_map(store, message, number))
}

/// The entries that have a value.
fn map<const N: usize>(store: &mut Store, entries: [(&str, Option<Value>); N]) -> Fields {
    let fields = entries.map(|(key, value)| value.map(|value| Field::new(store.add_text(key), value)));
    store.add_fields(fields.into_iter().flatten())
}
