//! Replaces the pipeline with one from a new config.
//!
//! The new one is built and started beside the old, so that a fault in it changes nothing. Then the old one ends as
//! at a signal, but for the inputs whose settings are the same: those wait at their gates, and go on into the new one.

use std::mem::{replace, take};
use std::thread;
use std::time::Instant;

use skidway_plugin::{Reload, Result, anyhow, ensure};

use super::ending::FILTER_PATIENCE;
use super::{SAVING_TIME, Supervisor, TICK, prepare};
use crate::Pipeline;
use crate::inputs::RunningInput;
use crate::launch::{Inheritance, Launched, launch};
use crate::start::Starting;

/// Reads and builds the config as it is now. An error says what is wrong with it.
pub type Loader<'a> = &'a mut dyn FnMut() -> Result<Pipeline, String>;

/// A new pipeline, started as far as it can be beside the old one.
struct Successor {
    starting: Starting,
    /// For each input of the old one, the position of the new input that is the same.
    places: Vec<Option<usize>>,
}

impl Supervisor {
    pub(super) fn is_reloading(&self) -> bool {
        self.kept_inputs.is_some()
    }

    /// An error is one after which no pipeline runs.
    pub(super) fn serve_reload(&mut self, load: Loader<'_>) -> Result<()> {
        self.wants_reload = false;
        if !Reload::begin() {
            return Ok(());
        }
        let outcome = match load().map_err(|errors| anyhow!(errors)).and_then(|new| self.start_successor(new)) {
            Ok(successor) => self.hand_over(successor)?,
            Err(error) => Err(format!("the reload is refused, and the old config runs on: {error:#}")),
        };
        match &outcome {
            Ok(()) => self.run.service.log.info("the config is reloaded"),
            Err(why) => why.lines().for_each(|line| self.run.service.log.error(line)),
        }
        Reload::finish(outcome);
        Ok(())
    }

    fn start_successor(&self, pipeline: Pipeline) -> Result<Successor> {
        let mut starting = prepare(pipeline, &self.process, &self.sender);
        let places: Vec<_> = self.run.inputs.iter().map(|old| take_place(old, &mut starting)).collect();
        let replaced = || self.run.inputs.iter().zip(&places).filter(|(_, place)| place.is_none()).map(|(old, _)| old);
        let leaving = || replaced().chain(&self.stragglers);
        Reload::set_leaving(leaving().map(|input| &input.log).chain(&self.run.stages).cloned().collect());
        let mut start = || {
            let (old, Pipeline { service, inputs, outputs, .. }) = (&self.run.service, &starting.pipeline);
            // It may have been read while it was being written.
            ensure!(!inputs.is_empty() || !outputs.is_empty(), "the config has no input and no output");
            ensure!(service.state.usual_path() == old.state.usual_path(), "only a restart can move the state folder");
            ensure!(!inputs.iter().any(|node| node.input.ends_run()), "only a restart can begin a batch run");
            service.state.succeed(&old.state);
            starting.start_beside(leaving().any(|input| input.starts_alone))?;
            self.check_readiness().inspect_err(|_| starting.close())
        };
        // The stop ends whatever the plugins have begun while they were built.
        start().inspect_err(|_| starting.pipeline.service.stop.request(0))?;
        Ok(Successor { starting, places })
    }

    /// The old pipeline can't end while a filter is stuck, so this waits for the batch that each is at.
    fn check_readiness(&self) -> Result<()> {
        let since = Instant::now();
        while let Some((filter, time)) = self.run.hub.busiest_filter().filter(|(_, time)| *time > since.elapsed()) {
            let (name, seconds) = (filter.name(), time.as_secs());
            ensure!(time < FILTER_PATIENCE, "{name} has been at one batch for {seconds} s; if it is stuck, restart");
            thread::sleep(TICK / 20);
        }
        ensure!(!self.is_asked_to_stop(), "the run is ending");
        Ok(())
    }

    /// The inner error says what went wrong on the way, and which plugins the new pipeline runs without.
    fn hand_over(&mut self, Successor { mut starting, places }: Successor) -> Result<Result<(), String>> {
        let mut kept = Vec::new();
        for (input, place) in take(&mut self.run.inputs).into_iter().zip(places) {
            let Some(place) = place else {
                self.run.inputs.push(input);
                continue;
            };
            self.run.service.stop.let_go(&input.stop);
            input.gate.shut();
            starting.pipeline.inputs[place].tenure.stop.request(0);
            kept.push((place, input));
        }
        self.kept_inputs = Some(kept);
        self.run.outputs.iter().for_each(|output| output.outlet.expect_heir());
        let has_ended = self.end();
        let bequests = self.run.outputs.iter().map(|output| output.outlet.take_bequest()).collect();
        let (inputs, roster) = (self.kept_inputs.take().unwrap_or_default(), self.run.roster.clone());
        ensure!(has_ended?, "the old pipeline did not end");
        self.stragglers.append(&mut self.run.inputs);

        let mut faults = take(&mut self.faults);
        faults.extend(starting.start_the_rest());
        let new = launch(starting, None, Some(Inheritance { inputs, roster, bequests }), &self.sender)?;
        let Launched { hub, service, .. } = replace(&mut self.run, new);
        // After a signal, the new pipeline still needs a moment to end in order.
        self.deadline = self.grace_ends.map(|time| time.max(Instant::now() + SAVING_TIME));
        (self.is_saving, self.dead_letters_are_closed) = (false, false);
        hub.dismantle(service.log);
        if !self.is_asked_to_stop() {
            faults.extend(self.start_latecomers()?);
        }
        Ok(if faults.is_empty() { Ok(()) } else { Err(format!("the new config runs, but:\n{}", faults.join("\n"))) })
    }
}

/// If the new config has this input unchanged, the running one takes that one's place.
fn take_place(old: &RunningInput, starting: &mut Starting) -> Option<usize> {
    let identity = old.identity.filter(|_| old.ended.is_none())?;
    let mut free = starting.pipeline.inputs.iter().zip(&starting.runs);
    let place = free.position(|(node, &runs)| {
        runs && node.tenure.identity == Some(identity) && node.log.name() == old.log.name()
    })?;
    starting.runs[place] = false;
    Some(place)
}
