//! The `tcp` and `udp` inputs, and what `syslog` shares with them.

use std::io::Write;

use ipnet::IpNet;
use parking_lot::Mutex;
use skidway_fluentd_base::{Bool, EXTRACT, Nested, PARSE, Parsed, Parser, Size, chomp, parser, set_key, write_to_s};
use skidway_net::host_name;
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Input, InputPlugin};
use skidway_record::{Fields, Record, Store, Tag, Text, Value};
use skidway_sockets::input::{DatagramServer, Decoder, Delimiter, Framing, Message, Peer, Records, Spec, StreamServer};

use super::listen::{self, ListenOptions, Listening, Transport, client_networks};
use crate::time::Extractor;

pub const TCP: InputPlugin = InputPlugin {
    name: "tcp",
    help: "Parses each line that senders write to a TCP port.",
    options: &[ListenOptions::TABLE, TcpOptions::TABLE, Source::TABLE, PARSE, EXTRACT],
    build: build_tcp,
};

pub const UDP: InputPlugin = InputPlugin {
    name: "udp",
    help: "Parses each datagram that comes to a UDP port.",
    options: &[ListenOptions::TABLE, UdpOptions::TABLE, Source::TABLE, PARSE, EXTRACT],
    build: build_udp,
};

options! {
    struct TcpOptions {
        /// The tag of the records that `tag_key` in `<extract>` gives none.
        "tag" => tag: String,
        /// What ends a message.
        "delimiter" => delimiter: Option<String>,
        /// A longer message goes to the dead letters, as one above 32 MiB always does.
        "message_length_limit" => limit: Option<Size>,
        /// The senders that are admitted; without it, all.
        "<security>" => security: Option<Nested<SecurityOptions>>,
    }
}

options! {
    struct SecurityOptions {
        /// Senders that are admitted.
        "<client>" => clients: Vec<Nested<ClientOptions>>,
    }
}

options! {
    struct ClientOptions {
        /// The sender's name or address.
        "host" => host: Option<String>,
        /// The senders' network, such as `192.0.2.0/24`.
        "network" => network: Option<String>,
    }
}

options! {
    struct UdpOptions {
        /// The tag of the records that `tag_key` in `<extract>` gives none.
        "tag" => tag: String,
        /// A datagram is cut to this size. Without it, it is taken whole.
        "message_length_limit" | "body_size_limit" => limit: Option<Size>,
        /// Whether one line end is taken off the end of a datagram.
        "remove_newline" => chomps: Bool = "true",
        /// As that of `<transport>`.
        "receive_buffer_size" => receive_buffer: Option<Size>,
    }
}

options! {
    pub struct Source {
        /// The key that gets the sender's IP address.
        "source_address_key" => address_key: Option<String>,
        /// The key that gets the sender's host name.
        "source_hostname_key" | "source_host_key" => name_key: Option<String>,
    }
}

impl Source {
    pub fn add_to(&self, store: &mut Store, body: &mut Fields, peer: &Peer) {
        let Some(address) = peer.address().map(|address| address.ip()) else { return };
        if let Some(key) = &self.address_key {
            let text = store.write_text(|_, out| _ = write!(out, "{address}"));
            set_key(store, body, key, Value::Str(text));
        }
        if let Some(key) = &self.name_key {
            let name = store.add_str(&*host_name(address));
            set_key(store, body, key, name);
        }
    }
}

/// What is done to a message before it is parsed.
#[derive(Clone, Copy)]
pub enum Trim {
    RefuseAbove(Option<Size>),
    Datagram { cut_at: Option<Size>, chomps: bool },
}

impl Trim {
    pub fn apply(self, store: &Store, text: Text) -> Result<Text, String> {
        match self {
            Trim::RefuseAbove(Some(Size(limit))) if text.len() > limit => {
                Err(format!("it is longer than the limit of {limit} bytes (message_length_limit)"))
            }
            Trim::RefuseAbove(_) => Ok(text),
            Trim::Datagram { cut_at, chomps } => {
                let text = text.slice(0..cut_at.map_or(text.len(), |limit| limit.0.min(text.len())));
                Ok(if chomps { text.slice(0..chomp(store.text(text)).len()) } else { text })
            }
        }
    }
}

pub fn delimiter(build: &mut Build<'_>, written: Option<String>) -> Result<Delimiter, Reported> {
    match written.as_deref().unwrap_or("\n") {
        "" => Err(build.error_at("delimiter", "`delimiter` must not be empty")),
        text => Ok(Delimiter::separator(text.as_bytes())),
    }
}

/// `delimiter` counts for streams only.
pub fn server(build: &Build<'_>, on: Listening, delimiter: Delimiter, decoder: Box<dyn Decoder>) -> Box<dyn Input> {
    let spec = |delimiter| Spec {
        listen: on.spec,
        framing: Framing::Text(delimiter),
        decoder,
        instance: build.instance.clone(),
    };
    match on.transport {
        Transport::Udp => {
            Box::new(DatagramServer::new(spec(Delimiter::None), Some(on.receive_buffer), &build.environment.stop))
        }
        Transport::Tcp | Transport::Tls => Box::new(StreamServer::new(spec(delimiter))),
    }
}

fn build_tcp(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let listening = listen::read(build, 5170, &[Transport::Tcp, Transport::Tls]);
    let options = build.options::<TcpOptions>()?;
    let mut decoder = Plain::read(build, options.tag, Trim::RefuseAbove(options.limit))?;
    if let Some(security) = options.security {
        if security.clients.is_empty() {
            return Err(build.error_at("<security>", "<security> needs a <client>"));
        }
        for client in &security.clients {
            let (host, network) = (client.host.as_deref(), client.network.as_deref());
            decoder.clients.extend(client_networks(build, &client.section, host, network)?);
        }
    }
    let delimiter = delimiter(build, options.delimiter)?;
    Ok(server(build, listening?, delimiter, Box::new(decoder)))
}

fn build_udp(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let listening = listen::read(build, 5160, &[Transport::Udp]);
    let UdpOptions { tag, limit, chomps, receive_buffer } = build.options()?;
    let decoder = Plain::read(build, tag, Trim::Datagram { cut_at: limit, chomps: chomps.0 })?;
    let mut listening = listening?;
    listening.receive_buffer = receive_buffer.map_or(listening.receive_buffer, |size| size.0);
    Ok(server(build, listening, Delimiter::None, Box::new(decoder)))
}

struct Plain {
    trim: Trim,
    source: Source,
    /// If there are any, other senders are turned away.
    clients: Vec<IpNet>,
    tag: Tag,
    /// Messages are decoded on one thread, so nothing waits for it.
    state: Mutex<State>,
}

struct State {
    parser: Box<dyn Parser>,
    extractor: Extractor,
    parsed: Vec<Parsed>,
}

impl Plain {
    fn read(build: &mut Build<'_>, tag: String, trim: Trim) -> Result<Plain, Reported> {
        build.instance.tag = tag.into();
        let (parser, extractor, source) = (parser(build, ""), Extractor::read(build), build.options());
        let state = Mutex::new(State { parser: parser?, extractor: extractor?, parsed: Vec::new() });
        Ok(Plain { trim, source: source?, clients: Vec::new(), tag: build.instance.tag.clone(), state })
    }
}

impl Decoder for Plain {
    fn decode(&self, message: Message, peer: &Peer, out: &mut Records) -> Result<(), String> {
        let State { parser, extractor, parsed } = &mut *self.state.lock();
        let text = self.trim.apply(out.store(), message.text)?;
        parser.parse(out.store(), text, parsed).map_err(|error| error.to_string())?;
        for Parsed { time, mut body } in parsed.drain(..) {
            let tag = extractor.keys.take_tag(out.store(), &mut body);
            let time = extractor.time_unless(time, out.store(), &mut body)?.unwrap_or(out.now());
            self.source.add_to(out.store(), &mut body, peer);
            let record = Record::new(time, body);
            match tag {
                Some(tag) => {
                    let mut name = Vec::new();
                    write_to_s(&mut name, out.store(), tag);
                    out.push_tagged(&String::from_utf8_lossy(&name).into(), record);
                }
                None if extractor.keys.has_tag_key() => out.push_tagged(&self.tag, record),
                None => out.push(record),
            }
        }
        Ok(())
    }

    fn admits(&self, peer: &Peer) -> bool {
        let is_known = |network: &IpNet| peer.address().is_some_and(|address| network.contains(&address.ip()));
        self.clients.is_empty() || self.clients.iter().any(is_known)
    }
}
