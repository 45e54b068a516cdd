use std::sync::Arc;

use skidway_plugin::{Chunk, Output, SendError};
use skidway_record::Batch;

/// What became of a chunk.
#[derive(Debug, Default)]
pub struct Sent {
    /// The positions of the dead letters.
    pub refused: Vec<usize>,
    /// The positions of the records to send again.
    pub later: Vec<usize>,
    /// That of the first failure.
    pub reason: String,
}

pub fn send(output: &mut dyn Output, batch: Batch) -> Sent {
    let count = batch.records.len();
    match output.send(&Chunk::new(&[Arc::new(batch)])) {
        Ok(()) => Sent::default(),
        Err(SendError::Retry(why)) => Sent { refused: vec![], later: (0..count).collect(), reason: why.to_string() },
        Err(SendError::Partial(all)) => {
            let those = |retry| all.iter().filter(|one| one.retry == retry).map(|one| one.index).collect();
            Sent { refused: those(false), later: those(true), reason: all[0].reason.clone() }
        }
        Err(other) => panic!("the output did not narrow a refusal down: {other:?}"),
    }
}
