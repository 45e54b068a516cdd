//! Large batches, whose first filters run as copies outside the router's lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use skidway_plugin::crew::LEAST_TEXT;
use skidway_plugin::{Error, Filter, FilterContext, Result};
use skidway_record::{Batch, Time, Verdict};
use skidway_watch::{Count, Role, Stage};

use super::rig::*;
use crate::{Action, Processor};

const BATCH: i64 = 10;
const TOTAL: i64 = 60 * BATCH;
const MARK: i64 = 1_000_000;

#[derive(Default)]
struct Tally {
    started: AtomicUsize,
    closed: AtomicUsize,
    batches_of_copies: AtomicUsize,
}

/// Takes a different time for each batch, so that copies overtake one another.
#[derive(Clone)]
struct Stateless {
    edit: fn(&mut i64) -> Verdict,
    tally: Arc<Tally>,
    is_copy: bool,
    copies_start: bool,
}

impl Stateless {
    fn new(edit: fn(&mut i64) -> Verdict) -> Stateless {
        Stateless { edit, tally: Arc::default(), is_copy: false, copies_start: true }
    }

    fn marking() -> Stateless {
        Stateless::new(|number| {
            *number += MARK;
            Verdict::Keep
        })
    }

    fn named(&self, name: &str) -> Processor {
        Processor { log: log(name), filter: Box::new(self.clone()), condition: None }
    }
}

impl Filter for Stateless {
    fn start(&mut self) -> Result<()> {
        if self.is_copy && !self.copies_start {
            return Err(Error::msg("one is enough"));
        }
        self.tally.started.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        self.tally.batches_of_copies.fetch_add(self.is_copy.into(), Ordering::Relaxed);
        thread::sleep(Duration::from_micros(batch.records[0].time.seconds() as u64 * 7919 % 1700));
        batch.edit(|_, record| {
            let mut number = record.time.seconds();
            let verdict = (self.edit)(&mut number);
            record.time = Time::new(number, 0);
            verdict
        });
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(Stateless { is_copy: true, ..self.clone() }))
    }

    fn close(&mut self) {
        self.tally.closed.fetch_add(1, Ordering::Relaxed);
    }
}

/// Every fifth batch is too small for a head start. Gives what is stored.
fn run(site: &Site, filters: impl IntoIterator<Item = Processor>) -> Vec<i64> {
    let sink = Sink::healthy();
    let rules = filters.into_iter().map(|filter| rule(Action::Filter(filter))).chain([to(0)]).collect();
    let padding = |at| if at % 5 == 4 { 0 } else { LEAST_TEXT / 4 };
    let batches: Vec<_> = (0..TOTAL / BATCH).map(|at| batch("t", at * BATCH..(at + 1) * BATCH, padding(at))).collect();
    assert_eq!(Run::to_the_end(site.pipeline(rules, vec![sink.node("sink")]), batches), 0);
    sink.stored()
}

#[test]
fn records_pass_each_filter_once_and_in_order() {
    let (first, after_state, mut expected) = (Stateless::marking(), Stateless::marking(), MARK..);
    let in_order = filter("order", move |number| match expected.next() == Some(*number) {
        true => Verdict::Keep,
        false => Verdict::Drop,
    });
    let stored = run(&Site::new(), [first.named("first"), in_order, after_state.named("last")]);
    assert_eq!(stored, all(2 * MARK..2 * MARK + TOTAL));
    assert_eq!([&first, &after_state].map(|it| it.tally.batches_of_copies.load(Ordering::Relaxed)), [48, 0]);
    assert_eq!(first.tally.started.load(Ordering::Relaxed), first.tally.closed.load(Ordering::Relaxed));
}

#[test]
fn what_a_copy_rejects_is_a_dead_letter_of_its_stage_and_all_is_counted_once() {
    let sorting = Stateless::new(|number| match *number % 100 {
        7 => Verdict::Reject("odd".into()),
        10..25 => Verdict::Drop,
        _ => Verdict::Keep,
    });
    let (site, marking) = (Site::new(), Stateless::marking());
    let names = ["filter:copied:before", "filter:copied:sorting", "filter:copied:after"];
    let stages = names.map(|name| Stage::new(Role::Filter, &log(name), None, None));
    let counts = || stages.each_ref().map(|stage| [Count::Records, Count::Dropped].map(|count| stage.get(count)));
    assert_eq!(counts(), [[0; 2]; 3]);
    let stored = run(&site, [marking.named(names[0]), sorting.named(names[1]), marking.named(names[2])]);
    let kept = (0..TOTAL).filter(|number| !matches!(number % 100, 7 | 10..25));
    assert_eq!(stored, kept.map(|number| number + 2 * MARK).collect::<Vec<_>>());
    let rejected = (7..TOTAL).step_by(100).map(|number| (names[1].to_owned(), number + MARK, "odd".to_owned()));
    assert_eq!(site.dead_letters(), rejected.collect::<Vec<_>>());

    assert_eq!(counts(), [[600, 0], [600, 96], [504, 0]]);
}

#[test]
fn a_filter_whose_copies_fail_to_start_does_the_work_itself() {
    let (first, second) = (Stateless::marking(), Stateless { copies_start: false, ..Stateless::marking() });
    assert_eq!(run(&Site::new(), [first.named("first"), second.named("second")]), all(2 * MARK..2 * MARK + TOTAL));
}
