//! The outputs that stay on this machine.

mod counter;
mod exit;
mod null;
mod stdout;
mod write;

use skidway_plugin::OutputPlugin;

pub const OUTPUTS: &[OutputPlugin] = &[counter::PLUGIN, exit::PLUGIN, null::PLUGIN, stdout::PLUGIN];
