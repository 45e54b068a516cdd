//! The engine's threads, and the one channel on which the supervisor hears of them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Sender;
use std::thread;

use skidway_plugin::crew::STACK_SIZE;
use skidway_plugin::{Context, Input, Log, Reload, Result, Stop};

use crate::dead_letters::Tally;

pub(crate) enum Event {
    /// Something that the supervisor may be waiting for has happened.
    Changed,
    ReloadRequested,
    /// SIGTERM or the like. `again` is a second Ctrl-C, which ends the waiting at once.
    Signalled {
        again: bool,
    },
    InputEnded {
        input: Box<dyn Input>,
        log: Log,
        result: Result<()>,
    },
    FiltersDone,
    KeeperEnded {
        output: usize,
        lost_records: bool,
    },
    DeadLettersClosed(Tally),
}

/// Runs `work` on a new thread. A panic there ends the process, which otherwise would wait for it for ever.
pub(crate) fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = thread::Builder::new().name(name.replace('\0', "")).stack_size(STACK_SIZE);
    let guarded = || catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| std::process::abort());
    thread.spawn(guarded).map(drop).context("can't start a thread")
}

/// Runs `work` on a new thread, and reports its end.
pub(crate) fn spawn_watched(
    name: &str,
    events: &Sender<Event>,
    work: impl FnOnce() -> Event + Send + 'static,
) -> Result<()> {
    let events = events.clone();
    // The supervisor may have given up on this thread.
    spawn(name, move || _ = events.send(work()))
}

pub(crate) fn handle_signals(stop: Stop, events: Sender<Event>, log: Log) -> Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
    let mut signals =
        signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR1, SIGUSR2, SIGXFSZ])?;
    spawn("signals", move || {
        for signal in &mut signals {
            match signal {
                SIGHUP | SIGUSR2 if Reload::request() => {}
                SIGHUP | SIGUSR2 => log.warn("the signal to reload is ignored, as this is a batch run"),
                SIGUSR1 => {
                    skidway_watch::View::current().flush();
                    if let Err(error) = Log::reopen() {
                        log.error(format_args!("can't open the log file anew: {error}"));
                    }
                }
                // The write that went past the file size limit fails, as on a full disk.
                SIGXFSZ => {}
                _ => {
                    let _ = events.send(Event::Signalled { again: signal == SIGINT && stop.is_set() });
                    stop.request(0);
                }
            }
        }
    })
}
