//! Fluent Bit's options for listeners.

use std::path::PathBuf;
use std::time::Duration;

use skidway_options::{OptionValue, Reported, options};
use skidway_plugin::Build;

use super::{ListenAddress, ListenSpec, MAX_CONNECTIONS};
use crate::{ServerTlsOptions, unless_zero, without_brackets};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

options! {
    pub struct ListenOptions {
        /// The local address to listen on; `::` takes IPv6 and IPv4.
        "listen" => listen: String = "0.0.0.0",
        /// The port to listen on. Without it, the usual one of this input's protocol.
        "port" => port: Option<u16>,
    }
    no_effect: ["host", "ipv6"],
    last_wins: true,
}

options! {
    pub struct ServerOptions {
        /// How long a sender's TLS handshake may take. 0 is the default.
        "net.accept_timeout" => accept_timeout: Duration = "10s",
        /// A connection that sends nothing for this long is closed. With 0, only when its place is needed.
        "net.io_timeout" => io_timeout: Duration = "0",
        /// How many connections may wait to be accepted.
        "net.backlog" => backlog: i32 = "1024",
        /// Whether other listeners may bind the same port, and share its connections.
        "net.share_port" => share_port: bool = "off",
        /// Whether an HTTP connection stays open for further requests.
        "net.keepalive" => keepalive: bool = "on",
    }
    no_effect: ["net.accept_timeout_log_error"],
    last_wins: true,
}

options! {
    pub struct UnixOptions {
        /// A Unix socket to listen on, instead of a port.
        "unix_path" => path: Option<PathBuf>,
        /// That socket's permissions, in octal, such as `0660`.
        "unix_perm" => permissions: Option<Permissions>,
    }
}

/// A file's mode.
#[derive(Clone, Copy, Debug)]
pub struct Permissions(pub u32);

impl OptionValue for Permissions {
    fn kind() -> String {
        "octal mode".into()
    }

    fn parse(text: &str) -> Result<Permissions, String> {
        let mode = u32::from_str_radix(text.trim(), 8).ok().filter(|mode| *mode <= 0o7777);
        mode.map(Permissions).ok_or_else(|| format!("`{text}` is not an octal mode such as 0660"))
    }
}

impl UnixOptions {
    /// What takes the place of [`ListenSpec::address`], if anything.
    pub fn address(self) -> Option<ListenAddress> {
        Some(ListenAddress::Unix { path: self.path?, mode: self.permissions.map(|mode| mode.0) })
    }
}

impl ListenSpec {
    /// Without TLS, and with the usual limits.
    pub fn new(address: ListenAddress) -> ListenSpec {
        ListenSpec {
            address,
            tls: None,
            handshake_timeout: HANDSHAKE_TIMEOUT,
            idle_timeout: None,
            backlog: 1024,
            shares_port: false,
            keepalive: true,
            max_connections: MAX_CONNECTIONS,
        }
    }

    /// Reads [`ListenOptions`], [`ServerTlsOptions`] and [`ServerOptions`]. The address may be replaced afterwards.
    pub fn read(build: &mut Build<'_>, default_port: u16) -> Result<ListenSpec, Reported> {
        let place = build.options::<ListenOptions>();
        let (tls, net) = (build.options::<ServerTlsOptions>(), build.options::<ServerOptions>());
        let (ListenOptions { listen, port }, tls, net) = (place?, tls?, net?);
        let port = port.filter(|port| *port != 0).unwrap_or(default_port);
        Ok(ListenSpec {
            address: ListenAddress::Ip { host: without_brackets(&listen).to_owned(), port },
            tls: tls.lower(build)?,
            handshake_timeout: unless_zero(net.accept_timeout).unwrap_or(HANDSHAKE_TIMEOUT),
            idle_timeout: unless_zero(net.io_timeout),
            backlog: net.backlog,
            shares_port: net.share_port,
            keepalive: net.keepalive,
            max_connections: MAX_CONNECTIONS,
        })
    }
}
