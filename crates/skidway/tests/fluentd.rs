//! Fluentd's command line, and the errors of its configs.

use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Folder, wait_until};

const SAMPLE: &str = "<source>\n  @type sample\n  tag app\n</source>\n";

#[test]
fn every_error_comes_in_one_run_with_its_line_and_the_nearest_name() {
    let config = "<source>\n  @type sample\n  tag app\n  raet 2\n  @label @MIAN\n</source>\n\
                  <label @MAIN>\n  <filter /a>\n    @type grep\n    <regexp>\n      key a\n    </regexp>\n  </filter>\n\
                  <match **>\n    @type rondrobin\n  </match>\n</label>\n";
    let run = Folder::with(&[("main.conf", config)]).run("--dry-run -c main.conf");
    assert_eq!(run.status, Some(1));
    for expected in [
        "main.conf:4: warning: the sample input has no option `raet`; did you mean `rate`?",
        "main.conf:5: error: there is no <label @MIAN>; did you mean `@MAIN`?",
        "main.conf:8: error: the pattern `/a` needs a closing `/`",
        "main.conf:10: error: <regexp> needs `pattern`",
        "main.conf:15: error: unknown output `rondrobin`: it is not built in, and ",
        "did you mean `roundrobin`?",
    ] {
        assert!(run.stderr.contains(expected), "{expected} in {}", run.stderr);
    }
}

#[test]
fn the_config_or_else_the_name_picks_the_options() {
    let folder = Folder::with(&[("a.conf", SAMPLE), ("b.conf", "[INPUT]\n  name dummy\n")]);
    assert_eq!(folder.run("-qq -p plugins -o log --dry-run --config=a.conf").status, Some(0));
    assert!(folder.run("-p plugins --dry-run -c b.conf").stderr.contains("KEY=VALUE"));
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_skidway"), folder.path("fluentd")).unwrap();
    let run = Command::new(folder.path("fluentd")).arg("--dry-run").env("FLUENT_CONF", folder.path("a.conf")).output();
    assert!(run.unwrap().status.success());
    assert!(folder.run("--show-plugin-config filter:grep").stdout.contains("pattern (regular expression; required)"));
}

#[test]
fn a_daemon_writes_its_id_and_its_log() {
    let folder = Folder::with(&[("a.conf", SAMPLE)]);
    assert_eq!(folder.run("-c a.conf -d pid -o log").status, Some(0));
    let pid = Pid::from_raw(folder.read("pid").parse().unwrap()).unwrap();
    wait_and_kill(pid, &folder, "log", "takes the tag app");
}

#[test]
fn own_messages_go_to_their_label() {
    let config = format!("{SAMPLE}<label @FLUENT_LOG>\n<match fluent.warn>\n@type stdout\n</match>\n</label>");
    let folder = Folder::with(&[("a.conf", &config)]);
    let stdout = std::fs::File::create(folder.path("out")).unwrap();
    let mut child = folder.command("-c a.conf -o log").stdout(stdout).spawn().unwrap();
    wait_and_kill(Pid::from_child(&child), &folder, "out", r#"fluent.warn: {"message":"[engine] no <match> of @ROOT"#);
    child.wait().unwrap();
}

/// A folder whose `a.conf` has a Ruby filter with this class body.
fn with_ruby_filter(options: &str, body: &str) -> Folder {
    let config = format!("{SAMPLE}<filter **>\n@type own\n{options}\n</filter>\n<match **>\n@type null\n</match>");
    let plugin =
        format!("class Own < Fluent::Plugin::Filter\nFluent::Plugin.register_filter('own', self)\n{body}\nend");
    Folder::with(&[("a.conf", &config), ("plugins/own.rb", &plugin)])
}

#[test]
fn what_a_ruby_plugin_starts_ends_with_a_killed_run() {
    let body = "def filter(*); end\ndef start; super; spawn('sleep', '90'); File.write('state', 'started'); end";
    let folder = with_ruby_filter("", body);
    let mut child = folder.command("-qq -c a.conf").stdout(Stdio::piped()).spawn().unwrap();
    let mut shared = child.stdout.take().unwrap();
    let reader = std::thread::spawn(move || std::io::copy(&mut shared, &mut std::io::sink()));
    wait_and_kill(Pid::from_child(&child), &folder, "state", "started");
    child.wait().unwrap();
    wait_until(|| reader.is_finished());
}

#[test]
fn commands_end_with_a_killed_run() {
    let command = "command sleep 90 & sleep 0.2; echo started > state; wait; true";
    let buffer = "<buffer>\nflush_interval 0.1\n</buffer>";
    for config in [
        format!("<source>\n@type exec\ntag a\nkeys a\n{command}\n</source>"),
        format!("{SAMPLE}<match app>\n@type exec\nkeys message\n{command}\n{buffer}\n</match>"),
        format!(
            "{SAMPLE}<match app>\n@type exec_filter\ntag b\nin_keys message\nout_keys a\n{command}\n{buffer}\n</match>"
        ),
    ] {
        let folder = Folder::with(&[("a.conf", &config)]);
        let mut child = folder.command("-qq -c a.conf").stderr(Stdio::piped()).spawn().unwrap();
        let mut shared = child.stderr.take().unwrap();
        let reader = std::thread::spawn(move || std::io::copy(&mut shared, &mut std::io::sink()));
        wait_and_kill(Pid::from_child(&child), &folder, "state", "started");
        child.wait().unwrap();
        wait_until(|| reader.is_finished());
    }
}

#[test]
fn a_slip_in_a_ruby_plugin_shows_no_setting() {
    for (body, expected) in [
        ("def configure(conf); conf.typo; end", "for an instance of Fluent::Config::Element at"),
        ("def configure(conf); conf['token'].typo; end", "for an instance of String at"),
        ("config_param :token, :hash, secret: true", "'token': its value is not valid"),
    ] {
        let run = with_ruby_filter("token '{hunter2'", body).run("--dry-run -c a.conf");
        assert!(run.stderr.contains(expected) && !run.stderr.contains("hunter2"), "{}", run.stderr);
    }
}

#[test]
fn workers_may_not_differ_in_their_error_labels() {
    let run = |second: &str| {
        let worker = |id, kind| {
            format!("<worker {id}>\n<label @ERROR>\n<match **>\n@type {kind}\n</match>\n</label>\n</worker>\n")
        };
        let config = [&worker(0, "null"), &worker(1, second), "<system>\nworkers 2\n</system>\n", SAMPLE].concat();
        Folder::with(&[("a.conf", &config)]).run("--dry-run -c a.conf")
    };
    assert_eq!(run("null").status, Some(0));
    assert!(run("stdout").stderr.contains("a.conf:9: error: this <label @ERROR> differs from the one at a.conf:2"));
}

fn wait_and_kill(pid: Pid, folder: &Folder, file: &str, text: &str) {
    let outcome = std::panic::catch_unwind(|| wait_until(|| folder.read(file).contains(text)));
    kill_process(pid, Signal::KILL).unwrap();
    outcome.unwrap();
}
