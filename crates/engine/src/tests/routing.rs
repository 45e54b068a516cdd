//! Where records go, and where they go when they fail.

use skidway_plugin::{Ack, ERROR_LABEL};

use super::rig::*;
use crate::{Action, OutputNode, Target};

#[test]
fn a_secondary_gets_what_is_refused_also_while_the_run_ends() {
    let (site, mut first, second) = (Site::new(), Sink::refusing(&[1, 2]), Sink::refusing(&[2]));
    first.batching.wait = Some(std::time::Duration::from_secs(3600));
    let outputs = vec![OutputNode { secondary: Some(1), ..first.node("first") }, second.node("second")];
    assert_eq!(Run::to_the_end(site.pipeline(vec![to(0)], outputs), [batch("t", 0..4, 0)]), 0);
    assert_eq!((first.stored(), second.stored()), (vec![0, 3], vec![1]));
    assert_eq!(site.dead_letters(), [("output:sink:second".into(), 2, "bad".into())]);
}

#[test]
fn the_error_label_gets_the_failures_of_filters_and_outputs_once() {
    let (site, main, errors) = (Site::new(), Sink::refusing(&[3]), Sink::healthy());
    let rules = vec![rule(Action::Filter(rejecting("check", &[1, 2]))), to(0)];
    let mut pipeline = site.pipeline(rules, vec![main.node("main"), errors.node("errors")]);
    pipeline.labels.push((ERROR_LABEL.into(), vec![rule(Action::Filter(rejecting("again", &[2]))), to(1)]));
    assert_eq!(Run::to_the_end(pipeline, [batch("t", 0..5, 0)]), 0);
    assert_eq!((main.stored(), errors.stored()), (vec![0, 4], vec![1, 3]));
    assert_eq!(site.dead_letters(), [("again".into(), 2, "odd".into())]);
}

#[test]
fn a_refusal_that_comes_back_to_its_output_ends_as_a_dead_letter() {
    let (site, sink) = (Site::new(), Sink::refusing(&[1]));
    let mut pipeline = site.pipeline(vec![to(0)], vec![sink.node("a")]);
    pipeline.labels.push((ERROR_LABEL.into(), vec![to(0)]));
    let run = Run::daemon(pipeline);
    run.send(batch("t", 0..3, 0), Ack::new);
    run.wait_for_settled(1);
    assert_eq!((run.stop(), sink.stored(), site.dead_numbers()), (0, vec![0, 2], vec![1]));
}

#[test]
fn a_cycle_of_labels_ends_in_dead_letters_even_if_it_branches() {
    for branches in [1, 2] {
        let site = Site::new();
        let back = || Target::All((0..branches).map(|_| Target::Label("@A".into())).collect());
        let mut pipeline = site.pipeline(vec![rule(Action::Take(Target::Label("@A".into())))], Vec::new());
        pipeline.labels.push(("@A".into(), vec![rule(Action::Take(back()))]));
        assert_eq!(Run::to_the_end(pipeline, [batch("t", 0..1024, 0)]), 0);
        let letters = site.dead_letters();
        assert!((1024..=1024 * 257).contains(&letters.len()) && letters[0].2.contains("cycle"));
    }
}

#[test]
fn targets_take_turns_by_weight() {
    let (site, sinks) = (Site::new(), [Sink::healthy(), Sink::healthy(), Sink::healthy()]);
    let turns =
        Target::InTurn([2, 0, 1].into_iter().enumerate().map(|(at, weight)| (Target::Output(at), weight)).collect());
    let outputs = sinks.iter().zip(["a", "b", "c"]).map(|(sink, name)| sink.node(name)).collect();
    let pipeline = site.pipeline(vec![rule(Action::Take(turns))], outputs);
    assert_eq!(Run::to_the_end(pipeline, (0..6).map(|at| batch("t", at..at + 1, 0))), 0);
    assert_eq!(sinks.map(|sink| sink.stored()), [vec![0, 1, 3, 4], vec![], vec![2, 5]]);
}
