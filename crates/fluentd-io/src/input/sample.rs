//! The `sample` input.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use skidway_fluentd_base::{Bool, Nested, context, set_key};
use skidway_inputs::Schedule;
use skidway_options::{Options, Reported, choice, options};
use skidway_plugin::{Ack, Build, Context, Input, InputContext, InputPlugin, Result};
use skidway_record::{Batch, Fields, Record, Store, Time, Value, json};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "sample",
    help: "Makes records at a steady rate, for trying out a config.",
    options: &[SampleOptions::TABLE],
    build,
};

pub const DUMMY: InputPlugin = InputPlugin { name: "dummy", help: "The old name of `sample`.", ..PLUGIN };

/// A backlog goes out in batches that make about this much text.
const BATCH_SIZE: usize = 256 << 10;
const COUNTER: &str = "auto_increment_value";

options! {
    struct SampleOptions {
        /// The tag of the records.
        "tag" => tag: String,
        /// The record as a JSON object, or an array of records that take turns.
        "sample" | "dummy" => sample: String = r#"{"message":"sample"}"#,
        /// Rounds in a second.
        "rate" => rate: u32 = "1",
        /// Records in a round.
        "size" => size: u32 = "1",
        /// The key that gets a count of the records, from 0.
        "auto_increment_key" => counter_key: Option<String>,
        /// Where the count is kept from one run to the next.
        "<storage>" => storage: Option<Nested<StorageOptions>>,
    }
    no_effect: ["suspend", "reuse_record"],
}

choice! {
    enum StorageType { Local = "local" }
}

options! {
    struct StorageOptions {
        /// A JSON file on this machine.
        "@type" => _kind: StorageType = "local",
        /// The file, if it ends in `.json`; else a folder for it.
        "path" => path: Option<PathBuf>,
        /// Whether it is written after each round, and not only at the end.
        "persistent" => is_eager: Bool = "false",
    }
    no_effect: ["autosave", "autosave_interval", "save_at_shutdown", "mode", "dir_mode", "pretty_print"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let SampleOptions { tag, sample, rate, size, counter_key, storage } = build.options()?;
    let mut model = Batch::new(tag.into());
    let bodies =
        objects(&mut model.store, &sample).map_err(|why| build.error_at("sample", format!("bad `sample`: {why}")))?;
    let context = context(build);
    let worker = format!("worker{}", context.worker_id);
    let file = match storage.as_ref().and_then(|storage| storage.path.clone()) {
        Some(path) if path.extension().is_some_and(|extension| extension == "json") => Some(path),
        Some(folder) => Some(folder.join(worker).join("storage.json")),
        None => (context.system.root_dir.as_ref().zip(context.id.as_ref()))
            .map(|(root, id)| root.join(worker).join(id).join("storage.json")),
    };
    Ok(Box::new(Sample {
        model,
        bodies,
        period: Duration::from_secs(1).checked_div(rate.min(1_000_000_000)),
        size: size.max(1).into(),
        file: file.filter(|_| counter_key.is_some()),
        is_eager: storage.is_some_and(|storage| storage.is_eager.0),
        counter_key,
        counter: -1,
        turn: 0,
    }))
}

fn objects(store: &mut Store, text: &str) -> Result<Vec<Fields>, String> {
    let text = store.add_text(text);
    let objects: Option<Vec<_>> = match json::parse(store, text).map_err(|error| error.to_string())? {
        Value::Array(items) => store.fields(items).iter().map(|item| item.value.as_map()).collect(),
        other => other.as_map().map(|map| vec![map]),
    };
    objects.filter(|objects| !objects.is_empty()).ok_or_else(|| "it takes a JSON object, or an array of them".into())
}

struct Sample {
    /// No records, and a store that holds `bodies`.
    model: Batch,
    bodies: Vec<Fields>,
    /// `None` for a rate of 0.
    period: Option<Duration>,
    size: u64,
    counter_key: Option<String>,
    /// The last value given.
    counter: i64,
    file: Option<PathBuf>,
    is_eager: bool,
    turn: usize,
}

impl Input for Sample {
    fn start(&mut self) -> Result<()> {
        let Some(path) = &self.file else { return Ok(()) };
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            read => read.with_context(|| format!("can't read {path:?}"))?,
        };
        let mut store = Store::default();
        let text = store.add_text(bytes.trim_ascii());
        if !text.is_empty()
            && let Value::Map(map) = json::parse(&mut store, text).with_context(|| format!("can't read {path:?}"))?
            && let Some(Value::Int(counter)) = store.get(map, COUNTER.as_bytes())
        {
            self.counter = counter;
        }
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let Some(period) = self.period else { return Ok(()) };
        let most = (BATCH_SIZE * self.bodies.len() / self.model.store.size().max(1)).max(1) as u64;
        let mut schedule = Schedule::new(period, 1);
        while let Some(ticks) = schedule.wait(&context.stop) {
            let mut due = (ticks.end - ticks.start).saturating_mul(self.size);
            while due > 0 && !context.stop.is_set() {
                context.emit(self.batch(due.min(most)), Ack::none());
                due = due.saturating_sub(most);
            }
            if self.is_eager {
                self.save()?;
            }
        }
        self.save()
    }
}

impl Sample {
    fn batch(&mut self, count: u64) -> Batch {
        let (mut batch, now) = (self.model.clone(), Time::now());
        for _ in 0..count {
            let mut body = batch.store.duplicate(self.bodies[self.turn]);
            self.turn = (self.turn + 1) % self.bodies.len();
            if let Some(key) = &self.counter_key {
                self.counter = self.counter.wrapping_add(1);
                set_key(&mut batch.store, &mut body, key, Value::Int(self.counter));
            }
            batch.records.push(Record::new(now, body));
        }
        batch
    }

    fn save(&self) -> Result<()> {
        let Some(path) = &self.file else { return Ok(()) };
        let draft = path.with_added_extension("tmp");
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&draft, format!("{{\"{COUNTER}\":{}}}", self.counter)))
            .and_then(|()| fs::rename(&draft, path))
            .with_context(|| format!("can't write {path:?}"))
    }
}
