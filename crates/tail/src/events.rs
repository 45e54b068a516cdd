//! The kernel's file events, and a way to sleep until there are some.

use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::fs::inotify::{self, CreateFlags};
pub use rustix::fs::inotify::{ReadFlags, WatchFlags};

/// The magic numbers of ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS and F2FS. Others may change without an event.
const LOCAL_FILESYSTEMS: [u32; 7] =
    [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x794C_7630, 0x2FC1_2FC1, 0xF2F5_2010];

/// So that a flood of events can't keep their reader from its other work.
const MOST_AT_ONCE: usize = 16 * 1024;

pub type WatchId = i32;

#[derive(Debug)]
pub struct Event {
    pub watch: WatchId,
    pub what: ReadFlags,
    /// The same for both halves of a rename.
    pub cookie: u32,
    pub name: OsString,
}

pub struct Watch {
    pub id: WatchId,
    /// Whether every change gives an event. On a network filesystem, those of other machines don't.
    pub is_complete: bool,
}

pub struct Inotify(OwnedFd);

impl Inotify {
    pub fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?))
    }

    pub fn watch(&self, path: &Path, what: WatchFlags) -> io::Result<Watch> {
        let id = inotify::add_watch(&self.0, path, what)?;
        let is_complete = rustix::fs::statfs(path).is_ok_and(|info| LOCAL_FILESYSTEMS.contains(&(info.f_type as u32)));
        Ok(Watch { id, is_complete })
    }

    pub fn unwatch(&self, id: WatchId) {
        // It fails if the watch has gone with its file.
        let _ = inotify::remove_watch(&self.0, id);
    }

    /// The events that have come, without waiting.
    pub fn events(&self) -> Vec<Event> {
        let mut space = [MaybeUninit::uninit(); 8192];
        let mut reader = inotify::Reader::new(&self.0, &mut space);
        let mut events = Vec::new();
        while (events.len() < MOST_AT_ONCE || !reader.is_buffer_empty())
            && let Ok(event) = reader.next()
        {
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).into()).unwrap_or_default();
            events.push(Event { watch: event.wd(), what: event.events(), cookie: event.cookie(), name });
        }
        events
    }
}

/// Wakes a thread from [`Bell::sleep`].
#[derive(Clone)]
pub struct Bell(Arc<OwnedFd>);

impl Bell {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?)))
    }

    pub fn ring(&self) {
        // It can only fail when it is ringing already.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    /// Sleeps until the bell, an event or the deadline. It may end early.
    pub fn sleep(&self, inotify: Option<&Inotify>, deadline: Instant) {
        let sources = [Some(self.0.as_fd()), inotify.map(|inotify| inotify.0.as_fd())];
        let mut sources: Vec<_> = sources.iter().flatten().map(|source| PollFd::new(source, PollFlags::IN)).collect();
        let timeout = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
        if poll(&mut sources, timeout.as_ref()).is_ok() && !sources[0].revents().is_empty() {
            let _ = rustix::io::read(&self.0, &mut [0; 8]);
        }
    }
}
