//! The outputs that stay on this machine.

mod counter;
mod exit;
mod file;
mod null;
mod stdout;
pub mod write;

use skidway_plugin::OutputPlugin;

pub const OUTPUTS: &[OutputPlugin] = &[counter::PLUGIN, exit::PLUGIN, file::PLUGIN, null::PLUGIN, stdout::PLUGIN];
