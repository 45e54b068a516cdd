//! A seeded model of one output: the real queue and spool, with an input, workers and a keeper that take their steps
//! in any order, on a disk that fails, in a process that may die at any call.
//!
//! No record that was acknowledged may stay undelivered, and none may be handed to a worker before an older one.

mod disk;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use parking_lot::Mutex;
use skidway_buffer::Spool;
use skidway_plugin::{Ack, Outcome};
use skidway_record::{Batch, Fields, Record, Time};

use self::disk::SimulatedDisk;
use super::queue::{LoadId, Parcel, Queue, Spill, Spilled};

const SEEDS: u64 = 400;
const WORKERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Bug {
    SyncDoesNothing,
    ReleasesWhatIsBeingSent,
    ForgetsAFailedSpill,
    OvertakesTheBacklog,
}

/// What outlives the process. A record is known by its number, which is its time.
struct World {
    rng: Rng,
    disk: SimulatedDisk,
    bug: Option<Bug>,
    record_count: i64,
    acknowledged: Arc<Mutex<BTreeSet<i64>>>,
    delivered: BTreeSet<i64>,
}

/// Its load, and the batches that it has yet to send, with their places.
type BusyWorker = (LoadId, Vec<(usize, Arc<Batch>)>);

struct Process<'a> {
    world: &'a mut World,
    spool: Spool,
    queue: Queue,
    workers: Vec<BusyWorker>,
    /// A spill under way, and how it went once it is written.
    spill: Option<(Spill, Option<Option<Spilled>>)>,
    /// The records that this process must still hand to a worker.
    owed: BTreeSet<i64>,
}

fn numbers(batch: &Batch) -> impl Iterator<Item = i64> {
    batch.records.iter().map(|record| record.time.seconds())
}

impl<'a> Process<'a> {
    fn start(world: &'a mut World) -> Option<Process<'a>> {
        let spool = Spool::open(Box::new(world.disk.clone()), world.rng.u64(40..600)).ok()?;
        let queue = Queue::new(world.rng.usize(1..1500), spool.progress()..spool.end());
        let owed = world.acknowledged.lock().difference(&world.delivered).copied().collect();
        Some(Process { world, spool, queue, workers: Vec::new(), spill: None, owed })
    }

    fn step(&mut self, takes_input: bool) -> Result<(), String> {
        match self.world.rng.u32(..12) {
            0..3 if takes_input => self.emit(),
            3..5 => return self.take_load(),
            5..7 => self.deliver(),
            7..10 if self.spill.is_some() => self.go_on_spilling(),
            7 => self.begin_spill(),
            8 => self.read_ahead(),
            9 => self.release(),
            10 if self.world.rng.u32(..4) == 0 => self.world.disk.state().write_back(),
            _ => {}
        }
        Ok(())
    }

    fn emit(&mut self) {
        let own = self.world.record_count..self.world.record_count + self.world.rng.i64(1..4);
        self.world.record_count = own.end;
        self.owed.extend(own.clone());
        let mut batch = Batch::new("app".into());
        batch.records.extend(own.clone().map(|number| Record::new(Time::new(number, 0), Fields::EMPTY)));
        let acknowledged = self.world.acknowledged.clone();
        let ack = Ack::awaited(move |outcome| acknowledged.lock().extend(own.filter(|_| outcome == Outcome::Settled)));
        self.queue.push(Parcel {
            batch: Arc::new(batch),
            ack,
            came_at: Instant::now(),
            send_by: Instant::now(),
            keep_by: None,
        });
    }

    fn take_load(&mut self) -> Result<(), String> {
        if self.workers.len() == WORKERS {
            return Ok(());
        }
        let unread = self.queue.unread();
        let overtakes = self.world.bug == Some(Bug::OvertakesTheBacklog);
        overtakes.then(|| self.queue.adopt(unread.start..unread.start));
        let load = self.queue.take_load(self.world.rng.bool());
        overtakes.then(|| self.queue.adopt(unread));
        let Some((id, batches)) = load else { return Ok(()) };
        for number in batches.iter().flat_map(|batch| numbers(batch)) {
            self.owed.remove(&number);
            if let Some(older) = self.owed.first().filter(|&&older| older < number) {
                return Err(format!("{number} came before {older}"));
            }
        }
        self.workers.push((id, batches.into_iter().enumerate().collect()));
        Ok(())
    }

    /// The chunks of a load, one for each tag, end in any order.
    fn deliver(&mut self) {
        let Some(worker) = self.world.rng.choice(0..self.workers.len()) else { return };
        let (id, batches) = &mut self.workers[worker];
        let (places, chunk): (Vec<_>, Vec<_>) = batches.extract_if(.., |_| self.world.rng.u32(..3) > 0).unzip();
        self.world.delivered.extend(chunk.iter().flat_map(|batch| numbers(batch)));
        self.queue.finish(*id, &places).settle();
        self.workers.retain(|(_, batches)| !batches.is_empty());
    }

    fn begin_spill(&mut self) {
        if self.queue.unstored_since().is_some() {
            self.spill = Some((self.queue.begin_spill(self.world.rng.usize(1..1500)), None));
        }
    }

    fn go_on_spilling(&mut self) {
        match self.spill.take() {
            Some((spill, None)) => {
                let start = self.spool.end();
                let between = self.spool.append(&spill.of_loads, &spill.of_fresh).ok();
                let between = between.or((self.world.bug == Some(Bug::ForgetsAFailedSpill)).then_some(start));
                let spilled = between.map(|between| Spilled { frames: start..self.spool.end(), between });
                self.spill = Some((spill, Some(spilled)));
            }
            Some((spill, Some(spilled))) => self.queue.end_spill(spill, spilled).settle(),
            None => {}
        }
    }

    fn read_ahead(&mut self) {
        if self.queue.wants_load()
            && let Ok(stretch) = self.spool.read(self.queue.unread().start, self.world.rng.usize(1..300))
        {
            self.queue.loaded(stretch.items, stretch.next, Instant::now());
        }
    }

    fn release(&mut self) {
        let is_early = self.world.bug == Some(Bug::ReleasesWhatIsBeingSent);
        let position = if is_early { self.queue.unread().start } else { self.queue.progress() };
        if position > self.spool.progress() {
            // A failure here only leaves more to repeat.
            let _ = self.spool.release(position);
        }
    }

    /// The end of a run in good order, as far as it concerns the disk.
    fn stop(&mut self) {
        if self.spill.is_none() {
            drop(self.queue.clear());
            self.release();
        }
    }
}

impl World {
    fn run_and_die(&mut self) -> Result<(), String> {
        let (steps, disk) = (self.rng.u32(..250), self.disk.clone());
        disk.state().failure_rate = [0, 5, 40][self.rng.usize(..3)];
        disk.state().calls_left = self.rng.u32(1..80);
        if let Some(mut process) = Process::start(self) {
            // Some runs go quiet and empty their spool.
            let busy_steps = process.world.rng.u32(..250);
            for step in (0..steps).take_while(|_| disk.state().calls_left > 0) {
                process.step(step < busy_steps)?;
            }
            process.stop();
        }
        if self.rng.bool() {
            disk.state().cut_power();
        }
        Ok(())
    }

    fn recover(&mut self) -> Result<(), String> {
        self.disk.state().failure_rate = 0;
        self.disk.state().calls_left = u32::MAX;
        let mut process = Process::start(self).ok_or("the spool doesn't open")?;
        for _ in 0..100_000 {
            if process.queue.is_empty() {
                return process.owed.first().map_or(Ok(()), |number| Err(format!("{number} is lost")));
            }
            process.step(false)?;
        }
        Err("the backlog never ends".into())
    }
}

/// Counts the records that were acknowledged.
fn simulate(seed: u64, bug: Option<Bug>) -> Result<usize, String> {
    let mut rng = Rng::with_seed(seed);
    let disk = SimulatedDisk::new(rng.fork());
    disk.state().ignores_syncs = bug == Some(Bug::SyncDoesNothing);
    let mut world = World { rng, disk, bug, record_count: 0, acknowledged: Arc::default(), delivered: BTreeSet::new() };
    (0..25).try_for_each(|_| world.run_and_die())?;
    world.recover()?;
    let acknowledged = world.acknowledged.lock();
    let lost = acknowledged.difference(&world.delivered).next();
    lost.map_or(Ok(acknowledged.len()), |number| Err(format!("{number} is lost")))
}

#[test]
fn what_was_acknowledged_is_delivered_oldest_first() {
    let outcomes = (0..SEEDS).map(|seed| simulate(seed, None).unwrap_or_else(|fault| panic!("seed {seed}: {fault}")));
    assert!(outcomes.sum::<usize>() > 100 * SEEDS as usize);
}

#[test]
fn the_model_finds_planted_bugs() {
    for bug in [Bug::SyncDoesNothing, Bug::ReleasesWhatIsBeingSent, Bug::ForgetsAFailedSpill, Bug::OvertakesTheBacklog]
    {
        assert!((0..SEEDS).any(|seed| simulate(seed, Some(bug)).is_err()), "{bug:?}");
    }
}
