//! From messages to batches.

use std::fmt::Write;
use std::net::SocketAddr;

use skidway_formats::split::Piece;
use skidway_parsers::LimitError;
use skidway_plugin::{Ack, InputContext};
use skidway_record::{Batch, Field, Record, Store, Tag, Text, Time, Value};

use super::MESSAGE_LIMIT;

/// Turns one message into records.
pub trait Decoder: Send + Sync {
    /// An error sets the message aside as a dead letter, with this reason.
    fn decode(&self, message: Message, peer: &Peer, out: &mut Records) -> Result<(), String>;

    /// Whether this sender's connection is served.
    fn admits(&self, _peer: &Peer) -> bool {
        true
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Message {
    /// Its bytes, in [`Records::store`].
    pub text: Text,
    /// Its value, if the framing is JSON and it is an object or an array.
    pub json: Option<Value>,
}

/// The sender of a message.
#[derive(Clone, Debug)]
pub struct Peer {
    address: Option<SocketAddr>,
    url: String,
}

impl Peer {
    /// `scheme` is `tcp` or `udp`. A Unix socket's peer has no address.
    pub(crate) fn new(scheme: &str, address: Option<SocketAddr>) -> Peer {
        let mut peer = Peer { address, url: String::new() };
        peer.write_url(scheme);
        peer
    }

    pub(crate) fn change_to(&mut self, scheme: &str, address: Option<SocketAddr>) {
        if self.address != address {
            self.address = address;
            self.write_url(scheme);
        }
    }

    fn write_url(&mut self, scheme: &str) {
        self.url.clear();
        match self.address {
            Some(address) => _ = write!(self.url, "{scheme}://{}:{}", address.ip(), address.port()),
            None => self.url.push_str("unix://unavailable"),
        }
    }

    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// Such as `tcp://192.0.2.1:40312`.
    pub fn url(&self) -> &str {
        &self.url
    }
}

/// The records of one read, or of one burst of datagrams.
pub struct Records {
    batch: Batch,
    /// Copies of those that have another tag than the input: a batch for each run of one tag.
    retagged: Vec<Batch>,
    now: Time,
}

impl Records {
    pub(crate) fn new(tag: &Tag, store: Store) -> Records {
        Records { batch: Batch::with_store(tag.clone(), store), retagged: Vec::new(), now: Time::now() }
    }

    pub fn store(&mut self) -> &mut Store {
        &mut self.batch.store
    }

    /// When the messages arrived.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Adds a record under the input's tag.
    pub fn push(&mut self, record: Record) {
        self.batch.records.push(record);
    }

    pub fn push_tagged(&mut self, tag: &Tag, record: Record) {
        let mut batch = self.retagged.pop_if(|last| last.tag == *tag).unwrap_or_else(|| Batch::new(tag.clone()));
        batch.import(&self.batch.store, record);
        self.retagged.push(batch);
    }

    /// A record of this moment with one field.
    pub fn single(&mut self, key: &str, value: Value) -> Record {
        let key = self.store().add_text(key);
        Record::new(self.now, self.store().add_fields([Field::new(key, value)]))
    }

    pub(crate) fn decode(&mut self, decoder: &dyn Decoder, pieces: &[Piece], peer: &Peer) {
        self.batch.records.reserve(pieces.len());
        for &piece in pieces {
            let (text, outcome) = match piece {
                Piece::Line(text) => (text, decoder.decode(Message { text, json: None }, peer, self)),
                Piece::Json(value, text) => (text, decoder.decode(Message { text, json: Some(value) }, peer, self)),
                Piece::TooLong(text) => {
                    (text, Err(format!("a part of a message past the limit of {} MiB", MESSAGE_LIMIT >> 20)))
                }
                Piece::TooDeep(text) => (text, Err(LimitError::Nesting.to_string())),
            };
            if let Err(reason) = outcome {
                let record = self.single("log", Value::Str(text));
                self.batch.reject(record, format_args!("{reason} (from {})", peer.url));
            }
        }
    }

    pub(crate) fn emit(self, context: &InputContext) {
        for batch in std::iter::once(self.batch).chain(self.retagged) {
            if !batch.records.is_empty() || !batch.rejected.is_empty() {
                context.emit(batch, Ack::none());
            }
        }
    }
}
