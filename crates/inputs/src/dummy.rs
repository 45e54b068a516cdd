//! The `dummy` input.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Ack, Build, Input, InputContext, InputPlugin, Log, News, Result};
use skidway_record::{Batch, Fields, Record, Store, Tag, Time, json};

use crate::interval::{self, Schedule};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "dummy",
    help: "Makes the same records at a steady rate. Each round has the time at which it was due, and none is left \
           out on a busy machine.",
    options: &[DummyOptions::TABLE],
    build,
};

const DEFAULT_RECORD: &str = r#"{"message":"dummy"}"#;

/// A backlog of rounds, or a great number of copies, goes out in batches of this size.
const BATCH_SIZE: usize = 256 << 10;

options! {
    struct DummyOptions {
        /// The record, as a JSON object. Several objects make several records. If unset, `{"message":"dummy"}`.
        "dummy" => dummy: Option<String>,
        /// The metadata of each record, as a JSON object.
        "metadata" => metadata: Option<String>,
        /// Rounds in a second.
        "rate" => rate: i32 = "1",
        /// The seconds between rounds, in place of `rate`.
        "interval_sec" => interval_seconds: i32 = "0",
        /// Nanoseconds added to `interval_sec`.
        "interval_nsec" => interval_nanos: i64 = "0",
        /// How many rounds to make; 0 for no end.
        "samples" => rounds: i64 = "0",
        /// How many times each round makes the records.
        "copies" => copies: u32 = "1",
        /// The time of the first round, in seconds since 1970; -1 for the present.
        "start_time_sec" => start_seconds: i64 = "-1",
        /// Nanoseconds added to `start_time_sec`.
        "start_time_nsec" => start_nanos: i32 = "-1",
        /// Whether every round has the time of the first.
        "fixed_timestamp" => fixed_time: bool = "false",
        /// Whether the first round comes at once, and not after one interval.
        "flush_on_startup" => at_once: bool = "false",
    }
    no_effect: ["test_hang_on_exit"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let options = build.options::<DummyOptions>()?;
    let bodies = Objects::new(build, "dummy", options.dummy.as_deref(), DEFAULT_RECORD);
    let metadata = Objects::new(build, "metadata", options.metadata.as_deref(), "{}")?;
    let bodies = bodies?;
    let by_rate = Duration::from_secs(1) / options.rate.clamp(1, 1_000_000_000) as u32;
    let start_time = (options.start_seconds >= 0 || options.start_nanos >= 0)
        .then(|| Duration::new(options.start_seconds.clamp(0, i64::MAX / 4) as u64, options.start_nanos.max(0) as u32));
    Ok(Box::new(Dummy {
        model: Model::new(build.instance.tag.clone(), &bodies, &metadata),
        bodies,
        metadata,
        log: build.instance.log.clone(),
        period: interval::period(options.interval_seconds, options.interval_nanos).unwrap_or(by_rate),
        first_tick: u64::from(!options.at_once),
        rounds: if options.rounds > 0 { options.rounds as u64 } else { u64::MAX },
        copies: options.copies,
        start_time: start_time.map(|since_epoch| UNIX_EPOCH + since_epoch),
        fixed_time: options.fixed_time,
    }))
}

/// The JSON text of an option, which starts with at least one object.
struct Objects {
    key: &'static str,
    text: String,
    news: Option<News>,
}

impl Objects {
    /// As in Fluent Bit, text that is no JSON gives the default.
    fn new(build: &mut Build<'_>, key: &'static str, text: Option<&str>, default: &str) -> Result<Objects, Reported> {
        let mut text = text.map(str::trim).filter(|text| !text.is_empty()).unwrap_or(default);
        match parse(&mut Store::default(), text) {
            (found, Some(why)) if found.is_empty() => {
                build.warn_at(key, format!("`{key}` is not valid JSON, so {default} is used: {why}"));
                text = default;
            }
            (_, Some(why)) => {
                build.warn_at(key, format!("the end of `{key}` is not valid JSON, and is left out: {why}"))
            }
            (found, None) if found.is_empty() => {
                return Err(build.error_at(key, format!("`{key}` must be a JSON object")));
            }
            (_, None) => {}
        }
        Ok(Objects { key, text: text.into(), news: build.follow(key) })
    }

    /// Takes up the new values of variables, and tells whether the text has changed.
    fn refresh(&mut self, log: &Log) -> bool {
        let Some(text) = self.news.as_mut().and_then(|news| news(log)) else { return false };
        if parse(&mut Store::default(), &text).0.is_empty() {
            log.warn(format_args!("with its new variables `{}` is no JSON object, so it stays as it was", self.key));
            return false;
        }
        self.text = text;
        true
    }
}

/// The objects in the text, up to its first fault, and that fault.
fn parse(store: &mut Store, text: &str) -> (Vec<Fields>, Option<String>) {
    let (mut rest, mut found) = (store.add_text(text.trim()), Vec::new());
    while !rest.is_empty() {
        match json::parse_prefix(store, rest) {
            Ok((value, len)) => {
                found.extend(value.as_map());
                rest = rest.skip(len);
            }
            Err(why) => return (found, Some(why.to_string())),
        }
    }
    (found, None)
}

/// What the records of a round are copied from.
struct Model {
    /// No records, and a store that holds `bodies` and `metadata`.
    batch: Batch,
    bodies: Vec<Fields>,
    metadata: Fields,
}

impl Model {
    fn new(tag: Tag, bodies: &Objects, metadata: &Objects) -> Model {
        let mut batch = Batch::new(tag);
        let [bodies, metadata] = [bodies, metadata].map(|objects| parse(&mut batch.store, &objects.text).0);
        Model { batch, bodies, metadata: metadata[0] }
    }
}

struct Dummy {
    model: Model,
    bodies: Objects,
    metadata: Objects,
    log: Log,
    period: Duration,
    first_tick: u64,
    rounds: u64,
    copies: u32,
    start_time: Option<SystemTime>,
    fixed_time: bool,
}

impl Input for Dummy {
    fn run(&mut self, context: &InputContext) -> Result<()> {
        let mut schedule = Schedule::new(self.period, self.first_tick);
        let lead = schedule.periods(self.first_tick);
        let mut first_time = self.start_time.unwrap_or_else(|| SystemTime::now() + lead);
        let mut done = 0;
        while done < self.rounds
            && let Some(ticks) = schedule.wait(&context.stop)
        {
            if self.start_time.is_none() && !self.fixed_time {
                first_time = follow_clock(first_time, SystemTime::now() + lead - schedule.elapsed());
            }
            if self.bodies.refresh(&self.log) | self.metadata.refresh(&self.log) {
                self.model = Model::new(self.model.batch.tag.clone(), &self.bodies, &self.metadata);
            }
            let due = self.rounds.min(ticks.end - self.first_tick);
            let time = |round| first_time + schedule.periods(if self.fixed_time { 0 } else { round });
            self.emit((done..due).map(|round| time(round).into()), context);
            done = due;
        }
        Ok(())
    }
}

/// Keeps the rounds exactly a period apart, unless the clock was set or the machine slept.
fn follow_clock(planned: SystemTime, by_the_clock: SystemTime) -> SystemTime {
    let drift = by_the_clock.duration_since(planned).unwrap_or_else(|behind| behind.duration());
    if drift > Duration::from_secs(5) { by_the_clock } else { planned }
}

impl Dummy {
    fn emit(&self, round_times: impl Iterator<Item = Time>, context: &InputContext) {
        let Model { batch: empty, bodies, metadata } = &self.model;
        let (mut batch, full) = (empty.clone(), empty.size() + BATCH_SIZE);
        // Records share the model's text, but each output writes it out in full.
        let mut text_size = 0;
        for time in round_times.flat_map(|time| (0..self.copies).map(move |_| time)) {
            if batch.size() + text_size >= full {
                context.emit(std::mem::replace(&mut batch, empty.clone()), Ack::none());
                if context.stop.is_set() {
                    return;
                }
                text_size = 0;
            }
            for &body in bodies {
                let (body, metadata) = (batch.store.duplicate(body), batch.store.duplicate(*metadata));
                batch.records.push(Record { time, body, metadata });
            }
            text_size += empty.store.size();
        }
        if !batch.records.is_empty() {
            context.emit(batch, Ack::none());
        }
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{bodies, build, input_context};

    use super::*;

    fn run(options: &str) -> Vec<Batch> {
        let (context, batches) = input_context();
        build(&PLUGIN, options).unwrap().run(&context).unwrap();
        batches.try_iter().map(|(batch, _)| batch).collect()
    }

    #[test]
    fn no_round_is_missed_and_all_are_a_period_apart() {
        let batches = run("rate 1000000\nsamples 20000");
        let nanos =
            |record: &Record| i128::from(record.time.seconds()) * 1_000_000_000 + i128::from(record.time.nanos());
        let times: Vec<_> = batches.iter().flat_map(|batch| &batch.records).map(nanos).collect();
        assert_eq!(times.len(), 20_000);
        assert!(times.windows(2).all(|pair| pair[1] - pair[0] == 1000));
    }

    #[test]
    fn many_copies_come_in_bounded_batches() {
        let batches = run("copies 50000\nsamples 1\nflush_on_startup on\ndummy {\"a\":1} 7 {}");
        assert_eq!(batches.iter().map(|batch| batch.records.len()).sum::<usize>(), 100_000);
        assert!(batches.iter().all(|batch| batch.size() < 2 * BATCH_SIZE));
        assert_eq!(bodies(&batches[0])[..3], [r#"{"a":1}"#, "{}", r#"{"a":1}"#]);
    }

    #[test]
    fn a_clock_that_was_set_is_followed() {
        let planned = SystemTime::now();
        let (jitter, hour) = (Duration::from_millis(20), Duration::from_secs(3600));
        assert_eq!(follow_clock(planned, planned + jitter), planned);
        assert_eq!(follow_clock(planned, planned - hour), planned - hour);
    }

    #[test]
    fn json_without_an_object_is_refused() {
        assert!(build(&PLUGIN, "dummy [1]").err().unwrap().contains("must be a JSON object"));
    }
}
