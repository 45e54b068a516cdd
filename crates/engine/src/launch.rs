//! Sets the threads of a pipeline going, once its plugins have started.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Sender;

use skidway_plugin::{Batching, Input, InputContext, Log, Output, Result, Stop};

use crate::dead_letters::DeadLetters;
use crate::delivery::{DiskBudget, Keeper, Outlet, Parcel, Worker, set_orphans_aside};
use crate::gate::Gate;
use crate::hub::{Door, Hub};
use crate::leftovers::Importer;
use crate::progress::Progress;
use crate::replay::Replayer;
use crate::routing::{NO_INPUT, Router};
use crate::start::Starting;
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
    pub outputs: Vec<RunningOutput>,
    /// The logs of its filters and outputs.
    pub stages: Vec<Log>,
    pub is_replay: bool,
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

pub(crate) struct RunningOutput {
    pub name: String,
    pub outlet: Arc<Outlet>,
    /// A worker that a reload has given up on may end long after its pipeline.
    pub workers: Arc<AtomicUsize>,
    pub has_keeper: bool,
}

/// What a pipeline takes over from the one before it.
#[derive(Default)]
pub(crate) struct Inheritance {
    /// Inputs that run on, each with the position of the input whose place it takes.
    pub inputs: Vec<(usize, RunningInput)>,
    /// For outputs by their names, the records that were neither delivered nor stored.
    pub parcels: Vec<(String, Vec<Parcel>)>,
}

/// An output whose backlog is open.
struct OpenOutput {
    name: String,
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
    mut inheritance: Inheritance,
    events: &Sender<Event>,
) -> Result<Launched> {
    let stages = started.stages();
    let Starting { pipeline, more_instances, runs, .. } = started;
    let Pipeline { mut service, mut inputs, labels, mut outputs } = pipeline;
    let mut router = Router::new(service.log.clone());
    for node in &mut inputs {
        router.add_input(node.log.clone(), take(&mut node.processors), node.label.take(), take(&mut node.routes));
    }
    labels.into_iter().for_each(|(name, rules)| router.add_label(name, rules));
    outputs.iter_mut().for_each(|node| router.add_output(node));
    let names: Vec<_> = outputs.iter().map(|node| node.name.clone()).collect();
    let budget = DiskBudget::new(DISK_BUDGET);
    let open = |(node, more)| open_output(node, more, &service, budget.clone(), events);
    let open: Vec<_> = outputs.into_iter().zip(more_instances).map(open).collect();
    let open = open.into_iter().collect::<Result<Vec<_>>>()?;
    if let Some(state) = service.state.existing() {
        set_orphans_aside(&state, &names, &service.log)?;
    }
    for (name, parcels) in take(&mut inheritance.parcels) {
        match open.iter().find(|output| output.name == name) {
            Some(heir) => parcels.into_iter().for_each(|parcel| heir.keeper.outlet().push(parcel)),
            None => report_lost(&name, &parcels, &service.log),
        }
    }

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
    let mut running = Vec::new();
    if let Some(input) = of_earlier_runs {
        let tenure = Tenure { stop: service.stop.clone(), identity: None };
        running.push(run_input(input, service.log.clone(), tenure, door(NO_INPUT), events)?);
    }
    for (position, node) in inputs.into_iter().enumerate() {
        let (memory_limit, durable) = (node.memory_limit, node.durable);
        let can_wait = node.input.ends_run() || node.input.can_pause() && memory_limit.is_some();
        let door = Door { memory_limit, durable, can_wait, ..door(position as u32) };
        if let Some((_, kept)) = inheritance.inputs.extract_if(.., |(place, _)| *place == position).next() {
            service.stop.lead(&kept.stop);
            kept.gate.open_on(door);
            running.push(kept);
        } else if runs[position] {
            running.push(run_input(node.input, node.log, node.tenure, door, events)?);
        }
    }
    Ok(Launched { service, hub, dead_letters, progress, inputs: running, outputs, stages, is_replay })
}

fn report_lost(output: &str, parcels: &[Parcel], log: &Log) {
    let count = parcels.iter().map(|parcel| parcel.batch.records.len()).sum();
    if count > 0 {
        let records = crate::units::records(count);
        log.error(format_args!(
            "no output is named {output} any more, and the disk took none of its backlog: {records}"
        ));
    }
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
    more_instances: Vec<Box<dyn Output>>,
    service: &Service,
    budget: Arc<DiskBudget>,
    events: &Sender<Event>,
) -> Result<OpenOutput> {
    let wanted = node.output.batching();
    let instances = Instances([node.output].into_iter().chain(more_instances).collect());
    let batching = Batching {
        max_size: wanted.max_size.clamp(1, MAX_CHUNK_SIZE),
        max_records: wanted.max_records.max(1),
        ..wanted
    };
    let (state, events) = (service.state.clone(), events.clone());
    let keeper = Keeper::open(&node.name, batching, node.log, state, node.disk_limit, budget, events)?;
    Ok(OpenOutput { name: node.name, keeper, instances, retry: node.retry })
}

impl OpenOutput {
    fn run(self, index: usize, service: &Service, hub: &Arc<Hub>, events: &Sender<Event>) -> Result<RunningOutput> {
        let OpenOutput { name, keeper, mut instances, retry } = self;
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
        Ok(RunningOutput { name, outlet, workers, has_keeper: true })
    }
}

fn run_input(
    mut input: Box<dyn Input>,
    log: Log,
    Tenure { stop, identity }: Tenure,
    door: Door,
    events: &Sender<Event>,
) -> Result<RunningInput> {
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
