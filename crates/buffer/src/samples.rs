//! A state folder of each released version, which must open for ever. Add samples, and never change one.

use std::path::{Path, PathBuf};

use skidway_record::{Batch, Time, Value, json};

use crate::{DeadLetterStore, DiskFolder, Spool};

fn state(version: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("samples").join(version)
}

fn content(batch: &Batch) -> Vec<(&str, Time, String)> {
    let body = |body| json::to_string(&batch.store, Value::Map(body));
    batch.records.iter().map(|record| (&*batch.tag, record.time, body(record.body))).collect()
}

#[test]
fn a_backlog_of_version_1_opens() {
    assert_eq!(Spool::outputs(&state("v1")).unwrap(), ["http.0"]);
    let folder = DiskFolder::new(Spool::path(&state("v1"), "http.0"));
    let spool = Spool::open(Box::new(folder), Spool::SEGMENT_SIZE).unwrap();
    let stretch = spool.read(spool.progress(), 1 << 20).unwrap();
    assert_eq!((spool.progress(), stretch.next, stretch.damaged), (16, spool.end(), 0));
    let body = r#"{"n":1,"f":1.5,"text":"größe","list":[null,true]}"#;
    assert_eq!(content(&stretch.items[0]), [("app", Time::new(1_769_853_600, 250_000_000), body.into())]);
}

#[test]
fn dead_letters_of_version_1_open() {
    let store = DeadLetterStore::open(&state("v1"), DeadLetterStore::DEFAULT_CAPACITY).unwrap();
    let letters = store.read(0).unwrap().items.remove(0).letters;
    assert_eq!([&letters.stage, &letters.trail.input], ["filter:lua:lua.0", "input:tail:tail.0"]);
    assert_eq!(letters.reasons, ["code:1: too odd"]);
    let body = "{\"n\":2,\"bad\":\"\\u001b[2J\u{9b}\"}";
    assert_eq!(content(&letters.batch), [("app", Time::new(1_769_853_601, 0), body.into())]);
}
