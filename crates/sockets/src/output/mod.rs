//! One output that encodes records and writes them to a stream or as datagrams. Each plugin configures it.

mod chunked;
pub(crate) mod gelf;
pub(crate) mod plain;
mod rfc;
pub(crate) mod syslog;
#[cfg(test)]
mod tests;

use std::io::Write;

use skidway_net::{Client, ClientTlsOptions, Connector, Link};
use skidway_options::{Reported, choice};
use skidway_plugin::{Batching, Build, Chunk, Output, RecordFailure, Result, SendError};
use skidway_record::{Batch, Record};

use self::chunked::Chunker;

/// What UDP carries over IPv4.
const MAX_DATAGRAM: usize = 65_507;
/// A stream is written whenever this much is encoded.
const WRITE_SIZE: usize = 256 << 10;
const KEPT_BUFFER: usize = 4 << 20;

trait Encode: Send {
    /// Appends one message, with what ends it. After an error the caller discards what was appended.
    fn record(&mut self, out: &mut Vec<u8>, batch: &Batch, record: &Record) -> Result<(), String>;

    /// Writes the messages one after another, through the empty buffer `out`.
    fn stream(&mut self, link: &mut Link, out: &mut Vec<u8>, chunk: &Chunk<'_>) -> Result<Vec<RecordFailure>> {
        let mut failures = Vec::new();
        for (index, (batch, record)) in chunk.batch_records().enumerate() {
            let start = out.len();
            if let Err(reason) = self.record(out, batch, record) {
                out.truncate(start);
                failures.push(RecordFailure { index, retry: false, reason });
            }
            if out.len() >= WRITE_SIZE {
                link.write_all(out)?;
                out.clear();
            }
        }
        link.write_all(out)?;
        Ok(failures)
    }

    /// Whether a chunk may hold several tags and groups.
    fn mixes_tags(&self) -> bool {
        true
    }

    fn duplicate(&self) -> Box<dyn Encode>;
}

#[derive(Clone)]
enum Transport {
    Stream,
    /// A datagram for each message.
    Datagrams,
    Gelf(Box<Chunker>),
}

choice! {
    enum Protocol {
        Udp = "udp",
        /// With TLS if `tls` is on.
        Tcp = "tcp",
        Tls = "tls",
    }
}

fn connector(build: &mut Build<'_>, protocol: Protocol, default_port: u16) -> Result<Connector, Reported> {
    let mut connector = Connector::read(build, default_port)?;
    match (protocol, connector.tls.is_some()) {
        (Protocol::Udp, true) => return Err(build.error_at("tls", "datagrams can't be sent with `tls`; use TCP")),
        (Protocol::Udp, false) => connector.address = connector.address.over_udp(),
        (Protocol::Tls, false) => {
            connector.tls = ClientTlsOptions { enabled: true, ..build.options()? }.lower(build)?
        }
        _ => {}
    }
    Ok(connector)
}

struct Sender {
    client: Client,
    encoder: Box<dyn Encode>,
    transport: Transport,
    buffer: Vec<u8>,
}

impl Sender {
    fn boxed(connector: Connector, encoder: Box<dyn Encode>, transport: Transport) -> Box<dyn Output> {
        Box::new(Sender { client: Client::new(connector), encoder, transport, buffer: Vec::new() })
    }
}

impl Output for Sender {
    fn start(&mut self) -> Result<()> {
        self.client.connector().check()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let (encoder, out) = (&mut *self.encoder, &mut self.buffer);
        let failures = self.client.exchange(|link| match &mut self.transport {
            Transport::Stream => encoder.stream(link, out, chunk),
            Transport::Datagrams => write_each(encoder, out, chunk, |message| write_datagram(link, message)),
            Transport::Gelf(chunker) => write_each(encoder, out, chunk, |message| chunker.write(link, message)),
        });
        out.clear();
        out.shrink_to(KEPT_BUFFER);
        SendError::unless_empty(failures?)
    }

    fn batching(&self) -> Batching {
        Batching { mixes_tags: self.encoder.mixes_tags(), ..Batching::default() }
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Sender::boxed(self.client.connector().clone(), self.encoder.duplicate(), self.transport.clone()))
    }

    fn close(&mut self) {
        self.client.close();
    }
}

/// What became of one message, when nothing is wrong with the connection: an error is the reason to refuse it.
type Verdict = Result<(), String>;

fn write_each(
    encoder: &mut dyn Encode,
    out: &mut Vec<u8>,
    chunk: &Chunk<'_>,
    mut write: impl FnMut(&[u8]) -> Result<Verdict>,
) -> Result<Vec<RecordFailure>> {
    let mut failures = Vec::new();
    for (index, (batch, record)) in chunk.batch_records().enumerate() {
        out.clear();
        let verdict = match encoder.record(out, batch, record) {
            Ok(()) => write(out)?,
            refused => refused,
        };
        failures.extend(verdict.err().map(|reason| RecordFailure { index, retry: false, reason }));
    }
    Ok(failures)
}

fn write_datagram(link: &mut Link, message: &[u8]) -> Result<Verdict> {
    if message.len() > MAX_DATAGRAM {
        return Ok(Err(format!("it takes {} bytes, and the limit of a datagram is {MAX_DATAGRAM}", message.len())));
    }
    link.write_all(message)?;
    Ok(Ok(()))
}
