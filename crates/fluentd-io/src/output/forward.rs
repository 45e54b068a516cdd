//! The `forward` output.

use std::path::PathBuf;

use skidway_fluentd_base::leftovers::{self, Content, formatted};
use skidway_fluentd_base::{Array, BUFFER, Bool, Buffer, Destination, Nested, OutputPlugin, Seconds};
use skidway_formats::events::Shape;
use skidway_forward::handshake::{Credentials, User};
use skidway_forward::output::{Format, ForwardOutput, Node, Spec};
use skidway_net::compression::Compression;
use skidway_net::{Address, ClientTls, Connector, NetSpec, Protocol, TlsVersion, unless_zero};
use skidway_options::{Options, Reported, Secret, choice, options};
use skidway_plugin::{Build, Chunk, Output, Result, SendError, anyhow};

use crate::tls::{self, Version};

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "forward",
    help: "Sends records to servers over the forward protocol, shared by weight. A chunk that one server fails to \
           take goes to the next at once, so no heartbeats are sent.",
    options: &[ForwardOptions::TABLE, TlsOptions::TABLE, BUFFER],
    build,
};

choice! {
    enum Transport { Tcp = "tcp", Tls = "tls" }
}

choice! {
    pub enum Compress { Text = "text", Gzip = "gzip" | "gz" }
}

choice! {
    enum Discovery { Static = "static", File = "file", Srv = "srv" }
}

options! {
    struct ForwardOptions {
        /// A receiver.
        "<server>" => servers: Vec<Nested<Server>>,
        /// More receivers.
        "<service_discovery>" => lists: Vec<Nested<ServerList>>,
        /// What this side proves to the receivers.
        "<security>" => security: Option<Nested<Security>>,
        /// Whether a chunk counts as delivered only once the receiver has acknowledged it.
        "require_ack_response" => asks_for_acks: Bool = "true",
        /// How long an acknowledgement may take.
        "ack_response_timeout" => ack_timeout: Seconds = "190",
        /// How long a send may go without a byte moving.
        "send_timeout" => send_timeout: Seconds = "60",
        /// How long connecting may take.
        "connect_timeout" => connect_timeout: Seconds = "10",
        /// How long a server that has failed gets only what no other takes.
        "recover_wait" => recover_wait: Seconds = "10",
        /// Whether a connection is kept for the next chunk.
        "keepalive" => keepalive: Bool = "false",
        /// A kept connection that has lain unused for this long is replaced.
        "keepalive_timeout" => keepalive_timeout: Option<Seconds>,
        /// Whether the start fails unless every server takes a connection and the handshake.
        "verify_connection_at_startup" => verifies: Bool = "false",
        /// How chunks are compressed.
        "compress" => compress: Compress = "text",
        /// Whether times are whole seconds, for receivers older than Fluentd 0.14.
        "time_as_integer" => whole_seconds: Bool = "false",
    }
    no_effect: [
        "heartbeat_type", "heartbeat_interval", "hard_timeout", "phi_threshold", "phi_failure_detector",
        "read_interval_msec", "read_length", "expire_dns_cache", "dns_round_robin", "ignore_network_errors_at_startup",
    ],
    refused: ["host" => "it belongs in a <server>", "port" => "it belongs in a <server>"],
}

options! {
    struct TlsOptions {
        /// Whether to connect with TLS.
        "transport" => transport: Transport = "tcp",
        /// The oldest version to accept. Versions before TLS 1.2 are never used.
        "tls_version" => version: Version = "TLSv1_2",
        /// An OpenSSL cipher list that narrows the suites of TLS 1.2.
        "tls_ciphers" => ciphers: Option<String>,
        /// Whether any certificate is accepted.
        "tls_insecure_mode" => insecure: Bool = "false",
        /// Whether the certificate must name the server.
        "tls_verify_hostname" => checks_name: Bool = "true",
        /// PEM files of the authorities to trust instead of the system's. A self-signed certificate will do.
        "tls_cert_path" | "tls_ca_cert_path" => authorities: Vec<Array<PathBuf>>,
        /// A PEM file with the certificate to show, then any intermediates.
        "tls_client_cert_path" => certificate: Option<PathBuf>,
        /// A PEM file with that certificate's private key.
        "tls_client_private_key_path" => key: Option<PathBuf>,
        /// The password of an encrypted PKCS #8 key.
        "tls_client_private_key_passphrase" => password: Option<Secret>,
    }
    no_effect: ["tls_allow_self_signed_cert", "tls_cert_use_enterprise_store"],
    refused: ["tls_cert_thumbprint" => "it is for Windows", "tls_cert_logical_store_name" => "it is for Windows"],
}

options! {
    struct Server {
        /// The server's name or address.
        "host" => host: String,
        /// Its port.
        "port" => port: u16 = "24224",
        /// The name in its certificate, if `host` is an address.
        "name" => name: Option<String>,
        /// Its key, in place of that in `<security>`.
        "shared_key" => shared_key: Option<Secret>,
        /// The user to send as.
        "username" => username: String = "",
        /// That user's password.
        "password" => password: Secret = "",
        /// Whether it gets chunks only while all others fail.
        "standby" => is_standby: Bool = "false",
        /// Its share of the chunks.
        "weight" => weight: u32 = "60",
    }
}

options! {
    struct ServerList {
        /// Only `static` is supported.
        "@type" => kind: Discovery,
        /// A receiver.
        "<service>" => servers: Vec<Nested<Server>>,
    }
}

options! {
    struct Security {
        /// The name that this side gives in the handshake.
        "self_hostname" => hostname: String,
        /// The key that both sides have.
        "shared_key" => shared_key: Secret,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (tls, buffer) = (build.options::<TlsOptions>(), Buffer::read(build, "@arg tag"));
    let (options, tls, mut buffer) = (build.options::<ForwardOptions>()?, tls?.lower(build)?, buffer?);
    if let Some(list) = options.lists.iter().find(|list| list.kind != Discovery::Static) {
        return Err(build.error(&list.section.place, "only `@type static` is supported in <service_discovery>"));
    }
    let servers = options.servers.iter().chain(options.lists.iter().flat_map(|list| &list.servers));
    let nodes: Vec<_> = servers.map(|server| options.node(server, tls.clone())).collect();
    if nodes.is_empty() {
        return Err(build.error_at("<server>", "the forward output needs a <server>"));
    }
    buffer.batching.mixes_tags = false;
    leftovers::register(build, &buffer, Content::Events);
    let spec = Spec { nodes, recover_wait: options.recover_wait.0, verifies_nodes: options.verifies.0 };
    let output = Box::new(ForwardOutput::new(spec, build.instance.log.clone()));
    Ok(Destination::output(Box::new(EventsOnly(output)), buffer, None))
}

/// Refuses the text that Fluentd left for another output, which would arrive as empty records.
struct EventsOnly(Box<dyn Output>);

impl Output for EventsOnly {
    fn start(&mut self) -> Result<()> {
        self.0.start()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        if chunk.records().any(|(store, record)| formatted(store, record).is_some()) {
            let why = "Fluentd left this record as formatted text, which the forward protocol can't carry";
            return Err(SendError::Refused(anyhow!(why)));
        }
        self.0.send(chunk)
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(EventsOnly(self.0.worker()?)))
    }

    fn close(&mut self) {
        self.0.close();
    }
}

impl ForwardOptions {
    fn node(&self, server: &Server, tls: Option<ClientTls>) -> Node {
        let host = server.host.trim_matches(['[', ']']).to_owned();
        let server_name = server.name.clone().filter(|_| host.parse::<std::net::IpAddr>().is_ok());
        let usual = NetSpec::default();
        let net = NetSpec {
            connect_timeout: unless_zero(self.connect_timeout.0).unwrap_or(usual.connect_timeout),
            io_timeout: unless_zero(self.send_timeout.0).unwrap_or(usual.io_timeout),
            keepalive: self.keepalive.0,
            keepalive_idle_timeout: self.keepalive_timeout.map(|timeout| timeout.0),
            ..usual
        };
        let tls = tls.map(|tls| ClientTls { server_name: server_name.filter(|_| tls.checks_name), ..tls });
        Node {
            connector: Connector { address: Address::Tcp { host, port: server.port }, tls, net, proxy: None },
            credentials: self.security.as_ref().map(|security| Credentials {
                hostname: security.hostname.clone(),
                shared_key: server.shared_key.as_ref().unwrap_or(&security.shared_key).clone(),
                user: Some(User { name: server.username.clone(), password: server.password.clone() }),
            }),
            format: Format {
                tag: None,
                shape: if self.whole_seconds.0 { Shape::Seconds } else { Shape::Plain },
                compression: (self.compress == Compress::Gzip).then_some(Compression::Gzip),
                asks_for_acks: self.asks_for_acks.0,
                always_has_options: true,
                extra_options: Vec::new(),
            },
            ack_timeout: unless_zero(self.ack_timeout.0),
            weight: server.weight,
            is_standby: server.is_standby.0,
        }
    }
}

impl TlsOptions {
    fn lower(self, build: &mut Build<'_>) -> Result<Option<ClientTls>, Reported> {
        if self.transport == Transport::Tcp {
            return Ok(None);
        }
        let files: Vec<_> = self.authorities.into_iter().flat_map(|files| files.0).collect();
        let (newest, ciphers) = (("tls_version", TlsVersion::V1_3), ("tls_ciphers", self.ciphers.as_deref()));
        Ok(Some(ClientTls {
            authorities: (!self.insecure.0).then(|| tls::authorities(build, &files)),
            checks_name: self.checks_name.0 && !self.insecure.0,
            server_name: None,
            identity: self.certificate.map(|path| tls::identity(build, &path, self.key.as_deref(), self.password)),
            protocol: Protocol::lower(build, self.version.into(), newest, ciphers)?,
        }))
    }
}
