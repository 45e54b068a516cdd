//! `skidway generate`: the man page, the shell completions and the JSON Schema.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use skidway::registry;
use skidway_manual::{Help, completions, man_page, schema};

use crate::{fluentd, help, print};

const USAGE: &str = "\
Usage: skidway generate man|bash|zsh|fish|schema

Prints a file that a package would install, as it is for this binary.

Files:
  man                    The man page
  bash, zsh, fish        The completions for that shell
  schema                 The JSON Schema of Fluent Bit's YAML format, for editors and validators
";

pub fn run(arguments: &[OsString]) -> Result<ExitCode, String> {
    let words: Vec<_> = arguments.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    match words[..] {
        ["schema"] => print(&format!("{:#}\n", schema(&registry()))),
        [file @ ("man" | "bash" | "zsh" | "fish")] => print(&from_help(file)?),
        [.., "-h" | "--help"] => print(USAGE),
        _ => Err("`generate` is followed by one of man, bash, zsh, fish, schema".into()),
    }
}

fn from_help(file: &str) -> Result<String, String> {
    let registry = registry();
    let (main, fluentd) = (help::general(&registry), fluentd::general_help());
    let main = Help::parse(&main);
    let mut texts = main.commands().iter().map(|(name, _)| help_of(name)).collect::<Result<Vec<_>, _>>()?;
    // Some commands share their help.
    texts.dedup();
    let helps: Vec<_> = texts.iter().map(|text| Help::parse(text)).collect();
    let commands = completions::commands(&main, &helps, &registry);
    Ok(match file {
        "bash" => completions::bash(&commands),
        "zsh" => completions::zsh(&commands),
        "fish" => completions::fish(&commands),
        _ => man_page(help::VERSION, &main, &Help::parse(&fluentd), &helps),
    })
}

/// Asking the command itself leaves no second list of commands to keep up.
fn help_of(name: &str) -> Result<String, String> {
    let asked =
        std::env::current_exe().and_then(|own| Command::new(own).arg0("skidway").args([name, "--help"]).output());
    match asked {
        Ok(answer) if answer.status.success() => Ok(String::from_utf8_lossy(&answer.stdout).into()),
        Ok(answer) => Err(format!("`skidway {name} --help` ended with {}", answer.status)),
        Err(error) => Err(format!("can't run `skidway {name} --help`: {error}")),
    }
}
