//! For tests: a stand-in for a cluster, on loopback.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use skidway_plugin::testing::batch;
use skidway_plugin::{Chunk, Output, SendError};
use skidway_record::Time;
pub use skidway_stand_in::{Seen, stand_in};

use crate::blocked::TRIES;

pub const STORED: &str = r#"{"took":1,"errors":false,"items":[]}"#;

pub fn send(output: &mut dyn Output, records: &[&str]) -> Result<(), SendError> {
    output.send(&Chunk::new(&[Arc::new(batch(records))]))
}

/// Each record that was not stored, and whether it is to be sent again.
pub fn failures(result: Result<(), SendError>) -> Vec<(usize, bool)> {
    match result {
        Ok(()) => Vec::new(),
        Err(SendError::Partial(failures)) => failures.iter().map(|failure| (failure.index, failure.retry)).collect(),
        Err(other) => panic!("the whole request failed: {other:?}"),
    }
}

/// The lines of the next request's body.
pub fn lines(requests: &Receiver<Seen>) -> Vec<String> {
    requests.try_recv().unwrap().text().lines().map(String::from).collect()
}

/// Whether the output that `make` builds for a port gives up a record of this age, whose index stays forbidden.
pub fn gives_up(make: impl FnOnce(u16) -> Box<dyn Output>, record: &str, days: i64) -> bool {
    let (port, _requests) = stand_in(|_| (200, r#"{"errors":true,"items":[{"index":{"status":403}}]}"#));
    let (mut output, mut batch) = (make(port), batch(&[record]));
    batch.records[0].time = Time::new(Time::now().seconds() - days * 86_400, 0);
    let batches = [Arc::new(batch)];
    (0..TRIES).any(|_| failures(output.send(&Chunk::new(&batches))) == [(0, false)])
}
