//! The `pgsql` output: a row of tag, time and JSON for each record.

mod connect;
mod keywords;
mod options;
mod output;
mod password_file;

use skidway_plugin::OutputPlugin;

pub const OUTPUTS: &[OutputPlugin] = &[options::PLUGIN];
