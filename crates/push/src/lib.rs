//! What the outputs share that post batches of JSON to a log service.
//!
//! A [`Service`] encodes each record once, as [`Items`], and reads the service's refusals. [`Push`] packs the items
//! into requests within the service's limits, and finds out what became of each.

mod draft;
mod endpoint;
pub mod fluent_bit;
pub mod fluentd;
mod output;
mod service;

pub use draft::{Draft, Omission};
pub use endpoint::Endpoint;
pub use output::Push;
pub use service::{Fate, Item, Items, Limits, Service, halves};
