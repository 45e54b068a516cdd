//! The `exec` input.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use skidway_formats::split::Framing;
use skidway_options::{Options, Reported, Size, options};
use skidway_parsers::{Parser, Parsers};
use skidway_plugin::{Build, Input, InputContext, InputPlugin, Level, Log, Result};

use crate::command;
use crate::interval::{IntervalOptions, Schedule};
use crate::stream::{Decoder, StopSignal};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "exec",
    help: "Runs a command at each interval, or once, and makes a record of each line that it prints, under `exec`. \
           When the run ends, a command that is still going gets SIGTERM, and SIGKILL up to a second later.",
    options: &[ExecOptions::TABLE, IntervalOptions::TABLE],
    build,
};

options! {
    struct ExecOptions {
        /// The command, which `/bin/sh` runs.
        "command" => command: String,
        /// The parser for each line. A line that it doesn't fit goes on under `exec`.
        "parser" => parser: Option<String>,
        /// The size of the longest line: never less than 16 MiB, nor more than 256 MiB. A longer line goes to the
        /// dead letters, in parts.
        "buf_size" => limit: Size = "16MiB",
        /// Whether to run the command only once, at the start.
        "oneshot" => once: bool = "false",
        /// Whether to run the command once and end the run with it.
        "exit_after_oneshot" => ends_run: bool = "false",
        /// With `exit_after_oneshot`, whether the command's exit status becomes Skidway's; 128 plus the signal's
        /// number if one killed it.
        "propagate_exit_code" => passes_status: bool = "false",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, interval) = (build.options(), build.options::<IntervalOptions>());
    let (ExecOptions { command, parser, limit, once, ends_run, passes_status }, interval) = (options?, interval?);
    if passes_status && !ends_run {
        return Err(build.error_at("propagate_exit_code", "`propagate_exit_code` needs `exit_after_oneshot`"));
    }
    let parser = parser.and_then(|name| parser_or_warning(build, &name));
    Ok(Box::new(Exec {
        command,
        period: (!once && !ends_run).then(|| interval.period()),
        ends_run,
        passes_status,
        decoder: Decoder::new(Framing::Lines, parser, "exec", limit.0, build.instance.clone()),
        log: build.instance.log.clone(),
    }))
}

/// Fluent Bit runs without a parser that it doesn't know.
fn parser_or_warning(build: &mut Build<'_>, name: &str) -> Option<Parser> {
    let parsers = build.definitions::<Parsers>();
    let parser = parsers.get(name).ok_or_else(|| parsers.unknown(name));
    parser.map_err(|unknown| build.warn_at("parser", format!("lines stay unparsed, since {unknown}"))).ok()
}

struct Exec {
    command: String,
    /// `None` to run it once.
    period: Option<Duration>,
    ends_run: bool,
    passes_status: bool,
    decoder: Decoder,
    log: Log,
}

impl Input for Exec {
    fn run(&mut self, context: &InputContext) -> Result<()> {
        let signal = StopSignal::new(&context.stop)?;
        let Some(period) = self.period else {
            if let Some(status) = self.execute(context, &signal)?.filter(|_| self.passes_status) {
                context
                    .stop
                    .set_status(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(128) as u8);
            }
            return Ok(());
        };
        let mut schedule = Schedule::new(period, 1);
        while schedule.wait(&context.stop).is_some() {
            if let Err(error) = self.execute(context, &signal) {
                self.log.sparingly(Level::Error, format_args!("{error:#}"));
            }
        }
        Ok(())
    }

    fn rehearse(&mut self, lines: &[String], _: &std::path::Path, context: &InputContext) -> Result<()> {
        self.decoder.rehearse(lines, context);
        Ok(())
    }

    fn ends_run(&self) -> bool {
        self.ends_run
    }
}

impl Exec {
    fn execute(&self, context: &InputContext, signal: &StopSignal) -> Result<Option<ExitStatus>> {
        let status = command::read(command::shell(&self.command), self.decoder.sink(context), &context.stop, signal)?;
        if let Some(status) = status {
            self.log.debug(format_args!("the command ended with {status}"));
        }
        Ok(status)
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{bodies, build, input_context};

    use super::*;

    #[test]
    fn a_signal_shows_in_the_exit_status() {
        let (context, _) = input_context();
        let mut exec = build(&PLUGIN, "command kill -9 $$\nexit_after_oneshot on\npropagate_exit_code on").unwrap();
        exec.run(&context).unwrap();
        assert_eq!(context.stop.status(), 137);
    }

    #[test]
    fn a_stop_ends_any_command_and_keeps_its_last_words() {
        for (command, last_words) in [
            ("trap 'printf bye; exit' TERM; (echo up; exec sleep 600) & wait", &[r#"{"exec":"bye"}"#][..]),
            ("trap '' TERM; echo up; sleep 600", &[]),
            ("echo up; exec sleep 600 >&-", &[]),
        ] {
            let (context, batches) = input_context();
            let mut exec = build(&PLUGIN, &format!("command {command}\noneshot on")).unwrap();
            std::thread::scope(|scope| {
                scope.spawn(|| exec.run(&context).unwrap());
                assert_eq!(bodies(&batches.recv().unwrap().0), [r#"{"exec":"up"}"#]);
                context.stop.request(0);
            });
            assert_eq!(batches.try_iter().flat_map(|(batch, _)| bodies(&batch)).collect::<Vec<_>>(), last_words);
        }
    }
}
