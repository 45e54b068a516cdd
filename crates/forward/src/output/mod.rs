//! The `forward` output.

mod balance;
mod encode;
mod options;
mod peer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skidway_formats::events::Shape;
use skidway_net::Connector;
use skidway_net::compression::Compression;
use skidway_plugin::{Chunk, Level, Log, Output, Result, SendError, anyhow};
use skidway_select::Template;

use self::balance::Balancer;
use self::encode::Encoder;
pub(crate) use self::options::PLUGIN;
use self::peer::Peer;
use crate::handshake::Credentials;

#[derive(Clone, Debug)]
pub struct Spec {
    pub nodes: Vec<Node>,
    /// How long a node that has failed gets only what no other takes.
    pub recover_wait: Duration,
    /// Whether the start fails unless every node takes a connection and the handshake.
    pub verifies_nodes: bool,
}

/// One receiver.
#[derive(Clone, Debug)]
pub struct Node {
    pub connector: Connector,
    pub credentials: Option<Credentials>,
    pub format: Format,
    /// For an acknowledgement, in place of the connection's I/O timeout.
    pub ack_timeout: Option<Duration>,
    /// Its share of the chunks.
    pub weight: u32,
    /// Whether it gets chunks only while the others fail.
    pub is_standby: bool,
}

/// How records are written for a receiver.
#[derive(Clone, Debug)]
pub struct Format {
    /// In place of the records' tag. If it reads the record, each is a message of its own, and is not compressed.
    pub tag: Option<Template>,
    pub shape: Shape,
    pub compression: Option<Compression>,
    pub asks_for_acks: bool,
    /// Whether a message has options even if nothing else calls for them.
    pub always_has_options: bool,
    pub extra_options: Vec<(String, String)>,
}

pub struct ForwardOutput {
    spec: Arc<Spec>,
    log: Log,
    /// Shared by the workers.
    balancer: Arc<Mutex<Balancer>>,
    peers: Vec<Peer>,
    encoder: Encoder,
}

impl ForwardOutput {
    pub fn new(spec: Spec, log: Log) -> ForwardOutput {
        let shares = spec.nodes.iter().map(|node| (node.weight, node.is_standby));
        let balancer = Arc::new(Mutex::new(Balancer::new(shares, spec.recover_wait)));
        ForwardOutput::sharing(Arc::new(spec), log, balancer)
    }

    fn sharing(spec: Arc<Spec>, log: Log, balancer: Arc<Mutex<Balancer>>) -> ForwardOutput {
        let peers = spec.nodes.iter().map(Peer::new).collect();
        ForwardOutput { spec, log, balancer, peers, encoder: Encoder::default() }
    }
}

impl Output for ForwardOutput {
    fn start(&mut self) -> Result<()> {
        self.spec.nodes.iter().try_for_each(|node| node.connector.check())?;
        let mut verified = self.peers.iter_mut().zip(&self.spec.nodes).filter(|_| self.spec.verifies_nodes);
        verified.try_for_each(|(peer, node)| peer.verify(node))
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let (order, mut failure, mut too_large) = (self.balancer.lock().order(Instant::now()), None, None);
        for index in order {
            if let Some(error) = failure.take() {
                self.log.sparingly(Level::Warn, format_args!("{error:#}; the next node is tried"));
            }
            let sent = self.peers[index].send(&self.spec.nodes[index], chunk, &mut self.encoder);
            self.balancer.lock().note(index, matches!(sent, Err(SendError::Retry(_))).then(Instant::now));
            match sent {
                Err(SendError::Retry(error)) => failure = Some(error),
                Err(error @ SendError::TooLarge(_)) => too_large = Some(error),
                stored => return stored,
            }
        }
        Err(too_large
            .or(failure.map(SendError::Retry))
            .unwrap_or_else(|| anyhow!("there is no node to send to").into()))
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(ForwardOutput::sharing(self.spec.clone(), self.log.clone(), self.balancer.clone())))
    }

    fn close(&mut self) {
        self.peers.iter_mut().for_each(Peer::close);
    }
}
