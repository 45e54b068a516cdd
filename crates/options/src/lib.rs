//! The config tree, its diagnostics, and option tables.
//!
//! Every config syntax parses to [`Section`]s that keep file and line. A plugin declares its options once with
//! [`options!`]; reading, validation, `--help` and the option reference all come from that [`Table`].

mod diagnostics;
mod field;
mod table;
mod tree;
mod values;

pub use diagnostics::{Diagnostics, Reported, drives_terminal, suggestion};
pub use field::{Located, Occurrence, OptionField, OptionValue};
pub use table::{OptionSpec, Options, Table, read_sound, unknown_keys};
pub use tree::{Entry, Node, NodeKind, Place, Section, Source};
pub use values::{Filled, List, Secret, Size, Words};
