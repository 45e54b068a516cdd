//! The `tcp` and `udp` outputs.

use std::io::Write;

use skidway_formats::Lenient;
use skidway_formats::events::{self, Shape};
use skidway_formats::json::{self, JsonOptions, Layout};
use skidway_net::{ClientOptions, ClientTlsOptions, DestinationOptions, Link};
use skidway_options::{OptionValue, Options, Reported, Table, choice, options};
use skidway_plugin::{Build, Chunk, Output, OutputPlugin, RecordFailure, Result};
use skidway_record::{Batch, Record};
use skidway_select::{Scope, Template};

use super::{Encode, Protocol, Sender, Transport};

const TABLES: &[&Table] = &[
    PlainOptions::TABLE,
    JsonOptions::TABLE,
    DestinationOptions::TABLE,
    ClientTlsOptions::TABLE,
    ClientOptions::TABLE,
];

pub const TCP: OutputPlugin = OutputPlugin {
    name: "tcp",
    help: "Writes records to a TCP connection, on port 5170 by default.",
    options: TABLES,
    build: |build| output(build, Protocol::Tcp, Transport::Stream),
};

pub const UDP: OutputPlugin = OutputPlugin {
    name: "udp",
    help: "Sends each record in a UDP datagram, to port 5170 by default. JSON ends with a line feed. A record of more \
           than 65,507 bytes becomes a dead letter.",
    options: TABLES,
    build: |build| output(build, Protocol::Udp, Transport::Datagrams),
};

choice! {
    #[derive(Default)]
    enum Format {
        #[default]
        MessagePack = "msgpack",
        Json = "json",
        JsonLines = "json_lines",
        JsonStream = "json_stream",
    }
}

options! {
    struct PlainOptions {
        /// `msgpack` writes `[[time, metadata], record]` for each record. `json_lines` writes an object on each line,
        /// `json` an array for each flush or datagram, and `json_stream` objects with nothing between them.
        "format" => format: Lenient<Format> = "msgpack",
        /// A field such as `$log`, or a template of several, to send with a line feed in place of the record. A
        /// record that lacks the field becomes a dead letter.
        "raw_message_key" => raw: Option<Raw>,
    }
}

fn output(build: &mut Build<'_>, protocol: Protocol, transport: Transport) -> Result<Box<dyn Output>, Reported> {
    let (options, json) = (build.options::<PlainOptions>(), build.options::<JsonOptions>());
    let connector = super::connector(build, protocol, 5170);
    let (PlainOptions { format, raw }, json) = (options?, json?);
    let json = |layout| Box::new(Whole::Json(json.encoder(layout, build.environment.escape_unicode), layout));
    let encoder: Box<dyn Encode> = match (raw, format.0) {
        (Some(raw), _) => Box::new(raw),
        (None, Format::MessagePack) => Box::new(Whole::MessagePack),
        (None, Format::Json) => json(Layout::Array),
        (None, Format::JsonLines) => json(Layout::Lines),
        (None, Format::JsonStream) => json(Layout::Stream),
    };
    Ok(Sender::boxed(connector?, encoder, transport))
}

/// The formats that hold all of a record.
#[derive(Clone)]
enum Whole {
    MessagePack,
    Json(json::Encoder, Layout),
}

impl Encode for Whole {
    fn record(&mut self, out: &mut Vec<u8>, batch: &Batch, record: &Record) -> Result<(), String> {
        let (store, group) = (&batch.store, batch.group.map(|group| (&batch.store, group)));
        match self {
            Whole::MessagePack => _ = events::write_all(out, group, [(store, record)].into_iter(), Shape::WithMetadata),
            Whole::Json(encoder, layout) => {
                let is_array = *layout == Layout::Array;
                out.extend(is_array.then_some(b'['));
                encoder.record(out, store, record, group);
                out.extend_from_slice(if is_array { b"]\n" } else { b"\n" });
            }
        }
        Ok(())
    }

    fn stream(&mut self, link: &mut Link, out: &mut Vec<u8>, chunk: &Chunk<'_>) -> Result<Vec<RecordFailure>> {
        match self {
            Whole::MessagePack => _ = events::write_all(out, chunk.group(), chunk.records(), Shape::WithMetadata),
            Whole::Json(encoder, _) => encoder.chunk(out, chunk),
        }
        link.write_all(out)?;
        Ok(Vec::new())
    }

    fn mixes_tags(&self) -> bool {
        false
    }

    fn duplicate(&self) -> Box<dyn Encode> {
        Box::new(self.clone())
    }
}

#[derive(Clone)]
struct Raw(Template);

impl OptionValue for Raw {
    fn kind() -> String {
        Template::kind()
    }

    /// A bare name means its field: the same text for every record would lose them all.
    fn parse(text: &str) -> Result<Raw, String> {
        if text.contains('$') { Template::parse(text) } else { Template::parse(&format!("${text}")) }.map(Raw)
    }
}

impl Encode for Raw {
    fn record(&mut self, out: &mut Vec<u8>, batch: &Batch, record: &Record) -> Result<(), String> {
        let start = out.len();
        let missing = self.0.render(Scope::new(&batch.tag, &batch.store, record.body), out);
        if let Some(field) = missing.filter(|_| out.len() == start) {
            return Err(format!("it has no `{field}`, which `raw_message_key` names"));
        }
        out.push(b'\n');
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn Encode> {
        Box::new(self.clone())
    }
}
