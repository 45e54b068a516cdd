//! Reloads that meet slow, stuck and failing plugins.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use skidway_plugin::metrics::Loss;
use skidway_plugin::{Ack, Error, Filter, FilterContext, Input, InputContext, Level, Log, Reload, Result, Stop};
use skidway_record::{Batch, Verdict};
use skidway_watch::View;
use skidway_watch::health::stalls;

use super::rig::*;
use crate::{Action, InputNode, OutputNode, Pipeline, Processor, Tenure};

/// The process has one [`Reload`].
static TURN: Mutex<()> = Mutex::new(());

#[derive(Clone, Default)]
struct Flag(Arc<AtomicBool>);

impl Flag {
    fn set(&self) {
        self.0.store(true, Ordering::Release);
    }

    fn is_set(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    fn wait(&self) {
        wait_until(|| self.is_set());
    }
}

type Work = Box<dyn FnMut(&InputContext) -> Result<()> + Send>;

/// An input that starts alone.
struct Scripted {
    work: Work,
    may_start: Option<Flag>,
    passes_probe: bool,
    is_closed: Flag,
}

impl Scripted {
    fn new(work: impl FnMut(&InputContext) -> Result<()> + Send + 'static) -> Scripted {
        Scripted { work: Box::new(work), may_start: None, passes_probe: true, is_closed: Flag::default() }
    }

    fn giving(number: i64) -> Scripted {
        Scripted::new(move |context| {
            give(context, number);
            wait_until(|| context.stop.is_set());
            Ok(())
        })
    }

    fn node(self, name: &str, identity: u64) -> InputNode {
        InputNode { tenure: Tenure { stop: Stop::default(), identity: Some(identity) }, ..input(name, self) }
    }
}

fn give(context: &InputContext, number: i64) {
    context.emit(batch("t", number..number + 1, 0), Ack::none());
}

fn fail_unless(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::msg("broken")) }
}

impl Input for Scripted {
    fn start(&mut self) -> Result<()> {
        fail_unless(self.may_start.as_ref().is_none_or(Flag::is_set))
    }

    fn probe(&mut self) -> Result<()> {
        fail_unless(self.passes_probe)
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        (self.work)(context)
    }

    fn starts_alone(&self) -> bool {
        true
    }

    fn close(&mut self) -> Result<()> {
        self.is_closed.set();
        Ok(())
    }
}

struct Daemon {
    configs: Sender<Pipeline>,
    stop: Stop,
    status: JoinHandle<u8>,
    _turn: MutexGuard<'static, ()>,
}

impl Daemon {
    /// Returns once `sink` has had a request.
    fn start(pipeline: Pipeline, sink: &Sink) -> Daemon {
        let (_turn, stop, (configs, next)) = (TURN.lock(), pipeline.service.stop.clone(), channel());
        let status = thread::spawn(move || crate::run(pipeline, Some(&mut || Ok(next.recv().unwrap()))));
        wait_until(|| !sink.requests().is_empty());
        Daemon { configs, stop, status, _turn }
    }

    /// Gives what went wrong.
    fn reload(&mut self, pipeline: Pipeline) -> String {
        let served = || Reload::status().count + Reload::status().failures;
        let (before, stop) = (served(), pipeline.service.stop.clone());
        self.configs.send(pipeline).unwrap();
        assert!(Reload::request());
        wait_until(|| served() > before);
        let fault = Reload::status().last_error.unwrap_or_default();
        if !fault.contains("refused") {
            self.stop = stop;
        }
        fault
    }

    fn stop(self) -> u8 {
        self.stop.request(0);
        self.status.join().unwrap()
    }
}

fn pipeline(site: &Site, inputs: impl IntoIterator<Item = InputNode>, sink: &Sink) -> Pipeline {
    Pipeline { inputs: inputs.into_iter().collect(), ..site.pipeline(vec![to(0)], vec![sink.node("sink")]) }
}

fn is_down(stage: &str) -> bool {
    stalls(&View::default(), Duration::MAX).iter().any(|stall| stall.stage == stage && stall.reason == "not_started")
}

#[test]
fn an_input_that_cant_start_refuses_the_reload_or_else_is_tried_again() {
    let (site, sink, may_start) = (Site::new(), Sink::healthy(), Flag::default());
    let mut daemon = Daemon::start(pipeline(&site, [Scripted::giving(0).node("late", 0)], &sink), &sink);
    let hopeless = Scripted { passes_probe: false, ..Scripted::giving(9) };
    assert!(daemon.reload(pipeline(&site, [hopeless.node("late", 1)], &sink)).contains("refused"));
    assert!(daemon.reload(site.pipeline(Vec::new(), Vec::new())).contains("no input and no output"));

    let late = Scripted { may_start: Some(may_start.clone()), ..Scripted::giving(1) };
    assert!(daemon.reload(pipeline(&site, [late.node("late", 2)], &sink)).contains("input:late can't start yet"));
    assert!(is_down("input:late"));
    may_start.set();
    wait_until(|| sink.stored() == [0, 1] && !is_down("input:late"));
    assert_eq!(daemon.stop(), 0);
}

#[test]
fn a_replaced_input_is_waited_for_while_it_gives_records() {
    let (site, sink) = (Site::new(), Sink::healthy());
    let draining = Scripted::new(|context| {
        give(context, 0);
        wait_until(|| context.stop.is_set());
        (1..5).for_each(|number| give(context, number));
        Ok(())
    });
    // In the filter, and not in the input, where a busy machine could make a silence of it.
    let slow = filter("slow", |number| {
        thread::sleep(Duration::from_millis(if *number > 0 { 400 } else { 0 }));
        Verdict::Keep
    });
    let old = pipeline(&site, [InputNode { processors: vec![slow], ..draining.node("slow", 0) }], &sink);
    let mut daemon = Daemon::start(old, &sink);
    assert_eq!(daemon.reload(pipeline(&site, [Scripted::giving(5).node("slow", 1)], &sink)), "");
    assert_eq!((daemon.stop(), BTreeSet::from_iter(sink.stored())), (0, (0..6).collect()));
}

#[test]
fn an_input_that_hangs_holds_up_only_its_successor_and_its_losses_are_counted() {
    let (site, sink, may_end) = (Site::new(), Sink::healthy(), Flag::default());
    let own_may_end = may_end.clone();
    let hanging = Scripted::new(move |context| {
        give(context, 0);
        own_may_end.wait();
        give(context, 9);
        Ok(())
    });
    // The successor can start only after the close.
    let successor = Scripted { may_start: Some(hanging.is_closed.clone()), ..Scripted::giving(1) };
    let mut daemon = Daemon::start(pipeline(&site, [hanging.node("hanging", 0)], &sink), &sink);
    let too_late = Loss::TooLate.counter(&log("input:hanging"));
    assert_eq!(too_late.get(), 0);
    assert!(daemon.reload(pipeline(&site, [successor.node("hanging", 1)], &sink)).contains("has not ended"));
    may_end.set();
    wait_until(|| sink.stored() == [0, 1]);
    assert_eq!((daemon.stop(), too_late.get()), (0, 1));
}

#[test]
fn a_stuck_filter_refuses_the_reload() {
    let (site, sink, is_stuck, is_free) = (Site::new(), Sink::healthy(), Flag::default(), Flag::default());
    let (own_stuck, own_free) = (is_stuck.clone(), is_free.clone());
    let sticking = filter("filter:sticking", move |_| {
        own_stuck.set();
        own_free.wait();
        Verdict::Keep
    });
    let (own_sink, first) = (sink.clone(), Scripted::giving(0).node("first", 0));
    let second = Scripted::new(move |context| {
        wait_until(|| !own_sink.requests().is_empty());
        give(context, 1);
        Ok(())
    });
    let second = InputNode { processors: vec![sticking], ..second.node("second", 0) };
    let mut daemon = Daemon::start(pipeline(&site, [first, second], &sink), &sink);
    is_stuck.wait();
    assert!(daemon.reload(pipeline(&site, [], &sink)).contains("filter:sticking has been at one batch"));
    is_free.set();
    assert_eq!((daemon.stop(), sink.stored()), (0, all(0..2)));
}

#[test]
fn a_kept_input_keeps_its_log_and_its_failure_in_the_switch_ends_the_run() {
    let (site, sink, switch_has_begun) = (Site::new(), Sink::healthy(), Flag::default());
    let own_switch = switch_has_begun.clone();
    let failing = Scripted::new(move |context| {
        give(context, 0);
        own_switch.wait();
        fail_unless(false)
    });
    let old = pipeline(&site, [failing.node("kept", 0)], &sink);
    let own_log = old.inputs[0].log.clone();
    old.service.stop.on_request(move || switch_has_begun.set());
    let mut daemon = Daemon::start(old, &sink);
    let same = InputNode { log: Log::new("input:kept", Level::Error), ..Scripted::giving(9).node("kept", 0) };
    daemon.reload(pipeline(&site, [same], &sink));
    assert_eq!((daemon.status.join().unwrap(), own_log.enabled(Level::Error)), (1, true));
}

struct Unstartable;

impl Filter for Unstartable {
    fn start(&mut self) -> Result<()> {
        fail_unless(false)
    }

    fn starts_alone(&self) -> bool {
        true
    }

    fn apply(&mut self, _: &mut Batch, _: &mut FilterContext) {}
}

#[test]
fn a_filter_that_fails_late_sets_its_records_aside() {
    let (site, sink) = (Site::new(), Sink::healthy());
    let mut daemon = Daemon::start(pipeline(&site, [Scripted::giving(0).node("a", 0)], &sink), &sink);
    let mut new = pipeline(&site, [Scripted::giving(1).node("a", 1)], &sink);
    let unstartable = Processor { log: log("filter:late"), filter: Box::new(Unstartable), condition: None };
    new.labels[0].1.insert(0, rule(Action::Filter(unstartable)));
    assert!(daemon.reload(new).contains("filter:late: broken") && is_down("filter:late"));
    assert_eq!((daemon.stop(), sink.stored(), site.dead_numbers()), (0, vec![0], vec![1]));
}

#[test]
fn a_disk_buffer_that_cant_be_opened_in_a_reload_is_opened_later() {
    let (site, down, sink) = (Site::new(), Sink::down(), Sink::healthy());
    let mut daemon = Daemon::start(pipeline(&site, [Scripted::giving(0).node("a", 0)], &down), &down);
    let obstacle = site.path("state/buffer/to-sink/progress");
    wait_until(|| site.path("state/buffer/to-sink/owner").exists());
    fs::create_dir(&obstacle).unwrap();
    assert_eq!(daemon.reload(pipeline(&site, [Scripted::giving(1).node("a", 1)], &sink)), "");
    wait_until(|| sink.stored() == [1]);
    fs::remove_dir(obstacle).unwrap();
    wait_until(|| sink.stored() == [1, 0]);
    assert_eq!(daemon.stop(), 0);
}

fn unnamed(sink: &Sink, name: &str, host: &str) -> OutputNode {
    OutputNode { lineage: lineage("http", &format!("host {host}")), ..sink.node(name) }
}

/// Of three outputs that are down, the first is removed and the others swap.
fn reshuffle(site: &Site, has_disk: bool) -> (Daemon, Pipeline, [Sink; 2]) {
    if !has_disk {
        fs::write(site.path("state"), "in the way").unwrap();
    }
    let (down, sinks) = (Sink::down(), [Sink::healthy(), Sink::healthy()]);
    let output = |(at, host)| {
        let processors = vec![adding("adding", at)];
        OutputNode { processors, ..unnamed(&down, &format!("http.{at}"), host) }
    };
    let mut old = site.pipeline((0..3).map(to).collect(), (0..).zip(["a", "b", "c"]).map(output).collect());
    old.inputs.push(Scripted::giving(0).node("a", 0));
    let new = site.pipeline(Vec::new(), vec![unnamed(&sinks[0], "http.0", "c"), unnamed(&sinks[1], "http.1", "b")]);
    (Daemon::start(old, &down), new, sinks)
}

#[test]
fn a_backlog_follows_its_output_to_another_place_in_a_reload() {
    for has_disk in [true, false] {
        let site = Site::new();
        let (mut daemon, new, sinks) = reshuffle(&site, has_disk);
        assert_eq!((daemon.reload(new).as_str(), daemon.stop()), ("", 0));
        assert_eq!(sinks.map(|sink| sink.stored()), [[2], [1]]);
        assert!(!has_disk || site.dead_letters()[..].iter().map(|it| (&*it.0, it.1)).eq([("output:http.0.former", 0)]));
    }
}

#[test]
fn a_backlog_follows_its_output_to_another_place_in_a_restart() {
    let site = Site::new();
    let (daemon, mut new, sinks) = reshuffle(&site, true);
    daemon.stop();
    let site = site.restarted();
    // As after a crash between two renames.
    fs::rename(site.path("state/buffer/to-http.2"), site.path("state/buffer/to-http.2.former")).unwrap();
    new.service = site.pipeline(Vec::new(), Vec::new()).service;
    assert_eq!(Run::to_the_end(new, []), 0);
    assert_eq!((sinks.map(|sink| sink.stored()), site.dead_numbers()), ([vec![2], vec![1]], vec![0]));
}
