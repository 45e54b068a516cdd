//! The offset database: Fluent Bit's table as it is, and two of our own beside it. `docs/tail.md` specifies them.

use std::collections::{BTreeMap, HashMap, HashSet, btree_map};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, bail};
use parking_lot::Mutex;
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Row, TransactionBehavior, params};

use crate::identity::{Checkpoint, Digest, Fingerprint};
use crate::pattern::Selection;
use crate::positions::{self, PositionFile, PositionSpec};
use crate::spec::Offsets;

const VERSION: i64 = 1;

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS in_tail_files (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, offset INTEGER, inode INTEGER, created INTEGER,
        rotated INTEGER DEFAULT 0);
    CREATE TABLE IF NOT EXISTS skidway_tail_inputs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE IF NOT EXISTS skidway_tail_files (
        id INTEGER PRIMARY KEY, input INTEGER NOT NULL, inode INTEGER NOT NULL, offset INTEGER NOT NULL,
        marker INTEGER NOT NULL, path TEXT NOT NULL, origin TEXT NOT NULL, head INTEGER NOT NULL,
        head_size INTEGER NOT NULL, unpacked INTEGER NOT NULL, seen INTEGER NOT NULL);";

/// Our part of a row holds only while Fluent Bit has left the row as we wrote it.
const DROP_OUTDATED: &str = "
    DELETE FROM skidway_tail_files AS own WHERE NOT EXISTS (
        SELECT 1 FROM in_tail_files AS file WHERE file.id = own.id AND file.inode = own.inode
            AND file.offset = own.offset AND file.offset_marker = own.marker)";

const LOAD: &str = "
    SELECT file.id, name, file.inode, file.offset, offset_marker, offset_marker_size, rotated,
        input, path, origin, head, head_size, unpacked, seen
    FROM in_tail_files AS file LEFT JOIN skidway_tail_files USING (id) ORDER BY file.id";

const SAVE_FILE: &str = "
    INSERT INTO in_tail_files (id, name, offset, inode, created, rotated, offset_marker, offset_marker_size)
    VALUES (?1, ?2, ?3, ?4, unixepoch(), ?5, ?6, ?7)
    ON CONFLICT (id) DO UPDATE SET
        name = ?2, offset = ?3, inode = ?4, rotated = ?5, offset_marker = ?6, offset_marker_size = ?7
    RETURNING id";

const SAVE_OWN: &str = "REPLACE INTO skidway_tail_files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

/// SQLite's settings, in its own words.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub synchronous: &'static str,
    pub journal_mode: &'static str,
    pub exclusive: bool,
}

pub type RowId = i64;

/// What is stored about one file.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// The matching path under which it was found.
    pub path: PathBuf,
    /// That path with symbolic links resolved.
    pub origin: PathBuf,
    /// Where it went, once it was rotated.
    pub moved_to: Option<PathBuf>,
    pub inode: u64,
    pub fingerprint: Fingerprint,
    pub seen: Option<SystemTime>,
}

/// A row as it was when the database was opened.
#[derive(Clone, Debug)]
pub struct Stored {
    pub row: RowId,
    pub entry: Entry,
    /// The input that wrote it, unless Fluent Bit did.
    input: Option<i64>,
}

/// One connection for each file, however many inputs name it.
struct Database {
    connection: Connection,
    at_start: Vec<Stored>,
    /// Whether an input has closed since `at_start` was read, as in a reload.
    is_outdated: bool,
    /// The input that writes each row.
    claimed: HashMap<RowId, i64>,
    /// Is kept in step with the rows.
    positions: Option<PositionFile>,
}

impl Database {
    fn new(mut connection: Connection, settings: Settings) -> anyhow::Result<Self> {
        prepare(&mut connection, settings)?;
        Ok(Self { connection, at_start: Vec::new(), is_outdated: true, claimed: HashMap::new(), positions: None })
    }
}

static DATABASES: Mutex<Vec<(PathBuf, Weak<Mutex<Database>>)>> = Mutex::new(Vec::new());
/// By the state folder of their pipeline, which a reload can't move.
static IN_MEMORY: Mutex<BTreeMap<PathBuf, Arc<Mutex<Database>>>> = Mutex::new(BTreeMap::new());

/// One input's use of a database.
pub struct Store {
    database: Arc<Mutex<Database>>,
    input: i64,
    /// This input has run before with this database.
    pub is_known: bool,
    /// Whether the offsets end with the process.
    pub is_in_memory: bool,
}

impl Store {
    pub fn open(path: &Path, settings: Settings, input_name: &str) -> anyhow::Result<Self> {
        let opened = shared_database(path, settings).and_then(|database| Store::of(database, input_name));
        opened.with_context(|| unusable_database(path))
    }

    /// Fails if the place can't be opened. It takes nothing from an input that is using it.
    pub fn probe(offsets: &Offsets) -> anyhow::Result<()> {
        match offsets {
            Offsets::Forgotten | Offsets::InStateFolder(_) => Ok(()),
            Offsets::InDatabase(path, settings) => {
                shared_database(path, *settings).map(drop).with_context(|| unusable_database(path))
            }
            Offsets::InPositionFile(spec, _) => {
                // An empty file would say that the input has run before.
                let tidy =
                    |(_, entries): (_, Option<_>)| entries.map_or_else(|| fs::remove_file(&spec.path), |_| Ok(()));
                PositionFile::open(spec).and_then(tidy).with_context(|| unusable_positions(spec))
            }
        }
    }

    /// Offsets that outlast a reload, and not the process.
    pub fn in_memory(state_folder: &Path, input_name: &str) -> anyhow::Result<Self> {
        let database = match IN_MEMORY.lock().entry(state_folder.into()) {
            btree_map::Entry::Occupied(database) => database.get().clone(),
            btree_map::Entry::Vacant(none) => {
                let settings = Settings { synchronous: "off", journal_mode: "memory", exclusive: true };
                none.insert(Arc::new(Mutex::new(Database::new(Connection::open_in_memory()?, settings)?))).clone()
            }
        };
        let mut store = Store::of(database, input_name)?;
        store.is_in_memory = true;
        Ok(store)
    }

    fn of(shared: Arc<Mutex<Database>>, input_name: &str) -> anyhow::Result<Self> {
        let mut guard = shared.lock();
        let database = &mut *guard;
        if std::mem::take(&mut database.is_outdated) {
            database.at_start = database.connection.prepare(LOAD)?.query_map([], load)?.collect::<Result<_, _>>()?;
        }
        let (input, is_known) = register(&database.connection, input_name)?;
        drop(guard);
        Ok(Self { database: shared, input, is_known, is_in_memory: false })
    }

    /// The position file says how far each file is read. A database of its own in `folder` adds what is known of
    /// their content, for as long as nothing else has changed their lines.
    pub fn with_positions(
        spec: &PositionSpec,
        folder: Option<&Path>,
        settings: Settings,
        selection: &Selection,
    ) -> anyhow::Result<Self> {
        let open = || {
            let (file, entries) = PositionFile::open(spec)?;
            let name = Digest::of(std::path::absolute(&spec.path)?.as_os_str().as_bytes()).hash;
            let path = folder.map(|folder| folder.join(format!("tail-{name:016x}.db")));
            let database = Database::new(path.map_or_else(Connection::open_in_memory, Connection::open)?, settings)?;
            let mut store = Store::of(Arc::new(Mutex::new(database)), "pos_file")?;
            store.is_known &= entries.is_some();
            store.adopt(file, entries.unwrap_or_default(), selection).map(|()| store)
        };
        open().with_context(|| unusable_positions(spec))
    }

    /// Makes the rows say what the position file does.
    fn adopt(&self, mut file: PositionFile, mut entries: Vec<Entry>, selection: &Selection) -> anyhow::Result<()> {
        let rows = std::mem::take(&mut self.database.lock().at_start);
        let mut lines: HashSet<_> = entries.iter().map(positions::line).collect();
        let (mut kept, outdated): (Vec<_>, Vec<_>) = rows.into_iter().partition(|stored| {
            let line = positions::line(&stored.entry);
            if line.is_empty() { self.is_known } else { lines.remove(&line) }
        });
        entries.retain(|entry| lines.contains(&positions::line(entry)) && selection.matches(&entry.path));
        let added: Vec<_> = entries.into_iter().map(|entry| (None, entry)).collect();
        let rows = self.write(&added, &outdated.iter().map(|stored| stored.row).collect::<Vec<_>>())?;
        kept.extend(rows.into_iter().zip(added).map(|(row, (_, entry))| Stored {
            row,
            entry,
            input: Some(self.input),
        }));
        kept.iter().for_each(|stored| file.set(stored.row, &stored.entry));
        let mut database = self.database.lock();
        (database.at_start, database.positions) = (kept, Some(file));
        database.claimed.clear();
        Ok(())
    }

    /// The input's own rows, and for other files the latest row that `concerns` it. Oldest first.
    pub fn rows(&self, concerns: impl Fn(&Entry) -> bool) -> Vec<Stored> {
        let database = self.database.lock();
        let (mut rows, others): (Vec<_>, Vec<_>) =
            database.at_start.iter().partition(|row| row.input == Some(self.input));
        // In memory, only what an input has left behind is news to another.
        let is_free = |row: &Stored| !(self.is_in_memory && database.claimed.contains_key(&row.row));
        let mut adopted: HashMap<_, _> = others
            .into_iter()
            .filter(|row| is_free(row) && concerns(&row.entry))
            .map(|row| (row.entry.inode, row))
            .collect();
        for own in &rows {
            adopted.remove(&own.entry.inode);
        }
        rows.extend(adopted.into_values());
        rows.sort_by_key(|stored| stored.row);
        rows.into_iter().cloned().collect()
    }

    /// Takes a row for this input to write. If another has taken it, this one needs a row of its own.
    pub fn claim(&self, row: RowId) -> Option<RowId> {
        let claimed = &mut self.database.lock().claimed;
        (!claimed.contains_key(&row)).then_some(row).inspect(|_| _ = claimed.insert(row, self.input))
    }

    /// Writes the changes in one transaction, and returns the row of each entry.
    pub fn write(&self, saved: &[(Option<RowId>, Entry)], removed: &[RowId]) -> anyhow::Result<Vec<RowId>> {
        let Database { connection, positions, claimed, .. } = &mut *self.database.lock();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for row in removed {
            transaction.prepare_cached("DELETE FROM in_tail_files WHERE id = ?")?.execute([row])?;
            transaction.prepare_cached("DELETE FROM skidway_tail_files WHERE id = ?")?.execute([row])?;
        }
        let rows = saved.iter().map(|(row, entry)| save(&transaction, self.input, *row, entry));
        let rows: Vec<_> = rows.collect::<Result<_, _>>()?;
        if let Some(positions) = positions {
            removed.iter().for_each(|row| positions.remove(*row));
            rows.iter().zip(saved).for_each(|(row, (_, entry))| positions.set(*row, entry));
            positions.save()?;
        }
        transaction.commit()?;
        removed.iter().for_each(|row| _ = claimed.remove(row));
        claimed.extend(rows.iter().map(|row| (*row, self.input)));
        Ok(rows)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let mut database = self.database.lock();
        database.is_outdated = true;
        database.claimed.retain(|_, input| *input != self.input);
    }
}

fn unusable_database(path: &Path) -> String {
    format!("can't use the offset database {}", path.display())
}

fn unusable_positions(spec: &PositionSpec) -> String {
    format!("can't use the position file {}", spec.path.display())
}

fn shared_database(path: &Path, settings: Settings) -> anyhow::Result<Arc<Mutex<Database>>> {
    let path = std::path::absolute(path)?;
    let mut databases = DATABASES.lock();
    databases.retain(|(_, database)| database.strong_count() > 0);
    if let Some(database) = databases.iter().find(|(open, _)| *open == path).and_then(|(_, open)| open.upgrade()) {
        return Ok(database);
    }
    let database = Arc::new(Mutex::new(Database::new(Connection::open(&path)?, settings)?));
    databases.push((path, Arc::downgrade(&database)));
    Ok(database)
}

fn prepare(connection: &mut Connection, settings: Settings) -> anyhow::Result<()> {
    if settings.exclusive {
        connection.pragma_update(None, "locking_mode", "exclusive")?;
    }
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > VERSION {
        bail!("it has format version {version}, and this release reads up to {VERSION}");
    }
    connection.pragma_update(None, "synchronous", settings.synchronous)?;
    connection.pragma_update(None, "journal_mode", settings.journal_mode)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(TABLES)?;
    // Older releases of Fluent Bit made the table without these.
    for column in ["offset_marker", "offset_marker_size"] {
        if !transaction.column_exists(None, "in_tail_files", column)? {
            transaction.execute_batch(&format!("ALTER TABLE in_tail_files ADD COLUMN {column} INTEGER DEFAULT 0"))?;
        }
    }
    transaction.execute_batch(DROP_OUTDATED)?;
    transaction.pragma_update(None, "user_version", VERSION)?;
    Ok(transaction.commit()?)
}

fn register(connection: &Connection, name: &str) -> rusqlite::Result<(i64, bool)> {
    let added = connection.execute("INSERT OR IGNORE INTO skidway_tail_inputs (name) VALUES (?)", [name])?;
    connection
        .query_row("SELECT id FROM skidway_tail_inputs WHERE name = ?", [name], |row| Ok((row.get(0)?, added == 0)))
}

fn load(row: &Row) -> rusqlite::Result<Stored> {
    let number = |column: &str| row.get::<_, Option<i64>>(column);
    let bits = |column| number(column).map(|value| value.unwrap_or(0) as u64);
    let count = |column| number(column).map(|value| value.unwrap_or(0).max(0) as u64);
    let digest = |hash, size| {
        let size = count(size)? as usize;
        bits(hash).map(|hash| if size == 0 { Digest::default() } else { Digest { size, hash } })
    };
    let path = |column: &str| {
        row.get_ref(column).map(|value| value.as_bytes().ok().map(|bytes| PathBuf::from(OsStr::from_bytes(bytes))))
    };
    let name = path("name")?.unwrap_or_default();
    let marker = digest("offset_marker", "offset_marker_size")?;
    let checkpoint = Checkpoint { offset: count("offset")?, marker, unpacked: count("unpacked")? };
    let entry = Entry {
        path: path("path")?.unwrap_or_else(|| name.clone()),
        origin: path("origin")?.unwrap_or_else(|| name.clone()),
        moved_to: (count("rotated")? != 0).then_some(name),
        inode: bits("inode")?,
        fingerprint: Fingerprint { head: digest("head", "head_size")?, checkpoint },
        seen: Some(count("seen")?).filter(|&seen| seen > 0).map(|seen| UNIX_EPOCH + Duration::from_nanos(seen)),
    };
    Ok(Stored { row: row.get("id")?, entry, input: number("input")? })
}

fn save(connection: &Connection, input: i64, row: Option<RowId>, entry: &Entry) -> rusqlite::Result<RowId> {
    let Fingerprint { head, checkpoint: Checkpoint { offset, marker, unpacked } } = entry.fingerprint;
    // SQLite's integers are signed. Fluent Bit stores the same bits.
    let [offset, inode, unpacked, marker_hash, head_hash] =
        [offset, entry.inode, unpacked, marker.hash, head.hash].map(u64::cast_signed);
    let name = text(entry.moved_to.as_ref().unwrap_or(&entry.path));
    let values = params![row, name, offset, inode, entry.moved_to.is_some(), marker_hash, marker.size as i64];
    let row = connection.prepare_cached(SAVE_FILE)?.query_one(values, |row| row.get(0))?;
    let seen = entry.seen.and_then(|seen| seen.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_nanos() as i64;
    let (path, origin, head_size) = (text(&entry.path), text(&entry.origin), head.size as i64);
    let values = params![row, input, inode, offset, marker_hash, path, origin, head_hash, head_size, unpacked, seen];
    connection.prepare_cached(SAVE_OWN)?.execute(values).map(|_| row)
}

/// A path as text, byte for byte even if it isn't UTF-8.
fn text(path: &Path) -> ToSqlOutput<'_> {
    ToSqlOutput::Borrowed(ValueRef::Text(path.as_os_str().as_bytes()))
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub const SETTINGS: Settings = Settings { synchronous: "off", journal_mode: "wal", exclusive: true };

    pub fn entry() -> Entry {
        let checkpoint = Checkpoint { offset: 7, marker: Digest { size: 7, hash: u64::MAX }, unpacked: 3 };
        Entry {
            path: OsStr::from_bytes(b"caf\xe9.log").into(),
            origin: "/real/app.log".into(),
            moved_to: Some("/real/app.log.1".into()),
            inode: u64::MAX - 1,
            fingerprint: Fingerprint { head: Digest::of(b"head"), checkpoint },
            seen: Some(UNIX_EPOCH + Duration::new(1_800_000_000, 5)),
        }
    }

    fn entries(store: &Store) -> Vec<Entry> {
        store.rows(|_| true).into_iter().map(|stored| stored.entry).collect()
    }

    fn edit(path: &Path, sql: &str) {
        Connection::open(path).unwrap().execute_batch(sql).unwrap();
    }

    #[test]
    fn an_entry_comes_back_whole_until_fluent_bit_moves_its_offset() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let open = || Store::open(&path, SETTINGS, "input").unwrap();
        assert!(!open().is_known);
        open().write(&[(None, entry())], &[]).unwrap();
        assert!(open().is_known);
        assert_eq!(entries(&open()), [entry()]);

        edit(&path, "UPDATE in_tail_files SET offset = 90");
        let fingerprint = entries(&open())[0].fingerprint;
        assert_eq!((fingerprint.head.size, fingerprint.checkpoint.offset, fingerprint.checkpoint.unpacked), (0, 90, 0));
    }

    #[test]
    fn inputs_that_share_a_database_keep_their_own_rows() {
        let folder = tempfile::tempdir().unwrap();
        let open = |name| Store::open(&folder.path().join("db"), SETTINGS, name).unwrap();
        let other = Entry { seen: None, ..entry() };
        let row = open("first").write(&[(None, entry())], &[]).unwrap()[0];
        open("second").write(&[(None, other.clone())], &[]).unwrap();

        let (first, second) = (open("first"), open("second"));
        assert_eq!((entries(&first), entries(&second)), (vec![entry()], vec![other]));
        assert_eq!((first.claim(row), second.claim(row)), (Some(row), None));
        assert!(open("third").rows(|_| false).is_empty());
    }

    #[test]
    fn offsets_in_memory_pass_to_a_successor_of_any_name_and_to_no_other() {
        let open = |name| Store::in_memory(Path::new("state"), name).unwrap();
        open("old").write(&[(None, entry())], &[]).unwrap();
        let successor = open("new");
        assert_eq!(entries(&successor), [entry()]);
        successor.claim(successor.rows(|_| true)[0].row).unwrap();
        assert_eq!(entries(&open("beside")), []);
    }

    #[test]
    fn a_probe_finds_a_place_that_cant_be_opened_and_makes_no_position_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        let positions = |name| PositionSpec { path: path(name), file_mode: 0o600, folder_mode: 0o700 };
        Store::probe(&Offsets::InDatabase(path("db"), SETTINGS)).unwrap();
        Store::probe(&Offsets::InDatabase(path("absent/db"), SETTINGS)).unwrap_err();
        Store::probe(&Offsets::InPositionFile(positions("db/pos"), SETTINGS)).unwrap_err();
        Store::probe(&Offsets::InPositionFile(positions("pos"), SETTINGS)).unwrap();
        assert!(!path("pos").exists());
    }

    /// Every later release must open the sample, so it never changes.
    #[test]
    fn offsets_of_version_1_open() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        std::fs::write(&path, include_bytes!("../samples/offsets-v1.db")).unwrap();
        let store = Store::open(&path, SETTINGS, "app app.log").unwrap();
        let Entry { path, fingerprint: Fingerprint { head, checkpoint }, .. } = entries(&store).remove(0);
        assert_eq!((store.is_known, path, checkpoint.offset), (true, "app.log".into(), 143));
        assert_eq!(head, Digest { size: 143, hash: 2_623_485_028_017_709_969 });
    }

    #[test]
    fn an_old_table_is_extended_and_a_newer_format_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        edit(&path, "CREATE TABLE in_tail_files (id INTEGER PRIMARY KEY, name, offset, inode, created, rotated)");
        edit(&path, "INSERT INTO in_tail_files VALUES (1, 'app.log', 12, 34, 0, 0)");
        let loaded = entries(&Store::open(&path, SETTINGS, "input").unwrap()).remove(0);
        assert_eq!((loaded.path, loaded.fingerprint.checkpoint.offset, loaded.inode), ("app.log".into(), 12, 34));

        edit(&path, "PRAGMA user_version = 2");
        assert!(format!("{:#}", Store::open(&path, SETTINGS, "input").err().unwrap()).contains("format version 2"));
    }
}
