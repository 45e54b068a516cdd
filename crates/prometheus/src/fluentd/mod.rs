//! The plugins of fluent-plugin-prometheus.

pub mod instrument;
mod labels;
mod metric;
pub mod monitors;
mod registry;
pub mod server;
#[cfg(test)]
mod tests;

const MAX_VALUE_SIZE: usize = 2048;
