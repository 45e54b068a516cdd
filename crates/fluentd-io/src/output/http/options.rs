use std::path::PathBuf;

use skidway_aws_auth::{Region, Role, Route, Signer, Source};
use skidway_fluentd_base::{
    Array, BUFFER, Bool, Buffer, ChunkKeys, Destination, Ending, FORMAT, Format, Hash, Nested, OutputPlugin,
    Placeholders, Seconds,
};
use skidway_http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, HeaderValue, USER_AGENT};
use skidway_http::headers::{self, Name};
use skidway_http::{HeaderMap, Method};
use skidway_net::{ClientTls, NetSpec, Protocol, Proxy, TlsVersion, basic_credentials, unless_zero};
use skidway_options::{OptionValue, Options, Reported, Secret, choice, options};
use skidway_plugin::{Build, Log};

use super::endpoint::Endpoint;
use super::{Http, Spec};
use crate::output::forward::Compress;
use crate::tls::{self, Version};

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "http",
    help: "Sends each chunk in a request, by default as lines of JSON.",
    options: &[HttpOptions::TABLE, TlsOptions::TABLE, FORMAT, BUFFER],
    build,
};

choice! {
    enum Verb { Post = "post", Put = "put" }
}

choice! {
    enum Verify { Peer = "peer", None = "none" }
}

choice! {
    enum Scheme { Basic = "basic", Aws = "aws_sigv4" }
}

options! {
    struct HttpOptions {
        /// The URL. It may have placeholders, whose values are percent-encoded.
        "endpoint" => endpoint: Secret,
        /// The method.
        "http_method" => verb: Verb = "post",
        /// A proxy's URL. Without it, that in `HTTP_PROXY`, unless `NO_PROXY` names the host.
        "proxy" => proxy: Option<Secret>,
        /// The content type, in place of the one that goes with the format.
        "content_type" => content_type: Option<String>,
        /// Whether the records, as JSON, make one array.
        "json_array" => is_array: Bool = "false",
        /// More headers.
        "headers" => headers: Hash<Secret> = "",
        /// More headers, with placeholders in their values.
        "headers_from_placeholders" => templates: Hash<Secret> = "",
        /// How bodies are compressed.
        "compress" => compress: Compress = "text",
        /// How long connecting may take.
        "open_timeout" => connect_timeout: Seconds = "60",
        /// How long a request may go without a byte moving.
        "read_timeout" => io_timeout: Seconds = "60",
        /// Whether a connection is kept for the next request.
        "reuse_connections" => keepalive: Bool = "false",
        /// Statuses to retry, besides 401, 403, 404, 408, 429 and 5xx, which always are.
        "retryable_response_codes" => retried: Array<u16> = "",
        /// Whether records that another status refuses go to `<secondary>` or the dead letters. Otherwise they are
        /// dropped, with an error in the log.
        "error_response_as_unrecoverable" => keeps_refused: Bool = "true",
        /// The credentials.
        "<auth>" => auth: Option<Nested<Auth>>,
    }
    no_effect: ["ssl_timeout"],
}

options! {
    struct Auth {
        /// `aws_sigv4` signs requests, with credentials from the standard chain.
        "method" => scheme: Scheme = "basic",
        /// The user.
        "username" => user: String = "",
        /// The password.
        "password" => password: Secret = "",
        /// The service's name in signatures, such as `osis`.
        "aws_service" => service: Option<String>,
        /// The service's region.
        "aws_region" => region: Option<String>,
        /// A role to assume with the credentials that are found.
        "aws_role_arn" => role_arn: Option<String>,
    }
}

options! {
    struct TlsOptions {
        /// Whether the server's certificate is checked.
        "tls_verify_mode" => verify: Verify = "peer",
        /// A PEM file of the authorities to trust instead of the system's.
        "tls_ca_cert_path" => authorities: Option<PathBuf>,
        /// A PEM file with the certificate to show, then any intermediates.
        "tls_client_cert_path" => certificate: Option<PathBuf>,
        /// A PEM file with that certificate's private key.
        "tls_private_key_path" => key: Option<PathBuf>,
        /// The password of an encrypted PKCS #8 key.
        "tls_private_key_passphrase" => password: Option<Secret>,
        /// The oldest version to accept. Versions before TLS 1.2 are never used.
        "tls_version" => version: Version = "TLSv1_2",
        /// An OpenSSL cipher list that narrows the suites of TLS 1.2.
        "tls_ciphers" => ciphers: Option<String>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (tls, format, buffer) =
        (build.options::<TlsOptions>(), Format::read(build, "@type json"), Buffer::read(build, ""));
    let (options, tls, mut format, mut buffer) = (build.options::<HttpOptions>()?, tls?, format?, buffer?);
    if options.is_array.0 {
        if format.name() != "json" {
            return Err(build.error_at("json_array", "`json_array` needs the json format"));
        }
        format.ending = Ending::Comma;
    }
    let endpoint = Endpoint::new(options.endpoint.expose(), &buffer.keys);
    let endpoint = endpoint.map_err(|why| build.error_at("endpoint", format!("bad `endpoint`: {why}")))?;
    let usual = NetSpec::default();
    let spec = Spec {
        tls: endpoint.is_secure.then(|| tls.lower(build)).transpose()?,
        endpoint,
        net: NetSpec {
            connect_timeout: unless_zero(options.connect_timeout.0).unwrap_or(usual.connect_timeout),
            io_timeout: unless_zero(options.io_timeout.0).unwrap_or(usual.io_timeout),
            keepalive: options.keepalive.0,
            ..usual
        },
        proxy: options.proxy().map_err(|why| build.error_at("proxy", format!("bad proxy: {why}")))?,
        signer: options.signer(&build.instance.log).map_err(|why| build.error_at("<auth>", why))?,
        method: if options.verb == Verb::Put { Method::PUT } else { Method::POST },
        headers: options.fixed_headers(build, &format)?,
        templates: options.templates(&buffer.keys).map_err(|why| build.error_at("headers_from_placeholders", why))?,
        keys: buffer.keys.clone(),
        compresses: options.compress == Compress::Gzip,
        retried: options.retried.0,
        keeps_refused: options.keeps_refused.0,
        dropped: Default::default(),
        ids: Default::default(),
        log: build.instance.log.clone(),
    };
    format.take_over(build, &mut buffer);
    Ok(Destination::output(Box::new(Http::new(spec, format)), buffer, None))
}

impl HttpOptions {
    fn proxy(&self) -> Result<Option<Proxy>, String> {
        match self.proxy.as_ref().map(Secret::expose) {
            Some("") => Ok(None),
            Some(url) => Proxy::parse(url, "", ClientTls::default()).map(Some),
            None => Proxy::from_environment(ClientTls::default()),
        }
    }

    fn signer(&self, log: &Log) -> Result<Option<Signer>, String> {
        let Some(auth) = self.auth.as_ref().filter(|auth| auth.scheme == Scheme::Aws) else { return Ok(None) };
        let (service, region) = auth
            .service
            .as_ref()
            .zip(auth.region.as_ref())
            .ok_or("`aws_sigv4` needs `aws_service` and `aws_region`")?;
        let role = auth.role_arn.as_ref().map(|arn| Role { session_name: Some("fluentd".into()), ..Role::new(arn) });
        let source = Source::standard(None, None, role);
        Ok(Some(Signer::new(service, Region::parse(region)?, source, Route::from_environment()?).logging_to(log)))
    }

    fn fixed_headers(&self, build: &mut Build<'_>, format: &Format) -> Result<HeaderMap, Reported> {
        let mut all = HeaderMap::from_iter([(USER_AGENT, HeaderValue::from_static("Skidway"))]);
        for (name, value) in &self.headers.0 {
            let Name(name) = Name::parse(name).map_err(|why| build.error_at("headers", why))?;
            if !headers::is_framing(&name) {
                all.insert(name, headers::secret(value.expose()));
            }
        }
        let content_type = match (self.content_type.as_deref(), format.name()) {
            (Some(written), _) => written,
            (_, "json") if self.is_array.0 => "application/json",
            (_, "json") => "application/x-ndjson",
            (_, "csv") => "text/csv",
            (_, "tsv" | "ltsv") => "text/tab-separated-values",
            (_, "msgpack") => "application/x-msgpack",
            (_, "out_file" | "single_value" | "stdout" | "hash") => "text/plain",
            _ => return Err(build.error_at("<format>", "this format needs a `content_type`")),
        };
        all.insert(CONTENT_TYPE, headers::value(content_type.as_bytes()));
        if self.compress == Compress::Gzip {
            all.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        if let Some(auth) = self.auth.as_ref().filter(|auth| auth.scheme == Scheme::Basic) {
            all.insert(AUTHORIZATION, headers::secret(&basic_credentials(&auth.user, auth.password.expose())));
        }
        Ok(all)
    }

    fn templates(&self, keys: &ChunkKeys) -> Result<Vec<(HeaderName, Placeholders)>, String> {
        let read =
            |(name, value): &(String, Secret)| Ok((Name::parse(name)?.0, Placeholders::new(value.expose(), keys)?));
        let mut all = self.templates.0.iter().map(read).collect::<Result<Vec<_>, String>>()?;
        all.retain(|(name, _)| !headers::is_framing(name) && name != CONTENT_TYPE);
        Ok(all)
    }
}

impl TlsOptions {
    fn lower(self, build: &mut Build<'_>) -> Result<ClientTls, Reported> {
        let (newest, ciphers) = (("tls_version", TlsVersion::V1_3), ("tls_ciphers", self.ciphers.as_deref()));
        Ok(ClientTls {
            authorities: (self.verify == Verify::Peer).then(|| tls::authorities(build, self.authorities.as_slice())),
            checks_name: self.verify == Verify::Peer,
            server_name: None,
            identity: self.certificate.map(|path| tls::identity(build, &path, self.key.as_deref(), self.password)),
            protocol: Protocol::lower(build, self.version.into(), newest, ciphers)?,
        })
    }
}
