//! The way of a batch from its input, through processors and filters, to the outputs that take it.

mod entrance;
mod plan;
mod routes;
mod stage;
mod trip;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use skidway_buffer::Trail;
use skidway_plugin::{Ack, Context, Log, Release, Result};
use skidway_record::{Batch, Label, Signal};

pub(crate) use self::entrance::Entrance;
use self::plan::{Destination, Rules, Step};
use self::trip::Trip;
use crate::{Action, OutputNode, Processor, Route, Rule, Target};

/// The source of a batch to which no input's processors or routes apply.
pub(crate) const NO_INPUT: u32 = u32::MAX;

/// Where the router leaves records.
pub(crate) trait Exits {
    fn deliver(&mut self, output: usize, batch: Arc<Batch>, ack: Ack);

    /// Takes the rejected records out of the batch, to the dead letters.
    fn set_aside(&mut self, stage: &Log, trail: Trail, batch: &mut Batch, ack: &Ack);
}

/// Every filter and processor of a pipeline is a stage in one list: the inputs', the labels', the outputs'.
pub(crate) struct Router {
    /// For what concerns no one stage.
    log: Log,
    stages: Vec<Stage>,
    inputs: Vec<InputLane>,
    labels: Vec<Rules>,
    outputs: Vec<OutputLane>,
}

struct Stage {
    processor: Processor,
    home: Home,
}

/// Where a stage stands, and so where the records that it releases go on.
#[derive(Clone, Copy)]
enum Home {
    Input(usize),
    Filter { label: usize },
    Consumer { label: usize },
    Output(usize),
}

struct InputLane {
    log: Log,
    stages: Range<usize>,
    label: Option<Label>,
    routes: Vec<Route>,
}

struct OutputLane {
    name: String,
    log: Log,
    stages: Range<usize>,
    secondary: Option<usize>,
    /// The kinds of batch that its output takes.
    signals: Vec<Signal>,
    /// Whether it has been sent records that failed elsewhere. From then on it hands on no failures of its own, so
    /// that none can go round for ever.
    has_carried_failures: bool,
}

/// Building, in the order of the stages: inputs, then labels, then outputs.
impl Router {
    pub fn new(log: Log) -> Router {
        Router { log, stages: Vec::new(), inputs: Vec::new(), labels: Vec::new(), outputs: Vec::new() }
    }

    pub fn add_input(&mut self, log: Log, processors: Vec<Processor>, label: Option<Label>, routes: Vec<Route>) {
        let stages = self.add_stages(processors, Home::Input(self.inputs.len()));
        self.inputs.push(InputLane { log, stages, label, routes });
    }

    pub fn add_label(&mut self, name: Label, rules: Vec<Rule>) {
        let label = self.labels.len();
        let step = |router: &mut Router, action| match action {
            Action::Filter(processor) => Step::Stage(router.add_stages([processor], Home::Filter { label }).start),
            Action::Copy(target) => Step::Send { to: router.add_target(target, label), is_last: false },
            Action::Take(target) => Step::Send { to: router.add_target(target, label), is_last: true },
        };
        let rules = rules.into_iter().map(|rule| (rule.matcher, step(self, rule.action))).collect();
        self.labels.push(Rules::new(name, rules));
    }

    /// Takes the node's processors.
    pub fn add_output(&mut self, node: &mut OutputNode) {
        let stages = self.add_stages(std::mem::take(&mut node.processors), Home::Output(self.outputs.len()));
        let signals = Signal::ALL.into_iter().filter(|&signal| node.output.takes(signal)).collect();
        let (name, log, secondary) = (node.name.clone(), node.log.clone(), node.secondary);
        self.outputs.push(OutputLane { name, log, stages, secondary, signals, has_carried_failures: false });
    }

    fn add_target(&mut self, target: Target, label: usize) -> Destination {
        match target {
            Target::Output(output) => Destination::Output(output),
            Target::Label(name) => Destination::Label(name),
            Target::Consumer(filter) => Destination::Stage(self.add_stages([filter], Home::Consumer { label }).start),
            Target::All(all) => Destination::All(all.into_iter().map(|each| self.add_target(each, label)).collect()),
            Target::InTurn(all) => {
                let weighted = all.into_iter().map(|(each, weight)| (self.add_target(each, label), weight)).collect();
                Destination::InTurn { weighted, turn: 0 }
            }
        }
    }

    fn add_stages(&mut self, processors: impl IntoIterator<Item = Processor>, home: Home) -> Range<usize> {
        let start = self.stages.len();
        self.stages.extend(processors.into_iter().map(|processor| Stage { processor, home }));
        start..self.stages.len()
    }
}

impl Router {
    fn processors(&mut self) -> impl Iterator<Item = &mut Processor> {
        self.stages.iter_mut().map(|stage| &mut stage.processor)
    }

    pub fn start(&mut self) -> Result<()> {
        self.processors().try_for_each(|processor| processor.filter.start().context(processor.log.name().to_owned()))
    }

    pub fn input_is_complete(&mut self) {
        self.processors().for_each(|processor| processor.filter.input_is_complete());
    }

    pub fn close(&mut self) {
        self.processors().for_each(|processor| processor.filter.close());
    }

    /// When a filter next has something to release.
    pub fn deadline(&self) -> Option<Instant> {
        self.stages.iter().filter_map(|stage| stage.processor.filter.deadline()).min()
    }

    pub fn has_carried_failures(&self, output: usize) -> bool {
        self.outputs[output].has_carried_failures
    }

    /// Takes a batch from its source.
    pub fn route(&mut self, batch: Batch, ack: Ack, exits: &mut dyn Exits) {
        Trip::new(self, &batch, exits).start_at_source(batch, ack);
    }

    /// Takes the rejected records of a batch that an output has given up.
    pub fn route_refused(&mut self, output: usize, batch: Batch, ack: Ack, exits: &mut dyn Exits) {
        Trip::new(self, &batch, exits).start_at_output(output, batch, ack);
    }

    /// Sends on what filters hold, and tells whether there was any. Retagging may take it to an earlier one.
    pub fn release(&mut self, which: Release, exits: &mut dyn Exits) -> bool {
        let mut any = false;
        for stage in 0..self.stages.len() {
            for (batch, ack) in self.stages[stage].processor.filter.release(which) {
                any = true;
                Trip::new(self, &batch, exits).start_at_stage(stage, batch, ack);
            }
        }
        any
    }
}
