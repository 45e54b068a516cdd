//! Runs a pipeline: routing, queues, retry and dead letters.
//!
//! `run(pipeline) -> u8` starts the plugins, handles SIGTERM and SIGINT, and returns the exit status.

mod pipeline;

pub use pipeline::{
    FilterNode, InputNode, OutputNode, Pipeline, Processor, Route, RouteCondition, Service, TagMatcher,
};
