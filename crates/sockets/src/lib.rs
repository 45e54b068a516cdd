//! Records over plain sockets: the `tcp`, `udp` and `syslog` inputs and outputs, and the `gelf` output.

pub mod input;
mod output;

use skidway_plugin::{InputPlugin, OutputPlugin};

pub const INPUTS: &[InputPlugin] = &[input::plain::TCP, input::plain::UDP, input::syslog::PLUGIN];
pub const OUTPUTS: &[OutputPlugin] =
    &[output::plain::TCP, output::plain::UDP, output::syslog::PLUGIN, output::gelf::PLUGIN];
