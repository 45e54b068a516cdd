//! The options of the command line.

use std::io::Read;
use std::process::Stdio;

use crate::support::{Folder, wait_until};

const TAIL: &str = "-i tail -p path=in.log -p read_from_head=on -p exit_on_eof=on";
const JSON: &str = "-o stdout -p format=json_lines -p json_date_key=false";

fn folder() -> Folder {
    Folder::with(&[("in.log", "one\n"), ("sub/in.log", "two\n")])
}

#[test]
fn options_belong_to_the_plugin_before_them() {
    let filters = "-F modify -m a -p remove=log -Fnest -mb -poperation=nest --prop=wildcard=* --prop nest_under=k=v";
    let run = folder().run(&format!("{TAIL} -t b {filters} {JSON} -o counter -m a"));
    assert_eq!((run.status, &*run.stdout), (Some(0), "{\"k=v\":{\"log\":\"one\"}}\n"), "{run:?}");
}

#[test]
fn the_working_folder_is_changed_first_and_quiet_is_silent() {
    let run = folder().run(&format!("{TAIL} {JSON} -qYw sub"));
    assert_eq!((&*run.stdout, &*run.stderr), ("{\"log\":\"two\"}\n", ""));
}

#[test]
fn the_command_line_wins_over_the_service_section() {
    let folder = Folder::with(&[("in.log", "one\n"), ("main.yaml", "service: {log_level: info, http_sever: on}")]);
    assert!(folder.run(&format!("-c main.yaml {TAIL} -o null")).stderr.contains("did you mean `http_server`"));
    assert_eq!(folder.run(&format!("-q -c main.yaml {TAIL} -o null")).stderr, "");
}

#[test]
fn messages_go_to_the_log_file() {
    let folder = folder();
    let run = folder.run(&format!("-v -l own.log {TAIL} -o null"));
    assert_eq!((run.status, &*run.stderr), (Some(0), ""));
    assert!(folder.read("own.log").contains("] ["));
}

#[test]
fn a_dry_run_leaves_nothing_behind() {
    let folder = folder();
    let run = folder.run(&format!("--dry -b state -l own.log {TAIL} -p db=offsets.db -o file -p file=out"));
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (Some(0), "", "configuration test is successful\n"));
    assert_eq!(folder.path("").read_dir().unwrap().count(), 2);
}

#[test]
fn the_warning_for_an_empty_config_names_the_file() {
    let run = Folder::with(&[("empty.conf", "")]).run("--dry-run -c empty.conf");
    assert!(run.stderr.contains("empty.conf: warning: the pipeline has no input"), "{run:?}");
}

#[test]
fn a_daemon_leaves_its_caller_and_keeps_its_folder() {
    let folder = folder();
    assert_eq!(folder.run(&format!("-d {TAIL} -o file -p file=out -p format=plain")).status, Some(0));
    wait_until(|| folder.read("out") == "{\"log\":\"one\"}\n");
}

#[test]
fn help_comes_from_the_option_tables() {
    let folder = folder();
    assert!(folder.run("--help").stdout.contains("-D, --dry-run"));
    assert!(folder.run("-i TAIL --help").stdout.contains("read_from_head (boolean;"));
    assert!(folder.run("-r grep -h").stdout.contains("condition (YAML)"));
    assert_eq!(folder.run("-V").stdout, format!("Skidway v{}\n", env!("CARGO_PKG_VERSION")));

    let json = |arguments| serde_json::from_str::<serde_json::Value>(&folder.run(arguments).stdout).unwrap();
    let stdout = json("-o stdout -J");
    assert!(stdout["properties"]["options"].as_array().unwrap().iter().any(|option| option["name"] == "format"));
    assert!(json("-J")["outputs"].as_array().unwrap().contains(&stdout));
}

#[test]
fn usage_errors_name_the_cause() {
    for (arguments, cause) in [
        ("", "nothing to run"),
        ("main.yaml", "name a config with -c"),
        ("--confg x", "there is no option --confg; did you mean `--config`?"),
        ("-c", "missing argument for option '-c'"),
        ("--quiet=yes", "unexpected argument for option '--quiet'"),
        ("-p a=b -i dummy", "-p must come after the -i, -F or -o"),
        ("-i dummy -p rate", "-p takes KEY=VALUE"),
        ("-i tial -h", "did you mean `tail`?"),
        ("-i dummy -p rat=1", "command line:2: error: the dummy input has no option `rat`"),
        ("-i dummy -f 0", "bad `flush`: it must be more than 0"),
        ("-i dummy -e out.so", "can't load out.so"),
        ("-i dummy -w nowhere", "can't change to nowhere"),
        ("-c absent.conf", "can't read absent.conf: No such file"),
    ] {
        let run = folder().run(arguments);
        assert!(run.status == Some(1) && run.stdout.is_empty() && run.stderr.contains(cause), "{arguments}: {run:?}");
    }
}

#[test]
fn a_closed_standard_output_ends_the_run_quietly() {
    for writer in ["-o stdout", "-o file -p file=/dev/stdout", "-F stdout -m * -o null"] {
        let folder = folder();
        let mut command = folder.command(&format!("-i dummy -p rate=100 -f 0.05 {writer}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        wait_until(|| child.try_wait().unwrap().is_some());
        let run = child.wait_with_output().unwrap();
        assert!(run.status.success() && run.stderr.is_empty(), "{writer}: {run:?}");
    }
}

#[test]
fn the_stdout_filter_waits_for_a_non_blocking_pipe() {
    let folder = Folder::with(&[("a.log", &format!("{}\n", "x".repeat(200)).repeat(10_000))]);
    let (reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    let arguments = "-i tail -p path=a.log -p read_from_head=on -p exit_on_eof=on -F stdout -m * -o null -m *";
    let mut child = folder.command(arguments).stdout(writer).spawn().unwrap();
    assert_eq!(std::io::read_to_string(reader).unwrap().lines().count(), 10_000);
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_build_script_looks_for_the_pcre2_that_is_locked() {
    let (name, version) = env!("PCRE2_SYS").rsplit_once('-').unwrap();
    assert!(include_str!("../../../Cargo.lock").contains(&format!("name = \"{name}\"\nversion = \"{version}\"\n")));
}
