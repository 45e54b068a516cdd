//! Runs a pipeline: routing, queues, retry and dead letters.
//!
//! An input's thread takes each batch through the filters and into the queues of its outputs. Each output has
//! workers that send, and a keeper that works its disk buffer. The main thread supervises.

mod dead_letters;
mod delivery;
mod gate;
mod hub;
mod inputs;
mod launch;
mod leftovers;
mod pipeline;
mod progress;
mod rehearsal;
mod replay;
mod routing;
mod start;
mod supervisor;
#[cfg(test)]
mod tests;
mod threads;
pub mod units;

pub use delivery::Lineage;
pub use pipeline::{
    Action, InputNode, OutputNode, Pipeline, Processor, RetryLimit, Route, RouteCondition, Rule, Service, TagMatcher,
    Target, Tenure,
};
pub use rehearsal::{Arrivals, Tray, rehearse};
pub use replay::{Choice, Replay};
pub use supervisor::{Loader, replay, run};
