//! Pipelines of mock plugins. A record is known by its number, which is its time.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skidway_buffer::DeadLetterStore;
use skidway_options::Section;
use skidway_plugin::{
    Ack, Batching, Chunk, Emitter, Error, Filter, FilterContext, Input, InputContext, Level, Log, Outcome, Output,
    ROOT_LABEL, Result, SendError, StateFolder, Stop,
};
use skidway_record::{Batch, Field, Record, Time, Verdict};

use crate::{Action, InputNode, Lineage, OutputNode, Pipeline, Processor, RetryLimit, Rule, Service, Target};

pub fn log(name: &str) -> Log {
    Log::new(name, Level::Off)
}

/// The settings stand between commas.
pub fn lineage(plugin: &str, settings: &str) -> Lineage {
    let section = Section::from_lines("main.conf", &settings.replace(", ", "\n"));
    Lineage::of(&log(&format!("output:{plugin}:any")), &section.entries)
}

pub fn batch(tag: &str, numbers: Range<i64>, padding: usize) -> Batch {
    let mut batch = Batch::new(tag.into());
    for number in numbers {
        let field = Field::new(batch.store.add_text("log"), batch.store.add_str("x".repeat(padding)));
        batch.records.push(Record::new(Time::new(number, 0), batch.store.add_fields([field])));
    }
    batch
}

pub fn all(numbers: Range<i64>) -> Vec<i64> {
    numbers.collect()
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came to hold");
        thread::sleep(Duration::from_millis(2));
    }
}

type Answer = Box<dyn FnMut(&[i64]) -> Result<(), SendError> + Send>;

/// A destination, and the test's view of it.
#[derive(Clone)]
pub struct Sink {
    state: Arc<Mutex<SinkState>>,
    pub batching: Batching,
}

struct SinkState {
    answer: Answer,
    requests: Vec<Vec<i64>>,
    stored: Vec<i64>,
}

impl Sink {
    pub fn answering(answer: impl FnMut(&[i64]) -> Result<(), SendError> + Send + 'static) -> Sink {
        let state = SinkState { answer: Box::new(answer), requests: Vec::new(), stored: Vec::new() };
        Sink { state: Arc::new(Mutex::new(state)), batching: Batching::default() }
    }

    pub fn healthy() -> Sink {
        Sink::answering(|_| Ok(()))
    }

    pub fn down() -> Sink {
        Sink::answering(|_| Err(SendError::Retry(Error::msg("down"))))
    }

    pub fn refusing(bad: &'static [i64]) -> Sink {
        Sink::answering(|numbers| match numbers.iter().any(|number| bad.contains(number)) {
            true => Err(SendError::Refused(Error::msg("bad"))),
            false => Ok(()),
        })
    }

    pub fn recover(&self) {
        self.state.lock().answer = Box::new(|_| Ok(()));
    }

    pub fn requests(&self) -> Vec<Vec<i64>> {
        self.state.lock().requests.clone()
    }

    pub fn stored(&self) -> Vec<i64> {
        self.state.lock().stored.clone()
    }

    pub fn node(&self, name: &str) -> OutputNode {
        OutputNode {
            name: name.into(),
            lineage: lineage("sink", &format!("alias {name}")),
            log: log(&format!("output:sink:{name}")),
            processors: Vec::new(),
            output: Box::new(self.clone()),
            retry: RetryLimit::default(),
            secondary: None,
            workers: 1,
            disk_limit: None,
        }
    }
}

impl Output for Sink {
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let numbers: Vec<_> = chunk.records().map(|(_, record)| record.time.seconds()).collect();
        let mut state = self.state.lock();
        let answer = (state.answer)(&numbers);
        let is_stored = |index| match &answer {
            Err(SendError::Partial(failures)) => failures.iter().all(|failure| failure.index != index),
            answer => answer.is_ok(),
        };
        state.stored.extend((0..numbers.len()).filter(|&index| is_stored(index)).map(|index| numbers[index]));
        state.requests.push(numbers);
        answer
    }

    fn batching(&self) -> Batching {
        self.batching
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(self.clone()))
    }
}

/// A filter that may change each record's number, and decides on it.
pub fn filter(name: &str, edit: impl FnMut(&mut i64) -> Verdict + Send + 'static) -> Processor {
    struct Editing<F>(F);

    impl<F: FnMut(&mut i64) -> Verdict + Send> Filter for Editing<F> {
        fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
            batch.edit(|_, record| {
                let mut number = record.time.seconds();
                let verdict = self.0(&mut number);
                record.time = Time::new(number, 0);
                verdict
            });
        }
    }

    Processor { log: log(name), filter: Box::new(Editing(edit)), condition: None }
}

pub fn adding(name: &str, amount: i64) -> Processor {
    filter(name, move |number| {
        *number += amount;
        Verdict::Keep
    })
}

pub fn rejecting(name: &str, bad: &'static [i64]) -> Processor {
    filter(name, |number| if bad.contains(number) { Verdict::Reject("odd".into()) } else { Verdict::Keep })
}

pub fn rule(action: Action) -> Rule {
    Rule { matcher: Box::new(|_| true), action }
}

pub fn to(output: usize) -> Rule {
    rule(Action::Copy(Target::Output(output)))
}

/// Emits what the test sends it, until the test hangs up.
struct Source {
    batches: Receiver<(Batch, Ack)>,
    ends_run: bool,
}

impl Input for Source {
    fn run(&mut self, context: &InputContext) -> Result<()> {
        while let Ok(first) = self.batches.recv() {
            for (batch, ack) in [first].into_iter().chain(self.batches.try_iter()) {
                context.intake.emit_soon(batch, None, ack);
            }
            context.intake.catch_up();
        }
        Ok(())
    }

    fn ends_run(&self) -> bool {
        self.ends_run
    }
}

pub fn input(name: &str, input: impl Input + 'static) -> InputNode {
    InputNode {
        log: log(&format!("input:{name}")),
        input: Box::new(input),
        processors: Vec::new(),
        label: None,
        routes: Vec::new(),
        memory_limit: Some(1 << 20),
        durable: false,
        tenure: crate::Tenure::default(),
    }
}

/// A state folder that outlives its runs.
pub struct Site(tempfile::TempDir);

impl Site {
    pub fn new() -> Site {
        Site(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn pipeline(&self, rules: Vec<Rule>, outputs: Vec<OutputNode>) -> Pipeline {
        let service = Service {
            flush: Duration::from_millis(20),
            grace: Some(Duration::from_secs(60)),
            state: StateFolder::at(self.path("state"), log("engine")),
            stop: Stop::default(),
            emitter: Emitter::default(),
            leftovers: Vec::new(),
            settings: Vec::new(),
            log: log("engine"),
        };
        Pipeline { service, inputs: Vec::new(), labels: vec![(ROOT_LABEL.into(), rules)], outputs }
    }

    /// Each record's stage, number and reason.
    pub fn dead_letters(&self) -> Vec<(String, i64, String)> {
        let store = DeadLetterStore::open(&self.path("state"), u64::MAX).unwrap();
        let (mut found, mut at) = (Vec::new(), 0);
        while at < store.end() {
            let stretch = store.read(at).unwrap();
            for letters in stretch.items.into_iter().map(|filed| filed.letters) {
                let records = letters.batch.records.iter().zip(letters.reasons);
                found.extend(records.map(|(record, reason)| (letters.stage.clone(), record.time.seconds(), reason)));
            }
            at = stretch.next;
        }
        found
    }

    pub fn dead_numbers(&self) -> Vec<i64> {
        self.dead_letters().into_iter().map(|letter| letter.1).collect()
    }

    /// Moves the state to a new place, as the threads of a run that has ended may not have let go of the lock yet.
    pub fn restarted(self) -> Site {
        let site = Site::new();
        std::fs::rename(self.path("state"), site.path("state")).unwrap();
        std::fs::remove_file(site.path("state/lock")).unwrap();
        site
    }
}

pub fn size_of_folder(path: &Path) -> u64 {
    path.read_dir().unwrap().filter_map(|entry| entry.unwrap().metadata().ok()).map(|file| file.len()).sum()
}

/// A pipeline at work, with one input.
pub struct Run {
    batches: Sender<(Batch, Ack)>,
    outcomes: Arc<Mutex<Vec<Outcome>>>,
    stop: Stop,
    status: JoinHandle<u8>,
}

impl Run {
    pub fn daemon(pipeline: Pipeline) -> Run {
        Run::start(pipeline, false)
    }

    /// Runs these through as a batch run does, and gives the exit status.
    pub fn to_the_end(pipeline: Pipeline, batches: impl IntoIterator<Item = Batch>) -> u8 {
        let run = Run::start(pipeline, true);
        batches.into_iter().for_each(|batch| run.send(batch, Ack::new));
        drop(run.batches);
        run.status.join().unwrap()
    }

    fn start(mut pipeline: Pipeline, ends_run: bool) -> Run {
        let (batches, receiver) = channel();
        pipeline.inputs.push(input("source", Source { batches: receiver, ends_run }));
        let stop = pipeline.service.stop.clone();
        Run { batches, outcomes: Arc::default(), stop, status: thread::spawn(|| crate::run(pipeline, None)) }
    }

    /// `token` is [`Ack::new`] or [`Ack::awaited`].
    pub fn send(&self, batch: Batch, token: impl FnOnce(Box<dyn FnOnce(Outcome) + Send>) -> Ack) {
        let outcomes = self.outcomes.clone();
        self.batches.send((batch, token(Box::new(move |outcome| outcomes.lock().push(outcome))))).unwrap();
    }

    pub fn heard(&self, outcome: Outcome) -> usize {
        self.outcomes.lock().iter().filter(|&&heard| heard == outcome).count()
    }

    #[track_caller]
    pub fn wait_for_settled(&self, count: usize) {
        wait_until(|| self.heard(Outcome::Settled) >= count);
    }

    /// As SIGTERM does.
    pub fn stop(self) -> u8 {
        self.stop.request(0);
        drop(self.batches);
        self.status.join().unwrap()
    }
}
