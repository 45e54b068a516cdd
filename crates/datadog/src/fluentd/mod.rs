//! The options of Fluentd's `datadog`.

mod logs;
mod tcp;

use skidway_fluentd_base::leftovers::{self, Content};
use skidway_fluentd_base::{BUFFER, Bool, Buffer, Destination, Hash, OutputPlugin};
use skidway_http::headers::component;
use skidway_net::{Address, ClientTls, Connector, NetSpec, Proxy, authority};
use skidway_options::{Filled, Options, Reported, Secret, options};
use skidway_plugin::{Build, Output};
use skidway_push::Push;
use skidway_push::fluentd::{Route, Tls, set_headers};

use self::logs::{Encoder, LogOptions};
use self::tcp::Tcp;
use crate::intake::{Intake, PATH};

const USUAL_SITE: &str = "datadoghq.com";

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "datadog",
    help: "Sends records to Datadog's logs intake.",
    options: &[IntakeOptions::TABLE, LogOptions::TABLE, BUFFER],
    build,
};

options! {
    struct IntakeOptions {
        /// The API key.
        "api_key" => key: Secret,
        /// The Datadog site, such as `datadoghq.eu`.
        "site" => site: String = "datadoghq.com",
        /// The intake's name or address, if it isn't the site's.
        "host" => host: String = "",
        /// Whether to connect with TLS.
        "use_ssl" => has_tls: Bool = "true",
        /// The port with TLS.
        "ssl_port" => tls_port: u16 = "443",
        /// The port without TLS.
        "port" => port: u16 = "80",
        /// Whether any certificate is accepted.
        "no_ssl_validation" => is_insecure: Bool = "false",
        /// Whether to use HTTP. Otherwise logs are lines over TCP, which nothing acknowledges.
        "use_http" => is_http: Bool = "true",
        /// Whether those lines are JSON. Otherwise they are written as Ruby shows a hash.
        "use_json" => is_json: Bool = "true",
        /// Whether requests are compressed.
        "use_compression" => compresses: Bool = "true",
        /// Whether to use the older path, which holds the API key.
        "force_v1_routes" => is_v1: Bool = "false",
        /// A proxy's URL, in place of `HTTP_PROXY`.
        "http_proxy" => proxy: Filled<Secret> = "",
        /// More headers.
        "custom_headers" => headers: Hash<Secret> = "",
        /// How often to try again before records go to `<secondary>` or the dead letters; with -1, without end.
        "max_retries" => retries: i64 = "-1",
    }
    no_effect: ["max_backoff", "compression_level"],
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (intake, options) = (build.options::<IntakeOptions>(), build.options::<LogOptions>());
    let (mut buffer, intake, options) = (Buffer::read(build, "")?, intake?, options?);
    buffer.retries = u32::try_from(intake.retries).ok().or(buffer.retries);
    let output = if intake.is_http.0 { intake.over_http(build, options) } else { intake.over_tcp(build, options) }?;
    leftovers::register(build, &buffer, Content::Bytes);
    Ok(Destination::output(output, buffer, None))
}

impl IntakeOptions {
    fn port(&self) -> u16 {
        if self.has_tls.0 { self.tls_port } else { self.port }
    }

    fn tls(&self) -> Tls {
        Tls { is_insecure: self.is_insecure.0, ..Tls::default() }
    }

    fn over_http(self, build: &mut Build<'_>, options: LogOptions) -> Result<Box<dyn Output>, Reported> {
        if self.host.contains('/') {
            return Err(build.error_at("host", "`host` takes a name or an IP address alone, with no scheme or path"));
        }
        let host = if self.host.is_empty() { &format!("http-intake.logs.{}", self.site) } else { &self.host };
        let (scheme, key) = (if self.has_tls.0 { "https" } else { "http" }, self.key.expose().trim());
        let path = if self.is_v1.0 { &format!("/v1/input/{}", component(key)) } else { PATH };
        let proxy = self.proxy.0.as_ref().map(|url| Proxy::parse(url.expose(), "", ClientTls::default())).transpose();
        let route = Route {
            url: format!("{scheme}://{}{path}", authority(host.trim_matches(['[', ']']), self.port())),
            tls: self.tls(),
            net: NetSpec::default(),
            proxy: proxy.map_err(|why| build.error_at("http_proxy", format!("bad `http_proxy`: {why}")))?,
            compresses: self.compresses.0,
        };
        let mut endpoint = route.endpoint(build, "host")?;
        set_headers(build, &mut endpoint, &self.headers)?;
        if self.is_v1.0 {
            endpoint.hide(key);
        } else {
            endpoint.set_token("dd-api-key", "", key);
            endpoint.set("dd-evp-origin", "fluent");
        }
        let intake = Intake { logs: Encoder::new(options, true), log: build.instance.log.clone() };
        Ok(Push::output(build, intake, endpoint))
    }

    fn over_tcp(self, build: &mut Build<'_>, options: LogOptions) -> Result<Box<dyn Output>, Reported> {
        let host = match &*self.host {
            "" if self.site == USUAL_SITE => format!("intake.logs.{USUAL_SITE}"),
            "" => return Err(build.error_at("site", "with `use_http false`, this `site` needs a `host`")),
            host => host.to_owned(),
        };
        let (address, tls) =
            (Address::Tcp { host, port: self.port() }, self.has_tls.0.then(|| self.tls().lower(build)));
        let connector = Connector { address, tls, net: NetSpec::default(), proxy: None };
        Ok(Box::new(Tcp::new(connector, self.key, Encoder::new(options, self.is_json.0))))
    }
}
