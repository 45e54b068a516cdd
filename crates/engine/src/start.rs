//! Starts the plugins of a pipeline, and closes them again if it never runs.

use std::sync::Arc;

use skidway_plugin::{Batching, Chunk, Context, Filter, FilterContext, Input, Log, Output, Result, SendError};
use skidway_record::{Batch, Signal, Verdict};
use skidway_watch::health::Stall;

use crate::{Action, Pipeline, Processor, Target};

/// A pipeline whose plugins are being started.
pub(crate) struct Starting {
    pub pipeline: Pipeline,
    /// For each output, its instances beyond the first.
    pub more_instances: Vec<Vec<Box<dyn Output>>>,
    /// For each input, whether it is to run. One that isn't has its predecessor in its place, or this is a replay.
    pub runs: Vec<bool>,
    /// In the order of [`plugins`](Starting::plugins).
    is_started: Vec<bool>,
}

enum Plugin<'a> {
    Output(&'a mut Box<dyn Output>),
    Filter(&'a mut Box<dyn Filter>),
    Input(&'a mut Box<dyn Input>, bool),
}

impl Starting {
    pub fn new(pipeline: Pipeline) -> Starting {
        let more = |node: &crate::OutputNode| (1..node.workers).map_while(|_| node.output.worker()).collect();
        let more_instances = pipeline.outputs.iter().map(more).collect();
        let runs = vec![true; pipeline.inputs.len()];
        let mut starting = Starting { pipeline, more_instances, runs, is_started: Vec::new() };
        starting.is_started = vec![false; starting.plugins().len()];
        starting
    }

    /// Starts those that are still to start. If one fails, all are closed.
    pub fn start_all(&mut self) -> Result<()> {
        self.start(|_| true)
    }

    /// For a reload: starts all that can stand beside the old pipeline, and probes the inputs that can't.
    pub fn start_beside(&mut self, has_input_to_wait_for: bool) -> Result<()> {
        self.start(|plugin| match plugin {
            Plugin::Output(output) => !output.starts_alone(),
            Plugin::Filter(filter) => !filter.starts_alone(),
            Plugin::Input(input, _) => !(has_input_to_wait_for && input.starts_alone()),
        })
    }

    /// For a reload, once the old pipeline is gone: starts the filters and outputs that had to wait. There is no way
    /// back, so the run goes on without those that fail. Gives their errors.
    pub fn start_the_rest(&mut self) -> Vec<String> {
        let (mut is_started, mut errors) = (std::mem::take(&mut self.is_started), Vec::new());
        for ((log, plugin), is_started) in self.plugins().into_iter().zip(&mut is_started).filter(|(_, is)| !**is) {
            let result = match plugin {
                Plugin::Input(..) => continue,
                Plugin::Filter(filter) => {
                    filter.start().inspect_err(|_| *filter = Box::new(Unstarted { _stall: Stall::not_started(log) }))
                }
                Plugin::Output(output) => {
                    let mut late =
                        StartsOnDemand { output: std::mem::replace(output, Box::new(Absent)), is_started: false };
                    let result = late.start();
                    *output = Box::new(late);
                    result
                }
            };
            *is_started = true;
            errors.extend(result.err().map(|error| format!("{}: {error:#}", log.name())));
        }
        self.is_started = is_started;
        errors
    }

    fn start(&mut self, is_due: impl Fn(&Plugin<'_>) -> bool) -> Result<()> {
        let mut is_started = std::mem::take(&mut self.is_started);
        let mut waiting = self.plugins().into_iter().zip(&mut is_started).filter(|(_, is_started)| !**is_started);
        let result = waiting.try_for_each(|((log, plugin), is_started)| {
            let is_due = is_due(&plugin);
            let result = match plugin {
                Plugin::Input(input, true) if !is_due => input.probe(),
                _ if !is_due => Ok(()),
                Plugin::Output(output) => output.start(),
                Plugin::Filter(filter) => filter.start(),
                Plugin::Input(input, true) => input.start(),
                Plugin::Input(_, false) => return Ok(()),
            };
            *is_started = is_due && result.is_ok();
            result.context(log.name().to_owned())
        });
        self.is_started = is_started;
        result.inspect_err(|_| self.close())
    }

    /// Closes those that have started.
    pub fn close(&mut self) {
        let is_started = std::mem::take(&mut self.is_started);
        for ((_, plugin), _) in self.plugins().into_iter().zip(is_started).filter(|(_, is_started)| *is_started) {
            match plugin {
                Plugin::Output(output) => output.close(),
                Plugin::Filter(filter) => filter.close(),
                Plugin::Input(input, _) => _ = input.close(),
            }
        }
    }

    /// For each input, whether it has started.
    pub fn inputs_started(&self) -> &[bool] {
        &self.is_started[self.is_started.len() - self.runs.len()..]
    }

    /// The logs of its outputs and filters.
    pub fn stages(&mut self) -> Vec<Log> {
        let stages = self.plugins().into_iter().filter(|(_, plugin)| !matches!(plugin, Plugin::Input(..)));
        stages.map(|(log, _)| log.clone()).collect()
    }

    /// Outputs, filters, inputs: each has somewhere to send records before it starts.
    fn plugins(&mut self) -> Vec<(&Log, Plugin<'_>)> {
        let Pipeline { inputs, labels, outputs, .. } = &mut self.pipeline;
        let (mut all, mut processors, mut last, mut sources) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (node, more) in outputs.iter_mut().zip(&mut self.more_instances) {
            all.extend([&mut node.output].into_iter().chain(more).map(|output| (&node.log, Plugin::Output(output))));
            last.extend(&mut node.processors);
        }
        for (node, runs) in inputs.iter_mut().zip(self.runs.iter().copied()) {
            processors.extend(&mut node.processors);
            sources.push((&node.log, Plugin::Input(&mut node.input, runs)));
        }
        for rule in labels.iter_mut().flat_map(|(_, rules)| rules) {
            match &mut rule.action {
                Action::Filter(processor) => processors.push(processor),
                Action::Copy(target) | Action::Take(target) => add_consumers(target, &mut processors),
            }
        }
        let filters = processors.into_iter().chain(last).map(|it| (&it.log, Plugin::Filter(&mut it.filter)));
        all.into_iter().chain(filters).chain(sources).collect()
    }
}

fn add_consumers<'a>(target: &'a mut Target, found: &mut Vec<&'a mut Processor>) {
    match target {
        Target::Output(_) | Target::Label(_) => {}
        Target::Consumer(processor) => found.push(processor),
        Target::All(all) => all.iter_mut().for_each(|each| add_consumers(each, found)),
        Target::InTurn(all) => all.iter_mut().for_each(|(each, _)| add_consumers(each, found)),
    }
}

/// An output that may have failed to start. It is tried again before each chunk, so its records wait in the queue.
struct StartsOnDemand {
    output: Box<dyn Output>,
    is_started: bool,
}

impl Output for StartsOnDemand {
    fn start(&mut self) -> Result<()> {
        if !self.is_started {
            self.output.start()?;
            self.is_started = true;
        }
        Ok(())
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        self.start()?;
        self.output.send(chunk)
    }

    fn takes(&self, signal: Signal) -> bool {
        self.output.takes(signal)
    }

    fn batching(&self) -> Batching {
        self.output.batching()
    }

    fn close(&mut self) {
        if self.is_started {
            self.output.close();
        }
    }
}

/// Takes the place of a filter that failed to start. What it sets aside can be replayed.
struct Unstarted {
    _stall: Arc<Stall>,
}

impl Filter for Unstarted {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        batch.edit(|_, _| Verdict::Reject("this stage failed to start".into()));
    }
}

/// Stands in an output's place while that is being wrapped.
struct Absent;

impl Output for Absent {
    fn send(&mut self, _: &Chunk<'_>) -> Result<(), SendError> {
        Err(SendError::Closed)
    }
}
