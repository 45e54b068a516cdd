//! The `stdin` input.

use std::os::fd::{AsFd, OwnedFd};

use skidway_formats::split::Framing;
use skidway_options::{Located, Options, Reported, Size, options};
use skidway_plugin::{Build, Context, Input, InputContext, InputPlugin, Result};
use skidway_record::Time;

use crate::stream::{self, Decoder, Progress, StopSignal, Stream, Until};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "stdin",
    help: "Reads standard input, and ends the run with it. It takes JSON in any layout: `{record}`, \
           `[time, {record}]` or `[[time, {metadata}], {record}]`. Any other line goes on under `log`.",
    options: &[StdinOptions::TABLE],
    build,
};

options! {
    struct StdinOptions {
        /// The parser for each line, or for each object if its format is `json`. A line that it doesn't fit goes on
        /// under `log`.
        "parser" => parser: Option<Located<String>>,
        /// The size of the longest line or JSON value: never less than 16 MiB, nor more than 256 MiB. A longer line
        /// goes to the dead letters, in parts.
        "buffer_size" => limit: Size = "16MiB",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    reading(build, None)
}

/// The input, with another `source` in place of standard input if one is given.
pub fn reading(build: &mut Build<'_>, source: Option<OwnedFd>) -> Result<Box<dyn Input>, Reported> {
    let StdinOptions { parser, limit } = build.options()?;
    let parser = parser.map(|name| skidway_parsers::find(build, &name, &name.place)).transpose()?;
    let framing = match &parser {
        None => Framing::Json(|store, value| stream::event(store, value, Time::default()).is_some()),
        Some(parser) if parser.is_json() => Framing::Json(|_, value| value.as_map().is_some()),
        Some(_) => Framing::Lines,
    };
    Ok(Box::new(Stdin(Decoder::new(framing, parser, "log", limit.0, build.instance.clone()), source)))
}

struct Stdin(Decoder, Option<OwnedFd>);

impl Input for Stdin {
    fn run(&mut self, context: &InputContext) -> Result<()> {
        let (stdin, signal) = (std::io::stdin(), StopSignal::new(&context.stop)?);
        let source = self.1.as_ref().map_or(stdin.as_fd(), AsFd::as_fd);
        // Only a file has a size.
        let total = rustix::fs::fstat(source).ok().map(|stat| stat.st_size as u64).filter(|&size| size > 0);
        let (mut stream, mut done) = (Stream::new(source, self.0.sink(context)), 0);
        let end = loop {
            match stream.advance(Until::Stop(&signal)) {
                Ok(Progress::Read(count)) => done += count as u64,
                end => break end,
            }
            context.intake.progress(done, total);
        };
        stream.finish();
        end.map(drop).context(if self.1.is_some() { "can't read it" } else { "can't read standard input" })
    }

    fn rehearse(&mut self, lines: &[String], _: &std::path::Path, context: &InputContext) -> Result<()> {
        self.0.rehearse(lines, context);
        Ok(())
    }

    fn ends_run(&self) -> bool {
        true
    }
}
