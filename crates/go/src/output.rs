//! A library's output.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use skidway_formats::events::{Shape, is_event_time, write_all};
use skidway_options::Reported;
use skidway_plugin::{Build, Chunk, Context, Output, RecordFailure, Result, SendError, Stop, anyhow};

use crate::abi::{FLB_OK, FLB_RETRY, Instance, Library, Role};
use crate::settings::Settings;
use crate::turns::Turns;

/// A flush that takes longer counts as blocked, and the plugin's other outputs go on beside it.
const PATIENCE: Duration = Duration::from_secs(1);

/// The SDK's decoder drops metadata, and its releases before 2023 crash or lose the time on the shape that has some.
/// Go keeps the names of a library's functions even when it is stripped.
pub(crate) fn shape_for(library: &Path) -> Shape {
    let has_decoder = |code: Vec<u8>| memchr::memmem::find(&code, b"fluent-bit-go/output.GetRecord").is_some();
    if std::fs::read(library).is_ok_and(has_decoder) { Shape::Plain } else { Shape::WithMetadata }
}

/// What the outputs of one library share, because the library may keep their state in globals.
pub(crate) struct Family {
    has_contexts: bool,
    turns: Turns,
    /// Who waits for `FLBPluginExit`, if the plugin can't end one instance alone.
    exits: Option<Arc<Exits>>,
}

/// Ends instances once the last worker that may use them has closed.
#[derive(Default)]
struct Exits(Mutex<(usize, Vec<Instance>)>);

impl Exits {
    fn open(&self, new: Option<Instance>) {
        let (workers, instances) = &mut *self.0.lock();
        *workers += 1;
        instances.extend(new);
    }

    fn close(&self, turns: &Turns) {
        let (workers, instances) = &mut *self.0.lock();
        *workers -= 1;
        if *workers == 0 {
            instances.drain(..).for_each(|instance| turns.take(|| instance.exit()));
        }
    }
}

#[derive(Clone)]
struct GoOutput {
    library: &'static Library,
    shape: Shape,
    settings: Settings,
    stop: Stop,
    family: Arc<Family>,
    exits: Arc<Exits>,
    /// One for all workers.
    instance: Arc<OnceLock<Instance>>,
    chunk: Vec<u8>,
}

pub(crate) fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let loaded = crate::find(build, Role::Output)?;
    let library = &loaded.library;
    if !library.takes_logs {
        return Err(build.error_at("name", "this plugin takes only metrics or traces, and Skidway carries logs"));
    }
    if loaded.outputs.get().is_some_and(|family| !family.has_contexts) {
        let message = "this plugin has no FLBPluginFlushCtx, so it can't tell its outputs apart: it may send the \
                       records of them all by the options of the last";
        build.warn_at("name", message);
    }
    let family = loaded.outputs.get_or_init(|| {
        let has_contexts = library.has("FLBPluginFlushCtx");
        let exits = (!has_contexts || !library.has("FLBPluginExitCtx")).then(Arc::default);
        Arc::new(Family { has_contexts, turns: Turns::new(has_contexts.then_some(PATIENCE)), exits })
    });
    Ok(Box::new(GoOutput {
        library,
        shape: loaded.shape,
        settings: Settings::read(build, Role::Output)?,
        stop: build.environment.stop.clone(),
        family: family.clone(),
        exits: family.exits.clone().unwrap_or_default(),
        instance: Arc::default(),
        chunk: Vec::new(),
    }))
}

impl Output for GoOutput {
    fn start(&mut self) -> Result<()> {
        let mut new = None;
        if self.instance.get().is_none() {
            let instance = crate::start(self.library, self.settings.clone(), &self.stop)?;
            new = Some(*self.instance.get_or_init(|| instance));
        }
        self.exits.open(new);
        Ok(())
    }

    /// Many plugins keep their state in globals, which the predecessor's exit would clear.
    fn starts_alone(&self) -> bool {
        true
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let instance = self.instance.get().context("the plugin has not started")?;
        // The SDK's decoder stops at a time of another type, and its callers take that for the end of the chunk.
        let readable = || chunk.records().filter(|(_, record)| is_event_time(record.time));
        let answer = if readable().next().is_some() {
            self.chunk.clear();
            write_all(&mut self.chunk, chunk.group(), readable(), self.shape);
            let mut tag = [chunk.tag().as_bytes(), b"\0"].concat();
            let mut flush = || instance.flush(&mut self.chunk, &mut tag);
            let has_workers = Arc::strong_count(&self.instance) > 1;
            if has_workers { flush() } else { self.family.turns.take(flush) }
        } else {
            FLB_OK
        };
        if answer == FLB_RETRY {
            return Err(SendError::Retry(anyhow!("the plugin answered FLB_RETRY")));
        }
        SendError::unless_empty(refusals(chunk, answer == FLB_OK))
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        self.family.has_contexts.then(|| Box::new(self.clone()) as _)
    }

    fn close(&mut self) {
        self.exits.close(&self.family.turns);
    }
}

/// A plugin that fails may have stored some records, so halving the chunk to find the culprit would repeat those.
fn refusals(chunk: &Chunk<'_>, has_succeeded: bool) -> Vec<RecordFailure> {
    let failures = chunk.records().enumerate().filter_map(|(index, (_, record))| {
        let reason = match (is_event_time(record.time), has_succeeded) {
            (true, true) => return None,
            (true, false) => "the plugin answered FLB_ERROR",
            (false, _) => "a Go plugin takes only times from 1970 to 2106",
        };
        Some(RecordFailure { index, retry: false, reason: reason.into() })
    });
    failures.collect()
}
