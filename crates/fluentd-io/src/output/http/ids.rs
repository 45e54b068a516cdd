//! The values of `${chunk_id}`. Servers skip duplicates by it, so a request keeps its own when it is made again.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use parking_lot::Mutex;
use skidway_fluentd_base::{ChunkKey, new_chunk_id};

/// Past this, most belong to requests that were given up.
const MAX_KEPT: usize = 1 << 16;

#[derive(Default)]
pub struct ChunkIds {
    hasher: RandomState,
    /// The ids of the requests that failed, by a hash of what they held.
    kept: Mutex<HashMap<u64, String>>,
}

impl ChunkIds {
    /// The id for this content, and the hash to keep it by.
    pub fn take(&self, key: &ChunkKey, body: &[u8]) -> (String, u64) {
        let hash = self.hasher.hash_one((key, body));
        (self.kept.lock().remove(&hash).unwrap_or_else(new_chunk_id), hash)
    }

    pub fn keep(&self, id: String, hash: u64) {
        let mut kept = self.kept.lock();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.insert(hash, id);
    }
}
