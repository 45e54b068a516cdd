//! `skidway test --update`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use super::run_tests;
use super::test::CONFIG;
use crate::support::Folder;

const BEFORE: &str = "\
# About the app.
tests:
  - name: Passes, and stays as it is
    records: [{level:   debug}]
    dropped: true

  - name: Is new
    lines:
      - '{\"level\": \"error\", \"code\": \"500\"}'

  - name: Has changed
    records: [{level: info, n: 2, more: x}, {level: warn}]
    expect:
      stdout:
        # The first one.
        - has:
            level: info
            n: 1  # counted
        - record: {level: error}
        - has: {level: gone}

  - name: Fails now
    records: [{bad: true}]
    dropped: true
";

const AFTER: &str = "\
# About the app.
tests:
  - name: Passes, and stays as it is
    records: [{level:   debug}]
    dropped: true

  - name: Is new
    lines:
      - '{\"level\": \"error\", \"code\": \"500\"}'
    expect:
      pager:
        - record: {level: error, code: \"500\"}

  - name: Has changed
    records: [{level: info, n: 2, more: x}, {level: warn}]
    expect:
      stdout:
        # The first one.
        - has:
            level: info
            n: 2  # counted
        - record: {level: warn}

  - name: Fails now
    records: [{bad: true}]
    dead_letters:
      - record: {bad: true}
        reason: \"code:2: no good\"
";

#[test]
fn only_what_differs_is_written_anew() {
    for line_end in ["\n", "\r\n"] {
        let folder = Folder::with(&[("main.yaml", CONFIG), ("main.test.yaml", &BEFORE.replace('\n', line_end))]);
        let (status, report) = run_tests(&folder, "--update");
        assert!(status == Some(0) && report.contains("updated 3 cases"), "{report}");
        assert_eq!(folder.read("main.test.yaml"), AFTER.replace('\n', line_end));
        assert!(!run_tests(&folder, "--update").1.contains("updated"));
    }
}

#[test]
fn a_new_case_tells_why_nothing_arrives() {
    let tests = "tests:\n  - tag: mistyped\n    records: [{n: 1}]\n";
    let config = CONFIG.replace("match: \"*\"", "match: other");
    let folder = Folder::with(&[("main.yaml", &config), ("main.test.yaml", tests)]);
    let (status, report) = run_tests(&folder, "--update");
    assert!(status == Some(1) && report.contains("no output takes this case's tag, so it is not filled"), "{report}");
    assert_eq!(folder.read("main.test.yaml"), tests);
    for nothing in ["dropped: true", "expect: {pager: []}"] {
        let folder = Folder::with(&[("main.yaml", &config), ("main.test.yaml", &format!("{tests}    {nothing}\n"))]);
        assert!(run_tests(&folder, "").1.contains("note: records are dropped here because no output takes"));
    }

    let config = CONFIG.replace("function f(", "error('not today') function f(");
    let folder = Folder::with(&[("main.yaml", &config), ("main.test.yaml", tests)]);
    let (status, report) = run_tests(&folder, "--update");
    assert!(status == Some(1) && report.contains("the pipeline doesn't start") && report.contains("not today"));
    assert_eq!(folder.read("main.test.yaml"), tests);
}

#[test]
fn an_expectation_that_cases_share_is_left_alone() {
    let tests = "tests:
  - records: [{n: 1}]
    expect: &same
      stdout:
        - has: {n: 2}
  - records: [{n: 2}]
    expect: *same
";
    let folder = Folder::with(&[("main.yaml", CONFIG), ("main.test.yaml", tests)]);
    let (status, report) = run_tests(&folder, "--update");
    assert!(status == Some(1) && report.contains("this file is not updated"), "{report}");
    assert_eq!(folder.read("main.test.yaml"), tests);
}

#[test]
fn the_file_is_replaced_whole_behind_its_link_and_keeps_its_mode() {
    let folder = Folder::with(&[("main.yaml", CONFIG), ("kept/cases", BEFORE)]);
    symlink("kept/cases", folder.path("main.test.yaml")).unwrap();
    fs::hard_link(folder.path("kept/cases"), folder.path("old")).unwrap();
    fs::set_permissions(folder.path("old"), Permissions::from_mode(0o640)).unwrap();
    assert_eq!(run_tests(&folder, "--update").0, Some(0));
    assert_eq!([folder.read("old"), folder.read("kept/cases")], [BEFORE, AFTER]);
    assert_eq!(folder.path("kept/cases").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
