//! The Ruby source that a child process is sent when it starts.

/// The argument of `ruby -e`. It reads each file's name, size and text, up to an empty line.
pub(crate) const BOOT: &str = "require 'fcntl'; IO.new(STDIN.fcntl(Fcntl::F_DUPFD, 3), 'r+b').then { |io| \
    until (name = io.gets.chomp).empty? do \
    eval(io.read(io.gets.to_i).force_encoding('UTF-8'), TOPLEVEL_BINDING.dup, name) end; Skidway.serve(io) }";

pub(crate) type Files = &'static [(&'static str, &'static str)];

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("<skidway>/", $name, ".rb"), include_str!(concat!("../lib/", $name, ".rb")))),*]
    };
}

/// What every process needs, in the order of loading.
const CORE: Files = files![
    "skidway/libraries",
    "fluent/event_time",
    "skidway/packer",
    "skidway/unpacker",
    "skidway/channel",
    "skidway/credit",
    "skidway/failure",
    "skidway/server",
];

pub(crate) const EXPRESSIONS: Files = files!["skidway/expressions"];

pub(crate) const PLUGINS: Files = files![
    "skidway/stand_ins",
    "skidway/features",
    "fluent/errors",
    "fluent/config/element",
    "fluent/config/types",
    "fluent/config/section",
    "fluent/config/schema",
    "fluent/config/reader",
    "fluent/configurable",
    "fluent/log",
    "fluent/event",
    "fluent/match",
    "fluent/time",
    "fluent/engine",
    "fluent/plugin",
    "fluent/plugin/base",
    "fluent/plugin/chunk",
    "fluent/plugin/placeholders",
    "fluent/plugin/output",
    "fluent/plugin/parser",
    "fluent/plugin/stock_parsers",
    "fluent/plugin/server_parsers",
    "fluent/plugin/formatter",
    "fluent/plugin/storage",
    "fluent/plugin_helper",
    "fluent/plugin_helper/thread",
    "fluent/plugin_helper/timer",
    "fluent/plugin_helper/storage",
    "fluent/plugin_helper/record_accessor",
    "fluent/plugin_helper/inject",
    "fluent/plugin_helper/compat_parameters",
    "fluent/plugin_helper/server",
    "fluent/plugin_helper/socket",
    "fluent/plugin_helper/child_process",
    "fluent/compat",
    "fluent/mixin",
    "skidway/tls",
    "skidway/finder",
    "skidway/router",
    "skidway/guarded_stream",
    "skidway/roles/role",
    "skidway/roles/commits",
    "skidway/roles/blame",
    "skidway/roles/output_role",
    "skidway/loader",
];

/// What [`BOOT`] reads.
pub(crate) fn boot_text(files: Files) -> String {
    let each = CORE.iter().chain(files).map(|(name, text)| format!("{name}\n{}\n{text}", text.len()));
    each.chain(["\n".to_owned()]).collect()
}
