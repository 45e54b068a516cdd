//! The `rewrite_tag_filter` output.

use std::mem::take;
use std::process::{Command, Stdio};

use foldhash::HashMap;
use skidway_fluentd_base::{Bool, Destination, Nested, OutputPlugin, RecordKey, Regexp, context, find_label, hostname};
use skidway_options::{OptionValue, Options, Reported, options};
use skidway_plugin::{Build, Context, Filter, FilterContext, Result};
use skidway_record::{Batch, Label, Record, Store};
use skidway_regex::{Captures, MatchError};

use crate::groups::text;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "rewrite_tag_filter",
    help: "Emits each record again, with the tag of the first rule that it matches. A record that matches none, or \
           whose tag and label stay the same, is dropped.",
    options: &[Settings::TABLE],
    build,
};

options! {
    struct Settings {
        /// A rule; there must be at least one.
        "<rule>" => rules: Vec<Nested<Rule>>,
        /// Whether `$1` and the like start with a capital letter and go on in lower case.
        "capitalize_regex_backreference" => capitalize: Bool = "false",
        /// The start of the tag that placeholders leave out, with the dot after it.
        "remove_tag_prefix" => prefix: Option<String>,
        /// The part of the tag that placeholders leave out.
        "remove_tag_regexp" => removed: Option<Regexp>,
        /// A shell command that prints what `${hostname}` stands for, in place of the machine's name.
        "hostname_command" => hostname_command: Option<String>,
    }
    no_effect: ["emit_mode"],
    refused: ["rewriterule*" => "the plugin dropped it in its version 2; write <rule> sections"],
}

options! {
    struct Rule {
        /// The field to look at. An empty or missing one matches no pattern, unless the rule is inverted.
        "key" => key: RecordKey,
        /// What to look for in it.
        "pattern" => pattern: Regexp,
        /// The new tag, which may hold `$1`, `${tag}`, `${tag_parts[0]}` and `${hostname}`, or `__TAG__` and the like.
        "tag" => tag: Template,
        /// The label that takes the record.
        "label" => label: Option<String>,
        /// Whether the rule takes the records that don't match.
        "invert" => invert: Bool = "false",
    }
}

struct Template(Vec<Piece>);

enum Piece {
    Text(char),
    Group(usize),
    Tag,
    TagPart(usize),
    Hostname,
    Unknown,
}

impl Piece {
    /// The placeholder at the start of the text, and what follows it.
    fn placeholder(text: &str) -> Option<(Piece, &str)> {
        let (name, rest) = if let Some(inside) = text.strip_prefix("${") {
            inside.split_once('}').filter(|(name, _)| !name.contains(|c: char| c.is_ascii_uppercase()))?
        } else if let Some(inside) = text.strip_prefix("__") {
            inside.split_once("__").filter(|(name, _)| !name.contains(|c: char| c.is_ascii_lowercase()))?
        } else {
            let rest = text.strip_prefix('$')?.trim_start_matches(|c: char| c.is_ascii_digit());
            return Some((Piece::Group(text[1..text.len() - rest.len()].parse().ok()?), rest));
        };
        let piece = match name.to_ascii_lowercase().as_str() {
            "tag" => Piece::Tag,
            "hostname" => Piece::Hostname,
            name => match name.strip_prefix("tag_parts[").and_then(|index| index.strip_suffix(']')) {
                Some(index) => Piece::TagPart(index.parse().ok()?),
                None if !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c == '_') => Piece::Unknown,
                None => return None,
            },
        };
        Some((piece, rest))
    }
}

impl OptionValue for Template {
    fn kind() -> String {
        "tag with placeholders".into()
    }

    fn parse(mut text: &str) -> Result<Template, String> {
        let mut pieces = Vec::new();
        while let Some(next) = text.chars().next() {
            let (piece, rest) = Piece::placeholder(text).unwrap_or((Piece::Text(next), &text[next.len_utf8()..]));
            pieces.push(piece);
            text = rest;
        }
        Ok(Template(pieces))
    }

    fn caution(text: &str) -> Option<String> {
        let has_unknown = Template::parse(text).ok()?.0.iter().any(|piece| matches!(piece, Piece::Unknown));
        has_unknown.then(|| "an unknown placeholder stands for nothing".into())
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let settings: Settings = build.options()?;
    if settings.rules.is_empty() {
        return Err(build.error_at("@type", "the rewrite_tag_filter output needs a <rule>"));
    }
    if settings.prefix.is_some() && settings.removed.is_some() {
        return Err(build.error_at("remove_tag_regexp", "set `remove_tag_prefix` or `remove_tag_regexp`, and not both"));
    }
    let label_of = |rule: &Nested<Rule>| match rule.label.as_deref() {
        None | Some("") => Ok(context(build).label.clone()),
        Some(name) => {
            let Build { instance, environment, diagnostics, .. } = build;
            find_label(
                &mut Build { section: &rule.section, instance: instance.clone(), environment, diagnostics },
                "label",
                name,
            )
        }
    };
    let labels = settings.rules.iter().map(label_of).collect::<Result<_, _>>()?;
    let (captures, scratch) = (Captures::new(), Vec::new());
    Ok(Destination::consumer(Box::new(RewriteTag { settings, labels, hostname: hostname(), captures, scratch })))
}

struct RewriteTag {
    settings: Settings,
    /// That of each rule.
    labels: Vec<Label>,
    hostname: String,
    captures: Captures,
    scratch: Vec<u8>,
}

impl Filter for RewriteTag {
    fn start(&mut self) -> Result<()> {
        if let Some(command) = &self.settings.hostname_command {
            let output = Command::new("sh").args(["-c", command]).stderr(Stdio::inherit()).output();
            let printed = output.context("can't run `hostname_command`")?.stdout;
            self.hostname = String::from_utf8_lossy(&printed).trim_end_matches(['\r', '\n']).to_owned();
        }
        Ok(())
    }

    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let old_tag = self.shortened(&batch.tag);
        let mut onward: Vec<Batch> = Vec::new();
        let mut positions: HashMap<Vec<u8>, usize> = HashMap::default();
        let mut name = Vec::new();
        for record in take(&mut batch.records) {
            name.clear();
            let rule = match self.write_new_tag(&mut name, &batch.store, &record, &old_tag) {
                Ok(Some(rule)) if self.settings.rules[rule].label.is_some() || name != batch.tag.as_bytes() => rule,
                Ok(_) => continue,
                Err(error) => {
                    batch.reject(record, error);
                    continue;
                }
            };
            let (label, tag_length) = (&self.labels[rule], name.len());
            name.push(0xff);
            name.extend_from_slice(label.as_bytes());
            let position = positions.get(&name).copied().unwrap_or_else(|| {
                let tag = String::from_utf8_lossy(&name[..tag_length]).into();
                onward.push(Batch { tag, label: Some(label.clone()), ..batch.sibling() });
                positions.insert(name.clone(), onward.len() - 1);
                onward.len() - 1
            });
            onward[position].records.push(record);
        }
        give_stores(&mut onward, batch);
        context.retagged.append(&mut onward);
    }
}

/// The records of `onward` still point into the old store. A batch that has them all takes it; others copy.
fn give_stores(onward: &mut [Batch], old: &mut Batch) {
    match onward {
        [only] if old.rejected.is_empty() => (only.store, only.group) = (take(&mut old.store), old.group.take()),
        _ => onward
            .iter_mut()
            .for_each(|new| take(&mut new.records).into_iter().for_each(|it| new.import(&old.store, it))),
    }
}

impl RewriteTag {
    fn shortened(&mut self, tag: &str) -> String {
        if let Some(rest) = self.settings.prefix.as_ref().and_then(|prefix| tag.strip_prefix(prefix)) {
            return rest.strip_prefix('.').unwrap_or(rest).to_owned();
        }
        let found = self
            .settings
            .removed
            .as_ref()
            .is_some_and(|it| it.0.captures(tag.as_bytes(), &mut self.captures).unwrap_or(false));
        match self.captures.get(0).filter(|_| found) {
            Some(part) => {
                String::from_utf8_lossy(&[&tag.as_bytes()[..part.start], &tag.as_bytes()[part.end..]].concat()).into()
            }
            None => tag.to_owned(),
        }
    }

    /// Gives the position of the rule that takes the record.
    fn write_new_tag(
        &mut self,
        out: &mut Vec<u8>,
        store: &Store,
        record: &Record,
        tag: &str,
    ) -> Result<Option<usize>, MatchError> {
        for (position, rule) in self.settings.rules.iter().enumerate() {
            let (value, Bool(invert)) = (text(store, rule.key.get(store, record.body), &mut self.scratch), rule.invert);
            if (value.is_empty() && !invert) || rule.pattern.0.captures(value, &mut self.captures)? == invert {
                continue;
            }
            for piece in &rule.tag.0 {
                match *piece {
                    Piece::Text(plain) => out.extend_from_slice(plain.encode_utf8(&mut [0; 4]).as_bytes()),
                    Piece::Group(number) if invert => out.extend(format!("${number}").bytes()),
                    Piece::Group(number) => {
                        let group = &value[self.captures.get(number).filter(|_| number > 0).unwrap_or_default()];
                        if self.settings.capitalize.0 { capitalize(out, group) } else { out.extend_from_slice(group) }
                    }
                    Piece::Tag => out.extend_from_slice(tag.as_bytes()),
                    Piece::TagPart(index) => {
                        out.extend_from_slice(tag.split('.').nth(index).unwrap_or_default().as_bytes())
                    }
                    Piece::Hostname => out.extend_from_slice(self.hostname.as_bytes()),
                    Piece::Unknown => {}
                }
            }
            return Ok(Some(position));
        }
        Ok(None)
    }
}

fn capitalize(out: &mut Vec<u8>, text: &[u8]) {
    let text = String::from_utf8_lossy(text);
    let first = text.chars().take(1).flat_map(char::to_uppercase);
    for letter in first.chain(text.chars().skip(1).flat_map(char::to_lowercase)) {
        out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
    }
}
