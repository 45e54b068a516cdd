use std::path::PathBuf;

use skidway_fluentd_base::{ARGUMENT, Bool, Nested, context, text_of};
use skidway_options::{OptionValue, Options, Reported, options};
use skidway_plugin::{Build, FilterPlugin, Input, InputPlugin};

use crate::cursors::{Cursors, Place};
use crate::entry::Shape;
use crate::input::{Spec, Systemd};
use crate::matches::Matches;
use crate::rename::{RenameOptions, Renaming};

/// As Fluent Bit's default. journald takes no more than 1024.
const MAX_FIELDS: usize = 8000;

pub const INPUT: InputPlugin =
    InputPlugin { name: "systemd", help: "Follows the systemd journal.", options: &[SystemdOptions::TABLE], build };

pub const FILTER: FilterPlugin = FilterPlugin {
    name: "systemd_entry",
    help: "Renames fields, as the `<entry>` of the systemd input does.",
    options: &[RenameOptions::TABLE],
    build: |build| {
        let options = build.options()?;
        Ok(Box::new(renaming(build, options)))
    },
};

options! {
    struct SystemdOptions {
        /// The tag of the records.
        "tag" => tag: String,
        /// The folder of the journal. If it isn't there, it is waited for.
        "path" => folder: PathBuf = "/var/log/journal",
        /// An entry must match one of these hashes in all its fields. An array as a value offers a choice.
        "matches" => matches: Option<Matches>,
        /// The older name of `matches`.
        "filters" => filters: Option<Matches>,
        /// Whether to read the entries that are there at the first start. Later starts go on from the saved cursor.
        "read_from_head" => starts_at_head: Bool = "false",
        /// A file in Fluentd's format for the cursor, in place of the state folder.
        "<storage>" => storage: Option<Nested<Storage>>,
        /// How to rename the fields.
        "<entry>" => entry: Option<Nested<RenameOptions>>,
    }
}

options! {
    struct Storage {
        /// The file, if it is one or ends in `.json`; else a folder for `worker0/storage.json`. Without it, the input's
        /// folder under `root_dir`, if there is that and an `@id`.
        "path" => path: Option<PathBuf>,
        /// The permissions of the file.
        "mode" => mode: Octal = "644",
        /// The permissions of folders that must be made.
        "dir_mode" => folder_mode: Octal = "755",
    }
    no_effect: ["persistent", "autosave", "autosave_interval", "save_at_shutdown", "pretty_print"],
}

struct Octal(u32);

impl OptionValue for Octal {
    fn kind() -> String {
        "octal number".into()
    }

    fn parse(text: &str) -> Result<Octal, String> {
        u32::from_str_radix(text, 8).map(Octal).map_err(|_| format!("`{text}` is not a mode such as 0644"))
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let options = build.options::<SystemdOptions>()?;
    let place = place(build, options.storage.as_ref())?;
    let cursors = Cursors::new(build, "<storage>", place);
    let renaming = options.entry.map(|entry| renaming(build, entry.value));
    let spec = Spec {
        folder: Some(options.folder),
        awaits_folder: true,
        matches: options.matches.or(options.filters).unwrap_or_default(),
        starts_at_end: !options.starts_at_head.0,
        tag: options.tag.into(),
        expands_tag: false,
        shape: Shape { max_fields: MAX_FIELDS, renaming, ..Shape::default() },
        max_entries: usize::MAX,
    };
    Ok(Box::new(Systemd::new(spec, cursors, build.instance.log.clone())))
}

fn renaming(build: &mut Build<'_>, options: RenameOptions) -> Renaming {
    if options.is_strict.0 && options.map.0.is_empty() {
        build.warn_at("field_map_strict", "`field_map_strict` with no `field_map` leaves no field");
    }
    Renaming::new(options)
}

/// Where Fluentd's `local` storage has its file.
fn place(build: &mut Build<'_>, storage: Option<&Nested<Storage>>) -> Result<Option<Place>, Reported> {
    let setting = |key| storage.and_then(|storage| text_of(&storage.section, key)).filter(|text| !text.is_empty());
    if let Some(kind) = setting("@type").filter(|kind| *kind != "local") {
        return Err(build.error_at("<storage>", format!("the storage `{kind}` is not supported; `local` is")));
    }
    let context = context(build);
    let worker = format!("worker{}", context.worker_id);
    let path = match storage.and_then(|storage| storage.path.clone()) {
        Some(path) if path.is_file() || !path.is_dir() && path.to_string_lossy().ends_with(".json") => Some(path),
        Some(folder) => Some(folder.join(worker).join("storage.json")),
        None => context.system.root_dir.as_ref().zip(context.id.as_ref()).map(|(root, id)| {
            let name = setting(ARGUMENT).map_or_else(|| "storage.json".into(), |usage| format!("storage.{usage}.json"));
            root.join(worker).join(id).join(name)
        }),
    };
    let (mode, folder_mode) = storage.map_or((0o644, 0o755), |storage| (storage.mode.0, storage.folder_mode.0));
    Ok(path.map(|path| Place::Storage { path, mode, folder_mode }))
}
