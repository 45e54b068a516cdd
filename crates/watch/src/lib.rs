//! The running pipeline as others may see it: stages, counters, backlogs, health and taps.
//!
//! The engine keeps a [`Stage`] for each plugin, and publishes them as a [`View`] once they run. Readers take
//! [`View::current`], or `skidway_plugin::metrics::snapshot`, which holds every number of the view. No reader takes
//! the router's lock, so all of this answers while a filter is stuck.

mod backlog;
mod counts;
mod departed;
pub mod exposition;
mod gauges;
pub mod health;
mod latency;
mod rate;
mod settings;
mod size;
mod stage;
pub mod tap;
mod view;

pub use backlog::{Backlog, Failure, FluentdBuffer, Held, Queue};
pub use counts::{Cause, Count, Flow};
pub use gauges::{BUILD_INFO, START_TIME, Storage, UPTIME, VERSION, uptime};
pub use latency::Latency;
pub use settings::{Setting, Settings};
pub use size::size_of_records;
pub use stage::{Owner, Role, Stage};
pub use view::{Letterbox, Matcher, View};
