//! A JSON Schema for Fluent Bit's YAML format. It refuses only what loading the config refuses or warns of.
//!
//! This file has the shape of a config, `keys` its maps, and `values` what a key may hold.

mod keys;
mod values;

use serde_json::{Value, json};
use skidway_fluent_bit::{Kind, ROUTE_OPTIONS, Registry, SERVICE_OPTIONS, common_tables};
use skidway_multiline::MultilineParsers;
use skidway_parsers::Parsers;
use skidway_select::Condition;

use self::keys::{Keys, has, key_pattern};
use self::values::{DEFERRED, any_case};

pub fn schema(registry: &Registry) -> Value {
    let pipeline = Keys::default()
        .with("inputs", list_of(reference("input")))
        .with("filters", list_of(reference("filter")))
        .with("outputs", list_of(reference("output")));
    let rules = list_of(Keys::of(&[MultilineParsers::RULE_OPTIONS]).into());
    let mut schema: Value = Keys::default()
        .with("env", json!({ "type": ["object", "array", "null"] }))
        .with("includes", list_of(json!({ "type": ["string", "null"] })))
        .with("plugins", list_of(json!({ "type": ["string", "null"] })))
        .with("service", Keys::of(&[SERVICE_OPTIONS]).into())
        .with("parsers", list_of(Keys::of(&[Parsers::OPTIONS]).into()))
        .with("multiline_parsers", list_of(Keys::of(&[MultilineParsers::OPTIONS]).refine("rules", rules).into()))
        .with("stream_processor", list_of(json!({ "type": ["object", "null"] })))
        .with("upstream_servers", list_of(json!({ "type": ["object", "null"] })))
        .with("customs", json!({ "type": ["array", "null"], "maxItems": 0 }))
        .with("extensions", json!({}))
        .with("pipeline", pipeline.into())
        .into();

    // An input or an output of any name may come from a library.
    let named = |kind| list_of(json!({ "properties": { "name": known_name(kind, registry) } }));
    let service_has_libraries = json!({ "required": ["service"], "properties": { "service": has(&["plugins_file"]) } });
    schema["if"] = json!({ "anyOf": [has(&["plugins"]), service_has_libraries] });
    let stages = json!({ "inputs": named(Kind::Input), "outputs": named(Kind::Output) });
    schema["else"] = json!({ "properties": { "pipeline": { "properties": stages } } });

    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A Skidway config, in Fluent Bit's YAML format".into();
    schema["definitions"] = definitions(registry);
    schema
}

fn definitions(registry: &Registry) -> Value {
    let signals = |logs: Value| {
        let others = ["metrics", "traces", "profiles"].into_iter();
        others.fold(Keys::default().with("logs", list_of(logs)), |keys, signal| keys.with(signal, json!({})))
    };
    let [condition, rule] = Condition::TABLES;
    let route = Keys::of(&[ROUTE_OPTIONS]).refine("condition", reference("condition"));
    let mut definitions = json!({
        "processors": Value::from(signals(reference("processor"))),
        // A key may also name several kinds of data, as in `logs|metrics`.
        "routes": { "type": ["object", "null"], "properties": { "logs": list_of(route.into()) } },
        "condition": Value::from(Keys::of(&[condition]).refine("rules", list_of(Keys::of(&[rule]).into()))),
    });
    for kind in Kind::ALL {
        definitions[kind.name()] = plugin(kind, registry);
    }
    definitions
}

/// A section whose `name` chooses its other keys.
fn plugin(kind: Kind, registry: &Registry) -> Value {
    let mut rules = Vec::new();
    for plugin in registry.usable_as(kind) {
        let tables = [plugin.options, &common_tables(kind, plugin.options)].concat();
        let keys = Keys::of(&tables).with("name", json!({ "description": plugin.help }));
        let keys = match kind {
            Kind::Input => keys.refine("processors", reference("processors")).refine("routes", reference("routes")),
            Kind::Filter => keys.requiring(&["match", "match_regex"]),
            Kind::Processor => keys.refine("condition", reference("condition")),
            Kind::Output => keys.refine("processors", reference("processors")),
        };
        let name = json!({ "type": "string", "pattern": name_pattern([plugin.name]) });
        let is_it = json!({ "patternProperties": { key_pattern(["name"]): name } });
        rules.push(json!({ "if": is_it, "then": Value::from(keys) }));
    }
    let mut section = json!({ "type": ["object", "null"], "if": has(&["name"]) });
    (section["then"], section["else"]) = (json!({ "allOf": rules }), json!({ "required": ["name"] }));
    if matches!(kind, Kind::Filter | Kind::Processor) {
        section["properties"]["name"] = known_name(kind, registry);
    }
    section
}

fn known_name(kind: Kind, registry: &Registry) -> Value {
    let names: Vec<_> = registry.usable_as(kind).map(|plugin| plugin.name).collect();
    let pattern = format!("{}|{DEFERRED}", name_pattern(names.iter().copied()));
    json!({ "anyOf": [{ "enum": names }, { "type": "string", "pattern": pattern }] })
}

/// A plugin may be named by an address, as in `tcp://host:5170`.
fn name_pattern<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    format!("^({})(://|$)", names.into_iter().map(any_case).collect::<Vec<_>>().join("|"))
}

fn reference(name: &str) -> Value {
    json!({ "allOf": [{ "$ref": format!("#/definitions/{name}") }] })
}

/// A single item may stand without its list.
fn list_of(item: Value) -> Value {
    json!({ "if": { "type": "array" }, "then": { "items": item }, "else": item })
}
