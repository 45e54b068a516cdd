//! A Ruby output, with or without a buffer.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use skidway_fluentd_base::leftovers::formatted;
use skidway_fluentd_base::{ChunkKey, ChunkKeys, Part as ChunkPart, new_chunk_id};
use skidway_plugin::{Ack, Chunk, Outcome, Output, RecordFailure, Result, SendError, anyhow};
use skidway_record::{Batch, Record};

use super::emission::{Background, gather};
use super::{shutdown_request, start_request};
use crate::process::Error;
use crate::wire::{self, Frame, Part};
use crate::worker::{Answer, Worker};

/// An output waits for its destination, so it gets this many times the usual timeout.
const PATIENCE: u32 = 10;
/// What each step of its end gets once the run's time is up.
const LEAST_LAST_TIME: Duration = Duration::from_millis(100);

pub(super) struct RubyOutput {
    worker: Worker,
    background: Background,
    keys: ChunkKeys,
    /// The id of each part of the last chunk that is to be sent again, with the hash of its request.
    failed: HashMap<ChunkKey, (String, u64)>,
}

/// Why a whole part failed.
struct Fault {
    retry: bool,
    reason: String,
}

impl Fault {
    fn passing(reason: impl ToString) -> Fault {
        Fault { retry: true, reason: reason.to_string() }
    }
}

impl Output for RubyOutput {
    fn start(&mut self) -> Result<()> {
        self.worker.set_up(start_request())?;
        self.background.start()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let mut failures = Vec::new();
        let parts = self.keys.split(chunk);
        let earlier: Vec<_> = parts.iter().map(|part| self.failed.remove(&part.key)).collect();
        self.failed.clear();
        parts.into_iter().zip(earlier).for_each(|(part, earlier)| self.send_part(part, earlier, &mut failures));
        match failures.first() {
            None => Ok(()),
            Some(first) if failures.len() == chunk.record_count() && failures.iter().all(|it| it.retry) => {
                Err(SendError::Retry(anyhow!("{}", first.reason)))
            }
            Some(_) => Err(SendError::Partial(failures)),
        }
    }

    fn close(&mut self) {
        self.worker.end(&shutdown_request());
    }
}

impl RubyOutput {
    pub fn new(worker: Worker, background: Background, keys: ChunkKeys) -> RubyOutput {
        RubyOutput { worker, background, keys, failed: HashMap::new() }
    }

    /// Shuts the plugin down, and passes on what it emits meanwhile. If more records come, it starts again.
    pub fn finish(&mut self) {
        let deadline = self.worker.stop.deadline().unwrap_or_else(|| Instant::now() + self.worker.timeout);
        let left = || deadline.saturating_duration_since(Instant::now()).max(LEAST_LAST_TIME);
        self.worker.end_within(&shutdown_request(), left());
        self.background.flush(left());
    }

    /// Halves a part that is refused, until the records at fault stand alone. Other parts aren't sent twice for it.
    fn send_part(
        &mut self,
        mut part: ChunkPart<'_>,
        earlier: Option<(String, u64)>,
        failures: &mut Vec<RecordFailure>,
    ) {
        let (id, request) = self.identified(&part, earlier);
        match self.deliver(&request) {
            Ok(reply) => failures.extend(wire::failures(&reply, 1).filter_map(|(at, reason)| {
                Some(RecordFailure { index: part.records.get(at)?.0, retry: false, reason })
            })),
            Err(Fault { retry: false, .. }) if part.records.len() > 1 => {
                let second =
                    ChunkPart { key: part.key.clone(), records: part.records.split_off(part.records.len() / 2) };
                self.send_part(part, None, failures);
                self.send_part(second, None, failures);
            }
            Err(Fault { retry, reason }) => {
                let indexes = part.records.iter().map(|(index, ..)| *index);
                failures.extend(indexes.map(|index| RecordFailure { index, retry, reason: reason.clone() }));
                let hash = self.failed.hasher().hash_one(&request);
                self.failed.extend(retry.then_some((part.key, (id, hash))));
            }
        }
    }

    /// Plugins name objects and skip duplicates by a chunk's id, so the same records keep theirs, and no others get it.
    fn identified(&self, part: &ChunkPart<'_>, earlier: Option<(String, u64)>) -> (String, Vec<u8>) {
        if let Some((id, hash)) = earlier
            && let request = self.request(part, &id)
            && self.failed.hasher().hash_one(&request) == hash
        {
            return (id, request);
        }
        let id = new_chunk_id();
        let request = self.request(part, &id);
        (id, request)
    }

    fn request(&self, part: &ChunkPart<'_>, id: &str) -> Vec<u8> {
        let fields = Part::List(self.keys.fields.iter().map(|(name, _)| Part::text(name)).collect());
        let keys =
            vec![Part::optional(part.key.tag.as_deref()), part.key.timekey.map_or(Part::Null, Part::Int), fields];
        // The text of a chunk that Fluentd left is a run of its own.
        let is_whole = |(_, batch, record): &(usize, &Batch, &Record)| formatted(&batch.store, record).is_none();
        let runs = part.records.chunk_by(|a, b| a.1.tag == b.1.tag && is_whole(a) && is_whole(b)).map(|run| {
            let text = formatted(&run[0].1.store, run[0].2).map_or(Part::Null, Part::Text);
            let events = Part::events(run.iter().map(|(_, batch, record)| (&batch.store, *record)));
            Part::List(vec![Part::text(&*run[0].1.tag), events, text])
        });
        wire::request("deliver", [Part::text(id), Part::List(keys), Part::List(runs.collect())])
    }

    fn deliver(&mut self, request: &[u8]) -> Result<Frame, Fault> {
        let mut result = self.attempt(request)?;
        if matches!(result, Err(Error::Died(_))) {
            result = self.attempt(request)?;
        }
        // Two deaths point at the records. Silence more likely comes from the destination.
        let fault = |error: Error| Fault { retry: !matches!(error, Error::Died(_)), reason: error.to_string() };
        let Answer { reply, emitted } = result.map_err(fault)?;
        match reply.string(2) {
            Some(verdict) => Err(Fault { retry: verdict == "retry", reason: reply.string(3).unwrap_or_default() }),
            None => self.pass_on(&emitted).map(|()| reply),
        }
    }

    /// The outer error is a process that doesn't start, which says nothing about the records.
    fn attempt(&mut self, request: &[u8]) -> Result<Result<Answer, Error>, Fault> {
        self.worker.process().map_err(Fault::passing)?;
        Ok(self.worker.call_within(request, self.worker.timeout * PATIENCE))
    }

    /// What the plugin emitted for the records must be safe before they count as stored.
    fn pass_on(&self, emitted: &[Frame]) -> Result<(), Fault> {
        if emitted.is_empty() {
            return Ok(());
        }
        let (mut batches, (tell, outcome)) = (Vec::new(), channel());
        emitted.iter().for_each(|frame| gather(&mut batches, frame, &self.background.label));
        let ack = Ack::awaited(move |outcome| _ = tell.send(outcome));
        batches.into_iter().for_each(|batch| self.background.emitter.emit(batch, ack.share()));
        ack.settle();
        match outcome.recv_timeout(self.worker.timeout) {
            Ok(Outcome::Settled) => Ok(()),
            _ => Err(Fault::passing("the events that the plugin emitted were not stored")),
        }
    }
}
