use std::sync::{OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skidway_plugin::Log;
use skidway_plugin::metrics::{Counter, Metric};
use skidway_record::{Label, Signal};

use crate::rate::Rate;
use crate::{Backlog, Count, Queue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    /// A filter that belongs to an input or an output.
    Processor,
    Filter,
    /// A destination that has no queue, such as `rewrite_tag_filter` or the stream tasks.
    Consumer,
    Output,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Input => "input",
            Role::Processor => "processor",
            Role::Filter => "filter",
            Role::Consumer => "consumer",
            Role::Output => "output",
        }
    }
}

/// The input or output of a processor.
#[derive(Clone, Debug)]
pub struct Owner {
    pub id: String,
    pub role: Role,
    pub name: String,
    /// The processor's place among those of its owner.
    pub position: usize,
}

/// One plugin at its place in the pipeline.
pub struct Stage {
    /// Unique in a view, and as a rule its name in the log: `kind:plugin:name`.
    pub id: String,
    pub role: Role,
    pub plugin: String,
    /// The alias or `@id`, else such as `tail.0`.
    pub name: String,
    pub log: Log,
    pub owner: Option<Owner>,
    /// The list of rules that it stands in, or that an input's records start at.
    pub label: Option<Label>,
    /// An input's `mem_buf_limit`.
    pub memory_limit: OnceLock<usize>,
    pub queue: OnceLock<Weak<dyn Queue>>,
    counters: OnceLock<[Option<Counter>; Count::KINDS]>,
    /// When each thread that is at work here began.
    busy_since: Mutex<Vec<Instant>>,
    pub(crate) rate: Mutex<Rate>,
    /// The stages that have passed it records, by their place in the view, and how many.
    sources: Mutex<Vec<(usize, u64)>>,
}

impl Stage {
    /// The log's name gives the plugin, and the stage's name unless there is another. Nothing is listed yet.
    pub fn new(role: Role, log: &Log, name: Option<&str>, owner: Option<Owner>) -> Stage {
        let mut parts = log.name().splitn(3, ':');
        let kind = parts.next().unwrap_or_default();
        let (plugin, own_name) = match (parts.next(), parts.next()) {
            (Some(plugin), Some(name)) => (plugin, name),
            (name, _) => (kind, name.unwrap_or(kind)),
        };
        let name = name.unwrap_or(own_name);
        let stage = Stage {
            // Fluentd's `<inject>` is a processor with the log of its output.
            id: if owner.is_some() { format!("processor:{plugin}:{name}") } else { log.name().to_owned() },
            role,
            plugin: plugin.to_owned(),
            name: name.to_owned(),
            log: log.clone(),
            owner,
            label: None,
            memory_limit: OnceLock::new(),
            queue: OnceLock::new(),
            counters: Default::default(),
            busy_since: Mutex::default(),
            rate: Mutex::default(),
            sources: Mutex::default(),
        };
        if role != Role::Processor {
            stage.begin_counting(Signal::Logs);
        }
        stage
    }

    /// A processor's counters name its signal, which its first batch tells. Later calls do nothing.
    pub fn begin_counting(&self, signal: Signal) {
        self.counters.get_or_init(|| {
            let mut counters: [Option<Counter>; Count::KINDS] = Default::default();
            for &(count, metric) in Count::of(self.role).iter().filter(|_| !self.is_internal()) {
                counters[count as usize] = Some(self.make_counter(metric, signal));
            }
            counters
        });
    }

    fn counter(&self, count: Count) -> Option<&Counter> {
        self.counters.get()?[count as usize].as_ref()
    }

    fn make_counter(&self, metric: Metric, signal: Signal) -> Counter {
        let Some(Owner { role, name, position, .. }) = &self.owner else {
            return metric.counter(&[("name", &self.name)]);
        };
        let (scope, position) = (role.name(), position.to_string());
        let place = [("scope", scope), ("owner", name), ("processor", &self.plugin), ("stage", &position)];
        metric.counter(&[&place[..], &[("signal", signal_name(signal))]].concat())
    }

    /// Whether it is a part of Skidway that no config names.
    pub fn is_internal(&self) -> bool {
        self.id == "engine"
    }

    /// Does nothing for a count that this kind of stage doesn't keep.
    pub fn count(&self, count: Count, amount: usize) {
        if let Some(counter) = self.counter(count) {
            counter.add(amount);
        }
    }

    /// Since the start of the process, for all stages that have had this name.
    pub fn get(&self, count: Count) -> u64 {
        self.counter(count).map_or(0, Counter::get)
    }

    /// Each count that it keeps, with the name of its metric.
    pub fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        Count::of(self.role).iter().map(|&(count, metric)| (metric.name, self.get(count)))
    }

    /// Does the work, and meanwhile lets readers see how long it has taken.
    pub fn while_busy<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        self.busy_since.lock().push(start);
        let result = work();
        let mut starts = self.busy_since.lock();
        if let Some(own) = starts.iter().position(|other| *other == start) {
            starts.swap_remove(own);
        }
        result
    }

    /// For how long a filter has been at one batch, or an input has waited to hand one in.
    pub fn busy_for(&self) -> Duration {
        self.busy_since.lock().iter().min().map_or(Duration::ZERO, Instant::elapsed)
    }

    /// An input that catches up waits often, but briefly.
    pub fn is_paused(&self) -> bool {
        self.role == Role::Input && self.busy_for() > Duration::from_secs(1)
    }

    /// Notes records from the stage at this place of the view.
    pub fn note_source(&self, source: usize, records: usize) {
        let mut sources = self.sources.lock();
        match sources.iter_mut().find(|(known, _)| *known == source) {
            Some((_, count)) => *count += records as u64,
            None => sources.push((source, records as u64)),
        }
    }

    pub fn sources(&self) -> Vec<(usize, u64)> {
        self.sources.lock().clone()
    }

    /// An output's, for as long as it runs.
    pub fn backlog(&self) -> Option<Backlog> {
        Some(self.queue.get()?.upgrade()?.backlog())
    }
}

pub(crate) fn signal_name(signal: Signal) -> &'static str {
    match signal {
        Signal::Logs => "logs",
        Signal::Metrics => "metrics",
        Signal::Traces => "traces",
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::Level;

    use super::*;

    #[test]
    fn a_copy_that_finishes_does_not_hide_one_that_hangs() {
        let stage = Stage::new(Role::Filter, &Log::new("filter:test:busy", Level::Off), None, None);
        stage.while_busy(|| {
            let began = Instant::now();
            stage.while_busy(|| std::thread::sleep(Duration::from_millis(2)));
            assert!(began.elapsed() <= stage.busy_for());
        });
        assert_eq!(stage.busy_for(), Duration::ZERO);
    }
}
