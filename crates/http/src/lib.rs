//! HTTP for plugins: a blocking [`client`] and one for [`http2`], a [`server`], and the `http` input.

pub mod client;
pub mod headers;
pub mod http2;
mod input;
pub mod oauth2;
pub mod senders;
pub mod server;
pub mod service;

pub use bytes::Bytes;
pub use hyper::{HeaderMap, Method, StatusCode, header};
use skidway_plugin::InputPlugin;

pub const INPUTS: &[InputPlugin] = &[input::PLUGIN];
