//! A thread that takes loads from the queue and sends them.

use std::sync::Arc;

use foldhash::HashMap;
use skidway_plugin::{Ack, Output, Stop};
use skidway_record::{Batch, Value, json};

use super::outlet::{Outlet, Phase};
use super::sender::{Halt, Sender};
use crate::dead_letters::DeadLetters;

pub(crate) struct Worker {
    pub outlet: Arc<Outlet>,
    pub output: Box<dyn Output>,
    pub retry_limit: Option<u32>,
    pub dead_letters: Arc<DeadLetters>,
    pub stop: Stop,
}

impl Worker {
    pub fn run(mut self) {
        let mut sender = Sender::new(&self.outlet, &mut *self.output, self.retry_limit);
        'loads: while let Some((load, batches)) = self.outlet.next_load() {
            for places in chunk_places(&batches) {
                let chunk: Vec<_> = places.iter().map(|&place| batches[place].clone()).collect();
                match sender.deliver(&chunk) {
                    Ok(refused) if refused.rejected.is_empty() => self.outlet.finish(load, &places),
                    Ok(mut refused) => {
                        // The parcels stay in the queue, or on disk, until their dead letters are synced.
                        let outlet = self.outlet.clone();
                        let ack = Ack::new(move |outcome| {
                            if outcome == skidway_plugin::Outcome::Settled {
                                outlet.finish(load, &places);
                            }
                        });
                        self.dead_letters.set_aside(&self.outlet.log, &mut refused, &ack);
                        ack.settle();
                    }
                    Err(Halt::RunEnds) => break 'loads,
                    Err(Halt::ReaderLeft) => {
                        self.outlet.enter(Phase::Abandoned);
                        self.stop.request(0);
                        break 'loads;
                    }
                }
            }
        }
        self.output.close();
    }
}

/// The places of the batches that go together: those of one tag, as long as their group stays the same.
fn chunk_places(batches: &[Arc<Batch>]) -> Vec<Vec<usize>> {
    let mut chunks: Vec<Vec<usize>> = Vec::new();
    let mut latest: HashMap<&str, (usize, Option<[String; 2]>)> = HashMap::default();
    for (place, batch) in batches.iter().enumerate() {
        let as_json = |map| json::to_string(&batch.store, Value::Map(map));
        let group = batch.group.map(|group| [group.metadata, group.attributes].map(as_json));
        match latest.get(&*batch.tag).filter(|(_, latest_group)| *latest_group == group) {
            Some(&(chunk, _)) => chunks[chunk].push(place),
            None => {
                latest.insert(&batch.tag, (chunks.len(), group));
                chunks.push(vec![place]);
            }
        }
    }
    chunks
}
