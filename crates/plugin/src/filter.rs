use std::time::Instant;

use skidway_record::{Batch, Group, Record, Signal, Store};

use crate::{Ack, Result};

/// A synchronous function over a batch. The engine never calls one filter from two threads at once.
pub trait Filter: Send {
    /// Runs before any record flows. An error stops the start.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether a reload must close its predecessor before `start`. Otherwise the two stand side by side for a moment.
    fn starts_alone(&self) -> bool {
        false
    }

    /// Edits, drops, adds or rejects records; see [`Batch::edit`].
    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext);

    /// Whether it is given batches of this kind. Others pass it by.
    fn takes(&self, signal: Signal) -> bool {
        signal == Signal::Logs
    }

    /// Another like it, not yet started, to work on other batches at the same time. Only for a filter that keeps
    /// nothing from one batch for the next and leaves the context alone.
    fn fork(&self) -> Option<Box<dyn Filter>> {
        None
    }

    /// Whether it works on the batch's [`Group`] and not on records. A condition is then put to the group, once.
    fn edits_group(&self) -> bool {
        false
    }

    /// Whether it gives the batch a [`Group`]. That holds all its records, so no condition can choose among them.
    fn makes_group(&self) -> bool {
        false
    }

    /// When [`release`](Filter::release) has work to do. The engine asks after every call.
    fn deadline(&self) -> Option<Instant> {
        None
    }

    /// Gives up records that it held, each batch with their tokens. They go on to the next filter, unless
    /// the batch names a label.
    fn release(&mut self, _which: Release) -> Vec<(Batch, Ack)> {
        Vec::new()
    }

    /// The batch inputs have come to their end, so the [`Release::All`] that follows is not one before a restart.
    fn input_is_complete(&mut self) {}

    /// Runs after the last record.
    fn close(&mut self) {}
}

#[derive(Clone, Copy, Debug)]
pub enum Release {
    /// What is due at this time.
    Due(Instant),
    /// Everything: the run is ending.
    All,
}

/// What travels beside the batch that a filter is given.
#[derive(Debug, Default)]
pub struct FilterContext {
    /// The batch's token. A filter that holds a record back keeps a [`share`](Ack::share) of it, and
    /// [`merge`](Ack::merge)s that share into the token of the batch in which the record goes on.
    pub ack: Ack,
    /// Batches with new tags, made from [`Batch::sibling`]. They share the token, and start again at the first rule:
    /// of the label that they name, or else of the present one, where they skip the filter that made them.
    pub retagged: Vec<Batch>,
}

/// Selects records for a processor or a route.
pub trait Predicate: Send + Sync {
    /// An error sets the record aside, with that reason.
    fn holds(&self, store: &Store, group: Option<&Group>, record: &Record) -> Result<bool, String>;
}
