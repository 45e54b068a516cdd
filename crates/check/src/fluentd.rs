//! Which `<filter>` and `<match>` sections of a Fluentd config get records.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use skidway_config_files::outline::{Part, Role};
use skidway_fluentd_base::{ARGUMENT, nested_sections, pattern, text_of};
use skidway_options::Diagnostics;
use skidway_plugin::{ERROR_LABEL, ROOT_LABEL};

use crate::tags::{Tags, instead_of};

const OWN_LOG_LABEL: &str = "@FLUENT_LOG";
/// A label, and records that start at its first rule.
type Flow = (String, Tags);

/// A `<filter>` or a `<match>`.
struct Rule<'a> {
    /// Itself, then its stores and secondaries.
    parts: Vec<&'a Part>,
    pattern: &'a str,
    takes: Rc<dyn Fn(&str) -> bool>,
    is_reached: bool,
}

pub fn review(parts: &[Part], diagnostics: &mut Diagnostics) {
    let inputs: Vec<_> = parts.iter().filter(|part| part.role == Role::Input).collect();
    let mut rules = rules(parts);
    let labels: BTreeSet<_> = rules.iter().map(|rule| rule.label().to_owned()).collect();
    let own_log = || Tags::StartingWith("fluent.".into());
    let mut waiting: Vec<Flow> = inputs.iter().flat_map(|input| flows_of_input(input, &labels)).collect();
    waiting.extend([(ERROR_LABEL.into(), Tags::ANY), (OWN_LOG_LABEL.into(), own_log())]);
    let mut seen: BTreeMap<String, BTreeSet<Tags>> = BTreeMap::new();
    while let Some((label, tags)) = waiting.pop() {
        if !seen.entry(label.clone()).or_default().insert(tags.clone()) {
            continue;
        }
        for rule in rules.iter_mut().filter(|rule| rule.label() == label && rule.may_take(&tags)) {
            rule.is_reached = true;
            waiting.extend(rule.parts.iter().flat_map(|part| flows_of_rule(part, &tags, &labels)));
            if rule.ends(&tags) {
                break;
            }
        }
    }
    // Workers that share a section have a rule each.
    let place = |rule: &Rule<'_>| rule.parts[0].section.place.to_string();
    let mut done: BTreeSet<_> =
        (0..rules.len()).filter(|&at| is_used(&rules, at)).map(|at| place(&rules[at])).collect();
    for (at, rule) in rules.iter().enumerate().filter(|(_, rule)| !inputs.is_empty() && done.insert(place(rule))) {
        let (label, section) = (rule.label(), &rule.parts[0].section);
        let why = match (shadow(&rules, at), seen.get(label)) {
            (Some(earlier), _) => format!("the <match> at {} takes them first; move this one above it", place(earlier)),
            (None, Some(tags)) => match rules[..at].iter().find(|earlier| earlier.takes_away(rule, tags)) {
                Some(earlier) => format!("the <match> at {} takes them first; move this one above it", place(earlier)),
                None => format!("no tag fits `{}`: {}", rule.pattern, instead_of(rule.pattern, tags)),
            },
            (None, None) if label == ROOT_LABEL => "every <source> sends its records to a label".into(),
            (None, None) => format!("nothing sends any to <label {label}>"),
        };
        diagnostics.warn(&section.place, format!("this {} gets no records, as {why}", section.name));
    }
    for input in inputs.iter().filter(|input| input.is_native) {
        // An output that workers share is a part of the first one's label only.
        for (label, tags) in flows_of_input(input, &labels).into_iter().filter(|(label, _)| !label.contains(' ')) {
            if !rules.iter().any(|rule| rule.label() == label && rule.is_match() && rule.may_take(&tags)) {
                let within = if label == ROOT_LABEL { String::new() } else { format!(" in <label {label}>") };
                let message = format!("no <match>{within} takes the tag `{tags}`, so these records are dropped");
                diagnostics.warn(input.section.place_of("tag"), message);
            }
        }
    }
}

fn rules(parts: &[Part]) -> Vec<Rule<'_>> {
    let mut rules: Vec<Rule<'_>> = Vec::new();
    for part in parts.iter().filter(|part| part.role != Role::Input) {
        match (part.section.name.as_str(), rules.last_mut()) {
            ("<store>" | "<secondary>", Some(rule)) => rule.parts.push(part),
            _ => {
                let pattern = part.text(ARGUMENT).unwrap_or_default();
                // Loading has reported a faulty pattern.
                let takes = pattern::matcher(pattern).unwrap_or_else(|_| Box::new(|_| true));
                let takes = Rc::new(move |tag: &str| takes(tag));
                rules.push(Rule { parts: vec![part], pattern, takes, is_reached: false });
            }
        }
    }
    rules
}

/// A rule that names Fluentd's own tags gets its log.
fn is_used(rules: &[Rule<'_>], at: usize) -> bool {
    let rule = &rules[at];
    (rule.is_reached || rule.label() == ROOT_LABEL && rule.pattern.contains("fluent.")) && shadow(rules, at).is_none()
}

/// The earlier `<match>` that takes all that this rule would, whatever tags there are.
fn shadow<'a>(rules: &'a [Rule<'a>], at: usize) -> Option<&'a Rule<'a>> {
    let rule = &rules[at];
    rules[..at].iter().filter(|earlier| earlier.label() == rule.label() && earlier.is_match()).find(|earlier| {
        let is_taken = |one: &str| earlier.alternatives().any(|it| it == one) || earlier.ends(&outline(one));
        rule.alternatives().all(is_taken)
    })
}

/// All the tags that a pattern takes, and perhaps more. The dot before `**` may be absent.
fn outline(pattern: &str) -> Tags {
    let marks = [".**", "*", "{", "\\", "/"];
    Tags::of_template(pattern.strip_suffix('.').unwrap_or(pattern), &marks)
}

impl Rule<'_> {
    fn label(&self) -> &str {
        &self.parts[0].labels.0
    }

    fn is_match(&self) -> bool {
        self.parts[0].role == Role::Output
    }

    fn alternatives(&self) -> impl Iterator<Item = &str> {
        self.pattern.split_whitespace().chain(self.pattern.trim().is_empty().then_some("**"))
    }

    fn may_take(&self, tags: &Tags) -> bool {
        match tags {
            Tags::Exactly(tag) => (self.takes)(tag),
            Tags::StartingWith(_) => self.alternatives().any(|pattern| outline(pattern).overlap(tags)),
        }
    }

    /// Whether it is sure that none of these go on to the next rule.
    fn ends(&self, tags: &Tags) -> bool {
        let takes_all = |pattern: &str| {
            let start = pattern.strip_suffix("**").filter(|start| !start.contains(['*', '{', '\\', '/']));
            start.is_some_and(|start| Tags::StartingWith(start.into()).include(tags))
        };
        self.is_match()
            && if let Tags::Exactly(tag) = tags { (self.takes)(tag) } else { self.alternatives().any(takes_all) }
    }

    fn takes_away(&self, from: &Rule<'_>, tags: &BTreeSet<Tags>) -> bool {
        self.label() == from.label() && tags.iter().any(|tags| self.ends(tags) && from.may_take(tags))
    }
}

/// Ruby code may emit anything anywhere.
fn everywhere(labels: &BTreeSet<String>) -> Vec<Flow> {
    labels.iter().map(|label| (label.clone(), Tags::ANY)).collect()
}

fn flows_of_input(input: &Part, labels: &BTreeSet<String>) -> Vec<Flow> {
    let extracts = input.section.get("<extract>").or(input.section.get("tag_key")).is_some();
    let tags = match (input.plugin.as_str(), input.text("tag")) {
        _ if !input.is_native => return everywhere(labels),
        (plugin, None) if plugin == "monitor_agent" || plugin.starts_with("prometheus") => return Vec::new(),
        ("tail", Some(tag)) => Tags::of_template(tag, &["*"]),
        ("syslog", Some(tag)) => Tags::StartingWith(format!("{tag}.")),
        ("tcp" | "udp" | "exec" | "sample" | "dummy" | "systemd", Some(tag)) if !extracts => Tags::Exactly(tag.into()),
        _ => Tags::ANY,
    };
    vec![(input.labels.1.clone(), tags)]
}

/// What a plugin emits when it gets records with these tags.
fn flows_of_rule(part: &Part, tags: &Tags, labels: &BTreeSet<String>) -> Vec<Flow> {
    let to = &part.labels.1;
    // A worker's own label has more to its name.
    let named = |name: &str| labels.iter().filter(|it| it.split(' ').next() == Some(name)).cloned().collect::<Vec<_>>();
    match (part.role, part.plugin.as_str()) {
        _ if !part.is_native => everywhere(labels),
        (Role::Output, "relabel") => vec![(to.clone(), tags.clone())],
        (Role::Output, "rewrite_tag_filter") => (nested_sections(&part.section, "<rule>"))
            .flat_map(|rule| {
                let tags = text_of(&rule, "tag").map_or(Tags::ANY, |tag| Tags::of_template(tag, &["$", "__"]));
                let labels =
                    text_of(&rule, "label").filter(|it| !it.is_empty()).map_or_else(|| vec![to.clone()], named);
                labels.into_iter().map(move |label| (label, tags.clone()))
            })
            .collect(),
        (Role::Output, "record_modifier" | "detect_exceptions" | "exec_filter") => vec![(to.clone(), Tags::ANY)],
        (Role::Filter, "concat") => {
            part.text("timeout_label").into_iter().flat_map(named).map(|label| (label, tags.clone())).collect()
        }
        _ => Vec::new(),
    }
}
