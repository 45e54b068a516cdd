//! The forward protocol: [`input`] and [`output`], each a typed spec with Fluent Bit's options at its edge.

pub mod frame;
pub mod handshake;
pub mod input;
pub mod output;
#[cfg(test)]
mod tests;

use skidway_plugin::{InputPlugin, OutputPlugin};

pub const INPUTS: &[InputPlugin] = &[input::PLUGIN];
pub const OUTPUTS: &[OutputPlugin] = &[output::PLUGIN];

pub const DEFAULT_PORT: u16 = 24224;
