//! Whole runs of the engine, with mock plugins.

mod earlier_runs;
mod ending;
mod rig;
mod routing;
mod sending;
mod spilling;
