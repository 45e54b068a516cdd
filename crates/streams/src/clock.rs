//! Event time: how far the sources have come, in seconds since 1970.

use std::ops::Range;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use skidway_record::{Tag, Time};

/// Times are kept within these, which leaves room to calculate.
pub const LAST: i64 = 1 << 60;
pub const NEVER: i64 = -2 * LAST;
/// A source is idle once it has been silent for this long.
pub const IDLE: Duration = Duration::from_secs(2);
/// A leap of more than a window and this many seconds needs a second record to be believed.
const LEAP: i64 = 600;
/// So does a leap to more than this many seconds past the wall clock.
const SKEW: i64 = 5;
/// The longest sleep that is asked for.
const MAX_WAIT: i64 = 86_400;

/// An input, one of its files, and a tag.
pub type Source = (u32, u64, Tag);

/// An event time, and when its source was last heard.
#[derive(Clone, Copy)]
struct Reading {
    time: i64,
    seen: Instant,
}

impl Reading {
    fn at(self, now: Instant) -> i64 {
        self.time + now.saturating_duration_since(self.seen + IDLE).as_secs() as i64
    }

    fn reaches(self, time: i64, now: Instant) -> Instant {
        let wait = (time - self.time).min(self.at(now) - self.time + MAX_WAIT).max(0);
        self.seen + IDLE + Duration::from_secs(wait as u64)
    }
}

pub struct Clock {
    leap: i64,
    active: HashMap<Source, Reading>,
    /// The time of the furthest active source.
    lead: Option<i64>,
    /// The furthest of the sources that have gone idle since the last record.
    idle: Option<Reading>,
    /// The latest record whose time isn't believed.
    doubted: Option<(Source, Reading)>,
    /// Until then, sources that haven't been heard yet count as active.
    starting_until: Option<Instant>,
    has_started: bool,
}

impl Clock {
    pub fn new(window_size: i64) -> Clock {
        let (active, lead, idle, doubted, starting_until, has_started) = Default::default();
        Clock { leap: window_size + LEAP, active, lead, idle, doubted, starting_until, has_started }
    }

    /// Times beyond this have not come yet.
    pub fn horizon(&self) -> i64 {
        Time::now().seconds() + self.leap
    }

    pub fn start(&mut self, expects_others: bool, now: Instant) {
        if !std::mem::replace(&mut self.has_started, true) && expects_others {
            self.starting_until = Some(now + IDLE);
        }
    }

    /// Stops waiting for sources that haven't been heard.
    pub fn hurry(&mut self) {
        self.starting_until = None;
    }

    /// Takes the time of a record, and tells whether it is believed.
    pub fn observe(&mut self, source: &Source, time: i64, horizon: i64, now: Instant) -> bool {
        let own = self.active.get(source).map(|it| it.time).filter(|&own| own <= horizon || time > horizon);
        let known = own.or_else(|| self.furthest(now)).filter(|&known| known <= horizon || time > horizon);
        let reading = Reading { time, seen: now };
        let (leap, present) = (self.leap, horizon - self.leap + SKEW);
        let leaps = |from: i64, to: i64| to > from + leap || (from <= present && to > present);
        if known.is_some_and(|known| !leaps(known, time)) {
            self.doubted.take_if(|(doubted, _)| doubted == source);
        } else {
            let Some((first, earlier)) = self.doubted.replace((source.clone(), reading)) else { return false };
            let (low, high) = (earlier.time.min(time), earlier.time.max(time));
            if low > horizon && known.is_some_and(|known| known <= horizon) {
                return false;
            }
            if first != *source && earlier.time == low {
                self.lead = self.lead.max(Some(self.active.entry(first).or_insert(earlier).time));
            } else if leaps(low, high) && time == high {
                self.believe(source, own, low, now);
                return false;
            }
            self.doubted = None;
        }
        self.believe(source, own, time, now);
        true
    }

    fn believe(&mut self, source: &Source, own: Option<i64>, time: i64, seen: Instant) {
        let time = own.map_or(time, |own| own.max(time));
        match self.active.insert(source.clone(), Reading { time, seen }) {
            Some(before) if before.time > time && Some(before.time) == self.lead => self.find_lead(),
            _ => self.lead = self.lead.max(Some(time)),
        }
        self.idle = None;
    }

    fn find_lead(&mut self) {
        self.lead = self.active.values().map(|reading| reading.time).max();
    }

    fn furthest(&self, now: Instant) -> Option<i64> {
        self.lead.max(self.idle.map(|reading| reading.at(now)))
    }

    /// The time of the slowest active source, if that is at least `wanted`.
    pub fn passed(&self, wanted: i64) -> Option<i64> {
        if self.starting_until.is_some() {
            return None;
        }
        let mut times = self.active.values().map(|reading| (reading.time >= wanted).then_some(reading.time));
        times.next()?.and_then(|first| times.try_fold(first, |slowest, time| Some(slowest.min(time?))))
    }

    /// Lets silent sources go idle. One whose times lie in the future doesn't lead the others there.
    pub fn sweep(&mut self, now: Instant) {
        self.starting_until.take_if(|until| *until <= now);
        let horizon = self.horizon();
        let silent = self.active.extract_if(|_, reading| reading.seen + IDLE <= now).map(|(_, reading)| reading);
        self.idle = silent.chain(self.idle).max_by_key(|reading| (reading.time <= horizon, reading.at(now)));
        self.find_lead();
    }

    /// What moves at the wall clock's pace, each with the time after which it may close windows.
    fn drifting(&self) -> impl Iterator<Item = (i64, Reading)> {
        let idle = self.idle.filter(|_| self.active.is_empty()).map(|reading| (NEVER, reading));
        let doubted = self.doubted.as_ref().map(|&(_, reading)| (reading.time, reading));
        idle.into_iter().chain(doubted)
    }

    /// The spans of event time that have gone by in silence.
    pub fn drifted(&self, now: Instant) -> impl Iterator<Item = Range<i64>> {
        self.drifting().map(move |(after, reading)| after..reading.at(now))
    }

    /// When to look again, given the first window with rows after a time.
    pub fn deadline(&self, next_due: impl Fn(i64) -> Option<i64>, now: Instant) -> Option<Instant> {
        let due = self.drifting().filter_map(|(after, reading)| Some(reading.reaches(next_due(after)?, now)));
        // Many sources go idle in one sweep.
        let silence = self.active.values().map(|reading| reading.seen + IDLE).min().map(|at| at.max(now + IDLE / 8));
        due.chain(silence).chain(self.starting_until).min()
    }

    /// Takes time in which the sources couldn't be heard off their silence.
    pub fn pause(&mut self, length: Duration, now: Instant) {
        let doubted = self.doubted.as_mut().map(|(_, reading)| reading);
        for reading in self.active.values_mut().chain(&mut self.idle).chain(doubted) {
            reading.seen = now.min(reading.seen + length);
        }
    }

    /// The time to go on from after a restart.
    pub fn saved(&self, now: Instant) -> i64 {
        let slowest = self.active.values().map(|reading| reading.time).min();
        let doubted = self.doubted.as_ref().map(|(_, reading)| reading.time).filter(|&time| time <= self.horizon());
        slowest.or(self.idle.map(|reading| reading.at(now))).or(doubted).unwrap_or(NEVER)
    }

    pub fn restore(&mut self, time: i64, now: Instant) {
        self.idle = (time != NEVER).then_some(Reading { time, seen: now });
    }
}
