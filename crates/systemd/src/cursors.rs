//! Where the cursor is kept. `docs/formats.md` specifies each place.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rusqlite::{Connection, OptionalExtension};
use serde_json::json;
use skidway_plugin::{Build, Context, Log, Result, StateFolder, ensure};

/// The cursor before the first entry. libsystemd reads it as a microsecond after 1970 began.
pub const HEAD: &str = "t=1";
const JSON_KEY: &str = "journal";
const NOT_IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const TABLE: &str = "CREATE TABLE IF NOT EXISTS in_systemd_cursor (cursor TEXT NOT NULL, updated INTEGER)";

#[derive(Clone, Debug)]
pub enum Place {
    /// Fluent Bit's, with SQLite's word for how it is synced.
    Database { path: PathBuf, synchronous: &'static str },
    /// Fluentd's, with the permissions of the file and of any folders that must be made.
    Storage { path: PathBuf, mode: u32, folder_mode: u32 },
}

impl Place {
    fn path(&self) -> &Path {
        let (Place::Database { path, .. } | Place::Storage { path, .. }) = self;
        path
    }

    fn load(&self) -> Result<Option<String>> {
        let load = || match self {
            Place::Database { path, synchronous } => {
                let newest = "SELECT cursor FROM in_systemd_cursor ORDER BY rowid DESC";
                let found: Option<String> =
                    connect(path, synchronous)?.query_row(newest, [], |row| row.get(0)).optional()?;
                // What Fluent Bit writes before it has read anything.
                Ok(found.filter(|cursor| cursor != "(null)"))
            }
            Place::Storage { path, .. } => load_json(path),
        };
        load().with_context(|| format!("can't read the cursor in {}", self.path().display()))
    }

    fn save(&self, cursor: &str) -> Result<()> {
        let save = || match self {
            Place::Database { path, synchronous } => {
                let mut connection = connect(path, synchronous)?;
                let transaction = connection.transaction()?;
                transaction.execute("DELETE FROM in_systemd_cursor", [])?;
                transaction.execute("INSERT INTO in_systemd_cursor VALUES (?, unixepoch())", [cursor])?;
                Ok(transaction.commit()?)
            }
            Place::Storage { path, mode, folder_mode } => save_json(path, *mode, *folder_mode, cursor),
        };
        save().with_context(|| format!("can't save the cursor in {}", self.path().display()))
    }
}

/// No connection is kept, as a tail input may have its table in the same file.
fn connect(path: &Path, synchronous: &str) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.pragma_update(None, "synchronous", synchronous)?;
    connection.execute(TABLE, [])?;
    Ok(connection)
}

fn load_json(path: &Path) -> Result<Option<String>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        read => read?,
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(None);
    }
    let stored: serde_json::Value = serde_json::from_str(text).context("it is not JSON")?;
    ensure!(stored.is_object(), "it holds no JSON object");
    Ok(stored[JSON_KEY].as_str().map(str::to_owned))
}

fn save_json(path: &Path, mode: u32, folder_mode: u32, cursor: &str) -> Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(folder_mode).create(folder)?;
    }
    let new = path.with_added_extension("new");
    let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(&new)?;
    file.write_all(json!({ JSON_KEY: cursor }).to_string().as_bytes())?;
    file.sync_data()?;
    Ok(fs::rename(new, path)?)
}

/// The places that the inputs of a config have taken.
#[derive(Default)]
struct Taken(HashSet<PathBuf>);

/// One input's cursor: in the place that the config names, else in the state folder.
pub struct Cursors {
    named: Option<Place>,
    /// A place that another input has. It tells this one where to begin, the first time.
    shared: Option<Place>,
    state: StateFolder,
    file_name: String,
    log: Log,
}

impl Cursors {
    /// `key` is the option that names the place.
    pub fn new(build: &mut Build<'_>, key: &str, mut named: Option<Place>) -> Cursors {
        let shared = named.take_if(|place| !build.definitions::<Taken>().0.insert(place.path().to_owned()));
        if shared.is_some() {
            build
                .warn_at(key, "this file holds the cursor of another input, so this one's is kept in the state folder");
        }
        let file_name = format!("systemd-{}.json", utf8_percent_encode(&build.instance.name, NOT_IN_NAME));
        Cursors { named, shared, state: build.environment.state.clone(), file_name, log: build.instance.log.clone() }
    }

    fn own(&self, folder: Option<PathBuf>) -> Option<Place> {
        folder.map(|folder| Place::Storage { path: folder.join(&self.file_name), mode: 0o600, folder_mode: 0o700 })
    }

    pub fn load(&mut self) -> Result<Option<String>> {
        let mut may_hide_cursor = false;
        match self.named.as_ref().map(Place::load) {
            // Fluent Bit runs on without its database, so configs name some that can't be made.
            Some(Err(why)) if matches!(self.named, Some(Place::Database { .. })) => {
                self.log.error(format_args!("{why:#}; it is kept in the state folder instead"));
                may_hide_cursor = self.named.take().is_some_and(|place| place.path().is_file());
            }
            None | Some(Ok(None)) => {}
            Some(loaded) => return loaded,
        }
        let own = self.own(self.state.existing()).map_or(Ok(None), |place| place.load())?;
        // Starting at the end would skip the entries since that cursor.
        let fallback = may_hide_cursor.then(|| HEAD.into());
        Ok(own.or(fallback).or_else(|| self.shared.as_ref()?.load().ok()?))
    }

    pub fn save(&self, cursor: &str) -> Result<()> {
        self.named.clone().or_else(|| self.own(self.state.create())).map_or(Ok(()), |place| place.save(cursor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str =
        "s=0f3a6c1e9b7d4c52a8e1f0b2c3d4e5f6;i=2a;b=11111111222233334444555555555555;m=3e8;t=612967a1b1890;x=9d1c";

    fn places(folder: &Path) -> [Place; 2] {
        [
            Place::Database { path: folder.join("cursor.db"), synchronous: "off" },
            Place::Storage { path: folder.join("systemd-systemd.0.json"), mode: 0o600, folder_mode: 0o700 },
        ]
    }

    #[test]
    fn the_samples_open_and_take_a_new_cursor() {
        let folder = tempfile::tempdir().unwrap();
        let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples/v1");
        for (sample, place) in places(&samples).iter().zip(places(folder.path())) {
            assert_eq!(place.load().unwrap(), None);
            fs::copy(sample.path(), place.path()).unwrap();
            assert_eq!(place.load().unwrap().as_deref(), Some(SAMPLE));
            place.save("t=2").unwrap();
            assert_eq!(place.load().unwrap().as_deref(), Some("t=2"));
        }
    }

    #[test]
    fn a_storage_file_that_was_edited_opens_or_names_its_fault() {
        let folder = tempfile::tempdir().unwrap();
        let [_, place] = places(folder.path());
        let load = |text: &str| fs::write(place.path(), text).map(|()| place.load()).unwrap();
        assert_eq!(load("\u{feff}{\r\n  \"journal\": \"t=2\"\r\n}\r\n").unwrap().as_deref(), Some("t=2"));
        assert_eq!(load("\n").unwrap(), None);
        assert!(format!("{:#}", load("s=1").unwrap_err()).contains("it is not JSON"));
    }

    #[test]
    fn a_database_that_is_there_but_unreadable_skips_no_entry() {
        let plugin = skidway_plugin::Plugin {
            name: "systemd",
            help: "",
            options: &[],
            build: |build| Ok(Box::new(Cursors::new(build, "db", None))),
        };
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("cursor.db"), "damaged ".repeat(100)).unwrap();
        for (folder, start) in [(folder.path().to_owned(), Some(HEAD)), (folder.path().join("absent"), None)] {
            let [database, _] = places(&folder);
            let mut cursors =
                Cursors { named: Some(database), ..*skidway_plugin::testing::build(&plugin, "").unwrap() };
            assert_eq!(cursors.load().unwrap().as_deref(), start);
        }
    }
}
