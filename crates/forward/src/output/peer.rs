//! The connection to one receiver.

use std::io::{Read, Write};

use skidway_net::{Client, Link};
use skidway_plugin::{Chunk, Context, RecordFailure, Result, ensure};
use skidway_record::{Store, Value};

use super::Node;
use super::encode::{ChunkId, Encoder};
use crate::frame::{MAX_SHORT_MESSAGE, Scanner, bytes_at};
use crate::handshake::{Credentials, Login, arguments};

pub struct Peer(Client);

impl Peer {
    pub fn new(node: &Node) -> Peer {
        Peer(Client::new(node.connector.clone()))
    }

    /// Sends every record that the protocol can carry, and gives the others.
    pub fn send(&mut self, node: &Node, chunk: &Chunk<'_>, encoder: &mut Encoder) -> Result<Vec<RecordFailure>> {
        self.0.exchange(|link| {
            let mut talk = Conversation::begin(link, node)?;
            encoder.encode(chunk, &node.format, |messages, ids| {
                talk.link.write_all(messages)?;
                ids.iter().try_for_each(|id| talk.await_ack(id)).context("no acknowledgement came")
            })
        })
    }

    pub fn verify(&mut self, node: &Node) -> Result<()> {
        self.0.exchange(|link| Conversation::begin(link, node).map(drop))
    }

    pub fn close(&mut self) {
        self.0.close();
    }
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
            ensure!(count > 0, "the receiver has closed the connection");
            self.unread.extend_from_slice(&bytes[..count]);
        }
    }
}
