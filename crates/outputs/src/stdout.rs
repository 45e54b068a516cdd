//! The `stdout` output.

use skidway_formats::json::{Encoder, JsonOptions, Layout};
use skidway_formats::{Lenient, display, otlp};
use skidway_options::{Options, Reported, choice, options};
use skidway_plugin::{Build, Chunk, Output, OutputPlugin, SendError};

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
        /// else `message`, else all its fields; `otlp_json_pretty` indents it.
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
        let out = &mut self.buffer;
        match &mut self.format {
            Format::Display => display::chunk(out, chunk),
            Format::Json(encoder) => encoder.chunk(out, chunk),
            Format::Otlp => otlp::chunk(out, chunk),
            Format::OtlpPretty => {
                let mut compact = Vec::new();
                otlp::chunk(&mut compact, chunk);
                otlp::indent(out, &compact);
            }
        }
        if !out.ends_with(b"\n") {
            out.push(b'\n');
        }
        let result = write::to_stdout(out);
        write::reset(out);
        result
    }
}
