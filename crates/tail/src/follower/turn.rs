//! One turn of one file: at most a block is read, and at its end the file is passed on, finished or left to wait.

use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::time::{Instant, SystemTime};

use skidway_plugin::InputContext;

use super::Follower;
use crate::descriptor::Descriptor;
use crate::files::Key;
use crate::followed::{Flush, Followed, Stamp};
use crate::reader::Read;

impl Follower {
    pub(super) fn take_turn(&mut self, key: Key, context: &InputContext) {
        self.outlet.has_several_files = self.outlet.has_several_files || self.files.iter().nth(1).is_some();
        let outcome = self.try_turn(key, context);
        let Some(file) = self.files.get_mut(key) else { return };
        let is_busy = file.stamp.is_none() || file.names.is_empty();
        let has_room = if is_busy { Descriptor::room_for_busy() } else { Descriptor::room_for_idle() };
        // Nothing but its descriptor leads to a deleted file.
        if !has_room && file.metadata().is_none_or(|metadata| metadata.nlink() > 0) {
            file.descriptor = None;
        }
        let was_failing = std::mem::replace(&mut file.is_failing, outcome.is_err());
        if let Err(error) = outcome {
            if !was_failing {
                self.outlet.log.error(format_args!("can't read {}: {error}", file.location().display()));
            }
            if self.spec.is_batch {
                context.stop.set_status(1);
            }
            self.wait_after_error(key, &error, context);
        }
    }

    fn wait_after_error(&mut self, key: Key, error: &io::Error, context: &InputContext) {
        if error.kind() == ErrorKind::InvalidData {
            // The reader goes on with what it unpacked before the damage.
            return self.files.enqueue(key);
        }
        let Some(file) = self.files.get_mut(key) else { return };
        if self.spec.is_batch || file.release_at.is_some_and(|at| at <= Instant::now()) {
            file.deliver(Flush::Groups, &mut self.outlet, context);
            // Its row stays, so that the next start tries again.
            self.forget(key);
        } else {
            self.files.schedule(key, Instant::now() + self.spec.intervals.files);
            // Better out of order than held up by a file that may never be read.
            self.files.unlink(key);
        }
    }

    fn try_turn(&mut self, key: Key, context: &InputContext) -> io::Result<()> {
        let now = Instant::now();
        self.open(key)?;
        let Some(file) = self.files.get(key) else { return Ok(()) };
        let Some(descriptor) = &file.descriptor else {
            self.do_without(key, context);
            return Ok(());
        };
        if !self.spec.is_batch {
            self.watch.add(key, descriptor);
        }
        let metadata = descriptor.metadata()?;
        // Asked before the read: a writer that has begun the next file is done with this one.
        let is_superseded =
            file.successor.and_then(|next| self.files.get(next)).is_some_and(|next| self.has_begun(next));
        if let Some(previous) = file.predecessor {
            if self.has_begun(file) {
                self.files.enqueue(previous);
            }
            return Ok(());
        }
        if let Some(until) = file.may_be_copy_until.filter(|&until| now < until && self.looks_like_copy(file)) {
            self.files.schedule(key, until);
            return Ok(());
        }
        if let Some(until) = file.decoder.rests_until().filter(|&until| now < until) {
            self.files.schedule(key, until);
            return Ok(());
        }
        if file.is_untouched() && self.spec.is_postponed(&file.path, &metadata) {
            self.postpone(key, Stamp::of(&metadata));
            return Ok(());
        }
        let read = if self.was_emptied_unseen(key) { Read::Replaced } else { self.read_block(key, metadata.len())? };
        match read {
            Read::Replaced => self.restart(key, &metadata),
            Read::More => {
                self.deliver(key, Flush::Nothing, context);
                self.files.enqueue(key);
            }
            Read::End => self.reach_end(key, Stamp::of(&metadata), is_superseded, now, context),
        }
        Ok(())
    }

    /// Leaves a file unread until a sweep sees it change.
    fn postpone(&mut self, key: Key, stamp: Stamp) {
        self.watch.remove(key);
        match self.files.get_mut(key) {
            Some(file) if !file.names.is_empty() => (file.stamp, file.descriptor) = (Some(stamp), None),
            _ => self.retire(key),
        }
    }

    /// Whether the file's predecessor is no longer the one that is written to.
    fn has_begun(&self, file: &Followed) -> bool {
        let is_rotated = file.names.is_empty() || file.successor.is_some();
        self.spec.is_batch || is_rotated || file.metadata().is_none_or(|metadata| metadata.len() > 0)
    }

    /// Makes sure of a descriptor, unless the file is nowhere to be found.
    fn open(&mut self, key: Key) -> io::Result<()> {
        for may_search in [true, false] {
            let Some(file) = self.files.get_mut(key).filter(|file| file.descriptor.is_none()) else { break };
            let Some(id) = file.id else { break };
            let tries = [file.location()].into_iter().chain(&file.names).map(|path| Descriptor::open_if(path, id));
            let is_there = |opened: &io::Result<_>| !opened.as_ref().is_err_and(|e| e.kind() == ErrorKind::NotFound);
            let opened = tries.into_iter().find(is_there);
            file.descriptor = opened.transpose()?;
            // While it has a name, the scout is yet to say what became of it.
            if may_search && file.descriptor.is_none() && (file.names.is_empty() || self.spec.is_batch) {
                self.recover(key, true);
            }
        }
        Ok(())
    }

    fn do_without(&mut self, key: Key, context: &InputContext) {
        match self.files.get(key) {
            Some(file) if file.id.is_some() && !self.spec.is_batch => {
                self.files.schedule(key, Instant::now() + self.spec.intervals.files);
            }
            _ => {
                self.deliver(key, Flush::Everything, context);
                self.retire(key);
            }
        }
    }

    fn read_block(&mut self, key: Key, size: u64) -> io::Result<Read> {
        let Some(file) = self.files.get_mut(key) else { return Ok(Read::End) };
        let Some(descriptor) = &file.descriptor else { return Ok(Read::End) };
        let (offset, seen) = (file.reader.offset(), SystemTime::now());
        let read = file.reader.read(descriptor, size)?;
        self.outlet.metrics.note(file);
        if read != Read::Replaced {
            file.stamp = None;
            // Text that went between the look at its size and the read is in a copy, which must still count as news.
            let was_emptied = size > 0 && file.reader.head().size == 0;
            file.seen = if file.moved_to.is_none() && !was_emptied { Some(seen) } else { file.seen };
        }
        if file.reader.offset() > offset {
            self.bytes_read += file.reader.offset() - offset;
            file.may_be_copy_until = None;
            file.release_at = None;
        }
        Ok(read)
    }

    fn deliver(&mut self, key: Key, flush: Flush, context: &InputContext) {
        if let Some(file) = self.files.get_mut(key) {
            file.deliver(flush, &mut self.outlet, context);
        }
    }

    fn reach_end(&mut self, key: Key, stamp: Stamp, is_superseded: bool, now: Instant, context: &InputContext) {
        let Some(file) = self.files.get_mut(key) else { return };
        let is_nameless = file.names.is_empty();
        let is_finished = self.spec.is_batch || (is_nameless && file.release_at.is_some_and(|at| at <= now));
        let flush = match (is_finished, is_superseded) {
            (true, false) => Flush::Everything,
            (true, true) => Flush::LastLine,
            (false, true) => Flush::Nothing,
            (false, false) => Flush::Due(now),
        };
        if is_finished && file.reader.is_cut_short() {
            self.outlet.log.error(format_args!("{} ends in the middle of its gzip data", file.location().display()));
            if self.spec.is_batch {
                context.stop.set_status(1);
            }
        }
        file.stamp = Some(stamp);
        file.deliver(flush, &mut self.outlet, context);
        if is_nameless {
            file.release_at.get_or_insert_with(|| Instant::now() + self.spec.rotate_wait);
        }
        if is_superseded && let Some([file, next]) = self.files.unlink(key) {
            file.hand_over(next, &self.outlet.ledger);
        }
        if is_finished {
            self.deliver(key, Flush::Everything, context);
            if is_nameless { self.retire(key) } else { _ = self.forget(key) }
        } else if let Some(deadline) = self.files.get(key).and_then(Followed::deadline) {
            self.files.schedule(key, deadline);
        }
    }

    pub(super) fn is_deleted(&self, key: Key) -> bool {
        self.files.get(key).is_some_and(|file| file.id.is_none() || file.metadata().is_some_and(|m| m.nlink() == 0))
    }

    /// Reads a deleted file to its end, whoever else is waiting.
    pub(super) fn drain(&mut self, key: Key, context: &InputContext) {
        let size = self.files.get(key).and_then(Followed::metadata).map_or(0, |metadata| metadata.len());
        while let Ok(Read::More) = self.read_block(key, size) {
            self.deliver(key, Flush::Nothing, context);
        }
        self.deliver(key, Flush::Everything, context);
        self.retire(key);
    }

    /// Stops following a file, and keeps its offset.
    fn forget(&mut self, key: Key) -> Option<Box<Followed>> {
        self.watch.remove(key);
        self.outlet.metrics.forget(key);
        self.files.remove(key)
    }

    /// Stops following a file for good.
    pub(super) fn retire(&mut self, key: Key) {
        let Some(file) = self.forget(key) else { return };
        self.outlet.log.debug(format_args!("done with {}", file.location().display()));
        // Or the next start would take the late lines of this file for a rotation that it has missed.
        let live = self.files.latest_at(&file.path).map(|live| live.key);
        if let Some(live) = live.and_then(|key| self.files.get_mut(key)) {
            live.seen = live.seen.max(file.stamp.and_then(Stamp::modified));
            live.record(&self.outlet.ledger);
        }
        self.outlet.ledger.close(key);
    }
}
