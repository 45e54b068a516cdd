//! The OpenTelemetry input and output: OTLP over HTTP and gRPC.

mod grpc;
mod input;
mod output;
mod relay;
#[cfg(test)]
mod tests;

use skidway_plugin::{InputPlugin, OutputPlugin};

pub const INPUTS: &[InputPlugin] = &[input::PLUGIN];
pub const OUTPUTS: &[OutputPlugin] = &[output::PLUGIN];

const PROTOBUF: &str = "application/x-protobuf";
