//! The main thread of a run: it waits for a reload or the end, and brings either about.

mod ending;
mod latecomers;
mod reload;

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use skidway_plugin::{Input, Log, Reload, Result, Stop};

pub(crate) use self::latecomers::Latecomer;
pub use self::reload::Loader;
use crate::inputs::RunningInput;
use crate::launch::{Launched, launch};
use crate::start::Starting;
use crate::threads::{Event, handle_signals};
use crate::{Pipeline, Replay};

/// How often a run that is finite or ending looks at its outputs.
const TICK: Duration = Duration::from_millis(100);
/// A shorter `grace` would leave no time to save anything.
const MIN_GRACE: Duration = Duration::from_secs(1);
/// The end of `grace` that is kept for writing to disk.
const SAVING_TIME: Duration = Duration::from_millis(400);

/// Runs the pipeline until its batch inputs end, a plugin or a signal stops it, and returns the exit status.
/// With a loader, it serves requests to reload.
pub fn run(pipeline: Pipeline, loader: Option<Loader<'_>>) -> u8 {
    run_with(pipeline, None, loader)
}

/// Runs the pipeline with dead letters in place of its inputs. The exit status is 0 if all of those were delivered.
pub fn replay(pipeline: Pipeline, replay: Replay) -> u8 {
    run_with(pipeline, Some(replay), None)
}

fn run_with(pipeline: Pipeline, replay: Option<Replay>, loader: Option<Loader<'_>>) -> u8 {
    let (stop, log) = (pipeline.service.stop.clone(), pipeline.service.log.clone());
    let is_finite = replay.is_some() || pipeline.inputs.iter().any(|node| node.input.ends_run());
    let loader = loader.filter(|_| !is_finite);
    let (process, (sender, events)) = (Stop::default(), channel());
    if loader.is_some() {
        let waker = sender.clone();
        Reload::serve(move || _ = waker.send(Event::ReloadRequested));
    }
    let begin = || {
        handle_signals(process.clone(), sender.clone(), log.clone())?;
        let mut starting = prepare(pipeline, &process, &sender);
        starting.runs.fill(replay.is_none());
        starting.start_all()?;
        launch(starting, replay, None, &sender)
    };
    let result = begin().and_then(|run| Supervisor::new(run, process, sender, events).supervise(loader));
    result.unwrap_or_else(|error| {
        log.error(format_args!("{error:#}"));
        stop.request(1);
        stop.status()
    })
}

/// Has the end of the process stop the pipeline, and that its inputs, even while they start.
fn prepare(pipeline: Pipeline, process: &Stop, events: &Sender<Event>) -> Starting {
    let (stop, waker) = (&pipeline.service.stop, events.clone());
    stop.on_request(move || _ = waker.send(Event::Changed));
    process.lead(stop);
    pipeline.inputs.iter().for_each(|node| stop.lead(&node.tenure.stop));
    Starting::new(pipeline)
}

struct Supervisor {
    run: Launched,
    /// Set once the process is ending. A reload stops only the pipeline.
    process: Stop,
    sender: Sender<Event>,
    events: Receiver<Event>,
    is_batch: bool,
    /// Set when the batch inputs have ended by themselves. Such a run goes on for as long as it gets further.
    input_is_complete: bool,
    /// When to stop waiting for inputs and outputs.
    deadline: Option<Instant>,
    /// When the `grace` of a signal ends. It outlasts a reload.
    grace_ends: Option<Instant>,
    wants_reload: bool,
    /// During a reload, the inputs that run on.
    kept_inputs: Option<Vec<(usize, RunningInput)>>,
    /// What has gone wrong in the present reload, past its point of no return.
    faults: Vec<String>,
    /// Inputs that a reload has stopped, and that have yet to end.
    stragglers: Vec<RunningInput>,
    latecomers_tried_at: Instant,
    filters_are_done: bool,
    is_saving: bool,
    dead_letters_are_closed: bool,
}

impl Supervisor {
    fn new(run: Launched, process: Stop, sender: Sender<Event>, events: Receiver<Event>) -> Supervisor {
        Supervisor {
            is_batch: run.inputs.iter().any(|input| input.ends_run),
            run,
            process,
            sender,
            events,
            input_is_complete: false,
            deadline: None,
            grace_ends: None,
            wants_reload: false,
            kept_inputs: None,
            faults: Vec::new(),
            stragglers: Vec::new(),
            latecomers_tried_at: Instant::now(),
            filters_are_done: false,
            is_saving: false,
            dead_letters_are_closed: false,
        }
    }

    fn supervise(mut self, mut loader: Option<Loader<'_>>) -> Result<u8> {
        loop {
            self.wait_until(|this| this.is_asked_to_stop() || this.wants_reload || this.has_latecomer_due());
            match &mut loader {
                _ if self.is_asked_to_stop() => break,
                Some(load) if self.wants_reload => self.serve_reload(*load)?,
                _ => self.start_latecomers()?.iter().for_each(|fault| self.run.service.log.error(fault)),
            }
        }
        self.process.request(0);
        self.end()?;
        let Launched { service, inputs, .. } = &self.run;
        inputs.iter().for_each(|input| service.stop.set_status(input.stop.status()));
        Ok(service.stop.status())
    }

    fn is_asked_to_stop(&self) -> bool {
        self.run.service.stop.is_set() || self.run.inputs.iter().any(|input| input.stop.is_set())
    }

    fn grace(&self) -> Option<Duration> {
        self.run.service.grace.map(|grace| grace.max(MIN_GRACE))
    }

    /// Handles events until `is_done`, or until the deadline.
    fn wait_until(&mut self, is_done: impl Fn(&Supervisor) -> bool) {
        while !is_done(self) && self.deadline.is_none_or(|deadline| Instant::now() < deadline) {
            if self.deadline.is_some() || self.is_reloading() {
                self.run.outputs.iter().for_each(|output| output.outlet.run_out_of_time());
            }
            let event = if self.is_batch || self.run.service.stop.is_set() || !self.run.latecomers.is_empty() {
                self.events.recv_timeout(TICK).ok()
            } else {
                self.events.recv().ok()
            };
            match event {
                Some(event) => self.handle(event),
                None if self.is_batch => self.watch_batch_run(),
                None => {}
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Changed => {}
            Event::ReloadRequested => self.wants_reload = true,
            Event::Signalled { again } => {
                let grace = if again { Some(SAVING_TIME) } else { self.grace() };
                let deadline = grace.map(|grace| Instant::now() + grace - SAVING_TIME);
                self.grace_ends = self.grace_ends.into_iter().chain(deadline).min();
                if !self.is_saving {
                    self.deadline = self.deadline.into_iter().chain(deadline).min();
                    self.run.service.stop.set_deadline(self.deadline);
                }
            }
            Event::InputEnded { input, log, result } => self.note_end(input, &log, result),
            Event::FiltersDone => self.filters_are_done = true,
            Event::KeeperEnded { output, lost_records } => {
                self.run.outputs[output].has_keeper = false;
                self.run.service.stop.set_status(lost_records.into());
            }
            Event::DeadLettersClosed(tally) => {
                self.dead_letters_are_closed = true;
                self.run.service.stop.set_status((tally.lost > 0 || self.run.is_replay && tally.stored > 0).into());
            }
        }
    }

    fn note_end(&mut self, mut input: Box<dyn Input>, log: &Log, result: Result<()>) {
        if self.stragglers.extract_if(.., |it| it.log.is(log)).next().is_some() {
            let errors = [result, input.close()].into_iter().filter_map(Result::err);
            return errors.for_each(|error| log.error(format_args!("{error:#}")));
        }
        let has_failed = result.is_err();
        self.note_result(log, result);
        let kept = self.kept_inputs.iter_mut().flatten().map(|(_, kept)| kept);
        let Some(running) = self.run.inputs.iter_mut().chain(kept).find(|it| it.log.is(log)) else { return };
        running.ended = Some(input);
        if has_failed {
            // For one that a reload keeps, this ends the next pipeline.
            running.stop.request(1);
        }
        let is_complete = running.ends_run && self.run.inputs.iter().all(|it| !it.ends_run || it.ended.is_some());
        if is_complete && !self.is_asked_to_stop() {
            self.input_is_complete = true;
            self.run.service.stop.request(0);
        }
    }

    fn note_result(&mut self, log: &Log, result: Result<()>) {
        let Err(error) = result else { return };
        if self.is_reloading() {
            self.faults.push(format!("{}: {error:#}", log.name()));
        } else {
            log.error(format_args!("{error:#}"));
            self.run.service.stop.request(1);
        }
    }

    /// A batch run gives up when an output is failing and nothing has got further for the length of `grace`. One
    /// that is only slow, like a pager, is waited for, and so is input that may yet come while the disk takes it.
    fn watch_batch_run(&mut self) {
        self.run.progress.show();
        let outlets = || self.run.outputs.iter().map(|output| &output.outlet);
        let idle_time = outlets().map(|outlet| outlet.progressed_at().elapsed()).min().unwrap_or_default();
        let is_failing = outlets().any(|outlet| outlet.is_stuck() || self.input_is_complete && outlet.is_failing())
            || self.run.dead_letters.disk_is_failing();
        if is_failing && self.grace().is_some_and(|grace| idle_time > grace) {
            self.run.progress.clear();
            self.run.service.log.error(format_args!("giving up: nothing was delivered for {} s", idle_time.as_secs()));
            self.run.service.stop.request(1);
            (self.is_batch, self.deadline) = (false, Some(Instant::now() + SAVING_TIME));
        }
    }
}
