//! Open files, counted against a budget that all inputs share, so that outputs never run out of descriptors.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::identity::FileId;

const MOST_DESCRIPTORS: u64 = 1 << 17;

static OPEN: AtomicUsize = AtomicUsize::new(0);

/// Half of the process's limit, which is raised first: only an open descriptor saves a deleted file.
static BUDGET: LazyLock<usize> = LazyLock::new(|| {
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.unwrap_or(MOST_DESCRIPTORS);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(MOST_DESCRIPTORS).max(current);
    let raised = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit }).is_ok();
    (if raised { wanted } else { current }) as usize / 2
});

#[derive(Debug)]
pub struct Descriptor(File);

impl Descriptor {
    /// Opens a file whatever the budget says. The caller lets it go if there is no room to keep it.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Without the flag, a named pipe put in a file's place would block for ever.
        let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        OPEN.fetch_add(1, Relaxed);
        Ok(Self(file))
    }

    /// Opens the file at `path` if it is the one that is meant. Another file counts as none.
    pub fn open_if(path: &Path, id: FileId) -> io::Result<Self> {
        let file = Self::open(path)?;
        if FileId::of(&file.metadata()?) == id { Ok(file) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// Holds on to a file that is yet to be read, if the budget allows.
    pub fn hold(path: &Path, id: FileId) -> Option<Self> {
        Self::room_for_busy().then(|| Self::open_if(path, id).ok()).flatten()
    }

    /// Whether a file with something left to read may stay open.
    pub fn room_for_busy() -> bool {
        OPEN.load(Relaxed) < *BUDGET
    }

    /// Whether a file that is read to its end may stay open. A part of the budget is kept for the busy ones.
    pub fn room_for_idle() -> bool {
        OPEN.load(Relaxed) < *BUDGET / 4 * 3
    }

    /// A path that leads to this very file, whatever has become of its name.
    pub fn own_path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    /// Where the file is now, unless it is deleted.
    pub fn location(&self) -> Option<PathBuf> {
        fs::read_link(self.own_path()).ok().filter(|path| path.exists())
    }
}

impl Deref for Descriptor {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        OPEN.fetch_sub(1, Relaxed);
    }
}
