//! Sends each chunk as one bulk request, to the nodes in turn.

use std::io::Write;
use std::time::{Duration, Instant};

use memchr::memmem;
use skidway_http::StatusCode;
use skidway_http::client::{Response, judge};
use skidway_plugin::{Batching, Chunk, Context, Level, Log, Output, Result, SendError};

use crate::blocked::Blocked;
use crate::bulk::Bulk;
use crate::node::{Node, NodeSpec};
use crate::reply;

/// Bounds the reply, which for short records is many times the size of the request.
pub const MAX_ITEMS: usize = 20_000;

/// How one of the two products makes documents of records.
pub trait Encoder: Clone + Send + 'static {
    /// Adds an item for each record. It may first ask things of the node; after an error the chunk is tried again.
    fn encode(&mut self, chunk: &Chunk<'_>, node: &mut Node, bulk: &mut Bulk) -> Result<()>;
}

#[derive(Clone)]
pub struct Spec<E> {
    /// Never empty.
    pub nodes: Vec<(NodeSpec, E)>,
    /// How long a node that has failed is asked only after the others.
    pub rest: Duration,
    /// More types of an item's error that make its record a dead letter.
    pub final_errors: Vec<String>,
    pub prints_requests: bool,
}

pub struct Elastic<E> {
    spec: Spec<E>,
    members: Vec<Member<E>>,
    turn: usize,
    bulk: Bulk,
    packed: Vec<u8>,
    blocked: Blocked,
    log: Log,
}

struct Member<E> {
    node: Node,
    encoder: E,
    failed: Option<Instant>,
}

impl<E: Encoder> Elastic<E> {
    pub fn output(spec: Spec<E>, log: Log) -> Box<dyn Output> {
        let member = |(node, encoder)| Member { node: Node::new(node), encoder, failed: None };
        let members = spec.nodes.iter().cloned().map(member).collect();
        Box::new(Elastic {
            spec,
            members,
            turn: 0,
            bulk: Bulk::default(),
            packed: Vec::new(),
            blocked: Blocked::default(),
            log,
        })
    }

    fn send_to(&mut self, member: usize, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let Member { node, encoder, .. } = &mut self.members[member];
        self.bulk.clear();
        encoder.encode(chunk, node, &mut self.bulk)?;
        let mut failures = std::mem::take(&mut self.bulk.refused);
        if self.bulk.positions.is_empty() {
            return SendError::unless_empty(failures);
        }
        if self.spec.prints_requests {
            // A trace that can't be written is no reason to hold records back.
            _ = std::io::stdout().lock().write_all(&self.bulk.body);
        }
        let response = node.post_bulk(&mut self.bulk.body, &mut self.packed)?;
        if !node.is_typeless && refuses_types(&response) {
            node.is_typeless = true;
            let address = &node.spec.connector.address;
            self.log.sparingly(Level::Info, format_args!("{address} takes no `_type`, so it is left out from now on"));
            return self.send_to(member, chunk);
        }
        judge(response.status, || node.describe(&response))?;
        if !reply::says_all_stored(&response.body) {
            let found =
                reply::failures(response.body, &self.bulk.positions, &self.spec.final_errors, &mut self.blocked);
            let address = &node.spec.connector.address;
            failures.extend(found.with_context(|| format!("the answer of {address} is no bulk reply"))?);
        }
        failures.sort_by_key(|failure| failure.index);
        SendError::unless_empty(failures)
    }
}

fn refuses_types(response: &Response) -> bool {
    let says = |words: &str| memmem::find(&response.body, words.as_bytes()).is_some();
    response.status == StatusCode::BAD_REQUEST
        && (says("unknown parameter [_type]") || says("unknown parameter [_routing]"))
}

impl<E: Encoder> Output for Elastic<E> {
    fn start(&mut self) -> Result<()> {
        self.spec.nodes.iter().try_for_each(|(node, _)| node.connector.check())
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let count = self.members.len();
        let mut order: Vec<usize> = (0..count).map(|step| (self.turn + step) % count).collect();
        order.sort_by_key(|&member| self.members[member].failed.is_some_and(|when| when.elapsed() < self.spec.rest));
        let mut result = Ok(());
        for member in order {
            if let Err(SendError::Retry(error)) = result {
                self.log.sparingly(Level::Warn, format_args!("trying another node: {error:#}"));
            }
            result = self.send_to(member, chunk);
            self.turn = member + 1;
            self.members[member].failed = matches!(result, Err(SendError::Retry(_))).then(Instant::now);
            if self.members[member].failed.is_none() {
                break;
            }
        }
        result
    }

    /// Each item names its own index, so a node's many containers share a request.
    fn batching(&self) -> Batching {
        Batching { mixes_tags: true, max_records: MAX_ITEMS, ..Batching::default() }
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Elastic::output(self.spec.clone(), self.log.clone()))
    }
}
