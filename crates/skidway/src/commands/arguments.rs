//! The command line of the commands.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use glob::Pattern;
use lexopt::{Arg, Error, Parser, ValueExt};
use skidway_buffer::{Filed, Position};
use skidway_options::{OptionValue, suggestion};
use skidway_record::Time;

use super::printer::Format;

pub const USAGE: &str = "\
Usage: skidway dead-letters list|show|replay|purge -c FILE [OPTION]... [ID]...
       skidway buffer inspect -c FILE [OPTION]...

Commands:
  dead-letters list      One line for each letter: the records that a stage set aside together
  dead-letters show      Each record, with its reason
  dead-letters replay    Send letters on from where they failed; Skidway must be stopped
  dead-letters purge     Delete letters; needs a filter, an ID or --all
  buffer inspect         The backlog of each output

Options:
  -c, --config FILE      The config whose state is meant
  -e, --plugin FILE      A Go plugin that the config needs
      --state FOLDER     The state folder itself; only replay needs a config as well
  -w, --workdir FOLDER   Change to this folder first
      --format FORMAT    `text` (the default on a terminal) or `json`, an object on each line
      --to OUTPUT        For replay: send the records straight to this output

Filters, for dead-letters:
      --stage PATTERN    Set aside by this stage, such as `output:*`, `lua.0` or an alias
      --tag PATTERN      With this tag
      --older-than AGE   Set aside longer ago than this, such as 30m or 7d
      --newer-than AGE   Set aside since then
      --all              Every letter
";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    List,
    Show,
    Replay,
    Purge,
    Inspect,
}

const ACTIONS: [(&str, &str, Action); 5] = [
    ("dead-letters", "list", Action::List),
    ("dead-letters", "show", Action::Show),
    ("dead-letters", "replay", Action::Replay),
    ("dead-letters", "purge", Action::Purge),
    ("buffer", "inspect", Action::Inspect),
];

pub struct Arguments {
    pub action: Action,
    pub config: Option<PathBuf>,
    pub libraries: Vec<PathBuf>,
    pub workdir: Option<PathBuf>,
    pub state: Option<PathBuf>,
    pub selection: Selection,
    pub to: Option<String>,
    pub format: Option<Format>,
}

/// The letters that a command is for: those that meet every condition.
#[derive(Default, PartialEq)]
pub struct Selection {
    pub ids: Vec<Position>,
    stages: Vec<Pattern>,
    tags: Vec<Pattern>,
    /// In seconds since 1970.
    until: Option<i64>,
    since: Option<i64>,
}

impl Selection {
    pub fn takes(&self, Filed { place, letters }: &Filed) -> bool {
        let fits = |patterns: &[Pattern], text| patterns.is_empty() || patterns.iter().any(|each| each.matches(text));
        // A stage is named `kind:plugin:instance`.
        let instance = letters.stage.splitn(3, ':').last().unwrap_or_default();
        (self.ids.is_empty() || self.ids.contains(&place.start))
            && (fits(&self.stages, letters.stage.as_str()) || fits(&self.stages, instance))
            && fits(&self.tags, &letters.batch.tag)
            && self.until.is_none_or(|until| letters.when.seconds() <= until)
            && self.since.is_none_or(|since| letters.when.seconds() >= since)
    }
}

impl Arguments {
    /// The first argument is the group of commands. `None` asks for help.
    pub fn parse(arguments: Vec<OsString>) -> Result<Option<Arguments>, Error> {
        if arguments.iter().any(|argument| argument == "-h" || argument == "--help") {
            return Ok(None);
        }
        let mut parser = Parser::from_args(arguments);
        let (action, selection) = (read_action(&mut parser)?, Selection::default());
        let mut this = Arguments {
            action,
            config: None,
            libraries: Vec::new(),
            workdir: None,
            state: None,
            selection,
            to: None,
            format: None,
        };
        let (has_filters, mut takes_all) = (action != Action::Inspect, false);
        while let Some(argument) = parser.next()? {
            let selection = &mut this.selection;
            match argument {
                Arg::Short('c') | Arg::Long("config") => this.config = Some(parser.value()?.into()),
                Arg::Short('e') | Arg::Long("plugin") => this.libraries.push(parser.value()?.into()),
                Arg::Short('w') | Arg::Long("workdir") => this.workdir = Some(parser.value()?.into()),
                Arg::Long("state") => this.state = Some(parser.value()?.into()),
                Arg::Long("format") if action != Action::Replay => {
                    this.format = Some(parser.value()?.parse_with(Format::parse)?)
                }
                Arg::Long("to") if action == Action::Replay => this.to = Some(parser.value()?.string()?),
                Arg::Long("stage") if has_filters => selection.stages.push(parser.value()?.parse()?),
                Arg::Long("tag") if has_filters => selection.tags.push(parser.value()?.parse()?),
                Arg::Long("older-than") if has_filters => selection.until = Some(read_age(&mut parser)?),
                Arg::Long("newer-than") if has_filters => selection.since = Some(read_age(&mut parser)?),
                Arg::Long("all") if has_filters => takes_all = true,
                Arg::Value(id) if has_filters => selection.ids.push(id.parse()?),
                _ => return Err(argument.unexpected()),
            }
        }
        if action == Action::Purge && !takes_all && this.selection == Selection::default() {
            return Err("purge deletes for good, so it needs a filter, an ID or --all".into());
        }
        Ok(Some(this))
    }
}

fn read_action(parser: &mut Parser) -> Result<Action, Error> {
    let group = parser.value()?.string()?;
    let name = parser.value().unwrap_or_default().string()?;
    let actions = || ACTIONS.iter().filter(|action| action.0 == group);
    actions().find(|action| action.1 == name).map(|action| action.2).ok_or_else(|| {
        let names: Vec<_> = actions().map(|action| action.1).collect();
        format!("`{group}` is followed by a command: {}{}", names.join(", "), suggestion(&name, &names)).into()
    })
}

/// The time so long ago.
fn read_age(parser: &mut Parser) -> Result<i64, Error> {
    Ok(Time::now().seconds() - parser.value()?.parse_with(parse_age)?.as_secs() as i64)
}

/// A bare 30 that was meant as days would purge nearly everything.
fn parse_age(text: &str) -> Result<Duration, String> {
    if text.trim().parse::<f64>().is_ok() {
        return Err("an age needs its unit, as in 90s, 30m, 12h or 7d".into());
    }
    Duration::parse(text)
}
