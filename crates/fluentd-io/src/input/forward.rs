//! The `forward` and `unix` inputs.

use std::fs;
use std::path::PathBuf;

use skidway_fluentd_base::{Array, Bool, Nested, Size};
use skidway_forward::DEFAULT_PORT;
use skidway_forward::handshake::{KnownClient, Security, User};
use skidway_forward::input::{ForwardInput, Spec};
use skidway_net::{ListenAddress, ListenSpec, MAX_REQUEST};
use skidway_options::{Options, Reported, Secret, options};
use skidway_plugin::{Build, Context, Input, InputContext, InputPlugin, Result};

use super::listen::{self, ListenOptions, Transport, client_networks};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "forward",
    help: "Takes records over the forward protocol, as MessagePack or JSON. A sender is acknowledged once its records \
           are delivered or synced.",
    options: &[ListenOptions::TABLE, ForwardOptions::TABLE],
    build,
};

pub const UNIX: InputPlugin = InputPlugin {
    name: "unix",
    help: "Takes records over the forward protocol on a Unix socket.",
    options: &[UnixOptions::TABLE],
    build: build_unix,
};

options! {
    struct ForwardOptions {
        /// The tag to use in place of the sender's.
        "tag" => tag: Option<String>,
        /// Text to put before the tag, with a dot between.
        "add_tag_prefix" => tag_prefix: Option<String>,
        /// The key that gets the sender's IP address.
        "source_address_key" => address_key: Option<String>,
        /// The key that gets the sender's host name.
        "source_hostname_key" => name_key: Option<String>,
        /// A larger message goes to the dead letters. One above 32 MiB closes its connection.
        "chunk_size_limit" => limit: Option<Size>,
        /// Whether a connection is closed once it has brought a message.
        "deny_keepalive" => closes_early: Bool = "false",
        /// What senders must prove.
        "<security>" => security: Option<Nested<SecurityOptions>>,
    }
    no_effect: ["chunk_size_warn_limit", "skip_invalid_event"],
}

options! {
    struct SecurityOptions {
        /// The name that this side gives in the handshake.
        "self_hostname" => hostname: String,
        /// The key that senders must have.
        "shared_key" => shared_key: Secret,
        /// Whether a sender must be one of the users.
        "user_auth" => checks_users: Bool = "false",
        /// Whether a sender that is in no `<client>` is admitted.
        "allow_anonymous_source" => admits_unknown: Bool = "true",
        /// A user that may send.
        "<user>" => users: Vec<Nested<UserOptions>>,
        /// Senders that are known by their address.
        "<client>" => clients: Vec<Nested<ClientOptions>>,
    }
}

options! {
    struct UserOptions {
        /// The user's name.
        "username" => name: String,
        /// The user's password.
        "password" => password: Secret,
    }
}

options! {
    struct ClientOptions {
        /// The sender's name or address.
        "host" => host: Option<String>,
        /// The senders' network, such as `192.0.2.0/24`.
        "network" => network: Option<String>,
        /// Their key, in place of the common one.
        "shared_key" => shared_key: Option<Secret>,
        /// The users that may come from there; without it, all.
        "users" => users: Array = "",
    }
}

options! {
    struct UnixOptions {
        /// The socket. Its folder is made if need be.
        "path" => path: PathBuf = "/var/run/fluent/fluent.sock",
        /// How many connections may wait to be accepted.
        "backlog" => backlog: i32 = "1024",
        /// The tag to use in place of the sender's.
        "tag" => tag: Option<String>,
    }
}

fn usual_spec(listen: ListenSpec, tag: Option<String>) -> Spec {
    Spec {
        listen,
        security: None,
        tag: tag.map(Into::into),
        tag_prefix: String::new(),
        source_address_key: None,
        source_name_key: None,
        is_lenient: true,
        sets_aside_above: usize::MAX,
        max_message: MAX_REQUEST,
        max_packed: MAX_REQUEST,
        closes_early: false,
        answers_heartbeats: false,
    }
}

fn input(build: &Build<'_>, spec: Spec) -> ForwardInput {
    ForwardInput::new(spec, build.instance.log.clone(), build.environment.stop.clone())
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let listening = listen::read(build, DEFAULT_PORT, &[Transport::Tcp, Transport::Tls]);
    let ForwardOptions { tag, tag_prefix, address_key, name_key, limit, closes_early, security } = build.options()?;
    for (key, text) in [("tag", &tag), ("add_tag_prefix", &tag_prefix)] {
        if text.as_deref() == Some("") {
            return Err(build.error_at(key, format!("`{key}` must not be empty")));
        }
    }
    let spec = Spec {
        security: security.map(|security| security.value.lower(build)).transpose()?,
        tag_prefix: tag_prefix.map(|prefix| prefix + ".").unwrap_or_default(),
        source_address_key: address_key,
        source_name_key: name_key,
        sets_aside_above: limit.map_or(usize::MAX, |limit| limit.0),
        closes_early: closes_early.0,
        answers_heartbeats: true,
        ..usual_spec(listening?.spec, tag)
    };
    Ok(Box::new(input(build, spec)))
}

impl SecurityOptions {
    fn lower(self, build: &mut Build<'_>) -> Result<Security, Reported> {
        if self.checks_users.0 && self.users.is_empty() {
            return Err(build.error_at("<security>", "`user_auth` needs a <user>"));
        }
        if !self.admits_unknown.0 && self.clients.is_empty() {
            return Err(build.error_at("<security>", "`allow_anonymous_source false` needs a <client>"));
        }
        let mut clients = Vec::new();
        for Nested { value: ClientOptions { host, network, shared_key, users }, section } in self.clients {
            let known = |network| KnownClient { network, shared_key: shared_key.clone(), users: users.0.clone() };
            clients
                .extend(client_networks(build, &section, host.as_deref(), network.as_deref())?.into_iter().map(known));
        }
        let users = self.users.into_iter().filter(|_| self.checks_users.0);
        Ok(Security {
            hostname: self.hostname,
            shared_key: self.shared_key,
            users: users.map(|user| User { name: user.value.name, password: user.value.password }).collect(),
            clients,
            admits_unknown_clients: self.admits_unknown.0,
        })
    }
}

fn build_unix(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let UnixOptions { path, backlog, tag } = build.options()?;
    let folder = path.parent().map(PathBuf::from).unwrap_or_default();
    let listen = ListenSpec { backlog, ..ListenSpec::new(ListenAddress::Unix { path, mode: None }) };
    Ok(Box::new(Unix { folder, input: input(build, usual_spec(listen, tag)) }))
}

struct Unix {
    folder: PathBuf,
    input: ForwardInput,
}

impl Input for Unix {
    fn start(&mut self) -> Result<()> {
        fs::create_dir_all(&self.folder).with_context(|| format!("can't make {:?}", self.folder))?;
        self.input.start()
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        self.input.run(context)
    }
}
