//! What inputs that work at an interval share.

use std::ops::Range;
use std::time::{Duration, Instant};

use skidway_options::options;
use skidway_plugin::{Ack, Build, Input, InputContext, Instance, Level, Result, Stop};
use skidway_record::{Batch, Record, Store, Time, Value};

options! {
    pub struct IntervalOptions {
        /// The seconds of the interval.
        "interval_sec" => seconds: i32 = "1",
        /// Nanoseconds added to the interval. If both are 0, it is one second.
        "interval_nsec" => nanos: i64 = "0",
    }
}

impl IntervalOptions {
    pub fn period(&self) -> Duration {
        period(self.seconds, self.nanos).unwrap_or(Duration::from_secs(1))
    }
}

/// The sum, if it is above zero. What is negative counts as zero.
pub fn period(seconds: i32, nanos: i64) -> Option<Duration> {
    let period = Duration::from_secs(seconds.max(0) as u64) + Duration::from_nanos(nanos.max(0) as u64);
    (!period.is_zero()).then_some(period)
}

/// Ticks at whole periods from the moment it is made, so that lateness never adds up. Tick 0 is that moment.
pub struct Schedule {
    start: Instant,
    period: Duration,
    next: u64,
    woke: Option<Instant>,
}

impl Schedule {
    /// Ticks that come faster are handed out together, to save waking for each.
    const SHORTEST_SLEEP: Duration = Duration::from_millis(2);

    pub fn new(period: Duration, first_tick: u64) -> Schedule {
        Schedule { start: Instant::now(), period, next: first_tick, woke: None }
    }

    /// Sleeps until a tick is due, and gives all that are. `None` means that the run is ending.
    pub fn wait(&mut self, stop: &Stop) -> Option<Range<u64>> {
        let due = self.start + self.periods(self.next);
        if stop.wait_until(self.woke.map_or(due, |woke| due.max(woke + Schedule::SHORTEST_SLEEP))) {
            return None;
        }
        let now = *self.woke.insert(Instant::now());
        let last = ((now - self.start).as_nanos() / self.period.as_nanos()) as u64;
        let ticks = self.next..last.max(self.next) + 1;
        self.next = ticks.end;
        Some(ticks)
    }

    pub fn periods(&self, count: u64) -> Duration {
        Duration::from_nanos_u128(self.period.as_nanos() * u128::from(count))
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }
}

/// The source of one record at each interval.
pub trait Gauge: Send {
    /// Takes the reading that the first sample is compared with. An error stops the start.
    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    /// `span` is the scheduled time since the last sample. An error is logged and costs this sample.
    fn sample(&mut self, record: &mut Sample<'_>, span: Duration) -> Result<()>;

    fn is_done(&self) -> bool {
        false
    }
}

/// The record that a [`Gauge`] fills.
pub struct Sample<'a>(&'a mut Store);

impl Sample<'_> {
    pub fn float(&mut self, key: &str, number: f64) {
        self.add(key, Value::Float(number));
    }

    pub fn count(&mut self, key: &str, number: u64) {
        self.add(key, Value::unsigned(number));
    }

    pub fn text(&mut self, key: &str, text: impl AsRef<[u8]>) {
        let text = self.0.add_str(text);
        self.add(key, text);
    }

    fn add(&mut self, key: &str, value: Value) {
        let key = self.0.add_text(key);
        self.0.push(key, value);
    }
}

/// The input that samples a gauge. Ticks that were missed are skipped, since the past can't be measured.
pub fn sampled(build: &Build<'_>, interval: &IntervalOptions, gauge: impl Gauge + 'static) -> Box<dyn Input> {
    Box::new(Sampled { gauge: Box::new(gauge), period: interval.period(), instance: build.instance.clone() })
}

struct Sampled {
    gauge: Box<dyn Gauge>,
    period: Duration,
    instance: Instance,
}

impl Input for Sampled {
    fn start(&mut self) -> Result<()> {
        self.gauge.start()
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let (mut schedule, mut span) = (Schedule::new(self.period, 1), Duration::ZERO);
        while !self.gauge.is_done()
            && let Some(ticks) = schedule.wait(&context.stop)
        {
            span += schedule.periods(ticks.end - ticks.start);
            let mut batch = Batch::new(self.instance.tag.clone());
            let fields = batch.store.begin();
            match self.gauge.sample(&mut Sample(&mut batch.store), span) {
                Ok(()) => {
                    batch.records.push(Record::new(Time::now(), batch.store.finish(fields)));
                    context.emit(batch, Ack::none());
                    span = Duration::ZERO;
                }
                Err(error) => self.instance.log.sparingly(Level::Error, format_args!("{error:#}")),
            }
        }
        Ok(())
    }
}

/// The JSON of what `fill` puts in a sample.
#[cfg(test)]
pub fn sample_json(fill: impl FnOnce(&mut Sample<'_>)) -> String {
    let mut store = Store::default();
    let fields = store.begin();
    fill(&mut Sample(&mut store));
    let body = store.finish(fields);
    skidway_record::json::to_string(&store, Value::Map(body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_wake_gives_every_tick_that_was_missed() {
        let (mut schedule, stop) = (Schedule::new(Duration::from_secs(10), 1), Stop::default());
        schedule.start -= Duration::from_secs(30);
        assert_eq!(schedule.wait(&stop), Some(1..4));
        schedule.start -= Duration::from_secs(10);
        assert_eq!(schedule.wait(&stop), Some(4..5));
        stop.request(0);
        assert_eq!(schedule.wait(&stop), None);
    }
}
