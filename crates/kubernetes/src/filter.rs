//! Adds each container's fields to its records, and holds a batch back while they are being fetched.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use skidway_plugin::metrics::{Counter, Metric};
use skidway_plugin::{Ack, Build, Filter, FilterContext, Level, Log, Release, Result, Stop};
use skidway_record::{Batch, Fields, Store, Tag, Verdict, json};

use crate::cluster::{Cluster, ClusterSpec, MAX_WAIT};
use crate::containers::{Containers, Description};
use crate::layout::{Clue, Layout};

pub const LACKING: Metric = Metric::new(
    "skidway_kubernetes_records_without_metadata_total",
    "Records that went on without the metadata of their pod or namespace.",
);

/// With more than this held back, the inputs wait too.
const MAX_HELD: usize = 16 << 20;
/// How often held batches are looked at.
const POLL: Duration = Duration::from_millis(10);

struct Enricher<L: Layout> {
    containers: Containers<L>,
    held: VecDeque<Held>,
    held_size: usize,
    /// Later batches with these tags queue behind the held ones.
    held_tags: HashSet<Tag>,
    next_poll: Instant,
    /// Those of the batch at hand.
    runs: Vec<Run<L::Wishes>>,
    /// Where the fields of each description, by its address, stand in the batch at hand.
    imported: HashMap<usize, Fields>,
    /// The clues of this record and of the one before it.
    clues: [Vec<u8>; 2],
    lacking: Counter,
    stop: Stop,
    log: Log,
}

/// A number of records in a row, and the container that wrote them.
type Run<W> = (usize, Option<Arc<Description<W>>>);

struct Held {
    batch: Batch,
    ack: Ack,
    until: Instant,
}

pub fn new<L: Layout>(build: &Build<'_>, layout: L, cluster: Option<ClusterSpec>) -> Box<dyn Filter> {
    let log = build.instance.log.clone();
    Box::new(Enricher {
        containers: Containers::new(layout, cluster.map(|spec| Cluster::new(spec, log.clone()))),
        held: VecDeque::new(),
        held_size: 0,
        held_tags: HashSet::default(),
        next_poll: Instant::now(),
        runs: Vec::new(),
        imported: HashMap::default(),
        clues: Default::default(),
        lacking: LACKING.counter(&[("name", &build.instance.name)]),
        stop: build.environment.stop.clone(),
        log,
    })
}

impl<L: Layout> Filter for Enricher<L> {
    fn start(&mut self) -> Result<()> {
        self.lacking.add(0);
        self.containers.layout.start()?;
        self.containers.cluster.as_mut().map_or(Ok(()), Cluster::start)
    }

    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let now = Instant::now();
        if !self.survey(batch, now) && !self.held_tags.contains(&batch.tag) {
            return self.enrich(batch);
        }
        // The batch may have records that are not this filter's, so its store must stay.
        let mut held = batch.sibling();
        batch.records.drain(..).for_each(|record| held.import(&batch.store, record));
        if self.held.is_empty() {
            self.next_poll = now + POLL;
        }
        self.held_size += held.size();
        self.held_tags.insert(held.tag.clone());
        self.held.push_back(Held { batch: held, ack: context.ack.share(), until: now + MAX_WAIT });
        if self.held_size > MAX_HELD {
            self.await_metadata(1, now + MAX_WAIT);
            self.next_poll = now;
        }
    }

    fn deadline(&self) -> Option<Instant> {
        (!self.held.is_empty()).then_some(self.next_poll)
    }

    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        match which {
            Release::Due(now) if self.held.is_empty() || now < self.next_poll => return Vec::new(),
            Release::Due(_) => {}
            Release::All => {
                // The outputs need their share of the grace period.
                let left = self.stop.deadline().map(|end| end.saturating_duration_since(Instant::now()));
                self.await_metadata(self.held.len(), Instant::now() + left.map_or(MAX_WAIT, |left| left / 2));
            }
        }
        let (now, mut released) = (Instant::now(), Vec::new());
        self.next_poll = now + POLL;
        self.held_tags.clear();
        for mut held in std::mem::take(&mut self.held) {
            if self.held_tags.contains(&held.batch.tag)
                || self.survey(&held.batch, now) && now < held.until && matches!(which, Release::Due(_))
            {
                self.held_tags.insert(held.batch.tag.clone());
                self.held.push_back(held);
            } else {
                self.held_size -= held.batch.size();
                self.enrich(&mut held.batch);
                released.push((held.batch, held.ack));
            }
        }
        released
    }

    fn close(&mut self) {
        self.containers.cluster.iter_mut().for_each(Cluster::stop);
    }
}

/// Copies the fields for a run of this many records.
fn import<W>(store: &mut Store, description: &Description<W>, records: usize) -> Fields {
    const MANY: usize = 8;
    let fields = store.import_fields(&description.store, description.fields);
    for place in (0..fields.len()).filter(|_| records >= MANY) {
        store.fields(fields)[place].value.as_map().into_iter().for_each(|map| json::prepare_shared(store, map));
    }
    fields
}

impl<L: Layout> Enricher<L> {
    /// Fills `runs`, and tells whether the batch should wait.
    fn survey(&mut self, batch: &Batch, now: Instant) -> bool {
        self.runs.clear();
        let Some(first) = batch.records.first() else { return false };
        let tag = Clue::Tag(batch.tag.as_bytes());
        if !self.containers.layout.reads_records() {
            let finding = self.containers.find(tag, first.time, now);
            self.runs.push((batch.records.len(), finding.description));
            return finding.is_pending;
        }
        let ([clue, last_clue], mut had_clue, mut is_pending) = (&mut self.clues, false, false);
        for record in &batch.records {
            clue.clear();
            let has_clue = self.containers.layout.clue_in_record(&batch.store, record.body, clue);
            match self.runs.last_mut() {
                Some((length, _)) if has_clue == had_clue && (!has_clue || clue == last_clue) => *length += 1,
                _ => {
                    let finding =
                        self.containers.find(if has_clue { Clue::Record(clue) } else { tag }, record.time, now);
                    is_pending |= finding.is_pending;
                    self.runs.push((1, finding.description));
                    had_clue = has_clue;
                    std::mem::swap(clue, last_clue);
                }
            }
        }
        is_pending
    }

    /// For the batch that was surveyed last.
    fn enrich(&mut self, batch: &mut Batch) {
        let (mut runs, mut left, mut current, mut lacking) = (self.runs.iter(), 0, None, 0);
        self.imported.clear();
        batch.edit(|store, record| {
            if left == 0 {
                let (length, description) = runs.next().expect("the runs cover the batch");
                left = *length;
                current = description.as_ref().map(|description| {
                    lacking += if description.is_lacking { *length } else { 0 };
                    let import = || import(store, description, *length);
                    let fields = self.imported.entry(Arc::as_ptr(description).addr()).or_insert_with(import);
                    (*fields, &description.wishes)
                });
            }
            left -= 1;
            current
                .map_or(Verdict::Keep, |(fields, wishes)| self.containers.layout.apply(store, record, fields, wishes))
        });
        if lacking > 0 {
            self.lacking.add(lacking);
            let message = format_args!("{lacking} records of {} go on without their metadata", batch.tag);
            self.log.sparingly(Level::Warn, message);
        }
    }

    /// Blocks until the first `count` held batches need wait no longer, or until `end`.
    fn await_metadata(&mut self, count: usize, end: Instant) {
        let held = std::mem::take(&mut self.held);
        for each in held.iter().take(count) {
            while Instant::now() < end.min(each.until) && self.survey(&each.batch, Instant::now()) {
                self.containers.cluster.iter().for_each(|cluster| cluster.await_news(POLL));
            }
        }
        self.held = held;
    }
}
