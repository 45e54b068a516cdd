//! The inputs and outputs of Fluentd configs, other than `tail`.

mod input;
mod output;
mod printed;
mod time;
mod tls;

use skidway_fluentd_base::{OutputPlugin, nested_sections};
use skidway_options::Section;
use skidway_plugin::InputPlugin;

pub use self::input::listen;
pub use self::output::{Entry, Failures, Format};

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

/// Without one line end.
fn chomp(text: &[u8]) -> &[u8] {
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    text.strip_suffix(b"\r").unwrap_or(text)
}

/// The section with this key as it is written, else as `translate` makes it of flat parameters.
fn written_or(plugin: &Section, key: &str, translate: fn(&Section) -> Section) -> Section {
    nested_sections(plugin, key).next().unwrap_or_else(|| translate(plugin))
}
