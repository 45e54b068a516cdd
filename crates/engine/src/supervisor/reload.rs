//! Replaces the pipeline with one from a new config.
//!
//! The new one is built and started beside the old, so that a fault in it changes nothing. Then the old one ends as
//! at a signal, but for the inputs whose settings are the same: those wait at their gates, and go on into the new one.

use std::mem::{replace, take};

use skidway_plugin::{Reload, Result, anyhow, ensure};

use super::{Supervisor, prepare};
use crate::Pipeline;
use crate::launch::{Inheritance, RunningInput, launch};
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
        let leaving = || self.run.inputs.iter().zip(&places).filter(|(_, place)| place.is_none()).map(|(old, _)| old);
        Reload::set_leaving(leaving().map(|input| &input.log).chain(&self.run.stages).cloned().collect());
        let mut start = || {
            let (old, Pipeline { service, inputs, .. }) = (&self.run.service, &starting.pipeline);
            ensure!(service.state.usual_path() == old.state.usual_path(), "only a restart can move the state folder");
            ensure!(!inputs.iter().any(|node| node.input.ends_run()), "only a restart can begin a batch run");
            service.state.succeed(&old.state);
            starting.start_beside(leaving().any(|input| input.starts_alone))?;
            if self.is_asked_to_stop() {
                starting.close();
                return Err(anyhow!("the run is ending"));
            }
            Ok(())
        };
        // The stop ends whatever the plugins have begun while they were built.
        start().inspect_err(|_| starting.pipeline.service.stop.request(0))?;
        Ok(Successor { starting, places })
    }

    /// The inner error names the plugins that the new pipeline runs without.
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
        ensure!(self.end()?, "the old pipeline did not end");
        let parcels = self.run.outputs.iter().map(|output| (output.name.clone(), output.outlet.take_bequest()));
        let inheritance =
            Inheritance { parcels: parcels.collect(), inputs: self.kept_inputs.take().unwrap_or_default() };

        let errors = starting.start_the_rest();
        starting.start_all()?;
        let old = replace(&mut self.run, launch(starting, None, inheritance, &self.sender)?);
        (self.deadline, self.is_saving, self.dead_letters_are_closed) = (None, false, false);
        old.hub.dismantle(old.service.log);
        Ok(if errors.is_empty() { Ok(()) } else { Err(format!("the new config runs, but:\n{}", errors.join("\n"))) })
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
