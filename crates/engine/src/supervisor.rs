//! The main thread of a run: it waits for the end, and brings it about in order.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use skidway_plugin::{Input, Log, Result};

use crate::delivery::Phase;
use crate::hub::Hub;
use crate::launch::{Launched, RunningOutput, launch};
use crate::threads::{Event, handle_signals, spawn_watched};
use crate::{Pipeline, Replay};

/// How often a run that is finite or ending looks at its outputs.
const TICK: Duration = Duration::from_millis(100);
/// A shorter `grace` would leave no time to save anything.
const MIN_GRACE: Duration = Duration::from_secs(1);
/// The end of `grace` that is kept for writing to disk.
const SAVING_TIME: Duration = Duration::from_millis(400);
/// How long that writing may take at worst. Going past `grace` beats losing what is being written.
const DISK_PATIENCE: Duration = Duration::from_secs(10);
/// How long filters get to give up what they hold, however late it is. On a busy machine, slow is not yet stuck.
const FILTER_PATIENCE: Duration = Duration::from_secs(3);

/// Runs the pipeline until its batch inputs end, a plugin or a signal stops it, and returns the exit status.
pub fn run(pipeline: Pipeline) -> u8 {
    run_with(pipeline, None)
}

/// Runs the pipeline with dead letters in place of its inputs. The exit status is 0 if all of those were delivered.
pub fn replay(pipeline: Pipeline, replay: Replay) -> u8 {
    run_with(pipeline, Some(replay))
}

fn run_with(pipeline: Pipeline, replay: Option<Replay>) -> u8 {
    let (stop, log) = (pipeline.service.stop.clone(), pipeline.service.log.clone());
    let (sender, events) = channel();
    let waker = sender.clone();
    stop.on_request(move || _ = waker.send(Event::StopRequested));
    let result = handle_signals(stop.clone(), sender.clone(), log.clone())
        .and_then(|()| launch(pipeline, replay, &sender))
        .and_then(|launched| Supervisor::new(launched, events).supervise(&sender));
    if let Err(error) = result {
        log.error(format_args!("{error:#}"));
        stop.request(1);
    }
    stop.status()
}

struct Supervisor {
    run: Launched,
    events: Receiver<Event>,
    grace: Option<Duration>,
    is_batch: bool,
    /// Set when the batch inputs have ended by themselves. Such a run goes on for as long as it gets further.
    input_is_complete: bool,
    /// When to stop waiting for inputs and outputs.
    deadline: Option<Instant>,
    ended_inputs: Vec<(Box<dyn Input>, Log)>,
    filters_are_done: bool,
    is_saving: bool,
    dead_letters_are_closed: bool,
}

impl Supervisor {
    fn new(run: Launched, events: Receiver<Event>) -> Supervisor {
        Supervisor {
            grace: run.service.grace.map(|grace| grace.max(MIN_GRACE)),
            is_batch: run.running_batch_inputs > 0,
            run,
            events,
            input_is_complete: false,
            deadline: None,
            ended_inputs: Vec::new(),
            filters_are_done: false,
            is_saving: false,
            dead_letters_are_closed: false,
        }
    }

    fn supervise(mut self, sender: &Sender<Event>) -> Result<()> {
        self.wait_until(|this| this.run.service.stop.is_set());
        self.run.service.stop.request(0);
        if !self.input_is_complete && self.deadline.is_none() {
            self.deadline = self.grace.map(|grace| Instant::now() + grace - SAVING_TIME);
        }
        self.run.service.stop.set_deadline(self.deadline);
        self.enter(Phase::Hurrying);
        self.wait_until(|this| this.run.running_inputs == 0);

        // The filters close last, as what an output refuses may yet pass them on its way to another.
        let empty = if self.input_is_complete { Hub::finish_filters } else { Hub::empty_filters };
        let mut is_emptied = self.with_filters(empty, sender)?;
        self.wait_until(|this| this.outputs_are_done(|output| !output.outlet.has_records_to_send()));
        for work in self.run.service.stop.take_last_works() {
            work();
            is_emptied = is_emptied && self.with_filters(Hub::empty_filters, sender)?;
            self.wait_until(|this| this.outputs_are_done(|output| !output.outlet.has_records_to_send()));
        }
        if !(is_emptied && self.with_filters(Hub::close, sender)?) {
            self.run.service.log.error("a filter is stuck, and the run ends without it");
            self.run.service.stop.set_status(1);
        }
        for output in &self.run.outputs {
            // Closing would bring on another try, whose answer nobody would wait for.
            output.outlet.enter(if self.has_given_up(output) { Phase::Keeping } else { Phase::Closing });
        }
        self.allow_at_least(TICK);
        self.wait_until(|this| this.outputs_are_done(|output| output.workers == 0));

        self.save();
        Ok(())
    }

    /// Does the work on a thread, as a filter may be stuck and the run must end all the same. Tells whether it got done.
    fn with_filters(&mut self, work: fn(&Hub), sender: &Sender<Event>) -> Result<bool> {
        let hub = self.run.hub.clone();
        spawn_watched("closing", sender, move || {
            work(&hub);
            Event::FiltersDone
        })?;
        let deadline = self.deadline;
        self.allow_at_least(FILTER_PATIENCE);
        self.wait_until(|this| this.filters_are_done);
        self.deadline = self.deadline.into_iter().chain(deadline).min();
        self.allow_at_least(TICK);
        Ok(std::mem::take(&mut self.filters_are_done))
    }

    fn allow_at_least(&mut self, time: Duration) {
        self.deadline = self.deadline.map(|deadline| deadline.max(Instant::now() + time));
    }

    /// Takes to disk what is left, and lets the inputs note what is safe.
    fn save(&mut self) {
        self.run.progress.clear();
        let is_cut_short = self.run.outputs.iter().any(|output| output.outlet.has_records_to_send());
        if self.input_is_complete && is_cut_short {
            self.run.service.stop.set_status(1);
        }
        self.enter(Phase::Keeping);
        self.run.dead_letters.close();
        (self.is_saving, self.is_batch, self.deadline) = (true, false, Some(Instant::now() + DISK_PATIENCE));
        self.wait_until(|this| {
            this.dead_letters_are_closed && this.run.outputs.iter().all(|output| !output.has_keeper)
        });
        for (mut input, log) in std::mem::take(&mut self.ended_inputs) {
            self.note_result(&log, input.close());
        }
    }

    fn outputs_are_done(&self, is_done: fn(&RunningOutput) -> bool) -> bool {
        self.run.outputs.iter().all(|output| is_done(output) || self.has_given_up(output))
    }

    /// After a signal, an output that has had its last try and failed is done, if the disk has taken its records.
    fn has_given_up(&self, output: &RunningOutput) -> bool {
        !self.input_is_complete && output.outlet.has_failed_safely()
    }

    fn enter(&self, phase: Phase) {
        self.run.outputs.iter().for_each(|output| output.outlet.enter(phase));
    }

    /// Handles events until `is_done`, or until the deadline.
    fn wait_until(&mut self, is_done: impl Fn(&Supervisor) -> bool) {
        while !is_done(self) && self.deadline.is_none_or(|deadline| Instant::now() < deadline) {
            if self.deadline.is_some() {
                self.run.outputs.iter().for_each(|output| output.outlet.run_out_of_time());
            }
            let event = if self.is_batch || self.run.service.stop.is_set() {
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
            Event::StopRequested | Event::Drained => {}
            Event::Signalled { again } => {
                let grace = if again { Some(SAVING_TIME) } else { self.grace };
                let deadline = grace.map(|grace| Instant::now() + grace - SAVING_TIME);
                if !self.is_saving {
                    self.deadline = self.deadline.into_iter().chain(deadline).min();
                    self.run.service.stop.set_deadline(self.deadline);
                }
            }
            Event::InputEnded { input, log, result } => {
                self.note_result(&log, result);
                self.run.running_inputs -= 1;
                self.run.running_batch_inputs -= usize::from(input.ends_run());
                if input.ends_run() && self.run.running_batch_inputs == 0 && !self.run.service.stop.is_set() {
                    self.input_is_complete = true;
                    self.run.service.stop.request(0);
                }
                self.ended_inputs.push((input, log));
            }
            Event::FiltersDone => self.filters_are_done = true,
            Event::WorkerEnded { output } => self.run.outputs[output].workers -= 1,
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

    fn note_result(&self, log: &Log, result: Result<()>) {
        if let Err(error) = result {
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
        if is_failing && self.grace.is_some_and(|grace| idle_time > grace) {
            self.run.progress.clear();
            self.run.service.log.error(format_args!("giving up: nothing was delivered for {} s", idle_time.as_secs()));
            self.run.service.stop.request(1);
            (self.is_batch, self.deadline) = (false, Some(Instant::now() + SAVING_TIME));
        }
    }
}
