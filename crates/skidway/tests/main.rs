//! The tests of the binary as a whole. They are modules of one program, so that it is linked only once.

mod architecture;
mod command_line;
mod commands;
mod config_errors;
mod examples;
mod fluentd;
mod preflight;
mod reference;
mod registry;
mod sql;
mod support;
