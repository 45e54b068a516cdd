//! The whole input on real files.

mod following;
mod restarting;
mod rig;

use skidway_plugin::testing;

use rig::Logs;

fn numbered(range: std::ops::Range<usize>) -> Vec<String> {
    range.map(|n| format!("line {n} {}", "x".repeat(60))).collect()
}

fn text(lines: &[String]) -> String {
    lines.join("\n") + "\n"
}

#[test]
fn a_large_file_does_not_hold_up_a_small_one() {
    let logs = Logs::new();
    logs.append("a.log", text(&numbered(0..5000)));
    logs.append("b.log", "small\n");
    let lines = logs.read("path @/*.log\nread_from_head on");
    assert_eq!(lines.len(), 5001);
    assert!(lines.iter().position(|line| line == "small").unwrap() < 2000);
    assert!(!logs.at("state").exists());
}

#[test]
fn the_default_line_limit_is_16_mib() {
    let logs = Logs::new();
    let longest = "x".repeat(16 << 20);
    logs.append("a.log", format!("{longest}\n{longest}y\nafter\n"));
    assert!(logs.read("path @/a.log\nread_from_head on") == [&longest, &format!("{longest}...[truncated]"), "after"]);
}

#[test]
fn options_that_cannot_work_are_refused() {
    for (options, expected) in [
        ("key log", "needs `path`"),
        ("path ,", "names no file"),
        ("path a\ntag_regex (", "invalid regular expression"),
        ("path a\ngeneric.encoding klingon", "not an encoding"),
        ("path a\ngeneric.encoding GBK\nunicode.encoding auto", "can't both be set"),
        ("path a\nbuffer_max_size 0", "no room"),
        ("path a\ndb.journal_mode wall", "wal"),
    ] {
        let message = testing::build(&crate::INPUTS[0], options).err().unwrap();
        assert!(message.contains(expected), "{message}");
    }
}
