//! Whether the pipeline gets on with its work.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use skidway_plugin::Log;

use crate::{Role, View, uptime};

/// The seconds in which outputs gave up records, oldest first.
static FAILURES: Mutex<VecDeque<(u64, Failures)>> = Mutex::new(VecDeque::new());
const MAX_SECONDS: usize = 3600;
static NOT_STARTED: Mutex<Vec<Weak<Stall>>> = Mutex::new(Vec::new());

/// Chunks that outputs gave up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Failures {
    pub errors: u64,
    pub retries_failed: u64,
}

impl Failures {
    pub fn note(self) {
        let (now, mut all) = (uptime().as_secs(), FAILURES.lock());
        match all.back_mut() {
            Some((second, sum)) if *second == now => *sum = sum.plus(self),
            _ => all.push_back((now, self)),
        }
        if all.len() > MAX_SECONDS {
            all.pop_front();
        }
    }

    pub fn within(period: Duration) -> Failures {
        let (since, all) = (uptime().saturating_sub(period).as_secs(), FAILURES.lock());
        all.iter().filter(|(second, _)| *second >= since).fold(Failures::default(), |sum, (_, each)| sum.plus(*each))
    }

    fn plus(self, other: Failures) -> Failures {
        Failures { errors: self.errors + other.errors, retries_failed: self.retries_failed + other.retries_failed }
    }
}

/// A stage that holds records up. Nothing in it comes from a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stall {
    pub stage: String,
    pub reason: &'static str,
}

impl Stall {
    /// For a plugin that a reload could not start. It is among the [`stalls`] for as long as the result is held.
    pub fn not_started(plugin: &Log) -> Arc<Stall> {
        let (stall, mut all) =
            (Arc::new(Stall { stage: plugin.name().into(), reason: "not_started" }), NOT_STARTED.lock());
        all.retain(|stall| stall.strong_count() > 0);
        all.push(Arc::downgrade(&stall));
        stall
    }
}

/// What has made no progress for longer than `patience`, or has no disk to go on with.
pub fn stalls(view: &View, patience: Duration) -> Vec<Stall> {
    let of_stages = view.named_stages().filter_map(|stage| {
        let reason = match stage.backlog() {
            Some(backlog) if backlog.disk_is_full => "disk_buffer_full",
            Some(backlog) if backlog.stalled_for > patience => "no_progress",
            None if stage.role != Role::Input && stage.busy_for() > patience => "stuck",
            _ => return None,
        };
        Some(Stall { stage: stage.id.clone(), reason })
    });
    let letters = view.letterbox().filter(|letterbox| letterbox.disk_is_failing());
    let letters = letters.map(|_| Stall { stage: "engine".into(), reason: "dead_letters_unwritable" });
    let not_started: Vec<_> = NOT_STARTED.lock().iter().filter_map(Weak::upgrade).map(Arc::unwrap_or_clone).collect();
    of_stages.chain(letters).chain(not_started).collect()
}
