mod list;

use std::path::{Path, PathBuf};
use std::time::Instant;

use skidway_formats::Lenient;
use skidway_options::{OptionValue, Options, Reported, Words, choice, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin, Log};
use skidway_record::{Batch, Value};
use skidway_select::Accessor;

use self::list::List;
use crate::constant::{Constant, put_last};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "checklist",
    help: "Looks a string up in a list, and sets fields in the records in which it is found.",
    options: &[ChecklistOptions::TABLE],
    build,
};

choice! {
    #[derive(Default)]
    enum Mode {
        #[default]
        Exact = "exact",
        Partial = "partial",
    }
}

options! {
    struct ChecklistOptions {
        /// The list, an entry on each line, which is read once at the start. Empty lines and lines that start with
        /// `#` are skipped.
        "file" => file: PathBuf,
        /// The string to look up.
        "lookup_key" => key: Accessor = "log",
        /// With `exact` the string must equal an entry. With `partial` it must start with one, in which `%` stands
        /// for any text and `_` for any one character.
        "mode" => mode: Lenient<Mode> = "exact",
        /// Compares ASCII letters in any case.
        "ignore_case" => ignores_case: bool = "false",
        /// A field to set where the string is found. `true`, `false` and `null` keep their types; any other value
        /// is a string.
        "record" => marks: Vec<Mark>,
        /// Logs how long each lookup took that found its string.
        "print_query_time" => prints_time: bool = "false",
    }
}

#[derive(Clone)]
struct Mark {
    key: Constant,
    text: Constant,
    /// What the text stands for, if not for itself.
    typed: Option<Value>,
}

impl OptionValue for Mark {
    fn kind() -> String {
        "KEY VALUE".into()
    }

    fn parse(text: &str) -> Result<Mark, String> {
        let words = Words::parse(text)?.all();
        let (key, rest) =
            words.split_first().filter(|(_, rest)| !rest.is_empty()).ok_or("it takes a key and a value")?;
        let text = rest.join(" ");
        let typed = match text.to_ascii_lowercase().as_str() {
            "true" => Some(Value::Bool(true)),
            "false" => Some(Value::Bool(false)),
            "null" => Some(Value::Null),
            _ => None,
        };
        Ok(Mark { key: Constant::new(key), text: Constant::new(text), typed })
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let ChecklistOptions { file, key, mode: Lenient(mode), ignores_case, marks, prints_time } = build.options()?;
    if marks.is_empty() {
        build.warn_at("name", "without a `record`, no record is changed");
    }
    let mut text = read(&build.environment.find_file(&file))
        .map_err(|why| build.error_at("file", format!("can't read the list {}: {why}", file.display())))?;
    if ignores_case {
        text.make_ascii_lowercase();
    }
    let entries = entries(&text);
    let list = if mode == Mode::Exact { List::exact(entries) } else { List::partial(entries) };
    let time_log = prints_time.then(|| build.instance.log.clone());
    Ok(Box::new(Checklist { key, list: list.into(), lowercase: ignores_case.then(Vec::new), marks, time_log }))
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    let text = std::fs::read(path).map_err(|error| error.to_string())?;
    if matches!(text[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err("it is UTF-16; save it as UTF-8".into());
    }
    Ok(text)
}

fn entries(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).split(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).filter(|line| !matches!(line, [] | [b'#', ..]))
}

#[derive(Clone)]
struct Checklist {
    key: Accessor,
    list: std::sync::Arc<List>,
    /// A buffer, if case is ignored.
    lowercase: Option<Vec<u8>>,
    marks: Vec<Mark>,
    time_log: Option<Log>,
}

impl Checklist {
    fn is_listed(&mut self, value: &[u8]) -> bool {
        let timing = self.time_log.as_ref().map(|log| (log, Instant::now()));
        let is_listed = match &mut self.lowercase {
            None => self.list.contains(value),
            Some(lowercase) => {
                lowercase.clear();
                lowercase.extend(value.iter().map(u8::to_ascii_lowercase));
                self.list.contains(lowercase)
            }
        };
        if is_listed && let Some((log, start)) = timing {
            log.info(format_args!("it took {:?} to find `{:.200}`", start.elapsed(), String::from_utf8_lossy(value)));
        }
        is_listed
    }
}

impl Filter for Checklist {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let Batch { store, records, .. } = batch;
        let constants = self.marks.iter_mut().flat_map(|mark| [&mut mark.key, &mut mark.text]);
        constants.for_each(|constant| constant.store_in(store));
        for record in records {
            let value = self.key.get(store, record.body).and_then(|value| store.str(value));
            if value.is_some_and(|value| self.is_listed(value)) {
                for mark in &self.marks {
                    put_last(store, &mut record.body, &mark.key, mark.typed.unwrap_or(mark.text.value()));
                }
            }
        }
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::refusal;

    #[test]
    fn a_list_saved_on_windows_has_the_same_entries() {
        assert!(entries("\u{feff}a\r\n\r\n# note\r\nb c".as_bytes()).eq([&b"a"[..], b"b c"]));
    }

    #[test]
    fn a_list_that_cannot_be_read_stops_the_start() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, b"\xff\xfea\0").unwrap();
        assert!(refusal(&PLUGIN, &format!("file {}", file.path().display())).contains("UTF-16"));
        assert!(refusal(&PLUGIN, "file no-such-list.txt").contains("can't read the list no-such-list.txt"));
    }
}
