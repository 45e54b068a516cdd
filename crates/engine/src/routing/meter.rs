//! Counts what passes a stage, and shows it to any tap.

use std::sync::Arc;

use skidway_plugin::Log;
use skidway_plugin::metrics::{Counter, Loss};
use skidway_record::{Batch, Label, Signal};
use skidway_watch::tap::{self, Before, Remainder};
use skidway_watch::{Count, Owner, Role, Stage, View, size_of_records};

#[derive(Clone)]
pub(super) struct Meter {
    /// The stage's place in the view.
    pub place: usize,
    pub stage: Arc<Stage>,
    /// What a filter takes out, or what no output takes of an input's.
    lost: Counter,
}

/// A batch's state as it enters a filter.
pub(super) struct Entry {
    records: usize,
    /// For a filter that takes some out, this stands for their size.
    bytes: usize,
    before: Option<Before>,
}

impl Meter {
    pub fn new(view: &mut View, role: Role, log: &Log, name: Option<&str>, label: Option<Label>) -> Meter {
        let mut stage = Stage::new(role, log, name, None);
        stage.label = label;
        Meter::of(view, stage)
    }

    /// That of this input's or output's processor.
    pub fn for_processor(&self, view: &mut View, log: &Log, position: usize) -> Meter {
        let Stage { id, role, name, .. } = &*self.stage;
        let owner = Owner { id: id.clone(), role: *role, name: name.clone(), position };
        Meter::of(view, Stage::new(Role::Processor, log, None, Some(owner)))
    }

    fn of(view: &mut View, stage: Stage) -> Meter {
        let lost = if stage.role == Role::Input { Loss::NoOutput } else { Loss::Filtered }.counter(&stage.log);
        let (place, stage) = view.add(stage);
        Meter { place, stage, lost }
    }

    pub fn lose(&self, records: usize) {
        if records > 0 {
            self.lost.add(records);
        }
    }

    /// Counts a batch that an input gives or an output is given, and returns its size.
    pub fn pass(&self, batch: &Batch, source: Option<usize>, is_tapped: bool) -> usize {
        let bytes = self.note_arrival(batch, source);
        self.stage.count(Count::Bytes, bytes);
        if is_tapped {
            tap::show(&self.stage, batch, if self.stage.role == Role::Input { "received" } else { "queued" });
        }
        bytes
    }

    fn note_arrival(&self, batch: &Batch, source: Option<usize>) -> usize {
        self.stage.begin_counting(batch.signal);
        self.stage.count(Count::Batches, 1);
        self.stage.count(Count::Records, batch.records.len());
        source.into_iter().for_each(|source| self.stage.note_source(source, batch.records.len()));
        if self.stage.role == Role::Processor { 0 } else { size_of_records(batch) }
    }

    pub fn enter(&self, batch: &Batch, source: Option<usize>, is_tapped: bool) -> Entry {
        let before = is_tapped.then(|| Before::take(&self.stage, batch)).flatten();
        Entry { records: batch.records.len(), bytes: self.note_arrival(batch, source), before }
    }

    /// `holds` tells whether the filter is holding records back.
    pub fn leave(&self, entry: Entry, batch: &Batch, retagged: &[Batch], holds: bool) {
        let (stage, left) = (&self.stage, batch.records.len());
        let remainder = match stage.role {
            Role::Consumer => Remainder::Taken,
            _ if holds => Remainder::Held,
            _ => Remainder::Dropped,
        };
        let elsewhere: usize = retagged.iter().map(|batch| batch.records.len()).sum();
        if remainder == Remainder::Taken {
            stage.count(Count::Passed, elsewhere);
        } else {
            let fewer = entry.records.saturating_sub(left);
            stage.count(Count::Dropped, fewer);
            stage.count(Count::DroppedBytes, entry.bytes * fewer / entry.records.max(1));
            stage.count(Count::Added, left.saturating_sub(entry.records));
            stage.count(Count::Errors, usize::from(!batch.rejected.is_empty()));
            self.note_departure(batch);
            self.lose(if holds { 0 } else { fewer.saturating_sub(elsewhere + batch.rejected.len()) });
        }
        if let Some(before) = entry.before {
            before.finish(stage, batch, retagged, remainder);
        }
    }

    /// Counts records that a filter had held. Metrics that it has made of records are not among its records.
    pub fn release(&self, batch: &Batch, is_tapped: bool) {
        if batch.signal == Signal::Logs {
            self.stage.count(Count::Added, batch.records.len());
            self.note_departure(batch);
        }
        if is_tapped {
            tap::show(&self.stage, batch, "released");
        }
    }

    fn note_departure(&self, batch: &Batch) {
        self.stage.count(Count::Passed, batch.records.len());
        if self.stage.role != Role::Processor {
            self.stage.count(Count::Bytes, size_of_records(batch));
        }
    }
}
