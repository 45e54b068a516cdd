//! The `exit` output.

use std::time::{Duration, Instant};

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Chunk, Output, OutputPlugin, Result, SendError, Stop};

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "exit",
    help: "Ends the run in good order when the first of its limits is reached, or at the first flush if none is set. \
           The other outputs still get all that was read.",
    options: &[ExitOptions::TABLE],
    build,
};

options! {
    struct ExitOptions {
        /// Ends the run after this many flushes; -1 for no such limit.
        "flush_count" => flushes: i64 = "-1",
        /// Ends the run after this many records; -1 for no such limit.
        "record_count" => records: i64 = "-1",
        /// Ends the run at the first flush after this many seconds; -1 for no such limit.
        "time_count" => seconds: i64 = "-1",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let ExitOptions { flushes, records, seconds } = build.options()?;
    let [flushes, records, seconds] = [flushes, records, seconds].map(|limit| u64::try_from(limit).ok());
    Ok(Box::new(Exit {
        flushes_left: flushes.or((records.is_none() && seconds.is_none()).then_some(1)),
        records_left: records,
        run_time: seconds.map(Duration::from_secs),
        started: Instant::now(),
        stop: build.environment.stop.clone(),
    }))
}

struct Exit {
    flushes_left: Option<u64>,
    records_left: Option<u64>,
    run_time: Option<Duration>,
    started: Instant,
    stop: Stop,
}

impl Output for Exit {
    fn start(&mut self) -> Result<()> {
        self.started = Instant::now();
        Ok(())
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        self.flushes_left = self.flushes_left.map(|left| left.saturating_sub(1));
        self.records_left = self.records_left.map(|left| left.saturating_sub(chunk.record_count() as u64));
        let time_is_up = self.run_time.is_some_and(|limit| self.started.elapsed() >= limit);
        if time_is_up || self.flushes_left == Some(0) || self.records_left == Some(0) {
            self.stop.request(0);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use skidway_plugin::testing::{batch, build_in, environment};

    use super::*;

    #[test]
    fn the_first_limit_that_is_reached_ends_the_run() {
        let two_records = [Arc::new(batch(&["{}", "{}"]))];
        for (lines, last_flush) in [
            ("", Some(1)),
            ("flush_count 3", Some(3)),
            ("record_count 4", Some(2)),
            ("record_count 100\nflush_count 2", Some(2)),
            ("time_count 0", Some(1)),
            ("time_count 3600", None),
        ] {
            let mut environment = environment();
            let mut exit = build_in(&mut environment, &PLUGIN, lines).unwrap();
            let stopped_at =
                (1..10).find(|_| exit.send(&Chunk::new(&two_records)).is_ok() && environment.stop.is_set());
            assert_eq!(stopped_at, last_flush, "{lines}");
        }
    }
}
