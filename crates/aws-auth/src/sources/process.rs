//! `credential_process`.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use skidway_plugin::{Context, Result, ensure};

use crate::Credentials;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_OUTPUT: u64 = 1 << 20;

/// Runs no shell. Errors quote neither the arguments nor the output, which may hold secrets.
pub fn run(command_line: &str) -> Result<Credentials> {
    let words = shlex::split(command_line).context("`credential_process` has an open quote")?;
    let (program, arguments) = words.split_first().context("`credential_process` is empty")?;
    let output = output_of(Command::new(program).args(arguments));
    output.and_then(|text| Credentials::from_json(&text)).with_context(|| format!("the credential process {program}"))
}

fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (stdout, (sender, receiver)) = (child.stdout.take().context("it has no output")?, mpsc::channel());
    thread::spawn(move || {
        let mut text = Vec::new();
        _ = sender.send(stdout.take(MAX_OUTPUT).read_to_end(&mut text).map(|_| text));
    });
    let text = receiver.recv_timeout(TIME_LIMIT).inspect_err(|_| _ = child.kill());
    let status = child.wait()?;
    let text = text.ok().with_context(|| format!("it took more than {TIME_LIMIT:?}"))?;
    ensure!(status.success(), "it ended with {status}");
    Ok(text?)
}
