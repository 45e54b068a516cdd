use skidway_plugin::{Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Field, Fields, Group, Store, Value};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "opentelemetry_envelope",
    help: "Puts records that have no OpenTelemetry resource and scope into empty ones, which `content_modifier` can \
           then fill.",
    options: &[],
    build: |_| Ok(Box::new(Envelope)),
};

struct Envelope;

impl Filter for Envelope {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let Batch { store, group, .. } = batch;
        group.get_or_insert_with(|| {
            let (schema, empty) = (store.add_str("otlp"), Value::Map(Fields::EMPTY));
            Group {
                metadata: map(store, [("schema", schema), ("resource_id", Value::Int(0)), ("scope_id", Value::Int(0))]),
                attributes: map(store, [("resource", empty), ("scope", empty)]),
            }
        });
    }

    fn makes_group(&self) -> bool {
        true
    }
}

fn map<const N: usize>(store: &mut Store, entries: [(&str, Value); N]) -> Fields {
    let fields = entries.map(|(key, value)| Field::new(store.add_text(key), value));
    store.add_fields(fields)
}
