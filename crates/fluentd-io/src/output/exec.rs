//! The `exec` output.

use std::io::Write;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use skidway_fluentd_base::{
    BUFFER, Buffer, ChunkKeys, Destination, FORMAT, Format, INJECT, Inject, OutputPlugin, Seconds, section_or,
};
use skidway_inputs::command::{Guard, shell};
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Chunk, Context, Entry, Failures, Output, Result, SendError, ensure};

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "exec",
    help: "Runs a command for each chunk, with the path of a file that holds it, by default as TSV. The chunk is \
           tried again unless the command succeeds.",
    options: &[ExecOptions::TABLE, FORMAT, INJECT, BUFFER],
    build,
};

options! {
    #[derive(Clone)]
    struct ExecOptions {
        /// The command, which `/bin/sh` runs with the path as its last word.
        "command" => command: String,
        /// How long it may take before it is killed.
        "command_timeout" => timeout: Seconds = "270",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let names_utc = section_or(build.section, "<inject>", skidway_fluentd_base::flat::inject).get("utc").is_some();
    let inject = Inject::read(build, if names_utc { "time_type string" } else { "time_type string\nlocaltime false" });
    let (options, format, buffer) = (build.options(), Format::read(build, "@type tsv"), Buffer::read(build, ""));
    let (format, mut buffer) = (format?.ending_lines(), buffer?);
    format.take_over(build, &mut buffer);
    Ok(Destination::output(Box::new(Exec { options: options?, keys: buffer.keys.clone(), format }), buffer, inject?))
}

struct Exec {
    options: ExecOptions,
    keys: ChunkKeys,
    format: Format,
}

impl Output for Exec {
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let mut failures = Failures::default();
        for part in self.keys.split(chunk) {
            if let Err(error) = self.execute(&part.records, &mut failures) {
                failures.add(&part.records, true, &format!("{error:#}"));
            }
        }
        failures.into_result_for(chunk)
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(Exec { options: self.options.clone(), keys: self.keys.clone(), format: self.format.duplicate() }))
    }
}

impl Exec {
    fn execute(&mut self, entries: &[Entry<'_>], failures: &mut Failures) -> Result<()> {
        let mut text = Vec::new();
        self.format.write(&mut text, entries, failures);
        if text.is_empty() {
            return Ok(());
        }
        let mut file = tempfile::NamedTempFile::with_prefix("skidway-exec-").context("can't make the chunk's file")?;
        file.write_all(&text).context("can't write the chunk's file")?;
        let mut shell = shell(&format!("{} \"$1\"", self.options.command.trim_end()));
        shell.arg("sh").arg(file.path()).stdin(Stdio::null()).stdout(Stdio::null());
        let mut child = shell.spawn().context("can't start /bin/sh")?;
        let _guard = Guard::of(&child);
        let status = wait(&mut child, self.options.timeout.0)?;
        ensure!(status.success(), "the command ended with {status}");
        Ok(())
    }
}

/// Waits for a [`shell`], and kills all that it has started once the time is up.
pub(super) fn wait(child: &mut Child, limit: Duration) -> std::io::Result<ExitStatus> {
    let (group, (ended, end)) = (Pid::from_child(child), channel::<()>());
    thread::Builder::new().name("command limit".into()).spawn(move || {
        if end.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    })?;
    let status = child.wait();
    drop(ended);
    status
}
