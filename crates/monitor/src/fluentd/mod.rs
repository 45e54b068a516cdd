//! Fluentd's `monitor_agent` and `rpc_endpoint`.

pub mod agent;
mod plugins;
pub mod rpc;
