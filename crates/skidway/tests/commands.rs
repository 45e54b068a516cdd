//! `skidway dead-letters` and `skidway buffer`. tests/faults has them at work beside a running instance.

use crate::support::Folder;

/// A script that fails on every record with `bad`, and quotes it.
const CONFIG: &str = r#"
service: {storage.path: storage}
pipeline:
  inputs:
    - {name: tail, path: "*.log", tag: "*", parser: json, read_from_head: on, exit_on_eof: on}
  filters:
    - {name: lua, match: "*", call: f, code: "function f(_, t, r) assert(not r.bad, r.bad) return 0, t, r end"}
  outputs:
    - {name: stdout, match: "*", format: json_lines, json_date_key: false}
"#;

fn with_letters() -> Folder {
    let logs = [("a.log", r#"{"bad":"\u001b[2J\u009b\n\u202e"}"#), ("b.log", r#"{"bad":"plain"}"#)];
    let folder = Folder::with(&[("main.yaml", CONFIG), logs[0], logs[1]]);
    assert_eq!(folder.run("-c main.yaml").status, Some(0));
    folder
}

#[test]
fn filters_choose_the_letters_and_a_purge_needs_one() {
    let folder = with_letters();
    let count = |filters: &str| folder.run(&format!("dead-letters list -c main.yaml {filters}")).stdout.lines().count();
    let filters = ["", "--tag *b.log", "--stage filter:*", "--stage output:*", "--older-than 1h", "--newer-than 1h"];
    assert_eq!(filters.map(count), [2, 1, 2, 0, 0, 2]);
    assert_eq!(["--stage lua.0", "--stage lua.1"].map(count), [2, 0]);

    assert!(folder.run("dead-letters purge -c main.yaml").stderr.contains("needs a filter"));
    assert!(folder.run("dead-letters purge -c main.yaml 16 5").stderr.contains("no dead letter with the ID 5"));
    assert_eq!(folder.run("dead-letters purge --state storage --tag *a.log").stdout, "{\"deleted_records\":1}\n");
    assert_eq!(["", "--tag *b.log"].map(count), [1, 1]);
}

#[test]
fn no_record_drives_the_terminal() {
    let folder = with_letters();
    for command in ["list --format text", "list", "show --format text", "show"] {
        let text = folder.run(&format!("dead-letters {command} -c main.yaml")).stdout;
        assert!(text.contains(r"\u001b[2J\u009b") && text.chars().all(|c| c == '\n' || (' '..='~').contains(&c)));
    }
    let line = folder.run("dead-letters show -c main.yaml --tag *a.log").stdout;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&line).unwrap()["record"]["bad"], "\x1b[2J\u{9b}\n\u{202e}");
}

#[test]
fn a_replay_sends_the_chosen_letters_and_reads_no_input() {
    let folder = with_letters();
    std::fs::write(folder.path("main.yaml"), CONFIG.replace("not r.bad", "true")).unwrap();
    let run = folder.run("dead-letters replay -c main.yaml --tag *b.log");
    assert_eq!((run.status, run.stdout.as_str()), (Some(0), "{\"bad\":\"plain\"}\n"));
    assert_eq!(folder.run("dead-letters list -c main.yaml").stdout.lines().count(), 1);
}

#[test]
fn a_replay_tells_of_records_that_fail_again() {
    let run = with_letters().run("dead-letters replay -c main.yaml --tag *b.log");
    assert!(run.stderr.contains("tried 1 record again, and set aside 1 record anew"), "{run:?}");
    assert!(!run.stderr.contains("replayed"), "{run:?}");
}

#[test]
fn a_missing_state_folder_is_named_and_not_made() {
    let folder = Folder::with(&[("main.yaml", CONFIG)]);
    let run = folder.run("buffer inspect -c main.yaml");
    assert!(run.status == Some(1) && run.stderr.contains("no state folder storage/skidway"), "{run:?}");
    assert!(!folder.path("storage").exists());
}
