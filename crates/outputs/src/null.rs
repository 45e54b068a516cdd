//! The `null` output.

use skidway_options::{Options, options};
use skidway_plugin::{Chunk, Output, OutputPlugin, SendError};
use skidway_record::Signal;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "null",
    help: "Discards records, metrics and traces.",
    options: &[NullOptions::TABLE],
    build: |build| build.options().map(|NullOptions {}| Box::new(Null) as _),
};

options! {
    struct NullOptions {}
    no_effect: ["format", "json_date_key", "json_date_format"],
}

struct Null;

impl Output for Null {
    fn send(&mut self, _chunk: &Chunk<'_>) -> Result<(), SendError> {
        Ok(())
    }

    fn takes(&self, _signal: Signal) -> bool {
        true
    }
}
