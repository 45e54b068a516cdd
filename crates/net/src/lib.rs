//! What the network plugins share.
//!
//! An output lists [`DestinationOptions`], [`ClientTlsOptions`] and [`ClientOptions`] among its tables, lowers them
//! with [`Connector::read`], and sends through a blocking [`Client`].
//!
//! An input lists [`ListenOptions`], [`ServerTlsOptions`], [`ServerOptions`] and perhaps [`UnixOptions`], lowers them
//! with [`ListenSpec::read`], binds in `start`, and calls [`Listener::serve`] in `run`.

mod client;
pub mod compression;
mod names;
mod runtime;
mod server;
mod stream;
mod tls;

pub use client::{Address, Client, ClientOptions, Connector, DestinationOptions, Link, NetSpec, Proxy, Reuse};
pub use names::host_name;
pub use runtime::Runtime;
pub use server::{
    Connection, Datagrams, Emitter, Lease, ListenAddress, ListenOptions, ListenSpec, Listener, Permissions, Reader,
    Receipt, Server, ServerOptions, UnixOptions, Writer, receipt,
};
pub use stream::Stream;
pub use tls::{
    Authorities, ClientTls, ClientTlsOptions, Generated, Identity, Protocol, ServerIdentity, ServerTls,
    ServerTlsOptions, TlsVersion,
};

/// The most that one request or message may hold, after decompression.
pub const MAX_REQUEST: usize = 32 << 20;

/// The value of an `Authorization` header for this user.
pub fn basic_credentials(user: &str, password: &str) -> String {
    use base64::Engine;
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}")))
}

/// `host:port`, with brackets around an IPv6 address.
pub fn authority(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// A sender as messages name it.
pub fn sender_name(peer: Option<std::net::SocketAddr>) -> String {
    peer.map_or_else(|| "a local sender".into(), |peer| peer.to_string())
}

fn without_brackets(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

/// Options write "no limit" as 0.
pub fn unless_zero(duration: std::time::Duration) -> Option<std::time::Duration> {
    (!duration.is_zero()).then_some(duration)
}
