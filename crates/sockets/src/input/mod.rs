//! A stream server and a datagram server. Each input is a [`Spec`] for one of them.

mod datagram;
mod decode;
mod frame;
pub(crate) mod plain;
mod stream;
pub(crate) mod syslog;
#[cfg(test)]
mod tests;

use skidway_net::{ListenSpec, MAX_REQUEST};
use skidway_options::Reported;
use skidway_parsers::Parser;
use skidway_plugin::{Build, Input, InputContext, Instance, Log};
use skidway_record::{Record, Store, Text, Time};

pub use self::datagram::DatagramServer;
pub use self::decode::{Decoder, Message, Peer, Records};
pub use self::frame::{Delimiter, Framing};
pub use self::stream::StreamServer;

/// The size of the largest message.
const MESSAGE_LIMIT: usize = MAX_REQUEST;

pub struct Spec {
    pub listen: ListenSpec,
    pub framing: Framing,
    pub decoder: Box<dyn Decoder>,
    pub instance: Instance,
}

impl Spec {
    /// Each line is sent on its own, from 127.0.0.1; JSON may span lines.
    fn rehearse(&self, scheme: &str, lines: &[String], context: &InputContext) {
        let (mut records, mut pieces) = (Records::new(&self.instance.tag, Store::default()), Vec::new());
        let whole = [lines.join("\n")];
        for message in if matches!(self.framing, Framing::Json) { &whole } else { lines } {
            let text = records.store().add_text(message);
            self.framing.cut_datagram(records.store(), text, &mut pieces);
        }
        records.decode(&*self.decoder, &pieces, &Peer::new(scheme, Some(([127, 0, 0, 1], 40000).into())));
        records.emit(context);
    }
}

/// A datagram server, unless the config expects TLS of it.
fn datagram_input(build: &mut Build<'_>, spec: Spec, buffer: Option<usize>) -> Result<Box<dyn Input>, Reported> {
    if spec.listen.tls.is_some() {
        return Err(build.error_at("tls", "datagrams can't be received with `tls`; use TCP"));
    }
    Ok(Box::new(DatagramServer::new(spec, buffer, &build.environment.stop)))
}

/// `None` if the parser doesn't fit the text.
fn parse(parser: &Parser, text: Text, log: &Log, out: &mut Records) -> Result<Option<Record>, String> {
    let parsed = parser.parse(out.store(), text, log).map_err(|limit| limit.to_string())?;
    // Senders without a clock write the epoch.
    let time = |time: Option<Time>| time.filter(|time| *time != Time::default()).unwrap_or(out.now());
    Ok(parsed.map(|parsed| Record::new(time(parsed.time), parsed.body)))
}

fn add_source(record: &mut Record, key: Option<&str>, peer: &Peer, out: &mut Records) {
    if let Some(key) = key {
        let store = out.store();
        let (key, url) = (store.add_text(key), store.add_str(peer.url()));
        store.append(&mut record.body, key, url);
    }
}
