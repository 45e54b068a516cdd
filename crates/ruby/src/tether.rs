//! Ties a child's life to Skidway's.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Puts a shell in the child's process group, which kills the group when its input ends. That happens however Skidway
/// ends, and reaches what the child has started, as the kernel's signal does not.
pub(crate) fn guard_group(leader: &Child) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "trap '' TERM INT HUP; read -r line; kill -KILL 0"]).process_group(leader.id().cast_signed());
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// Has the kernel kill the child when the thread that spawns it ends, even if Ruby is stuck in C code.
#[cfg(target_os = "linux")]
pub(crate) fn tie_to_this_thread(command: &mut Command) {
    use rustix::process::{Signal, set_parent_process_death_signal};
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Elsewhere that is left to [`guard_group`].
#[cfg(not(target_os = "linux"))]
pub(crate) fn tie_to_this_thread(_command: &mut Command) {}
