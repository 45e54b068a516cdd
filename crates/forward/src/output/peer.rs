//! The connection to one receiver.

use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
use std::io::{self, Read, Write};

use skidway_net::{Client, Link};
use skidway_plugin::{Chunk, Context, Error, Result, SendError, anyhow, ensure};
use skidway_record::{Store, Value};

use super::Node;
use super::encode::{ChunkId, Encoder, probe};
use crate::frame::{MAX_SHORT_MESSAGE, Scanner, bytes_at};
use crate::handshake::{Credentials, Login, arguments};

/// No receiver has a limit below this, so a smaller message has failed for another reason.
const SURELY_FITS: usize = 4 << 10;

pub struct Peer(Client);

impl Peer {
    pub fn new(node: &Node) -> Peer {
        Peer(Client::new(node.connector.clone()))
    }

    pub fn send(&mut self, node: &Node, chunk: &Chunk<'_>, encoder: &mut Encoder) -> Result<(), SendError> {
        let mut size = 0;
        let sent = self.0.exchange(|link| {
            let mut talk = Conversation::begin(link, node)?;
            encoder.encode(chunk, &node.format, |messages, ids| {
                size = messages.len();
                talk.deliver(messages, ids)
            })
        });
        match sent {
            Ok(unfit) => SendError::unless_empty(unfit),
            Err(error) if is_hang_up(&error) && self.refuses_size(node, chunk.tag(), size) => {
                let address = &node.connector.address;
                Err(SendError::TooLarge(anyhow!("a message of {size} bytes is past the limit of {address}")))
            }
            Err(error) => Err(SendError::Retry(error)),
        }
    }

    /// A receiver refuses a message by hanging up, as it also does when it is full or going down. Messages without
    /// events tell these apart. Two small ones go first, since some receivers take only one on a connection.
    fn refuses_size(&mut self, node: &Node, tag: &str, size: usize) -> bool {
        if size <= SURELY_FITS || !node.format.asks_for_acks {
            return false;
        }
        let mut taken = 0;
        let probed = self.0.exchange(|link| {
            let mut talk = Conversation::begin(link, node)?;
            [0, 0, size].into_iter().try_for_each(|size| {
                let (message, id) = probe(tag, size);
                talk.deliver(&message, &[id]).map(|()| taken += 1)
            })
        });
        taken == 2 && probed.is_err_and(|error| is_hang_up(&error))
    }

    pub fn verify(&mut self, node: &Node) -> Result<()> {
        self.0.exchange(|link| Conversation::begin(link, node).map(drop))
    }

    pub fn close(&mut self) {
        self.0.close();
    }
}

fn is_hang_up(error: &Error) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    matches!(kind, Some(BrokenPipe | ConnectionReset | UnexpectedEof))
}

struct Conversation<'a> {
    link: &'a mut Link,
    unread: Vec<u8>,
}

impl<'a> Conversation<'a> {
    fn begin(link: &'a mut Link, node: &Node) -> Result<Conversation<'a>> {
        let mut talk = Conversation { link, unread: Vec::new() };
        if talk.link.is_new() {
            if let Some(credentials) = &node.credentials {
                talk.log_in(credentials).context("the handshake failed")?;
            }
            talk.link.set_read_timeout(node.ack_timeout.unwrap_or(node.connector.net.io_timeout));
        }
        Ok(talk)
    }

    fn log_in(&mut self, credentials: &Credentials) -> Result<()> {
        let helo = self.next().context("no HELO came; does the receiver have a shared key?")?;
        let login = Login::new(credentials, &helo)?;
        self.link.write_all(&login.ping())?;
        login.check(&self.next().context("no PONG came; is the shared key right?")?)
    }

    fn deliver(&mut self, messages: &[u8], ids: &[ChunkId]) -> Result<()> {
        self.link.write_all(messages)?;
        ids.iter().try_for_each(|id| self.await_ack(id)).context("no acknowledgement came")
    }

    fn await_ack(&mut self, id: &ChunkId) -> Result<()> {
        let (store, reply) = self.next()?;
        ensure!(arguments(&store, reply, "HELO").is_none(), "the receiver asks for a shared key");
        ensure!(bytes_at(&store, reply, "ack") == Some(id), "the receiver has answered something else");
        Ok(())
    }

    fn next(&mut self) -> Result<(Store, Value)> {
        let mut scanner = Scanner::new(MAX_SHORT_MESSAGE);
        loop {
            if let Some(reply) = scanner.take(&mut self.unread)? {
                return Ok(reply);
            }
            let mut bytes = [0; 1024];
            let count = self.link.read(&mut bytes)?;
            ensure!(count > 0, io::Error::new(UnexpectedEof, "the receiver has closed the connection"));
            self.unread.extend_from_slice(&bytes[..count]);
        }
    }
}
