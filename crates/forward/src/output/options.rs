//! Fluent Bit's options for the output, and for the nodes of its upstream.

use std::path::PathBuf;
use std::time::Duration;

use skidway_formats::events::Shape;
use skidway_net::compression::Compression;
use skidway_net::{Address, ClientOptions, ClientTlsOptions, Connector, DestinationOptions};
use skidway_options::{
    Entry, Occurrence, OptionValue, Options, Reported, Secret, Section, Table, Words, choice, options, unknown_keys,
};
use skidway_plugin::{Build, Output, OutputPlugin};
use skidway_select::Template;

use super::{Format, ForwardOutput, Node, Spec};
use crate::DEFAULT_PORT;
use crate::handshake::{Credentials, User};

const RECOVER_WAIT: Duration = Duration::from_secs(10);

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "forward",
    help: "Sends records to Fluentd, Fluent Bit or another Skidway over the forward protocol.",
    options: &[
        DestinationOptions::TABLE,
        TargetOptions::TABLE,
        NodeOptions::TABLE,
        ClientTlsOptions::TABLE,
        ClientOptions::TABLE,
    ],
    build,
};

const NODE_TABLES: &[&Table] =
    &[DestinationOptions::TABLE, NodeOptions::TABLE, ClientTlsOptions::TABLE, ClientOptions::TABLE];

options! {
    struct TargetOptions {
        /// A Unix socket to send to, instead of a host and a port.
        "unix_path" => unix_path: Option<PathBuf>,
        /// A file that lists several receivers, or the name of a list under `upstream_servers`. They take turns, and
        /// stand in for each other. With it, `host`, `port` and `unix_path` are not used.
        "upstream" => upstream: Option<Upstream>,
    }
}

options! {
    struct NodeOptions {
        /// The tag to send in place of the records' own. It may hold `$TAG`, `$TAG[n]` and fields such as `$app`.
        "tag" => tag: Option<Template>,
        /// Whether records count as delivered only once the receiver acknowledges them.
        "require_ack_response" => require_ack_response: bool = "on",
        /// How to compress the events. Fluentd reads `zstd` from version 1.19.
        "compress" => compress: Compress = "text",
        /// Whether to send times in whole seconds, as Fluentd 0.12 needs.
        "time_as_integer" => time_as_integer: bool = "off",
        /// Whether to send the records' metadata and groups. Fluent Bit and Skidway read that shape; Fluentd doesn't.
        "retain_metadata_in_forward_mode" => retain_metadata: bool = "off",
        /// Whether every message has options, with the number of its events.
        "send_options" => send_options: bool = "off",
        /// `KEY VALUE` to add to every message's options; may repeat.
        "add_option" => extra_options: Vec<Pair>,
        /// The key that this side and the receiver prove to each other.
        "shared_key" => shared_key: Option<Secret>,
        /// Whether the handshake takes place with an empty key.
        "empty_shared_key" => empty_shared_key: bool = "off",
        /// The name that this side gives in the handshake.
        "self_hostname" => self_hostname: String = "localhost",
        /// The user to log in as. It needs `shared_key` or `empty_shared_key`.
        "username" => username: Option<String>,
        /// That user's password.
        "password" => password: Option<Secret>,
    }
    no_effect: ["fluentd_compat"],
}

choice! {
    enum Compress { Text = "text", Gzip = "gzip", Zstd = "zstd" }
}

struct Pair(String, String);

impl OptionValue for Pair {
    fn kind() -> String {
        "key and value".into()
    }

    fn parse(text: &str) -> Result<Pair, String> {
        let words = Words(text.to_owned());
        match (words.first(1), &words.all()[..]) {
            (_, [key, value]) => Ok(Pair(key.clone(), value.clone())),
            ((_, rest), [key, _, ..]) => Ok(Pair(key.clone(), rest.to_owned())),
            _ => Err("it takes a key and a value".into()),
        }
    }
}

/// The nodes, which the config's reader has put in the place of the file's or the list's name.
struct Upstream(Vec<Section>);

impl OptionValue for Upstream {
    fn kind() -> String {
        "path or name".into()
    }

    fn parse(text: &str) -> Result<Upstream, String> {
        Err(format!("`{text}` is no list of nodes"))
    }

    fn read(found: Occurrence<'_>) -> Result<Upstream, String> {
        let nodes: Option<Vec<_>> = found.node.items().iter().map(|node| node.as_section("the node")).collect();
        Ok(Upstream(nodes.filter(|nodes| !nodes.is_empty()).ok_or("it must list nodes, each with a host and a port")?))
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let nodes = match build.options::<TargetOptions>()? {
        TargetOptions { upstream: Some(Upstream(sections)), .. } => upstream_nodes(sections, build)?,
        TargetOptions { unix_path, .. } => {
            let mut node = read_node(build)?;
            node.connector.address = unix_path.map_or(node.connector.address, Address::Unix);
            vec![node]
        }
    };
    Ok(Box::new(ForwardOutput::new(
        Spec { nodes, recover_wait: RECOVER_WAIT, verifies_nodes: false },
        build.instance.log.clone(),
    )))
}

fn upstream_nodes(sections: Vec<Section>, build: &mut Build<'_>) -> Result<Vec<Node>, Reported> {
    for key in NodeOptions::TABLE.options.iter().map(|option| option.name()).filter(|key| !is_inherited(key)) {
        if build.section.get(key).is_some() {
            build.warn_at(key, format!("with `upstream`, `{key}` counts only where a node sets it"));
        }
    }
    let nodes: Vec<_> = sections.into_iter().map(|section| upstream_node(section, build)).collect();
    nodes.into_iter().collect()
}

/// What a node takes from its output: a node must not be less safe than the output's own settings say.
fn is_inherited(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    matches!(key.split('.').next(), Some("net" | "tls" | "ipv6" | "require_ack_response"))
}

fn upstream_node(mut section: Section, build: &mut Build<'_>) -> Result<Node, Reported> {
    section.entries.retain(|entry| !entry.key.eq_ignore_ascii_case("name") && entry.value.as_text() != Some(""));
    // The spelling of the example in Fluent Bit's manual.
    for entry in section.entries.iter_mut().filter(|entry| entry.key.eq_ignore_ascii_case("tls_verify")) {
        entry.key = "tls.verify".into();
    }
    for (entry, message) in unknown_keys(&section, NODE_TABLES) {
        build.diagnostics.warn(&entry.place, message);
    }
    if let Some(key) = ["host", "port"].into_iter().find(|key| section.get(key).is_none()) {
        return Err(build.error(&section.place, format!("the node needs `{key}`")));
    }
    let applies = |entry: &&Entry| is_inherited(&entry.key) && section.get(&entry.key).is_none();
    let inherited: Vec<_> = build.section.entries.iter().filter(applies).cloned().collect();
    section.entries.extend(inherited);
    read_node(&mut Build {
        section: &section,
        instance: build.instance.clone(),
        environment: build.environment,
        diagnostics: build.diagnostics,
    })
}

fn read_node(build: &mut Build<'_>) -> Result<Node, Reported> {
    let (connector, options) = (Connector::read(build, DEFAULT_PORT), build.options::<NodeOptions>()?);
    let (credentials, format) = (credentials(&options, build), format(options, build));
    Ok(Node {
        connector: connector?,
        credentials: credentials?,
        format: format?,
        ack_timeout: None,
        weight: 1,
        is_standby: false,
    })
}

fn credentials(options: &NodeOptions, build: &mut Build<'_>) -> Result<Option<Credentials>, Reported> {
    let empty = || Secret::parse("").ok();
    let shared_key = if options.empty_shared_key { empty() } else { options.shared_key.clone() };
    let password = options.password.clone().or_else(|| options.username.as_ref().and(empty()));
    let user = password.map(|password| User { name: options.username.clone().unwrap_or_default(), password });
    if shared_key.is_none() && user.is_some() {
        return Err(build.error_at("username", "`username` and `password` need `shared_key` or `empty_shared_key`"));
    }
    Ok(shared_key.map(|shared_key| Credentials { hostname: options.self_hostname.clone(), shared_key, user }))
}

fn format(options: NodeOptions, build: &mut Build<'_>) -> Result<Format, Reported> {
    let compression = match options.compress {
        Compress::Text => None,
        Compress::Gzip => Some(Compression::Gzip),
        Compress::Zstd => Some(Compression::Zstd),
    };
    if compression.is_some() && options.time_as_integer {
        return Err(build.error_at("compress", "`compress` can't go with `time_as_integer`"));
    }
    if compression.is_some() && options.tag.as_ref().is_some_and(Template::reads_record) {
        return Err(build.error_at("compress", "`compress` can't go with a `tag` that is made from the record"));
    }
    let shape = match (options.time_as_integer, options.retain_metadata) {
        (true, _) => Shape::Seconds,
        (false, true) => Shape::WithMetadata,
        (false, false) => Shape::Plain,
    };
    Ok(Format {
        tag: options.tag,
        shape,
        compression,
        asks_for_acks: options.require_ack_response,
        always_has_options: options.send_options,
        extra_options: options.extra_options.into_iter().map(|Pair(key, value)| (key, value)).collect(),
    })
}
