//! The `counter` output.

use skidway_plugin::{Chunk, Output, OutputPlugin, SendError};
use skidway_record::Time;

use crate::write;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "counter",
    help: "Writes the number of records in each flush to standard output, as a line of JSON.",
    options: &[],
    build: |_| Ok(Box::new(Counter)),
};

struct Counter;

impl Output for Counter {
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let (now, records) = (Time::now().as_f64(), chunk.record_count());
        // Fluent Bit counts the start and the end of a group as events.
        let events = records + if chunk.group().is_some() { 2 } else { 0 };
        let line =
            format!(r#"{{"ts":{now:.6},"serialized_events":{events},"log_records":{records},"total":{events}}}"#);
        write::to_stdout((line + "\n").as_bytes())
    }
}
