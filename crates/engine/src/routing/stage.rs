use std::mem::take;

use skidway_plugin::{Ack, FilterContext, Predicate, Release};
use skidway_record::{Batch, Record, Verdict};

use super::Stage;
use crate::Processor;

impl Stage {
    /// Returns the batches that the filter has retagged. `source` is the place in the view that this one comes from.
    pub fn apply(&mut self, batch: &mut Batch, ack: &mut Ack, source: Option<usize>, is_tapped: bool) -> Vec<Batch> {
        let entry = self.meter.enter(batch, source, is_tapped);
        let retagged = self.meter.stage.while_busy(|| self.processor.apply(batch, ack));
        self.meter.leave(entry, batch, &retagged, self.processor.filter.deadline().is_some());
        retagged
    }

    pub fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        self.meter.stage.while_busy(|| self.processor.filter.release(which))
    }
}

impl Processor {
    /// Runs the filter over the records that it is for.
    fn apply(&mut self, batch: &mut Batch, ack: &mut Ack) -> Vec<Batch> {
        let mut context = FilterContext { ack: take(ack), retagged: Vec::new() };
        match &self.condition {
            None => self.filter.apply(batch, &mut context),
            Some(condition) if self.filter.edits_group() => match holds_for_group(&**condition, batch) {
                Ok(true) => self.filter.apply(batch, &mut context),
                Ok(false) => {}
                Err(reason) => batch.edit(|_, _| Verdict::Reject(reason.clone())),
            },
            Some(condition) => {
                let chosen = choose(&**condition, batch);
                // Run by run, so that the records keep their order whatever the filter drops or adds.
                let records: Vec<(Record, bool)> = take(&mut batch.records).into_iter().zip(chosen).collect();
                let mut done = Vec::with_capacity(records.len());
                for run in records.chunk_by(|a, b| a.1 == b.1) {
                    batch.records.extend(run.iter().map(|(record, _)| record));
                    if run[0].1 {
                        self.filter.apply(batch, &mut context);
                    }
                    done.append(&mut batch.records);
                }
                batch.records = done;
            }
        }
        *ack = context.ack;
        context.retagged
    }
}

/// As in Fluent Bit, the group stands in for a record whose body is the group's attributes.
fn holds_for_group(condition: &dyn Predicate, batch: &Batch) -> Result<bool, String> {
    let (Some(group), Some(first)) = (&batch.group, batch.records.first()) else { return Ok(false) };
    condition.holds(&batch.store, Some(group), &Record { body: group.attributes, metadata: group.metadata, ..*first })
}

/// Whether the condition holds for each record. Those for which it fails are rejected.
fn choose(condition: &dyn Predicate, batch: &mut Batch) -> Vec<bool> {
    let (mut chosen, group) = (Vec::with_capacity(batch.records.len()), batch.group);
    batch.edit(|store, record| match condition.holds(store, group.as_ref(), record) {
        Ok(holds) => {
            chosen.push(holds);
            Verdict::Keep
        }
        Err(reason) => Verdict::Reject(reason),
    });
    chosen
}
