use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use skidway_plugin::testing::{batch, build};
use tempfile::TempDir;

use super::*;

struct Fixture {
    folder: TempDir,
    output: Box<dyn Output>,
}

impl Fixture {
    /// `@` in the options stands for a new folder.
    fn new(options: &str) -> Fixture {
        let folder = tempfile::tempdir().unwrap();
        let output = build(&PLUGIN, &options.replace('@', folder.path().to_str().unwrap())).unwrap();
        Fixture { folder, output }
    }

    fn send(&mut self, objects: &[&str]) -> Result<(), SendError> {
        self.output.send(&Chunk::new(&[Arc::new(batch(objects))]))
    }

    /// The position of each record that failed, and whether it is to be retried.
    fn failures(&mut self, objects: &[&str]) -> Vec<(usize, bool)> {
        match self.send(objects) {
            Err(SendError::Partial(failures)) => {
                failures.iter().map(|failure| (failure.index, failure.retry)).collect()
            }
            other => panic!("{other:?}"),
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}

#[test]
fn a_file_that_is_moved_away_is_made_anew_with_its_heading() {
    let mut fixture = Fixture::new("path @\nformat csv\ncsv_column_names on");
    fixture.send(&[r#"{"n":1}"#]).unwrap();
    fs::rename(fixture.path("test"), fixture.path("test.1")).unwrap();
    fixture.send(&[r#"{"n":2}"#]).unwrap();
    assert_eq!(fixture.read("test.1"), "timestamp,\"n\"\n1709287200.250000000,1\n");
    assert_eq!(fixture.read("test"), "timestamp,\"n\"\n1709287200.250000000,2\n");
}

#[test]
fn a_missing_folder_is_waited_for() {
    let mut fixture = Fixture::new("path @/later\nformat plain");
    assert!(matches!(fixture.send(&["{}"]), Err(SendError::Retry(_))));
    fs::create_dir(fixture.path("later")).unwrap();
    fixture.send(&["{}"]).unwrap();
    assert_eq!(fixture.read("later/test"), "{}\n");
}

#[test]
fn only_the_records_of_a_full_file_are_retried() {
    let mut fixture = Fixture::new("path @\nfile $to\nformat plain\nfallback_file other");
    std::os::unix::fs::symlink("/dev/full", fixture.path("full")).unwrap();
    let (full, fine) = (r#"{"to":"full"}"#, r#"{"to":"fine"}"#);
    assert_eq!(fixture.failures(&[full, fine, "{}", full]), [(0, true), (2, false), (3, true)]);
    assert_eq!(fixture.read("fine"), format!("{fine}\n"));
}

#[test]
fn a_name_that_can_be_no_file_costs_only_its_record() {
    let mut fixture = Fixture::new("path @/$in\nfile $to\nformat plain\nfallback_file other");
    fs::create_dir_all(fixture.path("a/folder")).unwrap();
    let too_long = format!(r#"{{"in":"a","to":"{}"}}"#, "x".repeat(5000));
    let records = [&too_long, r#"{"in":"a","to":"folder"}"#, r#"{"in":"absent","to":"b"}"#, r#"{"in":"a","to":"b"}"#];
    assert_eq!(fixture.failures(&records), [(0, false), (1, false), (2, false)]);
    assert_eq!(fixture.read("a/b").lines().count(), 1);
}

#[test]
fn rotation_compresses_full_files_and_keeps_every_record() {
    let options = "path @\nfile $TAG\nfallback_file other\nformat template\ntemplate {n}\nrotate on\nrotate_max_size 4";
    let mut fixture = Fixture::new(options);
    fixture.send(&[r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#, r#"{"n":4}"#, r#"{"n":5}"#]).unwrap();

    let paths = fs::read_dir(fixture.folder.path()).unwrap().map(|entry| entry.unwrap().path());
    let unpack = |path| {
        let mut text = String::new();
        flate2::read::GzDecoder::new(File::open(path).unwrap()).read_to_string(&mut text).unwrap();
        text
    };
    let mut copies: Vec<_> = paths.filter(|path| !path.ends_with("test")).map(unpack).collect();
    copies.sort();
    assert_eq!((copies, fixture.read("test")), (vec!["1\n2\n".to_owned(), "3\n4\n".to_owned()], "5\n".to_owned()));
}

#[test]
fn options_that_cannot_work_are_refused() {
    for (options, message) in [
        ("on_limit_reached fallback", "needs a `fallback_file`"),
        ("file %F\nenable_strftime on", "need a `fallback_file`"),
        ("file $TAG[x]\nfallback_file other", "bad `file`"),
        ("rotate on\nrotate_max_files 0", "must be above 0"),
        ("format json", "not one of"),
    ] {
        let error = build(&PLUGIN, options).err().unwrap();
        assert!(error.contains(message), "{error}");
    }
}
