use std::ops::Range;

use skidway_http::HeaderMap;
use skidway_http::client::Response;
use skidway_plugin::{Chunk, Result};
use skidway_record::{Batch, Record};

/// The format and the rules of one log service.
pub trait Service: Clone + Send + 'static {
    /// What the service needs to know of an item besides its text.
    type Key: Copy + Send;

    const LIMITS: Limits;

    /// Runs once for each worker.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Runs before the records of each chunk.
    fn begin(&mut self, _chunk: &Chunk<'_>) {}

    /// Adds the record's items, mostly one. An error makes it a dead letter, and must come before any is added.
    fn encode(&mut self, batch: &Batch, record: &Record, items: &mut Items<Self::Key>) -> Result<(), String>;

    /// Puts the items in the order in which they are sent.
    fn arrange(_items: &mut [Item<Self::Key>]) {}

    /// Whether two items may go in one request.
    fn go_together(_one: Self::Key, _other: Self::Key) -> bool {
        true
    }

    /// Writes the body for these items, which are parts of `text`, and adds any headers of their own.
    fn request(&self, items: &[Item<Self::Key>], text: &[u8], body: &mut Vec<u8>, headers: &mut HeaderMap);

    /// What an answer says of the items, as runs of so many, in order and covering them all. With
    /// `None` the status decides.
    fn judge(&self, _response: &Response, _items: &[Item<Self::Key>]) -> Option<Vec<(usize, Fate)>> {
        None
    }
}

/// What one request may hold. An item that is larger goes alone.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Of the items' text, with a byte between them, before compression.
    pub size: usize,
    pub items: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Stored,
    /// For good.
    Refused,
    /// Not known yet: they go at once in a request of their own. It must be smaller than the last.
    Apart,
    /// The fault is not theirs, and may pass.
    Later,
}

/// Narrows a refusal down to the items at fault.
pub fn halves(count: usize) -> Vec<(usize, Fate)> {
    match count {
        1 => vec![(1, Fate::Refused)],
        _ => vec![(count / 2, Fate::Apart), (count - count / 2, Fate::Apart)],
    }
}

/// One entry or event of a request.
#[derive(Clone, Debug)]
pub struct Item<K> {
    pub key: K,
    pub text: Range<usize>,
    /// The position of its record in the chunk.
    pub(crate) record: usize,
}

/// The encoded records of a chunk.
pub struct Items<K> {
    pub(crate) list: Vec<Item<K>>,
    pub(crate) text: Vec<u8>,
    pub(crate) record: usize,
}

impl<K> Default for Items<K> {
    fn default() -> Items<K> {
        Items { list: Vec::new(), text: Vec::new(), record: 0 }
    }
}

impl<K> Items<K> {
    /// The position in the chunk of the record that is being encoded.
    pub fn position(&self) -> usize {
        self.record
    }

    /// Adds the item that `write` appends.
    pub fn push(&mut self, key: K, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.text.len();
        write(&mut self.text);
        self.list.push(Item { key, text: start..self.text.len(), record: self.record });
    }
}
