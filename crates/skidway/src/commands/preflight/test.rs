//! `skidway test`.

use std::io::{IsTerminal, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use lexopt::{Arg, Parser, ValueExt};
use skidway_options::{Diagnostics, OptionValue, Place};
use skidway_pipeline_tests::{self as tests, Suite, Verdict, cluster, is_test_file, report};

use super::config::Loader;
use super::watchdog::Watchdog;
use super::{counted, print};

pub const USAGE: &str = "\
Usage: skidway test [OPTION]... [FILE|FOLDER]...

Runs a config's parsers, filters and routes on given lines or records, and compares what its outputs
would get. No input or output starts. A folder, by default this one, stands for every *.test.yaml under it.

Options:
      --update           Write the results into the test files, as what their cases expect
      --junit FILE       Also write a report in JUnit's XML
      --timeout SECONDS  Stop if a case takes longer than this (default 60)
  -c, --config FILE      Test this config, whichever the files name
  -w, --workdir FOLDER   Change to this folder first
  -R FILE, -e FILE       As in a run of a Fluent Bit config: a parsers file; a Go plugin
  -p FOLDER, -I FOLDER, -r NAME
                         As in a run of a Fluentd config: where Ruby plugins are

main.test.yaml tests main.yaml or main.conf, unless it has a `config` key. It looks like this:

  tests:
    - name: Passwords are removed
      lines:
        - '{\"user\": \"ana\", \"password\": \"secret\"}'
      expect:
        stdout:
          - has: {user: ana}
            absent: [password]
";

struct Runner {
    loader: Loader,
    config: Option<PathBuf>,
    updates: bool,
    in_colour: bool,
    watchdog: Watchdog,
}

/// A file's verdicts, or the errors that kept it from running.
type Outcome = Result<Vec<Verdict>, String>;

pub fn run(mut parser: Parser) -> Result<bool> {
    let in_colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
    let (mut loader, mut config, mut updates, mut timeout) = (Loader::new(), None, false, Duration::from_secs(60));
    let (mut paths, mut junit) = (Vec::<PathBuf>::new(), None::<PathBuf>);
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Value(path) => paths.push(path.into()),
            Arg::Short('c') | Arg::Long("config") => config = Some(parser.value()?.into()),
            Arg::Long("update") => updates = true,
            Arg::Long("timeout") => timeout = parser.value()?.parse_with(Duration::parse)?,
            Arg::Long("junit") => junit = Some(parser.value()?.into()),
            other => loader.take(Loader::spelling(other)?, &mut parser)?,
        }
    }
    loader.enter_workdir()?;
    // `--junit main.yaml` would overwrite what it was meant to test.
    if let Some(path) = junit.as_deref().filter(|path| !is_free_for_report(path)) {
        bail!("--junit takes the name of the report to write, and {} is something else", path.display());
    }
    let start = Instant::now();
    if paths.is_empty() {
        paths.push(".".into());
    }
    let files = paths.iter().map(|path| test_files(path)).collect::<Result<Vec<_>>>()?.concat();
    let report = junit.clone();
    let watchdog = Watchdog::start(timeout, move |file, why| {
        _ = print(&format!("  {why}\n"));
        _ = report.map(|path| write_junit(&path, &[(file, Err(why))]));
    })?;
    let mut runner = Runner { loader, config, updates, in_colour, watchdog };
    runner.isolate()?;
    let outcomes = files.iter().map(|file| Ok((file.display().to_string(), runner.run_and_show(file)?)));
    let outcomes = outcomes.collect::<Result<Vec<_>>>()?;
    junit.map(|path| write_junit(&path, &outcomes)).transpose()?;
    summarise(&outcomes, start, runner.updates)
}

/// Whether there is nothing to lose: no file, an empty one, or an earlier report.
fn is_free_for_report(path: &Path) -> bool {
    let is_report = |bytes: Vec<u8>| bytes.is_empty() || bytes.starts_with(b"<?xml");
    !is_test_file(path) && !path.is_dir() && (!path.is_file() || std::fs::read(path).is_ok_and(is_report))
}

fn write_junit(path: &Path, outcomes: &[(String, Outcome)]) -> Result<()> {
    let written = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let written = written.and_then(|()| std::fs::write(path, report::junit(outcomes)));
    written.with_context(|| format!("can't write {}", path.display()))
}

fn test_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        // A config stands for the tests that are named after it.
        let namesakes = ["test.yaml", "test.yml"].map(|ending| path.with_extension(ending));
        let namesake = namesakes.iter().find(|file| file.is_file());
        let is_classic = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("conf"));
        if namesake.is_none() && is_classic {
            bail!("the tests of {} go in {}; `skidway test --help` shows one", path.display(), namesakes[0].display());
        }
        return Ok(vec![namesake.map_or(path, PathBuf::as_path).to_owned()]);
    }
    let pattern = Path::new(&glob::Pattern::escape(&path.to_string_lossy())).join("**/*");
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(&pattern.to_string_lossy(), options)?.collect::<Result<Vec<_>, _>>();
    let found = found.map_err(|why| anyhow!("can't look for tests in {}: {}", why.path().display(), why.error()))?;
    let found = found.into_iter().filter(|file| is_test_file(file));
    let files: Vec<_> = found.map(|file| file.strip_prefix(".").unwrap_or(&file).to_owned()).collect();
    let place = if path == Path::new(".") { "this folder".into() } else { path.to_string_lossy() };
    ensure!(!files.is_empty(), "there is no *.test.yaml under {place}; `skidway test --help` shows one");
    Ok(files)
}

fn update(file: &Path, suite: &Suite, verdicts: &[Verdict]) -> Result<()> {
    match tests::updated_text(suite, verdicts) {
        Ok((_, 0)) => Ok(()),
        Ok((text, count)) => {
            replace(file, &text).with_context(|| format!("can't write {}", file.display()))?;
            print(&format!("  updated {}; read the changes before you commit them\n", counted(count, "case")))
        }
        Err(why) => print(&format!("  this file is not updated: {why}\n")),
    }
}

/// A full disk or an interruption leaves the old text whole. A link stays a link, and the mode stays.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let file = file.canonicalize()?;
    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    let old = file.metadata()?;
    // Only root may, as in a container that works on the user's checkout.
    _ = std::os::unix::fs::fchown(&new, Some(old.uid()), Some(old.gid()));
    new.as_file().set_permissions(old.permissions())?;
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    Ok(new.persist(file).map(drop)?)
}

fn summarise(outcomes: &[(String, Outcome)], start: Instant, is_update: bool) -> Result<bool> {
    let verdicts = || outcomes.iter().flat_map(|(_, outcome)| outcome.iter().flatten());
    let failed = verdicts().filter(|verdict| !verdict.has_passed()).count();
    let broken = outcomes.iter().filter(|(_, outcome)| outcome.is_err()).count();
    let mut counts = vec![format!("{} passed", verdicts().count() - failed)];
    counts.extend((failed > 0).then(|| format!("{failed} failed")));
    counts.extend((broken > 0).then(|| format!("{} could not run", counted(broken, "file"))));
    print(&format!("{} ({} ms)\n", counts.join(", "), start.elapsed().as_millis()))?;
    if !is_update && verdicts().any(|verdict| verdict.has_run() && !verdict.has_passed()) {
        print("If the new results are right, --update writes them into the tests.\n")?;
    }
    Ok(failed + broken == 0)
}

impl Runner {
    fn isolate(&mut self) -> Result<()> {
        let Loader { fluent_bit, fluentd, .. } = &mut self.loader;
        fluent_bit.filters.splice(..0, cluster::fluent_bit_stand_ins());
        fluentd.filters = [&[cluster::fluentd_stand_ins()], fluentd.filters].concat().leak();
        if let Err(why) = tests::go_offline() {
            crate::report(format_args!("skidway: your own Ruby and Lua code could reach the network here: {why}\n"));
        }
        tests::listen_to_logs().context("can't open /dev/null")
    }

    fn run_and_show(&self, file: &Path) -> Result<Outcome> {
        print(&format!("{}\n", file.display()))?;
        let mut diagnostics = Diagnostics::default();
        let mut run = self.run_file(file, self.updates, &mut diagnostics);
        if let Some((suite, verdicts)) = run.as_ref().filter(|_| self.updates) {
            update(file, suite, verdicts)?;
            diagnostics = Diagnostics::default();
            // A case that is still empty because its pipeline fails is to show that failure.
            let stays_empty = !verdicts.iter().all(Verdict::has_run);
            run = self.run_file(file, stays_empty, &mut diagnostics);
        }
        let verdicts = run.map(|(_, verdicts)| verdicts);
        let mut text: String = verdicts.iter().flatten().map(|it| report::text(it, self.in_colour)).collect();
        // The config's warnings are for `check` to show, unless they may explain a failure.
        if !verdicts.as_ref().is_some_and(|verdicts| verdicts.iter().all(Verdict::has_passed)) {
            text.extend(diagnostics.to_string().lines().flat_map(|line| ["  ", line, "\n"]));
        }
        print(&(text + "\n"))?;
        Ok(verdicts.ok_or_else(|| diagnostics.to_string()))
    }

    fn run_file(&self, file: &Path, to_fill: bool, diagnostics: &mut Diagnostics) -> Option<(Suite, Vec<Verdict>)> {
        let suite = Suite::read(file, to_fill, diagnostics)?;
        let Some(config) = self.config.as_ref().or(suite.config.as_ref()) else {
            let why = "which config do these tests run? Add `config: FILE` at the top, or name it with -c";
            diagnostics.error(&Place::new(&suite.source, 0), why);
            return None;
        };
        let on_start = |place: &Place, name: &str| self.watchdog.watch(place, name);
        let verdicts =
            tests::run(&suite, &|prepare, found| self.loader.load(config, prepare, found), &on_start, diagnostics);
        self.watchdog.rest();
        Some((suite, verdicts?))
    }
}
