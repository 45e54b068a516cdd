//! A thread that takes loads from the queue and sends them.

use std::cell::Cell;
use std::sync::Arc;

use foldhash::HashMap;
use skidway_plugin::{Ack, Output, Stop};
use skidway_record::{Batch, Signal};

use super::outlet::{Outlet, Phase};
use super::sender::{Halt, Sender};
use crate::RetryLimit;

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_worker_thread() -> bool {
    IS_WORKER.get()
}

pub(crate) struct Worker {
    pub outlet: Arc<Outlet>,
    pub output: Box<dyn Output>,
    pub retry: RetryLimit,
    /// Takes a batch whose rejected records the output has given up.
    pub refuse: Box<dyn Fn(Batch, Ack) + Send>,
    pub stop: Stop,
}

impl Worker {
    pub fn run(mut self) {
        IS_WORKER.set(true);
        if let Err(Halt::ReaderLeft) = self.send_all() {
            self.outlet.enter(Phase::Abandoned);
            self.stop.request(0);
        }
        self.output.close();
    }

    fn send_all(&mut self) -> Result<(), Halt> {
        let mut sender = Sender::new(&self.outlet, &mut *self.output, self.retry);
        while let Some((load, batches)) = self.outlet.next_load() {
            let mixes_tags = self.outlet.batching.mixes_tags;
            for places in if mixes_tags { signal_places(&batches) } else { chunk_places(&batches) } {
                let chunk: Vec<_> = places.iter().map(|&place| batches[place].clone()).collect();
                let refused = sender.deliver(&chunk)?;
                // The parcels stay in the queue, or on disk, until their refused records are safe elsewhere.
                let outlet = self.outlet.clone();
                let ack = Ack::awaited(move |outcome| outlet.finish(load, &places, outcome));
                refused.into_iter().for_each(|batch| (self.refuse)(batch, ack.share()));
                ack.settle();
            }
        }
        Ok(())
    }
}

/// The places of the batches of each signal.
fn signal_places(batches: &[Arc<Batch>]) -> Vec<Vec<usize>> {
    let places = |signal| (0..batches.len()).filter(|&place| batches[place].signal == signal).collect::<Vec<_>>();
    Signal::ALL.into_iter().map(places).filter(|places| !places.is_empty()).collect()
}

/// The places of the batches that go together: those of one tag, as long as their group stays the same.
fn chunk_places(batches: &[Arc<Batch>]) -> Vec<Vec<usize>> {
    let mut chunks: Vec<Vec<usize>> = Vec::new();
    let mut latest: HashMap<&str, usize> = HashMap::default();
    for (place, batch) in batches.iter().enumerate() {
        match latest.get(&*batch.tag).filter(|&&chunk| batches[chunks[chunk][0]].has_group_of(batch)) {
            Some(&chunk) => chunks[chunk].push(place),
            None => {
                latest.insert(&batch.tag, chunks.len());
                chunks.push(vec![place]);
            }
        }
    }
    chunks
}
