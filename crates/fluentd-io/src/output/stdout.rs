//! The `stdout` output.

use skidway_fluentd_base::{BUFFER, Buffer, Destination, FORMAT, Format, INJECT, Inject, OutputPlugin};
use skidway_options::Reported;
use skidway_outputs::write;
use skidway_plugin::{Build, Chunk, Failures, Output, SendError};

use super::entries;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "stdout",
    help: "Writes each record on a line of standard output, by default with its time and tag.",
    options: &[FORMAT, INJECT, BUFFER],
    build,
};

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (formatter, inject) = (Format::read(build, "@type stdout"), Inject::read(build, ""));
    let mut buffer = if build.section.get("<buffer>").is_some() { Buffer::read(build, "")? } else { Buffer::default() };
    buffer.batching.mixes_tags = true;
    let format = formatter?.ending_lines();
    format.take_over(build, &mut buffer);
    Ok(Destination::output(Box::new(Stdout { format, text: Vec::new() }), buffer, inject?))
}

struct Stdout {
    format: Format,
    text: Vec<u8>,
}

impl Output for Stdout {
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let mut failures = Failures::default();
        self.format.write(&mut self.text, &entries(chunk), &mut failures);
        let written = write::to_stdout(&self.text);
        write::reset(&mut self.text);
        written.and(failures.into_result())
    }
}
