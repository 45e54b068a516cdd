//! The `tcp` and `udp` inputs.

use skidway_net::{ListenOptions, ListenSpec, ServerOptions, ServerTlsOptions};
use skidway_options::{Located, OptionValue, Options, Reported, Table, choice, options};
use skidway_parsers::Parser;
use skidway_plugin::{Build, InputPlugin, Log};
use skidway_record::{Record, Value};

use super::{Decoder, Delimiter, Framing, Message, Peer, Records, Spec, StreamServer};

const TABLES: &[&Table] = &[PlainOptions::TABLE, ListenOptions::TABLE, ServerTlsOptions::TABLE, ServerOptions::TABLE];

pub const TCP: InputPlugin = InputPlugin {
    name: "tcp",
    help: "Takes JSON or lines of text over TCP, on port 5170 by default. A message may hold 32 MiB.",
    options: TABLES,
    build: |build| Ok(Box::new(StreamServer::new(spec(build)?))),
};

pub const UDP: InputPlugin = InputPlugin {
    name: "udp",
    help: "Takes JSON or lines of text over UDP, on port 5170 by default. A datagram may hold several messages.",
    options: TABLES,
    build: |build| spec(build).and_then(|spec| super::datagram_input(build, spec, None)),
};

choice! {
    enum Format { Json = "json", Text = "none" }
}

options! {
    struct PlainOptions {
        /// With `json`, each object is a record, an array goes under `msg`, and anything else becomes a dead letter.
        /// With `none`, each piece of text between separators goes under `log`.
        "format" => format: Format = "json",
        /// What ends a message under `format none`. It may hold escapes such as `\r`, `\n` and `\t`.
        "separator" => separator: Separator = "\\n",
        /// The parser for each message; it implies `format none`. A message that it doesn't fit goes on under `log`.
        "parser" => parser: Option<Located<String>>,
        /// The key under which to add the sender, such as `tcp://192.0.2.1:40312`.
        "source_address_key" => source_key: Option<String>,
    }
    no_effect: ["buffer_size", "chunk_size", "workers"],
}

struct Separator(Vec<u8>);

impl OptionValue for Separator {
    fn kind() -> String {
        String::kind()
    }

    fn parse(text: &str) -> Result<Separator, String> {
        let (mut separator, mut bytes) = (Vec::new(), text.bytes());
        while let Some(byte) = bytes.next() {
            separator.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
                Some(b'a') => 0x07,
                Some(b'b') => 0x08,
                Some(b't') => b'\t',
                Some(b'n') => b'\n',
                Some(b'v') => 0x0b,
                Some(b'f') => 0x0c,
                Some(b'r') => b'\r',
                Some(other) => other,
                None => byte,
            });
        }
        if separator.is_empty() { Err("it is empty".into()) } else { Ok(Separator(separator)) }
    }
}

fn spec(build: &mut Build<'_>) -> Result<Spec, Reported> {
    let (options, listen) = (build.options::<PlainOptions>(), ListenSpec::read(build, 5170));
    let PlainOptions { format, separator, parser, source_key } = options?;
    let parser = parser.map(|name| skidway_parsers::find(build, &name, &name.place)).transpose()?;
    let is_json = format == Format::Json && parser.is_none();
    Ok(Spec {
        listen: listen?,
        framing: if is_json { Framing::Json } else { Framing::Text(Delimiter::separator(&separator.0)) },
        decoder: Box::new(Plain { is_json, parser, source_key, log: build.instance.log.clone() }),
        instance: build.instance.clone(),
    })
}

struct Plain {
    is_json: bool,
    parser: Option<Parser>,
    source_key: Option<String>,
    log: Log,
}

impl Decoder for Plain {
    fn decode(&self, message: Message, peer: &Peer, out: &mut Records) -> Result<(), String> {
        let parsed = match (message.json, &self.parser) {
            (Some(Value::Map(body)), _) => Some(Record::new(out.now(), body)),
            (Some(array), _) => Some(out.single("msg", array)),
            (None, _) if self.is_json => return Err("not a JSON object or array; text needs `format none`".into()),
            (None, Some(parser)) => super::parse(parser, message.text, &self.log, out)?,
            (None, None) => None,
        };
        let mut record = parsed.unwrap_or_else(|| out.single("log", Value::Str(message.text)));
        super::add_source(&mut record, self.source_key.as_deref(), peer, out);
        out.push(record);
        Ok(())
    }
}
