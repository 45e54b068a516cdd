use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skidway_plugin::Log;
use skidway_plugin::metrics::{Counter, Metric};
use skidway_record::Label;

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
    counters: [Option<Counter>; Count::KINDS],
    made: Instant,
    /// In milliseconds since `made`, plus one; 0 while it is idle.
    busy_since: AtomicU64,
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
        let mut stage = Stage {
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
            made: Instant::now(),
            busy_since: AtomicU64::new(0),
            sources: Mutex::default(),
        };
        if !stage.is_internal() {
            for &(count, metric) in Count::of(role) {
                stage.counters[count as usize] = Some(stage.counter(metric));
            }
        }
        stage
    }

    fn counter(&self, metric: Metric) -> Counter {
        let Some(Owner { role, name, position, .. }) = &self.owner else {
            return metric.counter(&[("name", &self.name)]);
        };
        let (scope, position) = (role.name(), position.to_string());
        let place = [("scope", scope), ("owner", name), ("processor", &self.plugin), ("stage", &position)];
        metric.counter(&[&place[..], &[("signal", "logs")]].concat())
    }

    /// Whether it is a part of Skidway that no config names.
    pub fn is_internal(&self) -> bool {
        self.id == "engine"
    }

    /// Does nothing for a count that this kind of stage doesn't keep.
    pub fn count(&self, count: Count, amount: usize) {
        if let Some(counter) = &self.counters[count as usize] {
            counter.add(amount);
        }
    }

    /// Since the start of the process, for all stages that have had this name.
    pub fn get(&self, count: Count) -> u64 {
        self.counters[count as usize].as_ref().map_or(0, Counter::get)
    }

    /// Each count that it keeps, with the name of its metric.
    pub fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        Count::of(self.role).iter().map(|&(count, metric)| (metric.name, self.get(count)))
    }

    /// Does the work, and meanwhile lets readers see how long it has taken.
    pub fn while_busy<T>(&self, work: impl FnOnce() -> T) -> T {
        self.busy_since.store(self.made.elapsed().as_millis() as u64 + 1, Ordering::Relaxed);
        let result = work();
        self.busy_since.store(0, Ordering::Relaxed);
        result
    }

    /// For how long a filter has been at one batch, or an input has waited to hand one in.
    pub fn busy_for(&self) -> Duration {
        let since = self.busy_since.load(Ordering::Relaxed).checked_sub(1);
        since.map_or(Duration::ZERO, |since| self.made.elapsed().saturating_sub(Duration::from_millis(since)))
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
