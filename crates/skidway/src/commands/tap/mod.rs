//! `skidway tap`: live records from a running Skidway, by way of its monitoring port.

mod client;
mod text;

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Result, anyhow};
use lexopt::{Arg, ValueExt};
use serde_json::Value;
use skidway_net::Address;
use skidway_options::{OptionValue, suggestion};

use self::client::Tap;
use self::text::describe;
use super::printer::{Format, Printer};

const USAGE: &str = "\
Usage: skidway tap [STAGE]... [OPTION]...

Shows the records that pass the stages of a running Skidway, and what each filter changes. A stage is an alias, a name
such as `lua.0`, a plugin, or `input`, `filter` or `output`, and may hold `*`. Without one, all are tapped.

Options:
  -a, --address [HOST:]PORT  The port of `http_server` or `monitor_agent`; by default 127.0.0.1:2020
  -t, --tag PATTERN          Only records with this tag
      --only VERDICT,...     Only records that were `changed`, `dropped`, `rejected` and so on
  -r, --rate COUNT           Look at up to so many records a second at each stage: 10 by default, 1000 at most
  -n, --count COUNT          End after so many
      --format text|json     By default, text only on a terminal
  -h, --help                 Print this help

Another machine's Skidway wants its token, in the variable SKIDWAY_TOKEN.
";

const VERDICTS: [&str; 12] = [
    "received",
    "queued",
    "unchanged",
    "changed",
    "passed",
    "dropped",
    "rejected",
    "retagged",
    "added",
    "held",
    "released",
    "taken",
];
const LOCAL_HOST: &str = "127.0.0.1";
const PERIOD: Duration = Duration::from_millis(200);

struct Arguments {
    address: Address,
    query: Vec<(&'static str, String)>,
    verdicts: Vec<String>,
    count: usize,
    format: Option<Format>,
}

/// `words` are those after `tap`.
pub fn run(words: &[OsString]) -> Result<()> {
    let arguments = read_arguments(words).map_err(|error| anyhow!("{error}\nTry `skidway tap --help`."))?;
    let Some(Arguments { address, query, verdicts, count: mut left, format }) = arguments else {
        return crate::print(USAGE).map(drop).map_err(|why| anyhow!(why));
    };
    let (mut tap, mut printer, mut is_sample) = (Tap::new(address, &query)?, Printer::new(format), false);
    let mut answer = tap.read()?;
    crate::report(format_args!("skidway: tapping {}\n", tap.client.address()));
    loop {
        let is_wanted = |event: &&Value| verdicts.is_empty() || verdicts.iter().any(|it| event["verdict"] == **it);
        for event in answer["events"].as_array().into_iter().flatten().filter(is_wanted).take(left) {
            let lines = if printer.format == Format::Json { vec![event.to_string()] } else { describe(event) };
            lines.iter().try_for_each(|line| printer.line(line))?;
            left -= 1;
        }
        printer.flush()?;
        if answer["skipped"] != 0 && !std::mem::replace(&mut is_sample, true) {
            crate::report(format_args!("skidway: more records pass than --rate, so this is a sample\n"));
        }
        if left == 0 {
            return Ok(());
        }
        std::thread::sleep(PERIOD);
        // A reload may close the connection.
        answer = tap.read().or_else(|_| tap.read())?;
    }
}

fn read_arguments(words: &[OsString]) -> Result<Option<Arguments>, lexopt::Error> {
    let (address, query) = (parse_address("2020")?, vec![("session", fastrand::u64(..).to_string())]);
    let mut this = Arguments { address, query, verdicts: Vec::new(), count: usize::MAX, format: None };
    let mut parser = lexopt::Parser::from_args(words);
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Short('h') | Arg::Long("help") => return Ok(None),
            Arg::Short('a') | Arg::Long("address") => this.address = parse_address(&parser.value()?.string()?)?,
            Arg::Short('t') | Arg::Long("tag") => this.query.push(("tag", parser.value()?.string()?)),
            Arg::Short('r') | Arg::Long("rate") => this.query.push(("rate", parser.value()?.string()?)),
            Arg::Short('n') | Arg::Long("count") => this.count = parser.value()?.parse()?,
            Arg::Long("only") => this.verdicts.extend(parser.value()?.parse_with(parse_verdicts)?),
            Arg::Long("format") => this.format = Some(parser.value()?.parse_with(Format::parse)?),
            Arg::Value(stage) => this.query.push(("stage", stage.string()?)),
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(Some(this))
}

/// Also as it is copied from a browser.
fn parse_address(text: &str) -> Result<Address, String> {
    let place = text.trim_start_matches("http://").split('/').next().unwrap_or_default();
    let (host, port) = place.rsplit_once(':').unwrap_or(("", place));
    let port = port.parse().ok().filter(|_| !host.contains('@'));
    let host = if host.is_empty() { LOCAL_HOST } else { host.trim_matches(['[', ']']) }.to_owned();
    Ok(Address::Tcp { host, port: port.ok_or("--address takes a port, or a host and a port as in 10.0.0.5:2020")? })
}

fn parse_verdicts(text: &str) -> Result<Vec<String>, String> {
    text.split(',').map(str::trim).map(parse_verdict).collect()
}

fn parse_verdict(text: &str) -> Result<String, String> {
    let verdict = Some(text.to_lowercase()).filter(|verdict| VERDICTS.contains(&verdict.as_str()));
    verdict.ok_or_else(|| format!("the verdicts are {}{}", VERDICTS.join(", "), suggestion(text, VERDICTS)))
}
