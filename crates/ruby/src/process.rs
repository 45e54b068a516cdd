//! One Ruby process and the channel to it.

use std::io::{self, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};
use std::{env, thread};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use skidway_inputs::command::Guard;
use skidway_plugin::{Level, Log};

use crate::runtime::{self, Files};
use crate::tether;
use crate::wire::{self, Frame};

/// How many frames may wait for a reader before Ruby has to.
const WAITING_FRAMES: usize = 64;
const EXIT_TIME: Duration = Duration::from_millis(300);
/// The least time that loading and starting get, however short the timeout for records is.
pub(crate) const SETUP_TIME: Duration = Duration::from_secs(120);

/// Why Ruby gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Reads well after the name of what needs Ruby.
    #[error("needs Ruby, and `{program}` can't be run ({cause}); install Ruby 2.7 or later, or set SKIDWAY_RUBY")]
    NoRuby { program: String, cause: String },
    /// An exception, with its class and the Ruby file and line.
    #[error("{0}")]
    Raised(String),
    #[error("the Ruby process ended ({0})")]
    Died(String),
    #[error("the Ruby process gave no answer for {} s", .0.as_secs_f64())]
    Hung(Duration),
}

pub(crate) enum Event {
    Frame(Frame),
    Ended(String),
}

/// Takes what Ruby's own threads emit, on the thread that reads the channel. It must not block.
pub(crate) type Divert = Arc<dyn Fn(Diverted) + Send + Sync>;

pub(crate) enum Diverted {
    Events(Frame),
    /// The threads have emitted their share, and wait.
    Plea(Credit),
}

/// Lets the threads of one process emit again.
pub(crate) struct Credit(Arc<Mutex<UnixStream>>);

impl Credit {
    pub fn grant(self) {
        let mut channel = self.0.lock();
        if channel.write_all(&wire::request("credit", [])).is_err() {
            let _ = channel.shutdown(std::net::Shutdown::Both);
        }
    }
}

pub(crate) struct Process {
    channel: UnixStream,
    /// The same channel. The lock keeps a credit out of the middle of a request.
    writer: Arc<Mutex<UnixStream>>,
    events: Receiver<Event>,
}

impl Process {
    pub fn spawn(files: Files, log: &Log, divert: Option<Divert>) -> Result<Process, Error> {
        let program = env::var("SKIDWAY_RUBY").ok().filter(|name| !name.is_empty()).unwrap_or_else(|| "ruby".into());
        let mut process = Process::spawn_program(&program, log.clone(), divert)
            .map_err(|cause| Error::NoRuby { program, cause: cause.to_string() })?;
        process.send(runtime::boot_text(files).as_bytes(), SETUP_TIME);
        Ok(process)
    }

    fn spawn_program(program: &str, log: Log, divert: Option<Divert>) -> io::Result<Process> {
        let (channel, theirs) = UnixStream::pair()?;
        let mut command = Command::new(program);
        // In a group of its own, Ctrl-C doesn't reach it, and what it starts can be ended with it.
        command.args(["-Eutf-8", "-e", runtime::BOOT]).stdin(OwnedFd::from(theirs)).process_group(0);
        tether::tie_to_this_thread(&mut command);
        let (sender, events) = sync_channel(WAITING_FRAMES);
        let (tell_spawned, spawned) = sync_channel(1);
        let writer = Arc::new(Mutex::new(channel.try_clone()?));
        let reader = Reader { channel: channel.try_clone()?, writer: writer.clone(), events: sender, log, divert };
        thread::Builder::new().name("ruby".into()).spawn(move || {
            let child = command.spawn();
            drop(command);
            match child {
                Ok(child) => {
                    // Where there is no shell, Ruby itself is still tied.
                    let _guard = Guard::of(&child);
                    let _ = tell_spawned.send(Ok(()));
                    reader.run(child);
                }
                Err(error) => _ = tell_spawned.send(Err(error)),
            }
        })?;
        spawned.recv().map_err(io::Error::other)??;
        Ok(Process { channel, writer, events })
    }

    /// A failure shows in the events that follow: the process has ended, or is ended now.
    pub fn send(&mut self, bytes: &[u8], timeout: Duration) {
        if self.channel.set_write_timeout(Some(timeout)).and_then(|()| self.writer.lock().write_all(bytes)).is_err() {
            self.hang_up();
        }
    }

    /// Sends a request and waits for its reply. `emitted` gets the frames that come before it.
    pub fn call(&mut self, request: &[u8], timeout: Duration, emitted: &mut dyn FnMut(Frame)) -> Result<Frame, Error> {
        let mut deadline = Instant::now() + timeout;
        self.send(request, timeout);
        loop {
            match self.events.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Event::Frame(frame)) if frame.is("ok") => return Ok(frame),
                Ok(Event::Frame(frame)) if frame.is("error") => {
                    return Err(Error::Raised(frame.string(1).unwrap_or_default()));
                }
                Ok(Event::Frame(frame)) => {
                    // Time spent on our side is not Ruby's.
                    let since = Instant::now();
                    emitted(frame);
                    deadline += since.elapsed();
                }
                Ok(Event::Ended(how)) => return Err(Error::Died(how)),
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Died("earlier".into())),
                Err(RecvTimeoutError::Timeout) => return Err(Error::Hung(timeout)),
            }
        }
    }

    /// Waits for what comes next, and gives it with what else has come already.
    pub fn receive(&mut self) -> Result<impl Iterator<Item = Event>, Error> {
        let first = self.events.recv().map_err(|_| Error::Died("earlier".into()))?;
        Ok([first].into_iter().chain(self.events.try_iter().take(WAITING_FRAMES)))
    }

    /// For a request from another thread.
    pub fn second_channel(&self) -> io::Result<UnixStream> {
        self.channel.try_clone()
    }

    /// Ends the reader, which ends the process.
    fn hang_up(&self) {
        let _ = self.channel.shutdown(std::net::Shutdown::Both);
    }
}

impl Drop for Process {
    /// Returns when the process is gone, so that its successor finds its ports and locks free.
    fn drop(&mut self) {
        self.hang_up();
        while let Ok(Event::Frame(_)) = self.events.recv_timeout(Duration::from_secs(1)) {}
    }
}

/// How long Ruby may take over one request before it counts as hung.
pub(crate) fn timeout() -> Duration {
    let seconds = env::var("SKIDWAY_RUBY_TIMEOUT").ok().and_then(|text| text.parse::<f64>().ok());
    Duration::from_secs_f64(seconds.filter(|seconds| (0.001..=1e6).contains(seconds)).unwrap_or(30.0))
}

/// Gives Ruby a moment to flush its files, or to print why it ends. The child is left to be waited for.
fn let_exit(child: &Child) {
    let deadline = Instant::now() + EXIT_TIME;
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    while matches!(waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None)) && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(2));
    }
}

struct Reader {
    channel: UnixStream,
    writer: Arc<Mutex<UnixStream>>,
    events: SyncSender<Event>,
    log: Log,
    divert: Option<Divert>,
}

impl Reader {
    fn run(self, mut child: Child) {
        let mut channel = BufReader::with_capacity(64 << 10, &self.channel);
        let fault = loop {
            match Frame::read(&mut channel) {
                Ok(frame) => self.hand_on(frame),
                Err(error) => break error,
            }
        };
        let_exit(&child);
        // Before the wait, while the group's number can't be another's.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let how = if fault.kind() == ErrorKind::Other { format!("its message can't be read: {fault}") } else { status };
        let _ = self.events.send(Event::Ended(how));
    }

    fn hand_on(&self, frame: Frame) {
        match &self.divert {
            _ if frame.is("log") => self.write_log(&frame),
            Some(divert) if frame.is("emit") => divert(Diverted::Events(frame)),
            Some(divert) if frame.is("plea") => divert(Diverted::Plea(Credit(self.writer.clone()))),
            _ => _ = self.events.send(Event::Frame(frame)),
        }
    }

    fn write_log(&self, frame: &Frame) {
        let message = frame.string(2).unwrap_or_default();
        match frame.string(1).as_deref() {
            Some("fatal" | "error") => self.log.error(message),
            Some("warn") => self.log.warn(message),
            Some("info") => self.log.info(message),
            Some("debug") => self.log.debug(message),
            _ if self.log.enabled(Level::Trace) => self.log.debug(message),
            _ => {}
        }
    }
}
