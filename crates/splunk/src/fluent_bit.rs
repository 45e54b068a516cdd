use skidway_http::headers::Target;
use skidway_net::{ClientOptions, ClientTlsOptions, DestinationOptions};
use skidway_options::{OptionValue, Options, Reported, Secret, Words, options};
use skidway_plugin::{Build, Output, OutputPlugin};
use skidway_push::fluent_bit::{CompressOptions, endpoint};
use skidway_push::{Draft, Items, Push};
use skidway_record::json::Writer;
use skidway_record::{Batch, Fields, Record, Store, Value};
use skidway_select::{Accessor, Scope, Template};

use crate::collector::{Collector, Events, add_indexed, is_nested, write_event};

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "splunk",
    help: "Sends records to Splunk's HTTP Event Collector, by default on port 8088.",
    options: &[
        DestinationOptions::TABLE,
        LoginOptions::TABLE,
        EventOptions::TABLE,
        CompressOptions::TABLE,
        ClientTlsOptions::TABLE,
        ClientOptions::TABLE,
    ],
    build,
};

options! {
    struct LoginOptions {
        /// The collector's token. It is needed unless there is a user.
        "splunk_token" => token: Option<Secret>,
        /// The user for basic authentication, in place of the token.
        "http_user" => user: Option<String>,
        /// That user's password.
        "http_passwd" => password: Secret = "",
        /// The value of `X-Splunk-Request-Channel`.
        "channel" => channel: Option<String>,
    }
    no_effect: ["http_buffer_size", "http_debug_bad_request"],
}

options! {
    #[derive(Clone)]
    struct EventOptions {
        /// The field, as `$key`, that is the event. A record without it is sent whole.
        "event_key" => key: Option<Template>,
        /// The event's host.
        "event_host" => host: Option<Template>,
        /// The event's source.
        "event_source" => source: Option<Template>,
        /// The event's source type.
        "event_sourcetype" => sourcetype: Option<String>,
        /// The field, as `$key`, whose value takes the place of `event_sourcetype`.
        "event_sourcetype_key" => sourcetype_key: Option<Template>,
        /// The event's index.
        "event_index" => index: Option<String>,
        /// The field, as `$key`, whose value takes the place of `event_index`.
        "event_index_key" => index_key: Option<Template>,
        /// `NAME $key` of an indexed field; may repeat.
        "event_field" => fields: Vec<IndexedField>,
        /// Whether the record is the whole of what is sent, with `event` and the other keys in it.
        "splunk_send_raw" => is_raw: bool = "off",
        /// Whether Splunk finds the time in the event, and none is sent.
        "auto_extract_timestamp" => extracts_time: bool = "off",
    }
}

#[derive(Clone)]
struct IndexedField(String, Accessor);

impl OptionValue for IndexedField {
    fn kind() -> String {
        "name and record accessor".into()
    }

    fn parse(text: &str) -> Result<IndexedField, String> {
        match Words(text.trim().to_owned()).first(1) {
            (mut name, key) if !key.is_empty() => Ok(IndexedField(name.remove(0), Accessor::parse(key)?)),
            _ => Err("it takes a name, a blank and a record accessor".into()),
        }
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (login, options) = (build.options::<LoginOptions>(), build.options::<EventOptions>());
    let (login, options) = (login?, options?);
    if options.key.as_ref().is_some_and(|key| key.is_constant() || !key.literal_prefix().is_empty()) {
        return Err(build.error_at("event_key", "`event_key` must start with `$`"));
    }
    let query = if options.extracts_time { "?auto_extract_timestamp=true" } else { "" };
    let target = Target::parse(&format!("/services/collector/event{query}")).expect("a path");
    let mut endpoint = endpoint(build, 8088, target, None)?;
    match (&login.user, &login.token) {
        (Some(user), None) => endpoint.log_in(user, login.password.expose()),
        (Some(user), _) if !login.password.expose().is_empty() => endpoint.log_in(user, login.password.expose()),
        (_, Some(token)) => endpoint.set_token("authorization", "Splunk ", token.expose()),
        (None, None) => {
            return Err(build.error_at("splunk_token", "the splunk output needs `splunk_token` or `http_user`"));
        }
    }
    login.channel.iter().for_each(|channel| endpoint.set("x-splunk-request-channel", channel));
    let has_fixed_index = options.index.is_some() && options.index_key.is_none() && !options.is_raw;
    let events = Encoder { options, writer: build.environment.json_writer(), head: Draft::default(), text: Vec::new() };
    Ok(Push::output(build, Collector { events, has_fixed_index, retries_all: false }, endpoint))
}

#[derive(Clone)]
struct Encoder {
    options: EventOptions,
    writer: Writer,
    head: Draft,
    /// The value of `event_key`.
    text: Vec<u8>,
}

impl Events for Encoder {
    fn encode(&mut self, batch: &Batch, record: &Record, events: &mut Items<()>) -> Result<(), String> {
        let scope = Scope::new(&batch.tag, &batch.store, record.body);
        self.text.clear();
        if let Some(key) = &self.options.key {
            key.render(scope, &mut self.text);
        }
        if !self.options.is_raw {
            self.fill_head(batch, record, scope);
        } else if self.text.is_empty() {
            let fields = batch.store.fields(inner(&batch.store, record.body, "fields"));
            if fields.iter().any(|field| is_nested(&batch.store, field.value)) {
                return Err("Splunk takes no nested value in `fields`".into());
            }
        }
        let write = |out: &mut Vec<u8>| match &self.text[..] {
            [] => self.writer.map(out, &batch.store, record.body),
            text => self.writer.string(out, text),
        };
        events.push((), |out| {
            if self.options.is_raw {
                write(out);
                out.push(b'\n');
            } else {
                write_event(out, self.writer, &self.head.store, self.head.map, write);
            }
        });
        Ok(())
    }
}

impl Encoder {
    fn fill_head(&mut self, batch: &Batch, record: &Record, scope: Scope<'_>) {
        let (Encoder { options, head, text, .. }, store) = (self, &batch.store);
        head.clear();
        if !options.extracts_time {
            head.add("time", Value::Float(record.time.as_f64()));
        }
        for (name, template, fixed) in [
            ("host", &options.host, &None),
            ("source", &options.source, &None),
            ("sourcetype", &options.sourcetype_key, &options.sourcetype),
            ("index", &options.index_key, &options.index),
        ] {
            if !template.as_ref().is_some_and(|template| head.add_written(name, |out| _ = template.render(scope, out)))
            {
                fixed.iter().for_each(|text| head.add_text(name, text));
            }
        }
        let group = batch
            .group
            .filter(|group| store.get(group.metadata, b"schema").and_then(|it| store.str(it)) == Some(b"otlp"));
        // Fluent Bit adds none of this to the event that `event_key` chooses.
        let group = group.filter(|_| text.is_empty());
        let resource = group.map(|group| inner(store, inner(store, group.attributes, "resource"), "attributes"));
        if let Some(host) = resource.and_then(|resource| store.get(resource, b"host.name")) {
            head.add_from("host", store, host);
        }
        if options.fields.is_empty() && resource.is_none() {
            return;
        }
        let outer = std::mem::take(&mut head.map);
        for IndexedField(name, key) in &options.fields {
            key.get(store, record.body).into_iter().for_each(|value| add_indexed(head, name, store, value));
        }
        if let Some(resource) = resource {
            add_opentelemetry(head, store, resource, inner(store, record.metadata, "otlp"));
        }
        let fields = std::mem::replace(&mut head.map, outer);
        head.add("fields", Value::Map(fields));
    }
}

/// The attributes of the resource and of the record, with its severity between them.
fn add_opentelemetry(fields: &mut Draft, store: &Store, resource: Fields, own: Fields) {
    let all = |map| store.fields(map).iter().map(|field| (store.text(field.key), field.value));
    let severity = [("otel.log.severity.number", "severity_number"), ("otel.log.severity.text", "severity_text")];
    let severity =
        severity.into_iter().filter_map(|(name, key)| Some((name.as_bytes(), store.get(own, key.as_bytes())?)));
    for (name, value) in all(resource).chain(severity).chain(all(inner(store, own, "attributes"))) {
        add_indexed(fields, name, store, value);
    }
}

fn inner(store: &Store, map: Fields, key: &str) -> Fields {
    store.get(map, key.as_bytes()).and_then(Value::as_map).unwrap_or_default()
}
