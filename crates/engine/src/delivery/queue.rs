//! The records of one output, in memory and on disk. This is bookkeeping alone, with no thread, clock or I/O.
//!
//! Oldest first, they stand in three places: the loads that are being sent, the unread part of the spool, and the
//! fresh parcels. A source's token settles when its parcel is delivered or synced, whichever comes first.

mod census;

use std::collections::VecDeque;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use skidway_buffer::Position;
use skidway_plugin::Ack;
use skidway_record::Batch;

use self::census::{Arrival, Marks};
use crate::routing::NO_INPUT;

pub struct Parcel {
    pub batch: Arc<Batch>,
    pub ack: Ack,
    pub came_at: Instant,
    pub send_by: Instant,
    /// When it must go to disk if it is still here, even while the output works.
    pub keep_by: Option<Instant>,
}

pub type LoadId = u64;

/// Parcels that one worker sends, one chunk after another.
struct Load {
    id: LoadId,
    /// Those that are delivered are gone.
    parcels: Vec<Option<Parcel>>,
    /// A position at or before its frames, once it is in the spool.
    stored_at: Option<Position>,
    has_worker: bool,
}

/// Records on their way into the spool.
pub struct Spill {
    /// Copies of loads, which their workers go on sending.
    pub of_loads: Vec<Arc<Batch>>,
    pub of_fresh: Vec<Arc<Batch>>,
    loads: Vec<LoadId>,
    fresh: Vec<Parcel>,
}

/// Where a spill went: the frames of its loads, then those of its fresh parcels.
pub struct Spilled {
    pub frames: Range<Position>,
    pub between: Position,
}

#[derive(Default)]
pub struct Queue {
    load_size: usize,
    loads: Vec<Load>,
    unread: Range<Position>,
    /// The earliest `send_by` of the unread part; `None` for that of an earlier run.
    unread_by: Option<Instant>,
    fresh: VecDeque<Parcel>,
    /// Of the fresh parcels, with those in a spill.
    fresh_size: usize,
    /// The earliest of the fresh parcels'.
    send_by: Option<Instant>,
    keep_by: Option<Instant>,
    is_spilling: bool,
    next_id: LoadId,
    marks: Marks,
    oldest_in_spill: Option<Arrival>,
}

fn earliest(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    a.into_iter().chain(b).min()
}

impl Queue {
    /// `unread` is what an earlier run left in the spool.
    pub fn new(load_size: usize, unread: Range<Position>) -> Queue {
        Queue { load_size, unread, ..Queue::default() }
    }

    /// About the most memory that a load, or the fresh part of a spill, holds.
    pub fn load_size(&self) -> usize {
        self.load_size
    }

    pub fn push(&mut self, parcel: Parcel) {
        self.fresh_size += parcel.batch.size();
        self.send_by = earliest(self.send_by, Some(parcel.send_by));
        self.keep_by = earliest(self.keep_by, parcel.keep_by);
        self.fresh.push_back(parcel);
    }

    pub fn fresh_size(&self) -> usize {
        self.fresh_size
    }

    /// Whether there is enough to send without waiting for the flush.
    pub fn is_full(&self) -> bool {
        self.fresh_size > self.load_size / 2
    }

    pub fn is_empty(&self) -> bool {
        self.loads.is_empty() && self.unread.is_empty() && self.fresh_size == 0
    }

    pub fn unread(&self) -> Range<Position> {
        self.unread.clone()
    }

    /// When the fresh parcels are due, if it is their turn.
    pub fn send_by(&self) -> Option<Instant> {
        self.send_by.filter(|_| self.unread.is_empty() && !self.is_spilling)
    }

    /// The earliest `keep_by` of what is only in memory.
    pub fn keep_by(&self) -> Option<Instant> {
        self.unstored_loads().filter_map(|parcel| parcel.keep_by).chain(self.keep_by).min()
    }

    /// The earliest `send_by` of what is only in memory.
    pub fn unstored_since(&self) -> Option<Instant> {
        self.unstored_loads().map(|parcel| parcel.send_by).chain(self.send_by).min()
    }

    /// All before this position of the spool is delivered.
    pub fn progress(&self) -> Position {
        self.loads.iter().filter_map(|load| load.stored_at).fold(self.unread.start, Position::min)
    }

    fn unstored_loads(&self) -> impl Iterator<Item = &Parcel> {
        self.loads.iter().filter(|load| load.stored_at.is_none()).flat_map(|load| load.parcels.iter().flatten())
    }

    /// The oldest, up to the first with which they reach `most`.
    fn take_fresh(&mut self, most: usize) -> Vec<Parcel> {
        let mut size = 0;
        let fitting = self.fresh.iter().take_while(|parcel| {
            let fits = size < most;
            size += parcel.batch.size();
            fits
        });
        let count = fitting.count();
        let taken = self.fresh.drain(..count).collect();
        self.find_deadlines();
        taken
    }

    fn find_deadlines(&mut self) {
        self.send_by = self.fresh.iter().map(|parcel| parcel.send_by).min();
        self.keep_by = self.fresh.iter().filter_map(|parcel| parcel.keep_by).min();
    }

    fn add_load(&mut self, parcels: Vec<Parcel>, stored_at: Option<Position>) {
        self.next_id += 1;
        let parcels = parcels.into_iter().map(Some).collect();
        self.loads.push(Load { id: self.next_id, parcels, stored_at, has_worker: false });
    }

    /// Empties the memory, and returns the parcels that were nowhere else.
    pub fn clear(&mut self) -> Vec<Parcel> {
        self.unread.start = self.progress();
        (self.fresh_size, self.send_by, self.keep_by) = (0, None, None);
        let loads = take(&mut self.loads).into_iter().filter(|load| load.stored_at.is_none());
        loads.flat_map(|load| load.parcels).flatten().chain(take(&mut self.fresh)).collect()
    }
}

/// For workers.
impl Queue {
    /// The next load: one from the spool, or, if it is their turn and `fresh_are_due`, of the fresh parcels.
    pub fn take_load(&mut self, fresh_are_due: bool) -> Option<(LoadId, Vec<Arc<Batch>>)> {
        if !self.has_idle_load() && fresh_are_due && self.send_by().is_some() {
            let parcels = self.take_fresh(self.load_size);
            self.fresh_size -= size_of(&parcels);
            self.add_load(parcels, None);
        }
        let load = self.loads.iter_mut().find(|load| !load.has_worker)?;
        load.has_worker = true;
        Some((load.id, load.parcels.iter().flatten().map(|parcel| parcel.batch.clone()).collect()))
    }

    /// Takes out the parcels at these places of a load, which are delivered, and returns their tokens.
    pub fn finish(&mut self, id: LoadId, places: &[usize]) -> Ack {
        let mut ack = Ack::none();
        if let Some(index) = self.loads.iter().position(|load| load.id == id) {
            let parcels = &mut self.loads[index].parcels;
            places.iter().filter_map(|&place| parcels[place].take()).for_each(|parcel| ack.merge(parcel.ack));
            while parcels.pop_if(|last| last.is_none()).is_some() {}
            if parcels.is_empty() {
                self.loads.remove(index);
            }
        }
        ack
    }
}

/// For the one thread that works the spool.
impl Queue {
    fn has_idle_load(&self) -> bool {
        self.loads.iter().any(|load| !load.has_worker)
    }

    /// Takes up the backlog of a spool that was opened only now.
    pub fn adopt(&mut self, unread: Range<Position>) {
        (self.unread, self.unread_by) = (unread, None);
    }

    /// Whether to read ahead from the spool.
    pub fn wants_load(&self) -> bool {
        !self.unread.is_empty() && !self.has_idle_load()
    }

    /// When the unread part is due, unless it is already.
    pub fn unread_by(&self) -> Option<Instant> {
        let size = (self.unread.end - self.unread.start) as usize + self.fresh_size;
        self.unread_by.filter(|_| size < self.load_size / 2)
    }

    /// Takes what was read from the start of the unread part up to `next`.
    pub fn loaded(&mut self, batches: Vec<Batch>, next: Position, now: Instant) {
        let came_at = self.marks.oldest_after(self.unread.start).map_or(now, |oldest| oldest.came_at);
        let parcel = |batch| {
            let batch = Arc::new(Batch { source: NO_INPUT, ..batch });
            Parcel { batch, ack: Ack::none(), came_at, send_by: now, keep_by: None }
        };
        if !batches.is_empty() {
            self.add_load(batches.into_iter().map(parcel).collect(), Some(self.unread.start));
        }
        self.unread.start = next;
    }

    /// The oldest of what is only in memory, with about `size` of the fresh parcels. None of those is sent until
    /// [`end_spill`](Queue::end_spill).
    pub fn begin_spill(&mut self, size: usize) -> Spill {
        self.is_spilling = true;
        let fresh = self.take_fresh(size);
        self.oldest_in_spill = Arrival::oldest(fresh.iter());
        Spill {
            of_loads: self.unstored_loads().map(|parcel| parcel.batch.clone()).collect(),
            of_fresh: fresh.iter().map(|parcel| parcel.batch.clone()).collect(),
            loads: self.loads.iter().filter(|load| load.stored_at.is_none()).map(|load| load.id).collect(),
            fresh,
        }
    }

    /// Returns the tokens of what is now synced. If the spill failed, its parcels go back to their place.
    pub fn end_spill(&mut self, spill: Spill, spilled: Option<Spilled>) -> Ack {
        self.is_spilling = false;
        let oldest_fresh = self.oldest_in_spill.take();
        let mut ack = Ack::none();
        let Some(Spilled { frames, between }) = spilled else {
            spill.fresh.into_iter().rev().for_each(|parcel| self.fresh.push_front(parcel));
            self.find_deadlines();
            return ack;
        };
        for (end, oldest) in [(between, Arrival::oldest(self.unstored_loads())), (frames.end, oldest_fresh)] {
            let progress = self.progress();
            oldest.into_iter().for_each(|oldest| self.marks.add(end, oldest, progress));
        }
        // Loads are made of fresh parcels only while nothing is unread, so this skips no other frames than theirs.
        if self.unread.is_empty() {
            self.unread.start = between;
            self.unread_by = spill.fresh.iter().map(|parcel| parcel.send_by).min();
        }
        self.unread.end = frames.end;
        for load in self.loads.iter_mut().filter(|load| spill.loads.contains(&load.id)) {
            load.stored_at = Some(frames.start);
            load.parcels.iter_mut().flatten().for_each(|parcel| ack.merge(take(&mut parcel.ack)));
        }
        self.fresh_size -= size_of(&spill.fresh);
        spill.fresh.into_iter().for_each(|parcel| ack.merge(parcel.ack));
        ack
    }
}

fn size_of(parcels: &[Parcel]) -> usize {
    parcels.iter().map(|parcel| parcel.batch.size()).sum()
}
