//! The commands for the time before deploying: `check`, `test` and `convert`.

mod check;
mod config;
mod convert;
mod test;
mod watchdog;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use lexopt::Parser;

use crate::counted;

/// `None` if the arguments name none of them.
pub fn run(arguments: &[OsString]) -> Option<Result<ExitCode, String>> {
    let (name, rest) = arguments.split_first()?;
    let (usage, command): (_, fn(Parser) -> Result<bool>) = match name.to_str()? {
        "check" => (check::USAGE, check::run),
        "test" => (test::USAGE, test::run),
        "convert" => (convert::USAGE, convert::run),
        _ => return None,
    };
    if rest.iter().any(|word| word == "-h" || word == "--help") {
        return Some(crate::print(usage));
    }
    Some(match command(Parser::from_args(rest)) {
        Ok(is_good) => Ok(if is_good { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
        Err(error) if error.is::<lexopt::Error>() => Err(format!("{error}\nTry `skidway {} --help`.", name.display())),
        Err(error) => Err(format!("{error:#}")),
    })
}

/// With `| head`, the command goes on, so that its status is still the verdict.
fn print(text: &str) -> Result<()> {
    crate::print(text).map(drop).map_err(|why| anyhow!(why))
}
