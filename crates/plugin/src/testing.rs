//! For the tests of plugins: config text in, records out.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, OnceLock};

use skidway_options::{Diagnostics, Section, unknown_keys};
use skidway_record::{Batch, Record, Time, Value, json};

use crate::{
    Ack, Build, Environment, Filter, FilterContext, InputContext, Instance, Intake, Level, Log, Outcome, Plugin,
    StateFolder, Stop,
};

/// An environment whose state folder can't be made. Set `state` for one that can.
pub fn environment() -> Environment {
    Environment::new(StateFolder::at(PathBuf::from("/dev/null/state"), Log::new("test", Level::Off)))
}

/// Builds a plugin from `key value` lines, with the tag `test`. A failure gives the diagnostics as text.
pub fn build<T: ?Sized>(plugin: &Plugin<T>, lines: &str) -> Result<Box<T>, String> {
    build_in(&mut environment(), plugin, lines)
}

pub fn build_in<T: ?Sized>(environment: &mut Environment, plugin: &Plugin<T>, lines: &str) -> Result<Box<T>, String> {
    let (section, mut diagnostics) = (Section::from_lines(plugin.name, lines), Diagnostics::default());
    for (entry, message) in unknown_keys(&section, plugin.options) {
        diagnostics.error(&entry.place, message);
    }
    let instance =
        Instance { name: format!("{}.0", plugin.name), tag: "test".into(), log: Log::new("test", Level::Off) };
    let built = (plugin.build)(&mut Build { section: &section, instance, environment, diagnostics: &mut diagnostics });
    built.ok().filter(|_| diagnostics.error_count() == 0).ok_or_else(|| diagnostics.to_string())
}

/// A batch with the tag `test` and a record for each JSON object, at 2024-03-01 10:00:00.25 UTC.
pub fn batch(objects: &[&str]) -> Batch {
    let mut batch = Batch::new("test".into());
    for object in objects {
        let text = batch.store.add_text(object);
        let body = json::parse(&mut batch.store, text).ok().and_then(Value::as_map).expect("a JSON object");
        batch.records.push(Record::new(Time::new(1_709_287_200, 250_000_000), body));
    }
    batch
}

/// Each record's body as JSON.
pub fn bodies(batch: &Batch) -> Vec<String> {
    batch.records.iter().map(|record| json::to_string(&batch.store, Value::Map(record.body))).collect()
}

/// What a filter leaves of a [`batch`] of these objects.
pub fn apply(filter: &mut dyn Filter, objects: &[&str]) -> Batch {
    let mut batch = batch(objects);
    filter.apply(&mut batch, &mut FilterContext::default());
    batch
}

/// A token, and the place where its outcome appears.
pub fn watched_ack() -> (Ack, Arc<OnceLock<Outcome>>) {
    let outcome = Arc::new(OnceLock::new());
    let seen = outcome.clone();
    (Ack::new(move |result| _ = seen.set(result)), outcome)
}

/// A context for an input, and the receiver of what it emits.
pub fn input_context() -> (InputContext, Receiver<(Batch, Ack)>) {
    struct Collector(Sender<(Batch, Ack)>);

    impl Intake for Collector {
        fn emit(&self, batch: Batch, ack: Ack) {
            // A test that has seen enough drops the receiver.
            let _ = self.0.send((batch, ack));
        }

        fn progress(&self, _done: u64, _total: Option<u64>) {}
    }

    let (sender, receiver) = channel();
    (InputContext { intake: Arc::new(Collector(sender)), stop: Stop::default() }, receiver)
}
