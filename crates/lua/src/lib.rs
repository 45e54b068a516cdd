//! The `lua` filter, on LuaJIT.
//!
//! A record goes to the script as plain tables (`push`) and comes back through `read`. Lua can't hold key order,
//! nulls, 64-bit integers, `1.0` or binary values, so `origin` remembers them and reading puts them back.

mod cjson;
mod filter;
mod options;
mod origin;
mod push;
mod read;
mod runtime;
mod script;
mod slips;
#[allow(unsafe_code)]
mod stack;
#[cfg(test)]
mod tests;
mod time;

use skidway_plugin::FilterPlugin;

pub use crate::slips::Slips;

pub const FILTERS: &[FilterPlugin] = &[options::PLUGIN];
