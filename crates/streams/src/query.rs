//! A query at work: batches in, rows out.

use std::mem::take;
use std::time::{Duration, Instant};

use skidway_record::{Batch, Time};
use skidway_sql::ast::{Select, Window};
use skidway_sql::{Row, Setting};

use crate::Rows;
use crate::clock::{Clock, IDLE, LAST};
use crate::codec::{Decoder, Encoder};
use crate::pane::{Pane, write_key};
use crate::windows::Windows;

/// What the open windows of a query may take. Past that, their rows are emitted early.
pub(crate) const MAX_SIZE: usize = 64 << 20;
/// How long late records are gathered for one row.
const LATE_DELAY: Duration = Duration::from_secs(1);
/// A timer that comes later than this shows that the whole process stood still.
const STALL: Duration = Duration::from_millis(250);

/// When groups give their rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// As event time passes their window; without one, after each batch.
    Task { has_several_inputs: bool },
    /// As event time passes their window; without one, at the end.
    Pipe,
    /// At the end, so that no record is late.
    Files,
}

pub struct Query {
    select: Select,
    mode: Mode,
    timed: Option<Timed>,
    /// The groups of a query without a window.
    whole: Pane,
    setting: Setting,
    key: Vec<u8>,
    pub(crate) max_size: usize,
}

struct Timed {
    windows: Windows,
    clock: Clock,
    deadline: Option<Instant>,
}

impl Query {
    pub fn new(select: Select, mode: Mode) -> Query {
        let timed =
            |window: Window| Timed { windows: Windows::new(window), clock: Clock::new(window.size), deadline: None };
        let (timed, setting) = (select.window.map(timed), Setting::new(&"".into()));
        let max_size = if mode == Mode::Files { usize::MAX } else { MAX_SIZE };
        Query { select, mode, timed, whole: Pane::default(), setting, key: Vec::new(), max_size }
    }

    pub fn select(&self) -> &Select {
        &self.select
    }

    /// `is_repeated` if the batch's source gives it again after a restart.
    pub fn feed(&mut self, batch: &Batch, is_repeated: bool, now: Instant, rows: &mut Rows) {
        self.setting = Setting::new(&batch.tag);
        if self.timed.is_some() {
            return self.feed_windows(batch, is_repeated, now, rows);
        }
        let Query { select, setting, key, .. } = self;
        for record in &batch.records {
            let row = Row::of(setting, &batch.store, record);
            if !row.meets(&select.condition) {
            } else if !select.is_grouped() {
                rows.add(&select.columns, &row, record.metadata, None);
            } else if write_key(key, select, &row) {
                self.whole.add(select, key, &row);
            }
        }
        if matches!(self.mode, Mode::Task { .. }) {
            self.finish(rows);
        }
    }

    fn feed_windows(&mut self, batch: &Batch, is_repeated: bool, now: Instant, rows: &mut Rows) {
        let Query { select, setting, key, mode, timed: Some(Timed { windows, clock, deadline }), .. } = self else {
            return;
        };
        let (source, horizon) = ((batch.source, batch.file, batch.tag.clone()), clock.horizon());
        clock.start(batch.file != 0 || *mode == Mode::Task { has_several_inputs: true }, now);
        windows.tag = batch.tag.clone();
        // Most records have the second of the one before, which then says where they go.
        let mut last = None;
        for record in &batch.records {
            let second = record.time.seconds().clamp(-LAST, LAST);
            let place = match last {
                Some((known, place)) if known == second => place,
                _ => {
                    let is_believed = *mode == Mode::Files || clock.observe(&source, second, horizon, now);
                    if let Some(time) = clock.passed(windows.next_end()) {
                        windows.advance(select, time, rows);
                    }
                    if second <= horizon {
                        windows.reopen_if_beyond(select, horizon, rows);
                    }
                    let place = windows.place(second, is_repeated);
                    last = is_believed.then_some((second, place));
                    place
                }
            };
            let row = Row::of(setting, &batch.store, record);
            if row.meets(&select.condition) && write_key(key, select, &row) {
                windows.add(select, place, key, &row);
                if windows.size > self.max_size {
                    make_room(select, windows, clock, self.max_size, rows);
                    last = None;
                }
            }
        }
        if *mode != Mode::Files {
            let next = now + if windows.has_late() { LATE_DELAY } else { IDLE };
            *deadline = Some(deadline.map_or(next, |deadline| deadline.min(next)));
        }
    }

    /// When [`tick`](Query::tick) has work to do.
    pub fn deadline(&self) -> Option<Instant> {
        self.timed.as_ref()?.deadline
    }

    /// Emits what has come due. A source that is held up by the outputs isn't idle.
    pub fn tick(&mut self, now: Instant, sources_are_held_up: bool, rows: &mut Rows) {
        let Some(Timed { windows, clock, deadline }) = &mut self.timed else { return };
        let Some(delay) = deadline.and_then(|deadline| now.checked_duration_since(deadline)) else { return };
        windows.emit_late(&self.select, rows);
        if sources_are_held_up || delay > STALL {
            clock.pause(if sources_are_held_up { delay + IDLE } else { delay }, now);
        }
        clock.sweep(now);
        if let Some(time) = clock.passed(windows.next_end()) {
            windows.advance(&self.select, time, rows);
        }
        clock.drifted(now).for_each(|span| windows.close_ahead(&self.select, span, rows));
        *deadline = clock.deadline(|after| windows.next_due(after), now);
    }

    /// The input has ended: emits every group.
    pub fn finish(&mut self, rows: &mut Rows) {
        self.empty(None, rows);
    }

    pub(crate) fn empty(&mut self, mark: Option<&str>, rows: &mut Rows) {
        let Some(timed) = &mut self.timed else {
            // As in SQL, a command counts 0 over no records.
            if !matches!(self.mode, Mode::Task { .. }) && self.select.is_grouped() && self.select.group_by.is_empty() {
                self.whole.group(&self.select, &[]);
            }
            return rows.add_groups(&self.select, &self.setting, &take(&mut self.whole), Time::now(), None);
        };
        timed.windows.empty(&self.select, mark, rows);
    }

    /// As [`empty`](Query::empty), but it stops at the window that fills `rows`.
    pub(crate) fn empty_some(&mut self, mark: Option<&str>, rows: &mut Rows) {
        self.timed.iter_mut().for_each(|timed| timed.windows.empty_some(&self.select, mark, rows));
    }

    /// Counts records in its windows, and leaves event time as it is.
    pub(crate) fn absorb(&mut self, batch: &Batch) {
        let Query { select, key, timed: Some(Timed { windows, .. }), .. } = self else { return };
        let setting = Setting::new(&batch.tag);
        for record in &batch.records {
            let row = Row::of(&setting, &batch.store, record);
            if row.meets(&select.condition) && write_key(key, select, &row) {
                windows.add(select, windows.place(record.time.seconds().clamp(-LAST, LAST), false), key, &row);
            }
        }
    }

    pub(crate) fn has_late(&self) -> bool {
        self.timed.as_ref().is_some_and(|timed| timed.windows.has_late())
    }

    pub(crate) fn emit_late(&mut self, rows: &mut Rows) {
        self.timed.iter_mut().for_each(|timed| timed.windows.emit_late(&self.select, rows));
    }

    /// The time from which on it holds records.
    pub(crate) fn oldest(&self) -> Option<i64> {
        self.timed.as_ref()?.windows.oldest()
    }

    pub(crate) fn keep_repeated(&mut self) {
        self.timed.iter_mut().for_each(|timed| timed.windows.keep_repeated(&self.select));
    }

    pub(crate) fn save(&self, now: Instant) -> Option<Vec<u8>> {
        let (timed, mut out) = (self.timed.as_ref()?, Encoder::default());
        out.int(timed.clock.saved(now));
        timed.windows.save(&mut out);
        Some(out.0)
    }

    pub(crate) fn load(&mut self, saved: Vec<u8>, now: Instant) -> Option<()> {
        let (timed, mut from) = (self.timed.as_mut()?, Decoder::new(saved));
        timed.clock.restore(from.int()?, now);
        timed.deadline = Some(now + IDLE);
        timed.windows.load(&self.select, &mut from)
    }
}

/// Emits what can go as it is, and if that frees too little, every open window.
fn make_room(select: &Select, windows: &mut Windows, clock: &mut Clock, max_size: usize, rows: &mut Rows) {
    clock.hurry();
    windows.emit_late(select, rows);
    if let Some(time) = clock.passed(windows.next_end()) {
        windows.advance(select, time, rows);
    }
    if windows.size > max_size / 4 * 3 {
        windows.empty(select, Some("partial"), rows);
        rows.has_partial = true;
    }
}
