//! A library's input.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use skidway_formats::events::{self, Event, Runs};
use skidway_options::Reported;
use skidway_plugin::{Ack, Build, Context, Input, InputContext, Level, Result, Stop};
use skidway_record::msgpack::Reader;
use skidway_record::{Batch, Store, Tag, Text, Value};

use crate::abi::{Instance, Library, Role};
use crate::settings::Settings;

/// How often Fluent Bit asks for records. A plugin that makes one on each call has this as its rate.
const INTERVAL: Duration = Duration::from_secs(1);
/// The plugin is paused when the pipeline takes longer than this to accept its records.
const PAUSE_AFTER: Duration = Duration::from_millis(500);

struct GoInput {
    library: &'static Library,
    settings: Settings,
    stop: Stop,
    tag: Tag,
    instance: Option<Instance>,
    refusals: u64,
}

pub(crate) fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (library, settings) = (&crate::find(build, Role::Input)?.library, Settings::read(build, Role::Input)?);
    let (stop, tag) = (build.environment.stop.clone(), build.instance.tag.clone());
    Ok(Box::new(GoInput { library, settings, stop, tag, instance: None, refusals: 0 }))
}

impl Input for GoInput {
    fn start(&mut self) -> Result<()> {
        self.instance = Some(crate::start(self.library, self.settings.clone(), &self.stop)?);
        Ok(())
    }

    /// Its library is registered anew.
    fn outlives_reload(&self) -> bool {
        false
    }

    fn starts_alone(&self) -> bool {
        true
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let instance = self.instance.context("the plugin has not started")?;
        let mut due = Instant::now() + INTERVAL;
        while !context.stop.wait_until(due) {
            let mut batches = Vec::new();
            if let Err(error) = instance.collect(|block| batches = self.decode(block)) {
                self.refuse(error);
            }
            if !batches.is_empty() {
                emit_or_pause(batches, instance, context)?;
            }
            due = Instant::now().max(due + INTERVAL);
        }
        // Here and not in `close`, as the engine waits for this thread only until `grace` is over.
        instance.set_paused(true);
        instance.exit();
        Ok(())
    }

    fn can_pause(&self) -> bool {
        true
    }
}

impl GoInput {
    /// What follows a fault in the MessagePack becomes one dead letter.
    fn decode(&mut self, block: &[u8]) -> Vec<Batch> {
        if block.len() > Store::MAX_BYTES {
            self.refuse(format_args!("{} bytes at once are more than {}", block.len(), Store::MAX_BYTES));
            return Vec::new();
        }
        let mut reader = Reader::new(Text::at(0..block.len()));
        let (mut store, mut runs) = (Store::from_block(block.to_vec()), Runs::default());
        while !reader.rest().is_empty() {
            let rest = reader.rest();
            match events::read(&mut reader, &mut store) {
                Ok(event) => runs.push(&mut store, &self.tag, event),
                Err(error) => {
                    self.refuse(format_args!("malformed MessagePack: {error}"));
                    runs.push(&mut store, &self.tag, Event::Invalid(Value::Bin(rest)));
                    break;
                }
            }
        }
        runs.into_batches(store).collect()
    }

    fn refuse(&mut self, why: impl std::fmt::Display) {
        self.refusals += 1;
        let message = format_args!("refused data from the plugin ({} so far): {why}", self.refusals);
        self.settings.log.sparingly(Level::Error, message);
    }
}

/// Emitting blocks under backpressure, so another thread tells the plugin of it.
fn emit_or_pause(batches: Vec<Batch>, instance: Instance, context: &InputContext) -> Result<()> {
    let (emitting, emitted) = channel::<()>();
    std::thread::scope(|scope| {
        let watcher = std::thread::Builder::new().spawn_scoped(scope, move || {
            if emitted.recv_timeout(PAUSE_AFTER) == Err(RecvTimeoutError::Timeout) {
                instance.set_paused(true);
                let _ = emitted.recv();
                instance.set_paused(false);
            }
        });
        batches.into_iter().for_each(|batch| context.emit(batch, Ack::none()));
        drop(emitting);
        watcher.map(drop).context("can't start a thread")
    })
}
