use std::path::PathBuf;

use skidway_fluentd_base::leftovers::{self, Content};
use skidway_fluentd_base::{
    ARGUMENT, Array, BUFFER, Bool, Buffer, Destination, Hash, OutputPlugin, Placeholders, Raw, RecordKey,
};
use skidway_net::{Protocol, TlsVersion};
use skidway_options::{Filled, OptionValue, Options, Reported, Secret, choice, options};
use skidway_plugin::Build;
use skidway_push::fluentd::{Route, Tls, set_headers};
use skidway_push::{Draft, Endpoint, Omission, Push};
use skidway_record::Value;
use skidway_record::json::Writer;
use skidway_select::{Accessor, Step};

use crate::labels::{Labels, Name, Source};
use crate::line::{Line, LineFormat, SingleKey, fluentd_value};
use crate::service::{Loki, Spec};
use crate::tenant::Tenants;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "loki",
    help: "Pushes records to Grafana Loki.",
    options: &[LokiOptions::TABLE, ConnectionOptions::TABLE, BUFFER],
    build,
};

choice! {
    enum Compress { Gzip = "gzip" }
}

choice! {
    enum Version { Older = "tls1" | "tls1_1" | "tls1_2", V1_3 = "tls1_3" }
}

options! {
    struct LokiOptions {
        /// Labels from fields: each line is a name, then a key or record accessor if that isn't the name. A field
        /// that makes a label leaves the line; only strings do.
        "<label>" => labels: Vec<Raw>,
        /// Labels for every record. They win over those from fields.
        "extra_labels" => extra_labels: Hash = "",
        /// Whether the pod's labels, under `kubernetes`, are labels too.
        "extract_kubernetes_labels" => has_pod_labels: Bool = "false",
        /// Whether each of several flush threads has streams of its own, by the label `fluentd_thread`.
        "include_thread_label" => has_thread_label: Bool = "true",
        /// Fields to leave out of the line.
        "remove_keys" => remove_keys: Array<RecordKey> = "",
        /// The format of the line.
        "line_format" => format: LineFormat = "key_value",
        /// Whether a record with one field left is sent as that value.
        "drop_single_key" => drops_single_key: Bool = "false",
        /// The tenant, sent as `X-Scope-OrgID`. It may have placeholders.
        "tenant" => tenant: String = "",
        /// A file with a token to send if there is no user. It is read for each chunk.
        "bearer_token_file" => token_file: Option<PathBuf>,
    }
}

options! {
    struct ConnectionOptions {
        /// Loki's URL, without `/loki/api/v1/push`.
        "url" => url: Secret = "https://logs-prod-us-central1.grafana.net",
        /// The user for basic authentication.
        "username" => user: Option<String>,
        /// That user's password.
        "password" => password: Secret = "",
        /// More headers.
        "custom_headers" => headers: Hash<Secret> = "",
        /// How to compress each request.
        "compress" => compress: Option<Compress>,
        /// A PEM file of the authorities to trust instead of the system's.
        "ca_cert" => authorities: Filled<PathBuf> = "",
        /// A PEM file with the certificate to show, then any intermediates.
        "cert" => certificate: Filled<PathBuf> = "",
        /// A PEM file with that certificate's private key.
        "key" => key: Filled<PathBuf> = "",
        /// Whether any certificate is accepted.
        "insecure_tls" => is_insecure: Bool = "false",
        /// The oldest version to accept. Versions before TLS 1.2 are never used.
        "min_version" => version: Version = "TLS1_2",
        /// An OpenSSL cipher list that narrows the suites of TLS 1.2.
        "ciphers" => ciphers: Option<String>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (options, connection) = (build.options::<LokiOptions>(), build.options::<ConnectionOptions>());
    let (buffer, options, connection) = (Buffer::read(build, "")?, options?, connection?);
    let endpoint = connection.lower(build)?;
    let mut loki = Loki::new(options.lower(build, &buffer)?);
    loki.read_token()
        .map_err(|why| build.error_at("bearer_token_file", format!("bad `bearer_token_file`: {why:#}")))?;
    leftovers::register(build, &buffer, Content::Events);
    Ok(Destination::output(Push::output(build, loki, endpoint), buffer, None))
}

impl ConnectionOptions {
    fn lower(self, build: &mut Build<'_>) -> Result<Endpoint, Reported> {
        let oldest = if self.version == Version::V1_3 { TlsVersion::V1_3 } else { TlsVersion::V1_2 };
        let tls = Tls {
            is_insecure: self.is_insecure.0,
            authority_file: self.authorities.0,
            authority_folder: None,
            certificate: self.certificate.0,
            key: self.key.0,
            protocol: Protocol::lower(
                build,
                oldest,
                ("min_version", TlsVersion::V1_3),
                ("ciphers", self.ciphers.as_deref()),
            )?,
        };
        let url = format!("{}/loki/api/v1/push", self.url.expose().trim_end_matches('/'));
        let route = Route { url, tls, compresses: self.compress.is_some(), ..Route::default() };
        let mut endpoint = route.endpoint(build, "url")?;
        set_headers(build, &mut endpoint, &self.headers)?;
        if let Some(user) = &self.user {
            endpoint.log_in(user, self.password.expose());
        }
        Ok(endpoint)
    }
}

impl LokiOptions {
    fn lower(self, build: &mut Build<'_>, buffer: &Buffer) -> Result<Spec, Reported> {
        let (mut sources, mut omissions) =
            (Vec::new(), Vec::from_iter(self.remove_keys.0.into_iter().map(Omission::always)));
        for entry in self.labels.iter().flat_map(|Raw(section)| &section.entries).filter(|entry| entry.key != ARGUMENT)
        {
            let path = entry.value.as_text().filter(|path| !path.is_empty()).unwrap_or(&entry.key);
            let key = RecordKey::parse(path).map_err(|why| build.error(&entry.place, why))?;
            // What makes no label stays in the line.
            omissions
                .push(Omission { key: key.clone(), applies: |value| matches!(value, Value::Str(_) | Value::Null) });
            sources.push(Source::Text(Name::new(&entry.key), key));
        }
        if self.has_pod_labels.0 {
            sources.push(Source::Strings(Accessor::exact("kubernetes", vec![Step::Key("labels".into())])));
        }
        sources.extend(self.extra_labels.0.into_iter().map(|(name, value)| Source::Fixed(Name::new(&name), value)));
        let text = Placeholders::new(&self.tenant, &buffer.keys).map_err(|why| build.error_at("tenant", why))?;
        Ok(Spec {
            labels: Labels::new(sources),
            metadata: None,
            line: Line {
                format: self.format,
                single_key: if self.drops_single_key.0 { SingleKey::Raw } else { SingleKey::Off },
                write_value: fluentd_value,
                omissions,
                draft: Draft::default(),
            },
            tenants: match text.is_constant() {
                true => Tenants::Field(None, self.tenant),
                false => {
                    Tenants::Placeholders { text, keys: buffer.keys.clone(), names: Vec::new(), parts: Vec::new() }
                }
            },
            writer: Writer::RUBY,
            repeats_labels: false,
            token_file: self.token_file.map(|path| build.environment.find_file(&path)),
            workers: (self.has_thread_label.0 && buffer.workers > 1).then(Default::default),
        })
    }
}
