//! Samples of the records that pass stages.
//!
//! The pipeline's threads only copy a few records. The reader pairs, compares and writes them.

mod events;
mod sample;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;
use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use glob::Pattern;
use parking_lot::Mutex;
use serde_json::{Value, json};
use skidway_record::Batch;

pub use self::sample::{Before, Remainder};
use self::sample::{Excerpt, Sample};
pub use self::values::{describe_small_record, time_text};
use crate::Stage;

pub const DEFAULT_RATE: usize = 10;
pub const MAX_RATE: usize = 1000;
const MAX_TAPS: usize = 8;
/// What one tap may copy in a second, and hold for its reader.
const MAX_SIZE: usize = 2 << 20;
/// A tap that isn't read for so long is closed.
const LIFETIME: Duration = Duration::from_secs(5);
const PERIOD: Duration = Duration::from_secs(1);

static IS_ON: AtomicBool = AtomicBool::new(false);
static TAPS: Mutex<Vec<Tap>> = Mutex::new(Vec::new());

/// What a reader asks for. An empty list of patterns takes everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// Tells the reader from others that ask for the same.
    pub session: String,
    pub stages: Vec<Pattern>,
    pub tags: Vec<Pattern>,
    /// The most records in a second at each stage.
    pub rate: usize,
}

impl Choice {
    fn takes(&self, stage: &Stage, tag: &str) -> bool {
        !stage.is_internal()
            && (self.stages.is_empty() || self.stages.iter().any(|pattern| names(pattern, stage)))
            && (self.tags.is_empty() || self.tags.iter().any(|pattern| pattern.matches(tag)))
    }
}

/// Whether the pattern fits the stage's ID, its name, its plugin or its kind.
pub fn names(pattern: &Pattern, stage: &Stage) -> bool {
    [&*stage.id, &stage.name, &stage.plugin, stage.role.name()].iter().any(|name| pattern.matches(name))
}

struct Tap {
    choice: Choice,
    read_at: Instant,
    samples: Vec<Sample>,
    held_size: usize,
    skipped: usize,
    period_start: Instant,
    period_size: usize,
    /// How many records each stage has given in this period.
    taken: HashMap<String, usize>,
}

impl Tap {
    /// How many of the batch's first records it wants.
    fn claim(&mut self, stage: &Stage, batch: &Batch) -> usize {
        if !self.choice.takes(stage, &batch.tag) {
            return 0;
        }
        if self.period_start.elapsed() > PERIOD {
            (self.period_start, self.period_size) = (Instant::now(), 0);
            self.taken.clear();
        }
        let taken = self.taken.entry(stage.id.clone()).or_default();
        let has_room = self.held_size.max(self.period_size) < MAX_SIZE;
        let count = if has_room { batch.records.len().min(self.choice.rate - *taken) } else { 0 };
        *taken += count;
        self.skipped += batch.records.len() - count;
        count
    }
}

/// Whether anyone is tapping. Ask once for a batch, and call nothing else here if nobody is.
#[inline]
pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// Shows records that simply pass: `verdict` says how, such as `received`.
pub fn show(stage: &Stage, batch: &Batch, verdict: &'static str) {
    for (choice, excerpt, left_out) in copy(stage, batch) {
        hand_in(&choice, Sample::plain(stage, excerpt, verdict), left_out);
    }
}

/// For each tap that wants some: its records, and how many of those that it claimed found no room.
fn copy(stage: &Stage, batch: &Batch) -> Vec<(Choice, Excerpt, usize)> {
    let mut taps = TAPS.lock();
    close_unread(&mut taps);
    let claims = taps.iter_mut().filter_map(|tap| {
        let count = tap.claim(stage, batch);
        (count > 0).then(|| (tap.choice.clone(), count))
    });
    let claims: Vec<_> = claims.collect();
    drop(taps);
    let excerpt = |(choice, count): (Choice, usize)| {
        let excerpt = Excerpt::of_first(batch, count);
        let left_out = count - excerpt.len();
        (choice, excerpt, left_out)
    };
    claims.into_iter().map(excerpt).collect()
}

fn hand_in(choice: &Choice, sample: Sample, left_out: usize) {
    if let Some(tap) = TAPS.lock().iter_mut().find(|tap| tap.choice == *choice) {
        tap.held_size += sample.size();
        tap.period_size += sample.size();
        tap.skipped += left_out;
        tap.samples.push(sample);
    }
}

fn close_unread(taps: &mut Vec<Tap>) {
    taps.retain(|tap| tap.read_at.elapsed() < LIFETIME);
    IS_ON.store(!taps.is_empty(), Ordering::Relaxed);
}

/// Opens the tap if it is new, and takes what has passed since the last call. It never waits for records.
pub fn read(choice: Choice) -> Result<Value, String> {
    let (now, mut taps) = (Instant::now(), TAPS.lock());
    // A session has one tap, so a reader that chooses anew leaves none behind.
    taps.retain(|tap| tap.choice.session != choice.session || tap.choice == choice);
    close_unread(&mut taps);
    if let Some(tap) = taps.iter_mut().find(|tap| tap.choice == choice) {
        let (samples, skipped) = (take(&mut tap.samples), take(&mut tap.skipped));
        (tap.read_at, tap.held_size) = (now, 0);
        drop(taps);
        let events: Vec<_> = samples.iter().flat_map(events::of).collect();
        return Ok(json!({ "is_new": false, "events": events, "skipped": skipped }));
    }
    if taps.len() >= MAX_TAPS {
        return Err(format!("the limit of {MAX_TAPS} taps at a time is reached"));
    }
    let (samples, taken) = (Vec::new(), HashMap::new());
    taps.push(Tap {
        choice,
        read_at: now,
        samples,
        held_size: 0,
        skipped: 0,
        period_start: now,
        period_size: 0,
        taken,
    });
    IS_ON.store(true, Ordering::Relaxed);
    Ok(json!({ "is_new": true, "events": [], "skipped": 0 }))
}
