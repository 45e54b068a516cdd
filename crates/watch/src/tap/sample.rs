//! The copies that the pipeline's threads make for a tap.

use std::collections::HashMap;

use skidway_record::{Batch, Field, Fields, Record, Store, Time};

use super::Choice;
use crate::size::size_of_record;
use crate::{Role, Stage};

/// A larger record is shown as too large.
pub(super) const MAX_RECORD_SIZE: usize = 256 << 10;
/// An excerpt of a batch's first records ends once it is so large. That of their results may be twice the size.
const MAX_EXCERPT_SIZE: usize = 512 << 10;

/// Copies of some records of a batch. `None` stands for one that is too large.
pub(super) struct Excerpt {
    /// It has the tag, the group and the store.
    pub batch: Batch,
    pub records: Vec<Option<Record>>,
}

impl Excerpt {
    fn new(origin: &Batch) -> Excerpt {
        Excerpt { batch: origin.sibling(), records: Vec::new() }
    }

    pub fn of_first(batch: &Batch, count: usize) -> Excerpt {
        let mut excerpt = Excerpt::new(batch);
        for record in batch.records.iter().take(count) {
            excerpt.add(&batch.store, record);
            if excerpt.size() > MAX_EXCERPT_SIZE {
                break;
            }
        }
        excerpt
    }

    fn add(&mut self, store: &Store, record: &Record) {
        if self.size() < 2 * MAX_EXCERPT_SIZE && size_of_record(store, record, MAX_RECORD_SIZE).is_some() {
            self.batch.import(store, *record);
        }
        self.records.push(self.batch.records.pop());
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    fn size(&self) -> usize {
        self.batch.size() + self.records.len() * size_of::<Record>()
    }
}

pub(super) struct Sample {
    pub when: Time,
    pub stage: String,
    pub role: Role,
    pub records: Excerpt,
    pub fate: Fate,
}

pub(super) enum Fate {
    Plain(&'static str),
    Filtered(Box<Outcome>),
}

/// What a filter made of the records of a sample.
pub(super) struct Outcome {
    /// Those that went on, and then those that it failed on.
    pub results: Excerpt,
    /// For each of those, the place of the record that it was, if that is known, and the reason for a failure.
    pub origins: Vec<(Option<usize>, Option<String>)>,
    pub retagged: Vec<Excerpt>,
    /// Whether the sample is the whole batch, so that every result comes from it.
    pub is_whole: bool,
    pub remainder: Remainder,
}

/// What has become of the records that a filter doesn't give back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remainder {
    Dropped,
    /// It holds some, as a multiline filter does.
    Held,
    /// It is their destination.
    Taken,
}

impl Sample {
    pub fn plain(stage: &Stage, records: Excerpt, verdict: &'static str) -> Sample {
        Sample::new(stage, records, Fate::Plain(verdict))
    }

    fn new(stage: &Stage, records: Excerpt, fate: Fate) -> Sample {
        Sample { when: Time::now(), stage: stage.id.clone(), role: stage.role, records, fate }
    }

    pub fn size(&self) -> usize {
        self.records.size()
            + match &self.fate {
                Fate::Plain(_) => 0,
                Fate::Filtered(outcome) => outcome.retagged.iter().chain([&outcome.results]).map(Excerpt::size).sum(),
            }
    }
}

/// A batch as it was before a filter.
pub struct Before {
    copies: Vec<(Choice, Excerpt, usize)>,
    count: usize,
    store_sizes: [usize; 2],
    /// The place of each record and its mark, by where its body lies in the store. An edit mostly leaves a body
    /// where it is.
    places: HashMap<usize, (usize, Mark)>,
}

fn body_position(store: &Store, record: &Record) -> Option<usize> {
    let address = |fields| store.fields(fields).as_ptr().addr();
    (!record.body.is_empty()).then(|| (address(record.body) - address(Fields::EMPTY)) / size_of::<Field>())
}

/// A body's length and its record's time. They tell it from one at the same position of another store.
type Mark = (usize, Time);

fn mark(store: &Store, record: &Record) -> Mark {
    (store.fields(record.body).len(), record.time)
}

fn store_sizes(store: &Store) -> [usize; 2] {
    [store.text_size(), store.value_count()]
}

impl Before {
    /// `None` if no tap wants any of these records.
    pub fn take(stage: &Stage, batch: &Batch) -> Option<Before> {
        let copies = Some(super::copy(stage, batch)).filter(|copies| !copies.is_empty())?;
        let places = batch.records.iter().zip(0..);
        let entry = |(record, place)| Some((body_position(&batch.store, record)?, (place, mark(&batch.store, record))));
        let places = places.filter_map(entry).collect();
        Some(Before { copies, count: batch.records.len(), store_sizes: store_sizes(&batch.store), places })
    }

    /// Takes the batch as the filter has left it, and those that it has retagged.
    pub fn finish(mut self, stage: &Stage, batch: &Batch, retagged: &[Batch], remainder: Remainder) {
        // A store only grows, so a smaller one is another, in which positions mean nothing.
        if store_sizes(&batch.store).iter().zip(self.store_sizes).any(|(&now, before)| now < before) {
            self.places.clear();
        }
        for (choice, excerpt, left_out) in std::mem::take(&mut self.copies) {
            let outcome = self.outcome(excerpt.len(), batch, retagged, remainder);
            super::hand_in(&choice, Sample::new(stage, excerpt, Fate::Filtered(Box::new(outcome))), left_out);
        }
    }

    fn outcome(&self, sampled: usize, batch: &Batch, retagged: &[Batch], remainder: Remainder) -> Outcome {
        let known = |record| self.places.get(&body_position(&batch.store, record)?).copied();
        let find = |record| known(record).map(|(place, _)| place);
        // Equal counts may also come of one record dropped and another split, which moves those between.
        let has_moved =
            |(record, now)| known(record).is_some_and(|it| it.0 != now && it.1 == mark(&batch.store, record));
        let is_one_for_one = batch.records.len() == self.count && !batch.records.iter().zip(0..).any(has_moved);
        let is_whole = sampled == self.count;
        let went_on = if remainder == Remainder::Taken { &[] } else { &batch.records[..] };
        let went_on = went_on.iter().zip(0..).map(|(record, place)| match is_one_for_one {
            true => (record, Some(place), None),
            false => (record, find(record), None),
        });
        let failed = batch.rejected.iter().map(|each| (&each.record, find(&each.record), Some(each.reason.clone())));
        let is_sampled = |(_, origin, _): &(_, Option<usize>, _)| origin.is_none_or(|origin| origin < sampled);
        // A filter may make many records of one.
        let most = if is_whole { 4 * sampled + 16 } else { sampled };
        let (mut results, mut origins) = (Excerpt::new(batch), Vec::new());
        for (record, origin, reason) in
            went_on.take_while(is_sampled).take(most).chain(failed.take_while(is_sampled).take(most))
        {
            results.add(&batch.store, record);
            origins.push((origin, reason));
        }
        let mut room = 2 * MAX_EXCERPT_SIZE;
        let retagged = retagged.iter().take(most).map(|batch| Excerpt::of_first(batch, most));
        let retagged = retagged.take_while(|copy| room.checked_sub(copy.size()).map(|left| room = left).is_some());
        Outcome { results, origins, retagged: retagged.collect(), is_whole, remainder }
    }
}
