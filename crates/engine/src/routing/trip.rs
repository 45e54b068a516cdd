//! One batch's trip through the router, with every batch that retagging and relabelling make of it.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use skidway_buffer::Trail;
use skidway_plugin::metrics::Loss;
use skidway_plugin::{Ack, ERROR_LABEL, Level, Log, ROOT_LABEL};
use skidway_record::{Batch, Label, Signal, Verdict};
use skidway_watch::{Flow, tap};

use super::entrance::Point;
use super::plan::Exit;
use super::{Exits, Home, NO_INPUT, Router, Stage, routes};
use crate::dead_letters::{CYCLE, NO_LABEL};

/// How often one record may start again under a new tag or label. Only a cycle of rules comes near it.
const MAX_HOPS: u32 = 32;
/// How often the records of a trip may do so on average, which bounds a cycle that branches.
const MAX_COPIES: usize = 256;
/// A filter may make many records of one, or release those that it held.
const MIN_RECORDS: usize = 1024;
/// From this many on, padding a batch's store pays.
const MANY_RECORDS: usize = 16;

pub(super) struct Trip<'a> {
    router: &'a mut Router,
    exits: &'a mut dyn Exits,
    waiting: VecDeque<Job>,
    copies_left: usize,
    is_tapped: bool,
}

/// A batch on its way.
struct Job {
    batch: Batch,
    ack: Ack,
    way: Way,
}

#[derive(Clone, Copy, Default)]
struct Way {
    label: usize,
    /// The first stage that it may still pass.
    next: usize,
    /// The stage that gave it its tag, which it doesn't pass again.
    retagged_by: Option<usize>,
    hops: u32,
    /// Whether its records have failed before. If they fail again, they are dead letters.
    has_failed: bool,
    /// The place in the view of the stage that it has last left.
    last: Option<usize>,
}

impl<'a> Trip<'a> {
    pub fn new(router: &'a mut Router, batch: &Batch, exits: &'a mut dyn Exits) -> Trip<'a> {
        let copies_left = (batch.records.len() + batch.rejected.len()).max(MIN_RECORDS) * MAX_COPIES;
        Trip { router, exits, waiting: VecDeque::new(), copies_left, is_tapped: tap::is_on() }
    }

    pub fn start_at_source(mut self, mut batch: Batch, ack: Ack) {
        let lane = self.router.inputs.get(batch.source as usize);
        let log = lane.map_or(&self.router.log, |lane| &lane.log).clone();
        let label = batch.label.take().or_else(|| lane?.label.clone());
        let meter = lane.map(|lane| &lane.meter).inspect(|meter| _ = meter.pass(&batch, None, self.is_tapped));
        let mut job = Job { batch, ack, way: Way { last: meter.map(|meter| meter.place), ..Way::default() } };
        self.hand_on_rejected(&log, &mut job);
        self.enter(label.as_deref().unwrap_or(ROOT_LABEL), job, &log);
        self.finish();
    }

    /// For a batch that has passed the stages up to this one in its head start.
    pub fn start_after_stage(mut self, stage: usize, batch: Batch, ack: Ack) {
        let Stage { home, meter, processor, .. } = &self.router.stages[stage];
        let way = Way { next: stage + 1, last: Some(meter.place), ..self.way_at(*home) };
        let (log, mut job) = (processor.log.clone(), Job { batch, ack, way });
        self.hand_on_rejected(&log, &mut job);
        self.pass_label(job);
        self.finish();
    }

    pub fn start_at_stage(mut self, stage: usize, batch: Batch, ack: Ack) {
        let (home, log) = (self.router.stages[stage].home, self.router.stages[stage].processor.log.clone());
        let meter = &self.router.stages[stage].meter;
        meter.release(&batch, self.is_tapped);
        let mut job = Job { batch, ack, way: Way { next: stage + 1, last: Some(meter.place), ..self.way_at(home) } };
        self.hand_on_rejected(&log, &mut job);
        match home {
            _ if job.batch.label.is_some() => self.start_again(job, stage),
            Home::Consumer { .. } => self.start_again(job, stage),
            Home::Output(output) => self.pass_output_lane(output, job),
            Home::Input(_) | Home::Filter { .. } => self.waiting.push_back(job),
        }
        self.finish();
    }

    pub fn start_at_output(mut self, output: usize, mut batch: Batch, ack: Ack) {
        batch.source = NO_INPUT;
        let lane = &self.router.outputs[output];
        let (log, has_failed) = (lane.log.clone(), lane.has_carried_failures);
        let mut job = Job { batch, ack, way: Way { has_failed, last: Some(lane.meter.place), ..Way::default() } };
        match lane.secondary.filter(|&secondary| self.router.outputs[secondary].signals.contains(&job.batch.signal)) {
            Some(secondary) => {
                let failed = take_rejected(&log, &mut job, "the secondary output");
                self.pass_output_lane(secondary, failed);
            }
            None => self.hand_on_rejected(&log, &mut job),
        }
        job.ack.settle();
        self.finish();
    }

    /// Takes up records that came as far as this point in an earlier run.
    pub fn start_at_point(mut self, point: Point, batch: Batch, ack: Ack) {
        match point {
            Point::Source => return self.start_at_source(batch, ack),
            Point::Queue(output) => self.deliver(output, Arc::new(batch), ack, Way::default()),
            Point::Exits(exits) => self.fan_out(exits, Job { batch, ack, way: Way::default() }),
            Point::Stage { stage, retagged_by } => {
                let home = self.router.stages[stage].home;
                let mut job = Job { batch, ack, way: Way { next: stage, retagged_by, ..self.way_at(home) } };
                match home {
                    Home::Output(output) => self.pass_output_lane(output, job),
                    Home::Input(_) | Home::Filter { .. } => self.waiting.push_back(job),
                    Home::Consumer { .. } => {
                        self.apply(stage, &mut job);
                        job.ack.settle();
                    }
                }
            }
        }
        self.finish();
    }

    fn way_at(&self, home: Home) -> Way {
        let label = match home {
            Home::Filter { label } | Home::Consumer { label } => Some(label),
            Home::Input(input) => self.find_label(self.router.inputs[input].label.as_deref().unwrap_or(ROOT_LABEL)),
            Home::Output(_) => self.find_label(ROOT_LABEL),
        };
        let has_failed = label.is_some() && label == self.find_label(ERROR_LABEL);
        Way { label: label.unwrap_or_default(), has_failed, ..Way::default() }
    }

    fn finish(mut self) {
        while let Some(job) = self.waiting.pop_front() {
            self.pass_label(job);
        }
    }

    fn find_label(&self, name: &str) -> Option<usize> {
        self.router.labels.iter().position(|rules| &*rules.label == name)
    }

    /// Queues the job at the first rule of a label.
    fn enter(&mut self, name: &str, mut job: Job, from: &Log) {
        match self.find_label(name) {
            Some(label) => {
                job.way = Way { label, next: 0, has_failed: job.way.has_failed || name == ERROR_LABEL, ..job.way };
                self.waiting.push_back(job);
            }
            None if name == ERROR_LABEL => job.ack.settle(),
            None => self.give_up(job, from, &format!("{NO_LABEL} {name}")),
        }
    }

    /// As [`enter`](Trip::enter), for records that have been through rules before.
    fn hop(&mut self, label: &Label, mut job: Job, from: &Log) {
        match self.copies_left.checked_sub(job.batch.records.len()).filter(|_| job.way.hops < MAX_HOPS) {
            Some(copies_left) => {
                self.copies_left = copies_left;
                job.way.hops += 1;
                self.enter(label, job, from);
            }
            None => {
                let reason = format!("{CYCLE} (limits: {MAX_HOPS} hops, {MAX_COPIES} copies)");
                self.give_up(job, from, &reason);
            }
        }
    }

    /// Takes a batch that a stage has made to the label that it names, else to the start of the present one.
    fn start_again(&mut self, mut job: Job, stage: usize) {
        // A consumer may give its results a source of their own, which is no input's.
        let is_consumer = matches!(self.router.stages[stage].home, Home::Consumer { .. });
        if !is_consumer || (job.batch.source as usize) < self.router.inputs.len() {
            job.batch.source = NO_INPUT;
        }
        let named = job.batch.label.take();
        job.way.retagged_by = named.is_none().then_some(stage);
        let label = named.unwrap_or_else(|| self.router.labels[job.way.label].label.clone());
        self.hop(&label, job, &self.router.stages[stage].processor.log.clone());
    }

    fn give_up(&mut self, mut job: Job, stage: &Log, reason: &str) {
        job.batch.edit(|_, _| Verdict::Reject(reason.into()));
        self.set_aside(stage, &mut job);
        job.ack.settle();
    }

    fn set_aside(&mut self, stage: &Log, job: &mut Job) {
        let name = |log: Option<&Log>| log.map_or_else(String::new, |log| log.name().to_owned());
        let trail = Trail {
            input: name(self.router.inputs.get(job.batch.source as usize).map(|lane| &lane.log)),
            retagged_by: name(job.way.retagged_by.map(|stage| &self.router.stages[stage].processor.log)),
        };
        self.exits.set_aside(stage, trail, &mut job.batch, &job.ack);
    }

    fn hand_on_rejected(&mut self, stage: &Log, job: &mut Job) {
        if job.batch.rejected.is_empty() {
        } else if job.way.has_failed || job.batch.signal != Signal::Logs || self.find_label(ERROR_LABEL).is_none() {
            self.set_aside(stage, job);
        } else {
            self.enter(ERROR_LABEL, take_rejected(stage, job, ERROR_LABEL), stage);
        }
    }

    fn pass_label(&mut self, mut job: Job) {
        let plan = self.router.labels[job.way.label].plan(&job.batch.tag);
        let source = job.batch.source as usize;
        let input_stages = self.router.inputs.get(source).map_or(0..0, |lane| lane.stages.clone());
        self.pass(input_stages.chain(plan.stages.iter().copied()), &mut job);
        if job.batch.records.is_empty() {
            return job.ack.settle();
        }
        let mut exits = self.router.labels[job.way.label].exits(&plan);
        let is_logs = job.batch.signal == Signal::Logs;
        if let Some(lane) = self.router.inputs.get(source).filter(|lane| is_logs && !lane.routes.is_empty()) {
            let ((shares, unrouted), log) = (routes::share_out(&lane.routes, &mut job.batch), lane.log.clone());
            lane.meter.lose(unrouted);
            self.hand_on_rejected(&log, &mut job);
            for ((output, _), batch) in shares {
                let routed = self.router.labels[job.way.label].plan(&batch.tag);
                let mut share = Job { batch, ack: job.ack.share(), way: job.way };
                self.pass(routed.stages.iter().copied().filter(|stage| !plan.stages.contains(stage)), &mut share);
                self.pass_output_lane(output, share);
            }
            exits.retain(|exit| !matches!(exit, Exit::Output(_)));
        } else if !plan.sends() || !is_logs && !exits.iter().any(|exit| self.takes(exit, job.batch.signal)) {
            match self.router.inputs.get(source) {
                Some(lane) => lane.meter.lose(job.batch.records.len()),
                None => Loss::NoOutput.count(&self.router.log, job.batch.records.len()),
            }
        }
        self.fan_out(exits, job);
    }

    /// For metrics and traces.
    fn takes(&self, exit: &Exit, signal: Signal) -> bool {
        match exit {
            Exit::Output(output) => self.router.outputs[*output].signals.contains(&signal),
            Exit::Label(_) => true,
            Exit::Stage(_) => false,
        }
    }

    /// Outputs without processors share one batch. Every other exit gets one to change: a copy, but for the last.
    fn fan_out(&mut self, exits: Vec<Exit>, Job { mut batch, ack, way }: Job) {
        if batch.records.len() >= MANY_RECORDS {
            batch.store.pad();
        }
        let copies = std::iter::repeat_n(Arc::new(batch), exits.len());
        for (exit, batch) in exits.into_iter().zip(copies) {
            let own = |batch| Job { batch: Arc::unwrap_or_clone(batch), ack: ack.share(), way };
            match exit {
                Exit::Output(output) if self.router.outputs[output].stages.is_empty() => {
                    self.deliver(output, batch, ack.share(), way);
                }
                Exit::Output(output) => self.pass_output_lane(output, own(batch)),
                Exit::Label(label) => {
                    let mut job = own(batch);
                    job.batch.source = NO_INPUT;
                    self.hop(&label, job, &self.router.log.clone());
                }
                Exit::Stage(stage) => {
                    let mut job = own(batch);
                    self.apply(stage, &mut job);
                    job.ack.settle();
                }
            }
        }
        ack.settle();
    }

    fn pass_output_lane(&mut self, output: usize, mut job: Job) {
        self.pass(self.router.outputs[output].stages.clone(), &mut job);
        if job.batch.records.is_empty() {
            job.ack.settle();
        } else {
            self.deliver(output, Arc::new(job.batch), job.ack, job.way);
        }
    }

    fn deliver(&mut self, output: usize, batch: Arc<Batch>, ack: Ack, way: Way) {
        if !self.router.outputs[output].signals.contains(&batch.signal) {
            return ack.settle();
        }
        let lane = &mut self.router.outputs[output];
        lane.has_carried_failures |= way.has_failed;
        let bytes = lane.meter.pass(&batch, way.last, self.is_tapped);
        if let Some(input) = self.router.inputs.get(batch.source as usize).filter(|_| batch.signal == Signal::Logs) {
            let new_flow = || Flow::new(&input.meter.stage, &lane.meter.stage);
            self.router.flows.entry((batch.source, output)).or_insert_with(new_flow).count(batch.records.len(), bytes);
        }
        self.exits.deliver(output, batch, ack);
    }

    fn pass(&mut self, stages: impl Iterator<Item = usize>, job: &mut Job) {
        for stage in stages {
            if stage >= job.way.next && job.way.retagged_by != Some(stage) && !job.batch.records.is_empty() {
                self.apply(stage, job);
            }
        }
    }

    fn apply(&mut self, stage: usize, job: &mut Job) {
        if !self.router.stages[stage].processor.filter.takes(job.batch.signal) {
            return;
        }
        let source = job.way.last.replace(self.router.stages[stage].meter.place);
        for batch in self.router.stages[stage].apply(&mut job.batch, &mut job.ack, source, self.is_tapped) {
            self.start_again(Job { batch, ack: job.ack.share(), way: job.way }, stage);
        }
        if !job.batch.rejected.is_empty() {
            self.hand_on_rejected(&self.router.stages[stage].processor.log.clone(), job);
        }
    }
}

/// Moves the job's rejected records to a job of their own, and says why.
fn take_rejected(stage: &Log, job: &mut Job, to: &str) -> Job {
    let mut batch = Batch { source: NO_INPUT, ..job.batch.sibling() };
    let rejected = take(&mut job.batch.rejected);
    rejected.iter().for_each(|rejected| batch.import(&job.batch.store, rejected.record));
    if let Some(first) = rejected.first() {
        let (count, tag) = (crate::units::records(rejected.len()), &batch.tag);
        stage.sparingly(Level::Warn, format_args!("sent {count} with the tag {tag} to {to}: {}", first.reason));
    }
    Job {
        batch,
        ack: job.ack.share(),
        way: Way { has_failed: true, hops: job.way.hops, last: job.way.last, ..Way::default() },
    }
}
