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
    "fluent/event_time",
    "skidway/packer",
    "skidway/unpacker",
    "skidway/channel",
    "skidway/failure",
    "skidway/server",
];

pub(crate) const EXPRESSIONS: Files = files!["skidway/expressions"];

/// What [`BOOT`] reads.
pub(crate) fn boot_text(files: Files) -> String {
    let each = CORE.iter().chain(files).map(|(name, text)| format!("{name}\n{}\n{text}", text.len()));
    each.chain(["\n".to_owned()]).collect()
}
