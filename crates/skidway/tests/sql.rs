//! Windows across restarts of the binary.

use std::fs::File;
use std::io::Write;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Folder, wait_until};

const CONFIG: &str = "
service: {flush: 0.05, storage.path: state, log_level: error}
parsers:
  - {name: stamped, format: json, time_key: at, time_format: '%s'}
stream_processor:
  - exec: CREATE STREAM counts AS SELECT COUNT(*) AS n FROM TAG:'app' WINDOW TUMBLING (1 DAY);
pipeline:
  inputs:
    - {name: tail, path: in.log, tag: app, parser: stamped, read_from_head: true, OFFSETS exit_on_eof: '${LAST}'}
  outputs:
    - {name: stdout, match: '*', format: json_lines, json_date_key: false}
";

fn start(folder: &Folder, is_last: bool) -> Child {
    let mut command = folder.command("-c main.yaml");
    command.env("LAST", is_last.to_string()).stdout(File::create(folder.path("stdout")).unwrap()).spawn().unwrap()
}

/// What is counted of 100 lines before the signal, and 50 after it.
fn count_across(signal: Signal, offsets: &str) -> u64 {
    let line = "{\"at\":\"1709287200\"}\n";
    let folder = Folder::with(&[("main.yaml", &CONFIG.replace("OFFSETS", offsets)), ("in.log", &line.repeat(100))]);
    let mut first = start(&folder, false);
    wait_until(|| folder.read("stdout").lines().count() == 100);
    if signal == Signal::KILL {
        wait_until(|| folder.path("state/skidway/windows").exists());
    }
    kill_process(Pid::from_child(&first), signal).unwrap();
    first.wait().unwrap();
    assert!(!folder.read("stdout").contains("\"n\""));
    File::options().append(true).open(folder.path("in.log")).unwrap().write_all(line.repeat(50).as_bytes()).unwrap();
    assert!(start(&folder, true).wait().unwrap().success());
    let count = |row: &str| serde_json::from_str::<serde_json::Value>(row).unwrap()["n"].as_u64();
    folder.read("stdout").lines().filter_map(count).sum()
}

#[test]
fn after_sigterm_each_record_counts_once() {
    assert_eq!(count_across(Signal::TERM, "db: offsets.db,"), 150);
}

#[test]
fn after_sigterm_a_file_that_is_read_from_the_top_counts_once() {
    assert_eq!(count_across(Signal::TERM, ""), 150);
}

#[test]
fn after_sigkill_no_record_is_missing() {
    let count = count_across(Signal::KILL, "db: offsets.db,");
    // The kill may come before the offset has followed the saved window.
    assert!([150, 250].contains(&count), "{count}");
}

#[test]
fn the_command_queries_files_as_json_lines_or_a_table() {
    let line = |code, size| {
        format!("10.0.0.1 - - [01/Mar/2024:10:00:00 +0000] \"GET / HTTP/1.1\" {code} {size} \"-\" \"-\"\r\n")
    };
    let folder = Folder::with(&[("a.log", &(line(200, 10) + &line(404, 5))), ("b,*.log", &line(200, 30))]);
    let output = |query: &str, options: &str| {
        let output = folder.command("sql").arg(query).args(options.split(' ')).output().unwrap();
        String::from_utf8(if output.status.success() { output.stdout } else { output.stderr }).unwrap()
    };
    let query = "SELECT code, SUM(size) AS bytes GROUP BY code";
    assert_eq!(
        output(query, "a.log b,*.log --parser nginx"),
        "{\"code\":200,\"bytes\":40}\n{\"code\":404,\"bytes\":5}\n"
    );
    assert_eq!(output(query, "a.log -p nginx --format text"), "code  bytes\n----  -----\n200   10\n404   5\n");
    let windowed = "SELECT COUNT(*) AS n WINDOW TUMBLING (1 MINUTE)";
    assert_eq!(output(windowed, "a.log -p nginx"), "{\"date\":1709287260.0,\"n\":2}\n");
    assert_eq!(output("SELECT COUNT(*) WHERE log LIKE '%POST%'", "a.log"), "{\"COUNT(*)\":0}\n");
    assert_eq!(output("SELECT code LIMIT 1", "a.log -p nginx"), "{\"code\":\"200\"}\n");
    assert!(output("SELECT a FORM b", "a.log").contains("^^^^"));
    assert!(output("SELECT *", "c.log").contains("c.log: No such file"));
}

#[test]
fn the_command_tells_of_lines_that_it_could_not_parse() {
    let folder = Folder::with(&[("a.log", "{\"code\":200}\none\ntwo\n")]);
    let warnings = |query: &str, options: &str| {
        String::from_utf8(folder.command("sql").arg(query).args(options.split(' ')).output().unwrap().stderr).unwrap()
    };
    assert!(warnings("SELECT code", "a.log").contains("a.log: 2 lines have only the key `log`; --parser"));
    assert!(warnings("SELECT code", "a.log -p nginx").contains("3 lines have only the key `log`"));
    assert_eq!(warnings("SELECT code, log", "a.log"), "");
}

#[test]
fn the_command_takes_a_byte_order_mark_aligns_wide_text_and_names_an_unknown_parser() {
    let folder = Folder::with(&[("a.log", "{\"a\":\"東京\",\"b\":1}\n{\"a\":\"x\",\"b\":2}\n")]);
    let run = |option| folder.command("sql").args(["\u{feff}SELECT a, b", "a.log", option]).output().unwrap();
    assert_eq!(String::from_utf8(run("--format=text").stdout).unwrap(), "a     b\n----  -\n東京  1\nx     2\n");
    assert_eq!(String::from_utf8(run("--parser=nope").stderr).unwrap(), "skidway: there is no parser `nope`\n");
}
