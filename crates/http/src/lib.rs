//! HTTP for plugins: a blocking [`client`], a [`server`], and the `http` input and output.

pub mod client;
pub mod headers;
mod input;
pub mod oauth2;
mod output;
pub mod server;

pub use bytes::Bytes;
pub use hyper::{HeaderMap, Method, StatusCode, header};
use skidway_plugin::{InputPlugin, OutputPlugin};

pub const INPUTS: &[InputPlugin] = &[input::PLUGIN];
pub const OUTPUTS: &[OutputPlugin] = &[output::PLUGIN];
