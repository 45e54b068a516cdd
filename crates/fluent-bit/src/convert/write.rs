//! A document as YAML.

use skidway_config_files::scalar::{plain_or_quoted, quoted};
use skidway_options::{Diagnostics, Entry, Place, Section, Words};

use super::comments::Comments;
use crate::{Document, Kind, Registry};

struct Writer<'a> {
    text: String,
    comments: Comments<'a>,
    diagnostics: &'a mut Diagnostics,
}

pub(super) fn yaml(document: &Document, registry: &Registry, diagnostics: &mut Diagnostics) -> String {
    let Document { variables, service, parsers, multiline_parsers, libraries, inputs, filters, outputs, tasks, .. } =
        document;
    let sections = [parsers, multiline_parsers, libraries, inputs, filters, outputs, tasks].into_iter().flatten();
    let entries = sections.clone().flat_map(|section| &section.entries).chain(service).map(|entry| &entry.place);
    let used = entries.chain(sections.map(|section| &section.place)).chain(variables.iter().map(|it| &it.place));
    let mut out = Writer { text: String::new(), comments: Comments::new(&document.sources, used), diagnostics };
    let heading = out.comments.heading();
    out.lines(0, heading);

    out.heading("env", variables);
    variables.iter().for_each(|it| out.pair(2, &it.name, &it.value, &it.place));
    out.heading("service", service);
    out.entries(2, service, &|_| false);
    out.heading("plugins", libraries);
    for library in libraries {
        out.above(2, &library.place);
        library.entries.iter().for_each(|path| out.item(2, path));
    }
    for (key, sections) in [("parsers", parsers), ("multiline_parsers", multiline_parsers), ("stream_processor", tasks)]
    {
        out.heading(key, sections);
        out.sections(2, sections, &|_, _| false);
    }
    out.heading("pipeline", &[inputs, filters, outputs].into_iter().flatten().collect::<Vec<_>>());
    for (kind, sections) in [(Kind::Input, inputs), (Kind::Filter, filters), (Kind::Output, outputs)] {
        if !sections.is_empty() {
            out.gap();
            out.lines(2, [format!("{}s:", kind.name())]);
            out.sections(4, sections, &|section, key| takes_list(registry, kind, section, key));
        }
    }
    let rest = out.comments.rest();
    out.gap();
    out.lines(0, rest);
    out.text.trim_end().to_owned() + "\n"
}

fn takes_list(registry: &Registry, kind: Kind, section: &Section, key: &str) -> bool {
    let plugin = section.get("name").and_then(|name| registry.describe(kind, name.value.as_text()?).ok());
    let mut options = plugin.into_iter().flat_map(|plugin| plugin.options).flat_map(|table| table.options);
    options.any(|option| option.repeats && option.names.contains(&key))
}

fn value_of(entry: &Entry) -> &str {
    entry.value.as_text().unwrap_or_default()
}

impl Writer<'_> {
    fn lines(&mut self, column: usize, lines: impl IntoIterator<Item = String>) {
        self.text.extend(lines.into_iter().map(|line| format!("{:column$}{line}\n", "")));
    }

    /// An empty line, unless a list or the file has just begun.
    fn gap(&mut self) {
        let has_begun =
            self.text.lines().last().is_none_or(|line| line.is_empty() || line.ends_with(':') && !line.contains('#'));
        self.text.extend((!has_begun).then_some('\n'));
    }

    fn heading<T>(&mut self, key: &str, contents: &[T]) {
        if !contents.is_empty() {
            self.gap();
            self.lines(0, [format!("{key}:")]);
        }
    }

    fn above(&mut self, column: usize, place: &Place) {
        let comments = self.comments.above(place);
        self.lines(column, comments);
    }

    fn pair(&mut self, column: usize, key: &str, value: &str, place: &Place) {
        self.above(column, place);
        // To other tools, the `null` output would have no name.
        let value = if value.eq_ignore_ascii_case("null") { quoted(value) } else { plain_or_quoted(value) };
        self.lines(column, [format!("{}: {value}", plain_or_quoted(key))]);
    }

    fn item(&mut self, column: usize, entry: &Entry) {
        self.above(column, &entry.place);
        self.lines(column, [format!("- {}", plain_or_quoted(value_of(entry)))]);
    }

    fn sections(&mut self, column: usize, sections: &[Section], takes_list: &dyn Fn(&Section, &str) -> bool) {
        for section in sections {
            self.gap();
            self.above(column, &section.place);
            let Some(first) = section.entries.first() else {
                self.diagnostics.warn(&section.place, "this section is empty, and is left out");
                continue;
            };
            self.above(column, &first.place);
            let dash = self.text.len() + column;
            match rules_of(section) {
                Some((others, rules)) => {
                    self.entries(column + 2, &others, &|_| false);
                    self.rules(column + 2, rules);
                }
                None => self.entries(column + 2, &section.entries, &|key| takes_list(section, key)),
            }
            self.text.replace_range(dash..=dash, "-");
        }
    }

    /// A key that repeats becomes a list, unless another comes between its uses: plugins heed that order.
    fn entries(&mut self, column: usize, entries: &[Entry], takes_list: &dyn Fn(&str) -> bool) {
        let mut seen = std::collections::HashSet::new();
        for run in entries.chunk_by(|a, b| a.key.eq_ignore_ascii_case(&b.key)) {
            let key = run[0].key.to_ascii_lowercase();
            // A value that its variable leaves empty counts as unset, but not in a list.
            let is_list = run.len() > 1 && takes_list(&key) && !run.iter().any(|it| value_of(it).starts_with("${"));
            if !seen.insert(key.clone()) || run.len() > 1 && !is_list {
                let message =
                    format!("`{key}` is repeated in the YAML: Fluent Bit reads that, but some other tools don't");
                self.diagnostics.warn(&run[run.len() - 1].place, message);
            }
            if is_list {
                self.above(column, &run[0].place);
                self.lines(column, [format!("{key}:")]);
                run.iter().for_each(|entry| self.item(column + 2, entry));
            } else {
                run.iter().for_each(|entry| self.pair(column, &key, value_of(entry), &entry.place));
            }
            let comments = entries.last().filter(|last| std::ptr::eq(*last, &run[run.len() - 1]));
            let comments = comments.map(|last| self.comments.below(&last.place));
            self.lines(column, comments.unwrap_or_default());
        }
    }

    fn rules(&mut self, column: usize, rules: Vec<Rule<'_>>) {
        self.lines(column, ["rules:".to_owned()]);
        for (entry, words) in rules {
            self.above(column + 2, &entry.place);
            let keys = ["- state", "  regex", "  next_state"].iter().zip(words);
            self.lines(column + 2, keys.map(|(key, word)| format!("{key}: {}", plain_or_quoted(&word))));
        }
    }
}

type Rule<'a> = (&'a Entry, Vec<String>);

/// A multiline parser's other entries and its rules, if each has the three parts that YAML's form needs.
fn rules_of(section: &Section) -> Option<(Vec<Entry>, Vec<Rule<'_>>)> {
    let (rules, others): (Vec<_>, Vec<_>) = section.entries.iter().partition(|it| it.key.eq_ignore_ascii_case("rule"));
    let rules: Vec<_> = rules.into_iter().map(|rule| (rule, Words(value_of(rule).into()).first(3).0)).collect();
    let is_fit = section.name == "the multiline parser" && !rules.is_empty() && !others.is_empty();
    (is_fit && rules.iter().all(|(_, words)| words.len() == 3)).then(|| (others.into_iter().cloned().collect(), rules))
}
