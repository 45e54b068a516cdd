//! The way of a batch from its input, through processors and filters, to the outputs that take it.

mod routes;
mod stage;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use skidway_plugin::{Ack, Context, Log, Release, Result};
use skidway_record::{Batch, Tag, Verdict};

use crate::{FilterNode, Processor, Route, TagMatcher};

/// How often one record may get a new tag. Only a cycle of rules comes near it.
const MAX_HOPS: u32 = 16;
/// How many batches one batch may turn into, for each of its records, before retagging counts as a cycle.
const MAX_COPIES: usize = 256;
/// Tags come and go with the files that they are made from, so the plans are forgotten at this many.
const MAX_PLANS: usize = 1 << 16;

/// Where the router leaves records.
pub(crate) trait Exits {
    fn deliver(&mut self, output: usize, batch: Arc<Batch>, ack: Ack);

    /// Takes the rejected records out of the batch.
    fn set_aside(&mut self, stage: &Log, batch: &mut Batch, ack: &Ack);
}

/// Every filter and processor of a pipeline is a stage in one list: the inputs', the global ones, the outputs'.
#[derive(Default)]
pub(crate) struct Router {
    stages: Vec<Processor>,
    inputs: Vec<InputLane>,
    /// The stage of each global filter, and its tags.
    filters: Vec<(usize, TagMatcher)>,
    outputs: Vec<OutputLane>,
    plans: HashMap<Tag, Arc<Plan>>,
}

struct InputLane {
    log: Log,
    stages: Range<usize>,
    routes: Vec<Route>,
}

struct OutputLane {
    stages: Range<usize>,
    matcher: TagMatcher,
}

/// The global filters and the outputs that take one tag.
struct Plan {
    stages: Vec<usize>,
    outputs: Vec<usize>,
}

/// A batch on its way.
struct Job {
    batch: Batch,
    ack: Ack,
    /// The first stage that it may still pass.
    next: usize,
    /// The stage that gave it its tag, which it doesn't pass again.
    retagged_by: Option<usize>,
    hops: u32,
}

/// The batches that wait for their turn, and how many more retagging may add.
struct Work {
    jobs: VecDeque<Job>,
    copies_left: usize,
}

/// Building, in the order of the stages: inputs, then filters, then outputs.
impl Router {
    pub fn add_input(&mut self, log: Log, processors: Vec<Processor>, routes: Vec<Route>) {
        let stages = self.add_stages(processors);
        self.inputs.push(InputLane { log, stages, routes });
    }

    pub fn add_filter(&mut self, node: FilterNode) {
        let stages = self.add_stages([node.processor]);
        self.filters.push((stages.start, node.matcher));
    }

    pub fn add_output(&mut self, matcher: TagMatcher, processors: Vec<Processor>) {
        let stages = self.add_stages(processors);
        self.outputs.push(OutputLane { stages, matcher });
    }

    fn add_stages(&mut self, processors: impl IntoIterator<Item = Processor>) -> Range<usize> {
        let start = self.stages.len();
        self.stages.extend(processors);
        start..self.stages.len()
    }
}

impl Router {
    /// The source of a retagged batch, to which no input's processors or routes apply.
    const NO_INPUT: u32 = u32::MAX;

    pub fn start(&mut self) -> Result<()> {
        self.stages.iter_mut().try_for_each(|stage| stage.filter.start().context(stage.log.name().to_owned()))
    }

    pub fn close(&mut self) {
        self.stages.iter_mut().for_each(|stage| stage.filter.close());
    }

    /// Takes a batch from the input that is its source.
    pub fn route(&mut self, mut batch: Batch, ack: Ack, exits: &mut dyn Exits) {
        exits.set_aside(&self.inputs[batch.source as usize].log, &mut batch, &ack);
        self.run(batch, ack, 0, exits);
    }

    /// When a filter next has something to release.
    pub fn deadline(&self) -> Option<Instant> {
        self.stages.iter().filter_map(Processor::deadline).min()
    }

    /// Sends on what filters hold, and tells whether there was any. Retagging may take it to an earlier one.
    pub fn release(&mut self, which: Release, exits: &mut dyn Exits) -> bool {
        let mut any = false;
        for stage in 0..self.stages.len() {
            for (mut batch, ack) in self.stages[stage].filter.release(which) {
                any = true;
                exits.set_aside(&self.stages[stage].log, &mut batch, &ack);
                self.run(batch, ack, stage + 1, exits);
            }
        }
        any
    }

    fn run(&mut self, batch: Batch, ack: Ack, next: usize, exits: &mut dyn Exits) {
        let mut work = Work { jobs: VecDeque::new(), copies_left: batch.records.len() * MAX_COPIES };
        let job = Job { batch, ack, next, retagged_by: None, hops: 0 };
        // A batch that an output's processor has released is on its way to that output alone.
        match self.outputs.iter().position(|lane| next > 0 && lane.stages.contains(&(next - 1))) {
            Some(output) => self.pass_output_lane(output, job, &mut work, exits),
            None => work.jobs.push_back(job),
        }
        while let Some(job) = work.jobs.pop_front() {
            self.pass_filters(job, &mut work, exits);
        }
    }

    fn pass_filters(&mut self, mut job: Job, work: &mut Work, exits: &mut dyn Exits) {
        let plan = self.plan(&job.batch.tag);
        let source = job.batch.source as usize;
        let input_stages = self.inputs.get(source).map_or(0..0, |lane| lane.stages.clone());
        self.pass(input_stages.chain(plan.stages.iter().copied()), &mut job, work, exits);

        match self.inputs.get(source).filter(|lane| !lane.routes.is_empty()) {
            None => self.fan_out(&plan.outputs, job, work, exits),
            Some(lane) => {
                let shares = routes::share_out(&lane.routes, &mut job.batch);
                exits.set_aside(&lane.log, &mut job.batch, &job.ack);
                for ((output, _), batch) in shares {
                    let routed = self.plan(&batch.tag);
                    let further = routed.stages.iter().copied().filter(|stage| !plan.stages.contains(stage));
                    let mut share = Job { batch, ack: job.ack.share(), ..job };
                    self.pass(further, &mut share, work, exits);
                    self.pass_output_lane(output, share, work, exits);
                }
                job.ack.settle();
            }
        }
    }

    /// Outputs without processors share one batch; each of the others gets a copy to change.
    fn fan_out(&mut self, outputs: &[usize], job: Job, work: &mut Work, exits: &mut dyn Exits) {
        let Job { batch, ack, next, retagged_by, hops } = job;
        let batch = Arc::new(batch);
        for &output in outputs.iter().filter(|_| !batch.records.is_empty()) {
            if self.outputs[output].stages.is_empty() {
                exits.deliver(output, batch.clone(), ack.share());
            } else {
                let copy = Job { batch: Batch::clone(&batch), ack: ack.share(), next, retagged_by, hops };
                self.pass_output_lane(output, copy, work, exits);
            }
        }
        ack.settle();
    }

    fn pass_output_lane(&mut self, output: usize, mut job: Job, work: &mut Work, exits: &mut dyn Exits) {
        self.pass(self.outputs[output].stages.clone(), &mut job, work, exits);
        if job.batch.records.is_empty() {
            job.ack.settle();
        } else {
            exits.deliver(output, Arc::new(job.batch), job.ack);
        }
    }

    fn pass(&mut self, stages: impl Iterator<Item = usize>, job: &mut Job, work: &mut Work, exits: &mut dyn Exits) {
        for index in stages {
            if index < job.next || job.retagged_by == Some(index) || job.batch.records.is_empty() {
                continue;
            }
            let stage = &mut self.stages[index];
            for mut batch in stage.apply(&mut job.batch, &mut job.ack) {
                if job.hops < MAX_HOPS && batch.records.len() <= work.copies_left {
                    work.copies_left -= batch.records.len();
                    batch.source = Router::NO_INPUT;
                    let (ack, retagged_by) = (job.ack.share(), Some(index));
                    work.jobs.push_back(Job { batch, ack, next: 0, retagged_by, hops: job.hops + 1 });
                } else {
                    let reason =
                        format!("the retagging rules form a cycle (limits: {MAX_HOPS} hops, {MAX_COPIES} copies)");
                    batch.edit(|_, _| Verdict::Reject(reason.clone()));
                    exits.set_aside(&stage.log, &mut batch, &job.ack);
                }
            }
            exits.set_aside(&stage.log, &mut job.batch, &job.ack);
        }
    }

    fn plan(&mut self, tag: &Tag) -> Arc<Plan> {
        if let Some(plan) = self.plans.get(tag) {
            return plan.clone();
        }
        if self.plans.len() >= MAX_PLANS {
            self.plans.clear();
        }
        let plan = Arc::new(Plan {
            stages: self.filters.iter().filter(|(_, takes)| takes(tag)).map(|(stage, _)| *stage).collect(),
            outputs: (0..self.outputs.len()).filter(|&output| (self.outputs[output].matcher)(tag)).collect(),
        });
        self.plans.insert(tag.clone(), plan.clone());
        plan
    }
}
