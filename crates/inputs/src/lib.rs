//! The small inputs: streams of lines or JSON, made-up records, and the gauges of this machine.

pub mod command;
mod cpu;
mod disk;
mod dummy;
mod exec;
mod head;
mod interval;
mod mem;
mod netif;
mod procfs;
mod random;
pub mod stdin;
pub mod stream;

use skidway_plugin::InputPlugin;

pub use crate::interval::Schedule;

pub const INPUTS: &[InputPlugin] = &[
    cpu::PLUGIN,
    disk::PLUGIN,
    dummy::PLUGIN,
    exec::PLUGIN,
    head::PLUGIN,
    mem::PLUGIN,
    netif::PLUGIN,
    random::PLUGIN,
    stdin::PLUGIN,
];
