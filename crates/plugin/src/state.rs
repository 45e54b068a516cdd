use std::env;
use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::Log;

const LOCK: &str = "lock";
/// Held beside the lock by a command that will soon be done, so that a start waits for it and takes no sibling.
const COMMAND_LOCK: &str = "command-lock";

/// Where a pipeline keeps what must outlive the process: offsets, the disk buffer, dead letters.
///
/// The folder is private to its owner, made when first needed, and locked. If another instance holds it, this one
/// takes a numbered sibling.
#[derive(Clone)]
pub struct StateFolder(Arc<Shared>);

struct Shared {
    wanted: Option<PathBuf>,
    log: Log,
    claim: Mutex<Claim>,
    /// After a reload, the first pipeline's folder, which holds the lock.
    first: OnceLock<StateFolder>,
}

enum Claim {
    NotYet,
    Held { path: PathBuf, _locks: Vec<File> },
    Unwritable,
}

impl StateFolder {
    /// The state of a pipeline whose config chooses the place.
    pub fn at(path: PathBuf, log: Log) -> StateFolder {
        StateFolder::new(Some(path), log)
    }

    /// The state of the pipeline with this identity (its config's absolute path, else its arguments), under
    /// `$STATE_DIRECTORY` or the user's state folder.
    pub fn named_from(identity: &str, log: Log) -> StateFolder {
        StateFolder::new(default_root().map(|root| root.join(folder_name(identity))), log)
    }

    fn new(wanted: Option<PathBuf>, log: Log) -> StateFolder {
        StateFolder(Arc::new(Shared { wanted, log, claim: Mutex::new(Claim::NotYet), first: OnceLock::new() }))
    }

    /// The folder, if an earlier run or this one has made it. For reading at the start.
    pub fn existing(&self) -> Option<PathBuf> {
        self.claim(false)
    }

    /// The folder, made if need be. `None`, after one warning, if it can't be written.
    pub fn create(&self) -> Option<PathBuf> {
        self.claim(true)
    }

    /// Where the first instance keeps its state. Nothing is made or locked.
    pub fn usual_path(&self) -> Option<&Path> {
        self.0.wanted.as_deref()
    }

    /// Makes this the folder, for the length of a command. `false` if an instance or another command holds it.
    pub fn take_for_command(&self, path: &Path) -> io::Result<bool> {
        let locks = vec![open_lock(path, COMMAND_LOCK)?, open_lock(path, LOCK)?];
        if !(try_lock(&locks[0])? && try_lock(&locks[1])?) {
            return Ok(false);
        }
        *self.0.claim.lock() = Claim::Held { path: path.to_owned(), _locks: locks.into_iter().rev().collect() };
        Ok(true)
    }

    /// For a reload: makes this the folder that `old` has, or will have.
    pub fn succeed(&self, old: &StateFolder) {
        self.0.first.get_or_init(|| old.0.first.get().unwrap_or(old).clone());
    }

    fn claim(&self, create: bool) -> Option<PathBuf> {
        if let Some(first) = self.0.first.get() {
            return first.claim(create);
        }
        let mut claim = self.0.claim.lock();
        if matches!(*claim, Claim::NotYet) {
            let wanted = self.0.wanted.as_deref().ok_or_else(|| io::Error::other("HOME is not set"));
            match wanted.and_then(|wanted| lock_first_free(wanted, create, &self.0.log)) {
                Ok(held) => *claim = held,
                Err(_) if !create => {}
                Err(error) => {
                    let path = self.0.wanted.as_ref().map_or_else(String::new, |path| format!(" {}", path.display()));
                    self.0.log.warn(format_args!(
                        "can't write the state folder{path}: {error}; nothing is kept on disk until storage.path or \
                         STATE_DIRECTORY names a writable folder"
                    ));
                    *claim = Claim::Unwritable;
                }
            }
        }
        match &*claim {
            Claim::Held { path, .. } => Some(path.clone()),
            Claim::NotYet | Claim::Unwritable => None,
        }
    }
}

fn lock_first_free(wanted: &Path, create: bool, log: &Log) -> io::Result<Claim> {
    let mut path = wanted.to_owned();
    for number in 2.. {
        if create {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        }
        let lock = open_lock(&path, LOCK)?;
        if try_lock(&lock)? || lock_after_command(&lock, &path, log)? {
            return Ok(Claim::Held { path, _locks: vec![lock] });
        }
        path = wanted.with_added_extension(number.to_string());
    }
    unreachable!("there are fewer instances than numbers")
}

/// Waits for any command that holds the folder, and tries the lock again.
fn lock_after_command(lock: &File, folder: &Path, log: &Log) -> io::Result<bool> {
    let Ok(command) = File::open(folder.join(COMMAND_LOCK)) else { return Ok(false) };
    if !try_lock(&command)? {
        log.info(format_args!("waiting for the replay that is at work in {}", folder.display()));
        command.lock()?;
    }
    try_lock(lock)
}

fn open_lock(folder: &Path, name: &str) -> io::Result<File> {
    File::options().create(true).append(true).open(folder.join(name))
}

fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn default_root() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    // systemd gives a list.
    variable("STATE_DIRECTORY").and_then(|list| env::split_paths(&list).next()).or_else(|| {
        let user_state = variable("XDG_STATE_HOME").map(PathBuf::from);
        Some(user_state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("skidway"))
    })
}

/// The config's file name, for people, and the FNV-1a hash of the whole identity. Later releases must find it.
fn folder_name(identity: &str) -> String {
    let hash = identity
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3));
    // Arguments may hold secrets, so only a path lends its name.
    let file_name = identity.strip_prefix('/').and_then(|path| path.rsplit('/').next()).unwrap_or("arguments");
    let readable: String =
        file_name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    format!("{readable}-{hash:016x}")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::Level;

    fn state(path: &Path) -> StateFolder {
        StateFolder::at(path.to_owned(), Log::new("test", Level::Off))
    }

    #[test]
    fn the_folder_is_made_when_needed_and_is_private() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("state");
        let folder = state(&path);
        assert_eq!((folder.existing(), path.exists()), (None, false));
        assert_eq!(folder.create().as_ref(), Some(&path));
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        drop(folder);
        assert_eq!(state(&path).existing(), Some(path));
    }

    #[test]
    fn a_second_instance_takes_a_sibling() {
        let root = tempfile::tempdir().unwrap();
        let (first, second) = (state(&root.path().join("state")), state(&root.path().join("state")));
        assert!(first.create().is_some());
        assert_eq!(second.existing(), None);
        assert_eq!(second.create(), Some(root.path().join("state.2")));
    }

    #[test]
    fn a_command_is_refused_beside_an_instance_and_a_start_waits_for_a_command() {
        let root = tempfile::tempdir().unwrap();
        let (instance, command) = (state(root.path()), state(root.path()));
        assert!(instance.create().is_some());
        assert!(!command.take_for_command(root.path()).unwrap());
        drop(instance);
        assert!(command.take_for_command(root.path()).unwrap());
        let next = state(root.path());
        let start = std::thread::spawn(move || next.create());
        drop(command);
        assert_eq!(start.join().unwrap().as_deref(), Some(root.path()));
    }

    #[test]
    fn a_place_that_cannot_be_written_gives_no_folder() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(state(&file.path().join("state")).create(), None);
    }

    #[test]
    fn names_stay_as_released() {
        assert_eq!(folder_name("a"), "arguments-af63dc4c8601ec8c");
        assert!(folder_name("/etc/fluent-bit/fluent-bit.yaml").starts_with("fluent-bit-yaml-"));
    }
}
