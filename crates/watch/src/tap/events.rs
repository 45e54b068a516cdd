//! From a sample to one event for each record.

use serde_json::{Map, Value, json};

use super::sample::{Excerpt, Fate, Outcome, Remainder, Sample};
use super::values::{changes, describe_record, time_text};

/// How many records are compared with a result whose origin is not known.
const MAX_CANDIDATES: usize = 64;

pub(super) fn of(sample: &Sample) -> Vec<Value> {
    let records = describe(&sample.records);
    let event = |verdict: &str, own: Value| {
        let (when, tag) = (time_text(sample.when), &*sample.records.batch.tag);
        let mut event =
            json!({ "seen": when, "stage": sample.stage, "kind": sample.role.name(), "tag": tag, "verdict": verdict });
        if let (Value::Object(all), Value::Object(own)) = (&mut event, own) {
            all.extend(own);
        }
        event
    };
    match &sample.fate {
        Fate::Plain(verdict) => records.into_iter().map(|record| event(verdict, json!({ "after": record }))).collect(),
        Fate::Filtered(outcome) => fates(&records, outcome).into_iter().map(|(name, own)| event(name, own)).collect(),
    }
}

/// `null` for a record that is too large.
fn describe(Excerpt { batch, records }: &Excerpt) -> Vec<Value> {
    records.iter().map(|record| record.map_or(Value::Null, |it| describe_record(batch, &it))).collect()
}

/// The verdicts in the order of the records, and then those on what the filter has added.
fn fates(before: &[Value], outcome: &Outcome) -> Vec<(&'static str, Value)> {
    let results = describe(&outcome.results);
    let origins = find_origins(before, &results, outcome);
    let retagged = outcome.retagged.iter().flat_map(|all| describe(all).into_iter().map(|it| (&*all.batch.tag, it)));
    let mut retagged: Vec<_> = retagged.collect();
    let mut fates = Vec::new();
    for (place, record) in before.iter().enumerate() {
        let copy = retagged.iter().position(|(_, copy)| copy == record).map(|at| retagged.remove(at));
        fates.extend(copy.iter().map(|(tag, _)| ("retagged", json!({ "before": record, "new_tag": tag }))));
        let Some(at) = origins.iter().position(|origin| *origin == Some(place)) else {
            let verdict = match outcome.remainder {
                Remainder::Dropped => "dropped",
                Remainder::Held => "held",
                Remainder::Taken => "taken",
            };
            fates.extend(copy.is_none().then(|| (verdict, json!({ "before": record }))));
            continue;
        };
        let (after, (known, reason)) = (&results[at], &outcome.origins[at]);
        let changes = changes(record, after);
        let (verdict, mut own) = match reason {
            Some(reason) => ("rejected", json!({ "before": record, "reason": reason })),
            None if record.is_null() || after.is_null() => ("passed", json!({ "before": record, "after": after })),
            None if changes.is_empty() => ("unchanged", json!({ "before": record, "after": after })),
            None => ("changed", json!({ "before": record, "after": after, "changes": changes })),
        };
        if known.is_none() && record != after {
            own["is_guess"] = true.into();
        }
        fates.push((verdict, own));
    }
    // Otherwise they may come from records beyond the sample.
    if outcome.is_whole {
        let unpaired = results.iter().zip(&outcome.origins).zip(origins).filter(|(_, origin)| origin.is_none());
        fates.extend(unpaired.map(|((record, (_, reason)), _)| match reason {
            Some(reason) => ("rejected", json!({ "before": record, "reason": reason })),
            None => ("added", json!({ "after": record })),
        }));
        fates.extend(retagged.into_iter().map(|(tag, copy)| ("retagged", json!({ "after": copy, "new_tag": tag }))));
    }
    fates
}

/// A result whose origin is not known gets the most similar record that is free and keeps the order.
fn find_origins(before: &[Value], results: &[Value], outcome: &Outcome) -> Vec<Option<usize>> {
    let mut is_free = vec![true; before.len()];
    let mut claim = |place: usize| std::mem::take(&mut is_free[place]);
    let mut origins: Vec<_> = outcome.origins.iter().map(|(origin, _)| origin.filter(|&at| claim(at))).collect();
    let has_failed = |at: usize| outcome.origins[at].1.is_some();
    let mut next = 0;
    for at in 0..results.len() {
        if at > 0 && has_failed(at) != has_failed(at - 1) {
            next = 0;
        }
        if origins[at].is_none() {
            let known = (at..results.len()).take_while(|&later| has_failed(later) == has_failed(at));
            let end = known.filter_map(|later| origins[later]).next().unwrap_or(before.len());
            let candidates = (next..end).filter(|&place| is_free[place]).take(MAX_CANDIDATES);
            let scored = candidates.map(|place| (shared_values(&before[place], &results[at]), place));
            let best = scored.min_by_key(|&(score, place)| (usize::MAX - score, place));
            let least = |place: usize| if outcome.is_whole { 1 } else { body(&before[place]).map_or(1, Map::len) };
            origins[at] = best.filter(|&(score, place)| score >= least(place).max(1)).map(|(_, place)| place);
        }
        if let Some(place) = origins[at] {
            (is_free[place], next) = (false, place + 1);
        }
    }
    origins
}

fn body(record: &Value) -> Option<&Map<String, Value>> {
    record["record"].as_object()
}

fn shared_values(before: &Value, after: &Value) -> usize {
    let (Some(before), Some(after)) = (body(before), body(after)) else { return 0 };
    before.iter().filter(|&(key, value)| after.get(key) == Some(value)).count()
}
