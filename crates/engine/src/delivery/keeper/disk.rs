//! The keeper's reads and writes.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use skidway_buffer::{DiskFolder, Position, Spool};
use skidway_plugin::Level;

use super::{Disk, DiskBudget, SEGMENTS_IN_LIMIT};
use crate::delivery::queue::{Spill, Spilled};
use crate::units::bytes;

impl Disk {
    pub(super) fn open(&mut self, state: &Path) -> io::Result<()> {
        let path = self.roster.folder(state, self.output)?;
        let segment_size = self.step(Spool::SEGMENT_SIZE as usize) as u64;
        self.spool = Some((path.clone(), Spool::open(Box::new(DiskFolder::new(path.clone())), segment_size)?));
        self.recount();
        if path.exists() {
            // A backlog must drain on a full disk too.
            self.report("write", self.roster.leave_note(&path, self.output));
        }
        Ok(())
    }

    pub(super) fn create(&mut self) -> Option<()> {
        let opened = self.open(&self.state.create()?);
        self.report("open", opened)
    }

    /// What a spool that was just opened has yet to deliver.
    pub(super) fn resume(&self) -> Range<Position> {
        let unread = self.spool.as_ref().map_or(0..0, |(_, spool)| spool.progress()..spool.end());
        if !unread.is_empty() {
            self.log.info(format_args!("resuming a backlog of {}", bytes(unread.end - unread.start)));
        }
        unread
    }

    /// How much to write, read or drop at once: `size`, unless that is much of the spool's own limit.
    pub(super) fn step(&self, size: usize) -> usize {
        self.own_limit.map_or(size, |limit| size.min((limit / SEGMENTS_IN_LIMIT).min(Spool::SEGMENT_SIZE) as usize + 1))
    }

    fn size(&self) -> u64 {
        self.spool.as_ref().map_or(0, |(_, spool)| spool.size())
    }

    /// When the oldest segment was begun, which is about when its first records came.
    pub(super) fn oldest_file_time(&self) -> Option<Instant> {
        let files = self.spool.as_ref()?.0.read_dir().ok()?.flatten();
        let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(|c: char| c.is_ascii_digit()));
        let times =
            files.filter_map(|file| file.metadata().and_then(|it| it.created().or_else(|_| it.modified())).ok());
        Instant::now().checked_sub(times.min()?.elapsed().ok()?)
    }

    /// Gives the bytes that count against its limit, and that limit.
    pub(super) fn use_gauge(&self) -> Arc<dyn Fn() -> (u64, u64) + Send + Sync> {
        let (own_limit, size, budget) = (self.own_limit, self.shown_size.clone(), self.budget.clone());
        Arc::new(move || match own_limit {
            Some(limit) => (size.load(Ordering::Relaxed), limit),
            None => (budget.used.load(Ordering::Relaxed), budget.limit),
        })
    }

    fn recount(&mut self) {
        self.shown_size.store(self.size(), Ordering::Relaxed);
        let size = if self.own_limit.is_some() { 0 } else { self.size() };
        self.budget.used.fetch_add(size.wrapping_sub(self.counted), Ordering::Relaxed);
        self.counted = size;
    }

    /// One large batch can fill a segment past the limit, and the newest records are not dropped just to free that.
    pub(super) fn must_drop_from(&self, unread: Range<Position>) -> bool {
        self.own_limit.is_some_and(|limit| self.size() > limit && unread.end - unread.start > limit / 2)
    }

    pub(super) fn append(&mut self, spill: &Spill, within_budget: bool) -> Option<Spilled> {
        let DiskBudget { limit, used } = &*self.budget;
        if within_budget && self.own_limit.is_none() && used.load(Ordering::Relaxed) >= *limit {
            self.log.sparingly(Level::Warn, format_args!("the disk buffer is full at {}: inputs wait", bytes(*limit)));
            return None;
        }
        let (path, spool) = self.spool.as_mut()?;
        let start = spool.end();
        let noted = self.roster.leave_note(path, self.output);
        let appended = noted.and_then(|()| spool.append(&spill.of_loads, &spill.of_fresh));
        let spilled = appended.map(|between| Spilled { frames: start..spool.end(), between });
        self.recount();
        self.report("write", spilled)
    }

    pub(super) fn read(&self, from: Position, size: usize) -> Option<(Vec<skidway_record::Batch>, Position)> {
        let (path, spool) = self.spool.as_ref()?;
        let stretch = self.report("read", spool.read(from, self.step(size)))?;
        if stretch.damaged > 0 {
            self.log.error(format_args!(
                "skipped {} of torn or damaged data in {}",
                bytes(stretch.damaged),
                path.display()
            ));
        }
        Some((stretch.items, stretch.next))
    }

    pub(super) fn release(&mut self, position: Position) {
        if let Some((_, spool)) = &mut self.spool {
            let released = spool.release(position);
            self.report("tidy", released);
            self.recount();
        }
    }

    fn report<T>(&self, verb: &str, result: io::Result<T>) -> Option<T> {
        let report =
            |error: &io::Error| self.log.sparingly(Level::Error, format_args!("can't {verb} the disk buffer: {error}"));
        result.inspect_err(report).ok()
    }
}
