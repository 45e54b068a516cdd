//! Where inputs listen, `<transport>`, and the senders that they know.

use std::net::{IpAddr, ToSocketAddrs};
use std::path::PathBuf;

use ipnet::IpNet;
use skidway_fluentd_base::{Bool, Nested, Seconds, Size, hostname};
use skidway_net::{Generated, ListenAddress, ListenSpec, Protocol, ServerIdentity, ServerTls};
use skidway_options::{Reported, Secret, Section, choice, options};
use skidway_plugin::Build;

use crate::tls::{self, Version};

choice! {
    pub enum Transport { Tcp = "tcp", Udp = "udp", Tls = "tls" }
}

options! {
    pub struct ListenOptions {
        /// The local address to listen on.
        "bind" => bind: String = "0.0.0.0",
        /// The port. Without it: 24224 for `forward`, 9880 for `http`, 5140 for `syslog`, 5170 for `tcp`, 5160
        /// for `udp` and 24231 for `prometheus`.
        "port" => port: Option<u16>,
        /// How many connections may wait to be accepted.
        "backlog" => backlog: Option<i32>,
        /// The protocol, as in `<transport tls>`, and its settings.
        "<transport>" => transport: Option<Nested<TransportOptions>>,
    }
    no_effect: ["blocking_timeout", "linger_timeout", "send_keepalive_packet", "resolve_hostname"],
}

options! {
    pub struct TransportOptions {
        /// The protocol.
        "@arg" => protocol: Option<Transport>,
        /// How many bytes of datagrams the kernel is asked to hold.
        "receive_buffer_size" => receive_buffer: Option<Size>,
        /// A PEM file with this server's certificate, then any intermediates.
        "cert_path" => certificate: Option<PathBuf>,
        /// A PEM file with that certificate's private key.
        "private_key_path" => key: Option<PathBuf>,
        /// The password of an encrypted PKCS #8 key.
        "private_key_passphrase" => password: Option<Secret>,
        /// Whether every sender must show a certificate from a trusted authority.
        "client_cert_auth" => checks_clients: Bool = "false",
        /// A PEM file of the authorities to trust for that, instead of the system's.
        "ca_path" => authorities: Option<PathBuf>,
        /// In place of `cert_path`: an authority's certificate, which signs one that is made at the start.
        "ca_cert_path" => issuer: Option<PathBuf>,
        /// A PEM file with that authority's private key.
        "ca_private_key_path" => issuer_key: Option<PathBuf>,
        /// Its password, if it is an encrypted PKCS #8 key.
        "ca_private_key_passphrase" => issuer_password: Option<Secret>,
        /// With neither `cert_path` nor `ca_cert_path`, whether a certificate is made that signs itself.
        "insecure" => insecure: Bool = "false",
        /// The name in a certificate that is made, in place of the machine's.
        "generate_cert_common_name" => name: Option<String>,
        /// How long a certificate that is made is valid.
        "generate_cert_expiration" => lifetime: Seconds = "3650d",
        /// The oldest version to accept, unless `min_version` is set. Versions before TLS 1.2 are never used.
        "version" => version: Version = "TLSv1_2",
        /// The oldest version to accept.
        "min_version" => min_version: Option<Version>,
        /// The newest version to accept.
        "max_version" => max_version: Version = "TLSv1_3",
        /// An OpenSSL cipher list that narrows the suites of TLS 1.2.
        "ciphers" => ciphers: Option<String>,
        /// Only `false`: Skidway's TLS has no FIPS mode.
        "ensure_fips" => needs_fips: Bool = "false",
    }
    no_effect: [
        "linger_timeout", "generate_private_key_length", "generate_cert_country", "generate_cert_state",
        "generate_cert_locality", "generate_cert_digest",
    ],
    refused: ["cert_verifier" => "Ruby code can't take part in a TLS handshake; use `client_cert_auth` and `ca_path`"],
}

pub struct Listening {
    pub spec: ListenSpec,
    pub transport: Transport,
    pub receive_buffer: usize,
}

/// The first of `transports` is the default.
pub fn read(build: &mut Build<'_>, usual_port: u16, transports: &[Transport]) -> Result<Listening, Reported> {
    let ListenOptions { bind, port, backlog, transport: options } = build.options()?;
    let host = bind.trim_matches(['[', ']']).to_owned();
    let mut spec = ListenSpec::new(ListenAddress::Ip { host, port: port.unwrap_or(usual_port) });
    spec.backlog = backlog.unwrap_or(spec.backlog);
    let transport = options.as_ref().and_then(|options| options.protocol).unwrap_or(transports[0]);
    if !transports.contains(&transport) {
        return Err(build.error_at("<transport>", format!("{} can't use this transport", build.section.name)));
    }
    let receive_buffer = options.as_ref().and_then(|options| options.receive_buffer).map_or(8 << 20, |size| size.0);
    match options {
        Some(options) if transport == Transport::Tls => spec.tls = Some(options.value.lower(build)?),
        Some(options) if options.certificate.is_some() => {
            build.warn_at("<transport>", "`cert_path` counts only in <transport tls>, so nothing is encrypted");
        }
        _ => {}
    }
    Ok(Listening { spec, transport, receive_buffer })
}

impl TransportOptions {
    fn lower(self, build: &mut Build<'_>) -> Result<ServerTls, Reported> {
        if self.needs_fips.0 {
            return Err(build.error_at("<transport>", "`ensure_fips` is not supported: there is no FIPS mode"));
        }
        let issuer =
            self.issuer.map(|path| tls::identity(build, &path, self.issuer_key.as_deref(), self.issuer_password));
        let identity = match self.certificate {
            Some(path) => ServerIdentity::Files(tls::identity(build, &path, self.key.as_deref(), self.password)),
            None if issuer.is_some() || self.insecure.0 => {
                let name = self.name.unwrap_or_else(hostname);
                ServerIdentity::Generated(Generated { name, lifetime: self.lifetime.0, issuer })
            }
            None => {
                return Err(build.error_at("<transport>", "TLS needs `cert_path`, `ca_cert_path` or `insecure true`"));
            }
        };
        let (min, max) = (self.min_version.unwrap_or(self.version).into(), self.max_version.into());
        Ok(ServerTls {
            identity,
            client_authorities: self.checks_clients.0.then(|| tls::authorities(build, self.authorities.as_slice())),
            requires_certificate: self.checks_clients.0,
            protocol: Protocol::lower(build, min, ("max_version", max), ("ciphers", self.ciphers.as_deref()))?,
            alpn: Vec::new(),
        })
    }
}

/// The addresses of a `<client>`.
pub fn client_networks(
    build: &mut Build<'_>,
    client: &Section,
    host: Option<&str>,
    network: Option<&str>,
) -> Result<Vec<IpNet>, Reported> {
    let found = match (host, network) {
        (Some(host), None) => (host, 0)
            .to_socket_addrs()
            .map(|found| found.map(|address| address.ip().into()).collect())
            .map_err(|error| format!("can't resolve `{host}`: {error}")),
        (None, Some(text)) => parse_network(text)
            .map(|network| vec![network])
            .ok_or_else(|| format!("`{text}` is not a network such as 192.0.2.0/24")),
        _ => Err("<client> needs either `host` or `network`".into()),
    };
    found.map_err(|why| build.error(&client.place, why))
}

/// An address, perhaps with a length or a mask.
fn parse_network(text: &str) -> Option<IpNet> {
    let Some((address, mask)) = text.split_once('/') else { return text.parse::<IpAddr>().ok().map(IpNet::from) };
    text.parse().ok().or_else(|| IpNet::with_netmask(address.parse().ok()?, mask.parse().ok()?).ok())
}
