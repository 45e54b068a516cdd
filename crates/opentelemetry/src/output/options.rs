use std::sync::Arc;

use skidway_aws_auth::AwsAuthOptions;
use skidway_http::HeaderMap;
use skidway_http::client::ClientSpec;
use skidway_http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, TE, USER_AGENT};
use skidway_http::headers::{self, Header, Target};
use skidway_http::http2::Version;
use skidway_http::oauth2::OAuth2Options;
use skidway_net::compression::Compression;
use skidway_net::{ClientOptions, ClientTlsOptions, Connector, DestinationOptions, Proxy, basic_credentials};
use skidway_options::{OptionValue, Options, Reported, Secret, Words, choice, options};
use skidway_plugin::{Build, Output, OutputPlugin};

use super::record::Mapping;
use super::{MAX_RESPONSE, OpenTelemetry, Spec, logs};
use crate::relay::Relay;
use crate::{PROTOBUF, grpc};

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "opentelemetry",
    help: "Sends logs, metrics and traces as OTLP over HTTP or gRPC, by default to port 80.",
    options: &[
        DestinationOptions::TABLE,
        OtlpOptions::TABLE,
        Mapping::TABLE,
        OAuth2Options::TABLE,
        AwsAuthOptions::TABLE,
        ClientTlsOptions::TABLE,
        ClientOptions::TABLE,
    ],
    build,
};

choice! {
    enum Http2 { Off = "off" | "false" | "no", On = "on" | "true" | "yes", Force = "force" }
}

/// `NAME VALUE`.
struct Label(String, String);

impl OptionValue for Label {
    fn kind() -> String {
        "name and value".into()
    }

    fn parse(text: &str) -> Result<Label, String> {
        match Words(text.trim().to_owned()).first(1) {
            (name, value) if !value.is_empty() => Ok(Label(name[0].clone(), value.into())),
            _ => Err("it takes a name, a blank and a value".into()),
        }
    }
}

options! {
    struct OtlpOptions {
        /// Whether to speak gRPC, which is always over HTTP/2.
        "grpc" => grpc: bool = "off",
        /// Whether to speak HTTP/2. Under TLS, `on` leaves the choice to the receiver and `force` doesn't.
        "http2" => http2: Http2 = "off",
        /// The path for logs.
        "logs_uri" => logs_uri: Target = "/v1/logs",
        /// The path for metrics.
        "metrics_uri" => metrics_uri: Target = "/v1/metrics",
        /// The path for traces.
        "traces_uri" => traces_uri: Target = "/v1/traces",
        /// The gRPC method for logs.
        "grpc_logs_uri" => grpc_logs_uri: Target = "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
        /// The gRPC method for metrics.
        "grpc_metrics_uri" => grpc_metrics_uri: Target =
            "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
        /// The gRPC method for traces.
        "grpc_traces_uri" => grpc_traces_uri: Target = "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        /// How to compress requests.
        "compress" => compress: Option<Compression>,
        /// `NAME VALUE` of a header to send; may repeat.
        "header" => headers: Vec<Header>,
        /// The user for basic authentication.
        "http_user" => user: Option<String>,
        /// That user's password.
        "http_passwd" => password: Option<Secret>,
        /// An HTTP proxy for this output, as `http://[user:password@]host:port`, in place of `HTTP_PROXY`.
        "proxy" => proxy: Option<Secret>,
        /// Whether messages quote the start of the receiver's answer.
        "log_response_payload" => quotes_answers: bool = "on",
        /// `NAME VALUE` of an attribute for each point of metrics that has none of that name; may repeat.
        "add_label" => labels: Vec<Label>,
        /// The most log records in a request.
        "batch_size" => batch_size: usize = "1000",
        /// The most resources in a request of logs; with 0, any number.
        "logs_max_resources" => max_resources: usize = "0",
        /// The most scopes under one resource, which is repeated for more; with 0, any number.
        "logs_max_scopes" => max_scopes: usize = "0",
    }
    no_effect: ["grpc_profiles_uri", "profiles_uri"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (options, mapping) = (build.options::<OtlpOptions>(), build.options::<Mapping>());
    let (oauth2, aws) = (build.options::<OAuth2Options>(), build.options::<AwsAuthOptions>());
    let (connector, options, mapping) = (Connector::read(build, 80)?, options?, mapping?);
    let signer = aws?.lower(build, &connector, Some("logs"))?;
    let proxy = options.proxy.as_ref().map(|url| {
        let tls = build.options::<ClientTlsOptions>()?.lower_for_proxy(build);
        Proxy::parse(url.expose(), "", tls).map_err(|why| build.error_at("proxy", format!("bad `proxy`: {why}")))
    });
    let response_timeout = Some(connector.net.io_timeout);
    let client = ClientSpec { connector, proxy: proxy.transpose()?, response_timeout, max_response: MAX_RESPONSE };
    let limit = |most: usize| if most == 0 { usize::MAX } else { most };
    let spec = Spec {
        grant: oauth2?.lower(build, &client)?,
        client,
        signer,
        version: match (options.grpc, options.http2) {
            (true, _) | (_, Http2::Force) => Version::Two,
            (_, Http2::On) => Version::TwoIfOffered,
            (_, Http2::Off) => Version::One,
        },
        is_grpc: options.grpc,
        headers: options.fixed_headers(),
        targets: match options.grpc {
            true => [options.grpc_logs_uri, options.grpc_metrics_uri, options.grpc_traces_uri],
            false => [options.logs_uri, options.metrics_uri, options.traces_uri],
        },
        compression: options.compress,
        logs: logs::Encoder {
            mapping,
            max_resources: limit(options.max_resources),
            max_scopes: limit(options.max_scopes),
        },
        batch_size: limit(options.batch_size),
        labels: options.labels.into_iter().map(|Label(name, value)| (name, value)).collect(),
        quotes_answers: options.quotes_answers,
        password: options.password,
        stop: build.environment.stop.clone(),
        served: Arc::default(),
        knows_of_drops: Arc::new(build.section.get("logs_body_key_attributes").is_some().into()),
    };
    build.definitions::<Relay>().note_output();
    Ok(Box::new(OpenTelemetry::new(spec, build.instance.log.clone())))
}

impl OtlpOptions {
    /// Of two headers with one name, the last counts.
    fn fixed_headers(&self) -> HeaderMap {
        let (mut all, fixed) = (HeaderMap::new(), HeaderValue::from_static);
        all.insert(CONTENT_TYPE, fixed(PROTOBUF));
        // Receivers' rules and dashboards know the sender by this name.
        all.insert(USER_AGENT, fixed("Fluent-Bit"));
        if let Some(user) = &self.user {
            let password = self.password.as_ref().map_or("", Secret::expose);
            all.insert(AUTHORIZATION, headers::secret(&basic_credentials(user, password)));
        }
        for Header { name, value } in self.headers.iter().filter(|header| !headers::is_framing(&header.name)) {
            all.insert(name, value.clone());
        }
        if self.grpc {
            all.insert(CONTENT_TYPE, fixed(grpc::CONTENT_TYPE));
            all.insert(TE, fixed("trailers"));
        }
        if let Some(compression) = self.compress {
            all.insert(if self.grpc { grpc::ENCODING } else { "content-encoding" }, fixed(compression.name()));
        }
        all
    }
}
