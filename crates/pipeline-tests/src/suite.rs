//! A test file, and the mistakes that it may have.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use skidway_config_files::yaml::{self, Features};
use skidway_config_files::{Files, is_named_yaml};
use skidway_options::{Diagnostics, Entry, Node, NodeKind, Place, Source, suggestion};
use skidway_record::Time;

use crate::cluster::Pod;
use crate::values::{self, Object};

const FILE_KEYS: &[&str] = &["config", "env", "tests"];
const CASE_KEYS: &[&str] =
    &["name", "input", "path", "tag", "time", "lines", "records", "pods", "expect", "dead_letters", "dropped"];
const RECORD_KEYS: &[&str] = &["record", "has", "absent", "tag", "time"];
const LETTER_KEYS: &[&str] = &["record", "has", "absent", "tag", "time", "reason"];

pub struct Suite {
    /// The config that the file names, from the file's own folder; else the one that it is named after.
    pub config: Option<PathBuf>,
    pub source: Arc<Source>,
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) cases: Vec<Case>,
}

pub(crate) struct Case {
    pub name: String,
    pub place: Place,
    /// The case as it is written.
    pub node: Node,
    pub input: Option<(String, Place)>,
    pub path: Option<String>,
    pub tag: Option<String>,
    pub lines: Vec<String>,
    pub records: Vec<(Time, Object)>,
    /// What the Kubernetes API would answer.
    pub pods: Vec<Pod>,
    pub outputs: Vec<Expectation>,
    pub dead_letters: Vec<Wanted>,
    pub is_dropped: bool,
}

impl Case {
    pub fn asserts(&self) -> bool {
        self.is_dropped || !self.dead_letters.is_empty() || !self.outputs.is_empty()
    }
}

/// All that one output must get.
pub(crate) struct Expectation {
    pub output: String,
    pub place: Place,
    pub records: Vec<Wanted>,
}

/// What must hold for one record.
pub(crate) struct Wanted {
    pub place: Place,
    pub record: Option<Object>,
    pub has: Option<Object>,
    pub absent: Vec<String>,
    pub tag: Option<String>,
    pub time: Option<Time>,
    pub reason: Option<String>,
}

/// Whether it is named `*.test.yaml` or `*.test.yml`.
pub fn is_test_file(path: &Path) -> bool {
    is_named_yaml(path) && path.with_extension("").extension().is_some_and(|end| end.eq_ignore_ascii_case("test"))
}

impl Suite {
    /// `None` if it has errors. With `is_to_be_filled`, a case needs no expectation yet.
    pub fn read(path: &Path, is_to_be_filled: bool, diagnostics: &mut Diagnostics) -> Option<Suite> {
        let errors = diagnostics.error_count();
        let source = Files::default().read(path, 0, diagnostics).map_err(|why| {
            let place = Place::new(&Source::new(path.display().to_string(), ""), 0);
            diagnostics.error(&place, format!("can't read it: {why}"))
        });
        let suite = Suite::parse(source.ok()?, is_to_be_filled, diagnostics)?;
        let named = suite.config.map(|config| path.parent().unwrap_or(Path::new("")).join(config));
        let namesakes = ["yaml", "yml", "conf"].map(|ending| path.with_extension("").with_extension(ending));
        let config = named.or_else(|| namesakes.into_iter().find(|config| is_test_file(path) && config.is_file()));
        (diagnostics.error_count() == errors).then_some(Suite { config, ..suite })
    }

    pub(crate) fn parse(source: Arc<Source>, is_to_be_filled: bool, diagnostics: &mut Diagnostics) -> Option<Suite> {
        let roots = yaml::parse(&source, Features::AliasesAndTags);
        let roots = roots.map_err(|fault| diagnostics.error(&fault.place, fault.message)).ok()?;
        let (mut reader, mut config, mut cases) = (Reader { diagnostics, is_to_be_filled }, None, Vec::new());
        let mut variables = Vec::new();
        for root in roots.iter().filter(|root| root.as_text() != Some("")) {
            if let Some(pipeline) = root.as_section("").as_ref().and_then(|root| root.get("pipeline")) {
                reader.diagnostics.error(&pipeline.place, "this is a config; its tests go in NAME.test.yaml beside it");
                return None;
            }
            let keys = reader.keys(root, "a test file", FILE_KEYS);
            config = keys.get("config").and_then(|entry| reader.text(entry)).map(PathBuf::from).or(config);
            variables.extend(keys.get("env").into_iter().flat_map(|entry| reader.variables(entry)));
            cases.extend(keys.get("tests").into_iter().flat_map(items).map(|case| reader.case(case)));
        }
        if cases.is_empty() && diagnostics.error_count() == 0 {
            diagnostics.error(&Place::new(&source, 0), "there is no case; list them under `tests`");
        }
        Some(Suite { config, source, variables, cases })
    }
}

struct Reader<'a> {
    diagnostics: &'a mut Diagnostics,
    is_to_be_filled: bool,
}

/// The entries of a map.
struct Keys<'a> {
    entries: &'a [Entry],
    /// If not, a key that is missing is likely the one that was reported as misspelt.
    are_sound: bool,
}

impl<'a> Keys<'a> {
    fn get(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }
}

fn is_blank(node: &Node) -> bool {
    matches!(&node.kind, NodeKind::Text { text, quoted: false } if matches!(text.as_str(), "" | "~"))
}

/// One item needs no list around it.
fn items(entry: &Entry) -> &[Node] {
    if is_blank(&entry.value) { &[] } else { entry.value.items() }
}

impl Reader<'_> {
    fn variables(&mut self, env: &Entry) -> Vec<(String, String)> {
        let mut refuse = |place| _ = self.diagnostics.error(place, "`env` is made of `NAME: text` lines");
        let NodeKind::Map(entries) = &env.value.kind else {
            refuse(&env.place);
            return Vec::new();
        };
        let mut variables = Vec::new();
        for Entry { key, place, value } in entries {
            match value.as_text().filter(|text| !text.contains('\0') && !key.is_empty() && !key.contains(['=', '\0'])) {
                Some(text) => variables.push((key.clone(), text.to_owned())),
                None => refuse(place),
            }
        }
        variables
    }

    fn case(&mut self, node: &Node) -> Case {
        let keys = self.keys(node, "a case", CASE_KEYS);
        let mut text = |key| keys.get(key).and_then(|entry| self.text(entry));
        let (name, input, path, tag) = (text("name"), text("input"), text("path"), text("tag"));
        let time = keys.get("time").and_then(|entry| self.time(&entry.value));
        let each = |key| keys.get(key).into_iter().flat_map(items);
        let case = Case {
            name: name.unwrap_or_else(|| format!("the case at line {}", node.place.line)),
            place: node.place.clone(),
            node: node.clone(),
            input: input.zip(keys.get("input").map(|entry| entry.place.clone())),
            path,
            tag,
            lines: keys.get("lines").map_or_else(Vec::new, |entry| self.lines(entry)),
            records: each("records").filter_map(|item| self.record(item, time.unwrap_or_else(Time::now))).collect(),
            pods: each("pods").filter_map(|item| self.pod(item)).collect(),
            outputs: keys.get("expect").map_or_else(Vec::new, |entry| self.expectations(&entry.value)),
            dead_letters: each("dead_letters").map(|item| self.wanted(item, LETTER_KEYS)).collect(),
            is_dropped: keys.get("dropped").is_some_and(|entry| self.is_true(entry)),
        };
        self.check_case(&case, &keys);
        case
    }

    fn check_case(&mut self, case: &Case, keys: &Keys<'_>) {
        let mut refuse = |key, why| _ = self.diagnostics.error(keys.get(key).map_or(&case.place, |it| &it.place), why);
        let has = |key| keys.get(key).is_some_and(|entry| !items(entry).is_empty());
        match (has("lines"), has("records")) {
            (true, true) => refuse("records", "a case has `lines` or `records`, and not both"),
            (false, false) if keys.are_sound => refuse("lines", "this case has no input; give it `lines` or `records`"),
            (true, false) if has("time") => refuse("time", "`time` is for `records`; lines get theirs from the parser"),
            (false, true) if has("path") => refuse("path", "`path` is for `lines`; records take a `tag`"),
            _ => {}
        }
        let expects_records = case.outputs.iter().any(|output| !output.records.is_empty());
        if case.is_dropped && (expects_records || !case.dead_letters.is_empty()) {
            refuse("dropped", "`dropped` says that nothing arrives anywhere, but this case expects records too");
        }
        let is_misshapen = has("expect") && keys.get("expect").is_some_and(|it| it.value.as_section("").is_none());
        if !case.asserts() && !is_misshapen && keys.are_sound && !self.is_to_be_filled {
            let why = "this case asserts nothing; add `expect`, `dead_letters` or `dropped: true`, or let --update fill it in";
            refuse("expect", why);
        }
    }

    /// A text has a line for each of its own; the items of a list stay whole.
    fn lines(&mut self, entry: &Entry) -> Vec<String> {
        if let Some(text) = entry.value.as_text().filter(|_| !is_blank(&entry.value)) {
            return text.strip_suffix('\n').unwrap_or(text).split('\n').map(str::to_owned).collect();
        }
        let line = |item: &Node| {
            let why = "a line must be text: put single quotes around JSON and anything with `: `, or use `lines: |`";
            let text = item.as_text().map(|text| text.strip_suffix('\n').unwrap_or(text).to_owned());
            text.ok_or_else(|| self.diagnostics.error(&item.place, why)).ok()
        };
        items(entry).iter().filter_map(line).collect()
    }

    fn record(&mut self, node: &Node, time: Time) -> Option<(Time, Object)> {
        match node.items() {
            [time, record] => self.time(time).zip(self.object(record, "a record")),
            _ => Some((time, self.object(node, "a record, unless it is [TIME, RECORD],")?)),
        }
    }

    fn pod(&mut self, node: &Node) -> Option<Pod> {
        Pod::new(self.object(node, "a pod")?).map_err(|why| self.diagnostics.error(&node.place, why)).ok()
    }

    fn expectations(&mut self, node: &Node) -> Vec<Expectation> {
        let NodeKind::Map(entries) = &node.kind else {
            if !is_blank(node) {
                let why = "`expect` takes the name of an output, such as `stdout:`, with the list of its records below";
                self.diagnostics.error(&node.place, why);
            }
            return Vec::new();
        };
        self.refuse_repeats(entries);
        let expectation = |entry: &Entry| {
            if is_blank(&entry.value) && !self.is_to_be_filled {
                self.diagnostics.error(&entry.place, "list this output's records, or write `[]` if it must get none");
            }
            let records = items(entry).iter().map(|item| self.wanted(item, RECORD_KEYS)).collect();
            Expectation { output: entry.key.clone(), place: entry.place.clone(), records }
        };
        entries.iter().map(expectation).collect()
    }

    fn wanted(&mut self, node: &Node, known: &[&str]) -> Wanted {
        let keys = self.keys(node, "an expected record", known);
        let absent =
            keys.get("absent").into_iter().flat_map(|entry| items(entry).iter().map(move |item| (entry, item)));
        let wanted = Wanted {
            place: node.place.clone(),
            absent: absent
                .filter_map(|(entry, item)| self.text(&Entry { value: item.clone(), ..entry.clone() }))
                .collect(),
            record: keys.get("record").and_then(|entry| self.object(&entry.value, "`record`")),
            has: keys.get("has").and_then(|entry| self.object(&entry.value, "`has`")),
            tag: keys.get("tag").and_then(|entry| self.text(entry)),
            time: keys.get("time").and_then(|entry| self.time(&entry.value)),
            reason: keys.get("reason").and_then(|entry| self.text(entry)),
        };
        let says_something = |entry: &Entry| {
            entry.key == "record"
                || !items(entry).is_empty() && values::of_node(&entry.value) != Value::Object(Object::new())
        };
        if keys.are_sound && !keys.entries.iter().any(says_something) {
            self.diagnostics
                .error(&node.place, "this asserts nothing about the record; add `record`, `has` or `absent`");
        }
        wanted
    }

    fn keys<'n>(&mut self, node: &'n Node, what: &str, known: &[&str]) -> Keys<'n> {
        let names = known.join(", ");
        let NodeKind::Map(entries) = &node.kind else {
            self.diagnostics.error(&node.place, format!("{what} is made of `key: value` lines, with the keys {names}"));
            return Keys { entries: &[], are_sound: false };
        };
        self.refuse_repeats(entries);
        let mut are_sound = true;
        // As in Compose files, `x-` keys at the top hold anchors for the cases to share.
        let is_known = |key: &str| known.contains(&key) || known == FILE_KEYS && key.starts_with("x-");
        for Entry { key, place, .. } in entries.iter().filter(|entry| !is_known(&entry.key)) {
            let hint = match suggestion(key, known) {
                hint if !hint.is_empty() => hint,
                _ if known.contains(&"has") => "; a record's fields go under `record` (all) or `has` (some)".into(),
                _ => format!("; its keys are {names}"),
            };
            self.diagnostics.error(place, format!("{what} has no key `{key}`{hint}"));
            are_sound = false;
        }
        Keys { entries, are_sound }
    }

    fn refuse_repeats(&mut self, entries: &[Entry]) {
        let mut seen = std::collections::HashMap::new();
        for Entry { key, place, .. } in entries {
            if let Some(first) = seen.insert(key, place) {
                self.diagnostics.error(place, format!("`{key}` is already set at {first}; is a `- ` missing?"));
            }
        }
    }

    fn object(&mut self, node: &Node, what: &str) -> Option<Object> {
        if let (NodeKind::Map(entries), Value::Object(object)) = (&node.kind, values::of_node(node)) {
            self.refuse_repeats(entries);
            return Some(object);
        }
        self.diagnostics.error(&node.place, format!("{what} must be a map, such as {{level: info}}"));
        None
    }

    fn text(&mut self, Entry { key, place, value }: &Entry) -> Option<String> {
        let text = value.as_text().filter(|text| !text.is_empty()).map(str::to_owned);
        text.ok_or_else(|| self.diagnostics.error(place, format!("`{key}` takes text here"))).ok()
    }

    fn time(&mut self, node: &Node) -> Option<Time> {
        let why = "a time is written with its zone, as 2024-03-01T10:00:00Z, or in seconds since 1970";
        node.as_text().and_then(values::read_time).ok_or_else(|| self.diagnostics.error(&node.place, why)).ok()
    }

    fn is_true(&mut self, entry: &Entry) -> bool {
        let why = format!("`{}` is true or false", entry.key);
        values::of_node(&entry.value)
            .as_bool()
            .ok_or_else(|| self.diagnostics.error(&entry.place, why))
            .unwrap_or(false)
    }
}
