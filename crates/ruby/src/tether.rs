//! Ties a child's life to Skidway's.
#![allow(unsafe_code)]

use std::process::Command;

/// Has the kernel kill the child when the thread that spawns it ends, even if Ruby is stuck in C code.
#[cfg(target_os = "linux")]
pub(crate) fn tie_to_this_thread(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Signal, set_parent_process_death_signal};
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Elsewhere that is left to the [`Guard`](skidway_inputs::command::Guard).
#[cfg(not(target_os = "linux"))]
pub(crate) fn tie_to_this_thread(_command: &mut Command) {}
