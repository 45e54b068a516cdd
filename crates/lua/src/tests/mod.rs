//! Runs scripts through the whole filter.

mod calls;
mod cjson;
mod sandbox;
mod values;

use skidway_plugin::Filter;
use skidway_plugin::testing::{self, bodies};
use skidway_record::Batch;

use crate::options::PLUGIN;

/// Builds a filter that calls `cb` in a file `filter.lua`.
fn build(script: impl AsRef<[u8]>, options: &str) -> Result<Box<dyn Filter>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("filter.lua");
    std::fs::write(&path, script).unwrap();
    testing::build(&PLUGIN, &format!("script {}\ncall cb\n{options}", path.display()))
}

fn started(script: &str, options: &str) -> Box<dyn Filter> {
    let mut filter = build(script, options).unwrap();
    filter.start().unwrap();
    filter
}

/// A filter that runs `statements` on the record `r`, and returns it with code 2 unless they return.
fn editing(statements: &str, options: &str) -> Box<dyn Filter> {
    started(&format!("function cb(tag, time, r) do {statements} end return 2, time, r end"), options)
}

fn apply(statements: &str, options: &str, record: &str) -> Batch {
    testing::apply(&mut *editing(statements, options), &[record])
}

/// The records that come out, one a line.
fn edit_with(statements: &str, options: &str, record: &str) -> String {
    let batch = apply(statements, options, record);
    assert!(batch.rejected.is_empty(), "{:?}", batch.rejected);
    bodies(&batch).join("\n")
}

fn edit(statements: &str, record: &str) -> String {
    edit_with(statements, "", record)
}

/// Why the statements cost a record.
fn failure(statements: &str) -> String {
    let mut batch = apply(statements, "", r#"{"n":1}"#);
    assert_eq!(bodies(&batch), [""; 0], "{statements}");
    batch.rejected.pop().unwrap().reason
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
