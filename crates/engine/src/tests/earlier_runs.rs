//! Replays, and the chunks that another program left.

use std::fs;
use std::path::{Path, PathBuf};

use skidway_plugin::{Ack, ChunkFiles, Leftovers, Result};
use skidway_record::Batch;

use super::rig::*;
use crate::{Action, OutputNode, Pipeline, Replay};

fn replay(pipeline: Pipeline, to: Option<&str>) -> u8 {
    crate::replay(pipeline, Replay { takes: Box::new(|_| true), to: to.map(str::to_owned) })
}

/// Each stage that a record passes leaves a digit in its number.
fn stages(site: &Site, bad: &'static [i64], first: &Sink, second: &Sink) -> Pipeline {
    let filters = [adding("tens", 10), rejecting("check", bad), adding("hundreds", 100)];
    let rules = filters.into_iter().map(|filter| rule(Action::Filter(filter))).chain([to(0), to(1)]).collect();
    let processors = vec![adding("thousands", 1000)];
    site.pipeline(rules, vec![OutputNode { processors, ..first.node("first") }, second.node("second")])
}

#[test]
fn a_replay_goes_on_from_where_each_record_failed() {
    let site = Site::new();
    let pipeline = stages(&site, &[11, 13], &Sink::refusing(&[1112]), &Sink::healthy());
    assert_eq!(Run::to_the_end(pipeline, [batch("t", 0..4, 0)]), 0);
    assert_eq!(site.dead_numbers(), [11, 13, 1112]);

    let (site, first, second) = (site.restarted(), Sink::healthy(), Sink::healthy());
    assert_eq!(replay(stages(&site, &[13], &first, &second), None), 1);
    assert_eq!((first.stored(), second.stored(), site.dead_numbers()), (vec![1111, 1112], vec![111], vec![13]));

    let site = site.restarted();
    assert_eq!(replay(stages(&site, &[], &first, &second), None), 0);
    assert_eq!((second.stored(), site.dead_numbers()), (vec![111, 113], vec![]));
}

#[test]
fn the_backlog_of_a_removed_output_waits_until_a_replay_names_another() {
    let site = Site::new();
    let run = Run::daemon(site.pipeline(vec![to(0)], vec![Sink::down().node("old")]));
    run.send(batch("t", 0..2, 0), Ack::awaited);
    run.stop();

    let (site, sink) = (site.restarted(), Sink::healthy());
    assert_eq!(replay(site.pipeline(vec![to(0)], vec![sink.node("new")]), None), 1);
    assert_eq!((sink.stored(), site.dead_numbers()), (vec![], all(0..2)));

    let site = site.restarted();
    assert_eq!(replay(site.pipeline(vec![to(0)], vec![sink.node("new")]), Some("new")), 0);
    assert_eq!((sink.stored(), site.dead_numbers()), (all(0..2), vec![]));
}

/// Each file holds the number of one record.
struct Numbers(Vec<PathBuf>);

impl ChunkFiles for Numbers {
    fn list(&self) -> Result<Vec<PathBuf>> {
        Ok(self.0.clone())
    }

    fn read(&self, chunk: &Path) -> Result<Vec<Batch>> {
        let number = fs::read_to_string(chunk)?.parse()?;
        Ok(vec![batch("t", number..number + 1, 0)])
    }
}

fn left(site: &Site, output: Option<&str>, texts: &[&str]) -> Leftovers {
    texts.iter().for_each(|text| fs::write(site.path(text), text).unwrap());
    let chunks = Box::new(Numbers(texts.iter().map(|text| site.path(text)).collect()));
    Leftovers { output: output.map(str::to_owned), chunks }
}

#[test]
fn leftovers_skip_the_filters_and_only_the_delivered_are_deleted() {
    let (site, first, second) = (Site::new(), Sink::healthy(), Sink::healthy());
    let mut pipeline = stages(&site, &[], &first, &second);
    pipeline.service.leftovers = vec![
        left(&site, None, &["1", "damaged"]),
        left(&site, Some("first"), &["2"]),
        left(&site, Some("gone"), &["3"]),
    ];
    assert_eq!(Run::to_the_end(pipeline, []), 0);
    assert_eq!((first.stored(), second.stored()), (vec![1001, 2], vec![1]));
    assert_eq!(["1", "damaged", "2", "3"].map(|name| site.path(name).exists()), [false, true, false, true]);
}

#[test]
fn a_leftover_stays_while_neither_the_output_nor_the_disk_takes_it() {
    let site = Site::new();
    fs::write(site.path("state"), "in the way").unwrap();
    let mut pipeline = site.pipeline(vec![to(0)], vec![Sink::down().node("a")]);
    pipeline.service.grace = Some(std::time::Duration::ZERO);
    pipeline.service.leftovers = vec![left(&site, None, &["1"])];
    assert_eq!(Run::to_the_end(pipeline, []), 1);
    assert!(site.path("1").exists());
}
