//! Completions for bash, zsh and fish.

use skidway_fluent_bit::{Kind, Registry};

use crate::help::{Flag, Help, literals};

/// What may follow `skidway`, or `skidway` and a subcommand.
pub struct Command<'a> {
    /// Empty without a subcommand.
    name: &'a str,
    /// What its first word may be. If there are none, it takes files.
    words: Vec<&'a str>,
    flags: Vec<(&'a Flag<'a>, Value<'a>, &'a str)>,
}

enum Value<'a> {
    None,
    File,
    Folder,
    /// With no words, any text.
    Words(Vec<&'a str>),
}

/// The subcommands, and last the command line that has none.
pub fn commands<'a>(main: &'a Help<'a>, subcommands: &'a [Help<'a>], registry: &Registry) -> Vec<Command<'a>> {
    let command = |name: &'a str, words: Vec<&'a str>, help: &'a Help<'a>| {
        let flags = help.flags().into_iter().map(|(flag, meaning)| (flag, value_of(flag, registry), meaning)).collect();
        Command { name, words, flags }
    };
    let mut all = Vec::new();
    for help in subcommands {
        all.extend(help.commands().into_iter().map(|(name, words)| command(name, words, help)));
    }
    all.push(command("", all.iter().map(|command| command.name).collect(), main));
    all
}

fn value_of<'a>(flag: &Flag<'a>, registry: &Registry) -> Value<'a> {
    let is_named = |kind: &Kind| flag.names.iter().any(|name| name.trim_start_matches('-') == kind.name());
    match (flag.value, Kind::ALL.into_iter().find(is_named)) {
        (None, _) => Value::None,
        (Some("FILE"), _) => Value::File,
        (Some("FOLDER"), _) => Value::Folder,
        (Some("NAME"), Some(kind)) => Value::Words(registry.descriptions(kind).iter().map(|it| it.name).collect()),
        (Some(value), _) => Value::Words(literals(value)),
    }
}

impl Command<'_> {
    /// Its branch of a `case` in bash or zsh.
    fn pattern(&self) -> &str {
        if self.name.is_empty() { "*" } else { self.name }
    }
}

pub fn bash(commands: &[Command<'_>]) -> String {
    let mut cases = String::new();
    for command in commands {
        cases += &format!("    {})\n        case $3 in\n", command.pattern());
        for (flag, value, _) in &command.flags {
            let action = match value {
                Value::None => continue,
                Value::File => "what=(-f)".into(),
                Value::Folder => "what=(-d)".into(),
                Value::Words(words) => format!("what=(-W '{}')", words.join(" ")),
            };
            cases += &format!("        {}) {action} ;;\n", flag.names.join(" | "));
        }
        let flags: Vec<_> = command.flags.iter().flat_map(|(flag, ..)| &flag.names).copied().collect();
        let (flags, words, place) =
            (flags.join(" "), command.words.join(" "), if command.name.is_empty() { 1 } else { 2 });
        cases += &format!("        esac\n        flags='{flags}' words='{words}' place={place}\n        ;;\n");
    }
    include_str!("frame.bash").replace("@CASES@\n", &cases)
}

pub fn zsh(commands: &[Command<'_>]) -> String {
    let mut script = String::from("#compdef skidway\n\ncase ${${(@)words[2,CURRENT-1]}[1]} in\n");
    for command in commands {
        let mut specs = Vec::new();
        for (flag, value, meaning) in &command.flags {
            let meaning = meaning.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('\'', r"'\''");
            let action = match value {
                Value::None => String::new(),
                Value::File => ":file:_files".into(),
                Value::Folder => ":folder:_files -/".into(),
                Value::Words(words) => format!(":value:({})", words.join(" ")),
            };
            specs.extend(flag.names.iter().map(|name| format!("'*{name}[{meaning}]{action}'")));
        }
        specs.push(match command.words.is_empty() {
            true => "'*:file:_files'".into(),
            false => format!("'1:command:({})'", command.words.join(" ")),
        });
        let shift = if command.name.is_empty() { "" } else { "    shift words\n    ((CURRENT--))\n" };
        script += &format!(
            "{})\n{shift}    _arguments \\\n        {}\n    ;;\n",
            command.pattern(),
            specs.join(" \\\n        ")
        );
    }
    script + "esac\n"
}

pub fn fish(commands: &[Command<'_>]) -> String {
    let names: Vec<_> = commands.iter().map(|command| command.name).filter(|name| !name.is_empty()).collect();
    let mut script = String::from("function __skidway_is\n    contains -- (commandline -opc; echo -)[2] $argv\nend\n");
    for command in commands {
        let (start, place) = match command.name {
            "" => (format!("complete -c skidway -n 'not __skidway_is {}'", names.join(" ")), 1),
            name => (format!("complete -c skidway -n '__skidway_is {name}'"), 2),
        };
        if !command.words.is_empty() {
            let words = command.words.join(" ");
            script += &format!("{start} -f\n{start} -n 'test (count (commandline -opc)) = {place}' -a '{words}'\n");
        }
        for (flag, value, meaning) in &command.flags {
            let name = |name: &&str| {
                name.strip_prefix("--").map_or_else(|| format!(" -s {}", &name[1..]), |long| format!(" -l {long}"))
            };
            let action = match value {
                Value::None => String::new(),
                Value::File => " -rF".into(),
                Value::Folder => " -xa '(__fish_complete_directories)'".into(),
                Value::Words(words) => format!(" -xa '{}'", words.join(" ")),
            };
            let meaning = meaning.replace('\\', r"\\").replace('\'', r"\'");
            script += &format!("{start}{}{action} -d '{meaning}'\n", flag.names.iter().map(name).collect::<String>());
        }
    }
    script
}
