//! Keeps the records of each source and tag apart, and gives up those that have waited long enough.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use skidway_plugin::{Ack, Filter, FilterContext, Release};
use skidway_record::{Batch, Record, Tag, msgpack};

use crate::group::{Holder, MAX_HELD_BYTES, Sink};
use crate::joiner::{Item, JoinSpec, Joiner};

/// How long a stream that holds nothing is remembered.
pub const IDLE: Duration = Duration::from_secs(60);
/// The least time between two looks at all streams, which bounds that work however many there are.
const SWEEP_INTERVAL: Duration = Duration::from_millis(100);
/// About what it takes to remember a stream, besides its tag, scope and groups.
const STREAM_SIZE: usize = 1024;

/// A way to join the records of one stream.
pub trait Method: Send {
    type State: Holder + Send;

    fn new_state(&self) -> Self::State;

    fn start_batch(&self, _state: &mut Self::State) {}

    /// An error is the reason to set the record aside.
    fn add(&self, state: &mut Self::State, record: Record, sink: &mut Sink<'_>) -> Result<(), String>;
}

pub struct ByParsers(pub JoinSpec);

impl Method for ByParsers {
    type State = Joiner;

    fn new_state(&self) -> Joiner {
        Joiner::new(&self.0)
    }

    fn start_batch(&self, joiner: &mut Joiner) {
        joiner.start_batch();
    }

    fn add(&self, joiner: &mut Joiner, record: Record, sink: &mut Sink<'_>) -> Result<(), String> {
        joiner.add(&self.0, &Item::Record(record), sink)
    }
}

pub struct Streams<M: Method> {
    method: M,
    /// How long a group waits for its next record; `None` if it ends with its batch.
    wait: Option<Duration>,
    streams: HashMap<StreamKey, Stream<M::State>>,
    /// No stream is due earlier.
    deadline: Option<Instant>,
    /// The sum of the streams' sizes, and the most that it may be.
    held: usize,
    pub(super) max_held: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct StreamKey {
    source: u32,
    tag: Tag,
    /// The batch's resource and scope, if it has any: a held record must not go on under those of another.
    scope: Vec<u8>,
}

impl StreamKey {
    fn size(&self) -> usize {
        STREAM_SIZE + self.tag.len() + self.scope.len()
    }

    fn of(batch: &Batch) -> StreamKey {
        let mut scope = Vec::new();
        for fields in batch.group.iter().flat_map(|group| [group.metadata, group.attributes]) {
            msgpack::write::map(&mut scope, &batch.store, fields);
        }
        StreamKey { source: batch.source, tag: batch.tag.clone(), scope }
    }
}

struct Stream<S> {
    state: S,
    /// An empty batch like those of the stream.
    template: Batch,
    last_used: Instant,
    /// What it counts for in [`Streams::held`].
    size: usize,
}

impl<S: Holder> Stream<S> {
    fn deadline(&self, wait: Duration) -> Instant {
        self.state.quiet_since().map_or(self.last_used + IDLE, |since| since + wait)
    }

    fn release(&mut self, close: impl FnOnce(&mut S, &mut Sink<'_>)) -> Option<(Batch, Ack)> {
        let (mut batch, mut ack) = (self.template.sibling(), Ack::none());
        let sink = &mut Sink { batch: &mut batch, ack: &mut ack };
        close(&mut self.state, sink);
        // This frees the memory of the closed groups; the open ones are parked already.
        self.state.park(sink, &Ack::none(), self.last_used);
        (!batch.records.is_empty()).then_some((batch, ack))
    }
}

impl<M: Method> Streams<M> {
    pub fn new(method: M, wait: Option<Duration>) -> Streams<M> {
        Streams { method, wait, streams: HashMap::new(), deadline: None, held: 0, max_held: MAX_HELD_BYTES }
    }

    fn sweep(&mut self, now: Instant) -> Vec<(Batch, Ack)> {
        let (wait, mut released) = (self.wait.unwrap_or_default(), Vec::new());
        self.streams.retain(|key, stream| {
            if stream.deadline(wait) > now {
                return true;
            }
            if let Some(time) = now.checked_sub(wait) {
                released.extend(stream.release(|state, sink| state.close_quiet(sink, time)));
            }
            stream.size = key.size() + stream.state.size();
            stream.deadline(wait) > now
        });
        self.held = self.streams.values().map(|stream| stream.size).sum();
        self.streams.shrink_to(self.streams.len() * 2);
        let earliest = self.streams.values().map(|stream| stream.deadline(wait)).min();
        self.deadline = earliest.map(|deadline| deadline.max(now + SWEEP_INTERVAL));
        released
    }
}

impl<M: Method> Filter for Streams<M> {
    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let now = Instant::now();
        let key = StreamKey::of(batch);
        let key_size = key.size();
        let stream = self.streams.entry(key).or_insert_with(|| Stream {
            state: self.method.new_state(),
            template: batch.sibling(),
            last_used: now,
            size: 0,
        });
        let room = Vec::with_capacity(batch.records.len());
        let records = std::mem::replace(&mut batch.records, room);

        // The tokens of earlier batches stay apart until the open groups have their share of this one's. Otherwise
        // each group would inherit those of all groups before it, and a busy stream would never be acknowledged.
        let mut closed = Ack::none();
        let sink = &mut Sink { batch, ack: &mut closed };
        self.method.start_batch(&mut stream.state);
        for record in records {
            if let Err(reason) = self.method.add(&mut stream.state, record, sink) {
                sink.batch.reject(record, reason);
            }
        }
        self.held -= stream.size;
        let has_room = self.held + key_size + stream.state.size() <= self.max_held;
        if self.wait.is_none() || !has_room {
            stream.state.close_all(sink);
        }
        stream.state.park(sink, &context.ack, now);
        context.ack.merge(closed);
        if !has_room {
            self.streams.remove(&StreamKey::of(batch));
            return;
        }

        stream.size = key_size + stream.state.size();
        self.held += stream.size;
        (stream.last_used, stream.template.file) = (now, batch.file);
        let deadline = stream.deadline(self.wait.unwrap_or_default());
        self.deadline = Some(self.deadline.map_or(deadline, |other| other.min(deadline)));
    }

    fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        match which {
            Release::Due(now) if self.deadline.is_some_and(|deadline| deadline <= now) => self.sweep(now),
            Release::Due(_) => Vec::new(),
            Release::All => {
                (self.deadline, self.held) = (None, 0);
                let mut streams: Vec<_> = self.streams.drain().map(|(_, stream)| stream).collect();
                streams.sort_by_key(|stream| stream.last_used);
                streams.iter_mut().filter_map(|stream| stream.release(Holder::close_all)).collect()
            }
        }
    }
}
