//! The hosts, and how to reach them and log in.

use std::net::Ipv6Addr;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use skidway_aws_auth::{Credentials, Endpoint, Region, Role, Route, Signer, Source};
use skidway_fluentd_base::{Bool, Hash, Nested, Seconds};
use skidway_http::headers::{self, Name};
use skidway_net::{Address, ClientTls, Connector, NetSpec, Protocol, Proxy, TlsVersion, unless_zero};
use skidway_options::{OptionValue, Reported, Secret, choice, options};
use skidway_plugin::Build;
use skidway_push::fluentd::Tls;

use super::written;
use crate::node::{NodeSpec, cloud_address};
use crate::{Product, parsed};

choice! {
    pub enum Scheme { Http = "http", Https = "https" }
}

choice! {
    pub enum Level { Off = "no_compression", On = "default_compression" | "best_speed" | "best_compression" }
}

choice! {
    pub enum Version { Older = "tlsv1" | "tlsv1_1", V1_2 = "tlsv1_2", V1_3 = "tlsv1_3" }
}

choice! {
    pub enum Service { Es = "es", Serverless = "aoss" }
}

options! {
    pub struct ConnectionOptions {
        /// The server's name or address.
        "host" => host: String = "localhost",
        /// The server's port.
        "port" => port: String = "9200",
        /// Several servers in place of `host`, with commas between them. Each is `HOST[:PORT]` or a URL, which may
        /// hold a login and a path. They take turns, and stand in for each other.
        "hosts" => hosts: Secret = "",
        /// Whether to connect with TLS.
        "scheme" => scheme: Scheme = "http",
        /// What stands before `/_bulk`, for a server behind a reverse proxy.
        "path" => path: String = "",
        /// The user for basic authentication.
        "user" => user: String = "",
        /// That user's password.
        "password" => password: Option<Secret>,
        /// More headers.
        "custom_headers" => headers: Hash<Secret> = "",
        /// Whether requests are compressed with gzip. The three levels are alike.
        "compression_level" => compression: Level = "no_compression",
        /// How long a request may go without a byte moving.
        "request_timeout" => timeout: Seconds = "60",
        /// Whether the server's certificate is checked.
        "ssl_verify" => verifies: Bool = "true",
        /// A PEM file of the authorities to trust instead of the system's.
        "ca_file" => authority_file: String = "",
        /// A PEM file with the certificate to show, then any intermediates.
        "client_cert" => certificate: String = "",
        /// A PEM file with that certificate's private key.
        "client_key" => key: String = "",
        /// The password of an encrypted PKCS #8 key.
        "client_key_pass" => key_password: Option<Secret>,
        /// The oldest version of TLS to use. None before 1.2 is ever used.
        "ssl_min_version" => oldest: Version = "TLSv1_2",
        /// The newest version of TLS to use.
        "ssl_max_version" => newest: Version = "TLSv1_3",
    }
    no_effect: [
        "ssl_version", "reload_connections", "reload_on_failure", "reload_after", "reconnect_on_error",
        "sniffer_class_name", "selector_class_name", "http_backend", "http_backend_excon_nonblock",
        "with_transporter_log", "content_type", "validate_client_version",
    ],
}

options! {
    pub struct CloudOptions {
        /// `ID:KEY` of an API key, in place of a login.
        "api_key" => api_key: Secret = "",
        /// The Cloud ID of a deployment of Elastic Cloud, in place of the hosts.
        "cloud_id" => cloud_id: String = "",
        /// `USER:PASSWORD` for that deployment.
        "cloud_auth" => login: Secret = "",
    }
}

options! {
    pub struct AwsOptions {
        /// A domain or collection of Amazon OpenSearch Service, in place of the hosts. Requests are signed.
        "<endpoint>" => endpoint: Option<Nested<EndpointOptions>>,
    }
}

options! {
    pub struct EndpointOptions {
        /// Where it is.
        "url" => url: Secret,
        /// Its region.
        "region" => region: Region,
        /// The service's name in signatures.
        "aws_service_name" => service: Service = "es",
        /// A key's id. Without it, credentials come from the standard chain.
        "access_key_id" => key_id: String = "",
        /// That key's secret.
        "secret_access_key" => secret: Secret = "",
        /// A role to assume with the credentials that are found.
        "assume_role_arn" => role: String = "",
        /// The name of that role's session.
        "assume_role_session_name" => session_name: String = "fluentd",
        /// A file with the web identity that assumes the role.
        "assume_role_web_identity_token_file" => token_file: String = "",
        /// The region of STS, if it is another.
        "sts_credentials_region" => sts_region: Option<Region>,
        /// If set, it must be what `AWS_CONTAINER_CREDENTIALS_RELATIVE_URI` holds.
        "ecs_container_credentials_relative_uri" => container_uri: String = "",
    }
    no_effect: ["refresh_credentials_interval"],
}

/// One of the hosts.
struct Host {
    address: Address,
    is_secure: bool,
    path: String,
    login: Option<(String, String)>,
}

pub fn nodes(build: &mut Build<'_>, product: Product) -> Result<Vec<NodeSpec>, Reported> {
    let options = build.options::<ConnectionOptions>()?;
    match product {
        Product::Elasticsearch => build.options::<CloudOptions>()?.nodes(build, &options),
        Product::OpenSearch => match build.options::<AwsOptions>()?.endpoint {
            Some(endpoint) => Ok(vec![endpoint.value.node(build, &options)?]),
            None => options.nodes(build),
        },
    }
}

impl ConnectionOptions {
    fn nodes(&self, build: &mut Build<'_>) -> Result<Vec<NodeSpec>, Reported> {
        let port = written(&self.port).map_or(Ok(9200), |port| parsed(build, "port", port))?;
        let (key, list) = match (written(self.hosts.expose()), written(&self.host)) {
            (Some(hosts), _) => ("hosts", hosts),
            (None, Some(host)) => ("host", host),
            (None, None) => {
                build.warn_at("host", "`host` is empty, so records go to localhost");
                ("host", "localhost")
            }
        };
        let read = |text: &str| {
            let host = Host::parse(text.trim(), self.scheme == Scheme::Https, port);
            let host = host.map_err(|why| build.error_at(key, format!("bad `{key}`: {why}")))?;
            self.node(build, host)
        };
        list.trim_end_matches([',', ' ']).split(',').map(read).collect()
    }

    fn node(&self, build: &mut Build<'_>, host: Host) -> Result<NodeSpec, Reported> {
        let proxy = Proxy::from_environment(ClientTls::default());
        let connector = Connector {
            address: host.address,
            tls: host.is_secure.then(|| self.tls(build)).transpose()?,
            net: NetSpec {
                io_timeout: unless_zero(self.timeout.0).unwrap_or(NetSpec::default().io_timeout),
                ..NetSpec::default()
            },
            proxy: proxy.map_err(|why| build.error_at("host", format!("bad HTTP_PROXY: {why}")))?,
        };
        let mut node = NodeSpec::new(connector, written(&host.path).unwrap_or(&self.path), "Skidway");
        node.compresses = self.compression == Level::On;
        match (host.login, written(&self.user), &self.password) {
            (Some((user, password)), ..) => node.log_in(&user, &password),
            (None, Some(user), Some(password)) => {
                let [user, password] = [user, password.expose()].map(|text| within_braces(text).unwrap_or(text));
                node.log_in(user, password);
            }
            (None, Some(_), None) => return Err(build.error_at("user", "`user` needs `password`")),
            (None, None, _) => {}
        }
        for (name, value) in &self.headers.0 {
            let Name(name) = parsed(build, "custom_headers", name)?;
            if !headers::is_framing(&name) {
                node.headers.insert(name, headers::secret(value.expose()));
            }
        }
        Ok(node)
    }

    fn tls(&self, build: &mut Build<'_>) -> Result<ClientTls, Reported> {
        let [oldest, newest] = [self.oldest, self.newest].map(|version| match version {
            Version::Older => TlsVersion::V1_1,
            Version::V1_2 => TlsVersion::V1_2,
            Version::V1_3 => TlsVersion::V1_3,
        });
        let [authority_file, certificate, key] =
            [&self.authority_file, &self.certificate, &self.key].map(|path| written(path).map(PathBuf::from));
        let protocol = Protocol::lower(build, oldest, ("ssl_max_version", newest), ("", None))?;
        let tls = Tls { is_insecure: !self.verifies.0, authority_file, certificate, key, protocol, ..Tls::default() };
        let mut tls = tls.lower(build);
        if let Some(identity) = &mut tls.identity {
            identity.password = self.key_password.clone().filter(|password| !password.expose().is_empty());
        }
        Ok(tls)
    }
}

impl CloudOptions {
    fn nodes(&self, build: &mut Build<'_>, options: &ConnectionOptions) -> Result<Vec<NodeSpec>, Reported> {
        let mut nodes = match written(&self.cloud_id) {
            Some(id) => {
                let address = cloud_address(id).map_err(|why| build.error_at("cloud_id", why))?;
                vec![options.node(build, Host { address, is_secure: true, path: String::new(), login: None })?]
            }
            None => options.nodes(build)?,
        };
        for node in &mut nodes {
            if let Some(key) = written(self.api_key.expose()) {
                node.use_api_key(&STANDARD.encode(key.trim()));
            } else if let Some(login) = written(self.login.expose()) {
                node.log_in_to_cloud(login).map_err(|why| build.error_at("cloud_auth", why))?;
            }
        }
        Ok(nodes)
    }
}

impl EndpointOptions {
    fn node(self, build: &mut Build<'_>, options: &ConnectionOptions) -> Result<NodeSpec, Reported> {
        const VARIABLE: &str = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
        if written(&self.container_uri).is_some_and(|uri| std::env::var(VARIABLE).as_deref() != Ok(uri)) {
            let message = format!("`ecs_container_credentials_relative_uri` is not supported: set {VARIABLE}");
            return Err(build.error_at("<endpoint>", message));
        }
        let host = Host::parse(self.url.expose(), true, 443);
        let host = host.map_err(|why| build.error_at("<endpoint>", format!("bad `url`: {why}")))?;
        let mut node = options.node(build, host)?;
        let role = written(&self.role).map(|arn| Role {
            session_name: Some(self.session_name),
            region: self.sts_region,
            ..Role::new(arn)
        });
        let source = match (written(&self.key_id).zip(written(self.secret.expose())), role, written(&self.token_file)) {
            (Some((id, secret)), ..) => Source::Keys(Credentials::new(id, secret, None)),
            (None, Some(role), Some(file)) => Source::WebIdentity { role: role.into(), token_file: Some(file.into()) },
            (None, role, _) => Source::standard(None, None, role),
        };
        let route = Route::from_environment().map_err(|why| build.error_at("<endpoint>", why))?;
        let service = if self.service == Service::Serverless { "aoss" } else { "es" };
        node.signer = Some(Signer::new(service, self.region, source, route).logging_to(&build.instance.log));
        Ok(node)
    }
}

impl Host {
    /// The scheme and the port count for what is not a URL. Errors don't quote it, as it may hold a password.
    fn parse(text: &str, is_secure: bool, port: u16) -> Result<Host, String> {
        let (scheme, rest) = text.split_once("://").map_or((None, text), |(scheme, rest)| (Some(scheme), rest));
        let (login, place) = rest.rsplit_once('@').map_or((None, rest), |(login, place)| (Some(login), place));
        if place.contains("${") {
            return Err("placeholders are not supported here, as records would choose the host".into());
        }
        let place = if place.parse::<Ipv6Addr>().is_ok() { format!("[{place}]") } else { place.to_owned() };
        let usual_scheme = if is_secure { "https" } else { "http" };
        let mut endpoint = Endpoint::parse(&format!("{}://{place}", scheme.unwrap_or(usual_scheme)))?;
        endpoint.port = endpoint.port.or(scheme.is_none().then_some(port));
        let login = login.map(|login| {
            let end = login.find("}:%{").map(|brace| brace + 1).or(login.find(':')).unwrap_or(login.len());
            let decoded = |text| {
                within_braces(text).map_or_else(|| percent_decode_str(text).decode_utf8_lossy().into(), String::from)
            };
            (decoded(&login[..end]), decoded(login.get(end + 1..).unwrap_or_default()))
        });
        Ok(Host { address: endpoint.address(), is_secure: endpoint.is_secure, path: endpoint.path, login })
    }
}

/// `%{...}` holds a user or a password as it is, with signs that a URL would need escaped.
fn within_braces(text: &str) -> Option<&str> {
    text.strip_prefix("%{")?.strip_suffix('}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_a_name_an_address_or_a_url() {
        for (text, expected) in [
            ("es", "es:9200 false  None"),
            ("es:81", "es:81 false  None"),
            ("::1", "[::1]:9200 false  None"),
            ("HTTPS://ana:p%40ss@es/search/", r#"es:443 true /search Some(("ana", "p@ss"))"#),
            ("http://%{a:na}:%{p@/%40}@[::1]:81", r#"[::1]:81 false  Some(("a:na", "p@/%40"))"#),
        ] {
            let Host { address, is_secure, path, login } = Host::parse(text, false, 9200).unwrap();
            assert_eq!(format!("{address} {is_secure} {path} {login:?}"), expected);
        }
        for text in ["ftp://ana:hunter2@es", "http://ana:hunter2", "ana:hunter2@${tag}.example", ""] {
            assert!(Host::parse(text, false, 9200).is_err_and(|why| !why.contains("hunter2")), "{text}");
        }
    }
}
