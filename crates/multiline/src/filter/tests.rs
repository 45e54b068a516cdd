use std::time::Instant;

use skidway_plugin::testing::{apply, batch, bodies, build, watched_ack};
use skidway_plugin::{Ack, FilterContext, Outcome, Release};
use skidway_record::{Batch, Group, Value, json};

use super::streams::IDLE;
use super::*;
use crate::group::MAX_GROUPS;

const ERROR: &str = r#"{"n":1,"log":"a.Error: x"}"#;
const FRAME: &str = r#"{"n":2,"log":" at f"}"#;
const JOINED: &str = r#"{"n":1,"log":"a.Error: x\n at f"}"#;

fn java(more: &str) -> Box<dyn Filter> {
    build(&PLUGIN, &format!("multiline.parser java\nmultiline.key_content log\n{more}")).unwrap()
}

fn partial() -> Box<dyn Filter> {
    build(&PLUGIN, "mode partial_message\nmultiline.key_content log").unwrap()
}

fn pass(filter: &mut dyn Filter, mut batch: Batch, ack: Ack) -> (Batch, Ack) {
    let mut context = FilterContext { ack, retagged: Vec::new() };
    filter.apply(&mut batch, &mut context);
    (batch, context.ack)
}

fn released(filter: &mut dyn Filter, which: Release) -> Vec<String> {
    filter.release(which).iter().flat_map(|(batch, _)| bodies(batch)).collect()
}

#[test]
fn a_token_settles_only_with_the_records_that_were_held() {
    let mut filter = java("");
    let [(first, first_outcome), (second, second_outcome)] = [watched_ack(), watched_ack()];
    pass(&mut *filter, batch(&[ERROR]), first).1.settle();
    assert_eq!(first_outcome.get(), None);

    let (out, ack) = pass(&mut *filter, batch(&[FRAME, ERROR]), second);
    assert_eq!((bodies(&out), first_outcome.get()), (vec![JOINED.to_owned()], None));
    ack.settle();
    assert_eq!((first_outcome.get(), second_outcome.get()), (Some(&Outcome::Settled), None));

    filter.release(Release::All).into_iter().for_each(|(_, ack)| ack.settle());
    assert_eq!(second_outcome.get(), Some(&Outcome::Settled));
}

#[test]
fn sources_tags_and_scopes_stay_apart() {
    let mut filter = java("");
    apply(&mut *filter, &[ERROR]);
    let mut scoped = batch(&[FRAME]);
    scoped.group = Some(Group { metadata: Default::default(), attributes: scoped.records[0].body });
    for other in [Batch { source: 1, ..batch(&[FRAME]) }, Batch { tag: "other".into(), ..batch(&[FRAME]) }, scoped] {
        assert_eq!(bodies(&pass(&mut *filter, other, Ack::none()).0), [FRAME]);
    }
    assert!(apply(&mut *filter, &[FRAME]).records.is_empty());
    assert_eq!(released(&mut *filter, Release::All), [JOINED]);
}

#[test]
fn a_held_group_goes_out_as_from_the_latest_file() {
    let mut filter = java("");
    (1..=2).for_each(|file| pass(&mut *filter, Batch { file, ..batch(&[ERROR]) }, Ack::none()).1.settle());
    assert_eq!(filter.release(Release::All)[0].0.file, 2);
}

#[test]
fn a_quiet_group_goes_out_and_then_its_stream_is_freed() {
    let mut filter = java("flush_ms 30000");
    let start = Instant::now();
    apply(&mut *filter, &[ERROR, FRAME]);
    let due = filter.deadline().unwrap();
    assert!(released(&mut *filter, Release::Due(start + Duration::from_secs(29))).is_empty());
    assert_eq!(released(&mut *filter, Release::Due(due)), [JOINED]);
    assert!(released(&mut *filter, Release::Due(due + IDLE)).is_empty());
    assert_eq!(filter.deadline(), None);
}

#[test]
fn without_a_buffer_a_group_ends_with_its_batch() {
    assert_eq!(bodies(&apply(&mut *java("buffer off"), &[ERROR, FRAME])), [JOINED]);
}

#[test]
fn the_metadata_of_all_lines_is_kept_without_repeats() {
    let mut filter = java("");
    for (line, metadata) in [(ERROR, r#"{"id":[1],"a":"x"}"#), (FRAME, r#"{"id":[1],"b":{"c":"y"}}"#)] {
        let mut batch = batch(&[line, metadata]);
        batch.records[0].metadata = batch.records.pop().unwrap().body;
        pass(&mut *filter, batch, Ack::none()).1.settle();
    }
    let (out, _) = filter.release(Release::All).remove(0);
    let metadata = json::to_string(&out.store, Value::Map(out.records[0].metadata));
    assert_eq!(metadata, r#"{"id":[1],"a":"x","b":{"c":"y"}}"#);
}

#[test]
fn partial_records_without_an_id_or_text_pass_unchanged() {
    let records = [r#"{"log":"a","partial_message":"true"}"#, r#"{"log":1,"partial_message":"true","partial_id":"a"}"#];
    assert_eq!(bodies(&apply(&mut *partial(), &records)), records);
}

#[test]
fn with_too_many_open_messages_the_oldest_goes_out() {
    let piece = |id| format!(r#"{{"log":"{id}","p":0,"partial_message":true,"partial_id":"{id}"}}"#);
    let pieces: Vec<_> = (0..=MAX_GROUPS).map(piece).collect();
    let mut filter = partial();
    let out = apply(&mut *filter, &pieces.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(bodies(&out), [r#"{"p":0,"log":"0"}"#]);
    assert_eq!(released(&mut *filter, Release::All).len(), MAX_GROUPS);
}

#[test]
fn what_a_mode_needs_is_named() {
    for (lines, message) in [
        ("multiline.key_content log", "needs `multiline.parser`"),
        ("mode partial_message", "needs `multiline.key_content`"),
        ("multiline.parser go, pyton", "there is no multiline parser `pyton`; did you mean `python`?"),
    ] {
        let errors = build(&PLUGIN, lines).err().unwrap();
        assert!(errors.contains(message), "{errors}");
    }
}

#[test]
fn once_all_tags_together_reach_the_limit_further_groups_go_out() {
    let mut filter = Streams::new(PartialMessages { key_content: "log".into() }, Some(Duration::from_secs(1)));
    // A parked group has its first piece twice: as its text, and among its fields.
    filter.max_held = 550_000;
    let piece = format!(r#"{{"log":"{}","partial_message":true,"partial_id":"a"}}"#, "x".repeat(100_000));
    for _ in 0..2 {
        let tagged = (0..10).map(|tag| Batch { tag: tag.to_string().into(), ..batch(&[&piece]) });
        let passed: usize = tagged.map(|batch| pass(&mut filter, batch, Ack::none()).0.records.len()).sum();
        assert_eq!((passed, released(&mut filter, Release::Due(Instant::now() + IDLE / 2)).len()), (7, 3));
    }
}
