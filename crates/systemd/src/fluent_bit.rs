use std::path::PathBuf;

use skidway_options::{Options, Reported, choice, options};
use skidway_plugin::{Build, Input, InputPlugin};

use crate::cursors::{Cursors, Place};
use crate::entry::Shape;
use crate::input::{Spec, Systemd};
use crate::matches::{Match, Matches};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "systemd",
    help: "Follows the systemd journal. A `*` in the tag stands for each entry's unit.",
    options: &[SystemdOptions::TABLE],
    build,
};

choice! {
    enum Joint { And = "and", Or = "or" }
}

choice! {
    enum Sync { Extra = "extra", Full = "full", Normal = "normal", Off = "off" }
}

options! {
    struct SystemdOptions {
        /// The folder of the journal, if it isn't this machine's own.
        "path" => folder: Option<PathBuf>,
        /// `FIELD=value` that an entry must have; may repeat.
        "systemd_filter" => filters: Vec<Match>,
        /// Whether an entry must match all filters, or one.
        "systemd_filter_type" => joint: Joint = "or",
        /// Whether to skip the entries that are there at the first start. Later starts go on from the saved cursor.
        "read_from_tail" => starts_at_end: bool = "off",
        /// Whether names lose one underscore at their start.
        "strip_underscores" => strips_underscore: bool = "off",
        /// Whether names are in lower case.
        "lowercase" => lowers_case: bool = "off",
        /// How many fields of an entry are kept.
        "max_fields" => max_fields: usize = "8000",
        /// The most entries that are read at a time.
        "max_entries" => max_entries: usize = "5000",
        /// A database in Fluent Bit's format for the cursor, in place of the state folder.
        "db" => database: Option<PathBuf>,
        /// How SQLite syncs that database.
        "db.sync" => sync: Sync = "full",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let options = build.options::<SystemdOptions>()?;
    let synchronous = match options.sync {
        Sync::Extra => "extra",
        Sync::Full => "full",
        Sync::Normal => "normal",
        Sync::Off => "off",
    };
    let cursors = Cursors::new(build, "db", options.database.map(|path| Place::Database { path, synchronous }));
    let terms = options.filters.into_iter().map(|filter| vec![filter]).collect();
    let SystemdOptions { strips_underscore, lowers_case, max_fields, .. } = options;
    let spec = Spec {
        folder: options.folder,
        awaits_folder: false,
        matches: Matches { terms, needs_all: options.joint == Joint::And },
        starts_at_end: options.starts_at_end,
        tag: build.instance.tag.clone(),
        expands_tag: build.instance.tag.contains('*'),
        shape: Shape { strips_underscore, lowers_case, max_fields, renaming: None },
        max_entries: options.max_entries.max(1),
    };
    Ok(Box::new(Systemd::new(spec, cursors, build.instance.log.clone())))
}
