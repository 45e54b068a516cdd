use std::env;
use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Log;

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
}

enum Claim {
    NotYet,
    Held { path: PathBuf, _lock: File },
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
        StateFolder(Arc::new(Shared { wanted, log, claim: Mutex::new(Claim::NotYet) }))
    }

    /// The folder, if an earlier run or this one has made it. For reading at the start.
    pub fn existing(&self) -> Option<PathBuf> {
        self.claim(false)
    }

    /// The folder, made if need be. `None`, after one warning, if it can't be written.
    pub fn create(&self) -> Option<PathBuf> {
        self.claim(true)
    }

    fn claim(&self, create: bool) -> Option<PathBuf> {
        let mut claim = self.0.claim.lock();
        if matches!(*claim, Claim::NotYet) {
            let wanted = self.0.wanted.as_deref().ok_or_else(|| io::Error::other("HOME is not set"));
            match wanted.and_then(|wanted| lock_first_free(wanted, create)) {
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

fn lock_first_free(wanted: &Path, create: bool) -> io::Result<Claim> {
    let mut path = wanted.to_owned();
    for number in 2.. {
        if create {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        }
        let lock = File::options().create(true).append(true).open(path.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => return Ok(Claim::Held { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => path = wanted.with_added_extension(number.to_string()),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    unreachable!("there are fewer instances than numbers")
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
