//! Fluent Bit's configs, from text to a pipeline.
//!
//! [`load`] goes through the steps: either syntax to a [`Document`] (`syntax`), its `${VARIABLES}` (`variables`), the
//! service section (`service`), parsers (`definitions`), libraries (`external`), and then each plugin of the
//! [`Registry`] that the config names, with its processors and routes (`assemble`).

mod address;
mod assemble;
mod chunks;
mod common;
mod convert;
mod definitions;
mod document;
mod external;
mod load;
mod matching;
mod plugins;
mod routes;
mod service;
mod streams;
mod syntax;
mod upstreams;
mod variables;

use skidway_options::{Options, Table};

pub use common::common_tables;
pub use convert::convert;
pub use definitions::read_parsers;
pub use document::Document;
pub use load::{Invocation, Loaded, load, load_prepared};
pub use matching::takes_tag;
pub use plugins::{Kind, Registry};
pub use syntax::Unsupported;

/// The keys of the service section.
pub const SERVICE_OPTIONS: &Table = service::ServiceOptions::TABLE;
/// The keys of one of an input's routes.
pub const ROUTE_OPTIONS: &Table = routes::RouteOptions::TABLE;
