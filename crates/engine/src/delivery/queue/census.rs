//! How much a queue holds, and how old it is.

use std::collections::VecDeque;
use std::time::Instant;

use skidway_buffer::Position;
use skidway_watch::{Backlog, Held};

use super::{LoadId, Parcel, Queue};

const MAX_MARKS: usize = 512;

/// When some records came, and when they were due. The older is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arrival {
    pub came_at: Instant,
    pub due_at: Instant,
}

impl Arrival {
    pub(super) fn oldest<'a>(parcels: impl Iterator<Item = &'a Parcel>) -> Option<Arrival> {
        parcels.map(|parcel| Arrival { came_at: parcel.came_at, due_at: parcel.send_by }).min()
    }
}

/// For each stretch of the spool, its end and its oldest records.
#[derive(Default)]
pub(super) struct Marks(VecDeque<(Position, Arrival)>);

impl Marks {
    pub fn add(&mut self, end: Position, oldest: Arrival, progress: Position) {
        self.0.retain(|&(end, _)| end > progress);
        if self.0.len() >= MAX_MARKS {
            // Of the neighbours that are nearest in time, the older stands for both.
            let gap = |at: usize| self.0[at].1.came_at.saturating_duration_since(self.0[at - 1].1.came_at);
            let at = (1..self.0.len()).min_by_key(|&at| gap(at)).unwrap_or(1);
            self.0[at - 1].0 = self.0[at].0;
            self.0.remove(at);
        }
        self.0.push_back((end, oldest));
    }

    pub fn oldest_after(&self, progress: Position) -> Option<Arrival> {
        self.0.iter().find(|&&(end, _)| end > progress).map(|&(_, arrival)| arrival)
    }
}

impl Queue {
    /// Says when the oldest records of an earlier run's backlog came.
    pub fn date_unread(&mut self, came_at: Instant, now: Instant) {
        self.marks.add(self.unread.end, Arrival { came_at, due_at: now }, self.progress());
    }

    pub fn oldest(&self) -> Option<Arrival> {
        let in_memory = Arrival::oldest(self.unstored_loads().chain(self.fresh.front()));
        [self.marks.oldest_after(self.progress()), self.oldest_in_spill, in_memory].into_iter().flatten().min()
    }

    /// The parcels at these places of a load.
    pub fn parcels<'a>(&'a self, id: LoadId, places: &'a [usize]) -> impl Iterator<Item = &'a Parcel> {
        let load = self.loads.iter().find(|load| load.id == id);
        places.iter().filter_map(move |&place| load?.parcels.get(place)?.as_ref())
    }

    /// The amounts of a backlog.
    pub fn census(&self) -> Backlog {
        let mut backlog = Backlog { disk_bytes: self.unread.end - self.unread.start, ..Backlog::default() };
        let of_loads = self.loads.iter().flat_map(|load| load.parcels.iter().flatten().map(|it| (it, load.has_worker)));
        for (Parcel { batch, .. }, is_being_sent) in of_loads.chain(self.fresh.iter().map(|parcel| (parcel, false))) {
            let held = Held { batches: 1, records: batch.records.len(), bytes: batch.size() };
            let of_input = &mut backlog.by_input.entry(batch.source).or_default()[usize::from(is_being_sent)];
            let of_all = if is_being_sent { &mut backlog.sending } else { &mut backlog.waiting };
            (*of_input, *of_all) = (*of_input + held, *of_all + held);
        }
        backlog
    }

    /// Makes all that waits due.
    pub fn hurry(&mut self, now: Instant) {
        self.fresh.iter_mut().for_each(|parcel| parcel.send_by = parcel.send_by.min(now));
        self.find_deadlines();
        self.unread_by = None;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_long_outage_takes_few_marks_and_understates_no_age() {
        let (start, mut marks) = (Instant::now(), Marks::default());
        let at = |second| start + Duration::from_secs(second);
        (0..2000).for_each(|second| marks.add(second + 1, Arrival { came_at: at(second), due_at: start }, 0));
        assert_eq!(marks.0.len(), MAX_MARKS);
        for progress in 0..2000_u64 {
            let came_at = marks.oldest_after(progress).unwrap().came_at;
            assert!((at(progress.saturating_sub(16))..=at(progress)).contains(&came_at), "{progress}");
        }
        assert_eq!(marks.oldest_after(2000), None);
    }
}
