//! The input as the engine sees it: it sets up the scout, the store and the follower, and runs them.

use std::path::Path;
use std::sync::mpsc::channel;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use skidway_plugin::{Ack, Input, InputContext, Log, StateFolder};

use crate::events::{Bell, Inotify};
use crate::follower::Follower;
use crate::scout::Scout;
use crate::spec::{Offsets, Spec};
use crate::store::Store;

const STATE_FILE: &str = "tail.db";
/// How often a batch run that has found no file looks again.
const FIRST_FILE_POLL: Duration = Duration::from_secs(1);

pub struct Tail {
    follower: Follower,
    /// There from the start until the run takes it.
    scout: Option<Scout>,
    state: StateFolder,
    log: Log,
}

impl Tail {
    pub fn new(spec: Spec, state: StateFolder, log: Log) -> Self {
        Self { follower: Follower::new(spec, log.clone()), scout: None, state, log }
    }

    fn inotify(&self) -> Option<Inotify> {
        let Spec { use_events, is_batch, .. } = self.follower.spec;
        let warn = |error| self.log.warn(format_args!("can't get file events, so files are polled: {error}"));
        (use_events && !is_batch).then(Inotify::new)?.map_err(warn).ok()
    }

    fn store(&self) -> Result<Option<Store>> {
        let Spec { offsets, name, is_batch, .. } = &self.follower.spec;
        let place = match offsets {
            Offsets::Forgotten => None,
            Offsets::InStateFolder(settings) => self.state.create().map(|folder| (folder.join(STATE_FILE), *settings)),
            Offsets::InDatabase(path, settings) => Some((path.clone(), *settings)),
            Offsets::InPositionFile(positions, settings) => {
                let (folder, selection) = (self.state.create(), &self.follower.spec.selection);
                return Store::with_positions(positions, folder.as_deref(), *settings, selection).map(Some);
            }
        };
        match place {
            Some((path, settings)) => Store::open(&path, settings, name).map(Some),
            None => (!is_batch)
                .then(|| Store::in_memory(self.state.usual_path().unwrap_or(Path::new("")), name))
                .transpose(),
        }
    }

    fn run_batch(&mut self, mut scout: Scout, context: &InputContext) {
        if !self.follower.has_files() {
            self.log.warn("no file matches `path` yet; waiting for one");
        }
        let gap = self.follower.spec.intervals.refresh.min(FIRST_FILE_POLL);
        while !self.follower.has_files() && !context.stop.wait_until(Instant::now() + gap) {
            scout.scan();
            scout.take_reports().into_iter().for_each(|report| self.follower.hear(report));
        }
        self.follower.read_all(context);
    }

    fn follow(&mut self, scout: Scout, context: &InputContext) -> Result<()> {
        let (own_bell, scout_bell) = (Bell::new()?, Bell::new()?);
        let bells = [own_bell.clone(), scout_bell.clone()];
        context.stop.on_request(move || bells.iter().for_each(Bell::ring));
        let (sender, reports) = channel();
        let (intervals, reader, stop) =
            (self.follower.spec.intervals, (sender, own_bell.clone()), context.stop.clone());
        // It isn't waited for: it has nothing to save, and the kernel takes its time to close an inotify instance.
        let patrol = move || scout.patrol(intervals, &stop, &scout_bell, reader);
        thread::Builder::new().name("tail scout".into()).spawn(patrol)?;
        self.follower.follow(context, &reports, &own_bell);
        Ok(())
    }
}

impl Input for Tail {
    fn start(&mut self) -> Result<()> {
        let store = self.store()?;
        let mut scout = Scout::new(self.follower.spec.selection.clone(), self.inotify(), self.log.clone());
        scout.renewal = self.follower.spec.renewal.take();
        scout.scan();
        self.follower.begin(store, self.inotify(), scout.take_reports())?;
        self.scout = Some(scout);
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let scout = self.scout.take().context("the input wasn't started")?;
        if self.ends_run() {
            self.run_batch(scout, context);
            return Ok(());
        }
        self.follow(scout, context)
    }

    fn rehearse(&mut self, lines: &[String], path: &Path, context: &InputContext) -> Result<()> {
        crate::rehearsal::records(&self.follower.spec, lines, path).map(|batch| context.emit(batch, Ack::none()))
    }

    fn ends_run(&self) -> bool {
        self.follower.spec.is_batch
    }

    fn starts_alone(&self) -> bool {
        true
    }

    fn probe(&mut self) -> Result<()> {
        Store::probe(&self.follower.spec.offsets)
    }

    fn close(&mut self) -> Result<()> {
        self.follower.close()
    }
}
