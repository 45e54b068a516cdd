//! Starts the plugins of a pipeline, and then its threads.

use std::mem::take;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use skidway_plugin::{Batching, Context, Input, InputContext, Log, Output, Result};

use crate::dead_letters::DeadLetters;
use crate::delivery::{DiskBudget, Keeper, Outlet, Worker, set_orphans_aside};
use crate::hub::{Door, Hub};
use crate::leftovers::Importer;
use crate::progress::Progress;
use crate::replay::Replayer;
use crate::routing::{NO_INPUT, Router};
use crate::threads::{Event, spawn, spawn_watched};
use crate::{OutputNode, Pipeline, Replay, RetryLimit, Service};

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
    pub outputs: Vec<RunningOutput>,
    pub running_inputs: usize,
    pub running_batch_inputs: usize,
    pub is_replay: bool,
}

pub(crate) struct RunningOutput {
    pub outlet: Arc<Outlet>,
    pub workers: usize,
    pub has_keeper: bool,
}

/// An output whose plugin has started.
struct StartedOutput {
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

/// No record flows before every plugin has started.
pub(crate) fn launch(pipeline: Pipeline, replay: Option<Replay>, events: &Sender<Event>) -> Result<Launched> {
    let Pipeline { mut service, mut inputs, labels, outputs } = pipeline;
    let mut router = Router::new(service.log.clone());
    for node in &mut inputs {
        router.add_input(node.log.clone(), take(&mut node.processors), node.label.take(), take(&mut node.routes));
    }
    labels.into_iter().for_each(|(name, rules)| router.add_label(name, rules));
    let names: Vec<_> = outputs.iter().map(|node| node.name.clone()).collect();
    let budget = DiskBudget::new(DISK_BUDGET);
    let started = outputs.into_iter().map(|node| start_output(node, &mut router, &service, budget.clone(), events));
    let started = started.collect::<Result<Vec<_>>>()?;
    router.start()?;
    let is_replay = replay.is_some();
    if is_replay {
        inputs.clear();
    }
    inputs.iter_mut().try_for_each(|node| node.input.start().context(node.log.name().to_owned()))?;
    if let Some(state) = service.state.existing() {
        set_orphans_aside(&state, &names, &service.log)?;
    }

    let dead_letters = DeadLetters::new(service.log.clone());
    let (writer, folder) = (dead_letters.clone(), service.state.clone());
    spawn_watched("dead letters", events, move || Event::DeadLettersClosed(writer.run(&folder)))?;
    let outlets = started.iter().map(|output| output.keeper.outlet()).collect();
    let hub = Arc::new(Hub::new(router, outlets, dead_letters.clone(), service.flush));
    let is_batch_run = inputs.iter().any(|node| node.input.ends_run());
    let of_earlier_runs = resuming_input(replay, &mut service, &hub, &dead_letters, is_batch_run)?;
    let running = started.into_iter().enumerate().map(|(index, output)| output.run(index, &service, &hub, events));
    let outputs = running.collect::<Result<Vec<_>>>()?;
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
    let all = || inputs.iter().map(|node| &node.input).chain(&of_earlier_runs);
    let (running_inputs, running_batch_inputs) = (all().count(), all().filter(|input| input.ends_run()).count());
    if let Some(input) = of_earlier_runs {
        let context = InputContext { intake: Arc::new(door(NO_INPUT)), stop: service.stop.clone() };
        run_input(input, service.log.clone(), context, events)?;
    }
    for (source, node) in (0..).zip(inputs) {
        let (memory_limit, durable) = (node.memory_limit, node.durable);
        let can_wait = node.input.ends_run() || node.input.can_pause() && memory_limit.is_some();
        let intake = Arc::new(Door { memory_limit, durable, can_wait, ..door(source) });
        run_input(node.input, node.log, InputContext { intake, stop: service.stop.clone() }, events)?;
    }
    Ok(Launched { service, hub, dead_letters, progress, outputs, running_inputs, running_batch_inputs, is_replay })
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

fn start_output(
    mut node: OutputNode,
    router: &mut Router,
    service: &Service,
    budget: Arc<DiskBudget>,
    events: &Sender<Event>,
) -> Result<StartedOutput> {
    router.add_output(&mut node);
    let workers: Vec<_> = (1..node.workers).map_while(|_| node.output.worker()).collect();
    let mut instances = Instances(Vec::new());
    for mut instance in [node.output].into_iter().chain(workers) {
        instance.start().context(node.log.name().to_owned())?;
        instances.0.push(instance);
    }
    let wanted = instances.0[0].batching();
    let batching = Batching {
        max_size: wanted.max_size.clamp(1, MAX_CHUNK_SIZE),
        max_records: wanted.max_records.max(1),
        ..wanted
    };
    let (state, events) = (service.state.clone(), events.clone());
    let keeper = Keeper::open(&node.name, batching, node.log, state, node.disk_limit, budget, events)?;
    Ok(StartedOutput { keeper, instances, retry: node.retry })
}

impl StartedOutput {
    fn run(self, index: usize, service: &Service, hub: &Arc<Hub>, events: &Sender<Event>) -> Result<RunningOutput> {
        let StartedOutput { keeper, mut instances, retry } = self;
        let (outlet, workers) = (keeper.outlet(), instances.0.len());
        for output in take(&mut instances.0) {
            let (outlet, hub, stop) = (outlet.clone(), hub.clone(), service.stop.clone());
            let refuse = Box::new(move |batch, ack| hub.refuse(index, batch, ack));
            spawn_watched("output", events, move || {
                Worker { outlet, output, retry, refuse, stop }.run();
                Event::WorkerEnded { output: index }
            })?;
        }
        spawn_watched("disk buffer", events, move || Event::KeeperEnded { output: index, lost_records: keeper.run() })?;
        Ok(RunningOutput { outlet, workers, has_keeper: true })
    }
}

fn run_input(mut input: Box<dyn Input>, log: Log, context: InputContext, events: &Sender<Event>) -> Result<()> {
    spawn_watched("input", events, move || {
        let result = input.run(&context);
        Event::InputEnded { input, log, result }
    })
}
