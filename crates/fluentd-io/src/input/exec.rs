//! The `exec` input.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use encoding_rs::Encoding;
use skidway_fluentd_base::{EXTRACT, PARSE, Seconds};
use skidway_inputs::stream::{Sink, StopSignal};
use skidway_inputs::{Schedule, command};
use skidway_options::{Options, Reported, choice, options};
use skidway_plugin::{Ack, Build, Input, InputContext, InputPlugin, Level, Log, Result};

use crate::printed::Printed;

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "exec",
    help: "Runs a command, once or at each interval, and parses what it prints; by default as TSV.",
    options: &[ExecOptions::TABLE, PARSE, EXTRACT],
    build,
};

choice! {
    enum Streams { Output = "read", OutputAndErrors = "read_with_stderr" }
}

options! {
    struct ExecOptions {
        /// The command, which `/bin/sh` runs.
        "command" => command: String,
        /// The tag of the records that `tag_key` in `<extract>` gives none.
        "tag" => tag: Option<String>,
        /// The time between runs. Without it, the command runs once.
        "run_interval" => interval: Option<Seconds>,
        /// Whether standard error is read as well as standard output.
        "connect_mode" => streams: Streams = "read",
        /// The encoding of what the command prints, if it isn't UTF-8.
        "encoding" => encoding: Option<String>,
    }
    no_effect: ["read_block_size"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let ExecOptions { command, tag, interval, streams, encoding } = build.options()?;
    let mut printed = Printed::read(build, tag)?;
    if let Some(name) = encoding.filter(|name| !["binary", "ascii-8bit"].contains(&&*name.to_ascii_lowercase())) {
        let found = Encoding::for_label(name.as_bytes());
        printed.encoding = Some(found.ok_or_else(|| build.error_at("encoding", format!("unknown encoding `{name}`")))?);
    }
    let command = if streams == Streams::OutputAndErrors { format!("exec 2>&1\n{command}") } else { command };
    let period = interval.map(|interval| interval.0.max(Duration::from_millis(1)));
    Ok(Box::new(Exec { command, period, printed, log: build.instance.log.clone() }))
}

struct Exec {
    command: String,
    /// `None` to run it once.
    period: Option<Duration>,
    printed: Printed,
    log: Log,
}

impl Input for Exec {
    fn run(&mut self, context: &InputContext) -> Result<()> {
        let signal = StopSignal::new(&context.stop)?;
        match self.period.map(|period| Schedule::new(period, 1)) {
            None => self.execute(context, &signal),
            Some(mut schedule) => {
                while schedule.wait(&context.stop).is_some() {
                    self.execute(context, &signal);
                }
            }
        }
        Ok(())
    }

    fn rehearse(&mut self, lines: &[String], _: &Path, context: &InputContext) -> Result<()> {
        let mut sink = self.printed.sink(|batch| context.emit(batch, Ack::none()));
        sink.buffer().extend(lines.iter().flat_map(|line| line.bytes().chain(*b"\n")));
        sink.take();
        sink.finish();
        Ok(())
    }
}

impl Exec {
    fn execute(&mut self, context: &InputContext, signal: &StopSignal) {
        let mut shell = command::shell(&self.command);
        shell.stdin(Stdio::null());
        let sink = self.printed.sink(|batch| context.emit(batch, Ack::none()));
        match command::read(shell, sink, &context.stop, signal) {
            Ok(Some(status)) if !status.success() => {
                self.log.sparingly(Level::Warn, format_args!("the command ended with {status}"));
            }
            Ok(_) => {}
            Err(error) => self.log.sparingly(Level::Error, format_args!("{error:#}")),
        }
    }
}
