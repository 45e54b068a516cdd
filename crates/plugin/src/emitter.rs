use std::sync::{Arc, OnceLock};

use skidway_record::Batch;

use crate::{Ack, Intake};

/// The label where records start, unless their input names another.
pub const ROOT_LABEL: &str = "@ROOT";

/// If a pipeline has this label, it gets the records that would be dead letters. A batch that a plugin sends to it
/// in a pipeline without it is dropped, which suits copies of records that also went on.
pub const ERROR_LABEL: &str = "@ERROR";

/// The way into the pipeline for a filter or output that makes records on a thread of its own.
#[derive(Clone, Default)]
pub struct Emitter(Arc<OnceLock<Arc<dyn Intake>>>);

impl Emitter {
    /// Sends the batch to the first rule of its label, or of the root. It waits until the pipeline runs and while a
    /// filter does, so a call from a plugin's `start` or a filter's other methods would never return.
    pub fn emit(&self, batch: Batch, ack: Ack) {
        self.0.wait().emit(batch, ack);
    }

    /// See [`Intake::is_held_up`]. It never waits.
    pub fn inputs_are_held_up(&self) -> bool {
        self.0.get().is_some_and(|intake| intake.is_held_up())
    }

    /// For the engine.
    pub fn connect(&self, intake: Arc<dyn Intake>) {
        self.0.get_or_init(|| intake);
    }
}
