//! A pipeline as data: what a config lowers to, whatever its dialect.

use std::time::Duration;

use skidway_plugin::{Filter, Input, Log, Output, Predicate, StateFolder, Stop};
use skidway_record::Tag;

pub struct Pipeline {
    pub service: Service,
    pub inputs: Vec<InputNode>,
    pub filters: Vec<FilterNode>,
    pub outputs: Vec<OutputNode>,
}

pub struct Service {
    /// The longest that a record waits for others to be sent with.
    pub flush: Duration,
    /// How long the end of the run waits for outputs; `None` is without limit.
    pub grace: Option<Duration>,
    pub state: StateFolder,
    pub stop: Stop,
    pub log: Log,
}

/// Tells whether a filter or output takes a tag. The engine asks once per tag.
pub type TagMatcher = Box<dyn Fn(&str) -> bool + Send + Sync>;

pub struct InputNode {
    pub log: Log,
    pub input: Box<dyn Input>,
    pub processors: Vec<Processor>,
    /// If there are any, they choose the outputs of this input's records, and tags don't.
    pub routes: Vec<Route>,
    /// `mem_buf_limit`: the input waits, or its records go to disk, while a queue that it feeds holds more.
    pub memory_limit: Option<usize>,
    /// `storage.type filesystem`: records that miss their flush are synced to disk, even with memory to spare.
    pub durable: bool,
}

pub struct FilterNode {
    pub matcher: TagMatcher,
    pub processor: Processor,
}

pub struct OutputNode {
    /// The alias, else the plugin's name and position, such as `http.0`. A backlog on disk follows this name.
    pub name: String,
    pub log: Log,
    pub matcher: TagMatcher,
    pub processors: Vec<Processor>,
    pub output: Box<dyn Output>,
    /// How often a failed chunk is sent again before its records become dead letters; `None` is without end.
    pub retry_limit: Option<u32>,
    /// How many chunks may be under way at once, if the plugin can do that; at least 1.
    pub workers: usize,
    /// `storage.total_limit_size`: beyond this many bytes on disk, the oldest records are dropped.
    pub disk_limit: Option<u64>,
}

/// A filter at its place in the pipeline.
pub struct Processor {
    pub log: Log,
    pub filter: Box<dyn Filter>,
    /// Records for which it doesn't hold pass by untouched.
    pub condition: Option<Box<dyn Predicate>>,
}

pub struct Route {
    pub takes: RouteCondition,
    /// The tag that its records go on with. They then pass the filters that take this tag and not their old one.
    pub tag: Option<Tag>,
    /// Positions in [`Pipeline::outputs`].
    pub outputs: Vec<usize>,
}

pub enum RouteCondition {
    Always,
    When(Box<dyn Predicate>),
    /// The records that meet no condition of the input's other routes.
    Otherwise,
}
