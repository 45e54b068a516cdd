//! Ends a pipeline in order: inputs, filters, outputs, and then what is left goes to disk.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use skidway_plugin::Result;

use super::{SAVING_TIME, Supervisor, TICK};
use crate::delivery::Phase;
use crate::hub::Hub;
use crate::inputs::RunningInput;
use crate::launch::RunningOutput;
use crate::threads::{Event, spawn_watched};

/// How long the writing to disk may take at worst. Going past `grace` beats losing what is being written.
const DISK_PATIENCE: Duration = Duration::from_secs(10);
/// How long filters get to give up what they hold, however late it is. On a busy machine, slow is not yet stuck.
pub(super) const FILTER_PATIENCE: Duration = Duration::from_secs(3);
/// How long a reload waits for an input that it replaces, from its last batch. Listeners read on for up to a second.
const RELOAD_WAIT_FOR_INPUTS: Duration = Duration::from_millis(if cfg!(test) { 1000 } else { 3000 });
/// How long it waits for inputs that go on giving batches, and for filters.
const RELOAD_PATIENCE: Duration = Duration::from_secs(60);
/// How long it waits for outputs that have not failed. What they have under way after that may arrive twice.
const RELOAD_WAIT_FOR_OUTPUTS: Duration = Duration::from_secs(1);

impl Supervisor {
    /// Tells whether all has ended but for inputs and outputs that hang.
    pub(super) fn end(&mut self) -> Result<bool> {
        self.run.service.stop.request(0);
        if self.is_reloading() {
            self.run.service.stop.set_deadline(Some(Instant::now() + RELOAD_WAIT_FOR_INPUTS));
        } else {
            if !self.input_is_complete && self.deadline.is_none() {
                self.deadline = self.grace().map(|grace| Instant::now() + grace - SAVING_TIME);
            }
            self.run.service.stop.set_deadline(self.deadline);
        }
        self.enter(Phase::Hurrying);
        self.wait_for_inputs();

        // The filters close last, as what an output refuses may yet pass them on its way to another.
        let empty = if self.input_is_complete { Hub::finish_filters } else { Hub::empty_filters };
        let mut is_emptied = self.with_filters(empty)?;
        let limit = self.reload_limit(RELOAD_WAIT_FOR_OUTPUTS);
        self.wait_for_outputs(limit, |output| !output.outlet.has_records_to_send());
        for work in self.run.service.stop.take_last_works() {
            work();
            is_emptied = is_emptied && self.with_filters(Hub::empty_filters)?;
            self.wait_for_outputs(limit, |output| !output.outlet.has_records_to_send());
        }
        let filters_are_closed = is_emptied && self.with_filters(Hub::close)?;
        if !filters_are_closed {
            self.run.service.log.error("a filter is stuck, and the run ends without it");
            self.run.service.stop.set_status(1);
        }
        for output in &self.run.outputs {
            // Closing would bring on another try, whose answer nobody would wait for.
            output.outlet.enter(if self.has_given_up(output) { Phase::Keeping } else { Phase::Closing });
        }
        self.allow_at_least(TICK);
        self.wait_for_outputs(limit.max(self.reload_limit(TICK)), |output| output.workers.load(Ordering::Acquire) == 0);

        Ok(self.save() && filters_are_closed)
    }

    fn wait_for_inputs(&mut self) {
        let (soonest, latest) = (self.reload_limit(RELOAD_WAIT_FOR_INPUTS), self.reload_limit(RELOAD_PATIENCE));
        let is_done = |input: &RunningInput| {
            input.ended.is_some() || is_past(soonest) && input.gate.quiet_for() > RELOAD_WAIT_FOR_INPUTS
        };
        self.wait_until(|this| {
            let mut kept = this.kept_inputs.iter().flatten();
            is_past(latest) || this.run.inputs.iter().all(is_done) && kept.all(|(_, input)| input.gate.is_empty())
        });
    }

    fn reload_limit(&self, wait: Duration) -> Option<Instant> {
        self.is_reloading().then(|| Instant::now() + wait)
    }

    /// Does the work on a thread, as a filter may be stuck and the run must end all the same. Tells whether it got done.
    fn with_filters(&mut self, work: fn(&Hub)) -> Result<bool> {
        let hub = self.run.hub.clone();
        spawn_watched("closing", &self.sender, move || {
            work(&hub);
            Event::FiltersDone
        })?;
        let (deadline, limit) = (self.deadline, self.reload_limit(RELOAD_PATIENCE));
        self.allow_at_least(FILTER_PATIENCE);
        self.wait_until(|this| this.filters_are_done || is_past(limit));
        self.deadline = self.deadline.into_iter().chain(deadline).min();
        self.allow_at_least(TICK);
        Ok(std::mem::take(&mut self.filters_are_done))
    }

    fn allow_at_least(&mut self, time: Duration) {
        self.deadline = self.deadline.map(|deadline| deadline.max(Instant::now() + time));
    }

    /// Takes to disk what is left, and lets the inputs note what is safe. Tells whether the disk work got done.
    fn save(&mut self) -> bool {
        self.run.progress.clear();
        let is_cut_short = self.run.outputs.iter().any(|output| output.outlet.has_records_to_send());
        if self.input_is_complete && is_cut_short {
            self.run.service.stop.set_status(1);
        }
        self.enter(Phase::Keeping);
        self.run.dead_letters.close();
        self.deadline = (!self.is_reloading() || self.process.is_set()).then(|| Instant::now() + DISK_PATIENCE);
        (self.is_saving, self.is_batch) = (self.deadline.is_some(), false);
        let is_saved = |this: &Supervisor| {
            this.dead_letters_are_closed && this.run.outputs.iter().all(|output| !output.has_keeper)
        };
        self.wait_until(is_saved);
        let ended: Vec<_> = self.run.inputs.extract_if(.., |it| it.ended.is_some()).collect();
        for RunningInput { log, stop, ended, .. } in ended {
            self.note_result(&log, ended.map_or(Ok(()), |mut input| input.close()));
            self.run.service.stop.set_status(stop.status());
        }
        is_saved(self)
    }

    fn wait_for_outputs(&mut self, limit: Option<Instant>, is_done: fn(&RunningOutput) -> bool) {
        self.wait_until(|this| {
            is_past(limit) || this.run.outputs.iter().all(|it| is_done(it) || this.has_given_up(it))
        });
    }

    /// After a signal, an output that has had its last try and failed is done, if the disk has taken its records.
    /// A reload gives a failing output no last try.
    fn has_given_up(&self, output: &RunningOutput) -> bool {
        match self.is_reloading() {
            true => output.outlet.is_failing(),
            false => !self.input_is_complete && output.outlet.has_failed_safely(),
        }
    }

    fn enter(&self, phase: Phase) {
        self.run.outputs.iter().for_each(|output| output.outlet.enter(phase));
    }
}

fn is_past(limit: Option<Instant>) -> bool {
    limit.is_some_and(|limit| limit <= Instant::now())
}
