//! What happens to files while the input runs.

use std::os::unix::fs::symlink;

use super::rig::{Logs, is_open, wait_until};
use super::{numbered, text};

const APP: &str = "path @/app.log\nread_from_head on";
const NONE: [&str; 0] = [];

#[test]
fn a_file_in_a_new_folder_is_found_at_once() {
    let logs = Logs::new();
    let run = logs.tail("path @/pods/**/*.log");
    logs.append("pods/a/b/c.log", "one\n");
    assert_eq!(run.take(1), ["one"]);
    std::fs::remove_dir_all(logs.at("pods")).unwrap();
    logs.append("pods/a/b/c.log", "two\n");
    assert_eq!(run.take(1), ["two"]);
    assert_eq!(run.stop(), NONE);
}

#[test]
fn polling_finds_lines_and_rotations() {
    let logs = Logs::new();
    logs.append("app.log", "one\n");
    let run = logs.tail(&format!("{APP}\ninotify_watcher off\nwatcher_interval 0.05"));
    assert_eq!(run.take(1), ["one"]);
    logs.append("app.log", "two\n");
    assert_eq!(run.take(1), ["two"]);
    logs.rename("app.log", "app.log.1");
    logs.append("app.log", "three\n");
    assert_eq!(run.take(1), ["three"]);
    assert_eq!(run.stop(), NONE);
}

#[test]
fn generations_that_come_and_go_while_the_outputs_block_arrive_in_order() {
    let (logs, lines) = (Logs::new(), numbered(0..9000));
    logs.append("app.log", text(&lines[..3000]));
    let run = logs.tail(APP);
    run.wait_until_blocked();
    for generation in [&lines[3000..6000], &lines[6000..]] {
        logs.rename("app.log", "app.log.1");
        logs.remove("app.log.1");
        logs.append("app.log", text(generation));
        wait_until(|| is_open(&logs.at("app.log")));
    }
    assert!(run.take(9000) == lines);
    assert_eq!(run.stop(), NONE);
}

#[test]
fn copies_made_while_the_outputs_block_are_found() {
    let (logs, lines) = (Logs::new(), numbered(0..9000));
    logs.append("app.log", text(&lines[..3000]));
    let run = logs.tail(APP);
    run.wait_until_blocked();
    logs.copy_and_truncate("app.log", "app.log.2");
    logs.let_time_pass();
    logs.append("app.log", text(&lines[3000..6000]));
    logs.copy_and_truncate("app.log", "app.log.1");
    logs.append("app.log", text(&lines[6000..]));
    assert!(run.take(9000) == lines);
    assert_eq!(run.stop(), NONE);
}

#[test]
fn a_copy_that_matches_the_pattern_is_not_read_again() {
    let (logs, lines) = (Logs::new(), numbered(0..20));
    logs.append("app.log", text(&lines));
    let run = logs.tail("path @/app.log*\nread_from_head on");
    assert_eq!(run.take(20), lines);
    std::fs::copy(logs.at("app.log"), logs.at("app.log.1")).unwrap();
    wait_until(|| is_open(&logs.at("app.log.1")));
    logs.append("app.log", "two\n");
    assert_eq!(run.take(1), ["two"]);
    std::fs::write(logs.at("app.log"), "three\n").unwrap();
    assert_eq!(run.take(1), ["three"]);
    logs.append("app.log.1", "late\n");
    assert_eq!(run.take(1), ["late"]);
    assert_eq!(run.stop(), NONE);
}

#[test]
fn an_unfinished_line_comes_when_its_file_is_finished() {
    let logs = Logs::new();
    logs.append("app.log", "one\ntruncated");
    let run = logs.tail(&format!("{APP}\nrotate_wait 0.05"));
    assert_eq!(run.take(1), ["one"]);
    std::fs::write(logs.at("app.log"), "two\nrotated").unwrap();
    assert_eq!(run.take(2), ["truncated", "two"]);
    logs.rename("app.log", "app.log.1");
    assert_eq!(run.take(1), ["rotated"]);
    wait_until(|| !is_open(&logs.at("app.log.1")));
    assert_eq!(run.stop(), NONE);
}

#[test]
fn a_container_line_is_joined_across_a_rotation_behind_a_link() {
    let logs = Logs::new();
    let line = |kind, text| format!("2026-01-31T10:00:00.000000000Z stdout {kind} {text}\n");
    logs.append("pods/app/0.log", line("F", "one") + &line("P", "first half, "));
    std::fs::create_dir(logs.at("containers")).unwrap();
    symlink("../pods/app/0.log", logs.at("containers/app.log")).unwrap();
    let options = "path @/containers/*.log\nread_from_head on\nmultiline.parser cri\ndb @/db";
    let run = logs.tail(options);
    assert_eq!(run.take(1), ["one"]);
    logs.rename("pods/app/0.log", "pods/app/0.log.20260131-100000");
    logs.append("pods/app/0.log", line("F", "second half"));
    assert_eq!(run.next().0, ["first half, second half"]);
    run.fail();
    assert_eq!(logs.read(options), ["first half, second half"]);
    assert_eq!(logs.read(options), NONE);
}

#[test]
fn a_deleted_file_is_read_to_its_end_at_the_stop() {
    let (logs, lines) = (Logs::new(), numbered(0..5000));
    logs.append("app.log", text(&lines));
    let run = logs.tail(APP);
    run.wait_until_blocked();
    logs.remove("app.log");
    assert!(run.stop() == lines);
}

#[test]
fn an_old_file_is_read_from_where_it_was_found_once_it_grows() {
    let logs = Logs::new();
    logs.append("app.log", "old\n");
    std::fs::File::open(logs.at("app.log")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let run = logs.tail(&format!("{APP}\nignore_older 1h\nrefresh_interval 0.05"));
    assert!(!is_open(&logs.at("app.log")));
    logs.append("app.log", "new\n");
    assert_eq!(run.take(1), ["new"]);
    assert_eq!(run.stop(), NONE);
}

#[test]
fn a_file_that_grows_old_is_closed_and_still_followed() {
    let logs = Logs::new();
    logs.append("app.log", "one\n");
    let run = logs.tail(&format!("{APP}\nignore_older 1h\nignore_active_older_files on\nrefresh_interval 0.05"));
    assert_eq!(run.take(1), ["one"]);
    std::fs::File::open(logs.at("app.log")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    wait_until(|| !is_open(&logs.at("app.log")));
    logs.append("app.log", "two\n");
    assert_eq!(run.take(1), ["two"]);
    assert_eq!(run.stop(), NONE);
}

#[test]
fn an_empty_file_may_be_filled_and_copied_while_the_outputs_block() {
    let logs = Logs::new();
    logs.append("a.log", "");
    logs.append("b.log", "one\n");
    let run = logs.tail("path @/*.log\nread_from_head on");
    run.wait_until_blocked();
    logs.let_time_pass();
    logs.append("a.log", "two\n");
    logs.copy_and_truncate("a.log", "a.log.1");
    logs.append("a.log", "three\n");
    assert_eq!(run.take(3), ["one", "two", "three"]);
    assert_eq!(run.stop(), NONE);
}

#[test]
fn an_empty_generation_holds_up_no_later_one() {
    let logs = Logs::new();
    logs.append("app.log", "one\n");
    let run = logs.tail("path @/app.log*\nread_from_head on");
    assert_eq!(run.take(1), ["one"]);
    for (rotated, text) in [("app.log.2", ""), ("app.log.1", "two\n")] {
        logs.rename("app.log", rotated);
        logs.append("app.log", text);
        wait_until(|| is_open(&logs.at("app.log")));
    }
    assert_eq!(run.take(1), ["two"]);
    assert_eq!(run.stop(), NONE);
}

#[test]
fn later_files_start_at_their_end_if_the_config_says_so() {
    let logs = Logs::new();
    logs.append("staged", "skipped\n");
    let run = logs.tail("path @/app.log\nread_newly_discovered_files_from_head off");
    logs.rename("staged", "app.log");
    wait_until(|| is_open(&logs.at("app.log")));
    logs.append("app.log", "appended\n");
    assert_eq!(run.take(1), ["appended"]);
    assert_eq!(run.stop(), NONE);
}
