//! What the plugins of a Fluentd config share.
//!
//! Inputs and filters are ordinary [`Plugin`](skidway_plugin::Plugin)s; outputs are [`OutputPlugin`]s, and there are
//! [`ParserPlugin`]s and [`FormatterPlugin`]s. A crate exports `INPUTS`, `FILTERS`, `OUTPUTS`, `PARSERS` and
//! `FORMATTERS`, whichever it has.
//!
//! A nested section `<name arg>` is an entry with the key `<name>` whose value is a map, with its argument under
//! `@arg`. Every other value is text; arrays and hashes are JSON. A table reads a section of its own with [`Nested`].
//! For a shared section, a plugin lists its table and calls its reader, which also takes the flat parameters of
//! Fluentd 0.12. `defaults` are `key value` lines that stand where the user wrote nothing.
//!
//! | Section | Table | Reader |
//! | --- | --- | --- |
//! | `<parse>` | [`PARSE`] | [`parser`] |
//! | `<format>` | [`FORMAT`] | [`formatter`] |
//! | `<buffer>` | [`BUFFER`] | [`Buffer::read`] |
//! | `<inject>` | [`INJECT`] | [`Inject::read`] |
//! | `<extract>` | [`EXTRACT`] | [`Extract::read`] |
//!
//! `@type`, `@id`, `@label`, `@log_level` and `<secondary>` are read for every plugin, and need no row in its table.

mod buffer;
mod chunk_keys;
mod codec;
mod context;
mod extract;
pub mod flat;
mod format;
mod inject;
mod last_words;
pub mod leftovers;
pub mod pattern;
mod placeholders;
mod plugins;
mod record_key;
mod section;
pub mod testing;
mod text;
mod time;
mod values;

pub use buffer::{BUFFER, Buffer};
pub use chunk_keys::{ChunkKey, ChunkKeys, Part, Timekey};
pub use codec::{
    FORMAT, Formatter, FormatterPlugin, Framing, PARSE, ParseError, Parsed, Parser, ParserPlugin, Take, formatter,
    formatter_from, parser, parser_from,
};
pub use context::{Context, RubyPaths, System, context, find_label, hostname};
pub use extract::{EXTRACT, Extract};
pub use format::{Ending, Format};
pub use inject::{INJECT, Inject};
pub use last_words::LastWords;
pub use placeholders::{Placeholders, new_chunk_id};
pub use plugins::{Destination, Fallback, Kind, OutputPlugin, Registry, Unbuilt, build_plugin};
pub use record_key::{RecordKey, set_field, set_key};
pub use section::{
    ARGUMENT, Nested, Raw, nested_sections, section_or, set_entry, text_of, warn_of_unknown_keys, with_defaults,
};
pub use text::{chomp, inspect_string, write_to_s};
pub use time::{Strftime, TIME_OPTIONS, TimeSettings, TimeType, TimeWriter, Zone};
pub use values::{Array, Bool, Hash, Regexp, Seconds, Size};
