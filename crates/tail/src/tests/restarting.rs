//! What happens to files between two runs.

use super::rig::Logs;
use super::{numbered, text};
use crate::reader::tests::packed;

const APP: &str = "path @/app.log\nread_from_head on\ndb @/db\ndb.sync off";
const NONE: [&str; 0] = [];

/// A log of which `one` is delivered, and `two` was written since.
fn half_read() -> Logs {
    let logs = Logs::new();
    logs.append("app.log", "one\n");
    assert_eq!(logs.read(APP), ["one"]);
    logs.let_time_pass();
    logs.append("app.log", "two\n");
    logs
}

#[test]
fn without_db_the_state_folder_covers_the_time_between_runs() {
    let logs = Logs::new();
    logs.append("a.log", "before the first start\n");
    assert_eq!(logs.tail("path @/*.log").stop(), NONE);
    logs.append("a.log", "appended\n");
    logs.append("b.log", "new\n");
    assert_eq!(logs.read("path @/*.log"), ["appended", "new"]);
    assert_eq!(logs.read("path @/*.log"), NONE);
    assert_eq!(logs.read("path @/a.log\nread_from_head on").len(), 2);
}

#[test]
fn with_no_state_folder_only_lines_read_from_the_top_are_said_to_come_again() {
    for (from_head, is_repeated) in [("on", true), ("off", false)] {
        let logs = Logs::new();
        logs.append("state", "a file is in the way");
        let run = logs.tail(&format!("path @/app.log\nread_from_head {from_head}"));
        logs.append("app.log", "one\n");
        assert_eq!(run.next().1.is_repeated(), is_repeated);
        run.stop();
    }
}

#[test]
fn what_was_not_delivered_is_read_again() {
    let (logs, lines) = (Logs::new(), numbered(0..5000));
    logs.append("app.log", text(&lines));
    let run = logs.tail(APP);
    let delivered = run.take(1).len();
    drop(run.next());
    run.take(1);
    run.fail();
    assert!(logs.read(APP) == lines[delivered..]);
}

#[test]
fn the_offset_stays_before_an_open_group() {
    let logs = Logs::new();
    let options = format!("{APP}\nmultiline.parser cri");
    logs.append("app.log", "2026-01-31T10:00:00Z stdout F one\n2026-01-31T10:00:00Z stdout P tw\n");
    let run = logs.tail(&options);
    assert_eq!(run.take(1), ["one"]);
    run.fail();
    logs.append("app.log", "2026-01-31T10:00:00Z stdout F o\n");
    assert_eq!(logs.read(&options), ["two"]);
}

#[test]
fn a_file_renamed_twice_is_finished_before_its_successors() {
    let logs = half_read();
    logs.rename("app.log", "app.log.2");
    logs.append("app.log.1", "three\n");
    logs.append("app.log", "four\n");
    assert_eq!(logs.read(APP), ["two", "three", "four"]);
    assert_eq!(logs.read(APP), NONE);
}

#[test]
fn a_copy_is_found_by_content_even_if_it_matches_the_pattern() {
    for options in [APP, &APP.replace("app.log", "app.log*")] {
        let logs = half_read();
        logs.copy_and_truncate("app.log", "app.log.1");
        logs.append("app.log", "three, longer than all before\n");
        assert_eq!(logs.read(options), ["two", "three, longer than all before"]);
        assert_eq!(logs.read(options), NONE);
    }
}

#[test]
fn a_copy_is_found_though_nothing_was_delivered() {
    let logs = Logs::new();
    logs.append("app.log", "one\n");
    let run = logs.tail(APP);
    drop(run.next());
    run.fail();
    logs.copy_and_truncate("app.log", "app.log.old");
    assert_eq!(logs.read(APP), ["one"]);
}

#[test]
fn a_file_that_was_empty_may_have_been_filled_and_copied() {
    let logs = Logs::new();
    logs.append("app.log.2", "history\n");
    logs.append("app.log", "");
    assert_eq!(logs.read(APP), NONE);
    logs.let_time_pass();
    logs.append("app.log", "one\n");
    logs.copy_and_truncate("app.log", "app.log.1");
    logs.append("app.log", "two\n");
    assert_eq!(logs.read(APP), ["one", "two"]);
}

#[test]
fn a_rotated_file_is_finished_in_its_packed_form() {
    let logs = half_read();
    logs.append("app.log.1.gz", packed("one\ntwo\n"));
    logs.remove("app.log");
    logs.append("app.log", "three\n");
    assert_eq!(logs.read(APP), ["two", "three"]);
    assert_eq!(logs.read(APP), NONE);
}

#[test]
fn late_lines_of_a_rotated_file_do_not_bring_it_back() {
    let logs = Logs::new();
    logs.append("app.log", "one\n");
    let run = logs.tail(&format!("{APP}\nrotate_wait 0.5"));
    assert_eq!(run.take(1), ["one"]);
    logs.rename("app.log", "app.log.1");
    logs.append("app.log", "");
    super::rig::wait_until(|| super::rig::is_open(&logs.at("app.log")));
    logs.let_time_pass();
    logs.append("app.log.1", "late\nunfinished");
    assert_eq!(run.take(2), ["late", "unfinished"]);
    assert_eq!(run.stop(), NONE);
    assert_eq!(logs.read(APP), NONE);
}

#[test]
fn compare_filename_voids_the_offset_of_a_renamed_file() {
    for (setting, expected) in [("off", &["two"][..]), ("on", &["one", "two"])] {
        let logs = half_read();
        logs.rename("app.log", "other.log");
        assert_eq!(logs.read(&format!("{}\ndb.compare_filename {setting}", APP.replace("app", "*"))), expected);
    }
}

#[test]
fn a_file_that_waited_for_its_turn_is_found_in_its_packed_form() {
    let logs = Logs::new();
    logs.append("a.log", "one\n");
    logs.append("b.log", "two\n");
    let options = APP.replace("app", "*");
    let run = logs.tail(&options);
    run.wait_until_blocked();
    run.fail();
    logs.append("b.log.1.gz", packed("two\n"));
    let written = logs.at("b.log").metadata().unwrap().modified().unwrap();
    std::fs::File::open(logs.at("b.log.1.gz")).unwrap().set_modified(written).unwrap();
    logs.remove("b.log");
    assert_eq!(logs.read(&options), ["one", "two"]);
}

#[test]
fn generations_after_a_file_that_was_seen_to_rotate_are_found() {
    let logs = half_read();
    logs.rename("app.log", "app.log.2");
    let run = logs.tail(APP);
    assert_eq!(run.take(1), ["two"]);
    assert_eq!(run.stop(), NONE);
    logs.let_time_pass();
    logs.append("app.log.1", "three\n");
    logs.append("app.log", "four\n");
    assert_eq!(logs.read(APP), ["three", "four"]);
}

#[test]
fn the_inode_of_an_empty_file_hides_no_generation() {
    let logs = Logs::new();
    logs.append("app.log", "");
    assert_eq!(logs.read(APP), NONE);
    logs.let_time_pass();
    logs.append("app.log.2.gz", packed("one\n"));
    logs.let_time_pass();
    logs.rename("app.log", "app.log.1");
    logs.append("app.log.1", "two\n");
    logs.append("app.log", "three\n");
    assert_eq!(logs.read(APP), ["one", "two", "three"]);
}
