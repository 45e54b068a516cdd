//! The filters at the start of a batch's way that keep nothing between batches. They run outside the router's lock,
//! on any core.

use std::sync::Arc;

use parking_lot::Mutex;
use skidway_plugin::{Ack, Filter, FilterContext, ROOT_LABEL};
use skidway_record::{Batch, Signal};
use skidway_watch::tap;

use super::meter::Meter;
use super::trip::Trip;
use super::{Exits, Router};
use crate::Processor;

/// The copies of one filter, as many as have been at work at once.
pub(super) struct Forks {
    stage: usize,
    meter: Meter,
    state: Mutex<ForksState>,
}

struct ForksState {
    /// Never started. `None` once no more can be made.
    pattern: Option<Box<dyn Filter>>,
    idle: Vec<Box<dyn Filter>>,
}

impl Forks {
    pub fn of(processor: &Processor, stage: usize, meter: &Meter) -> Option<Arc<Forks>> {
        let takes_all = processor.condition.is_none() && processor.filter.takes(Signal::Logs);
        let pattern = Some(takes_all.then(|| processor.filter.fork())??);
        Some(Arc::new(Forks {
            stage,
            meter: meter.clone(),
            state: Mutex::new(ForksState { pattern, idle: Vec::new() }),
        }))
    }

    /// With `None`, the batch is left to the filter itself.
    fn take(&self) -> Option<Box<dyn Filter>> {
        let mut state = self.state.lock();
        state.idle.pop().or_else(|| {
            let pattern = state.pattern.take()?;
            let mut fork = pattern.fork()?;
            fork.start()
                .inspect_err(|error| self.meter.stage.log.warn(format_args!("a copy failed to start: {error:#}")))
                .ok()?;
            state.pattern = Some(pattern);
            Some(fork)
        })
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        state.pattern = None;
        state.idle.drain(..).for_each(|mut fork| fork.close());
    }
}

/// What one batch may pass before it comes to the router.
#[derive(Default)]
pub(crate) struct HeadStart(Option<(Meter, Vec<Arc<Forks>>)>);

/// A batch that has had its head start.
pub(crate) struct Runner {
    pub batch: Batch,
    last_stage: Option<usize>,
}

impl HeadStart {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Ends at the first stage that rejects a record, as only the router can hand that on.
    pub fn run(self, mut batch: Batch) -> Runner {
        let mut last_stage = None;
        let Some((input, stages)) = &self.0 else { return Runner { batch, last_stage } };
        let (mut source, is_tapped) = (input.place, tap::is_on());
        for forks in stages {
            let is_due = batch.rejected.is_empty() && !batch.records.is_empty();
            let Some(mut fork) = is_due.then(|| forks.take()).flatten() else { break };
            if last_stage.is_none() {
                input.pass(&batch, None, is_tapped);
            }
            let entry = forks.meter.enter(&batch, Some(source), is_tapped);
            forks.meter.stage.while_busy(|| fork.apply(&mut batch, &mut FilterContext::default()));
            forks.meter.leave(entry, &batch, &[], false);
            forks.state.lock().idle.push(fork);
            (last_stage, source) = (Some(forks.stage), forks.meter.place);
        }
        Runner { batch, last_stage }
    }
}

impl Router {
    pub fn head_start(&mut self, batch: &Batch) -> HeadStart {
        let is_plain = batch.signal == Signal::Logs && batch.label.is_none();
        let Some(lane) = self.inputs.get(batch.source as usize).filter(|_| is_plain) else { return HeadStart(None) };
        let label = lane.label.as_deref().unwrap_or(ROOT_LABEL);
        let Some(rules) = self.labels.iter_mut().find(|rules| &*rules.label == label) else { return HeadStart(None) };
        let plan = rules.plan(&batch.tag);
        let stages = lane.stages.clone().chain(plan.stages.iter().copied());
        let forks: Vec<_> = stages.map_while(|stage| self.stages[stage].forks.clone()).collect();
        HeadStart((!forks.is_empty()).then(|| (lane.meter.clone(), forks)))
    }

    /// Takes a batch from its source, and from wherever its head start ended.
    pub fn route_runner(&mut self, Runner { batch, last_stage }: Runner, ack: Ack, exits: &mut dyn Exits) {
        let trip = Trip::new(self, &batch, exits);
        match last_stage {
            Some(stage) => trip.start_after_stage(stage, batch, ack),
            None => trip.start_at_source(batch, ack),
        }
    }
}
