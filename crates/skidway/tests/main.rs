//! The tests of the binary as a whole. They are modules of one program, so that it is linked only once.

mod command_line;
mod config_errors;
mod examples;
mod reference;
mod registry;
mod support;
