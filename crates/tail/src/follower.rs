//! The loop of the reading thread: it gives each file with something to read one block's turn after the other.

mod admission;
mod recovery;
mod turn;

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, SystemTime};

use skidway_plugin::{InputContext, Log};

use crate::events::Bell;
use crate::file_watch::FileWatch;
use crate::files::{Files, Key};
use crate::followed::{Flush, Outlet};
use crate::ledger::Ledger;
use crate::pace::paced;
use crate::rotation::Folders;
use crate::scout::Report;
use crate::spec::{Offsets, Spec};

/// The pause after catching up. Lines that are written one by one are then read many at a time.
const REST: Duration = Duration::from_millis(20);
/// A round that takes longer than this was held up.
const LONG_ROUND: Duration = Duration::from_millis(100);

pub struct Follower {
    pub spec: Spec,
    files: Files,
    watch: FileWatch,
    folders: Folders,
    outlet: Outlet,
    /// How many bytes of files have been read.
    bytes_read: u64,
    held_up_until: Option<SystemTime>,
}

impl Follower {
    pub fn new(spec: Spec, log: Log) -> Self {
        let starts_over = matches!(spec.offsets, Offsets::Forgotten);
        let (outlet, watch) = (Outlet::new(Ledger::default(), spec.rules, starts_over, log), FileWatch::default());
        Self {
            spec,
            files: Files::default(),
            watch,
            folders: Folders::default(),
            outlet,
            bytes_read: 0,
            held_up_until: None,
        }
    }

    pub fn has_files(&self) -> bool {
        self.files.iter().next().is_some()
    }

    /// Reads every file to its end.
    pub fn read_all(&mut self, context: &InputContext) {
        let unread = self.files.iter().filter_map(|file| file.metadata()?.len().checked_sub(file.reader.offset()));
        let total: u64 = unread.sum();
        while !context.stop.is_set()
            && let Some(key) = self.files.next_turn()
        {
            self.take_turn(key, context);
            context.intake.progress(self.bytes_read, Some(total.max(self.bytes_read)));
        }
        self.wind_down(context);
    }

    /// Follows the files until the run ends. The scout rings `bell` when it has sent reports.
    pub fn follow(&mut self, context: &InputContext, reports: &Receiver<Report>, bell: &Bell) {
        let intervals = self.spec.intervals;
        let (mut next_poll, mut next_sweep) = (Instant::now() + intervals.files, Instant::now() + intervals.refresh);
        let mut was_idle = false;
        loop {
            let now = Instant::now();
            self.watch.changed().into_iter().for_each(|key| self.files.enqueue(key));
            self.files.enqueue_due(now);
            if now >= next_sweep {
                self.sweep();
                next_sweep = now + intervals.refresh;
            }
            if now >= next_poll {
                next_poll = paced(intervals.files, intervals.refresh.max(intervals.files), || self.poll());
            }
            let (read_before, is_last) = (self.bytes_read, context.stop.is_set());
            // What was written just before the stop still gets one turn; a backlog can wait for the next start.
            self.round(reports, context, || !(is_last && was_idle) && context.stop.is_set());
            if is_last {
                return self.wind_down(context);
            }
            was_idle = self.files.waiting() == 0;
            if was_idle {
                context.intake.catch_up();
                self.folders.forget();
                if self.bytes_read > read_before {
                    context.stop.wait_until(Instant::now() + REST);
                }
                let polling = (!self.watch.polled.is_empty()).then_some(next_poll);
                self.watch
                    .sleep(bell, polling.into_iter().chain(self.files.next_timer()).fold(next_sweep, Instant::min));
            }
        }
    }

    /// One turn for each file that is waiting.
    fn round(&mut self, reports: &Receiver<Report>, context: &InputContext, is_over: impl Fn() -> bool) {
        reports.try_iter().for_each(|report| self.hear(report));
        let start = Instant::now();
        for _ in 0..self.files.waiting() {
            let Some(key) = (!is_over()).then(|| self.files.next_turn()).flatten() else { return };
            self.take_turn(key, context);
            // The turn may have waited long for the outputs.
            if start.elapsed() > LONG_ROUND {
                self.held_up_until = Some(SystemTime::now());
            }
            reports.try_iter().for_each(|report| self.hear(report));
        }
    }

    fn poll(&mut self) {
        for &key in &self.watch.polled {
            if self.files.get(key).is_some_and(|file| file.has_changed()) {
                self.files.enqueue(key);
            }
        }
    }

    /// The net under the events.
    fn sweep(&mut self) {
        for key in self.keys() {
            let Some(file) = self.files.get_mut(key) else { continue };
            if file.has_changed() {
                self.files.enqueue(key);
            } else if self.spec.release_older
                && !file.names.is_empty()
                && file.metadata().is_some_and(|metadata| self.spec.is_too_old(&metadata))
            {
                file.descriptor = None;
                self.watch.remove(key);
            }
        }
    }

    fn keys(&self) -> Vec<Key> {
        let mut keys: Vec<_> = self.files.iter().map(|file| file.key).collect();
        keys.sort_unstable();
        keys
    }

    /// Sends on what the next start couldn't get: the rest of deleted files, and open groups that nothing follows.
    fn wind_down(&mut self, context: &InputContext) {
        for key in self.keys() {
            if self.is_deleted(key) {
                self.drain(key, context);
            } else if let Some(file) = self.files.get_mut(key)
                && file.deadline().is_some()
                && !(self.outlet.resumes && file.has_changed())
            {
                file.deliver(Flush::Groups, &mut self.outlet, context);
            }
        }
        if self.outlet.long_lines > 0 {
            self.outlet.log.warn(format_args!("lines that were too long: {}", self.outlet.long_lines));
        }
    }

    /// Saves the offsets for the last time.
    pub fn close(&mut self) -> anyhow::Result<()> {
        self.outlet.ledger.finish()
    }
}
