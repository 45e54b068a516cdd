//! A pipeline as data: what a config lowers to, whatever its dialect.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use skidway_plugin::{Emitter, Filter, Input, Leftovers, Log, Output, Predicate, StateFolder, Stop};
use skidway_record::{Label, Tag};
use skidway_watch::Settings;

use crate::Lineage;

pub struct Pipeline {
    pub service: Service,
    pub inputs: Vec<InputNode>,
    /// The lists of rules. Records start at [`ROOT_LABEL`](skidway_plugin::ROOT_LABEL) unless told otherwise.
    pub labels: Vec<(Label, Vec<Rule>)>,
    pub outputs: Vec<OutputNode>,
}

pub struct Service {
    /// The longest that a record waits for others to be sent with.
    pub flush: Duration,
    /// How long the end of the run waits for outputs; `None` is without limit.
    pub grace: Option<Duration>,
    pub state: StateFolder,
    pub stop: Stop,
    pub emitter: Emitter,
    /// Those of the environment in which the plugins were built.
    pub leftovers: Vec<Leftovers>,
    /// What monitoring may show of the config.
    pub settings: Vec<Settings>,
    pub log: Log,
}

/// Tells whether a rule takes a tag. The engine asks once per tag.
pub type TagMatcher = Box<dyn Fn(&str) -> bool + Send + Sync>;

pub struct InputNode {
    pub log: Log,
    pub input: Box<dyn Input>,
    pub processors: Vec<Processor>,
    /// Where its records start, if not at the root.
    pub label: Option<Label>,
    /// If there are any, they choose the outputs of this input's records, and tags don't.
    pub routes: Vec<Route>,
    /// `mem_buf_limit`: the input waits, or its records go to disk, while a queue that it feeds holds more.
    pub memory_limit: Option<usize>,
    /// `storage.type filesystem`: records that miss their flush are synced to disk, even with memory to spare.
    pub durable: bool,
    pub tenure: Tenure,
}

impl InputNode {
    /// For a server that gives no records. It runs on through each reload that leaves its `settings` as they are.
    pub fn server(input: Box<dyn Input>, log: Log, settings: impl Hash) -> InputNode {
        let identity = Some(BuildHasherDefault::<DefaultHasher>::new().hash_one(settings));
        let (processors, routes, tenure) = (Vec::new(), Vec::new(), Tenure { stop: Stop::default(), identity });
        InputNode { log, input, processors, label: None, routes, memory_limit: None, durable: false, tenure }
    }
}

/// What lets an input outlive its pipeline.
#[derive(Default)]
pub struct Tenure {
    /// The input's own, with which it was built. It follows the pipeline's, unless a reload keeps the input.
    pub stop: Stop,
    /// A digest of its settings. A reload keeps an input whose name and identity are the same in the new config.
    pub identity: Option<u64>,
}

/// A record passes the rules that take its tag, in order. Its filters all run before it reaches any target.
pub struct Rule {
    pub matcher: TagMatcher,
    pub action: Action,
}

pub enum Action {
    Filter(Processor),
    /// Sends the records there, and goes on to the next rule.
    Copy(Target),
    /// Sends the records there, and ends their way through this label.
    Take(Target),
}

pub enum Target {
    /// A position in [`Pipeline::outputs`].
    Output(usize),
    /// The first rule of that label.
    Label(Label),
    /// A filter as a destination: only the batches that it retags or releases go on, from the first rule of a label.
    Consumer(Processor),
    /// Each of these gets the records; with none, they are dropped.
    All(Vec<Target>),
    /// Each batch goes to one of these, in turn, as often as its weight says.
    InTurn(Vec<(Target, u32)>),
}

pub struct OutputNode {
    /// The alias, else the plugin's name and position, such as `http.0`.
    pub name: String,
    /// By which a later config's output is known to be this one, and gets its backlog.
    pub lineage: Lineage,
    pub log: Log,
    pub processors: Vec<Processor>,
    pub output: Box<dyn Output>,
    pub retry: RetryLimit,
    /// The output that gets the records which this one gives up, in place of the error label and the dead letters.
    pub secondary: Option<usize>,
    /// How many chunks may be under way at once, if the plugin can do that; at least 1.
    pub workers: usize,
    /// `storage.total_limit_size`: beyond this many bytes on disk, the oldest records are dropped.
    pub disk_limit: Option<u64>,
}

/// When the records of a chunk that keeps failing are given up. By default, never.
#[derive(Clone, Copy, Debug, Default)]
pub struct RetryLimit {
    /// How often it is sent again.
    pub retries: Option<u32>,
    /// For how long the output may have been failing.
    pub time: Option<Duration>,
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
