//! The `tail` input: follows log files through rotation, truncation and restarts.
//!
//! Three threads share the work. The [`scout`] finds out which files the patterns match. The [`follower`] reads
//! them in turn and emits their lines, and is the only one that waits for the outputs. The [`ledger`] saves how far
//! each file is delivered. `docs/tail.md` describes the behaviour and the stored format.

#[allow(unsafe_code)]
mod append;
mod decoder;
mod descriptor;
mod encoding;
mod events;
mod file_watch;
mod files;
mod folder_watch;
mod followed;
mod follower;
mod gzip;
mod identity;
mod input;
mod ledger;
mod lines;
mod metrics;
mod options;
mod pace;
mod pattern;
mod positions;
mod reader;
mod rehearsal;
mod rotation;
mod scout;
mod spec;
mod store;
mod tag;
#[allow(unsafe_code)]
mod wildcard;
mod window;

use skidway_multiline::LineOptions;
use skidway_options::Options;
use skidway_plugin::InputPlugin;

pub use crate::decoder::{Decoder, Decoders};
pub use crate::encoding::legacy as legacy_encoding;
pub use crate::input::Tail;
pub use crate::lines::{DEFAULT_LINE_LIMIT, HIGHEST_LINE_LIMIT, LineRules, LongLines};
use crate::options::TailOptions;
pub use crate::pattern::{Exclusion, Pattern, Selection};
pub use crate::positions::PositionSpec;
pub use crate::spec::{Intervals, Offsets, Renewal, SHORTEST_INTERVAL, Spec};
pub use crate::store::Settings;
pub use crate::tag::TagRule;

pub const INPUTS: &[InputPlugin] = &[InputPlugin {
    name: "tail",
    help: "Reads the lines of log files, and follows them through rotation and restarts.",
    options: &[TailOptions::TABLE, LineOptions::TABLE],
    build: |build| {
        let spec = options::spec(build)?;
        Ok(Box::new(Tail::new(spec, build.environment.state.clone(), build.instance.log.clone())))
    },
}];

#[cfg(test)]
mod tests;
