//! `skidway sql`: one query over files or standard input.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, PipeReader};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lexopt::{Arg, ValueExt};
use skidway_options::{Diagnostics, Entry, Node, OptionValue, Place, Section, Source};
use skidway_parsers::Parsers;
use skidway_plugin::{Ack, Build, Environment, Input, InputContext, Instance, Intake, Level, Log, StateFolder, Stop};
use skidway_record::Batch;
use skidway_sql::{Dialect, Parsed, parse};
use skidway_streams::{Mode, Query, Rows};

use super::printer::Format;
use super::table::Results;

const USAGE: &str = "\
Usage: skidway sql QUERY [FILE]... [OPTION]...

Runs one SELECT over log files, or over standard input. It needs no FROM. Records are JSON objects; any other line
stands under `log`. A file named *.gz is unpacked.

Options:
  -p, --parser NAME        Read each line with this parser, which also gives windows their time
  -R, --parsers-file FILE  Read more parsers from this file
      --format text|json   A table, or JSON lines; by default a table only on a terminal
  -h, --help               Print this help

Example: skidway sql \"SELECT code, COUNT(*) GROUP BY code\" access.log --parser nginx
";

/// A table shows the rows that it has once the input is silent for this long.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Arguments {
    query: String,
    files: Vec<PathBuf>,
    parser: Option<String>,
    parsers_files: Vec<PathBuf>,
    format: Option<Format>,
}

/// `words` are those after `sql`.
pub fn run(words: &[OsString]) -> Result<()> {
    let arguments = read_arguments(words).map_err(|error| anyhow!("{error}\nTry `skidway sql --help`."))?;
    let Some(mut arguments) = arguments else { return crate::print(USAGE).map(drop).map_err(|why| anyhow!(why)) };
    let Parsed { statement, warnings } = parse(&arguments.query, Dialect::Command).context("bad query")?;
    warnings.iter().for_each(|warning| crate::report(format_args!("skidway: warning: {warning}\n")));
    if statement.select.window.is_some() && arguments.parser.is_none() {
        crate::report(format_args!("skidway: warning: without --parser, a record's time is when it is read\n"));
    }
    let mode = if arguments.files.is_empty() { Mode::Pipe } else { Mode::Files };
    if arguments.files.is_empty() {
        ensure!(!io::stdin().is_terminal(), "name a file, or pipe records in");
        arguments.files.push("-".into());
    }
    let mut environment = environment(&arguments)?;
    let mut results = Results::new(&statement.select, arguments.format);
    let mut query = Query::new(statement.select, mode);
    for path in &arguments.files {
        let reading = Reading::start(path, &arguments, &mut environment).with_context(|| path.display().to_string())?;
        let unparsed = reading.feed(&mut query, &mut results)?;
        warn_of_unparsed(unparsed, path, &arguments);
    }
    step(&mut results, |rows| query.finish(rows))?;
    Ok(results.finish()?)
}

fn read_arguments(words: &[OsString]) -> Result<Option<Arguments>> {
    let (mut parser, mut arguments, mut query) = (lexopt::Parser::from_args(words), Arguments::default(), None);
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Short('h') | Arg::Long("help") => return Ok(None),
            Arg::Short('p') | Arg::Long("parser") => arguments.parser = Some(parser.value()?.string()?),
            Arg::Short('R') | Arg::Long("parsers-file") => arguments.parsers_files.push(parser.value()?.into()),
            Arg::Long("format") => arguments.format = Some(parser.value()?.parse_with(<Format as OptionValue>::parse)?),
            Arg::Value(text) if query.is_none() => query = Some(text.string()?),
            Arg::Value(file) => arguments.files.push(file.into()),
            other => bail!(other.unexpected()),
        }
    }
    Ok(Some(Arguments { query: query.context("a query is needed")?, ..arguments }))
}

/// Lines that stand under `log` have none of the keys that the query asks for, unless it asks for that one.
fn warn_of_unparsed(count: usize, path: &Path, arguments: &Arguments) {
    if count == 0 || arguments.query.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "log") {
        return;
    }
    let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
    let lines = if count == 1 { "1 line has".into() } else { format!("{count} lines have") };
    let hint = arguments.parser.as_ref().map_or("--parser reads what isn't JSON".into(), |parser| {
        format!("that is where lines go that `{parser}` doesn't fit")
    });
    crate::report(format_args!("skidway: warning: {name}: {lines} only the key `log`; {hint}\n"));
}

fn count_unparsed(Batch { store, records, .. }: &Batch) -> usize {
    records.iter().filter(|it| matches!(store.fields(it.body), [only] if store.text(only.key) == b"log")).count()
}

fn command_line() -> Place {
    Place::new(&Source::new("command line", ""), 0)
}

/// Nothing here uses its state folder.
fn environment(arguments: &Arguments) -> Result<Environment> {
    let mut environment = Environment::new(StateFolder::named_from("sql", Log::new("sql", Level::Warn)));
    let mut diagnostics = Diagnostics::default();
    for path in &arguments.parsers_files {
        skidway_fluent_bit::read_parsers(path, &command_line(), &mut environment, &mut diagnostics);
    }
    crate::report(format_args!("{diagnostics}"));
    ensure!(diagnostics.error_count() == 0, "the parsers have errors");
    if let Some(name) = &arguments.parser {
        let parsers = environment.definitions::<Parsers>();
        ensure!(parsers.get(name).is_some(), "{}", parsers.unknown(name));
    }
    Ok(environment)
}

fn step(results: &mut Results, act: impl FnOnce(&mut Rows)) -> io::Result<()> {
    let mut printed = Ok(());
    Rows::stream("sql".into(), act, |batch| {
        if printed.is_ok() {
            printed = results.add(batch);
        }
    });
    printed
}

/// A file that the `stdin` input's decoder is reading, on a thread.
struct Reading {
    input: Box<dyn Input>,
    unpacking: Option<JoinHandle<io::Result<u64>>>,
    name: String,
}

impl Reading {
    fn start(path: &Path, arguments: &Arguments, environment: &mut Environment) -> Result<Reading> {
        let (place, name) = (command_line(), path.display().to_string());
        let source = if name == "-" { io::stdin().as_fd().try_clone_to_owned()? } else { File::open(path)?.into() };
        let (source, unpacking) = if name.ends_with(".gz") {
            unpack(source.into()).map(|(pipe, thread)| (OwnedFd::from(pipe), Some(thread)))?
        } else {
            (source, None)
        };
        let entry = |it| Entry { key: "parser".into(), place: place.clone(), value: Node::text(place.clone(), it) };
        let entries = arguments.parser.iter().map(entry).collect();
        let (section, mut diagnostics) = (Section { name: "sql".into(), place, entries }, Diagnostics::default());
        let instance = Instance { name: name.clone(), tag: name.as_str().into(), log: Log::new(&name, Level::Warn) };
        let mut build = Build { section: &section, instance, environment, diagnostics: &mut diagnostics };
        let input = skidway_inputs::stdin::reading(&mut build, Some(source));
        Ok(Reading { input: input.map_err(|_| anyhow!("{}", diagnostics.to_string().trim_end()))?, unpacking, name })
    }

    /// Gives the number of lines that were not parsed.
    fn feed(self, query: &mut Query, results: &mut Results) -> Result<usize> {
        let (Reading { mut input, unpacking, name }, (sender, batches)) = (self, sync_channel(2));
        let context = InputContext { intake: Arc::new(Handover(sender)), stop: Stop::default() };
        let reader = thread::Builder::new().stack_size(16 << 20).spawn(move || input.run(&context))?;
        let mut unparsed = 0;
        while !results.is_full() {
            let wait = query.deadline().map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            let wait = if results.has_unprinted() { wait.min(PAUSE) } else { wait };
            match batches.recv_timeout(wait) {
                Ok(batch) => {
                    ensure!(batch.rejected.is_empty(), "{name}: {}", batch.rejected[0].reason);
                    unparsed += count_unparsed(&batch);
                    step(results, |rows| query.feed(&batch, true, Instant::now(), rows))?;
                }
                Err(RecvTimeoutError::Timeout) => results.print_page()?,
                Err(RecvTimeoutError::Disconnected) => {
                    reader.join().map_err(|_| anyhow!("reading failed"))?.context(name.clone())?;
                    let unpacked = unpacking.and_then(|thread| thread.join().ok()).transpose();
                    return unpacked.map(|_| unparsed).with_context(|| format!("can't unpack {name}"));
                }
            }
            step(results, |rows| query.tick(Instant::now(), false, rows))?;
        }
        Ok(unparsed)
    }
}

fn unpack(file: File) -> io::Result<(PipeReader, JoinHandle<io::Result<u64>>)> {
    let (reader, mut writer) = io::pipe()?;
    let copy = move || io::copy(&mut flate2::read::MultiGzDecoder::new(file), &mut writer);
    Ok((reader, thread::Builder::new().spawn(copy)?))
}

struct Handover(SyncSender<Batch>);

impl Intake for Handover {
    fn emit(&self, batch: Batch, ack: Ack) {
        // A query that has reached its LIMIT no longer listens.
        let _ = self.0.send(batch);
        ack.settle();
    }

    fn progress(&self, _done: u64, _total: Option<u64>) {}
}
