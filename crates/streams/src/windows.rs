//! Panes, and the windows that they make up. A window goes by its end, in seconds since 1970.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::{replace, take};
use std::ops::Range;

use skidway_record::{Tag, Time};
use skidway_sql::ast::{Select, Window};
use skidway_sql::{Row, Setting};

use crate::Rows;
use crate::clock::NEVER;
use crate::codec::{Decoder, Encoder};
use crate::pane::Pane;

const MAX_CLOSED_AHEAD: usize = 4096;

/// By their start, and whether their source repeats its records at the next start, so that they mustn't be saved.
type Panes = BTreeMap<(i64, bool), Pane>;

pub struct Windows {
    window: Window,
    pane_length: i64,
    open: Panes,
    /// Records that came after some of their windows had closed. These are emitted before any other window closes.
    late: Panes,
    /// Event time has passed every window up to here.
    closed: i64,
    /// Later windows that were emitted while the sources were idle.
    closed_ahead: BTreeSet<i64>,
    /// That of the latest record, for `RECORD_TAG()`.
    pub tag: Tag,
    /// About the bytes that the panes take.
    pub size: usize,
}

/// Where the records of one second go, until a window closes.
#[derive(Clone, Copy)]
pub struct Place {
    pane: (i64, bool),
    is_open: bool,
    is_late: bool,
}

impl Windows {
    pub fn new(window: Window) -> Windows {
        let (open, late, closed_ahead) = Default::default();
        Windows { window, pane_length: window.pane(), open, late, closed: NEVER, closed_ahead, tag: "".into(), size: 0 }
    }

    /// Windows start at multiples of the step.
    fn end_after(&self, time: i64) -> i64 {
        time + self.window.step - (time - self.window.size).rem_euclid(self.window.step)
    }

    /// The first window that event time has yet to pass.
    pub fn next_end(&self) -> i64 {
        self.end_after(self.closed)
    }

    fn is_closed(&self, end: i64) -> bool {
        end <= self.closed || self.closed_ahead.contains(&end)
    }

    /// The first window that ends after `time` and covers one of the panes.
    fn next_of(&self, panes: &Panes, time: i64) -> Option<i64> {
        let end = self.end_after(time);
        let (&(start, _), _) = panes.range((end - self.window.size, false)..).next()?;
        Some(end.max(self.end_after(start)))
    }

    /// The first window after `time` that has rows to give.
    pub fn next_due(&self, time: i64) -> Option<i64> {
        let first = self.next_of(&self.open, time.max(self.closed));
        std::iter::successors(first, |&end| self.next_of(&self.open, end)).find(|end| !self.closed_ahead.contains(end))
    }

    fn is_open(&self, start: i64) -> bool {
        let ends = self.end_after(start.max(self.closed))..=start + self.window.size;
        ends.step_by(self.window.step as usize).any(|end| !self.closed_ahead.contains(&end))
    }

    pub fn place(&self, second: i64, is_repeated: bool) -> Place {
        let start = second - second.rem_euclid(self.pane_length);
        let is_late = self.end_after(start) <= self.closed
            || self.closed_ahead.range(start + 1..=start + self.window.size).next().is_some();
        Place { pane: (start, is_repeated), is_open: self.is_open(start), is_late }
    }

    #[inline]
    pub fn add(&mut self, select: &Select, place: Place, key: &[u8], row: &Row<'_>) {
        for (panes, takes) in [(&mut self.open, place.is_open), (&mut self.late, place.is_late)] {
            if takes {
                self.size += panes.entry(place.pane).or_default().add(select, key, row);
            }
        }
    }

    fn emit(&self, select: &Select, panes: &Panes, end: i64, mark: Option<&str>, rows: &mut Rows) {
        let (parts, mut merged) = (panes.range((end - self.window.size, false)..(end, false)), Pane::default());
        rows.must_be_kept |= parts.clone().any(|((_, is_repeated), _)| !is_repeated);
        let whole = match (parts.clone().next(), parts.clone().nth(1)) {
            (Some((_, only)), None) => only,
            _ => {
                parts.for_each(|(_, pane)| merged.merge(select, pane));
                &merged
            }
        };
        rows.add_groups(select, &Setting::new(&self.tag), whole, Time::new(end, 0), mark);
    }

    /// Event time has reached `time`.
    pub fn advance(&mut self, select: &Select, time: i64, rows: &mut Rows) {
        if time >= self.next_end() {
            self.emit_late(select, rows);
            self.close_ahead(select, NEVER..time, rows);
            self.closed = self.closed.max(time);
            self.closed_ahead = self.closed_ahead.split_off(&(time + 1));
        }
    }

    /// Closes the windows with rows that end after the start of the span, up to its end.
    pub fn close_ahead(&mut self, select: &Select, span: Range<i64>, rows: &mut Rows) {
        let mut reached = span.start;
        while let Some(end) = self.next_due(reached).filter(|&end| end <= span.end) {
            self.emit_late(select, rows);
            self.emit(select, &self.open, end, None, rows);
            self.closed_ahead.insert(end);
            // Its later panes are still needed, unless the next window has closed before it.
            let (start, step) = (end - self.window.size, self.window.step);
            let later_is_closed = self.closed_ahead.contains(&(end + step));
            let candidates = self.open.range((start, false)..(if later_is_closed { end } else { start + step }, false));
            let done: Vec<_> = candidates.map(|(key, _)| *key).filter(|&(start, _)| !self.is_open(start)).collect();
            self.size -= done.iter().filter_map(|key| self.open.remove(key)).map(|pane| pane.size).sum::<usize>();
            if self.closed_ahead.len() > MAX_CLOSED_AHEAD && self.next_due(NEVER).is_none_or(|due| due > end) {
                self.closed = self.closed_ahead.pop_first().unwrap_or(self.closed);
            }
            reached = end;
        }
    }

    pub fn has_late(&self) -> bool {
        !self.late.is_empty()
    }

    pub fn emit_late(&mut self, select: &Select, rows: &mut Rows) {
        let late = take(&mut self.late);
        let ends = std::iter::successors(self.next_of(&late, NEVER), |&end| self.next_of(&late, end));
        ends.filter(|&end| self.is_closed(end)).for_each(|end| self.emit(select, &late, end, Some("late"), rows));
        self.size -= late.values().map(|pane| pane.size).sum::<usize>();
    }

    /// Emits all that it holds, and closes no window.
    pub fn empty(&mut self, select: &Select, mark: Option<&str>, rows: &mut Rows) {
        self.emit_late(select, rows);
        let ends = std::iter::successors(self.next_due(NEVER), |&end| self.next_due(end));
        ends.for_each(|end| self.emit(select, &self.open, end, mark, rows));
        (self.open, self.size) = (Panes::new(), 0);
    }

    /// As [`empty`](Windows::empty), but if `rows` fills up, it closes the windows so far and keeps the rest.
    pub fn empty_some(&mut self, select: &Select, mark: Option<&str>, rows: &mut Rows) {
        self.emit_late(select, rows);
        let mut reached = NEVER;
        while let Some(end) = self.next_due(reached) {
            if rows.is_full() {
                self.closed = self.closed.max(reached);
                let kept = self.open.split_off(&(end - self.window.size, false));
                self.size -= replace(&mut self.open, kept).values().map(|pane| pane.size).sum::<usize>();
                return;
            }
            self.emit(select, &self.open, end, mark, rows);
            reached = end;
        }
        (self.open, self.size) = (Panes::new(), 0);
    }

    /// Forgets what has closed, if that reaches past `limit`: only a wrong clock can have taken it there.
    pub fn reopen_if_beyond(&mut self, select: &Select, limit: i64, rows: &mut Rows) {
        if self.closed > limit {
            self.empty(select, Some("partial"), rows);
            self.closed = NEVER;
        }
    }

    /// The start of its oldest pane.
    pub fn oldest(&self) -> Option<i64> {
        [&self.open, &self.late].into_iter().filter_map(|panes| Some(panes.keys().next()?.0)).min()
    }

    /// Takes it that no record will be given again.
    pub fn keep_repeated(&mut self, select: &Select) {
        for ((start, _), pane) in self.open.extract_if(.., |(_, is_repeated), _| *is_repeated).collect::<Vec<_>>() {
            self.open.entry((start, false)).or_default().merge(select, &pane);
        }
    }

    /// Late records are not saved: emit them first.
    pub fn save(&self, out: &mut Encoder) {
        out.bytes(self.tag.as_bytes());
        out.int(self.closed);
        out.count(self.closed_ahead.len());
        self.closed_ahead.iter().for_each(|&end| out.int(end));
        let kept = || self.open.iter().filter(|((_, is_repeated), _)| !is_repeated);
        out.count(kept().count());
        for (&(start, _), pane) in kept() {
            out.int(start);
            pane.save(out);
        }
    }

    pub fn load(&mut self, select: &Select, from: &mut Decoder) -> Option<()> {
        (self.tag, self.closed, self.closed_ahead) = (from.text()?.into(), from.int()?, from.list(Decoder::int)?);
        self.open = from.list(|from| Some(((from.int()?, false), Pane::load(select, from)?)))?;
        self.size = self.open.values().map(|pane| pane.size).sum();
        Some(())
    }
}
