//! Fluentd's configs, from text to a pipeline.
//!
//! [`load`] goes through the steps: either syntax to a tree of sections (`syntax`), `<system>` (`system`), the
//! directives that each worker sees (`workers`), and then each plugin (`assemble`) and what it sends to (`targets`).

mod assemble;
mod load;
mod null;
mod own_log;
mod syntax;
mod system;
mod targets;
mod workers;

use skidway_fluentd_base::{Formatter, Kind, OutputPlugin, Parser, Registry};
use skidway_options::{Options, Table};
use skidway_plugin::{Description, Filter, Input};

pub use load::{Invocation, Loaded, load, load_prepared};
pub use syntax::is_fluentd_config;

pub const OUTPUTS: &[OutputPlugin] = &[null::PLUGIN];

/// The keys of `<system>`.
pub const SYSTEM_OPTIONS: &Table = system::SystemOptions::TABLE;
/// The keys of every input, filter and output.
pub const COMMON_OPTIONS: &Table = assemble::CommonOptions::TABLE;

/// Each kind of plugin with its native ones, by name.
pub fn descriptions(registry: &Registry) -> [(&'static str, Vec<Description>); 5] {
    fn of<T: Kind + ?Sized>(registry: &Registry, more: &[Description]) -> (&'static str, Vec<Description>) {
        let mut all: Vec<_> = T::native(registry).map(|plugin| plugin.description()).chain(more.to_vec()).collect();
        all.sort_by_key(|plugin| plugin.name);
        (T::NAME, all)
    }
    [
        of::<dyn Input>(registry, &[]),
        of::<dyn Filter>(registry, &[]),
        of::<skidway_fluentd_base::Destination>(registry, &targets::ROUTERS),
        of::<dyn Parser>(registry, &[]),
        of::<dyn Formatter>(registry, &[]),
    ]
}
