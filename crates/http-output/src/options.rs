use std::time::Duration;

use hyper::Method;
use hyper::header::{AUTHORIZATION, CONTENT_ENCODING, HeaderValue, USER_AGENT};
use skidway_aws_auth::AwsAuthOptions;
use skidway_formats::gelf::GelfOptions;
use skidway_formats::json::{JsonOptions, Layout};
use skidway_net::compression::Compression;
use skidway_net::{
    ClientOptions, ClientTlsOptions, Connector, DestinationOptions, Proxy, basic_credentials, unless_zero,
};
use skidway_options::{Options, Reported, Secret, choice, options};
use skidway_plugin::{Build, Output, OutputPlugin};
use skidway_select::Accessor;

use super::{Http, Payload, Spec};
use skidway_http::client::ClientSpec;
use skidway_http::headers::{self, Header, Name, Target};
use skidway_http::oauth2::OAuth2Options;

/// The answer is only quoted in messages.
const MAX_RESPONSE: usize = 64 << 10;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "http",
    help: "Posts records to an HTTP endpoint, by default on port 80, as JSON, MessagePack or GELF.",
    options: &[
        DestinationOptions::TABLE,
        HttpOptions::TABLE,
        JsonOptions::TABLE,
        GelfOptions::TABLE,
        OAuth2Options::TABLE,
        AwsAuthOptions::TABLE,
        ClientTlsOptions::TABLE,
        ClientOptions::TABLE,
    ],
    build,
};

choice! {
    enum Format {
        Json = "json",
        JsonLines = "json_lines",
        JsonStream = "json_stream",
        Gelf = "gelf",
        Msgpack = "msgpack",
    }
}

choice! {
    enum Verb { Post = "post", Put = "put" }
}

options! {
    struct HttpOptions {
        /// The path and the query to send to.
        "uri" => uri: Target = "/",
        /// The method of each request.
        "http_method" => method: Verb = "POST",
        /// The body: `json` is one array, `json_lines` an object on each line, `json_stream` objects back to back,
        /// `gelf` a GELF message on each line, and `msgpack` a row of `[[time, metadata], record]`.
        "format" => format: Format = "json",
        /// How to compress the body.
        "compress" => compress: Option<Compression>,
        /// `NAME VALUE` of a header to send; may repeat.
        "header" => headers: Vec<Header>,
        /// The name of a header that carries the records' tag.
        "header_tag" => header_tag: Option<Name>,
        /// Whether a header that is set twice, or that the output sets too, is sent twice. With `off` the last counts.
        "allow_duplicated_headers" => allows_duplicates: bool = "on",
        /// The user for basic authentication.
        "http_user" => user: Option<String>,
        /// That user's password.
        "http_passwd" => password: Option<Secret>,
        /// The field whose text is the body of a request of the record's own. It needs `headers_key`. A record that
        /// lacks either becomes a dead letter.
        "body_key" => body_key: Option<Accessor>,
        /// The field with a map of that request's headers. Those that would change its host or framing are left out.
        "headers_key" => headers_key: Option<Accessor>,
        /// An HTTP proxy for this output, as `http://[user:password@]host:port`, in place of `HTTP_PROXY`.
        "proxy" => proxy: Option<Secret>,
        /// Whether messages quote the start of the receiver's answer.
        "log_response_payload" => quotes_answers: bool = "on",
        /// How long the answer may take once the request is written; with 0, any time.
        "http.response_timeout" => response_timeout: Duration = "60s",
        /// How long the receiver may be silent; with 0, `net.io_timeout`.
        "http.read_idle_timeout" => read_idle_timeout: Duration = "0",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (options, oauth2) = (build.options::<HttpOptions>(), build.options::<OAuth2Options>());
    let (json, gelf) = (build.options::<JsonOptions>(), build.options::<GelfOptions>());
    let aws = build.options::<AwsAuthOptions>();
    let (connector, options, oauth2, json, gelf) = (Connector::read(build, 80)?, options?, oauth2?, json?, gelf?);
    let signer = aws?.lower(build, &connector, None)?;
    let client = options.client(build, connector)?;
    let spec = Spec {
        grant: oauth2.lower(build, &client)?,
        signer,
        client,
        payload: options.payload(build, &json, &gelf)?,
        headers: options.fixed_headers(),
        method: if options.method == Verb::Put { Method::PUT } else { Method::POST },
        target: options.uri.0,
        compression: options.compress,
        tag_header: options.header_tag.map(|name| name.0),
        allows_duplicates: options.allows_duplicates,
        quotes_answers: options.quotes_answers,
        password: options.password,
    };
    Ok(Box::new(Http::new(spec, build.instance.log.clone())))
}

impl HttpOptions {
    fn client(&self, build: &mut Build<'_>, mut connector: Connector) -> Result<ClientSpec, Reported> {
        let silence = &mut connector.net.io_timeout;
        if build.section.get("net.io_timeout").is_none() {
            *silence = self.response_timeout.max(*silence);
        }
        *silence = unless_zero(self.read_idle_timeout).unwrap_or(*silence);
        let proxy = self.proxy.as_ref().map(|url| {
            let tls = build.options::<ClientTlsOptions>()?.lower_for_proxy(build);
            Proxy::parse(url.expose(), "", tls).map_err(|why| build.error_at("proxy", format!("bad `proxy`: {why}")))
        });
        let response_timeout = unless_zero(self.response_timeout);
        Ok(ClientSpec { connector, proxy: proxy.transpose()?, response_timeout, max_response: MAX_RESPONSE })
    }

    fn payload(&self, build: &mut Build<'_>, json: &JsonOptions, gelf: &GelfOptions) -> Result<Payload, Reported> {
        let escape_unicode = build.environment.escape_unicode;
        let json = |layout, kind| Payload::Json(json.encoder(layout, escape_unicode), HeaderValue::from_static(kind));
        Ok(match (self.body_key.clone(), self.headers_key.clone(), self.format) {
            (Some(body), Some(headers), _) => Payload::PerRecord { body, headers },
            (Some(_), None, _) => return Err(build.error_at("body_key", "`body_key` needs `headers_key`")),
            (None, Some(_), _) => return Err(build.error_at("headers_key", "`headers_key` needs `body_key`")),
            (.., Format::Json) => json(Layout::Array, "application/json"),
            (.., Format::JsonStream) => json(Layout::Stream, "application/json"),
            (.., Format::JsonLines) => json(Layout::Lines, "application/x-ndjson"),
            (.., Format::Gelf) => Payload::Gelf(gelf.encoder()),
            (.., Format::Msgpack) => Payload::Msgpack,
        })
    }

    fn fixed_headers(&self) -> Vec<Header> {
        let password = self.password.as_ref().map_or("", Secret::expose);
        let own = [
            self.compress.map(|compression| (CONTENT_ENCODING, HeaderValue::from_static(compression.name()))),
            self.user.as_ref().map(|user| (AUTHORIZATION, headers::secret(&basic_credentials(user, password)))),
            // Receivers' rules and dashboards know the sender by this name.
            Some((USER_AGENT, HeaderValue::from_static("Fluent-Bit"))),
        ];
        let own = own.into_iter().flatten().map(|(name, value)| Header { name, value });
        own.chain(self.headers.iter().filter(|header| !headers::is_framing(&header.name)).cloned()).collect()
    }
}
