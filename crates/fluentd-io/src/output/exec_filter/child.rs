//! One process of `exec_filter`.

use std::io::{ErrorKind, Read, Write};
use std::process::{self, ChildStdin, ChildStdout, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};
use skidway_inputs::command::{Guard, shell};
use skidway_inputs::stream::Sink;
use skidway_plugin::{Ack, Context, Emitter, Result, ensure};
use skidway_record::{Batch, Label};

use crate::output::exec::wait;
use crate::printed::Printed;

/// How long a process has for its last records once its input has ended.
const LAST_WORDS: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub struct Child {
    process: process::Child,
    guard: Guard,
    input: ChildStdin,
    /// Closes when all that it has printed is emitted.
    read: Receiver<()>,
}

impl Child {
    pub fn start(command: &str, mut printed: Printed, emitter: Emitter, label: Label) -> Result<Child> {
        let spawned = shell(command).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = spawned.context("can't start /bin/sh")?;
        let guard = Guard::of(&process);
        let (input, output) = process.stdin.take().zip(process.stdout.take()).context("the command has no pipes")?;
        let (reading, read) = channel();
        thread::Builder::new().name("exec_filter".into()).spawn(move || {
            let emit = |batch| emitter.emit(Batch { label: Some(label.clone()), ..batch }, Ack::none());
            read_all(output, printed.sink(emit));
            drop(reading);
        })?;
        Ok(Child { process, guard, input, read })
    }

    /// Returns once the process has read it all. What merely lies in the pipe would be lost if the process died.
    pub fn feed(&mut self, text: &[u8]) -> Result<()> {
        self.input.write_all(text).context("the command has ended")?;
        let (mut pause, mut has_left) = (Duration::from_micros(200), false);
        while ioctl_fionread(&self.input)? > 0 {
            ensure!(!has_left, "the command has ended before it read its records");
            let (mut watched, limit) = ([PollFd::new(&self.input, PollFlags::empty())], Timespec::try_from(pause)?);
            has_left = retry_on_intr(|| poll(&mut watched, Some(&limit)))? > 0;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(())
    }
}

/// Ends the input of all at once, and waits for what they have yet to print. That takes only a share of the time up to
/// `deadline`, as other commands may need some too, and what they print must yet be delivered.
pub fn finish(children: impl Iterator<Item = Child>, deadline: Option<Instant>) -> Vec<ExitStatus> {
    let (mut processes, _guards, readers): (Vec<_>, Vec<_>, Vec<_>) =
        children.map(|child| (child.process, child.guard, child.read)).collect();
    let start = Instant::now();
    let patience = deadline.map_or(LAST_WORDS, |deadline| LAST_WORDS.min((deadline - start) / 2));
    let ended = processes.iter_mut().map(|process| wait(process, patience.saturating_sub(start.elapsed())));
    let statuses = ended.flatten().collect();
    for reader in readers {
        let _ = reader.recv_timeout((patience * 3 / 2).saturating_sub(start.elapsed()));
    }
    statuses
}

fn read_all(mut output: ChildStdout, mut sink: impl Sink) {
    let mut bytes = vec![0; 64 << 10];
    loop {
        match output.read(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return sink.finish(),
            Ok(count) => {
                sink.buffer().extend_from_slice(&bytes[..count]);
                sink.take();
            }
        }
    }
}
