//! `skidway check`, `skidway test` and `skidway convert`.

mod check;
mod convert;
mod isolation;
mod slips;
mod test;
mod update;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Folder;

/// The status and the report of `skidway test`, less the time that it took.
fn run_tests(folder: &Folder, arguments: &str) -> (Option<i32>, String) {
    let run = folder.run(&format!("test {arguments}"));
    assert_eq!(run.stderr, "");
    let untimed =
        |line: &str| line.rsplit_once(" (").filter(|_| line.ends_with(" ms)")).map_or(line, |it| it.0).to_owned();
    (run.status, run.stdout.lines().map(|line| untimed(line) + "\n").collect())
}

#[track_caller]
fn assert_passes(folder: &Folder, count: usize) {
    let (status, report) = run_tests(folder, "");
    assert!(status == Some(0) && report.ends_with(&format!("\n{count} passed\n")), "{report}");
}

/// Every file and folder under this one, with the contents of the files.
fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = glob::glob(&folder.join("**/*").to_string_lossy()).unwrap().map(Result::unwrap);
    paths.map(|path| (path.clone(), fs::read(path).unwrap_or_default())).collect()
}
