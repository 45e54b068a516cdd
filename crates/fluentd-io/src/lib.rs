//! The inputs and outputs of Fluentd configs, other than `tail`.

mod input;
mod output;
mod printed;
mod time;
mod tls;

use skidway_fluentd_base::OutputPlugin;
use skidway_plugin::InputPlugin;

pub use self::input::listen;

pub const INPUTS: &[InputPlugin] = &[
    input::sample::DUMMY,
    input::exec::PLUGIN,
    input::forward::PLUGIN,
    input::http::PLUGIN,
    input::sample::PLUGIN,
    input::syslog::PLUGIN,
    input::socket::TCP,
    input::socket::UDP,
    input::forward::UNIX,
];

pub const OUTPUTS: &[OutputPlugin] = &[
    output::exec::PLUGIN,
    output::exec_filter::PLUGIN,
    output::file::PLUGIN,
    output::forward::PLUGIN,
    output::http::PLUGIN,
    output::file::SECONDARY,
    output::stdout::PLUGIN,
];
