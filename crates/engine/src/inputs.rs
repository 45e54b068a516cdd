//! An input's thread, and what the supervisor knows of it.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use skidway_plugin::{Input, InputContext, Log, Result, Stop};

use crate::Tenure;
use crate::gate::Gate;
use crate::hub::Door;
use crate::threads::{Event, spawn_watched};

/// An input with its way into a pipeline, and no thread yet.
pub(crate) struct PlacedInput {
    pub input: Box<dyn Input>,
    pub log: Log,
    pub tenure: Tenure,
    pub door: Door,
}

pub(crate) struct RunningInput {
    pub log: Log,
    pub stop: Stop,
    /// `None` if it ends with its pipeline, whatever the next config says.
    pub identity: Option<u64>,
    pub gate: Arc<Gate>,
    pub ends_run: bool,
    pub starts_alone: bool,
    /// The plugin, once it has returned.
    pub ended: Option<Box<dyn Input>>,
}

impl PlacedInput {
    /// The plugin must have started.
    pub fn run(self, events: &Sender<Event>) -> Result<RunningInput> {
        let PlacedInput { mut input, log, tenure: Tenure { stop, identity }, door } = self;
        let (ends_run, starts_alone) = (input.ends_run(), input.starts_alone());
        let identity = identity.filter(|_| input.outlives_reload());
        let gate = Arc::new(Gate::new(door, events.clone()));
        let (context, own_log, waker) =
            (InputContext { intake: gate.clone(), stop: stop.clone() }, log.clone(), events.clone());
        stop.on_request(move || _ = waker.send(Event::Changed));
        spawn_watched("input", events, move || {
            let result = input.run(&context);
            context.intake.catch_up();
            Event::InputEnded { input, log: own_log, result }
        })?;
        Ok(RunningInput { log, stop, identity, gate, ends_run, starts_alone, ended: None })
    }
}
