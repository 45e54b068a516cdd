//! Going into the background.

use std::io;

/// The calling process ends with status 0, and a copy in a session of its own goes on, with its standard streams on
/// `/dev/null`. The working folder stays, so relative paths keep their meaning. Call it before any thread is started.
pub fn detach() -> io::Result<()> {
    // SAFETY: the call takes no pointers. It forks, which is sound while this is the only thread.
    if unsafe { libc::daemon(1, 0) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
