//! Fluent Bit's options for outgoing connections.

use std::net::Ipv6Addr;
use std::time::Duration;

use skidway_options::{Reported, options};
use skidway_plugin::Build;
use socket2::TcpKeepalive;

use super::{Address, Connector, NetSpec, Proxy};
use crate::{ClientTlsOptions, unless_zero, without_brackets};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IO_TIMEOUT: Duration = Duration::from_secs(60);

options! {
    pub struct DestinationOptions {
        /// The name or address of the receiver.
        "host" => host: String = "127.0.0.1",
        /// The receiver's port. Without it, the usual one of this output's protocol.
        "port" => port: Option<u16>,
    }
    last_wins: true,
}

options! {
    pub struct ClientOptions {
        /// How long connecting may take, with the name lookup, the proxy and the TLS handshake. 0 is the default.
        "net.connect_timeout" => connect_timeout: Duration = "10s",
        /// How long a send may go without a byte moving before it is tried again. 0 is the default.
        "net.io_timeout" => io_timeout: Duration = "60s",
        /// Whether a connection is kept for the next send.
        "net.keepalive" => keepalive: bool = "on",
        /// A kept connection that has lain unused for this long is replaced; with 0, never.
        "net.keepalive_idle_timeout" => keepalive_idle_timeout: Duration = "30s",
        /// How many sends a connection serves before it is replaced; with 0, any number.
        "net.keepalive_max_recycle" => keepalive_max_recycle: i32 = "2000",
        /// The local IP address to send from.
        "net.source_address" => source_address: Option<String>,
        /// Whether TCP probes watch over a silent connection.
        "net.tcp_keepalive" => tcp_keepalive: bool = "off",
        /// The seconds of silence before the first probe; with -1, the system's setting.
        "net.tcp_keepalive_time" => tcp_keepalive_time: i32 = "-1",
        /// The seconds between probes; with -1, the system's setting.
        "net.tcp_keepalive_interval" => tcp_keepalive_interval: i32 = "-1",
        /// How many unanswered probes end the connection; with -1, the system's setting.
        "net.tcp_keepalive_probes" => tcp_keepalive_probes: i32 = "-1",
        /// Whether to try a host's IPv4 addresses first.
        "net.dns.prefer_ipv4" => prefer_ipv4: bool = "off",
        /// Whether to try a host's IPv6 addresses first.
        "net.dns.prefer_ipv6" | "ipv6" => prefer_ipv6: bool = "off",
        /// Whether to connect directly even if `HTTP_PROXY` is set.
        "net.proxy_env_ignore" => proxy_env_ignore: bool = "off",
    }
    no_effect: ["net.connect_timeout_log_error", "net.dns.mode", "net.dns.resolver", "net.max_worker_connections"],
    last_wins: true,
}

impl Default for NetSpec {
    fn default() -> NetSpec {
        NetSpec {
            connect_timeout: CONNECT_TIMEOUT,
            io_timeout: IO_TIMEOUT,
            keepalive: true,
            keepalive_idle_timeout: Some(Duration::from_secs(30)),
            max_uses: None,
            source_address: None,
            tcp_keepalive: None,
            prefers_ipv6: None,
        }
    }
}

fn positive(number: i32) -> Option<u32> {
    u32::try_from(number).ok().filter(|number| *number > 0)
}

impl ClientOptions {
    pub fn lower(&self, build: &mut Build<'_>) -> Result<NetSpec, Reported> {
        let source_address = self.source_address.as_deref().map(|text| {
            let message = format!("bad `net.source_address`: `{text}` is not an IP address");
            without_brackets(text).parse().map_err(|_| build.error_at("net.source_address", message))
        });
        Ok(NetSpec {
            connect_timeout: unless_zero(self.connect_timeout).unwrap_or(CONNECT_TIMEOUT),
            io_timeout: unless_zero(self.io_timeout).unwrap_or(IO_TIMEOUT),
            keepalive: self.keepalive,
            keepalive_idle_timeout: unless_zero(self.keepalive_idle_timeout),
            max_uses: positive(self.keepalive_max_recycle),
            source_address: source_address.transpose()?,
            tcp_keepalive: self.tcp_keepalive.then(|| self.probes()),
            prefers_ipv6: (self.prefer_ipv4 || self.prefer_ipv6).then_some(!self.prefer_ipv4),
        })
    }

    fn probes(&self) -> TcpKeepalive {
        let seconds = |number| positive(number).map(|seconds| Duration::from_secs(seconds.into()));
        let probes = TcpKeepalive::new();
        let probes = seconds(self.tcp_keepalive_time).into_iter().fold(probes, TcpKeepalive::with_time);
        let probes = seconds(self.tcp_keepalive_interval).into_iter().fold(probes, TcpKeepalive::with_interval);
        positive(self.tcp_keepalive_probes).into_iter().fold(probes, TcpKeepalive::with_retries)
    }
}

impl Connector {
    /// Reads [`DestinationOptions`], [`ClientTlsOptions`] and [`ClientOptions`], for TCP. The address may be replaced
    /// afterwards.
    pub fn read(build: &mut Build<'_>, default_port: u16) -> Result<Connector, Reported> {
        let destination = build.options::<DestinationOptions>();
        let (tls, net) = (build.options::<ClientTlsOptions>(), build.options::<ClientOptions>());
        let (DestinationOptions { host, port }, tls, net) = (destination?, tls?, net?);
        if host.is_empty() || host.contains(|c: char| c.is_whitespace() || c.is_control() || "/@".contains(c)) {
            return Err(build.error_at("host", "`host` takes a name or an IP address alone, with no scheme or path"));
        }
        let without_zone = without_brackets(&host).split('%').next().unwrap_or_default();
        if host.contains(':') && without_zone.parse::<Ipv6Addr>().is_err() {
            return Err(build.error_at("host", "`host` takes a name or an IP address alone; the port goes in `port`"));
        }
        let port = port.filter(|port| *port != 0).unwrap_or(default_port);
        let proxy = if net.proxy_env_ignore { Ok(None) } else { Proxy::from_environment(tls.lower_for_proxy(build)) };
        Ok(Connector {
            address: Address::Tcp { host: without_brackets(&host).to_owned(), port },
            tls: tls.lower(build)?,
            net: net.lower(build)?,
            proxy: proxy.map_err(|why| build.error_at("host", format!("bad HTTP_PROXY: {why}")))?,
        })
    }
}
