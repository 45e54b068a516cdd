use std::time::Duration;

use skidway_plugin::metrics::{Kind, Snapshot};

/// Fluent Bit's buckets, in seconds, with its labels for them.
const BOUNDS: [(f64, &str); 9] = [
    (0.5, "0.5"),
    (1.0, "1.0"),
    (1.5, "1.5"),
    (2.5, "2.5"),
    (5.0, "5.0"),
    (10.0, "10.0"),
    (20.0, "20.0"),
    (30.0, "30.0"),
    (f64::INFINITY, "+Inf"),
];

/// How long batches took from their input until the output was done with them.
#[derive(Clone, Debug, Default)]
pub struct Latency {
    /// How many took at most each bound.
    counts: [u64; BOUNDS.len()],
    sum: Duration,
}

impl Latency {
    pub fn observe(&mut self, time: Duration) {
        let seconds = time.as_secs_f64();
        self.counts.iter_mut().zip(BOUNDS).for_each(|(count, (bound, _))| *count += u64::from(seconds <= bound));
        self.sum += time;
    }

    pub(crate) fn add(&mut self, other: &Latency) {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.sum += other.sum;
    }

    pub(crate) fn collect(&self, snapshot: &mut Snapshot, input: &str, output: &str) {
        let help = "The time from a batch's input until its output was done with it.";
        let family = snapshot.family("fluentbit_output_latency_seconds", help, Kind::Histogram);
        let labels = |bound: Option<&str>| {
            let all = bound.map(|bound| ("le", bound)).into_iter().chain([("input", input), ("output", output)]);
            all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect::<Vec<_>>()
        };
        for (count, (_, bound)) in self.counts.into_iter().zip(BOUNDS) {
            family.set("_bucket", labels(Some(bound)), count as f64);
        }
        family.set("_sum", labels(None), self.sum.as_secs_f64());
        family.set("_count", labels(None), self.counts[BOUNDS.len() - 1] as f64);
    }
}
