//! The `stdout` output.

use skidway_formats::json::{Encoder, JsonOptions, Layout};
use skidway_formats::{Lenient, display, otlp};
use skidway_options::{Options, Reported, choice, options};
use skidway_otlp::{Message, request_schema, text};
use skidway_plugin::{Build, Chunk, Output, OutputPlugin, RecordFailure, SendError};
use skidway_record::Signal;

use crate::write;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "stdout",
    help: "Writes records to standard output. The run ends quietly when the reader leaves, as in `skidway | head`.",
    options: &[StdoutOptions::TABLE, JsonOptions::TABLE],
    build,
};

choice! {
    #[derive(Default)]
    enum FormatName {
        #[default]
        Display = "msgpack",
        Json = "json",
        JsonLines = "json_lines",
        JsonStream = "json_stream",
        Otlp = "otlp_json",
        OtlpPretty = "otlp_json_pretty",
    }
}

options! {
    struct StdoutOptions {
        /// `msgpack` is a form for people to read, with tag and time. `json_lines` writes an object on each line,
        /// `json` an array for each flush, and `json_stream` the objects of a flush with nothing between them.
        /// `otlp_json` writes an OpenTelemetry request for each flush, in which a record's body is its field `log`,
        /// else `message`, else all its fields; `otlp_json_pretty` indents it. Metrics and traces are a line for
        /// each point or span under `msgpack`, and else OpenTelemetry requests in JSON.
        "format" => format: Lenient<FormatName> = "msgpack",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (options, json) = (build.options::<StdoutOptions>(), build.options::<JsonOptions>());
    let (options, json) = (options?, json?);
    let json = |layout| Format::Json(json.encoder(layout, build.environment.escape_unicode));
    let format = match options.format.0 {
        FormatName::Display => Format::Display,
        FormatName::Json => json(Layout::Array),
        FormatName::JsonLines => json(Layout::Lines),
        FormatName::JsonStream => json(Layout::Stream),
        FormatName::Otlp => Format::Otlp,
        FormatName::OtlpPretty => Format::OtlpPretty,
    };
    Ok(Box::new(Stdout { format, buffer: Vec::new() }))
}

enum Format {
    Display,
    Json(Encoder),
    Otlp,
    OtlpPretty,
}

struct Stdout {
    format: Format,
    buffer: Vec<u8>,
}

impl Output for Stdout {
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        if let (Format::Json(encoder), Signal::Logs) = (&self.format, chunk.signal())
            && let Some(parts) = encoder.lines(chunk)
        {
            return write_parts(parts, chunk.record_count());
        }
        let out = &mut self.buffer;
        match (&mut self.format, chunk.signal()) {
            (Format::Display, Signal::Logs) => display::chunk(out, chunk),
            (Format::Display, Signal::Metrics) => chunk.otlp().for_each(|request| text::metrics(out, Message(request))),
            (Format::Display, Signal::Traces) => chunk.otlp().for_each(|request| text::traces(out, Message(request))),
            (Format::Json(encoder), Signal::Logs) => encoder.chunk(out, chunk),
            (Format::Json(_) | Format::Otlp, _) => as_request(out, chunk),
            (Format::OtlpPretty, _) => {
                let mut compact = Vec::new();
                as_request(&mut compact, chunk);
                otlp::indent(out, &compact);
            }
        }
        if out.last().is_some_and(|&last| last != b'\n') {
            out.push(b'\n');
        }
        let result = write::to_stdout(out);
        write::reset(out);
        result
    }

    fn takes(&self, _signal: Signal) -> bool {
        true
    }
}

/// Each is written while it is still in the cache, and the next are being encoded.
fn write_parts(parts: impl Iterator<Item = (Vec<u8>, usize)>, record_count: usize) -> Result<(), SendError> {
    let mut written = 0;
    for (lines, count) in parts {
        match write::to_stdout(&lines) {
            Err(SendError::Retry(error)) if written > 0 => {
                let failure = |index| RecordFailure { index, retry: true, reason: format!("{error:#}") };
                return Err(SendError::Partial((written..record_count).map(failure).collect()));
            }
            result => result?,
        }
        written += count;
    }
    Ok(())
}

fn as_request(out: &mut Vec<u8>, chunk: &Chunk<'_>) {
    if chunk.signal() == Signal::Logs {
        return otlp::chunk(out, chunk);
    }
    let request = chunk.otlp().collect::<Vec<_>>().concat();
    skidway_otlp::json::from_protobuf(out, request_schema(chunk.signal()), Message(&request));
}
