//! Sets the threads of a pipeline going, once its plugins have started.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Sender;

use skidway_plugin::{Batching, Context, Input, Log, Output, Result};

use crate::dead_letters::DeadLetters;
use crate::delivery::{Bequest, DiskBudget, Keeper, Outlet, Roster, Worker, set_orphans_aside};
use crate::hub::{Door, Hub};
use crate::inputs::{PlacedInput, RunningInput};
use crate::leftovers::Importer;
use crate::progress::Progress;
use crate::replay::Replayer;
use crate::routing::{NO_INPUT, Router};
use crate::start::Starting;
use crate::supervisor::Latecomer;
use crate::threads::{Event, spawn, spawn_watched};
use crate::{OutputNode, Pipeline, Replay, RetryLimit, Service, Tenure};

/// What the backlogs of all outputs may take on disk, but for those with a limit of their own. Tests fill it.
pub(crate) const DISK_BUDGET: u64 = if cfg!(test) { 4 << 20 } else { 2 << 30 };
/// A chunk is gathered in memory.
const MAX_CHUNK_SIZE: usize = 16 << 20;

/// A pipeline whose threads run.
pub(crate) struct Launched {
    pub service: Service,
    pub hub: Arc<Hub>,
    pub dead_letters: Arc<DeadLetters>,
    pub progress: Arc<Progress>,
    pub inputs: Vec<RunningInput>,
    pub latecomers: Vec<Latecomer>,
    pub outputs: Vec<RunningOutput>,
    pub roster: Arc<Roster>,
    /// The logs of its filters and outputs.
    pub stages: Vec<Log>,
    pub is_replay: bool,
}

pub(crate) struct RunningOutput {
    pub outlet: Arc<Outlet>,
    /// A worker that a reload has given up on may end long after its pipeline.
    pub workers: Arc<AtomicUsize>,
    pub has_keeper: bool,
}

/// What a pipeline takes over from the one before it.
pub(crate) struct Inheritance {
    /// Inputs that run on, each with the position of the input whose place it takes.
    pub inputs: Vec<(usize, RunningInput)>,
    pub roster: Arc<Roster>,
    /// In the order of that roster.
    pub bequests: Vec<Bequest>,
}

/// An output whose backlog is open.
struct OpenOutput {
    keeper: Keeper,
    instances: Instances,
    retry: RetryLimit,
}

/// Started instances that no worker has taken over. If the launch fails, they are closed.
struct Instances(Vec<Box<dyn Output>>);

impl Drop for Instances {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|instance| instance.close());
    }
}

pub(crate) fn launch(
    mut started: Starting,
    replay: Option<Replay>,
    mut inheritance: Option<Inheritance>,
    events: &Sender<Event>,
) -> Result<Launched> {
    let (stages, has_started) = (started.stages(), started.inputs_started().to_vec());
    let Starting { pipeline, more_instances, runs, .. } = started;
    let Pipeline { mut service, mut inputs, labels, mut outputs } = pipeline;
    let mut router = Router::new(service.log.clone());
    let mut kept = inheritance.as_mut().map(|it| take(&mut it.inputs)).unwrap_or_default();
    for (place, input) in &kept {
        // The plugin goes on writing to the log that it was built with.
        input.log.take_level_of(&inputs[*place].log);
        inputs[*place].log = input.log.clone();
    }
    for node in &mut inputs {
        router.add_input(node.log.clone(), take(&mut node.processors), node.label.take(), take(&mut node.routes));
    }
    labels.into_iter().for_each(|(name, rules)| router.add_label(name, rules));
    outputs.iter_mut().for_each(|node| router.add_output(node));
    let (roster, budget) = (Arc::new(Roster::new(&outputs, service.log.clone())), DiskBudget::new(DISK_BUDGET));
    let open = |(at, (node, more))| open_output(node, (roster.clone(), at), more, &service, budget.clone(), events);
    let mut open: Vec<_> = outputs.into_iter().zip(more_instances).enumerate().map(open).collect();
    take_up_backlogs(&mut open, &roster, inheritance, &service)?;

    let dead_letters = DeadLetters::new(service.log.clone());
    let (writer, folder) = (dead_letters.clone(), service.state.clone());
    spawn_watched("dead letters", events, move || Event::DeadLettersClosed(writer.run(&folder)))?;
    let outlets = open.iter().map(|output| output.keeper.outlet()).collect();
    let hub = Arc::new(Hub::new(router, outlets, dead_letters.clone(), service.flush));
    let (is_replay, is_batch_run) = (replay.is_some(), inputs.iter().any(|node| node.input.ends_run()));
    let of_earlier_runs = resuming_input(replay, &mut service, &hub, &dead_letters, is_batch_run)?;
    let running = open.into_iter().enumerate().map(|(index, output)| output.run(index, &service, &hub, events));
    let outputs = running.collect::<Result<Vec<_>>>()?;
    hub.publish(inputs.iter().map(|node| node.memory_limit), take(&mut service.settings));
    let timer = hub.clone();
    spawn("timer", move || timer.run_timer())?;

    let progress = Arc::new(Progress::new());
    let door = |source| Door {
        hub: hub.clone(),
        source,
        memory_limit: None,
        durable: false,
        can_wait: false,
        progress: progress.clone(),
    };
    service.emitter.connect(Arc::new(door(NO_INPUT)));
    let (mut running, mut latecomers) = (Vec::new(), Vec::new());
    if let Some(input) = of_earlier_runs {
        let tenure = Tenure { stop: service.stop.clone(), identity: None };
        running.push(PlacedInput { input, log: service.log.clone(), tenure, door: door(NO_INPUT) }.run(events)?);
    }
    for (position, node) in inputs.into_iter().enumerate() {
        let (memory_limit, durable) = (node.memory_limit, node.durable);
        let can_wait = node.input.ends_run() || node.input.can_pause() && memory_limit.is_some();
        let door = Door { memory_limit, durable, can_wait, ..door(position as u32) };
        if let Some((_, kept)) = kept.extract_if(.., |(place, _)| *place == position).next() {
            service.stop.lead(&kept.stop);
            kept.gate.open_on(door);
            running.push(kept);
        } else if runs[position] {
            let placed = PlacedInput { input: node.input, log: node.log, tenure: node.tenure, door };
            match has_started[position] {
                true => running.push(placed.run(events)?),
                false => latecomers.push(Latecomer::new(placed)),
            }
        }
    }
    Ok(Launched {
        service,
        hub,
        dead_letters,
        progress,
        inputs: running,
        latecomers,
        outputs,
        roster,
        stages,
        is_replay,
    })
}

/// A disk buffer that can't be opened stops a start. A reload has no way back, so there it is opened later.
fn take_up_backlogs(
    outputs: &mut [OpenOutput],
    roster: &Roster,
    inheritance: Option<Inheritance>,
    service: &Service,
) -> Result<()> {
    let mut results: Vec<_> = outputs.iter_mut().map(|output| output.keeper.resume()).collect();
    if let Some(state) = service.state.existing().filter(|_| inheritance.is_some() || results.iter().all(Result::is_ok))
    {
        let sorted = roster.sort_out(&state).context("can't sort out the disk buffer");
        results.push(sorted.and_then(|()| set_orphans_aside(&state, &roster.names, &service.log)));
    }
    let Some(Inheritance { roster: old, bequests, .. }) = inheritance else { return results.into_iter().collect() };
    results.into_iter().filter_map(Result::err).for_each(|error| service.log.error(format_args!("{error:#}")));
    for (bequest, heir) in bequests.into_iter().zip(roster.heirs_of(&old)) {
        if let Some(heir) = heir {
            outputs[heir].keeper.outlet().inherit(bequest);
        }
    }
    Ok(())
}

/// The source of the records that an earlier run has left outside the disk buffer, if there is one.
fn resuming_input(
    replay: Option<Replay>,
    service: &mut Service,
    hub: &Arc<Hub>,
    dead_letters: &Arc<DeadLetters>,
    is_batch_run: bool,
) -> Result<Option<Box<dyn Input>>> {
    let (hub, log) = (hub.clone(), service.log.clone());
    Ok(match replay {
        Some(replay) => Some(Box::new(Replayer::open(replay, &service.state, hub, dead_letters.clone(), log)?)),
        None => Importer::find(take(&mut service.leftovers), hub, log, is_batch_run).map(|found| Box::new(found) as _),
    })
}

fn open_output(
    node: OutputNode,
    seat: (Arc<Roster>, usize),
    more_instances: Vec<Box<dyn Output>>,
    service: &Service,
    budget: Arc<DiskBudget>,
    events: &Sender<Event>,
) -> OpenOutput {
    let wanted = node.output.batching();
    let instances = Instances([node.output].into_iter().chain(more_instances).collect());
    let batching = Batching {
        max_size: wanted.max_size.clamp(1, MAX_CHUNK_SIZE),
        max_records: wanted.max_records.max(1),
        ..wanted
    };
    let (state, events) = (service.state.clone(), events.clone());
    let keeper = Keeper::new(seat, batching, node.log, state, node.disk_limit, budget, events);
    OpenOutput { keeper, instances, retry: node.retry }
}

impl OpenOutput {
    fn run(self, index: usize, service: &Service, hub: &Arc<Hub>, events: &Sender<Event>) -> Result<RunningOutput> {
        let OpenOutput { keeper, mut instances, retry } = self;
        let (outlet, workers) = (keeper.outlet(), Arc::new(AtomicUsize::new(instances.0.len())));
        for output in take(&mut instances.0) {
            let (outlet, hub, stop, workers) = (outlet.clone(), hub.clone(), service.stop.clone(), workers.clone());
            let refuse = Box::new(move |batch, ack| hub.refuse(index, batch, ack));
            spawn_watched("output", events, move || {
                Worker { outlet, output, retry, refuse, stop }.run();
                workers.fetch_sub(1, Ordering::Release);
                Event::Changed
            })?;
        }
        spawn_watched("disk buffer", events, move || Event::KeeperEnded { output: index, lost_records: keeper.run() })?;
        Ok(RunningOutput { outlet, workers, has_keeper: true })
    }
}
