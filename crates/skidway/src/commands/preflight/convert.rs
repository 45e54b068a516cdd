//! `skidway convert`.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use lexopt::{Arg, Parser};
use skidway_config_files::is_named_yaml;
use skidway_options::Diagnostics;

use super::{counted, print};

pub const USAGE: &str = "\
Usage: skidway convert CONFIG [-o FILE]

Writes a classic Fluent Bit config as one YAML file, with its comments, and with its includes, parsers
and stream tasks in it.

Options:
  -o, --output FILE      Write this new file instead of standard output
  -c, --config FILE      Another way to name the config
";

pub fn run(mut parser: Parser) -> Result<bool> {
    let (mut config, mut output) = (None::<PathBuf>, None::<PathBuf>);
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Value(path) if config.is_none() => config = Some(path.into()),
            Arg::Short('c') | Arg::Long("config") if config.is_none() => config = Some(parser.value()?.into()),
            Arg::Short('o') | Arg::Long("output") => output = Some(parser.value()?.into()),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let config = config.ok_or(lexopt::Error::from("name the config to convert"))?;
    let (name, mut diagnostics) = (config.display(), Diagnostics::default());
    config.metadata().with_context(|| format!("can't read {name}"))?;
    let is_fluentd = skidway_fluentd::is_fluentd_config(&config) == Some(true);
    ensure!(!is_fluentd, "{name} is Fluentd's, and runs as it is; convert is for Fluent Bit's classic format");
    let converted = skidway_fluent_bit::convert(&config, output.as_deref(), &skidway::registry(), &mut diagnostics);
    crate::report(format_args!("{diagnostics}"));
    let Some((yaml, sources)) = converted else { bail!("{name} has {}", counted(diagnostics.error_count(), "error")) };
    let Some(output) = output else { return print(&yaml).map(|()| true) };
    ensure!(is_named_yaml(&output), "name the new file *.yaml or *.yml, or it would be read as a classic config");
    // Any of them may hold passwords. Access by group can't carry over, as the new file may have another group.
    let mode = if sources.iter().all(|source| is_public(source)) { 0o644 } else { 0o600 };
    let file = File::options().write(true).create_new(true).mode(mode).open(&output);
    let written = file.and_then(|mut file| file.write_all(yaml.as_bytes()));
    written.with_context(|| format!("can't write {}", output.display())).map(|()| true)
}

/// Whether every user can reach and read it.
fn is_public(file: &Path) -> bool {
    let allows = |path: &Path, bits: u32| path.metadata().is_ok_and(|it| it.mode() & bits == bits);
    file.canonicalize().is_ok_and(|file| allows(&file, 0o044) && file.ancestors().skip(1).all(|it| allows(it, 0o011)))
}
