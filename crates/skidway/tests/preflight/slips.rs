//! What could make `skidway test` pass in error, hang, or do harm.

use std::fs;

use super::test::CONFIG;
use super::{assert_passes, run_tests};
use crate::support::Folder;

const TESTS: &str = "tests:\n  - records: [{n: 1}]\n    expect: {stdout: [{record: {n: 1}}]}\n";
const SOURCE: &str = "<source>\n@type sample\ntag raw\n</source>\n<match done>\n@type stdout\n</match>\n";

#[test]
fn a_report_replaces_only_a_report() {
    let folder = Folder::with(&[("main.yaml", CONFIG), ("main.test.yaml", TESTS)]);
    let run = folder.run("test --junit main.yaml");
    assert!(run.status == Some(1) && run.stderr.contains("main.yaml is something else"), "{run:?}");
    assert_eq!(folder.read("main.yaml"), CONFIG);
    for _ in 0..2 {
        assert_eq!(run_tests(&folder, "--junit report.xml").0, Some(0));
    }
}

#[test]
fn a_case_that_never_ends_is_named() {
    let config = CONFIG.replace("assert(not", "while true do end assert(not");
    let folder = Folder::with(&[("main.yaml", &config), ("main.test.yaml", &format!("{TESTS}    name: Loops\n"))]);
    let (status, report) = run_tests(&folder, "--timeout 0.2 --junit report.xml");
    assert!(status == Some(1) && report.contains("main.test.yaml:2: error: the case \"Loops\" is still"), "{report}");
    assert!(folder.read("report.xml").contains("is still running after 0.2 s"));
}

#[test]
fn a_repeated_key_fails_an_exact_record_and_is_noted_for_a_part() {
    let config = CONFIG.replace("  filters:\n", "  filters:\n    - {name: record_modifier, match: app, record: n 1}\n");
    let config = config.replace("match: app\n      call", "match: other\n      call");
    let tests = TESTS.replace("record: {n: 1}", "record: {n: '1'}");
    let (status, report) = run_tests(&Folder::with(&[("main.yaml", &config), ("main.test.yaml", &tests)]), "--update");
    assert!(status == Some(1) && report.contains("+ n: the record has this key more than once"), "{report}");
    let tests = tests.replace("record:", "has:");
    let (status, report) = run_tests(&Folder::with(&[("main.yaml", &config), ("main.test.yaml", &tests)]), "");
    assert!(status == Some(0) && report.contains("note: stdout gets a record that has the key \"n\""), "{report}");
}

#[test]
fn what_exec_filter_prints_is_routed() {
    let relay = "<match raw>\n@type exec_filter\ncommand grep -v x | sort\ntag done\nin_keys a\nout_keys b\n</match>\n";
    let tests = "tests:
  - records: [{a: two}, {a: one}]
    expect: {stdout: [{record: {b: one}}, {record: {b: two}}]}
  - records: [{a: x}]
    dropped: true
";
    assert_passes(&Folder::with(&[("fluent.conf", &format!("{SOURCE}{relay}")), ("fluent.test.yaml", tests)]), 2);
}

#[test]
fn a_ruby_output_that_emits_is_followed_unless_it_has_a_buffer() {
    let report_with = |method: &str| {
        let plugin = format!(
            "require 'fluent/plugin/output'
             class Onward < Fluent::Plugin::Output
               Fluent::Plugin.register_output('onward', self)
               helpers :event_emitter
               def {method}
                 events.each {{ |time, record| router.emit('done', time, record) }}
               end
             end"
        );
        let config = format!("{SOURCE}<match raw>\n@type onward\n</match>\n");
        let files = [("fluent.conf", &*config), ("fluent.test.yaml", TESTS), ("gems/out_onward.rb", &*plugin)];
        // `-p` means something else to Fluent Bit.
        let beside = [("main.yaml", CONFIG), ("main.test.yaml", TESTS)];
        run_tests(&Folder::with(&[&files[..], &beside].concat()), "-p gems").1
    };
    let (unbuffered, buffered) = (report_with("process(_tag, events)"), report_with("write(events)"));
    assert!(unbuffered.ends_with("\n2 passed\n"), "{unbuffered}");
    assert!(buffered.contains("note: records end at onward, a buffered Ruby output"), "{buffered}");
}

#[test]
fn a_folder_that_cant_be_read_is_not_passed_over() {
    // Root may read any folder, but nobody can name one whose path is this long.
    let folder = Folder::with(&[("main.yaml", CONFIG), ("main.test.yaml", TESTS), ("deep/a.test.yaml", TESTS)]);
    for _ in 0..20 {
        fs::create_dir(folder.path("next")).unwrap();
        fs::rename(folder.path("deep"), folder.path("next").join("a".repeat(250))).unwrap();
        fs::rename(folder.path("next"), folder.path("deep")).unwrap();
    }
    let run = folder.run("test");
    assert!(run.status == Some(1) && run.stderr.contains("can't look for tests in"), "{run:?}");
}

#[test]
fn a_config_stands_for_its_tests_and_a_command_is_suggested() {
    let folder = Folder::with(&[("main.yaml", CONFIG), ("main.test.yml", TESTS), ("old.conf", "@SET a=b\n")]);
    assert_eq!(run_tests(&folder, "main.yaml").0, Some(0));
    assert!(folder.run("test old.conf").stderr.contains("the tests of old.conf go in old.test.yaml"));
    assert!(folder.run("tets").stderr.contains("there is no command `tets`; did you mean `test`?"));
}

#[test]
fn cases_share_what_an_x_key_anchors() {
    let tests = format!("x-one: &one {{n: 1}}\n{}", TESTS.replace("{n: 1}", "*one"));
    assert_passes(&Folder::with(&[("main.yaml", CONFIG), ("main.test.yaml", &tests)]), 1);
}
