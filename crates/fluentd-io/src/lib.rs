//! The inputs and outputs of Fluentd configs, other than `tail`.

mod input;
mod output;
mod printed;

use skidway_fluentd_base::OutputPlugin;
use skidway_plugin::InputPlugin;

pub const INPUTS: &[InputPlugin] = &[input::sample::DUMMY, input::exec::PLUGIN, input::sample::PLUGIN];
pub const OUTPUTS: &[OutputPlugin] = &[output::stdout::PLUGIN];
