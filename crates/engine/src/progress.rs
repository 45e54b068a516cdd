//! The line on a terminal that shows how far a long batch run has come.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::units::bytes;

/// A run that ends sooner shows nothing.
const QUIET_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Progress {
    started: Instant,
    is_wanted: bool,
    /// For each input that reports, its bytes done and in all.
    inputs: Mutex<BTreeMap<usize, (u64, Option<u64>)>>,
}

impl Progress {
    pub fn new() -> Progress {
        Progress { started: Instant::now(), is_wanted: stderr().is_terminal(), inputs: Mutex::default() }
    }

    pub fn report(&self, input: usize, done: u64, total: Option<u64>) {
        self.inputs.lock().insert(input, (done, total));
    }

    /// The cursor goes back to the start of the line, so that a message or a record overwrites it.
    pub fn show(&self) {
        let elapsed = self.started.elapsed();
        let inputs = self.inputs.lock();
        let (done, total) = (inputs.values().map(|input| input.0).sum(), inputs.values().map(|input| input.1).sum());
        if self.is_wanted && elapsed > QUIET_TIME && !inputs.is_empty() {
            let _ = write!(stderr(), "\x1b[K{}\r", line(done, total, elapsed));
        }
    }

    pub fn clear(&self) {
        if self.is_wanted && self.started.elapsed() > QUIET_TIME {
            let _ = write!(stderr(), "\x1b[K");
        }
    }
}

fn line(done: u64, total: Option<u64>, elapsed: Duration) -> String {
    let rate = bytes((done as f64 / elapsed.as_secs_f64()) as u64);
    match total.filter(|&total| total >= done.max(1)) {
        Some(total) => format!("{}%: read {} of {}, {rate}/s", done * 100 / total, bytes(done), bytes(total)),
        None => format!("read {}, {rate}/s", bytes(done)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_has_a_share_only_where_the_total_is_known() {
        let elapsed = Duration::from_secs(2);
        assert_eq!(line(3 << 20, Some(12 << 20), elapsed), "25%: read 3.0 MiB of 12.0 MiB, 1.5 MiB/s");
        assert_eq!(line(900, None, elapsed), "read 900 bytes, 450 bytes/s");
    }
}
