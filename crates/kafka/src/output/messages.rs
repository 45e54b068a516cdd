//! The messages that a chunk becomes, in one reused buffer.

use std::ops::Range;

use skidway_plugin::{Chunk, RecordFailure};

use crate::topic;

/// Makes a message, or a failure, of each record.
pub trait Encode: Send {
    fn encode(&mut self, chunk: &Chunk<'_>, messages: &mut Messages);

    /// Another like it, for another worker.
    fn duplicate(&self) -> Box<dyn Encode>;
}

/// A part of [`Messages::bytes`].
pub type Span = Range<usize>;

#[derive(Default)]
pub struct Messages {
    pub bytes: Vec<u8>,
    /// The name of each, and its value unless that is null.
    pub headers: Vec<(Span, Option<Span>)>,
    pub list: Vec<Message>,
    pub topics: Vec<Topic>,
    pub failures: Vec<RecordFailure>,
}

pub struct Topic {
    pub name: String,
    /// Whether the config names it. Otherwise a record or a tag has chosen it.
    pub is_fixed: bool,
}

#[derive(Default)]
pub struct Message {
    /// The record's position in the chunk.
    pub index: usize,
    /// A position in [`Messages::topics`].
    pub topic: usize,
    pub partition: Partition,
    pub key: Option<Span>,
    pub payload: Span,
    /// A part of [`Messages::headers`].
    pub headers: Range<usize>,
    pub millis: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Partition {
    /// librdkafka chooses, by the message's key if it has one.
    #[default]
    Any,
    Number(i32),
    /// This, modulo the number of partitions.
    Hash(u32),
}

impl Messages {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.headers.clear();
        self.list.clear();
        self.topics.clear();
        self.failures.clear();
    }

    /// Checks the name, and gives a value for [`Message::topic`].
    pub fn topic(&mut self, name: &[u8], is_fixed: bool) -> Result<usize, String> {
        const RECENT: usize = 8;
        let is_it = |topic: &Topic| topic.name.as_bytes() == name && topic.is_fixed == is_fixed;
        if let Some(back) = self.topics.iter().rev().take(RECENT).position(is_it) {
            return Ok(self.topics.len() - 1 - back);
        }
        self.topics.push(Topic { name: topic::checked(name)?.into(), is_fixed });
        Ok(self.topics.len() - 1)
    }

    pub fn add(&mut self, bytes: &[u8]) -> Span {
        self.write(|out| out.extend_from_slice(bytes))
    }

    pub fn write(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Span {
        let start = self.bytes.len();
        write(&mut self.bytes);
        start..self.bytes.len()
    }

    pub fn try_write(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<(), String>) -> Result<Span, String> {
        let start = self.bytes.len();
        write(&mut self.bytes).map(|()| start..self.bytes.len())
    }

    pub fn get(&self, span: &Span) -> &[u8] {
        &self.bytes[span.clone()]
    }

    /// Takes the message of the record at `index`, or the reason why it has none.
    pub fn push(&mut self, index: usize, message: Result<Message, String>) {
        match message {
            Ok(message) => self.list.push(Message { index, ..message }),
            Err(reason) => self.failures.push(RecordFailure { index, retry: false, reason }),
        }
    }
}
