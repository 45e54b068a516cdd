//! A Ruby parser or formatter. Its duplicates share one process.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use skidway_fluentd_base::{Formatter, ParseError, Parsed, Parser, Take};
use skidway_record::{Field, Record, Store, Text, Value};

use super::{shutdown_request, start_request};
use crate::process::Error;
use crate::wire::{self, Frame, Part};
use crate::worker::Worker;

#[derive(Clone)]
pub(super) struct RubyCodec(Arc<Mutex<Shared>>);

struct Shared {
    worker: Worker,
    /// Parsers and formatters have no `start`, so the first use starts the plugin.
    is_started: bool,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.is_started {
            self.worker.end(&shutdown_request());
        }
    }
}

impl RubyCodec {
    pub fn new(worker: Worker) -> RubyCodec {
        RubyCodec(Arc::new(Mutex::new(Shared { worker, is_started: false })))
    }

    fn work(
        &self,
        count: usize,
        request: impl Fn(Range<usize>) -> Vec<u8>,
    ) -> Vec<(Range<usize>, Result<Frame, Error>)> {
        let mut shared = self.0.lock();
        if !shared.is_started {
            if let Err(error) = shared.worker.set_up(start_request()) {
                return vec![(0..count, Err(error))];
            }
            shared.is_started = true;
        }
        let answers = shared.worker.work_through(count, request).into_iter();
        answers.map(|(range, answer)| (range, answer.map(|answer| answer.reply))).collect()
    }
}

impl Parser for RubyCodec {
    fn parse(&mut self, store: &mut Store, text: Text, records: &mut Vec<Parsed>) -> Result<(), ParseError> {
        let mut result = Ok(());
        self.parse_all(store, &[text], &mut |_, _, parsed| result = parsed.map(|parsed| records.push(parsed)));
        result
    }

    fn parse_all(&mut self, store: &mut Store, texts: &[Text], take: &mut Take<'_>) {
        let replies = self.work(texts.len(), |range| {
            wire::request(
                "parse",
                [Part::List(texts[range].iter().map(|text| Part::Text(store.text(*text))).collect())],
            )
        });
        for (range, reply) in replies {
            match reply {
                Ok(reply) => {
                    range.zip(reply.list(1)).for_each(|(at, item)| take_events(store, at, &reply.store, item, take));
                }
                Err(error) => range.for_each(|at| take(store, at, Err(ParseError::Invalid(error.to_string())))),
            }
        }
    }

    fn duplicate(&self) -> Box<dyn Parser> {
        Box::new(self.clone())
    }
}

/// `item` is the events of one text, or why it has none.
fn take_events(store: &mut Store, at: usize, from: &Store, item: &Field, take: &mut Take<'_>) {
    let events = wire::list(from, item.value);
    if events.is_empty() {
        take(store, at, Err(wire::string(from, item.value).map_or(ParseError::NoMatch, ParseError::Invalid)));
    }
    for event in events.as_chunks::<3>().0 {
        if let Value::Map(body) = event[2].value {
            let time = wire::events(event).next().map(|record| record.time);
            let body = store.import_fields(from, body);
            take(store, at, Ok(Parsed { time, body }));
        }
    }
}

impl Formatter for RubyCodec {
    fn format(&mut self, out: &mut Vec<u8>, tag: &str, store: &Store, record: &Record) -> Result<(), String> {
        let failure = self.format_all(out, &mut [(tag, store, record)].into_iter()).pop();
        failure.map_or(Ok(()), |(_, reason)| Err(reason))
    }

    fn format_all(
        &mut self,
        out: &mut Vec<u8>,
        records: &mut dyn Iterator<Item = (&str, &Store, &Record)>,
    ) -> Vec<(usize, String)> {
        let records: Vec<_> = records.collect();
        let replies = self.work(records.len(), |range| {
            let tags = Part::List(records[range.clone()].iter().map(|(tag, ..)| Part::text(*tag)).collect());
            let events = Part::events(records[range].iter().map(|(_, store, record)| (*store, *record)));
            wire::request("format", [tags, events])
        });
        let mut failures = Vec::new();
        for (range, reply) in replies {
            match reply {
                Ok(reply) => {
                    failures.extend(wire::failures(&reply, 1).map(|(at, reason)| (range.start + at, reason)));
                    let texts = reply.list(2).iter().filter_map(|text| reply.store.str(text.value));
                    texts.for_each(|text| out.extend_from_slice(text));
                }
                Err(error) => failures.extend(range.map(|at| (at, error.to_string()))),
            }
        }
        failures
    }

    fn duplicate(&self) -> Box<dyn Formatter> {
        Box::new(self.clone())
    }
}
