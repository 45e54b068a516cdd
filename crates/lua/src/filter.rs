//! Calls the script for each record, and acts on what it returns.

use skidway_plugin::{Error, Filter, FilterContext, Level, Log, Result, Stop};
use skidway_record::{Batch, Fields, Record, Store, Time, Value, json};

use crate::push::Pusher;
use crate::read::{Reader, Rules, Scratch};
use crate::runtime::{Callback, Runtime};
use crate::script::Script;
use crate::slips::Slips;
use crate::stack::{Item, Slot, Stack, Vm};
use crate::time;

/// The most room that a record's table is given for keys that the script may add.
const MAX_SPARE_KEYS: usize = 32;
/// Lua collects each time its heap has doubled, and then walks all of its libraries. A string of this size, which
/// takes no walking, makes that rarer.
const BALLAST: usize = 256 << 10;

#[derive(Clone)]
pub struct Spec {
    pub script: Script,
    pub function: String,
    pub int_keys: Vec<String>,
    pub array_keys: Vec<String>,
    pub time_as_table: bool,
    pub null_as_marker: bool,
    pub sandbox: bool,
    /// Whether each core may have a state of its own.
    pub is_parallel: bool,
    /// The contents of `FLB_ENV`.
    pub variables: Vec<(String, String)>,
    pub slips: Slips,
    pub on_failure: OnFailure,
}

/// What follows when the script fails on a record.
#[derive(Clone)]
pub struct OnFailure {
    /// Whether the record goes on unchanged. If not, it is set aside.
    pub pass: bool,
    /// Set if the run ends.
    pub stop: Option<Stop>,
}

pub struct LuaFilter {
    vm: Vm,
    caller: Caller,
}

/// All of the filter but the Lua state, which is borrowed beside it.
struct Caller {
    spec: Spec,
    log: Log,
    runtime: Runtime,
    callback: Callback,
    function_name: Slot,
    pusher: Pusher,
    rules: Rules,
    scratch: Scratch,
    /// How many keys the last record gained. Room for as many spares the next table a rehash.
    spare_keys: usize,
    /// The records that go on.
    output: Vec<Record>,
}

/// The arguments that all records of a batch share.
#[derive(Clone, Copy)]
struct Shared {
    tag: Slot,
    group: Fields,
}

impl LuaFilter {
    pub fn compile(spec: Spec, log: Log) -> Result<LuaFilter, String> {
        let mut vm = Vm::new()?;
        let stack = &mut vm.stack();
        let (runtime, pusher) = Runtime::new(stack, &spec)?;
        let rules = Rules {
            int_keys: spec.int_keys.clone(),
            array_keys: spec.array_keys.clone(),
            null_as_marker: spec.null_as_marker,
            ..Rules::default()
        };
        stack.push_str(&[0; BALLAST]);
        let caller = Caller {
            function_name: stack.push_str(spec.function.as_bytes()),
            spec,
            log,
            runtime,
            callback: Callback::default(),
            pusher,
            rules,
            scratch: Scratch::default(),
            spare_keys: 0,
            output: Vec::new(),
        };
        Ok(LuaFilter { vm, caller })
    }
}

impl Filter for LuaFilter {
    fn start(&mut self) -> Result<()> {
        let stack = &mut self.vm.stack();
        self.caller.start(stack).inspect_err(|_| self.caller.end_line(stack)).map_err(Error::msg)
    }

    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let (stack, caller) = (&mut self.vm.stack(), &mut self.caller);
        let shared = Shared {
            tag: stack.push_str(batch.tag.as_bytes()),
            group: batch.group.map(|group| group.attributes).unwrap_or_default(),
        };
        let height = stack.height();
        let mut input = std::mem::take(&mut batch.records);
        for record in input.drain(..) {
            let (checkpoint, kept) = (batch.store.checkpoint(), caller.output.len());
            if let Err(reason) = caller.call(stack, &mut batch.store, shared, record) {
                batch.store.roll_back(checkpoint);
                caller.output.truncate(kept);
                caller.fail(batch, record, reason);
            }
            stack.truncate(height);
        }
        stack.pop();
        batch.records = std::mem::replace(&mut caller.output, input);
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        let Caller { spec, log, .. } = &self.caller;
        Some(Box::new(spec.is_parallel.then(|| LuaFilter::compile(spec.clone(), log.clone()))?.ok()?))
    }

    fn close(&mut self) {
        let stack = &mut self.vm.stack();
        if let Err(problem) = self.caller.call_hook(stack, "cb_exit") {
            self.caller.log.error(format_args!("cb_exit failed: {problem}"));
        }
        self.caller.end_line(stack);
    }
}

impl Caller {
    fn start(&mut self, stack: &mut Stack) -> Result<(), String> {
        self.runtime.run_script(stack)?;
        let (script, function) = (&self.spec.script.name, &self.spec.function);
        if let Some(result) = self.call_hook(stack, "cb_init")? {
            return Err(format!("{script}: cb_init returned {result}"));
        }
        let callback = self.runtime.callback(stack, function);
        self.callback = callback.ok_or_else(|| format!("{script} defines no global function `{function}` to call"))?;
        Ok(())
    }

    fn call_hook(&self, stack: &mut Stack, name: &str) -> Result<Option<String>, String> {
        if name == self.spec.function { Ok(None) } else { self.runtime.call_hook(stack, name) }
    }

    fn end_line(&self, stack: &mut Stack) {
        if let Err(problem) = self.runtime.end_line(stack) {
            self.log.error(format_args!("the script's last output is lost: {problem}"));
        }
    }

    /// Adds what becomes of `record` to the output.
    fn call(&mut self, stack: &mut Stack, store: &mut Store, shared: Shared, record: Record) -> Result<(), String> {
        self.pusher.origins.clear();
        // The call takes its arguments off the stack, so a table that is to be looked at again stands below them.
        let watched = self.spec.slips.are_watched().then(|| Slot::argument(stack.height() + 1));
        if watched.is_some() {
            self.pusher.push(stack, store, record.body, self.spare_keys)?;
        }
        stack.push_copy(self.function_name);
        let function = stack.look_up(self.runtime.globals);
        stack.push_copy(shared.tag);
        time::push(stack, record.time, self.spec.time_as_table);
        if self.callback.takes_metadata {
            self.pusher.push(stack, store, shared.group, 0)?;
            self.pusher.push(stack, store, record.metadata, 0)?;
        }
        match watched {
            Some(body) => _ = stack.push_copy(body),
            None => self.pusher.push(stack, store, record.body, self.spare_keys)?,
        }
        let results = 3 + u16::from(self.callback.takes_metadata);
        let code = stack.call(function, results, Some(self.runtime.locate))?;

        let time = match stack.get(code).to_number().unwrap_or(0.0) as i64 {
            -1 => return Ok(()),
            1 => self.new_time(stack, code.above(1), record.time),
            2 => record.time,
            other => {
                if other != 0 {
                    self.warn(&format!("returned the unknown code {other}; the record goes on unchanged"));
                }
                if let Some(given) = watched.filter(|_| other == 0) {
                    self.note_lost_change(stack, store, record.body, [given, code.above(results - 1)]);
                }
                self.output.push(record);
                return Ok(());
            }
        };
        let metadata = self.callback.takes_metadata.then_some(code.above(2));
        self.take_results(stack, store, Record { time, ..record }, metadata, code.above(results - 1))
            .map_err(|what| format!("{} returned {what}", self.spec.function))
    }

    /// `tables` are what the script was given and what it returned with the code 0.
    fn note_lost_change(&mut self, stack: &mut Stack, store: &mut Store, body: Fields, tables: [Slot; 2]) {
        self.pusher.origins.seal();
        let (old, checkpoint) = (json::to_string(store, Value::Map(body)), store.checkpoint());
        let rules = &Rules { null_as_marker: self.spec.null_as_marker, ..Rules::default() };
        let (origins, scratch) = (&self.pusher.origins, &mut self.scratch);
        let mut reader = Reader { stack, store, rules, origins, aids: self.runtime.aids, scratch, values_read: 0 };
        let is_changed = tables.into_iter().any(|table| {
            let is_table = matches!(reader.stack.get(table), Item::Table);
            let new = is_table.then(|| reader.read(table, Value::Map(body)).ok()).flatten();
            // `return 0, 0, {}` is a common way to say that nothing has changed.
            new.map(|new| json::to_string(reader.store, new)).is_some_and(|new| new != old && new != "{}")
        });
        store.roll_back(checkpoint);
        if is_changed {
            let (Callback { file, line, .. }, function) = (&self.callback, &self.spec.function);
            self.spec.slips.add(format!(
                "{file}:{line}: {function} changed a record but returned the code 0, which throws the change away; \
                 return 2 to keep it, or 1 to set the time too"
            ));
        }
    }

    fn new_time(&self, stack: &mut Stack, slot: Slot, old: Time) -> Time {
        time::read(stack, slot, old).unwrap_or_else(|| {
            self.warn("returned a timestamp that is no time in seconds; the record keeps its own");
            old
        })
    }

    /// An error says what was returned.
    fn take_results(
        &mut self,
        stack: &mut Stack,
        store: &mut Store,
        old: Record,
        metadata: Option<Slot>,
        body: Slot,
    ) -> Result<(), String> {
        let kind = stack.get(body).type_name();
        self.pusher.origins.seal();
        let metadata = metadata.filter(|&slot| matches!(stack.get(slot), Item::Table));
        let (rules, origins, scratch) = (&self.rules, &self.pusher.origins, &mut self.scratch);
        let mut reader = Reader { stack, store, rules, origins, aids: self.runtime.aids, scratch, values_read: 0 };
        let metadata = match metadata {
            Some(slot) => reader.read(slot, Value::Map(old.metadata)).map_err(|why| format!("metadata with {why}"))?,
            None => Value::Map(old.metadata),
        };
        match (reader.read(body, Value::Map(old.body)).map_err(|why| format!("a record with {why}"))?, metadata) {
            (Value::Map(body), Value::Map(metadata)) => {
                self.spare_keys = body.len().saturating_sub(old.body.len()).min(MAX_SPARE_KEYS);
                self.output.push(Record { time: old.time, body, metadata });
                Ok(())
            }
            (Value::Map(_), _) => Err("an array of metadata for a single record".into()),
            (Value::Array(parts), _) => self.split(store, old.time, parts, metadata),
            _ => Err(format!("{kind} in place of the record")),
        }
    }

    /// `metadata` is one map for all parts, or an array with one for each.
    fn split(&mut self, store: &mut Store, time: Time, parts: Fields, metadata: Value) -> Result<(), String> {
        for index in 0..parts.len() {
            let body = store.fields(parts)[index].value.as_map().ok_or("an array with an item that is no record")?;
            let metadata = match metadata {
                Value::Array(each) if each.len() == parts.len() => {
                    store.fields(each)[index].value.as_map().unwrap_or_default()
                }
                Value::Map(shared) if store.size() <= Store::MAX_BYTES => store.duplicate(shared),
                Value::Map(_) => return Err("more data than a batch can hold".into()),
                _ => return Err("arrays of metadata and of records that differ in length".into()),
            };
            self.output.push(Record { time, body, metadata });
        }
        Ok(())
    }

    fn fail(&mut self, batch: &mut Batch, record: Record, mut reason: String) {
        let Callback { file, line, .. } = &self.callback;
        if !reason.contains(&format!("{file}:")) {
            reason = format!("{file}:{line}: {reason}");
        }
        if let Some(stop) = &self.spec.on_failure.stop {
            self.log.sparingly(Level::Error, format_args!("{reason}; stopping, because `protected_mode` is off"));
            stop.request(1);
        }
        if self.spec.on_failure.pass {
            self.log.sparingly(Level::Error, format_args!("{reason}; the record goes on unchanged"));
            self.output.push(record);
        } else {
            batch.reject(record, reason);
        }
    }

    fn warn(&self, what: &str) {
        let Callback { file, line, .. } = &self.callback;
        self.log.sparingly(Level::Warn, format_args!("{file}:{line}: {} {what}", self.spec.function));
    }
}
