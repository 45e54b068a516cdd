//! `<worker>`. Skidway is one process, so what matters is which rules the records of each source meet.

use std::ops::RangeInclusive;

use skidway_fluentd_base::ARGUMENT;
use skidway_options::{Diagnostics, Entry, NodeKind, suggestion};
use skidway_plugin::ERROR_LABEL;

use crate::own_log;

const MAX_WORKERS: u32 = 256;
const DIRECTIVES: [&str; 6] = ["<source>", "<filter>", "<match>", "<label>", "<system>", "<worker>"];

/// Sources, with the rules and labels that their workers have.
pub(crate) struct Group<'a> {
    /// The lowest of its workers.
    pub worker: u32,
    /// Each with its worker.
    pub sources: Vec<(u32, &'a Entry)>,
    /// `<filter>`, `<match>` and `<label>`.
    pub routing: Vec<&'a Entry>,
}

pub(crate) fn children(section: &Entry) -> &[Entry] {
    match &section.value.kind {
        NodeKind::Map(entries) => entries,
        _ => &[],
    }
}

pub(crate) fn setting<'a>(section: &'a Entry, key: &str) -> Option<&'a str> {
    children(section).iter().find(|entry| entry.key == key)?.value.as_text()
}

pub(crate) fn argument(section: &Entry) -> &str {
    setting(section, ARGUMENT).unwrap_or_default()
}

/// Warns of what Fluentd would ignore here.
pub(crate) fn warn_of_strays(entries: &[Entry], known: &[&str], diagnostics: &mut Diagnostics) {
    for Entry { key, place, .. } in entries.iter().filter(|it| it.key != ARGUMENT && !known.contains(&it.key.as_str()))
    {
        diagnostics.warn(place, format!("`{key}` has no meaning here, and is ignored{}", suggestion(key, known)));
    }
}

/// The first group has worker 0, and with it the sources that stand in no `<worker>`.
pub(crate) fn groups<'a>(top: &'a [Entry], workers: u32, diagnostics: &mut Diagnostics) -> Vec<Group<'a>> {
    warn_of_strays(top, &DIRECTIVES, diagnostics);
    let mut parts = vec![(0..=u32::MAX, top)];
    for section in top.iter().filter(|entry| entry.key == "<worker>") {
        warn_of_strays(children(section), &DIRECTIVES[..4], diagnostics);
        match range(argument(section), workers) {
            Ok(range) => parts.push((range, children(section))),
            Err(why) => _ = diagnostics.error(&section.place, why),
        }
    }
    check_single_labels(parts[1..].iter().flat_map(|(_, entries)| *entries), diagnostics);
    let mut firsts: Vec<_> = parts.iter().map(|(range, _)| *range.start()).collect();
    firsts.sort_unstable();
    firsts.dedup();
    let mut groups: Vec<Group<'a>> = Vec::new();
    for worker in firsts {
        let seen = parts.iter().filter(|(range, _)| range.contains(&worker)).flat_map(|(_, entries)| *entries);
        let routing: Vec<_> = seen.filter(|entry| DIRECTIVES[1..4].contains(&entry.key.as_str())).collect();
        let own = parts.iter().filter(|(range, _)| *range.start() == worker).flat_map(|(_, entries)| *entries);
        let sources = own.filter(|entry| entry.key == "<source>").map(|source| (worker, source));
        let addresses = |entries: &[&Entry]| entries.iter().map(|entry| std::ptr::from_ref(*entry)).collect::<Vec<_>>();
        match groups.iter_mut().find(|group| addresses(&group.routing) == addresses(&routing)) {
            Some(group) => group.sources.extend(sources),
            None => groups.push(Group { worker, sources: sources.collect(), routing }),
        }
    }
    groups
}

/// The engine has one `@ERROR`, and there is one log, so only one worker's label for each can run.
fn check_single_labels<'a>(of_workers: impl Iterator<Item = &'a Entry> + Clone, diagnostics: &mut Diagnostics) {
    for name in [ERROR_LABEL, own_log::LABEL] {
        let mut labels = of_workers.clone().filter(|entry| entry.key == "<label>" && argument(entry) == name);
        let Some(first) = labels.next() else { continue };
        for other in labels.filter(|other| !reads_the_same(first, other)) {
            let fault =
                format!("this <label {name}> differs from the one at {}, and all workers share one", first.place);
            match name {
                ERROR_LABEL => _ = diagnostics.error(&other.place, format!("{fault}; join them outside <worker>")),
                _ => diagnostics.warn(&other.place, format!("{fault}: that of the lowest worker")),
            }
        }
    }
}

fn reads_the_same(a: &Entry, b: &Entry) -> bool {
    (&a.key, a.value.as_text(), children(a).len()) == (&b.key, b.value.as_text(), children(b).len())
        && children(a).iter().zip(children(b)).all(|(a, b)| reads_the_same(a, b))
}

fn range(text: &str, workers: u32) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(_), Ok(MAX_WORKERS..)) => Err(format!("there may be {MAX_WORKERS} workers")),
        (Ok(_), Ok(last)) if last >= workers => Err(format!("there is no worker {last}, as `workers` is {workers}")),
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("<worker> takes a number or a range, such as 0 or 1-3".into()),
    }
}
