//! The way of a batch from its input, through processors and filters, to the outputs that take it.

mod entrance;
mod head_start;
mod meter;
mod plan;
mod routes;
mod stage;
mod trip;

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use skidway_buffer::Trail;
use skidway_plugin::{Ack, Context, Log, ROOT_LABEL, Release, Result};
use skidway_record::{Batch, Label, Signal};
use skidway_watch::{Flow, Matcher, Role, View};

pub(crate) use self::entrance::Entrance;
use self::head_start::Forks;
pub(crate) use self::head_start::{HeadStart, Runner};
use self::meter::Meter;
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
    /// By input and output.
    flows: HashMap<(u32, usize), Flow>,
    /// The stages, as others will see them.
    view: View,
}

struct Stage {
    processor: Processor,
    home: Home,
    meter: Meter,
    forks: Option<Arc<Forks>>,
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
    meter: Meter,
    stages: Range<usize>,
    label: Option<Label>,
    routes: Vec<Route>,
}

struct OutputLane {
    name: String,
    log: Log,
    meter: Meter,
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
        let (stages, inputs, labels, outputs, flows, view) = Default::default();
        Router { log, stages, inputs, labels, outputs, flows, view }
    }

    pub fn add_input(&mut self, log: Log, processors: Vec<Processor>, label: Option<Label>, routes: Vec<Route>) {
        let start = label.clone().unwrap_or_else(|| ROOT_LABEL.into());
        let meter = Meter::new(&mut self.view, Role::Input, &log, None, Some(start));
        let stages = self.add_processors(processors, Home::Input(self.inputs.len()), &meter);
        self.inputs.push(InputLane { log, meter, stages, label, routes });
    }

    pub fn add_label(&mut self, name: Label, rules: Vec<Rule>) {
        let label = self.labels.len();
        let step = |router: &mut Router, action| match action {
            Action::Filter(processor) => Step::Stage(router.add_filter(processor, Home::Filter { label }, &name)),
            Action::Copy(target) => Step::Send { to: router.add_target(target, &name), is_last: false },
            Action::Take(target) => Step::Send { to: router.add_target(target, &name), is_last: true },
        };
        let rules = rules.into_iter().map(|rule| (rule.matcher.into(), step(self, rule.action))).collect();
        self.labels.push(Rules::new(name, rules));
    }

    /// Takes the node's processors.
    pub fn add_output(&mut self, node: &mut OutputNode) {
        let meter = Meter::new(&mut self.view, Role::Output, &node.log, Some(&node.name), None);
        let stages =
            self.add_processors(std::mem::take(&mut node.processors), Home::Output(self.outputs.len()), &meter);
        let signals = Signal::ALL.into_iter().filter(|&signal| node.output.takes(signal)).collect();
        let (name, log, secondary) = (node.name.clone(), node.log.clone(), node.secondary);
        self.outputs.push(OutputLane { name, log, meter, stages, secondary, signals, has_carried_failures: false });
    }

    fn add_target(&mut self, target: Target, label: &Label) -> Destination {
        let home = Home::Consumer { label: self.labels.len() };
        match target {
            Target::Output(output) => Destination::Output(output),
            Target::Label(name) => Destination::Label(name),
            Target::Consumer(filter) => Destination::Stage(self.add_filter(filter, home, label)),
            Target::All(all) => Destination::All(all.into_iter().map(|each| self.add_target(each, label)).collect()),
            Target::InTurn(all) => {
                let weighted = all.into_iter().map(|(each, weight)| (self.add_target(each, label), weight)).collect();
                Destination::InTurn { weighted, turn: 0 }
            }
        }
    }

    fn add_filter(&mut self, processor: Processor, home: Home, label: &Label) -> usize {
        let role = if matches!(home, Home::Consumer { .. }) { Role::Consumer } else { Role::Filter };
        let meter = Meter::new(&mut self.view, role, &processor.log, None, Some(label.clone()));
        self.add_stage(processor, home, meter)
    }

    fn add_stage(&mut self, processor: Processor, home: Home, meter: Meter) -> usize {
        let stage = self.stages.len();
        let forks = matches!(home, Home::Input(_) | Home::Filter { .. }).then(|| Forks::of(&processor, stage, &meter));
        self.stages.push(Stage { processor, home, meter, forks: forks.flatten() });
        stage
    }

    fn add_processors(&mut self, processors: Vec<Processor>, home: Home, owner: &Meter) -> Range<usize> {
        let start = self.stages.len();
        for (position, processor) in processors.into_iter().enumerate() {
            let meter = owner.for_processor(&mut self.view, &processor.log, position);
            self.add_stage(processor, home, meter);
        }
        start..self.stages.len()
    }

    /// Ends the building.
    pub fn take_view(&mut self) -> View {
        let place = |to: &Destination| match *to {
            Destination::Output(output) => Some(self.outputs[output].meter.place),
            Destination::Stage(stage) => Some(self.stages[stage].meter.place),
            _ => None,
        };
        let root = self.labels.iter().filter(|rules| &*rules.label == ROOT_LABEL);
        let destinations = root.flat_map(Rules::destinations).map(|(takes, to)| (Matcher::clone(takes), place(to)));
        View { destinations: destinations.collect(), ..std::mem::take(&mut self.view) }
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
        self.stages.iter().filter_map(|stage| stage.forks.as_ref()).for_each(|forks| forks.close());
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
            for (batch, ack) in self.stages[stage].release(which) {
                any = true;
                Trip::new(self, &batch, exits).start_at_stage(stage, batch, ack);
            }
        }
        any
    }
}
