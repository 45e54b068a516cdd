//! Fluentd's `monitor_agent` and `rpc_endpoint`.

pub mod agent;
mod api;
mod plugins;
pub mod rpc;
