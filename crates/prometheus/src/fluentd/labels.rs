//! `<labels>`: constants, record accessors, and text with `${...}` in it.

use std::sync::LazyLock;

use skidway_fluentd_base::{ARGUMENT, Raw, RecordKey, context, hostname, write_to_s};
use skidway_options::{OptionValue, Place, Reported};
use skidway_plugin::{Build, Level, Log};
use skidway_record::{Fields, Store, Value};
use skidway_regex::{Captures, Regex};
use skidway_select::{Accessor, Step};
use skidway_watch::exposition::label_name;

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{([^\[}]+)(?:\[([^\]]+)\])?\}").expect("the pattern is sound"));

#[derive(Clone)]
pub struct Label {
    pub name: String,
    pub written: String,
    pub place: Place,
    parts: Vec<Part>,
}

#[derive(Clone)]
enum Part {
    Text(String),
    Accessor(Accessor),
    /// With its own text, which stays where it finds nothing.
    Placeholder(Source, String),
}

#[derive(Clone)]
enum Source {
    Field(Accessor),
    Tag,
    TagPart(isize),
    TagPrefix(usize),
    TagSuffix(usize),
    Nothing,
}

/// The labels of a plugin's own section.
pub fn of_plugin(build: &mut Build<'_>, section: Option<&Raw>) -> Result<Vec<Label>, Reported> {
    let mut labels = read(build, section)?;
    let context = context(build);
    if context.system.workers > 1 {
        let written = context.worker_id.to_string();
        let parts = vec![Part::Text(written.clone())];
        merge(&mut labels, [Label { name: "worker_id".into(), written, place: build.section.place.clone(), parts }]);
    }
    Ok(labels)
}

pub fn read(build: &mut Build<'_>, section: Option<&Raw>) -> Result<Vec<Label>, Reported> {
    let (worker_id, mut labels) = (context(build).worker_id, Vec::new());
    let entries = section.iter().flat_map(|Raw(section)| &section.entries).filter(|entry| entry.key != ARGUMENT);
    let read = entries.filter_map(|entry| {
        let label = Label::new(&entry.key, entry.value.as_text()?, &entry.place, worker_id);
        Some(label.map_err(|why| build.error(&entry.place, why)))
    });
    merge(&mut labels, read.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, _>>()?);
    Ok(labels)
}

/// As in a Ruby hash: a name that is there keeps its place.
pub fn merge(labels: &mut Vec<Label>, more: impl IntoIterator<Item = Label>) {
    for label in more {
        match labels.iter_mut().find(|known| known.name == label.name) {
            Some(known) => *known = label,
            None => labels.push(label),
        }
    }
}

impl Label {
    fn new(name: &str, written: &str, place: &Place, worker_id: u32) -> Result<Label, String> {
        if label_name(name) != name || name.starts_with("__") {
            return Err(format!(
                "`{name}` is no name for a label: use letters, digits and `_`, but no digit or `__` first"
            ));
        }
        let mut label = Label { name: name.into(), written: written.into(), place: place.clone(), parts: Vec::new() };
        if written.starts_with("$.") || written.starts_with("$[") {
            label.parts.push(Part::Accessor(RecordKey::parse(written)?.0));
            return Ok(label);
        }
        let (mut rest, mut captures) = (written, Captures::default());
        while PLACEHOLDER.captures(rest.as_bytes(), &mut captures) == Ok(true) {
            let (whole, group) = (captures.get(0).unwrap_or(0..rest.len()), |at| captures.get(at).map(|it| &rest[it]));
            label.parts.push(Part::Text(rest[..whole.start].into()));
            label.parts.push(match (group(1).unwrap_or_default(), group(2)) {
                ("hostname", None) => Part::Text(hostname()),
                ("worker_id", None) => Part::Text(worker_id.to_string()),
                (key, index) => Part::Placeholder(Source::new(key, index), rest[whole.clone()].into()),
            });
            rest = &rest[whole.end..];
        }
        label.parts.push(Part::Text(rest.into()));
        Ok(label)
    }

    pub fn is_constant(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Text(_)))
    }

    /// Its value where there is no record, in which placeholders stay as they are. A record accessor has none.
    pub fn fixed_value(&self) -> Option<String> {
        let parts = self.parts.iter().map(|part| match part {
            Part::Text(text) | Part::Placeholder(_, text) => Some(text.as_str()),
            Part::Accessor(_) => None,
        });
        parts.collect()
    }

    pub fn write(&self, out: &mut Vec<u8>, tag: &str, store: &Store, body: Fields, log: &Log) {
        for part in &self.parts {
            match part {
                Part::Text(text) => out.extend_from_slice(text.as_bytes()),
                Part::Accessor(field) => write_to_s(out, store, field.get(store, body).unwrap_or(Value::Null)),
                Part::Placeholder(source, text) => {
                    if source.write(out, tag, store, body).is_none() {
                        log.sparingly(Level::Warn, format_args!("unknown placeholder `{text}` found"));
                        out.extend_from_slice(text.as_bytes());
                    }
                }
            }
        }
    }
}

impl Source {
    fn new(key: &str, index: Option<&str>) -> Source {
        let field = |step| Source::Field(Accessor::exact(key, vec![step]));
        let quoted = index.and_then(|index| index.strip_prefix('"')?.strip_suffix('"'));
        match (key, index.map(str::parse::<isize>), quoted) {
            ("tag", None, _) => Source::Tag,
            ("tag_parts", Some(Ok(at)), _) => Source::TagPart(at),
            ("tag_prefix", Some(Ok(at @ 0..)), _) => Source::TagPrefix(at.unsigned_abs()),
            ("tag_suffix", Some(Ok(at @ 0..)), _) => Source::TagSuffix(at.unsigned_abs()),
            ("tag" | "tag_parts" | "tag_prefix" | "tag_suffix", ..) => Source::Nothing,
            (_, None, _) => Source::Field(Accessor::from_key(key)),
            (_, Some(Ok(at)), _) => field(if at < 0 { Step::FromEnd } else { Step::Index }(at.unsigned_abs())),
            (_, _, Some(inner)) => field(Step::Key(inner.into())),
            _ => Source::Nothing,
        }
    }

    fn write(&self, out: &mut Vec<u8>, tag: &str, store: &Store, body: Fields) -> Option<()> {
        // Ruby's `split` leaves out empty parts at the end.
        let parts = tag.trim_end_matches('.');
        let dots = || parts.match_indices('.').map(|(at, _)| at);
        let text = match *self {
            Source::Field(ref field) => {
                let stands_alone =
                    |value: &Value| field.is_nested() || !matches!(value, Value::Map(_) | Value::Array(_));
                return field.get(store, body).filter(stands_alone).map(|value| write_to_s(out, store, value));
            }
            Source::Tag => tag,
            Source::TagPart(at @ 0..) => parts.split('.').nth(at.unsigned_abs())?,
            Source::TagPart(at) => parts.rsplit('.').nth(at.unsigned_abs() - 1)?,
            Source::TagPrefix(at) => &parts[..dots().chain([parts.len()]).nth(at)?],
            Source::TagSuffix(at) => &parts[dots().rev().map(|dot| dot + 1).chain([0]).nth(at)?..],
            Source::Nothing => return None,
        };
        out.extend_from_slice(text.as_bytes());
        Some(())
    }
}
