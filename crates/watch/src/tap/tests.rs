use skidway_plugin::testing::batch;
use skidway_plugin::{Level, Log};
use skidway_record::{Signal, Value as Field, Verdict};

use super::*;
use crate::Role;

/// What a tap of its own shows of a filter at work on these records.
fn watch(name: &str, rate: usize, records: &[&str], filter: impl FnOnce(&mut Batch)) -> Value {
    let stage = Stage::new(Role::Filter, &Log::new(format!("filter:test:{name}"), Level::Off), None, None);
    let choice = Choice { session: name.into(), stages: vec![name.parse().unwrap()], tags: Vec::new(), rate };
    let mut batch = batch(records);
    assert_eq!(read(choice.clone()).unwrap()["is_new"], true);
    let before = Before::take(&stage, &batch).unwrap();
    filter(&mut batch);
    before.finish(&stage, &batch, &[], Remainder::Dropped);
    read(choice).unwrap()
}

fn verdicts(answer: &Value) -> Vec<&str> {
    answer["events"].as_array().unwrap().iter().map(|event| event["verdict"].as_str().unwrap()).collect()
}

#[test]
fn a_change_names_its_fields() {
    let new = batch(&[r#"{"a":{"b":2,"c":1},"new":null}"#]);
    let answer = watch("change", 5, &[r#"{"a":{"b":1,"c":1},"old":[1]}"#], |batch| {
        batch.records[0].body = batch.store.import_fields(&new.store, new.records[0].body);
    });
    let expected = json!([
        { "path": ["record", "a", "b"], "before": 1, "after": 2 },
        { "path": ["record", "old"], "before": [1] },
        { "path": ["record", "new"], "after": null },
    ]);
    assert_eq!(answer["events"][0]["changes"], expected);
}

#[test]
fn a_record_beyond_the_sample_is_not_taken_for_one_in_it() {
    let answer = watch("beyond", 3, &[r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#, r#"{"n":1}"#, r#"{"n":3}"#], |batch| {
        let mut all =
            [Verdict::Drop, Verdict::Keep, Verdict::Reject("no".into()), Verdict::Keep, Verdict::Keep].into_iter();
        batch.edit(|_, _| all.next().unwrap());
    });
    assert_eq!((verdicts(&answer), &answer["skipped"]), (vec!["dropped", "unchanged", "rejected"], &json!(2)));
}

#[test]
fn records_that_are_written_anew_are_paired_by_their_content() {
    let answer = watch("anew", 9, &[r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#], |old| {
        let new = batch(&[r#"{"n":2,"m":0}"#, r#"{"x":0}"#]);
        old.records.clear();
        new.records.iter().for_each(|record| old.import(&new.store, *record));
    });
    assert_eq!(verdicts(&answer), ["dropped", "changed", "dropped", "added"]);
    assert_eq!(answer["events"][1]["is_guess"], true);
}

#[test]
fn a_large_record_is_not_copied() {
    let answer = watch("large", 1, &["{}"], |batch| {
        let (key, text) = (batch.store.add_text("k"), batch.store.add_text(vec![b'x'; 1 << 20]));
        batch.store.append(&mut batch.records[0].body, key, Field::Str(text));
    });
    assert_eq!((verdicts(&answer), &answer["events"][0]["after"]), (vec!["passed"], &Value::Null));
}

#[test]
fn a_drop_and_a_split_are_not_taken_for_changes() {
    let answer = watch("split", 9, &[r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#], |old| {
        let new = batch(&[r#"{"half":3}"#]);
        old.records.remove(0);
        old.import(&new.store, new.records[0]);
    });
    assert_eq!(verdicts(&answer), ["dropped", "unchanged", "unchanged", "added"]);
}

#[test]
fn metrics_are_not_shown_as_bytes() {
    let mut batch = Batch { signal: Signal::Metrics, ..Batch::new("m".into()) };
    batch.push_otlp(b"\x0a\x00");
    assert_eq!(describe_small_record(&batch, &batch.records[0])["record"], json!({ "metrics": "2 bytes of OTLP" }));
}
