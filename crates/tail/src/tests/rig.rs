//! A folder of logs, and a tail input that runs on it with the test as its engine.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use skidway_plugin::{Ack, Input, InputContext, Intake, Level, Log, StateFolder, Stop, testing};
use skidway_record::Batch;
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(20);

pub struct Logs(TempDir);

impl Logs {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn append(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.at(name).parent().unwrap()).unwrap();
        File::options().create(true).append(true).open(self.at(name)).unwrap().write_all(text.as_ref()).unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.at(from), self.at(to)).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.at(name)).unwrap();
    }

    pub fn copy_and_truncate(&self, from: &str, to: &str) {
        fs::copy(self.at(from), self.at(to)).unwrap();
        File::create(self.at(from)).unwrap();
    }

    /// Waits until a file made from now on is younger than all that has happened: file times are coarse.
    pub fn let_time_pass(&self) {
        let now = std::time::SystemTime::now();
        wait_until(|| tempfile::tempfile_in(self.0.path()).unwrap().metadata().unwrap().modified().unwrap() > now);
    }

    /// Starts an input with these `key value` lines, in which `@` is the folder.
    pub fn tail(&self, options: &str) -> Run {
        let mut environment = testing::environment();
        environment.state = StateFolder::at(self.at("state"), Log::new("test", Level::Off));
        let options = options.replace('@', &self.0.path().to_string_lossy());
        let mut input = testing::build_in(&mut environment, &crate::INPUTS[0], &options).unwrap();
        input.start().unwrap();
        let (sender, batches) = sync_channel(0);
        let (stop, emitting) = (Stop::default(), Arc::default());
        let context = InputContext { intake: Arc::new(Engine(sender, Arc::clone(&emitting))), stop: stop.clone() };
        let thread = thread::spawn(move || input.run(&context).map(|()| input).unwrap());
        Run { batches, emitting, stop, thread }
    }

    /// The lines of a whole batch run.
    pub fn read(&self, options: &str) -> Vec<String> {
        self.tail(&format!("{options}\nexit_on_eof on")).finish()
    }
}

/// Blocks each `emit` until the test takes the batch.
struct Engine(SyncSender<(Batch, Ack)>, Arc<parking_lot::Mutex<bool>>);

impl Intake for Engine {
    fn emit(&self, batch: Batch, ack: Ack) {
        *self.1.lock() = true;
        self.0.send((batch, ack)).unwrap();
        *self.1.lock() = false;
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        assert!(Some(done) <= total);
    }
}

pub struct Run {
    batches: Receiver<(Batch, Ack)>,
    emitting: Arc<parking_lot::Mutex<bool>>,
    stop: Stop,
    thread: JoinHandle<Box<dyn Input>>,
}

impl Run {
    /// The next batch's lines, and its token.
    pub fn next(&self) -> (Vec<String>, Ack) {
        let (batch, ack) = self.batches.recv_timeout(PATIENCE).expect("another batch");
        (lines(&batch), ack)
    }

    /// Takes and settles batches until they make up this many lines.
    pub fn take(&self, count: usize) -> Vec<String> {
        let mut taken = Vec::new();
        while taken.len() < count {
            let (lines, ack) = self.next();
            taken.extend(lines);
            ack.settle();
        }
        taken
    }

    pub fn wait_until_blocked(&self) {
        wait_until(|| *self.emitting.lock());
    }

    /// Ends the run, and returns the lines that were still to come.
    pub fn stop(self) -> Vec<String> {
        self.stop.request(0);
        self.finish()
    }

    /// Ends the run with nothing more delivered.
    pub fn fail(self) {
        self.stop.request(0);
        self.batches.iter().for_each(drop);
        self.thread.join().unwrap().close().unwrap();
    }

    fn finish(self) -> Vec<String> {
        let mut rest = Vec::new();
        for (batch, ack) in &self.batches {
            rest.extend(lines(&batch));
            ack.settle();
        }
        self.thread.join().unwrap().close().unwrap();
        rest
    }
}

fn lines(batch: &Batch) -> Vec<String> {
    let text = |body| batch.store.str(batch.store.get(body, b"log")?);
    batch.records.iter().map(|record| String::from_utf8_lossy(text(record.body).unwrap()).into()).collect()
}

pub fn wait_until(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "the condition never held");
        thread::sleep(Duration::from_millis(1));
    }
}

/// Whether this process has the file open.
pub fn is_open(path: &std::path::Path) -> bool {
    fs::read_dir("/proc/self/fd").unwrap().flatten().any(|entry| fs::read_link(entry.path()).is_ok_and(|to| to == path))
}
