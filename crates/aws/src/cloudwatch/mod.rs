//! The `cloudwatch_logs` output. It creates a stream or a group when a call finds it missing, and so keeps no list.

mod api;
mod denials;
mod embedded;
mod entity;
mod events;
pub mod fluent_bit;
pub mod fluentd;
mod points;
#[cfg(test)]
mod tests;

use std::time::Instant;

use foldhash::HashMap;
use skidway_fluentd_base::{ChunkKey, ChunkKeys};
use skidway_http::client::lend;
use skidway_otlp::Message;
use skidway_plugin::{Batching, Chunk, Entry, Failures, Output, Refusals, Result, SendError};
use skidway_record::Signal;

use self::api::{Api, GroupSettings, Place, Trouble};
use self::denials::Denials;
use self::events::{Draft, Event, Sorter};

/// How far the search for invalid events goes after a stop: enough to find one or two.
const LAST_REFUSALS: usize = 32;

/// What a dialect's options make of records.
trait Reader: Send {
    /// Before the records that have this key.
    fn turn_to(&mut self, _key: &ChunkKey) {}

    /// Fills a draft that is empty.
    fn draft(&mut self, entry: Entry<'_>, draft: &mut Draft) -> Result<(), String>;

    /// For the stream that this record is the first of a chunk to go to.
    fn entity(&self, _entry: Entry<'_>) -> Option<serde_json::Value> {
        None
    }

    fn takes_metrics(&self) -> bool {
        false
    }

    /// For the group that this record is the first to go to.
    fn settings(&mut self, key: &ChunkKey, entry: Entry<'_>) -> GroupSettings;

    /// Whether the config itself names what is missing there, so that it is worth waiting for. What only some records
    /// name would hold up all others.
    fn waits_for(&self, place: &Place) -> bool;

    fn duplicate(&self) -> Box<dyn Reader>;
}

struct CloudWatch {
    api: Api,
    reader: Box<dyn Reader>,
    keys: ChunkKeys,
    max_events: usize,
    denials: Denials,
    messages: Vec<u8>,
    body: Vec<u8>,
}

/// One stream's share of a chunk, on its way.
struct Trip<'a> {
    place: &'a Place,
    first: (&'a ChunkKey, Entry<'a>),
    entity: Option<serde_json::Value>,
    tally: &'a mut Tally,
}

/// How a chunk has fared so far.
#[derive(Default)]
struct Tally {
    failures: Failures,
    /// Why all that is left of the chunk waits.
    outage: Option<String>,
    /// For each group that records named and may not write to: the reason, and those records.
    denied: HashMap<String, (String, Vec<usize>)>,
    refusals: Refusals,
    refusals_since_stop: usize,
}

impl Output for CloudWatch {
    fn start(&mut self) -> Result<()> {
        self.api.check()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        if chunk.signal() == Signal::Logs {
            let parts = Vec::from_iter(self.keys.split(chunk).into_iter().map(|part| (part.key, part.records)));
            return self.store(&parts).into_result_for(chunk);
        }
        let requests = chunk.batch_records().map(|(batch, record)| (&batch.tag, Message(record.otlp(&batch.store))));
        let batches = Vec::from_iter(requests.map(|(tag, request)| points::records(tag, request)));
        // A point that fails counts against the request that it came in.
        let entries = batches.iter().enumerate().flat_map(|(at, all)| all.records.iter().map(move |it| (at, all, it)));
        self.store(&[(ChunkKey::default(), entries.collect())]).into_result_for(chunk)
    }

    fn takes(&self, signal: Signal) -> bool {
        signal == Signal::Logs || signal == Signal::Metrics && self.reader.takes_metrics()
    }

    fn batching(&self) -> Batching {
        Batching { mixes_tags: true, ..Batching::default() }
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(CloudWatch::output(self.api.spec.clone(), self.reader.duplicate(), self.keys.clone(), self.max_events))
    }
}

impl CloudWatch {
    fn output(spec: api::Spec, reader: Box<dyn Reader>, keys: ChunkKeys, max_events: usize) -> Box<dyn Output> {
        let (api, denials) = (Api::new(spec), Denials::default());
        Box::new(CloudWatch { api, reader, keys, max_events, denials, messages: Vec::new(), body: Vec::new() })
    }

    fn store(&mut self, parts: &[(ChunkKey, Vec<Entry<'_>>)]) -> Failures {
        let (mut tally, start) = (Tally::default(), Instant::now());
        let (mut sorter, mut draft) = (Sorter::new(std::mem::take(&mut self.messages)), Draft::default());
        for (key, records) in parts {
            self.reader.turn_to(key);
            for &entry @ (index, _, record) in records {
                [&mut draft.group, &mut draft.stream, &mut draft.message].into_iter().for_each(Vec::clear);
                let drafted = self.reader.draft(entry, &mut draft);
                if let Err(reason) = drafted.and_then(|()| sorter.add(index, record.time, &draft, (key, entry))) {
                    tally.failures.reject(index, reason);
                }
            }
        }
        self.messages = sorter.messages;
        for stream in &mut sorter.streams {
            let (place, first, entity) = (&stream.place, stream.first, self.reader.entity(stream.first.1));
            let trip = &mut Trip { place, first, entity, tally: &mut tally };
            events::calls(&mut stream.events, self.max_events).for_each(|events| self.deliver(events, trip));
        }
        let Tally { mut failures, outage, denied, .. } = tally;
        for (group, (reason, records)) in denied {
            let fail = if self.denials.is_final(&group, start) { Failures::reject } else { Failures::retry };
            records.into_iter().for_each(|index| fail(&mut failures, index, reason.clone()));
        }
        if outage.is_none() {
            self.api.set_retention();
        }
        failures
    }

    fn deliver(&mut self, events: &[Event], trip: &mut Trip<'_>) {
        if let Some(reason) = &trip.tally.outage {
            return events.iter().for_each(|event| trip.tally.failures.retry(event.index, reason.clone()));
        }
        let (mut result, mut is_about_events) = (self.put(trip, events), true);
        if self.api.spec.creates_streams && matches!(result, Err(Trouble::Missing(_))) {
            let created = self.api.create_stream(trip.place, || self.reader.settings(trip.first.0, trip.first.1));
            is_about_events = created.is_ok();
            result = created.and_then(|()| self.put(trip, events).map_err(Trouble::if_just_created));
        }
        let trouble = match result {
            Ok(answer) => {
                self.denials.note_success(&trip.place.group, Instant::now());
                let rejected = events::rejected(&answer, events);
                return rejected.into_iter().for_each(|(events, reason)| trip.reject(events, reason));
            }
            Err(trouble) => trouble,
        };
        let reason = format!("{} in {}: {}", trip.place.stream, trip.place.group, trouble.reason());
        match trouble {
            Trouble::Invalid(_) if is_about_events && events.len() > 1 => {
                self.note_refusal(trip.tally, reason);
                events.chunks(events.len().div_ceil(2)).for_each(|half| self.deliver(half, trip));
            }
            Trouble::Invalid(_) if is_about_events => trip.reject(events, &reason),
            Trouble::Invalid(_) | Trouble::Missing(_) if !self.reader.waits_for(trip.place) => {
                trip.reject(events, &reason)
            }
            Trouble::Denied(_) if !self.reader.waits_for(trip.place) => {
                let (_, records) = trip.tally.denied.entry(trip.place.group.clone()).or_insert((reason, Vec::new()));
                records.extend(events.iter().map(|event| event.index));
            }
            _ => {
                trip.tally.outage = Some(reason);
                self.deliver(events, trip);
            }
        }
    }

    /// If the call is at fault and no event, the search takes two calls for each.
    fn note_refusal(&self, tally: &mut Tally, reason: String) {
        tally.refusals.note(&self.api.spec.log, &reason);
        tally.refusals_since_stop += usize::from(self.api.spec.stop.is_set());
        if tally.refusals_since_stop >= LAST_REFUSALS {
            tally.outage = Some(reason);
        }
    }

    fn put(&mut self, trip: &Trip<'_>, events: &[Event]) -> Result<Vec<u8>, Trouble> {
        events::write_call(&mut self.body, trip.place, trip.entity.as_ref(), events, &self.messages);
        lend(&mut self.body, |body| self.api.call("PutLogEvents", body))
    }
}

impl Trip<'_> {
    fn reject(&mut self, events: &[Event], reason: &str) {
        events.iter().for_each(|event| self.tally.failures.reject(event.index, reason.into()));
    }
}
