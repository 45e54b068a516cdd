//! The way from connections to the engine.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll};

use skidway_plugin::{Ack, InputContext, Outcome};
use skidway_record::Batch;
use tokio::sync::{Semaphore, oneshot};

/// A job stays in the queue when its sender leaves, so the limit on connections doesn't bound the queue.
const MAX_QUEUED: usize = 256;

type Job = Box<dyn FnOnce(&InputContext) + Send>;

/// Hands work to the input's own thread, which may block while the connections' thread goes on answering.
/// Jobs run one at a time, in order.
#[derive(Clone)]
pub struct Emitter {
    jobs: mpsc::Sender<Job>,
    places: Arc<Semaphore>,
}

impl Emitter {
    /// The emitter, and the loop that does its jobs until the last clone is gone.
    pub(super) fn new() -> (Emitter, impl FnOnce(&InputContext)) {
        let (sender, jobs) = mpsc::channel::<Job>();
        let emitter = Emitter { jobs: sender, places: Arc::new(Semaphore::new(MAX_QUEUED)) };
        (emitter, move |context: &InputContext| jobs.into_iter().for_each(|job| job(context)))
    }

    /// Runs `job`, which may emit. Decompress and decode in it: then only one request at a time is held in its
    /// larger form, and no other connection waits for its answer meanwhile.
    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce(&InputContext) -> T + Send + 'static) -> T {
        let (sender, result) = oneshot::channel();
        let place = self.places.clone().acquire_owned().await;
        let _ = self.jobs.send(Box::new(move |context| {
            drop(place);
            let _ = sender.send(job(context));
        }));
        result.await.expect("jobs are done for as long as there is an emitter")
    }

    /// Returns when the engine has taken the batch.
    pub async fn emit(&self, batch: Batch, ack: Ack) {
        self.run(|context| context.emit(batch, ack)).await;
    }
}

/// A token for records whose sender waits, and the future of its outcome.
pub fn receipt() -> (Ack, Receipt) {
    let (sender, outcome) = oneshot::channel();
    (Ack::awaited(move |outcome| _ = sender.send(outcome)), Receipt(outcome))
}

pub struct Receipt(oneshot::Receiver<Outcome>);

impl Future for Receipt {
    type Output = Outcome;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome.unwrap_or(Outcome::Failed))
    }
}
