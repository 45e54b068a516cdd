//! The options of `splunk_hec`.

mod events;

use std::path::PathBuf;

use skidway_fluentd_base::leftovers::{self, Content};
use skidway_fluentd_base::{
    ARGUMENT, Array, BUFFER, Bool, Buffer, Destination, Hash, OutputPlugin, Raw, RecordKey, Seconds, build_plugin,
    hostname, pattern, text_of, with_defaults,
};
use skidway_net::{NetSpec, Protocol, TlsVersion, authority, unless_zero};
use skidway_options::{Filled, Options, Reported, Secret, Section, choice, options};
use skidway_plugin::Build;
use skidway_push::fluentd::{Route, Tls, set_headers};
use skidway_push::{Endpoint, Omission, Push};

use self::events::{Content as EventContent, Encoder, Format, Setting, Spec};
use crate::collector::Collector;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "splunk_hec",
    help: "Sends records to Splunk's HTTP Event Collector, as events or as metrics.",
    options: &[ConnectionOptions::TABLE, EventOptions::TABLE, BUFFER],
    build,
};

choice! {
    enum Scheme { Http = "http", Https = "https" }
}

choice! {
    enum DataType { Event = "event", Metric = "metric" }
}

options! {
    struct ConnectionOptions {
        /// The collector's name or address. It or `full_url` is needed.
        "hec_host" => host: String = "",
        /// The collector's port.
        "hec_port" => port: u16 = "8088",
        /// Whether to connect with TLS.
        "protocol" => scheme: Scheme = "https",
        /// The collector's URL without `hec_endpoint`, in place of the three above.
        "full_url" => url: Secret = "",
        /// The path to send to.
        "hec_endpoint" => path: String = "services/collector",
        /// The collector's token.
        "hec_token" => token: Secret,
        /// The sender's name for Splunk's statistics.
        "app_name" => app_name: String = "hec_plugin_gem",
        /// The sender's version for Splunk's statistics.
        "app_version" => app_version: String = "",
        /// More headers.
        "custom_headers" => headers: Hash<Secret> = "",
        /// Whether requests are compressed.
        "gzip_compression" => compresses: Bool = "false",
        /// Whether events that a 400 refuses go to `<secondary>` or the dead letters. Otherwise they are tried again,
        /// and hold up the others.
        "consume_chunk_on_4xx_errors" => consumes: Bool = "true",
        /// A connection that has lain unused for this long is replaced.
        "idle_timeout" => idle_timeout: Seconds = "5",
        /// How long connecting may take.
        "open_timeout" => connect_timeout: Seconds = "60",
        /// How long a request may go without a byte moving.
        "read_timeout" => io_timeout: Seconds = "60",
        /// A PEM file of the authorities to trust instead of the system's.
        "ca_file" => authority_file: Filled<PathBuf> = "",
        /// A folder of such files.
        "ca_path" => authority_folder: Filled<PathBuf> = "",
        /// A PEM file with the certificate to show, then any intermediates.
        "client_cert" => certificate: Filled<PathBuf> = "",
        /// A PEM file with that certificate's private key.
        "client_key" => key: Filled<PathBuf> = "",
        /// Whether any certificate is accepted.
        "insecure_ssl" => is_insecure: Bool = "false",
        /// OpenSSL's names of the suites that TLS 1.2 may use.
        "ssl_ciphers" => ciphers: Option<Array>,
    }
    no_effect: ["require_ssl_min_version"],
}

options! {
    struct EventOptions {
        /// The event's host, if it isn't this machine. `${tag}` stands for the tag, as in the next three.
        "host" => host: Option<String>,
        /// The event's index.
        "index" => index: Option<String>,
        /// The event's source.
        "source" => source: Option<String>,
        /// The event's source type.
        "sourcetype" => sourcetype: Option<String>,
        /// The field with the host. In this and the other `_key` options, dots lead into maps.
        "host_key" => host_key: Option<String>,
        /// The field with the index.
        "index_key" => index_key: Option<String>,
        /// The field with the source.
        "source_key" => source_key: Option<String>,
        /// The field with the source type.
        "sourcetype_key" => sourcetype_key: Option<String>,
        /// The field with the time, in place of the record's.
        "time_key" => time_key: Option<String>,
        /// Whether the fields of the `_key` options stay in the event.
        "keep_keys" => keeps_keys: Bool = "false",
        /// Indexed fields, or a metric's dimensions: each line is a name, then a key if that isn't the name. They
        /// leave the event.
        "<fields>" => fields: Option<Raw>,
        /// The formatter of the event's text: `@type` and its options. The first whose argument matches the tag counts.
        "<format>" => formats: Vec<Raw>,
        /// Whether bytes that are not UTF-8 are replaced. Otherwise such an event becomes a dead letter.
        "coerce_to_utf8" => coerces: Bool = "true",
        /// What replaces them.
        "non_utf8_replacement_string" => replacement: String = " ",
        /// What a record is sent as.
        "data_type" => data_type: DataType = "event",
        /// Whether each field is a metric of that name, unless `metric_name_key` is set.
        "metrics_from_event" => has_many_metrics: Bool = "true",
        /// The field with the name of the record's one metric.
        "metric_name_key" => metric_name_key: Option<String>,
        /// The field with that metric's value.
        "metric_value_key" => metric_value_key: Option<String>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (connection, options) = (build.options::<ConnectionOptions>(), build.options::<EventOptions>());
    let (buffer, connection, options) = (Buffer::read(build, "")?, connection?, options?);
    let has_fixed_index = options.index.as_ref().is_some_and(|index| !index.contains(events::TAG));
    let (retries_all, endpoint) = (!connection.consumes.0, connection.lower(build)?);
    let collector = Collector { events: Encoder::new(options.lower(build)?), has_fixed_index, retries_all };
    leftovers::register(build, &buffer, Content::Bytes);
    Ok(Destination::output(Push::output(build, collector, endpoint), buffer, None))
}

impl ConnectionOptions {
    fn lower(self, build: &mut Build<'_>) -> Result<Endpoint, Reported> {
        let (key, base) = match (self.url.expose(), &*self.host) {
            ("", "") => return Err(build.error_at("hec_host", "the splunk_hec output needs `hec_host` or `full_url`")),
            ("", host) if host.contains('/') => {
                return Err(
                    build.error_at("hec_host", "`hec_host` takes a name or an IP address alone; see `full_url`")
                );
            }
            ("", host) => {
                let scheme = if self.scheme == Scheme::Http { "http" } else { "https" };
                ("hec_host", format!("{scheme}://{}", authority(host.trim_matches(['[', ']']), self.port)))
            }
            (url, _) => ("full_url", url.trim_end_matches('/').to_owned()),
        };
        let ciphers = self.ciphers.map(|ciphers| ciphers.0.join(":"));
        let (newest, usual) = (("ssl_ciphers", TlsVersion::V1_3), NetSpec::default());
        let route = Route {
            url: format!("{base}/{}", self.path.trim_start_matches('/')),
            tls: Tls {
                is_insecure: self.is_insecure.0,
                authority_file: self.authority_file.0,
                authority_folder: self.authority_folder.0,
                certificate: self.certificate.0,
                key: self.key.0,
                protocol: Protocol::lower(build, TlsVersion::V1_2, newest, ("ssl_ciphers", ciphers.as_deref()))?,
            },
            net: NetSpec {
                connect_timeout: unless_zero(self.connect_timeout.0).unwrap_or(usual.connect_timeout),
                io_timeout: unless_zero(self.io_timeout.0).unwrap_or(usual.io_timeout),
                keepalive_idle_timeout: Some(self.idle_timeout.0),
                ..usual
            },
            proxy: None,
            compresses: self.compresses.0,
        };
        let mut endpoint = route.endpoint(build, key)?;
        endpoint.set_token("authorization", "Splunk ", self.token.expose());
        endpoint.set("__splunk_app_name", &self.app_name);
        endpoint.set("__splunk_app_version", &self.app_version);
        set_headers(build, &mut endpoint, &self.headers).map(|()| endpoint)
    }
}

impl EventOptions {
    fn lower(self, build: &mut Build<'_>) -> Result<Spec, Reported> {
        let content = self.content(build)?;
        let host = self.host.or_else(|| self.host_key.is_none().then(hostname));
        let mut omissions = Vec::new();
        let mut settings = Vec::new();
        for (name, fixed, key) in [
            ("host", host, self.host_key),
            ("time", None, self.time_key),
            ("index", self.index, self.index_key),
            ("source", self.source, self.source_key),
            ("sourcetype", self.sourcetype, self.sourcetype_key),
        ] {
            let setting = match (fixed, key) {
                (Some(_), Some(_)) => {
                    return Err(build.error_at(name, format!("set `{name}` or `{name}_key`, not both")));
                }
                (Some(text), None) => Setting::Text(text),
                (None, Some(key)) => {
                    omissions.push(Omission::always(RecordKey::dotted(&key)));
                    Setting::Field(RecordKey::dotted(&key))
                }
                (None, None) => Setting::Unset,
            };
            settings.push((name, setting));
        }
        if let EventContent::Metric { name, value } = &content {
            omissions.extend([name, value].map(|key| Omission::always(key.clone())));
        }
        omissions.retain(|_| !self.keeps_keys.0);
        let fields = self.fields.map(|Raw(section)| {
            let entries = section.entries.into_iter().filter(|entry| entry.key != ARGUMENT);
            Vec::from_iter(entries.map(|entry| {
                let key = entry.value.as_text().filter(|key| !key.is_empty()).unwrap_or(&entry.key).to_owned();
                (entry.key, key)
            }))
        });
        Ok(Spec { settings, omissions, fields, content, replacement: self.coerces.0.then_some(self.replacement) })
    }

    fn content(&self, build: &mut Build<'_>) -> Result<EventContent, Reported> {
        match (self.data_type, &self.metric_name_key, &self.metric_value_key) {
            (DataType::Event, ..) => {
                let usual = Raw(Section { entries: Vec::new(), ..build.section.clone() });
                let sections = if self.formats.is_empty() { std::slice::from_ref(&usual) } else { &self.formats };
                sections
                    .iter()
                    .map(|Raw(section)| format(build, section))
                    .collect::<Result<_, _>>()
                    .map(EventContent::Event)
            }
            (_, Some(name), Some(value)) => {
                Ok(EventContent::Metric { name: RecordKey::dotted(name), value: RecordKey::dotted(value) })
            }
            (_, None, _) if self.has_many_metrics.0 => Ok(EventContent::Metrics),
            _ => Err(build.error_at("data_type", "one metric a record needs `metric_name_key` and `metric_value_key`")),
        }
    }
}

fn format(build: &mut Build<'_>, written: &Section) -> Result<Format, Reported> {
    let takes = pattern::matcher(text_of(written, ARGUMENT).unwrap_or_default());
    let takes = takes.map_err(|why| build.error(&written.place, why))?.into();
    let section = with_defaults(written.clone(), "@type json\nadd_newline false");
    Ok(Format { takes, formatter: build_plugin(build, &section, Some(written))? })
}
