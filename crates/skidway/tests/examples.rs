//! Runs each folder of `examples/` and compares its standard output with its `expected.txt`.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Folder, wait_until};

const CONFIG_NAMES: [&str; 3] = ["fluent-bit.yaml", "fluent-bit.conf", "fluent.conf"];
/// These need a server, so `tests/stores` runs them.
const RUN_ELSEWHERE: [&str; 1] = ["kafka"];

#[test]
fn every_example_gives_what_it_says() {
    let examples: Vec<_> =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")).unwrap().collect();
    assert!(!examples.is_empty());
    let paths = examples.into_iter().map(|example| example.unwrap().path());
    paths.filter(|path| !RUN_ELSEWHERE.iter().any(|name| path.ends_with(name))).for_each(|path| check(&path));
}

fn check(example: &Path) {
    let folder = Folder::with(&[]);
    assert!(Command::new("cp").arg("-R").arg(example.join(".")).arg(folder.path("")).status().unwrap().success());
    if folder.path("Makefile").exists() {
        assert!(Command::new("make").arg("-s").current_dir(folder.path("")).status().unwrap().success());
    }
    let expected = fs::read_to_string(example.join("expected.txt")).unwrap();
    let config = CONFIG_NAMES.into_iter().find(|name| folder.path(name).exists()).unwrap();
    let mut command = folder.command(&format!("-c {config}"));
    let mut child = command.env("TZ", "UTC").stdout(File::create(folder.path("stdout")).unwrap()).spawn().unwrap();

    // An example that doesn't end by itself gets SIGTERM once its output is there.
    wait_until(|| child.try_wait().unwrap().is_some() || folder.read("stdout").len() >= expected.len());
    if child.try_wait().unwrap().is_none() {
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    }
    assert!(child.wait().unwrap().success(), "{}", example.display());
    assert_eq!(folder.read("stdout"), expected, "{}", example.display());
}
