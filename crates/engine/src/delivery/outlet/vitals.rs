//! What an outlet tells those who watch it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use skidway_watch::{Backlog, Count, Failure, Latency, Queue, Stage};

use super::{Outlet, State};
use crate::delivery::queue::LoadId;

/// Fluentd's `slow_flush_log_threshold`.
const SLOW_SEND: Duration = Duration::from_secs(20);

pub(in crate::delivery) struct Vitals {
    /// When records were last delivered or given up.
    pub answered_at: Instant,
    /// Carries a stall through a reload, and ends with the next answer.
    pub stalled_since: Option<Instant>,
    pub failure: Option<Failure>,
    /// How many bytes count against its limit on disk, and that limit.
    pub disk_use: Arc<dyn Fn() -> (u64, u64) + Send + Sync>,
    /// How often a flush has been asked for.
    pub flushes: u64,
    send_time: Duration,
    slow_sends: u64,
    latencies: BTreeMap<u32, Latency>,
}

impl Vitals {
    pub fn new() -> Vitals {
        let (answered_at, disk_use) = (Instant::now(), Arc::new(|| (0, 1)));
        let (stalled_since, failure, flushes, send_time, slow_sends, latencies) = Default::default();
        Vitals { answered_at, stalled_since, failure, disk_use, flushes, send_time, slow_sends, latencies }
    }

    pub fn note_failure(&mut self, reason: String, delay: Duration) {
        let now = SystemTime::now();
        let (since, tries) = self.failure.as_ref().map_or((now, 0), |failure| (failure.since, failure.tries));
        self.failure = Some(Failure { since, tries: tries.saturating_add(1), next_try: now + delay, reason });
    }
}

impl State {
    /// Since when records have been due, with none delivered.
    pub(super) fn stalled_since(&self) -> Option<Instant> {
        let due_at = self.queue.oldest()?.due_at;
        Some(self.vitals.stalled_since.unwrap_or(due_at.max(self.vitals.answered_at)))
    }

    pub(super) fn note_latencies(&mut self, load: LoadId, places: &[usize]) {
        let now = Instant::now();
        for parcel in self.queue.parcels(load, places) {
            self.vitals.latencies.entry(parcel.batch.source).or_default().observe(now - parcel.came_at);
        }
    }
}

impl Outlet {
    /// Counts under this stage from now on, and shows its backlog there.
    pub fn attach(self: &Arc<Outlet>, stage: &Arc<Stage>) {
        let _ = stage.queue.set(Arc::<Outlet>::downgrade(self));
        let _ = self.stage.set(stage.clone());
    }

    pub(in crate::delivery) fn count(&self, count: Count, amount: usize) {
        if let Some(stage) = self.stage.get() {
            stage.count(count, amount);
        }
    }

    pub(in crate::delivery) fn time_send<T>(&self, send: impl FnOnce() -> T) -> T {
        self.count(Count::Sends, 1);
        let start = Instant::now();
        let result = send();
        let (time, vitals) = (start.elapsed(), &mut self.lock().vitals);
        vitals.send_time += time;
        vitals.slow_sends += u64::from(time > SLOW_SEND);
        result
    }
}

impl Queue for Outlet {
    fn backlog(&self) -> Backlog {
        let state = self.lock();
        let (vitals, oldest) = (&state.vitals, state.queue.oldest());
        let (used, limit) = (vitals.disk_use)();
        Backlog {
            free_disk_share: limit.saturating_sub(used) as f64 / limit.max(1) as f64,
            disk_is_full: state.disk_refuses && state.is_behind() && state.waiting_inputs > 0,
            oldest_age: oldest.map_or(Duration::ZERO, |oldest| oldest.came_at.elapsed()),
            stalled_for: state.stalled_since().map_or(Duration::ZERO, |since| since.elapsed()),
            failure: vitals.failure.clone(),
            send_time: vitals.send_time,
            slow_sends: vitals.slow_sends,
            latencies: vitals.latencies.clone(),
            ..state.queue.census()
        }
    }

    fn flush(&self) {
        let mut state = self.lock();
        state.queue.hurry(Instant::now());
        state.vitals.flushes += 1;
        self.wake_all();
    }
}
