//! The `prometheus` input.

use skidway_fluentd_base::{ARGUMENT, Bool, Nested, set_entry};
use skidway_fluentd_io::listen::{self, ListenOptions, Transport};
use skidway_http::StatusCode;
use skidway_http::header::{CONTENT_ENCODING, HeaderValue};
use skidway_http::server::{Handler, Refusal, Request, Response};
use skidway_http::service::Service;
use skidway_net::Emitter;
use skidway_net::compression::Compression;
use skidway_options::{Entry, Node, NodeKind, Options, Reported, Section, choice, options};
use skidway_plugin::{Build, Input, InputPlugin, Result};

use super::registry;
use crate::page::{MAX_REQUEST_BODY, response};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "prometheus",
    help: "Serves the metrics of the other `prometheus` plugins, for Prometheus to scrape.",
    options: &[ServerOptions::TABLE, ListenOptions::TABLE],
    build,
};

choice! {
    enum Encoding { Identity = "identity", Gzip = "gzip" }
}

options! {
    struct ServerOptions {
        /// The path of the metrics.
        "metrics_path" => path: String = "/metrics",
        /// The path of the metrics of all workers. Skidway is one process, so they are the same.
        "aggregated_metrics_path" => aggregated_path: String = "/aggregated_metrics",
        /// How every answer is compressed.
        "content_encoding" => encoding: Encoding = "identity",
        /// The older way to write `<transport tls>`.
        "<ssl>" => ssl: Option<Nested<SslOptions>>,
    }
    no_effect: ["ignore_error_log_interval"],
}

options! {
    struct SslOptions {
        /// Whether to use TLS.
        "enable" => is_on: Bool = "false",
        /// A PEM file with this server's certificate. Without it, one is made that signs itself.
        "certificate_path" => certificate: Option<String>,
        /// A PEM file with that certificate's private key.
        "private_key_path" => key: Option<String>,
    }
    no_effect: ["ca_path"],
    refused: ["extra_conf" => "it is for Ruby's WEBrick; use <transport tls>"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let ServerOptions { path, aggregated_path, encoding, ssl } = build.options()?;
    let mut section = build.section.clone();
    if let Some(ssl) = ssl.filter(|ssl| ssl.is_on.0) {
        section.entries.retain(|entry| entry.key != "<transport>");
        section.entries.push(as_transport(build, &ssl)?);
    }
    let (instance, environment, diagnostics) =
        (build.instance.clone(), &mut *build.environment, &mut *build.diagnostics);
    let build = &mut Build { section: &section, instance, environment, diagnostics };
    let spec = listen::read(build, 24231, &[Transport::Tcp, Transport::Tls])?.spec;
    let site = Site { paths: [path, aggregated_path], encoding };
    Ok(Box::new(Service::new(spec, MAX_REQUEST_BODY, site, build.instance.log.clone())))
}

fn as_transport(build: &mut Build<'_>, ssl: &Nested<SslOptions>) -> Result<Entry, Reported> {
    let mut transport = Section { entries: Vec::new(), ..ssl.section.clone() };
    let settings = match (&ssl.certificate, &ssl.key) {
        (Some(certificate), Some(key)) => vec![("cert_path", certificate.as_str()), ("private_key_path", key)],
        (None, None) => vec![("insecure", "true")],
        _ => return Err(build.error(&transport.place, "<ssl> needs both `certificate_path` and `private_key_path`")),
    };
    settings.into_iter().chain([(ARGUMENT, "tls")]).for_each(|(key, value)| set_entry(&mut transport, key, value));
    let Section { place, entries, .. } = transport;
    Ok(Entry { key: "<transport>".into(), value: Node { place: place.clone(), kind: NodeKind::Map(entries) }, place })
}

#[derive(Clone)]
struct Site {
    paths: [String; 2],
    encoding: Encoding,
}

impl Handler for Site {
    async fn handle(&self, request: Request, emitter: &Emitter) -> Result<Response, Refusal> {
        let asked = request.head.uri.path().trim_matches('/');
        if self.paths.iter().all(|path| path.trim_matches('/') != asked) {
            return Err(Refusal::new(StatusCode::NOT_FOUND, "there are no metrics at this path"));
        }
        let encoding = self.encoding;
        emitter.run(move |_| answer(encoding)).await
    }
}

fn answer(encoding: Encoding) -> Result<Response, Refusal> {
    let (text, mut packed) = (registry::text().into_bytes(), Vec::new());
    let (body, name) = match encoding {
        Encoding::Identity => (text, "identity"),
        Encoding::Gzip => {
            let result = Compression::Gzip.compress(&text, &mut packed);
            result.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
            (packed, "gzip")
        }
    };
    let mut response = response(body);
    response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static(name));
    Ok(response)
}
