//! What a case expects against what arrived, output by output.

use serde_json::Value;
use skidway_engine::units::records;
use skidway_options::Place;
use skidway_plugin::metrics::Loss;

use crate::difference::{differences, shown};
use crate::run::{Got, Results};
use crate::suite::{Case, Wanted};

/// How many records that differ, and how many that are missing or too many, are shown for one output.
const MAX_SHOWN: usize = 5;
/// How many records in a row may be missing or too many, with those after them still paired rightly.
const MAX_GAP: usize = 64;

/// Each is a heading that starts with a place, and indented lines.
pub(crate) fn faults(case: &Case, results: &Results) -> Vec<String> {
    let mut faults = Vec::new();
    for (it, &output) in case.outputs.iter().zip(&results.expected) {
        let elsewhere = whereabouts(results, Some(output));
        faults.extend(of_list(&it.output, &it.place, &it.records, &results.outputs[output].1, elsewhere));
    }
    if case.is_dropped {
        let others = results.outputs.iter().enumerate().filter(|(output, _)| !results.expected.contains(output));
        faults.extend(others.flat_map(|(_, (name, got))| of_list(name, &case.place, &[], got, Vec::new())));
    }
    let elsewhere = whereabouts(results, None);
    faults.extend(of_list("the dead letters", &case.place, &case.dead_letters, &results.dead_letters, elsewhere));
    faults
}

/// Why a case that passes may prove less than it seems to.
pub(crate) fn doubts(case: &Case, results: &Results) -> Vec<String> {
    let mut doubts = Vec::new();
    // With a mistyped tag, it says nothing about the filters.
    if results.is_unrouted() && case.outputs.iter().all(|it| it.records.is_empty()) {
        doubts.push("records are dropped here because no output takes their tag".into());
    }
    for output in results.unfollowed.iter().filter(|output| !results.expected.contains(output)) {
        if let (name, [_, ..]) = (&results.outputs[*output].0, &results.outputs[*output].1[..]) {
            doubts.push(format!("records end at {name}, a buffered Ruby output; what it would emit is not followed"));
        }
    }
    for (it, &output) in case.outputs.iter().zip(&results.expected) {
        // Under `record`, it is a fault.
        let inexact = it.records.iter().zip(&results.outputs[output].1).filter(|(wanted, _)| wanted.record.is_none());
        let key = inexact.flat_map(|(_, got)| &got.repeated_keys).next();
        doubts.extend(key.map(|key| format!("{} gets a record that has the key {key:?} more than once", it.output)));
    }
    doubts
}

/// Where records went that this output didn't get.
fn whereabouts(results: &Results, output: Option<usize>) -> Vec<String> {
    let drops = results.drops.iter().map(|((stage, reason), &count)| match reason {
        _ if reason == Loss::Filtered.name() => format!("hint: {} dropped {}", in_words(stage), records(count)),
        _ if reason == Loss::NoOutput.name() => format!("hint: no output takes the tag of {}", records(count)),
        _ => format!("hint: {} dropped {} as {}", in_words(stage), records(count), reason.replace('_', " ")),
    });
    let others = results.outputs.iter().enumerate().filter(|(at, (_, got))| Some(*at) != output && !got.is_empty());
    let others = others.map(|(_, (name, got))| {
        format!("hint: {name} got {}, the first with the tag {}", records(got.len()), got[0].tag)
    });
    drops.chain(others).collect()
}

/// "the filter lua.0" for `filter:lua:lua.0`.
fn in_words(stage: &str) -> String {
    match stage.splitn(3, ':').collect::<Vec<_>>()[..] {
        [kind, _, name] => format!("the {kind} {name}"),
        _ => stage.to_owned(),
    }
}

fn of_list(name: &str, place: &Place, wanted: &[Wanted], got: &[Got], elsewhere: Vec<String>) -> Vec<String> {
    let (mut faults, mut unpaired) = (Vec::new(), Vec::new());
    for pair in align(wanted, got) {
        match pair {
            (Some(wanted), Some((index, got))) => {
                let heading = format!("{}: record {} of {name} differs", wanted.place, index + 1);
                let lines = differences(wanted, got);
                faults.extend((!lines.is_empty()).then(|| indented(heading, &lines)));
            }
            (Some(wanted), None) => {
                let fields = wanted.record.clone().or_else(|| wanted.has.clone());
                let fields = fields.map_or_else(String::new, |fields| format!(": {}", shown(&fields.into())));
                unpaired.push(format!("- missing, from line {}{fields}", wanted.place.line));
            }
            (None, Some((_, got))) => {
                let why = got.failure.iter().map(|(stage, why)| format!("\n  set aside by {}: {why}", in_words(stage)));
                let record = shown(&Value::Object(got.record.clone()));
                unpaired.push(format!("+ not expected, with the tag {}: {record}{}", got.tag, String::from_iter(why)));
            }
            (None, None) => {}
        }
    }
    shorten(&mut faults);
    shorten(&mut unpaired);
    if !unpaired.is_empty() {
        unpaired.extend(elsewhere.into_iter().filter(|_| got.len() < wanted.len()));
        let count = |count| if count == 0 { "none".to_owned() } else { records(count) };
        let heading = format!("{place}: {name} got {}, expected {}", count(got.len()), count(wanted.len()));
        faults.push(indented(heading, &unpaired));
    }
    faults
}

fn indented(heading: String, lines: &[String]) -> String {
    heading + &lines.iter().flat_map(|it| it.lines()).flat_map(|line| ["\n  ", line]).collect::<String>()
}

fn shorten(items: &mut Vec<String>) {
    if items.len() > MAX_SHOWN {
        let more = format!("and {} more", items.len() - MAX_SHOWN);
        items.splice(MAX_SHOWN.., [more]);
    }
}

pub(crate) type Pair<'a> = (Option<&'a Wanted>, Option<(usize, &'a Got)>);

/// Pairs them in order, so that one record too many or too few doesn't make all later ones differ.
pub(crate) fn align<'a>(wanted: &'a [Wanted], got: &'a [Got]) -> Vec<Pair<'a>> {
    let fits = |at: usize, index: usize| differences(&wanted[at], &got[index]).is_empty();
    let (mut pairs, mut at, mut index) = (Vec::new(), 0, 0);
    while at < wanted.len() || index < got.len() {
        let (wanted_left, got_left) = (wanted.len() - at, got.len() - index);
        let mut gaps = 1..=wanted_left.abs_diff(got_left).min(MAX_GAP);
        let (takes_wanted, takes_got) = match (wanted_left, got_left) {
            (0, _) | (_, 0) => (wanted_left > 0, got_left > 0),
            _ if fits(at, index) => (true, true),
            _ if wanted_left > got_left => (true, !gaps.any(|gap| fits(at + gap, index))),
            _ => (!gaps.any(|gap| fits(at, index + gap)), true),
        };
        pairs.push((takes_wanted.then(|| &wanted[at]), takes_got.then(|| (index, &got[index]))));
        (at, index) = (at + usize::from(takes_wanted), index + usize::from(takes_got));
    }
    pairs
}
