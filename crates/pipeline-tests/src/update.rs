//! `--update`: each failing case comes to expect what arrived, in the form in which it was written.

use serde_json::{Value, json};
use skidway_options::{Diagnostics, Source};

use crate::compare::{align, faults};
use crate::difference::{at_path, differences};
use crate::rewrite::Editor;
use crate::run::{Got, Results};
use crate::suite::{Case, Wanted};
use crate::values::{self, Object, time_text};
use crate::{Suite, Verdict};

/// The file's new text and the number of cases that change. An error says why it can't be updated.
pub fn updated_text(suite: &Suite, verdicts: &[Verdict]) -> Result<(String, usize), String> {
    if suite.source.text.lines().any(|line| line.contains('\r')) {
        return Err("a line ends with CR alone; save it with LF or CRLF line ends".into());
    }
    let (mut editor, mut wanted, mut count) = (Editor::new(&suite.source.text), Vec::new(), 0);
    for (case, verdict) in suite.cases.iter().zip(verdicts) {
        let old = values::of_node(&case.node);
        let new = verdict.results.as_ref().map_or_else(|| old.clone(), |results| updated_case(case, &old, results));
        count += usize::from(new != old);
        editor.change_item(&case.node, &new);
        wanted.push(new);
    }
    let text = editor.finish();
    let source = Source::new(suite.source.name.clone(), text.clone());
    let cases = Suite::parse(source, true, &mut Diagnostics::default()).map_or_else(Vec::new, |suite| suite.cases);
    if cases.iter().map(|case| values::of_node(&case.node)).ne(wanted) {
        return Err("its layout is too intricate, as with an anchor that cases share; edit it by hand".into());
    }
    Ok((text, count))
}

fn updated_case(case: &Case, old: &Value, results: &Results) -> Value {
    let has_blank = case.outputs.iter().any(|it| old["expect"][&it.output].is_null());
    if case.asserts() && !has_blank && faults(case, results).is_empty() {
        return old.clone();
    }
    let (mut new, mut expect) = (old.as_object().cloned().unwrap_or_default(), Object::new());
    for (it, &output) in case.outputs.iter().zip(&results.expected) {
        expect.insert(
            it.output.clone(),
            updated_list(&old["expect"][&it.output], &it.records, &results.outputs[output].1),
        );
    }
    // What a case leaves unsaid stays so, unless it has said nothing of outputs.
    if case.is_dropped || case.outputs.is_empty() {
        let others =
            results.outputs.iter().enumerate().filter(|(at, it)| !results.expected.contains(at) && !it.1.is_empty());
        expect.extend(others.map(|(_, (name, got))| (name.clone(), updated_list(&Value::Null, &[], got))));
    }
    let letters = updated_list(&old["dead_letters"], &case.dead_letters, &results.dead_letters);
    let (has_outputs, has_letters) = (!expect.is_empty(), !results.dead_letters.is_empty());
    let changes = [("expect", has_outputs, expect.into()), ("dead_letters", has_letters, letters)];
    for (key, is_kept, value) in changes.into_iter().chain([("dropped", !has_outputs && !has_letters, true.into())]) {
        _ = if is_kept { new.insert(key.into(), value) } else { new.shift_remove(key) };
    }
    new.into()
}

fn updated_list(old: &Value, wanted: &[Wanted], got: &[Got]) -> Value {
    let mut written = old.as_array().map_or(std::slice::from_ref(old), Vec::as_slice).iter();
    let mut items = Vec::new();
    for pair in align(wanted, got) {
        let old = pair.0.and_then(|_| written.next()?.as_object());
        items.extend(
            pair.1
                .map(|(_, got)| pair.0.zip(old).map_or_else(|| new_item(got), |(it, old)| updated_item(old, it, got))),
        );
    }
    if old.is_object() && items.len() == 1 { items.remove(0) } else { items.into() }
}

fn new_item(got: &Got) -> Value {
    match &got.failure {
        Some((_, reason)) => json!({ "record": got.record, "reason": reason }),
        None => json!({ "record": got.record }),
    }
}

fn updated_item(old: &Object, wanted: &Wanted, got: &Got) -> Value {
    if differences(wanted, got).is_empty() {
        return old.clone().into();
    }
    let reason = got.failure.as_ref().map_or("", |(_, reason)| reason);
    let absent: Vec<_> = wanted.absent.iter().filter(|key| at_path(&got.record, key).is_none()).collect();
    let mut new = Object::new();
    for (key, value) in old {
        let value = match (key.as_str(), value) {
            ("record", _) => got.record.clone().into(),
            ("has", Value::Object(fields)) => Some(same_fields(fields, &got.record)).filter(|it| !it.is_empty()).into(),
            ("absent", _) if absent.len() < wanted.absent.len() => (!absent.is_empty()).then(|| json!(absent)).into(),
            ("tag", _) if wanted.tag.as_ref() != Some(&got.tag) => got.tag.as_str().into(),
            ("time", _) if wanted.time != Some(got.time) => time_text(got.time).into(),
            ("reason", _) if wanted.reason.as_ref().is_some_and(|part| !reason.contains(part)) => reason.into(),
            _ => value.clone(),
        };
        new.extend((!value.is_null()).then(|| (key.clone(), value)));
    }
    if new.is_empty() { new_item(got) } else { new.into() }
}

/// What the record has under the keys that a `has` names.
fn same_fields(named: &Object, record: &Object) -> Object {
    let field = |(key, value): (&String, &Value)| {
        let found = record.get(key)?;
        let inner = value.as_object().zip(found.as_object()).map(|(named, found)| same_fields(named, found));
        Some((key.clone(), inner.filter(|it| !it.is_empty()).map_or_else(|| found.clone(), Value::Object)))
    };
    named.iter().filter_map(field).collect()
}
