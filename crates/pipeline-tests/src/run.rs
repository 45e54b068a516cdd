//! Runs one case on a pipeline of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use skidway_config_files::outline::{Outline, Part, Role};
use skidway_engine::{Arrivals, Pipeline, Tray};
use skidway_lua::Slips;
use skidway_options::{Diagnostics, Reported};
use skidway_plugin::metrics::{self, Loss};
use skidway_plugin::{Environment, InputContext, Level, Log, StateFolder, Stop};
use skidway_record::{Batch, Record, Time};
use tempfile::TempDir;

use crate::cluster::Pods;
use crate::names::{find, list, shortest};
use crate::suite::Case;
use crate::values::{self, Object};

/// Builds the config's pipeline in an environment that the first argument prepares.
pub type Loader<'a> = &'a dyn Fn(&dyn Fn(&mut Environment), &mut Diagnostics) -> Option<Pipeline>;

static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// From now on, the pipeline's warnings and errors go with the case that caused them, and not to standard error.
pub fn listen_to_logs() -> std::io::Result<()> {
    Log::redirect(Path::new("/dev/null"))?;
    Log::listen(|level, name, message| {
        if let (Level::Error | Level::Warn, Ok(mut log)) = (level, LOG.lock()) {
            log.push(format!("[{name}] {message}"));
        }
    });
    Ok(())
}

pub(crate) fn take_log() -> Vec<String> {
    LOG.lock().map(|mut log| std::mem::take(&mut *log)).unwrap_or_default()
}

/// A record where its way ended.
pub(crate) struct Got {
    pub tag: String,
    pub time: Time,
    pub record: Object,
    pub repeated_keys: Vec<String>,
    /// For a dead letter: the stage that set it aside, and why.
    pub failure: Option<(String, String)>,
}

pub(crate) struct Results {
    /// Each output's name and records.
    pub outputs: Vec<(String, Vec<Got>)>,
    /// For each of the case's expectations, its output's position.
    pub expected: Vec<usize>,
    pub dead_letters: Vec<Got>,
    pub drops: Drops,
    /// The outputs that didn't run, and in a run might emit records.
    pub unfollowed: Vec<usize>,
}

/// How many records were dropped, by stage and reason.
pub(crate) type Drops = BTreeMap<(String, String), usize>;

/// Since the process began.
fn drops() -> Drops {
    let snapshot = metrics::snapshot();
    let samples = snapshot.get(Loss::METRIC.name).into_iter().flat_map(|family| family.samples());
    samples
        .filter_map(|it| Some(((it.label("stage")?.into(), it.label("reason")?.into()), it.value as usize)))
        .collect()
}

fn drops_since(before: &Drops) -> Drops {
    let mut now = drops();
    now.iter_mut().for_each(|(key, count)| *count -= before.get(key).unwrap_or(&0));
    now.retain(|_, count| *count > 0);
    now
}

pub(crate) struct Stage {
    pipeline: Pipeline,
    parts: Vec<Part>,
    slips: Slips,
    /// Stands in for every place where a filter keeps state.
    _scratch: TempDir,
}

impl Stage {
    pub fn new(case: &Case, load: Loader<'_>, diagnostics: &mut Diagnostics) -> Option<Stage> {
        let scratch = tempfile::Builder::new().prefix("skidway-test").tempdir();
        let scratch =
            scratch.map_err(|why| diagnostics.error(&case.place, format!("can't make a folder: {why}"))).ok()?;
        let (mut outline, slips) = (Outline::default(), Slips::watched());
        outline.scratch = Some(scratch.path().into());
        let prepare = |environment: &mut Environment| {
            environment.state = StateFolder::at(scratch.path().join("state"), Log::new("engine", Level::Off));
            *environment.definitions() = outline.clone();
            *environment.definitions() = slips.clone();
            *environment.definitions() = Pods { folder: scratch.path().join("pods"), given: case.pods.clone() };
        };
        let pipeline = load(&prepare, diagnostics)?;
        Some(Stage { pipeline, parts: outline.take(), slips, _scratch: scratch })
    }

    pub fn slips(&self) -> Slips {
        self.slips.clone()
    }

    /// The outer error is a case that doesn't fit the config; the inner one, a pipeline that failed.
    pub fn run(mut self, case: &Case, diagnostics: &mut Diagnostics) -> Result<Result<Results, String>, Reported> {
        let names: Vec<_> =
            self.pipeline.outputs.iter().map(|node| (plugin_of(&node.log), node.name.as_str())).collect();
        let expected = case
            .outputs
            .iter()
            .map(|it| find(&names, "output", &it.output).map_err(|why| diagnostics.error(&it.place, why)));
        let expected: Vec<_> = expected.collect();
        let outputs = shortest(&names).into_iter().map(|name| (name.to_owned(), Vec::new())).collect();
        let nulls: Vec<_> = (0..names.len()).filter(|&output| names[output].0 == "null").collect();
        // A buffered Ruby output that can emit is most often a real destination, which must not run.
        let emitting = (0..names.len()).filter(|&output| self.pipeline.outputs[output].output.emits());
        let (relays, unfollowed): (Vec<_>, _) = emitting.partition(|&output| names[output].0 == "exec_filter");
        let earlier_drops = drops();
        let batches = self.batches(case, diagnostics)?;
        let expected: Vec<_> = expected.into_iter().collect::<Result<_, _>>()?;
        let stop = self.pipeline.service.stop.clone();
        Ok(match skidway_engine::rehearse(self.pipeline, batches, &relays) {
            Err(error) => Err(format!("the pipeline doesn't start: {error:#}")),
            Ok(_) if stop.status() != 0 => Err(format!("a filter ends the run, with the status {}", stop.status())),
            Ok(mut arrivals) => {
                // What goes to `null` is dropped, and what goes to a relay goes on, unless the case asks for it.
                let is_end = |output: &usize| !nulls.contains(output) && !relays.contains(output);
                arrivals.delivered.retain(|(output, _)| is_end(output) || expected.contains(output));
                let drops = drops_since(&earlier_drops);
                Ok(Results { outputs, expected, dead_letters: Vec::new(), drops, unfollowed }.with(arrivals))
            }
        })
    }

    fn batches(&mut self, case: &Case, diagnostics: &mut Diagnostics) -> Result<Vec<Batch>, Reported> {
        let (source, part) = self.input(case, diagnostics)?;
        let mut fail = |why: String| diagnostics.error(&case.place, why);
        let mut batches = if case.lines.is_empty() {
            let tag = case.tag.clone().or_else(|| own_tag(&part));
            let tag = tag.ok_or_else(|| fail(format!("this case needs a `tag`, as {} has no fixed one", part.name)))?;
            let mut batch = Batch::new(tag.into());
            let record =
                |(time, fields): &(Time, Object)| Record::new(*time, values::to_fields(&mut batch.store, fields));
            batch.records = case.records.iter().map(record).collect();
            vec![batch]
        } else {
            let (tray, path) = (Arc::new(Tray::default()), case.path.clone().unwrap_or_else(|| some_path(&part)));
            let context = InputContext { intake: tray.clone(), stop: Stop::default() };
            let read = self.pipeline.inputs[source].input.rehearse(&case.lines, &PathBuf::from(path), &context);
            read.map_err(|why| fail(format!("{}: {why:#}", part.name)))?;
            tray.take()
        };
        for batch in &mut batches {
            batch.source = source as u32;
            batch.tag = case.tag.as_deref().map_or(batch.tag.clone(), Into::into);
        }
        Ok(batches)
    }

    /// The case's input, with its position in the pipeline.
    fn input(&self, case: &Case, diagnostics: &mut Diagnostics) -> Result<(usize, Part), Reported> {
        // Fluentd's own log is an input of the pipeline, and none of the config.
        let nodes = self.pipeline.inputs.iter().enumerate().filter(|(_, node)| node.log.name().starts_with("input:"));
        let parts = self.parts.iter().filter(|part| part.role == Role::Input);
        let inputs: Vec<_> = nodes.map(|(position, _)| position).zip(parts).collect();
        let names: Vec<_> = inputs.iter().map(|(_, part)| (part.plugin.as_str(), part.name.as_str())).collect();
        let chosen = match (&case.input, &names[..]) {
            (Some((name, place)), _) => find(&names, "input", name).map_err(|why| diagnostics.error(place, why))?,
            (None, [_]) => 0,
            (None, []) => return Err(diagnostics.error(&case.place, "the config has no input")),
            (None, _) => {
                let message = format!("the config has several inputs; choose one with `input`: {}", list(&names));
                return Err(diagnostics.error(&case.place, message));
            }
        };
        Ok((inputs[chosen].0, inputs[chosen].1.clone()))
    }
}

impl Results {
    /// Whether nothing arrived anywhere, and some records had a tag that no output takes.
    pub fn is_unrouted(&self) -> bool {
        let is_empty = self.dead_letters.is_empty() && self.outputs.iter().all(|(_, got)| got.is_empty());
        is_empty && self.drops.keys().any(|(_, reason)| reason == Loss::NoOutput.name())
    }

    fn with(mut self, arrivals: Arrivals) -> Results {
        let got = |batch: &Batch, record: &Record, failure| Got {
            tag: batch.tag.to_string(),
            time: record.time,
            record: values::of_fields(&batch.store, record.body),
            repeated_keys: values::repeated_keys(&batch.store, record.body),
            failure,
        };
        for (output, batch) in arrivals.delivered.iter().filter(|(_, it)| it.signal == skidway_record::Signal::Logs) {
            self.outputs[*output].1.extend(batch.records.iter().map(|record| got(batch, record, None)));
        }
        for (stage, batch) in &arrivals.dead_letters {
            let letters =
                batch.rejected.iter().map(|it| got(batch, &it.record, Some((stage.clone(), it.reason.clone()))));
            self.dead_letters.extend(letters);
        }
        self
    }
}

/// A log is named `kind:plugin:instance`.
fn plugin_of(log: &Log) -> &str {
    log.name().split(':').nth(1).unwrap_or_default()
}

/// The tag of an input's records, unless their file or their sender decides on it.
fn own_tag(input: &Part) -> Option<String> {
    let is_from_sender = matches!(input.plugin.as_str(), "forward" | "http" | "opentelemetry" | "unix");
    let tag = input.text("tag").or(input.tag.as_deref().filter(|_| !is_from_sender))?;
    let is_start = input.plugin == "syslog" && input.tag.is_none();
    (!tag.contains(['*', '<']) && !is_start).then(|| tag.to_owned())
}

/// A path that fits the input's first pattern, as far as stars go.
fn some_path(input: &Part) -> String {
    let first = input.text("path").and_then(|paths| paths.split(',').next()).unwrap_or("test.log");
    first.trim().replace("**/", "").replace('*', "test")
}
