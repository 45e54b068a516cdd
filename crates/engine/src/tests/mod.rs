//! Whole runs of the engine, with mock plugins.

mod earlier_runs;
mod ending;
mod head_start;
mod reloading;
pub(crate) mod rig;
mod routing;
mod sending;
mod spilling;
