use std::sync::Arc;

use skidway_formats::Lenient;
use skidway_net::{ListenOptions, ServerOptions, ServerTlsOptions};
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Input, InputPlugin};
use skidway_select::Accessor;

use super::{Http, Spec};
use crate::headers::{Header, is_framing};
use crate::senders::{SenderOptions, Success};
use crate::server::{HttpServerOptions, ServerSpec};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "http",
    help: "Takes JSON or a form that is posted, by default to port 9880. A path other than `/` is the tag. The sender \
           hears of success only once its records are delivered or synced to disk.",
    options: &[
        ListenOptions::TABLE,
        HttpOptions::TABLE,
        SenderOptions::TABLE,
        HttpServerOptions::TABLE,
        ServerTlsOptions::TABLE,
        ServerOptions::TABLE,
    ],
    build,
};

options! {
    struct HttpOptions {
        /// The field whose text is a record's tag. In it, as in a path, all but letters, digits and dots become `_`.
        "tag_key" => tag_key: Option<Accessor>,
        /// The status that tells of success.
        "successful_response_code" => success: Lenient<Success> = "201",
        /// `NAME VALUE` of a header to send with success; may repeat.
        "success_header" => success_headers: Vec<Header>,
        /// Whether records get a field with the first address in the request's `X-Forwarded-For`, if it has one.
        "add_remote_addr" => adds_address: bool = "off",
        /// The name of that field. A record that already has it keeps its own.
        "remote_addr_key" => address_key: String = "REMOTE_ADDR",
        /// Whether `GET /health` is answered with 200.
        "enable_health_endpoint" => answers_health: bool = "off",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, senders) = (build.options::<HttpOptions>(), build.options::<SenderOptions>());
    let (server, options) = (ServerSpec::read(build, 9880)?, options?);
    senders?.check(build)?;
    let headers = options.success_headers.into_iter().filter(|header| !is_framing(&header.name));
    let spec = Spec {
        tag: build.instance.tag.clone(),
        tag_key: options.tag_key,
        address_key: options.adds_address.then_some(options.address_key),
        success: options.success.0.status(),
        success_headers: headers.map(|Header { name, value }| (name, value)).collect(),
        answers_health: options.answers_health,
    };
    Ok(Box::new(Http { server, spec: Arc::new(spec), listener: None, log: build.instance.log.clone() }))
}
