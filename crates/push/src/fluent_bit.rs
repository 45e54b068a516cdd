//! What these outputs have in common in a Fluent Bit config.

use skidway_http::headers::Target;
use skidway_net::{Connector, Proxy};
use skidway_options::{Reported, choice, options};
use skidway_plugin::Build;

use crate::Endpoint;

choice! {
    pub enum Compress { Gzip = "gzip", Off = "off" | "false" | "none" | "no" }
}

options! {
    pub struct CompressOptions {
        /// How to compress each request.
        "compress" => compress: Compress = "off",
    }
}

/// Reads [`CompressOptions`] and the tables of [`Connector::read`].
pub fn endpoint(build: &mut Build<'_>, port: u16, target: Target, proxy: Option<Proxy>) -> Result<Endpoint, Reported> {
    let (options, connector) = (build.options::<CompressOptions>(), Connector::read(build, port));
    let mut endpoint = Endpoint::new(connector?, proxy, target, options?.compress == Compress::Gzip);
    // Services' rules and dashboards know the sender by this name.
    endpoint.set("user-agent", "Fluent-Bit");
    Ok(endpoint)
}
