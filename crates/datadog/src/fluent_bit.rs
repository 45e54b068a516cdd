use skidway_fluentd_base::{text_of, with_defaults};
use skidway_http::headers::{Header, Target};
use skidway_net::{ClientOptions, ClientTlsOptions, DestinationOptions, Proxy};
use skidway_options::{OptionValue, Options, Reported, Secret, Section, options};
use skidway_plugin::{Build, Output, OutputPlugin};
use skidway_push::fluent_bit::{CompressOptions, endpoint};
use skidway_push::{Draft, Endpoint, Push};
use skidway_record::json::Writer;
use skidway_record::{Batch, Record, Value};

use crate::ecs;
use crate::intake::{Intake, Logs, PATH};

/// The release of Fluent Bit whose requests these are.
const ORIGIN_VERSION: &str = "5.1.1";
const DOMAINS: [&str; 3] = [".datadoghq.com", ".datadoghq.eu", ".ddog-gov.com"];

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "datadog",
    help: "Sends records to Datadog's logs intake: by default http-intake.logs.datadoghq.com, with TLS.",
    options: &[
        DestinationOptions::TABLE,
        IntakeOptions::TABLE,
        LogOptions::TABLE,
        CompressOptions::TABLE,
        ClientTlsOptions::TABLE,
        ClientOptions::TABLE,
    ],
    build,
};

options! {
    struct IntakeOptions {
        /// The API key.
        "apikey" => key: Secret,
        /// An HTTP proxy for this output, as `http://[user:password@]host:port`, in place of `HTTP_PROXY`.
        "proxy" => proxy: Option<Secret>,
        /// `NAME VALUE` of a header to send; may repeat.
        "header" => headers: Vec<Header>,
    }
}

options! {
    #[derive(Clone)]
    struct LogOptions {
        /// The value of `service`.
        "dd_service" => service: Option<String>,
        /// The value of `ddsource`.
        "dd_source" => source: Option<String>,
        /// The value of `hostname`.
        "dd_hostname" => hostname: Option<String>,
        /// The value of `ddtags`: `name:value` pairs with commas between them.
        "dd_tags" => tags: Option<String>,
        /// The field that is sent as `message`.
        "dd_message_key" => message_key: String = "log",
        /// The key that gets the time, in milliseconds.
        "json_date_key" => time_key: String = "timestamp",
        /// Whether the record's tag is sent too.
        "include_tag_key" => has_tag: bool = "off",
        /// The key that gets it.
        "tag_key" => tag_key: String = "tagkey",
        /// With `ecs`, the container and task fields that FireLens adds become tags.
        "provider" => provider: String = "",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (intake, options) = (build.options::<IntakeOptions>(), build.options::<LogOptions>());
    let (section, instance) = (&with_destination(build.section), build.instance.clone());
    let build = &mut Build { section, instance, environment: build.environment, diagnostics: build.diagnostics };
    let (endpoint, options) = (intake?.lower(build)?, options?);
    let logs = Encoder { options, writer: build.environment.json_writer(), draft: Draft::default(), text: Vec::new() };
    Ok(Push::output(build, Intake { logs, log: build.instance.log.clone() }, endpoint))
}

/// Unless the config says otherwise, the API key doesn't cross the internet in the clear.
pub fn with_destination(written: &Section) -> Section {
    let section = with_defaults(written.clone(), "host http-intake.logs.datadoghq.com");
    let is_datadog = text_of(&section, "host").is_some_and(is_of_datadog);
    let is_usual_port = text_of(&section, "port").is_none_or(|port| port == "443");
    if is_datadog && is_usual_port { with_defaults(section, "tls on") } else { section }
}

fn is_of_datadog(host: &str) -> bool {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    host.starts_with("http-intake.logs.") || DOMAINS.iter().any(|domain| host.ends_with(domain))
}

impl IntakeOptions {
    fn lower(self, build: &mut Build<'_>) -> Result<Endpoint, Reported> {
        let tls = build.options::<ClientTlsOptions>()?;
        let proxy = self.proxy.map(|url| Proxy::parse(url.expose(), "", tls.lower_for_proxy(build))).transpose();
        let proxy = proxy.map_err(|why| build.error_at("proxy", format!("bad `proxy`: {why}")))?;
        let target = Target::parse(PATH).expect("a path");
        let mut endpoint = endpoint(build, if tls.enabled { 443 } else { 80 }, target, proxy)?;
        endpoint.set("content-type", "application/json");
        endpoint.set_token("dd-api-key", "", self.key.expose());
        endpoint.set("dd-evp-origin", "Fluent-Bit");
        endpoint.set("dd-evp-origin-version", ORIGIN_VERSION);
        self.headers.into_iter().for_each(|header| endpoint.set_custom(header.name, header.value));
        Ok(endpoint)
    }
}

#[derive(Clone)]
struct Encoder {
    options: LogOptions,
    writer: Writer,
    draft: Draft,
    text: Vec<u8>,
}

impl Logs for Encoder {
    fn encode(&mut self, batch: &Batch, record: &Record, take: &mut dyn FnMut(&[u8])) -> Result<(), String> {
        let (Encoder { options, draft, text, .. }, store) = (&mut *self, &batch.store);
        draft.clear();
        let millis = (record.time.nanos() + 500_000) / 1_000_000;
        draft.add(
            &options.time_key,
            Value::Int(record.time.seconds().saturating_mul(1000).saturating_add(millis.into())),
        );
        if options.has_tag {
            draft.add_text(&options.tag_key, &*batch.tag);
        }
        for (key, value) in
            [("ddsource", &options.source), ("service", &options.service), ("hostname", &options.hostname)]
        {
            value.iter().for_each(|value| draft.add_text(key, value));
        }
        let (tags, is_ecs, mark) = (text, options.provider == "ecs", draft.store.begin());
        tags.clear();
        draft.store.push_all(draft.map);
        for field in store.fields(record.body) {
            let key = store.text(field.key);
            if !(is_ecs && store.str(field.value).is_some_and(|value| ecs::add_tags(tags, key, value))) {
                let key = draft.store.add_text(if key == options.message_key.as_bytes() { b"message" } else { key });
                let value = draft.store.import(store, field.value);
                draft.store.push(key, value);
            }
        }
        draft.map = draft.store.finish(mark);
        if let Some(fixed) = &options.tags {
            tags.extend((!tags.is_empty()).then_some(b','));
            tags.extend_from_slice(fixed.as_bytes());
        }
        if !tags.is_empty() {
            draft.add_text("ddtags", tags);
        }
        self.text.clear();
        self.writer.map(&mut self.text, &self.draft.store, self.draft.map);
        take(&self.text);
        Ok(())
    }
}
