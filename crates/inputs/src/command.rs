//! Running a shell command for what it prints.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use skidway_plugin::{Context, Result, Stop};

use crate::stream::{Progress, Sink, StopSignal, Stream, Until};

/// How long a command has for its last output after SIGTERM.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// The command has a group of its own, which lets one signal reach all that it starts.
pub fn shell(command: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command).process_group(0);
    shell
}

/// A shell in a child's process group, which kills the group when its input ends. That happens however Skidway ends,
/// and reaches all that the child has started. Dropping it leaves the group alone.
pub struct Guard(Option<Child>);

impl Guard {
    /// Where no shell can be started, the group goes unguarded.
    pub fn of(leader: &Child) -> Guard {
        let mut shell = shell("trap '' TERM INT HUP; read -r line; kill -KILL 0");
        shell.process_group(leader.id().cast_signed());
        Guard(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            let _ = shell.kill().and_then(|()| shell.wait());
        }
    }
}

/// Runs a [`shell`] until it ends or the run does, and gives its status, unless it was cut short.
pub fn read(mut shell: Command, sink: impl Sink, stop: &Stop, signal: &StopSignal) -> Result<Option<ExitStatus>> {
    let mut child = shell.stdout(Stdio::piped()).spawn().context("can't start /bin/sh")?;
    let _guard = Guard::of(&child);
    let output = child.stdout.take().expect("the output is piped");
    let mut stream = Stream::new(output.as_fd(), sink);
    let status = match read_all(&mut stream, Until::Stop(signal)) {
        Ok(Progress::Ended) => wait(&mut child, stop),
        cut_short => cut_short.map(|_| None),
    };
    if !matches!(status, Ok(Some(_))) {
        terminate(&mut child, &mut stream);
    }
    stream.finish();
    status.context("can't follow the command")
}

fn read_all(stream: &mut Stream<'_, impl Sink>, until: Until<'_>) -> io::Result<Progress> {
    loop {
        if let end @ (Progress::Ended | Progress::GaveUp) = stream.advance(until)? {
            return Ok(end);
        }
    }
}

/// Waits for a command that has closed its output, which nearly always means that it is exiting.
fn wait(child: &mut Child, stop: &Stop) -> io::Result<Option<ExitStatus>> {
    let mut pause = Duration::from_micros(500);
    loop {
        match child.try_wait()? {
            None if !stop.wait_until(Instant::now() + pause) => pause = Duration::from_secs(1).min(pause * 2),
            status => return Ok(status),
        }
    }
}

/// An error here means that the processes are gone already.
fn terminate(child: &mut Child, stream: &mut Stream<'_, impl Sink>) {
    let group = Pid::from_child(child);
    let _ = kill_process_group(group, Signal::TERM);
    let _ = read_all(stream, Until::Time(Instant::now() + LAST_WORDS));
    let _ = kill_process_group(group, Signal::KILL);
    let _ = child.wait();
}
