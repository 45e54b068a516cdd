//! What inputs, filters and outputs implement and may use.
//!
//! A plugin is a [`Plugin`] entry in a list: option tables and a function that builds an [`Input`], a [`Filter`] or
//! an [`Output`] from them. Queueing, batching, retry and timers belong to the engine, which no plugin depends on.

mod ack;
mod build;
pub mod crew;
mod emitter;
mod failures;
mod filter;
mod identity;
mod input;
mod leftovers;
mod log;
pub mod metrics;
mod output;
mod reload;
mod splitting;
mod state;
mod stop;
pub mod testing;

pub use ack::{Ack, Outcome};
pub use build::{
    Build, Changing, Description, Environment, FilterPlugin, InputPlugin, Instance, News, OutputPlugin, Plugin,
};
pub use emitter::{ERROR_LABEL, Emitter, ROOT_LABEL};
pub use failures::{Entry, Failures};
pub use filter::{Filter, FilterContext, Predicate, Release};
pub use identity::Identities;
pub use input::{Finish, Input, InputContext, Intake};
pub use leftovers::{ChunkFiles, Leftovers};
pub use log::{Level, Log, Problem};
pub use output::{Batching, Chunk, Output, RecordFailure, SendError};
pub use reload::{Reload, ReloadStatus};
pub use splitting::{Refusals, RequestSize};
pub use state::StateFolder;
pub use stop::Stop;

/// For failures that are only reported. `{:#}` shows one with its causes.
pub use anyhow::{Context, Error, Result, anyhow, bail, ensure};
