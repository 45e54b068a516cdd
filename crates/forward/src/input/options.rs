//! Fluent Bit's options for the input.

use skidway_net::{ListenOptions, ListenSpec, MAX_REQUEST, ServerOptions, ServerTlsOptions, UnixOptions};
use skidway_options::{OptionValue, Options, Reported, Secret, Size, options};
use skidway_plugin::{Build, Input, InputPlugin};

use super::{ForwardInput, Spec};
use crate::DEFAULT_PORT;
use crate::handshake::{Security, User};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "forward",
    help: "Takes records from Fluentd, Fluent Bit, Docker's log driver and logging libraries over the forward \
           protocol. They keep the sender's tag unless `tag` is set.",
    options: &[
        ListenOptions::TABLE,
        UnixOptions::TABLE,
        ForwardOptions::TABLE,
        ServerTlsOptions::TABLE,
        ServerOptions::TABLE,
    ],
    build,
};

options! {
    struct ForwardOptions {
        /// Text to put before the sender's tag, with no dot between. With it, `tag` is not used.
        "tag_prefix" => tag_prefix: Option<String>,
        /// A key that every sender must prove it has.
        "shared_key" => shared_key: Option<Secret>,
        /// Whether the handshake takes place with an empty key.
        "empty_shared_key" => empty_shared_key: bool = "off",
        /// The name that this side gives in the handshake. A Fluentd sender needs it to differ from its own.
        "self_hostname" => self_hostname: String = "localhost",
        /// `NAME PASSWORD` of a user that may send; may repeat. It needs `shared_key` or `empty_shared_key`.
        "security.users" => users: Vec<Secret>,
        /// The largest message, also after decompression; at most the default. A larger one closes the connection.
        "buffer_max_size" => buffer_max_size: Size = "32MiB",
        /// A message up to this size is taken despite a smaller `buffer_max_size`, unless its events are packed.
        "buffer_chunk_size" => buffer_chunk_size: Size = "1024000",
    }
    no_effect: ["workers"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let spec = read(build)?;
    Ok(Box::new(ForwardInput::new(spec, build.instance.log.clone(), build.environment.stop.clone())))
}

fn read(build: &mut Build<'_>) -> Result<Spec, Reported> {
    let (listen, unix) = (ListenSpec::read(build, DEFAULT_PORT), build.options::<UnixOptions>());
    let (options, mut listen) = (build.options::<ForwardOptions>()?, listen?);
    listen.address = unix?.address().unwrap_or(listen.address);
    if options.buffer_max_size.0 > MAX_REQUEST {
        build.warn_at("buffer_max_size", format!("a message may have at most {} MiB", MAX_REQUEST >> 20));
    }
    let has_own_tag = build.section.get("tag").is_some() && options.tag_prefix.is_none();
    Ok(Spec {
        listen,
        security: security(&options, build)?,
        tag: has_own_tag.then(|| build.instance.tag.clone()),
        tag_prefix: options.tag_prefix.unwrap_or_default(),
        source_address_key: None,
        source_name_key: None,
        is_lenient: false,
        sets_aside_above: usize::MAX,
        max_message: options.buffer_max_size.max(options.buffer_chunk_size).0.min(MAX_REQUEST),
        max_packed: options.buffer_max_size.0.min(MAX_REQUEST),
        closes_early: false,
        answers_heartbeats: false,
    })
}

fn security(options: &ForwardOptions, build: &mut Build<'_>) -> Result<Option<Security>, Reported> {
    let users: Option<Vec<_>> = options.users.iter().map(user).collect();
    let users =
        users.ok_or_else(|| build.error_at("security.users", "`security.users` takes a name and a password"))?;
    let shared_key = if options.empty_shared_key { Secret::parse("").ok() } else { options.shared_key.clone() };
    if shared_key.is_none() && !users.is_empty() {
        return Err(build.error_at("security.users", "`security.users` needs `shared_key` or `empty_shared_key`"));
    }
    Ok(shared_key.map(|shared_key| Security {
        hostname: options.self_hostname.clone(),
        shared_key,
        users,
        clients: Vec::new(),
        admits_unknown_clients: true,
    }))
}

fn user(line: &Secret) -> Option<User> {
    let (name, password) = line.expose().split_once([' ', '\t'])?;
    Some(User { name: name.to_owned(), password: Secret::parse(password.trim_start()).ok()? })
}
