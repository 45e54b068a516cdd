//! A pipeline's filters and rules alone, on the calling thread: nothing is read, delivered or kept.

use std::mem::take;
use std::sync::Arc;
use std::time::Instant;

use skidway_buffer::Trail;
use skidway_plugin::{Ack, Chunk, Context, Intake, Log, Release, Result, SendError, anyhow};
use skidway_record::Batch;

use crate::routing::{Exits, NO_INPUT, Router};
use crate::{OutputNode, Pipeline};

/// Of releases at the end of a run or a rehearsal. Each takes records one retagging further, and a cycle must end.
pub(crate) const MAX_ROUNDS: usize = 16;

/// Where the records of a [`rehearse`] ended up.
#[derive(Default)]
pub struct Arrivals {
    /// Each with its output's position.
    pub delivered: Vec<(usize, Arc<Batch>)>,
    /// The name of a stage, and a batch whose rejected records it has set aside.
    pub dead_letters: Vec<(String, Batch)>,
}

/// Keeps the batches that it is handed.
#[derive(Default)]
pub struct Tray(parking_lot::Mutex<Vec<Batch>>);

impl Tray {
    pub fn take(&self) -> Vec<Batch> {
        take(&mut self.0.lock())
    }
}

impl Intake for Tray {
    fn emit(&self, batch: Batch, ack: Ack) {
        self.0.lock().push(batch);
        ack.settle();
    }

    fn progress(&self, _done: u64, _total: Option<u64>) {}
}

/// Routes the batches, each from the input that is its `source`, and ends as a batch run does. The outputs at
/// the positions in `relays` are run, for what they emit.
pub fn rehearse(pipeline: Pipeline, batches: Vec<Batch>, relays: &[usize]) -> Result<Arrivals> {
    let Pipeline { service, inputs, labels, mut outputs, .. } = pipeline;
    let (mut router, mut arrivals) = (Router::new(service.log.clone()), Arrivals::default());
    inputs.into_iter().for_each(|node| router.add_input(node.log, node.processors, node.label, node.routes));
    labels.into_iter().for_each(|(name, rules)| router.add_label(name, rules));
    outputs.iter_mut().for_each(|node| router.add_output(node));
    let emitted = Arc::new(Tray::default());
    service.emitter.connect(emitted.clone());
    router.start()?;
    batches.into_iter().for_each(|batch| router.route(batch, Ack::none(), &mut arrivals));
    router.input_is_complete();
    let mut relayed = 0;
    for _ in 0..MAX_ROUNDS {
        let mut any = router.release(Release::All, &mut arrivals);
        let now = Instant::now();
        while router.deadline().is_some_and(|at| at <= now) && router.release(Release::Due(now), &mut arrivals) {
            any = true;
        }
        for &position in relays {
            let node = &mut outputs[position];
            let batches = arrivals.delivered[relayed..].iter().filter(|(output, _)| *output == position);
            relay(node, batches.map(|(_, batch)| batch.clone()).collect()).with_context(|| node.name.clone())?;
        }
        relayed = arrivals.delivered.len();
        for batch in emitted.take() {
            router.route(Batch { source: NO_INPUT, ..batch }, Ack::none(), &mut arrivals);
            any = true;
        }
        if !any {
            break;
        }
    }
    router.close();
    Ok(arrivals)
}

/// Closes the output again, as many commands print only once their input ends.
fn relay(OutputNode { output, .. }: &mut OutputNode, batches: Vec<Arc<Batch>>) -> Result<()> {
    if batches.is_empty() {
        return Ok(());
    }
    output.start()?;
    let sent = batches.chunks(1).try_for_each(|batch| output.send(&Chunk::new(batch)));
    output.close();
    sent.map_err(|error| match error {
        SendError::Retry(why) | SendError::Refused(why) | SendError::TooLarge(why) => why,
        SendError::Partial(failures) => anyhow!("{}", failures.first().map_or("", |first| &first.reason)),
        SendError::Closed => anyhow!("its reader has left"),
    })
}

impl Exits for Arrivals {
    fn deliver(&mut self, output: usize, batch: Arc<Batch>, ack: Ack) {
        self.delivered.push((output, batch));
        ack.settle();
    }

    fn set_aside(&mut self, stage: &Log, _: Trail, batch: &mut Batch, _: &Ack) {
        self.dead_letters.push((stage.name().to_owned(), batch.clone()));
        batch.rejected.clear();
    }
}
