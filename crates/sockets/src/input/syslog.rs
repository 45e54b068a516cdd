//! The `syslog` input.

use std::path::PathBuf;

use skidway_formats::Lenient;
use skidway_net::{ListenAddress, ListenOptions, ListenSpec, Permissions, ServerOptions, ServerTlsOptions};
use skidway_options::{Options, Reported, Size, choice, options};
use skidway_parsers::Parser;
use skidway_plugin::{Build, Input, InputPlugin, Log};
use skidway_record::Value;

use super::{Decoder, Delimiter, Framing, Message, Peer, Records, Spec, StreamServer};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "syslog",
    help: "Takes syslog messages on a Unix socket, or over TCP or UDP on port 5140 by default. A message may hold \
           32 MiB.",
    options: &[SyslogOptions::TABLE, ListenOptions::TABLE, ServerTlsOptions::TABLE, ServerOptions::TABLE],
    build,
};

choice! {
    enum Mode { UnixDatagrams = "unix_udp", UnixStream = "unix_tcp", Tcp = "tcp", Udp = "udp" }
}

choice! {
    #[derive(Default)]
    enum Format {
        #[default]
        Newline = "newline",
        OctetCounting = "octet_counting" | "octet",
    }
}

options! {
    struct SyslogOptions {
        /// The kind of socket. `unix_udp` and `unix_tcp` are Unix sockets for datagrams and for streams.
        "mode" => mode: Mode = "unix_udp",
        /// The Unix socket to make.
        "path" => path: Option<PathBuf>,
        /// That socket's permissions, in octal. A sender needs to write.
        "unix_perm" => permissions: Permissions = "0644",
        /// How messages are told apart on a stream (RFC 6587). With `newline`, a line feed or a NUL ends each. With
        /// `octet_counting`, its length comes first; one without a length is read as a line.
        "format" => format: Lenient<Format> = "newline",
        /// The parser for each message. Without it, `syslog-rfc5424`, or on a Unix socket `syslog-rfc3164-local`.
        /// A message that it doesn't fit becomes a dead letter.
        "parser" => parser: Option<String>,
        /// The key under which to keep the message as it came. The `syslog` output relays this field unchanged.
        "raw_message_key" => raw_key: Option<String>,
        /// The key under which to add the sender, such as `udp://192.0.2.1:40312`.
        "source_address_key" => source_key: Option<String>,
        /// How many bytes of datagrams the kernel is asked to hold. It grants at most `net.core.rmem_max`.
        "receive_buffer_size" => receive_buffer: Size = "8MiB",
    }
    no_effect: ["buffer_chunk_size", "buffer_max_size"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, listen) = (build.options::<SyslogOptions>(), ListenSpec::read(build, 5140));
    let SyslogOptions { mode, path, permissions, format, parser, raw_key, source_key, receive_buffer } = options?;
    let (mut listen, is_unix) = (listen?, matches!(mode, Mode::UnixDatagrams | Mode::UnixStream));
    if is_unix {
        let path = path.ok_or_else(|| build.error_at("mode", "syslog needs `path`, or `mode` tcp or udp"))?;
        listen.address = ListenAddress::Unix { path, mode: Some(permissions.0) };
    }
    let parser = parser.as_deref().unwrap_or(if is_unix { "syslog-rfc3164-local" } else { "syslog-rfc5424" });
    let parser = skidway_parsers::find(build, parser, build.section.place_of("parser"))?;
    let decoder = Box::new(Syslog { parser, raw_key, source_key, log: build.instance.log.clone() });
    let instance = build.instance.clone();
    let spec = |delimiter| Spec { listen, framing: Framing::Text(delimiter), decoder, instance };
    match (mode, format.0) {
        (Mode::Udp | Mode::UnixDatagrams, _) => {
            super::datagram_input(build, spec(Delimiter::None), Some(receive_buffer.0).filter(|&size| size > 0))
        }
        (_, Format::Newline) => Ok(Box::new(StreamServer::new(spec(Delimiter::LineEnd)))),
        (_, Format::OctetCounting) => Ok(Box::new(StreamServer::new(spec(Delimiter::Counted)))),
    }
}

struct Syslog {
    parser: Parser,
    raw_key: Option<String>,
    source_key: Option<String>,
    log: Log,
}

impl Decoder for Syslog {
    fn decode(&self, message: Message, peer: &Peer, out: &mut Records) -> Result<(), String> {
        let parsed = super::parse(&self.parser, message.text, &self.log, out)?;
        let mut record = parsed.ok_or_else(|| format!("the parser `{}` doesn't fit it", self.parser.name()))?;
        if let Some(key) = &self.raw_key {
            let key = out.store().add_text(key);
            out.store().append(&mut record.body, key, Value::Bin(message.text));
        }
        super::add_source(&mut record, self.source_key.as_deref(), peer, out);
        out.push(record);
        Ok(())
    }
}
