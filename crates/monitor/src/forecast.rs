//! The ways that records should take, for the page to draw before any has. It follows a few likely tags of each
//! input through the rules, and so may miss a way. The analysis of `skidway check` would draw too many, as it takes
//! an unknown tag to reach everything.

use std::collections::BTreeSet;

use skidway_config_files::outline::{Part, Role};
use skidway_fluentd_base::{ARGUMENT, nested_sections, pattern, text_of};
use skidway_regex::Regex;
use skidway_select::wildcard;

/// The inputs that may take a record's tag from its sender.
const OPEN_INPUTS: [&str; 5] = ["forward", "unix", "http", "opentelemetry", "kafka"];
/// Bounds the work for a config whose rules retag each other's records.
const MAX_TRIPS: usize = 4096;

type Matcher = Box<dyn Fn(&str) -> bool>;

/// A filter or an output, by its place among the parts.
struct Rule {
    place: usize,
    takes: Matcher,
    /// Tags that it is written for.
    examples: Vec<String>,
}

/// Records with a tag, which leave the part at a place for the first rule of a label.
type Trip = (usize, String, String);

/// From one place among the parts to another.
pub fn links(parts: &[Part]) -> BTreeSet<(usize, usize)> {
    // In a Fluent Bit config, every filter comes before every output.
    let mut rules: Vec<_> = parts.iter().enumerate().filter_map(|(place, part)| Rule::of(place, part)).collect();
    rules.sort_by_key(|rule| parts[rule.place].role == Role::Output && !is_fluentd(&parts[rule.place]));
    let trips = |place: usize| -> Vec<Trip> {
        let tags = new_tags(&parts[place]).into_iter().flat_map(|template| likely_tags(&template, &rules));
        tags.map(|tag| (place, parts[place].labels.1.clone(), tag)).collect()
    };
    let inputs = (0..parts.len()).filter(|&place| parts[place].role == Role::Input);
    let (mut waiting, mut seen, mut links) =
        (inputs.flat_map(trips).collect::<Vec<_>>(), BTreeSet::new(), BTreeSet::new());
    let mut has_emitted = BTreeSet::new();
    while let Some(trip) = waiting.pop().filter(|_| seen.len() < MAX_TRIPS) {
        let (mut last, label, tag) = trip.clone();
        if !seen.insert(trip) {
            continue;
        }
        for rule in rules.iter().filter(|rule| parts[rule.place].labels.0 == label && (rule.takes)(&tag)) {
            let part = &parts[rule.place];
            let is_within = |place: &usize| ["<store>", "<secondary>"].contains(&&*parts[*place].section.name);
            for place in [rule.place].into_iter().chain((rule.place + 1..parts.len()).take_while(is_within)) {
                match (&*parts[place].section.name, &*parts[place].plugin) {
                    (_, "copy" | "roundrobin") => continue,
                    (_, "relabel") => waiting.push((last, parts[place].labels.1.clone(), tag.clone())),
                    ("<secondary>", _) => _ = links.insert((place - 1, place)),
                    _ => _ = links.insert((last, place)),
                }
                if has_emitted.insert(place) {
                    waiting.extend(trips(place));
                }
            }
            match part.role {
                Role::Filter => last = rule.place,
                _ if is_fluentd(part) => break,
                _ => {}
            }
        }
    }
    links
}

fn is_fluentd(part: &Part) -> bool {
    part.section.name.starts_with('<')
}

impl Rule {
    fn of(place: usize, part: &Part) -> Option<Rule> {
        let (text, takes): (_, Matcher) = match (part.role, &*part.section.name) {
            (_, "<filter>" | "<match>") => {
                let text = part.text(ARGUMENT).unwrap_or_default();
                (text, pattern::matcher(text).ok()?)
            }
            (Role::Filter | Role::Output, _) if !is_fluentd(part) => {
                let regex = part.text("match_regex").and_then(|text| Regex::new(text).ok());
                let text = part.text("match").unwrap_or(if regex.is_some() { "" } else { "*" });
                let pattern = text.to_owned();
                let fits =
                    move |tag: &str| regex.as_ref().is_some_and(|it| it.is_match(tag.as_bytes()).unwrap_or(false));
                (text, Box::new(move |tag: &str| wildcard::fits(&pattern, tag) || fits(tag)))
            }
            _ => return None,
        };
        Some(Rule { place, takes, examples: text.split_whitespace().map(|it| it.replace('*', "x")).collect() })
    }
}

/// The templates of the tags that a plugin gives.
fn new_tags(part: &Part) -> Vec<String> {
    let own = part.text("tag").or(part.tag.as_deref());
    match (part.role, part.plugin.as_str()) {
        (Role::Input, "syslog") if is_fluentd(part) => own.map(|tag| format!("{tag}.*")).into_iter().collect(),
        (Role::Input, plugin) if OPEN_INPUTS.contains(&plugin) && part.text("tag").is_none() => vec!["*".into()],
        (Role::Input, plugin) if plugin == "monitor_agent" || plugin.starts_with("prometheus") => {
            own.map(Into::into).into_iter().collect()
        }
        (Role::Input, _) | (_, "log_to_metrics") => vec![own.unwrap_or("*").into()],
        (_, "rewrite_tag") => part.rewritten_tags().flatten().collect(),
        (_, "rewrite_tag_filter") => {
            nested_sections(&part.section, "<rule>").filter_map(|rule| text_of(&rule, "tag").map(Into::into)).collect()
        }
        (Role::Output, "detect_exceptions" | "exec_filter" | "record_modifier") => vec![own.unwrap_or("*").into()],
        _ => Vec::new(),
    }
}

/// For a template with a gap, each tag that a rule is written for and that begins as the template does.
fn likely_tags(template: &str, rules: &[Rule]) -> BTreeSet<String> {
    let Some((start, _)) = template.split_once(['*', '$', '<']) else { return [template.to_owned()].into() };
    let examples = rules.iter().flat_map(|rule| &rule.examples).filter(|example| example.starts_with(start));
    examples.cloned().chain([format!("{start}x")]).collect()
}

#[cfg(test)]
mod tests {
    use skidway_options::Section;

    use super::*;

    fn part(role: Role, plugin: &str, lines: &str) -> Part {
        Part::new(role, plugin, plugin, &Section::from_lines("main.conf", lines))
    }

    #[test]
    fn a_tag_passes_the_filters_and_reaches_each_output_that_takes_it() {
        let parts = [
            part(Role::Input, "tail", "tag kube.*"),
            part(Role::Input, "systemd", "tag host"),
            part(Role::Output, "es", "match kube.web.*"),
            part(Role::Output, "file", "match_regex ^(host|alert)$"),
            part(Role::Filter, "rewrite_tag", "match kube.*\nrule $a b alert true"),
            part(Role::Output, "null", "match none"),
        ];
        assert_eq!(Vec::from_iter(links(&parts)), [(0, 4), (1, 3), (4, 2), (4, 3)]);
    }

    #[test]
    fn the_first_match_ends_the_way_and_relabel_leads_on() {
        let directive = |name: &str, role, plugin, pattern: &str, labels: (&str, &str)| {
            let mut part = part(role, plugin, &format!("tag app\n{ARGUMENT} {pattern}"));
            (part.section.name, part.labels) = (name.into(), (labels.0.into(), labels.1.into()));
            part
        };
        let parts = [
            directive("<source>", Role::Input, "sample", "-", ("", "")),
            directive("<match>", Role::Output, "copy", "app.**", ("", "")),
            directive("<store>", Role::Output, "file", "-", ("", "")),
            directive("<store>", Role::Output, "relabel", "-", ("", "@A")),
            directive("<match>", Role::Output, "null", "**", ("", "")),
            directive("<match>", Role::Output, "stdout", "**", ("@A", "@A")),
        ];
        assert_eq!(Vec::from_iter(links(&parts)), [(0, 2), (0, 5)]);
    }
}
