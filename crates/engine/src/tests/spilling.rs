//! Outputs that are down, and disks that are full.

use std::fs;
use std::time::Duration;

use skidway_buffer::{DeadLetterStore, Spool};
use skidway_plugin::{Ack, Outcome};
use skidway_record::{Batch, Verdict};

use super::rig::*;
use crate::launch::DISK_BUDGET;
use crate::{Action, OutputNode};

/// About 100 kB, with the ten numbers from `10 * at` on.
fn large(at: i64) -> Batch {
    batch("t", at * 10..at * 10 + 10, 10_000)
}

#[test]
fn at_the_disk_budget_inputs_wait_and_nothing_is_lost() {
    let (site, sink) = (Site::new(), Sink::down());
    let run = Run::daemon(site.pipeline(vec![to(0)], vec![sink.node("a")]));
    (0..200).for_each(|at| run.send(large(at), Ack::awaited));
    run.wait_for_settled(DISK_BUDGET as usize / 100_200);
    let tries = sink.requests().len();
    wait_until(|| sink.requests().len() > tries + 1);
    assert!(size_of_folder(&Spool::path(&site.path("state"), "a")) < 2 * DISK_BUDGET);
    assert!(run.heard(Outcome::Settled) < 100);

    sink.recover();
    run.wait_for_settled(200);
    assert_eq!((run.stop(), sink.stored()), (0, all(0..2000)));
}

#[test]
fn past_its_own_limit_a_backlog_keeps_the_newest() {
    let (site, sink) = (Site::new(), Sink::down());
    let output = OutputNode { disk_limit: Some(1 << 20), ..sink.node("a") };
    let run = Run::daemon(site.pipeline(vec![to(0)], vec![output]));
    (0..100).for_each(|at| run.send(large(at), Ack::awaited));
    run.wait_for_settled(100);
    wait_until(|| size_of_folder(&Spool::path(&site.path("state"), "a")) <= 1 << 20);

    sink.recover();
    assert_eq!(run.stop(), 0);
    let stored = sink.stored();
    assert!(stored.is_sorted() && stored.len() < 500 && stored.ends_with(&all(950..1000)), "{stored:?}");
}

#[test]
fn a_backlog_goes_first_in_the_next_run() {
    let (site, sink) = (Site::new(), Sink::down());
    let run = Run::daemon(site.pipeline(vec![to(0)], vec![sink.node("a")]));
    run.send(batch("t", 0..3, 0), |_| Ack::none());
    assert_eq!(run.stop(), 0);

    let (site, sink) = (site.restarted(), Sink::healthy());
    assert_eq!(Run::to_the_end(site.pipeline(vec![to(0)], vec![sink.node("a")]), [batch("t", 3..5, 0)]), 0);
    assert_eq!(sink.stored(), all(0..5));
}

#[test]
fn a_backlog_that_appears_after_the_start_is_not_skipped() {
    let (late, early, sink) = (Site::new(), Site::new(), Sink::down());
    let other = Run::daemon(early.pipeline(vec![to(0)], vec![Sink::down().node("a")]));
    other.send(batch("t", 0..2, 0), Ack::awaited);
    other.stop();
    let early = early.restarted();

    let dropping = filter("first", |number| if *number < 0 { Verdict::Drop } else { Verdict::Keep });
    let run = Run::daemon(late.pipeline(vec![rule(Action::Filter(dropping)), to(0)], vec![sink.node("a")]));
    run.send(batch("t", -1..0, 0), Ack::new);
    run.wait_for_settled(1);
    fs::rename(early.path("state"), late.path("state")).unwrap();
    run.send(batch("t", 2..3, 0), Ack::awaited);
    run.wait_for_settled(2);
    sink.recover();
    run.stop();
    assert!((0..3).all(|number| sink.stored().contains(&number)), "{:?}", sink.stored());
}

#[test]
fn a_batch_run_that_cannot_deliver_fails_and_keeps_its_records() {
    let (site, sink) = (Site::new(), Sink::down());
    let mut pipeline = site.pipeline(vec![to(0)], vec![sink.node("a")]);
    pipeline.service.grace = Some(Duration::ZERO);
    assert_eq!(Run::to_the_end(pipeline, [batch("t", 0..3, 0)]), 1);

    let site = site.restarted();
    sink.recover();
    assert_eq!(Run::to_the_end(site.pipeline(vec![to(0)], vec![sink.node("a")]), []), 0);
    assert_eq!(sink.stored(), all(0..3));
}

#[test]
fn dead_letters_that_cannot_be_written_hold_up_nothing_and_are_not_acknowledged() {
    let (site, sink) = (Site::new(), Sink::healthy());
    fs::create_dir(site.path("state")).unwrap();
    fs::write(DeadLetterStore::path(&site.path("state")), "in the way").unwrap();
    let rules = vec![rule(Action::Filter(rejecting("check", &[0]))), to(0)];
    let run = Run::daemon(site.pipeline(rules, vec![sink.node("a")]));
    (0..100).for_each(|_| run.send(batch("t", 0..2, 100_000), Ack::awaited));
    wait_until(|| sink.stored().len() == 100 && run.heard(Outcome::Failed) > 0);
    assert_eq!(run.heard(Outcome::Settled), 0);
    assert_eq!(run.stop(), 1);
}
