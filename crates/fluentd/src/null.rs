use skidway_fluentd_base::{BUFFER, Bool, Buffer, Destination, OutputPlugin};
use skidway_options::{Options, options};
use skidway_plugin::{Chunk, Filter, FilterContext, Output, SendError, anyhow};
use skidway_record::Batch;

pub(crate) const PLUGIN: OutputPlugin = OutputPlugin {
    name: "null",
    help: "Drops every record.",
    options: &[Null::TABLE, BUFFER],
    build: |build| {
        let (null, buffer) = (build.options::<Null>(), Buffer::read(build, "flush_mode immediate"));
        Ok(Destination::output(Box::new(null?), buffer?, None))
    },
};

options! {
    struct Null {
        /// Whether every attempt to send fails, to try out retries and `<secondary>`.
        "never_flush" => never_flush: Bool = "false",
    }
}

impl Output for Null {
    fn send(&mut self, _: &Chunk<'_>) -> Result<(), SendError> {
        if self.never_flush.0 { Err(anyhow!("`never_flush` is set").into()) } else { Ok(()) }
    }
}

/// Takes records without a queue. As a stage, it is counted and can be tapped.
pub(crate) struct Discard;

impl Filter for Discard {
    fn apply(&mut self, _: &mut Batch, _: &mut FilterContext) {}
}
