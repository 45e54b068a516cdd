//! A Ruby process that is replaced when it dies or hangs, and the search for the record that was at fault.

use std::ops::Range;
use std::time::{Duration, Instant};

use skidway_plugin::{Level, Log, Stop};

use crate::process::{self, Divert, Error, Process};
use crate::runtime::Files;
use crate::wire::Frame;

pub(crate) const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub(crate) const MAX_PAUSE: Duration = Duration::from_secs(10);
const FIRST_SLICE: usize = 8;
/// Larger slices only give Ruby's collector more to mark.
const MAX_SLICE: usize = 128;

pub(crate) struct Worker {
    pub log: Log,
    pub stop: Stop,
    pub timeout: Duration,
    pub divert: Option<Divert>,
    files: Files,
    /// The requests that bring a new process to where the last one was.
    setup: Vec<Vec<u8>>,
    process: Option<Process>,
    /// How many records go in one request. It follows their cost, so that slow code is not taken for hung.
    slice: usize,
}

/// A reply, and what was emitted while it was made.
pub(crate) struct Answer {
    pub reply: Frame,
    pub emitted: Vec<Frame>,
}

impl Worker {
    pub fn new(files: Files, log: Log, stop: Stop) -> Worker {
        let timeout = process::timeout();
        Worker { log, stop, timeout, divert: None, files, setup: Vec::new(), process: None, slice: FIRST_SLICE }
    }

    /// Makes a request that every later process gets too.
    pub fn set_up(&mut self, request: Vec<u8>) -> Result<Answer, Error> {
        let answer = self.call(&request)?;
        self.setup.push(request);
        Ok(answer)
    }

    /// The running process, or else a new one.
    pub fn process(&mut self) -> Result<&mut Process, Error> {
        let process = match self.process.take() {
            Some(process) => process,
            None => {
                let mut process = Process::spawn(self.files, &self.log, self.divert.clone())?;
                for request in &self.setup {
                    process.call(request, self.timeout.max(process::SETUP_TIME), &mut drop)?;
                }
                process
            }
        };
        Ok(self.process.insert(process))
    }

    /// Ends the process, if there is one, after a last request.
    pub fn end(&mut self, request: &[u8]) {
        self.end_within(request, self.timeout);
    }

    pub fn end_within(&mut self, request: &[u8], timeout: Duration) {
        if self.process.is_some() {
            // A failure is in the log already.
            let _ = self.call_within(request, timeout);
        }
        self.discard();
    }

    pub fn discard(&mut self) {
        self.process = None;
    }

    /// Starts a process if there is none, with growing pauses, until that works or the run is ending.
    pub fn revive(&mut self) -> Result<(), Error> {
        let mut pause = FIRST_PAUSE;
        while let Err(error) = self.process() {
            self.log.sparingly(Level::Error, format_args!("can't start Ruby again: {error}"));
            if self.stop.wait_until(Instant::now() + pause) {
                return Err(error);
            }
            pause = MAX_PAUSE.min(pause * 2);
        }
        Ok(())
    }

    pub fn call(&mut self, request: &[u8]) -> Result<Answer, Error> {
        self.call_within(request, self.timeout.max(process::SETUP_TIME))
    }

    pub fn call_within(&mut self, request: &[u8], timeout: Duration) -> Result<Answer, Error> {
        let mut emitted = Vec::new();
        let result = self.process()?.call(request, timeout, &mut |frame| emitted.push(frame));
        if let Err(error @ (Error::Died(_) | Error::Hung(_))) = &result {
            self.log.sparingly(Level::Warn, error);
            self.process = None;
        }
        result.map(|reply| Answer { reply, emitted })
    }

    /// Has Ruby work through `count` records, and gives the result of each range of them, in order. The records of a
    /// slice that fails are tried one by one, so an error is always that of a single record.
    pub fn work_through(
        &mut self,
        count: usize,
        request: impl Fn(Range<usize>) -> Vec<u8>,
    ) -> Vec<(Range<usize>, Result<Answer, Error>)> {
        let (mut results, mut start) = (Vec::new(), 0);
        while start < count {
            let range = start..count.min(start + self.slice);
            start = range.end;
            let since = Instant::now();
            match self.attempt(&request(range.clone())) {
                Ok(answer) => results.push((range.clone(), Ok(answer))),
                Err(error @ Error::Raised(_)) if range.len() == 1 => results.push((range.clone(), Err(error))),
                Err(_) => {
                    results.extend(range.clone().map(|at| (at..at + 1, self.attempt_alone(&request(at..at + 1)))));
                }
            }
            self.pace(range.len(), since.elapsed());
        }
        results
    }

    fn attempt(&mut self, request: &[u8]) -> Result<Answer, Error> {
        self.revive()?;
        self.call_within(request, self.timeout)
    }

    /// Twice, as a death may have nothing to do with the record.
    fn attempt_alone(&mut self, request: &[u8]) -> Result<Answer, Error> {
        match self.attempt(request) {
            Err(Error::Died(_) | Error::Hung(_)) => self.attempt(request),
            result => result,
        }
    }

    fn pace(&mut self, records: usize, took: Duration) {
        if took > self.timeout / 10 {
            self.slice = (records / 2).max(1);
        } else if records == self.slice && took < self.timeout / 40 {
            self.slice = MAX_SLICE.min(records * 2);
        }
    }
}
