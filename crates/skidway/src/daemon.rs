//! Going into the background.

use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::{env, io};

/// Set for the process that [`start_again`] starts.
const IS_STARTED_AGAIN: &str = "SKIDWAY_DETACHED";

/// The calling process ends with status 0, and a copy in a session of its own goes on, with its standard streams on
/// `/dev/null`. The working folder stays, so relative paths keep their meaning. Call it before any thread is started.
pub fn detach() -> io::Result<()> {
    // SAFETY: the call takes no pointers. It forks, which is sound while this is the only thread.
    if unsafe { libc::daemon(1, 0) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// As [`detach`], for a process that has threads: the command runs anew from `folder`, and only there this returns.
pub fn start_again(folder: PathBuf) -> io::Result<()> {
    if env::var_os(IS_STARTED_AGAIN).is_some() {
        return Ok(rustix::process::setsid().map(drop)?);
    }
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args_os().skip(1)).env(IS_STARTED_AGAIN, "1").current_dir(folder);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    process::exit(0)
}
