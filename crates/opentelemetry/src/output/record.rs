//! A record as a `LogRecord`.

use skidway_formats::otlp::unsigned;
use skidway_options::options;
use skidway_otlp::schema::{any_value, array, key_value, log_record, map};
use skidway_otlp::{Wire, Writer, id_from_hex, values};
use skidway_record::{Fields, Record, Store, Value};
use skidway_select::{Accessor, Step};

use crate::relay::BODY_IS_MAP;

options! {
    #[derive(Clone)]
    pub struct Mapping {
        /// A field that is the log's body; may repeat, and the first that a record has counts. Without it, `log` and
        /// then `message`. A record that has none of them is the body as a whole.
        "logs_body_key" => body_keys: Vec<Accessor>,
        /// Whether the other fields become attributes when one field is the body. Otherwise they aren't sent, unless
        /// the record came in as OTLP.
        "logs_body_key_attributes" => rest_as_attributes: bool = "off",
        /// The key of a record's metadata under which the `opentelemetry` input put its severity, attributes, times and
        /// trace. What is there comes before the keys below.
        "logs_metadata_key" => metadata_key: String = "otlp",
        /// The metadata with the time in nanoseconds, if that is not the record's own time.
        "logs_timestamp_metadata_key" => time: Accessor = "$Timestamp",
        /// The metadata with the observed time in nanoseconds.
        "logs_observed_timestamp_metadata_key" => observed_time: Accessor = "$ObservedTimestamp",
        /// The metadata with a map of attributes.
        "logs_attributes_metadata_key" => attributes: Accessor = "$Attributes",
        /// The metadata with the trace flags.
        "logs_trace_flags_metadata_key" => flags: Accessor = "$TraceFlags",
        /// The metadata with the severity as a number from 1 to 24.
        "logs_severity_number_metadata_key" => severity_number: Accessor = "$SeverityNumber",
        /// The field to try after that.
        "logs_severity_number_message_key" => severity_number_field: Accessor = "$SeverityNumber",
        /// The metadata with the severity as text.
        "logs_severity_text_metadata_key" => severity_text: Accessor = "$SeverityText",
        /// The field to try after that.
        "logs_severity_text_message_key" => severity_text_field: Accessor = "$SeverityText",
        /// The metadata with the trace's id, as 16 bytes or 32 hexadecimal digits.
        "logs_trace_id_metadata_key" => trace_id: Accessor = "$TraceId",
        /// The field to try after that.
        "logs_trace_id_message_key" => trace_id_field: Accessor = "$TraceId",
        /// The metadata with the span's id, as 8 bytes or 16 hexadecimal digits.
        "logs_span_id_metadata_key" => span_id: Accessor = "$SpanId",
        /// The field to try after that.
        "logs_span_id_message_key" => span_id_field: Accessor = "$SpanId",
    }
    no_effect: ["logs_instrumentation_scope_metadata_key", "logs_resource_metadata_key"],
}

/// Where a part of a log record may be.
#[derive(Clone, Copy)]
struct Sources<'a> {
    store: &'a Store,
    record: &'a Record,
    /// What the input has put in the metadata.
    otlp: Fields,
}

impl Sources<'_> {
    /// The first value that `accept` takes, from the input's metadata, other metadata, and the fields.
    #[inline]
    fn find<T>(
        self,
        (name, metadata, field): (&str, Option<&Accessor>, Option<&Accessor>),
        mut accept: impl FnMut(Value) -> Option<T>,
    ) -> Option<T> {
        let Sources { store, record, otlp } = self;
        let found = store.get(otlp, name.as_bytes()).and_then(&mut accept);
        let found = found.or_else(|| metadata?.get(store, record.metadata).and_then(&mut accept));
        found.or_else(|| field?.get(store, record.body).and_then(&mut accept))
    }
}

impl Mapping {
    pub fn write(&self, writer: &mut Writer<'_>, store: &Store, record: &Record) {
        let otlp = store.get(record.metadata, self.metadata_key.as_bytes()).and_then(Value::as_map);
        let sources = Sources { store, record, otlp: otlp.unwrap_or_default() };
        let text = |value| store.str(value);
        let small = |value| unsigned(value).and_then(|number| u32::try_from(number).ok()).filter(|&number| number > 0);

        let own_time = i128::from(record.time.seconds()) * 1_000_000_000 + i128::from(record.time.nanos());
        let time = sources.find(("timestamp", Some(&self.time), None), unsigned).or(own_time.try_into().ok());
        if let Some(nanos @ 1..) = time {
            writer.field(log_record::TIME, Wire::Fixed64(nanos));
        }
        let places = ("severity_number", Some(&self.severity_number), Some(&self.severity_number_field));
        if let Some(severity) = sources.find(places, |value| small(value).filter(|&severity| severity <= 24)) {
            writer.field(log_record::SEVERITY_NUMBER, Wire::Varint(severity.into()));
        }
        let places = ("severity_text", Some(&self.severity_text), Some(&self.severity_text_field));
        if let Some(severity @ [_, ..]) = sources.find(places, text) {
            writer.string(log_record::SEVERITY_TEXT, severity);
        }
        self.body_and_attributes(writer, sources, otlp.is_some());
        if let Some(count) = sources.find(("dropped_attributes_count", None, None), small) {
            writer.field(log_record::DROPPED, Wire::Varint(count.into()));
        }
        if let Some(flags) = sources.find(("trace_flags", Some(&self.flags), None), small) {
            writer.field(log_record::FLAGS, Wire::Fixed32(flags));
        }
        let places = ("trace_id", Some(&self.trace_id), Some(&self.trace_id_field));
        if let Some(id) = sources.find(places, |value| id::<16>(store, value)) {
            writer.field(log_record::TRACE_ID, Wire::Bytes(&id));
        }
        let places = ("span_id", Some(&self.span_id), Some(&self.span_id_field));
        if let Some(id) = sources.find(places, |value| id::<8>(store, value)) {
            writer.field(log_record::SPAN_ID, Wire::Bytes(&id));
        }
        if let Some(nanos @ 1..) = sources.find(("observed_timestamp", Some(&self.observed_time), None), unsigned) {
            writer.field(log_record::OBSERVED_TIME, Wire::Fixed64(nanos));
        }
        if let Some(name @ [_, ..]) = sources.find(("event_name", None, None), text) {
            writer.string(log_record::EVENT_NAME, name);
        }
    }

    fn body_and_attributes(&self, writer: &mut Writer<'_>, sources: Sources<'_>, came_as_otlp: bool) {
        let Sources { store, record, otlp } = sources;
        // Nothing of a log that passes through may be left out, unless the config picks its body.
        let stays_whole = came_as_otlp && self.body_keys.is_empty();
        let keeps_maps = stays_whole && !self.rest_as_attributes;
        let was_map = keeps_maps && store.get(otlp, BODY_IS_MAP.as_bytes()).is_some();
        let picked = self.pick_body(store, record.body, keeps_maps).filter(|_| !was_map);
        match picked.map_or(Value::Map(record.body), |(_, _, body)| body) {
            Value::Null => {}
            Value::Map(_) if came_as_otlp && record.body.is_empty() => {}
            body => values::write(writer, log_record::BODY, store, body),
        }
        for entry in store.fields(record.metadata) {
            if store.text(entry.key) != self.metadata_key.as_bytes() {
                values::write_entry(writer, log_record::ATTRIBUTES, store, entry);
            }
        }
        if let Some((index, steps, _)) = picked.filter(|_| self.rest_as_attributes || stays_whole) {
            write_others(writer, log_record::ATTRIBUTES, store, (Value::Map(record.body), index), steps);
        }
        let attributes = sources.find(("attributes", Some(&self.attributes), None), Value::as_map);
        for entry in store.fields(attributes.unwrap_or_default()) {
            values::write_entry(writer, log_record::ATTRIBUTES, store, entry);
        }
    }

    /// The key of a field that is not sent, in whole or in part.
    pub fn dropped_field<'a>(&self, store: &'a Store, record: &Record) -> Option<&'a [u8]> {
        let came_as_otlp = || store.get(record.metadata, self.metadata_key.as_bytes()).is_some();
        if self.rest_as_attributes || self.body_keys.is_empty() && came_as_otlp() {
            return None;
        }
        let (body, steps, _) = self.pick_body(store, record.body, false)?;
        let used = [&self.severity_number_field, &self.severity_text_field, &self.trace_id_field, &self.span_id_field];
        let keys = store.fields(record.body).iter().map(|field| store.text(field.key)).enumerate();
        let mut others = keys.filter(|(index, _)| *index != body || !steps.is_empty()).map(|(_, key)| key);
        others.find(|key| used.iter().all(|used| used.key().as_bytes() != *key))
    }

    /// The position of the field that holds the body, the steps from there to the body, and the body.
    fn pick_body(&self, store: &Store, fields: Fields, keeps_maps: bool) -> Option<(usize, &[Step], Value)> {
        if self.body_keys.is_empty() {
            // The input puts a plain body in `log`, so a `message` is part of a body that was a map.
            let message = || store.position(fields, b"message").filter(|_| !keeps_maps);
            let index = store.position(fields, b"log").or_else(message)?;
            return Some((index, &[], store.fields(fields)[index].value));
        }
        self.body_keys
            .iter()
            .find_map(|key| Some((store.position(fields, key.key().as_bytes())?, key.steps(), key.get(store, fields)?)))
    }
}

/// Writes the entries or items of `parent` but for the value that `steps` lead to from the one at `index`.
fn write_others(writer: &mut Writer<'_>, number: u32, store: &Store, (parent, index): (Value, usize), steps: &[Step]) {
    let (Value::Map(fields) | Value::Array(fields)) = parent else { return };
    let is_map = parent.as_map().is_some();
    for (at, field) in store.fields(fields).iter().enumerate() {
        if at != index && is_map {
            values::write_entry(writer, number, store, field);
        } else if at != index {
            values::write(writer, number, store, field.value);
        } else if let Some((_, inner)) = steps.first().and_then(|step| step.find(store, field.value)) {
            let (kind, list) = if field.value.as_map().is_some() {
                (any_value::MAP, map::VALUES)
            } else {
                (any_value::ARRAY, array::VALUES)
            };
            let value = |writer: &mut Writer<'_>| {
                writer.message(kind, |writer| write_others(writer, list, store, (field.value, inner), &steps[1..]));
            };
            writer.message(number, |writer| {
                if is_map {
                    writer.string(key_value::KEY, store.text(field.key));
                    writer.message(key_value::VALUE, value);
                } else {
                    value(writer);
                }
            });
        }
    }
}

fn id<const N: usize>(store: &Store, value: Value) -> Option<[u8; N]> {
    match value {
        Value::Bin(bytes) => store.text(bytes).try_into().ok(),
        other => id_from_hex(store.str(other)?, &mut [0; N])?.try_into().ok(),
    }
}
