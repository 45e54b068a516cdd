//! Stream tasks: SQL over the records of a pipeline.
//!
//! A [`Query`] turns batches into rows. A grouped one keeps partial aggregates (`aggregate`) for each group of each
//! pane (`pane`), and merges the panes of a window (`windows`) when event time passes it (`clock`). The tasks of a
//! pipeline (`wiring`, `task`) are one filter (`processor`), whose state (`state`) a thread keeps on disk (`saver`).

mod aggregate;
mod clock;
mod codec;
mod pane;
mod processor;
mod query;
mod rows;
mod saver;
mod snapshot;
mod state;
mod task;
#[cfg(test)]
mod tests;
mod windows;
mod wiring;

pub use processor::{Processor, has_saved_state};
pub use query::{Mode, Query};
pub use rows::Rows;
pub use wiring::{Definition, Fault, Wiring};
