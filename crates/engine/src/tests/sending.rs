//! What the engine makes of an output's answers and wishes.

use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use skidway_plugin::{Ack, Batching, Chunk, Error, Output, RecordFailure, Result, SendError};

use super::rig::*;
use crate::{OutputNode, RetryLimit};

#[test]
fn of_a_request_that_partly_fails_only_the_failures_are_sent_again() {
    let (site, mut is_first) = (Site::new(), true);
    let sink = Sink::answering(move |_| {
        let failure = |index, retry| RecordFailure { index, retry, reason: format!("no {index}") };
        let failures = vec![failure(3, true), failure(1, true), failure(2, false), failure(99, true)];
        if std::mem::take(&mut is_first) { Err(SendError::Partial(failures)) } else { Ok(()) }
    });
    assert_eq!(Run::to_the_end(site.pipeline(vec![to(0)], vec![sink.node("a")]), [batch("t", 0..5, 0)]), 0);
    assert_eq!(sink.requests(), [all(0..5), vec![1, 3]]);
    assert_eq!(site.dead_letters(), [("output:sink:a".into(), 2, "no 2".into())]);
}

#[test]
fn a_refusal_costs_only_the_records_at_fault() {
    let (site, sink) = (Site::new(), Sink::refusing(&[17, 900]));
    assert_eq!(Run::to_the_end(site.pipeline(vec![to(0)], vec![sink.node("a")]), [batch("t", 0..1000, 0)]), 0);
    assert_eq!(sink.stored(), [all(0..17), all(18..900), all(901..1000)].concat());
    assert_eq!(site.dead_numbers(), [17, 900]);
    assert!(sink.requests().len() <= 41);
}

#[test]
fn after_a_request_that_is_too_large_the_next_are_smaller() {
    let site = Site::new();
    let sink = Sink::answering(|numbers| match numbers.len() {
        ..=100 => Ok(()),
        _ => Err(SendError::TooLarge(Error::msg("413"))),
    });
    let batches = [batch("a", 0..1000, 100), batch("b", 1000..2000, 100)];
    assert_eq!(Run::to_the_end(site.pipeline(vec![to(0)], vec![sink.node("a")]), batches), 0);
    assert_eq!(sink.stored(), all(0..2000));
    assert!(sink.requests().iter().all(|request| request[0] < 1000 || request.len() <= 100));
}

#[test]
fn records_are_dead_letters_when_a_retry_limit_runs_out() {
    let by_count = RetryLimit { retries: Some(2), time: None };
    let by_time = RetryLimit { retries: None, time: Some(Duration::ZERO) };
    for (retry, requests) in [(by_count, 3), (by_time, 1)] {
        let (site, sink) = (Site::new(), Sink::down());
        let run = Run::daemon(site.pipeline(vec![to(0)], vec![OutputNode { retry, ..sink.node("a") }]));
        run.send(batch("t", 0..1, 0), Ack::new);
        wait_until(|| !site.dead_letters().is_empty());
        assert_eq!((run.stop(), sink.requests().len()), (0, requests));
        assert_eq!(site.dead_letters(), [("output:sink:a".into(), 0, "the retry limit ran out: down".into())]);
    }
}

#[test]
fn chunks_keep_to_the_outputs_batching() {
    let wait = Some(Duration::from_secs(3600));
    let requests = |batching| {
        let (site, mut sink) = (Site::new(), Sink::healthy());
        sink.batching = batching;
        let batches = [batch("a", 0..2, 97), batch("b", 2..4, 97), batch("a", 4..6, 97)];
        assert_eq!(Run::to_the_end(site.pipeline(vec![to(0)], vec![sink.node("a")]), batches), 0);
        sink.requests()
    };
    let mixed = Batching { wait, mixes_tags: true, ..Batching::default() };
    assert_eq!(requests(Batching { mixes_tags: false, ..mixed }), [vec![0, 1, 4, 5], vec![2, 3]]);
    assert_eq!(requests(mixed), [all(0..6)]);
    assert_eq!(requests(Batching { max_records: 4, ..mixed }), [all(0..4), all(4..6)]);
    assert_eq!(requests(Batching { max_size: 400, ..mixed }), [all(0..3), all(3..6)]);
}

#[test]
fn a_sender_is_answered_from_the_disk_while_an_output_gathers() {
    let (site, mut sink) = (Site::new(), Sink::healthy());
    sink.batching.wait = Some(Duration::from_secs(3600));
    let run = Run::daemon(site.pipeline(vec![to(0)], vec![sink.node("a")]));
    (0..2).for_each(|number| run.send(batch("t", number..number + 1, 0), Ack::awaited));
    run.wait_for_settled(2);
    assert!(sink.requests().is_empty());
    assert_eq!((run.stop(), sink.stored()), (0, all(0..2)));
}

#[test]
fn several_workers_send_each_record_once() {
    let (site, sink) = (Site::new(), Sink::healthy());
    let pipeline = site.pipeline(vec![to(0)], vec![OutputNode { workers: 4, ..sink.node("a") }]);
    assert_eq!(Run::to_the_end(pipeline, (0..200).map(|at| batch("t", at * 50..at * 50 + 50, 2000))), 0);
    let mut stored = sink.stored();
    stored.sort_unstable();
    assert_eq!(stored, all(0..10_000));
}

#[test]
fn when_an_output_fails_to_start_those_that_started_are_closed() {
    struct Named(&'static str, Sender<&'static str>);

    impl Output for Named {
        fn start(&mut self) -> Result<()> {
            if self.0 == "broken" { Err(Error::msg("no")) } else { Ok(()) }
        }

        fn send(&mut self, _: &Chunk<'_>) -> Result<(), SendError> {
            Ok(())
        }

        fn close(&mut self) {
            self.1.send(self.0).unwrap();
        }
    }

    let (site, (sender, closed)) = (Site::new(), channel());
    let node = |name| OutputNode { output: Box::new(Named(name, sender.clone())), ..Sink::healthy().node(name) };
    assert_ne!(Run::to_the_end(site.pipeline(vec![to(0)], ["first", "broken", "last"].map(node).into()), []), 0);
    assert_eq!(Vec::from_iter(closed.try_iter()), ["first"]);
}
