//! A Ruby filter, or an output that emits what it takes.

use skidway_plugin::{Ack, Filter, FilterContext, Release, Result};
use skidway_record::{Batch, Record};

use super::emission::{Background, gather};
use super::{shutdown_request, start_request};
use crate::wire::{self, Part};
use crate::worker::{Answer, Worker};

pub(super) struct RubyFilter {
    pub worker: Worker,
    pub background: Background,
}

impl Filter for RubyFilter {
    fn start(&mut self) -> Result<()> {
        self.worker.set_up(start_request())?;
        self.background.start()
    }

    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let given = std::mem::take(&mut batch.records);
        let answers = self.worker.work_through(given.len(), |range| {
            let events = Part::events(given[range].iter().map(|record| (&batch.store, record)));
            wire::request("filter", [Part::text(&*batch.tag), events])
        });
        // A new store, so that the batch doesn't carry the old text on.
        let (mut result, mut made) = (batch.sibling(), Vec::new());
        result.label = batch.label.take();
        batch.rejected.iter().for_each(|old| reject(&mut result, batch, old.record, &old.reason));
        for (range, answer) in answers {
            let given = &given[range];
            match answer {
                Ok(Answer { reply, emitted }) => {
                    let failed = wire::failures(&reply, 1).filter_map(|(at, reason)| Some((*given.get(at)?, reason)));
                    failed.for_each(|(record, reason)| reject(&mut result, batch, record, &reason));
                    wire::events(reply.list(2)).for_each(|record| result.import(&reply.store, record));
                    emitted.iter().for_each(|frame| gather(&mut made, frame, &self.background.label));
                }
                Err(error) => given.iter().for_each(|record| reject(&mut result, batch, *record, &error.to_string())),
            }
        }
        for mut made in made {
            // The engine looks for rejected records only in the filter's own batch.
            std::mem::take(&mut made.rejected).iter().for_each(|it| reject(&mut result, &made, it.record, &it.reason));
            context.retagged.extend((!made.records.is_empty()).then_some(made));
        }
        *batch = result;
    }

    /// A plugin gives up what it holds as it shuts down. If more records come, it starts again.
    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        if matches!(which, Release::Due(_)) {
            return Vec::new();
        }
        self.background.hold();
        self.worker.end(&shutdown_request());
        self.background.take_all().into_iter().map(|batch| (batch, Ack::none())).collect()
    }

    fn close(&mut self) {
        self.worker.end(&shutdown_request());
    }
}

fn reject(into: &mut Batch, from: &Batch, record: Record, reason: &str) {
    let body = into.store.import_fields(&from.store, record.body);
    into.reject(Record::new(record.time, body), reason);
}
