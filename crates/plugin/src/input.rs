use std::path::Path;
use std::sync::Arc;

use skidway_record::Batch;

use crate::{Ack, Result, Stop};

/// A source of records. Each runs on a thread of its own.
pub trait Input: Send {
    /// Opens what the input needs, before any input runs. An error stops the start.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Emits until there is no more or [`InputContext::stop`] is set, and emits what it holds before it returns.
    /// An error ends the run with status 1.
    fn run(&mut self, context: &InputContext) -> Result<()>;

    /// For `skidway test`, in place of `start` and `run`: emits what it would make of these lines, and opens nothing.
    /// For an input that reads files, they are the whole of the file at `path`.
    fn rehearse(&mut self, _lines: &[String], _path: &Path, _context: &InputContext) -> Result<()> {
        anyhow::bail!("this input takes no `lines` in a test; give it `records`")
    }

    /// Whether this is a batch input. The run ends when all of those have returned.
    fn ends_run(&self) -> bool {
        false
    }

    /// Whether its source can be told to hold back. With a memory limit, it then waits for a slow output.
    fn can_pause(&self) -> bool {
        false
    }

    /// Whether a reload that leaves its settings as they were lets it run on.
    fn outlives_reload(&self) -> bool {
        true
    }

    /// Whether `start` takes up what its predecessor saved, so that a reload must close that one first.
    fn starts_alone(&self) -> bool {
        false
    }

    /// For one that must wait to start: fails if `start` would, as far as that shows beside its predecessor.
    fn probe(&mut self) -> Result<()> {
        Ok(())
    }

    /// Runs once the outputs are done and no further token will settle: the time to save offsets.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Makes the records of a batch that so far has only its text.
pub type Finish = Box<dyn FnOnce(&mut Batch) + Send>;

/// The engine, as an input sees it.
pub trait Intake: Send + Sync {
    /// Runs the batch through the filters on the calling thread, and queues it for its outputs. Blocks while they
    /// are behind. The token may settle before this returns.
    fn emit(&self, batch: Batch, ack: Ack);

    /// As `emit`, for an input that has more at hand: `finish` and the first filters may run on another core while it
    /// reads on. Batches keep their order. The input must [`catch_up`](Intake::catch_up) before it waits for anything.
    fn emit_soon(&self, mut batch: Batch, finish: Option<Finish>, ack: Ack) {
        finish.into_iter().for_each(|finish| finish(&mut batch));
        self.emit(batch, ack);
    }

    /// Returns once all that was emitted is queued.
    fn catch_up(&self) {}

    /// How far a batch input has come, in bytes, for the progress line.
    fn progress(&self, done: u64, total: Option<u64>);

    /// Whether any input is waiting for outputs that are behind.
    fn is_held_up(&self) -> bool {
        false
    }
}

#[derive(Clone)]
pub struct InputContext {
    pub intake: Arc<dyn Intake>,
    pub stop: Stop,
}

impl InputContext {
    /// See [`Intake::emit`].
    pub fn emit(&self, batch: Batch, ack: Ack) {
        self.intake.emit(batch, ack);
    }
}
