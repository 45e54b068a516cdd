//! The options of the `file` output, and their lowering.

use std::path::PathBuf;

use skidway_options::{Located, Reported, Size, choice, options};
use skidway_plugin::Build;

use super::Spec;
use super::format::{Format, LineTemplate};
use super::names::{Action, Limit, Names};
use super::pattern::Pattern;
use super::rotate::Rotation;

choice! {
    pub enum FormatName {
        Tagged = "out_file",
        Plain = "plain",
        Csv = "csv",
        Ltsv = "ltsv",
        Template = "template",
        Msgpack = "msgpack",
    }
}

choice! {
    pub enum ActionName { Error = "error", Drop = "drop", Fallback = "fallback" }
}

options! {
    pub struct FileOptions {
        /// The folder of the files; the working folder if unset. After a fixed start it may hold `$TAG`, `$TAG[n]`
        /// and fields of the record, such as `logs/$kubernetes['namespace_name']`.
        "path" => path: Option<String>,
        /// The name of the file, with the same placeholders as `path`. If unset, the tag is the name, with `_` for
        /// `..` and for any character but letters, digits, `.`, `-` and `/`.
        "file" => file: Option<String>,
        /// Whether `%Y`, `%m`, `%d` and the like in `path` and `file` stand for the time of the event, in UTC.
        "enable_strftime" => strftime: bool = "false",
        /// Whether to make missing folders.
        "mkdir" => mkdir: bool = "false",
        /// `out_file` writes `tag: [time, {record}]`, `plain` the record as JSON, `csv` the time and the values,
        /// `ltsv` the time and the labelled values, `template` the text of `template`, and `msgpack` Fluent Bit's
        /// binary events.
        "format" => format: FormatName = "out_file",
        /// What stands between fields: `comma`, `space` or `tab`. If unset, a comma in `csv` and a tab in `ltsv`.
        "delimiter" => delimiter: Option<Located<String>>,
        /// What stands between label and value in `ltsv`: `comma`, `space` or `tab`. If unset, a colon.
        "label_delimiter" => label_delimiter: Option<Located<String>>,
        /// Whether a new `csv` file starts with the keys of its first record.
        "csv_column_names" => csv_column_names: bool = "false",
        /// The line that format `template` writes. `{time}` is the time of the event and `{key}` a field; a key
        /// that the record lacks stays as written.
        "template" => template: String = "{time} {message}",
        /// How many different files placeholders may name; 0 for no limit. Where names hold the time, one that has
        /// been idle for an hour or two gives up its place.
        "max_dynamic_files" => max_files: usize = "1024",
        /// What becomes of a record that lacks a field of the name, or whose value is unsafe in a name: `error`
        /// makes it a dead letter, `drop` discards it, and `fallback` writes it to the fallback file.
        "on_missing_field" => on_missing: ActionName = "error",
        /// What becomes of a record that would name one file more than `max_dynamic_files`, with the same choices.
        "on_limit_reached" => on_limit: ActionName = "error",
        /// The folder of the fallback file; the working folder if unset.
        "fallback_path" => fallback_path: Option<PathBuf>,
        /// The name of the fallback file. It is required when `path` or `file` has placeholders.
        "fallback_file" => fallback_file: Option<PathBuf>,
        /// Whether a file that has reached `rotate_max_size` is renamed to `NAME.YYYYMMDD_HHMMSS_xxxxxxxx` before
        /// the next write.
        "rotate" => rotate: bool = "false",
        /// The size at which a file is rotated.
        "rotate_max_size" => rotate_size: Size = "100M",
        /// How many rotated copies of each file to keep.
        "rotate_max_files" => rotate_keep: usize = "7",
        /// Whether rotated copies are compressed with gzip.
        "rotate_gzip" => rotate_gzip: bool = "true",
    }
}

impl FileOptions {
    pub fn lower(&self, build: &mut Build<'_>) -> Result<Spec, Reported> {
        let (format, names, rotation) = (self.format(build), self.names(build), self.rotation(build));
        Ok(Spec { format, names: names?, rotation: rotation?, make_folders: self.mkdir })
    }

    fn format(&self, build: &mut Build<'_>) -> Format {
        let json = build.environment.json_writer();
        match self.format {
            FormatName::Tagged => Format::Tagged(json),
            FormatName::Plain => Format::Plain(json),
            FormatName::Csv => {
                Format::Csv { delimiter: delimiter(build, &self.delimiter, b','), heading: self.csv_column_names }
            }
            FormatName::Ltsv => Format::Ltsv {
                delimiter: delimiter(build, &self.delimiter, b'\t'),
                label_delimiter: delimiter(build, &self.label_delimiter, b':'),
            },
            FormatName::Template => Format::Template(LineTemplate::new(&self.template)),
            FormatName::Msgpack => Format::Msgpack,
        }
    }

    fn names(&self, build: &mut Build<'_>) -> Result<Names, Reported> {
        let mut pattern = |key, text: &Option<String>| match text.as_deref() {
            None => Ok(None),
            Some("") => Err(build.error_at(key, format!("`{key}` is empty"))),
            Some(text) if key == "path" && text.starts_with('$') => {
                Err(build.error_at(key, "`path` must start with a fixed folder, such as `logs/$app`"))
            }
            Some(text) => Pattern::new(text, self.strftime)
                .map(Some)
                .map_err(|why| build.error_at(key, format!("bad `{key}`: {why}"))),
        };
        let (folder, file) = (pattern("path", &self.path), pattern("file", &self.file));
        let on_missing = self.action(build, "on_missing_field", self.on_missing);
        let on_limit = self.action(build, "on_limit_reached", self.on_limit);
        let limit = Limit::new(self.max_files, on_limit?);
        let names = Names::new(folder?, file?, on_missing?, limit);
        if names.has_placeholders() && self.fallback_file.is_none() {
            return Err(build.error_at("fallback_file", "placeholders in `path` or `file` need a `fallback_file`"));
        }
        Ok(names)
    }

    fn action(&self, build: &mut Build<'_>, key: &str, name: ActionName) -> Result<Action, Reported> {
        match (name, &self.fallback_file) {
            (ActionName::Error, _) => Ok(Action::Reject),
            (ActionName::Drop, _) => Ok(Action::Drop),
            (ActionName::Fallback, Some(file)) => {
                let folder = self.fallback_path.iter().flat_map(|folder| [folder.as_os_str(), "/".as_ref()]);
                Ok(Action::WriteTo(folder.chain([file.as_os_str()]).collect()))
            }
            (ActionName::Fallback, None) => {
                Err(build.error_at(key, format!("`{key} fallback` needs a `fallback_file`")))
            }
        }
    }

    fn rotation(&self, build: &mut Build<'_>) -> Result<Option<Rotation>, Reported> {
        for (key, value) in [("rotate_max_size", self.rotate_size.0), ("rotate_max_files", self.rotate_keep)] {
            if self.rotate && value == 0 {
                return Err(build.error_at(key, format!("`{key}` must be above 0")));
            }
        }
        Ok(self.rotate.then_some(Rotation {
            size: self.rotate_size.0 as u64,
            keep: self.rotate_keep,
            gzip: self.rotate_gzip,
        }))
    }
}

/// Fluent Bit takes the default for anything but these names, and those who read the files rely on it.
fn delimiter(build: &mut Build<'_>, name: &Option<Located<String>>, default: u8) -> u8 {
    let Some(name) = name else { return default };
    match name.to_ascii_lowercase().as_str() {
        "comma" => b',',
        "space" => b' ',
        "tab" | "\\t" => b'\t',
        other => {
            if other.as_bytes() != [default] {
                let message = format!("{other:?} is not one of comma, space, tab; {:?} is used", char::from(default));
                build.diagnostics.warn(&name.place, message);
            }
            default
        }
    }
}
