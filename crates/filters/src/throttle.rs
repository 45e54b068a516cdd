use std::collections::VecDeque;
use std::time::{Duration, Instant};

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Ack, Build, Filter, FilterContext, FilterPlugin, Log, Release, Result};
use skidway_record::Batch;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "throttle",
    help: "Drops the records that exceed an average rate, and logs how many it dropped.",
    options: &[ThrottleOptions::TABLE],
    build,
};

/// The least time between two reports of drops.
const REPORT_PERIOD: Duration = Duration::from_secs(10);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

options! {
    struct ThrottleOptions {
        /// The records that may pass in an interval, on average over the window. It is at least 1.
        "rate" => rate: f64 = "1",
        /// The intervals over which the average is taken: a burst may use up `rate` times `window` records. As in
        /// Fluent Bit, a value below 2 counts as 5.
        "window" => window: u32 = "5",
        /// The length of an interval, from 1ms up.
        "interval" => interval: Duration = "1",
        /// Logs the limit and the current rate once in each interval.
        "print_status" => print_status: bool = "false",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let ThrottleOptions { rate, mut window, interval, print_status } = build.options()?;
    if window < 2 {
        build.warn_at("window", "a `window` below 2 counts as 5, as in Fluent Bit");
        window = 5;
    }
    if rate < 1.0 {
        build.warn_at("rate", "a `rate` below 1 counts as 1, as in Fluent Bit; a longer `interval` lets fewer pass");
    }
    if interval < SHORTEST_INTERVAL {
        return Err(build.error_at("interval", "`interval` must be at least 1ms"));
    }
    let limit = Limit { rate: rate.max(1.0), intervals: window, interval };
    Ok(Box::new(Throttle::new(limit, print_status, build.instance.log.clone(), Instant::now())))
}

#[derive(Clone, Copy)]
struct Limit {
    rate: f64,
    intervals: u32,
    interval: Duration,
}

/// Counts the records that passed in the latest intervals.
struct Window {
    limit: Limit,
    start: Instant,
    /// The number of each interval in which records passed, and how many did; oldest first.
    panes: VecDeque<(u128, u64)>,
    total: u64,
}

impl Window {
    /// Forgets the intervals that have left the window, and gives the number of the current one.
    fn slide(&mut self, now: Instant) -> u128 {
        let current = now.duration_since(self.start).as_nanos() / self.limit.interval.as_nanos();
        let intervals = u128::from(self.limit.intervals);
        while let Some((_, count)) = self.panes.pop_front_if(|(number, _)| *number + intervals <= current) {
            self.total -= count;
        }
        current
    }

    /// How many of these records may pass.
    fn admit(&mut self, now: Instant, records: usize) -> usize {
        let current = self.slide(now);
        let capacity = (self.limit.rate * f64::from(self.limit.intervals)).ceil() as u64;
        let admitted = (capacity - self.total).min(records as u64);
        self.total += admitted;
        match self.panes.back_mut() {
            Some((number, count)) if *number == current => *count += admitted,
            _ => self.panes.extend((admitted > 0).then_some((current, admitted))),
        }
        admitted as usize
    }
}

struct Throttle {
    window: Window,
    dropped: u64,
    unreported: u64,
    next_report: Instant,
    next_status: Option<Instant>,
    log: Log,
}

impl Throttle {
    fn new(limit: Limit, prints_status: bool, log: Log, start: Instant) -> Throttle {
        let window = Window { limit, start, panes: VecDeque::new(), total: 0 };
        let next_status = prints_status.then_some(start);
        Throttle { window, dropped: 0, unreported: 0, next_report: start, next_status, log }
    }

    fn limit(&mut self, batch: &mut Batch, now: Instant) {
        let admitted = self.window.admit(now, batch.records.len());
        let dropped = (batch.records.len() - admitted) as u64;
        batch.records.truncate(admitted);
        self.dropped += dropped;
        self.unreported += dropped;
    }

    fn report_drops(&mut self) {
        let count = std::mem::take(&mut self.unreported);
        if count > 0 {
            self.log.warn(format_args!("records dropped over the rate limit: {count} ({} in all)", self.dropped));
        }
    }

    fn print_status(&mut self, now: Instant) {
        self.window.slide(now);
        let Limit { rate, intervals, interval } = self.window.limit;
        let current = self.window.total as f64 / f64::from(intervals);
        self.log
            .info(format_args!("{current:.2} of {rate} records per {interval:?} passed, over {intervals} intervals"));
        self.next_status = Some(now + interval);
    }
}

impl Filter for Throttle {
    fn start(&mut self) -> Result<()> {
        self.window.start = Instant::now();
        Ok(())
    }

    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        self.limit(batch, Instant::now());
    }

    fn deadline(&self) -> Option<Instant> {
        self.next_status.into_iter().chain((self.unreported > 0).then_some(self.next_report)).min()
    }

    /// It holds no records, and uses the timer for its reports.
    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        if let Release::Due(now) = which {
            if self.unreported > 0 && self.next_report <= now {
                self.report_drops();
                self.next_report = now + REPORT_PERIOD;
            }
            if self.next_status.is_some_and(|due| due <= now) {
                self.print_status(now);
            }
        }
        Vec::new()
    }

    fn close(&mut self) {
        self.report_drops();
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::{Level, testing};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn throttle(start: Instant) -> Throttle {
        let limit = Limit { rate: 1.5, intervals: 3, interval: SECOND };
        Throttle::new(limit, false, Log::new("test", Level::Off), start)
    }

    #[test]
    fn room_comes_back_as_intervals_leave_the_window() {
        let start = Instant::now();
        let mut window = throttle(start).window;
        for (seconds, offered, admitted) in
            [(0, 1, 1), (0, 1, 1), (1, 9, 3), (2, 9, 0), (3, 9, 2), (4, 1, 1), (99, 9, 5)]
        {
            assert_eq!(window.admit(start + SECOND * seconds, offered), admitted, "at {seconds} s");
        }
    }

    #[test]
    fn drops_are_reported_at_once_and_then_in_sums() {
        let start = Instant::now();
        let mut throttle = throttle(start);
        assert_eq!(throttle.deadline(), None);

        throttle.limit(&mut testing::batch(&["{}"; 7]), start);
        assert_eq!((throttle.unreported, throttle.deadline()), (2, Some(start)));
        throttle.release(Release::Due(start));
        assert_eq!(throttle.deadline(), None);

        throttle.limit(&mut testing::batch(&["{}"]), start);
        assert_eq!((throttle.dropped, throttle.deadline()), (3, Some(start + REPORT_PERIOD)));
    }
}
