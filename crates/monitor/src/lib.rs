//! The monitoring server: the APIs of Fluent Bit and Fluentd, taps and the page.
//!
//! All that it shows comes from `skidway_watch`. Counts are for anyone; `access` says who may see more.

mod access;
mod call;
mod fluent_bit;
mod fluentd;
mod forecast;
mod inside;
mod metrics;
mod page;
mod server;
mod settings;

pub use access::{TOKEN_VARIABLE, Token};
pub use fluent_bit::FluentBitApi;
pub use fluentd::rpc::RpcEndpoint;
pub use server::Server;
pub use settings::{is_harmless, settings};

pub const FLUENTD_INPUTS: &[skidway_plugin::InputPlugin] = &[fluentd::agent::PLUGIN];
