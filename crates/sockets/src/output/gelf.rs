//! The `gelf` output.

use skidway_formats::gelf::{Encoder, GelfOptions};
use skidway_net::{ClientOptions, ClientTlsOptions, DestinationOptions};
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Output, OutputPlugin};
use skidway_record::{Batch, Record};

use super::chunked::{Chunker, MAX_PACKET_SIZE};
use super::{Encode, Protocol, Sender, Transport};

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "gelf",
    help: "Sends records to Graylog or another GELF receiver, on port 12201 by default. Fields that GELF doesn't \
           define are flattened under keys that start with `_`; `id` becomes `_id_`.",
    options: &[
        TransportOptions::TABLE,
        GelfOptions::TABLE,
        DestinationOptions::TABLE,
        ClientTlsOptions::TABLE,
        ClientOptions::TABLE,
    ],
    build,
};

options! {
    struct TransportOptions {
        /// The protocol.
        "mode" => mode: Protocol = "udp",
        /// The key under which to send the tag.
        "gelf_tag_key" => tag_key: Option<String>,
        /// Over UDP, how many bytes of a message go in one datagram. A record that needs more than 128 datagrams
        /// becomes a dead letter.
        "packet_size" => packet_size: usize = "1420",
        /// Whether to compress messages over UDP with gzip. One that is larger than `packet_size` always is.
        "compress" => compress: bool = "on",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (options, keys) = (build.options::<TransportOptions>(), build.options::<GelfOptions>());
    let TransportOptions { mode, tag_key, packet_size, compress } = options?;
    let connector = super::connector(build, mode, 12201)?;
    let transport = match (mode, packet_size) {
        (Protocol::Tcp | Protocol::Tls, _) => Transport::Stream,
        (Protocol::Udp, 1..=MAX_PACKET_SIZE) => Transport::Gelf(Box::new(Chunker::new(packet_size, compress))),
        _ => return Err(build.error_at("packet_size", format!("`packet_size` must be from 1 to {MAX_PACKET_SIZE}"))),
    };
    let encoder = Gelf { encoder: keys?.encoder().with_tag_key(tag_key), is_stream: mode != Protocol::Udp };
    Ok(Sender::boxed(connector, Box::new(encoder), transport))
}

#[derive(Clone)]
struct Gelf {
    encoder: Encoder,
    is_stream: bool,
}

impl Encode for Gelf {
    fn record(&mut self, out: &mut Vec<u8>, batch: &Batch, record: &Record) -> Result<(), String> {
        self.encoder.record(out, &batch.tag, &batch.store, record).map_err(|error| error.to_string())?;
        out.extend(self.is_stream.then_some(0));
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn Encode> {
        Box::new(self.clone())
    }
}
