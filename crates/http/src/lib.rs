//! HTTP for plugins: a blocking [`client`], a [`server`], and the `http` input.

pub mod client;
pub mod headers;
mod input;
pub mod oauth2;
pub mod server;
pub mod service;

pub use bytes::Bytes;
pub use hyper::{HeaderMap, Method, StatusCode, header};
use skidway_plugin::InputPlugin;

pub const INPUTS: &[InputPlugin] = &[input::PLUGIN];
