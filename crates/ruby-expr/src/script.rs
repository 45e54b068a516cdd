//! The expressions of one filter, run on batches: natively, or else in the user's Ruby.

use skidway_plugin::{Log, Stop};
use skidway_record::{Batch, Fields, Record, Rejected, Store, Value};
use skidway_ruby::{Error, Expressions, Scope};

use crate::eval::{Machine, Memory};
use crate::hint;
use crate::methods::Method;
use crate::syntax::{self, Pool, Tree};
use crate::value::{Failure, Outcome, Val};

/// How many lookups in strings of JSON are examined for a warning.
const SLIPS_EXAMINED: u32 = 64;

#[derive(Clone, Debug)]
pub struct Expression {
    /// Plain Ruby.
    pub code: String,
    /// As the config has it, for messages.
    pub written: String,
}

#[derive(Clone, Debug)]
pub struct CompileError {
    /// The first expression that is not native.
    pub index: usize,
    pub message: String,
}

/// The records that failed, by their places in the batch and in that order, each with the reason.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Failures(Vec<(usize, String)>);

impl Failures {
    /// Takes the failed records out of `records`.
    pub fn take_from(self, records: &mut Vec<Record>) -> Vec<Rejected> {
        let mut rejected = Vec::new();
        let (mut failures, mut places) = (self.0.into_iter().peekable(), 0..);
        if failures.peek().is_some() {
            records.retain(|&record| {
                let place = places.next();
                let failure = failures.next_if(|(failed, _)| Some(*failed) == place);
                failure.map(|(_, reason)| rejected.push(Rejected { record, reason })).is_none()
            });
        }
        rejected
    }
}

/// Expressions that run in order on each record, and see what the earlier ones did to it.
pub struct Script {
    expressions: Vec<Expression>,
    scope: syntax::Scope,
    /// `None` if all records go to Ruby.
    native: Option<Native>,
    /// Started when it is first needed.
    ruby: Option<Result<Expressions, Error>>,
    log: Log,
    stop: Stop,
}

struct Native {
    trees: Vec<Tree>,
    pool: Pool,
    memory: Memory,
    slips_left: u32,
}

/// A record whose result only Ruby can tell.
struct Deferred {
    place: usize,
    expression: usize,
    what: String,
}

impl Script {
    /// Starts Ruby at once if an expression is not native, so that its absence or a syntax error stops the start.
    pub fn compile(
        expressions: Vec<Expression>,
        scope: Scope<'_>,
        log: Log,
        stop: Stop,
    ) -> Result<Script, CompileError> {
        let (own_scope, prepare_value) = match scope {
            Scope::RecordTransformer => (syntax::Scope::Transformer, None),
            Scope::RecordModifier { prepare_value } => (syntax::Scope::Modifier, prepare_value),
        };
        let mut script = Script { expressions, scope: own_scope, native: None, ruby: None, log, stop };
        let parsed = if prepare_value.is_some() { Err((0, "`prepare_value`".into())) } else { script.parse() };
        match parsed {
            Ok(native) => script.native = Some(native),
            Err((index, what)) => {
                let written = script.expressions.get(index).map_or("prepare_value", |expression| &expression.written);
                let failed = |error| CompileError { index, message: describe(written, &what, &error) };
                script.ruby = Some(Ok(script.start_ruby(prepare_value).map_err(failed)?));
                script.log.info(format_args!("`{written}` runs in Ruby, which is slower, because of {what}"));
            }
        }
        Ok(script)
    }

    fn parse(&self) -> Result<Native, (usize, String)> {
        let mut pool = Pool::default();
        let trees = self.expressions.iter().enumerate().map(|(index, expression)| {
            syntax::parse(&expression.code, self.scope, &mut pool).map_err(|what| (index, what))
        });
        Ok(Native {
            trees: trees.collect::<Result<_, _>>()?,
            pool,
            memory: Memory::default(),
            slips_left: SLIPS_EXAMINED,
        })
    }

    fn start_ruby(&self, prepare_value: Option<&str>) -> Result<Expressions, Error> {
        let (scope, first) = match self.scope {
            syntax::Scope::Transformer => (Scope::RecordTransformer, Some("record.dup")),
            _ => (Scope::RecordModifier { prepare_value }, None),
        };
        let sources: Vec<_> = first.into_iter().chain(self.expressions.iter().map(|each| &*each.code)).collect();
        Expressions::compile(&sources, scope, self.log.clone(), self.stop.clone())
    }

    /// Evaluates the expressions on each record, and calls `finish` with its place, a copy of it to edit, and their
    /// values. The calls come in no fixed order. A record for which either step fails stays as it was.
    pub fn run(
        &mut self,
        batch: &mut Batch,
        mut finish: impl FnMut(&mut Store, usize, &mut Record, &[Value]) -> Result<(), String>,
    ) -> Failures {
        let mut failures = Vec::new();
        let deferred = self.run_natively(batch, &mut finish, &mut failures);
        if !deferred.is_empty() {
            self.run_in_ruby(batch, &deferred, &mut finish, &mut failures);
            failures.sort_by_key(|(place, _)| *place);
        }
        Failures(failures)
    }

    fn run_natively(&mut self, batch: &mut Batch, finish: &mut impl Finish, failures: &mut Failed) -> Vec<Deferred> {
        let Some(Native { trees, pool, memory, slips_left }) = &mut self.native else {
            return (0..batch.records.len())
                .map(|place| Deferred { place, expression: 0, what: String::new() })
                .collect();
        };
        let mut run = Run {
            machine: Machine::new(&mut batch.store, memory, pool, &batch.tag),
            trees,
            copies_record: pool.mutates && self.scope == syntax::Scope::Transformer,
            results: Vec::with_capacity(trees.len()),
            values: Vec::with_capacity(trees.len()),
            current: 0,
            slips_left,
            expressions: &self.expressions,
            log: &self.log,
        };
        let mut deferred = Vec::new();
        for (place, record) in batch.records.iter_mut().enumerate() {
            let checkpoint = run.machine.store.checkpoint();
            let outcome = run.evaluate(record).map(|body| {
                let mut edited = Record { body, ..*record };
                finish(run.machine.store, place, &mut edited, &run.values).map(|()| *record = edited)
            });
            match outcome.map_err(|failure| *failure) {
                Ok(Ok(())) => continue,
                Ok(Err(reason)) => failures.push((place, reason)),
                Err(Failure::Unsure(what)) => deferred.push(Deferred { place, expression: run.current, what }),
                Err(failure) => failures.push((place, run.reason(record, &failure))),
            }
            run.machine.store.roll_back(checkpoint);
        }
        deferred
    }

    fn run_in_ruby(
        &mut self,
        batch: &mut Batch,
        deferred: &[Deferred],
        finish: &mut impl Finish,
        failures: &mut Failed,
    ) {
        let started = self.ruby.take().unwrap_or_else(|| self.start_ruby(None));
        let ruby = match self.ruby.insert(started) {
            Ok(ruby) => ruby,
            Err(error) => {
                let reason = |each: &Deferred| describe(&self.expressions[each.expression].written, &each.what, error);
                failures.extend(deferred.iter().map(|each| (each.place, reason(each))));
                // Only a Ruby that isn't there is sure to fail again.
                self.ruby.take_if(|ruby| !matches!(ruby, Err(Error::NoRuby { .. })));
                return;
            }
        };
        let chosen = deferred.iter().map(|each| batch.records[each.place]).collect();
        let all = std::mem::replace(&mut batch.records, chosen);
        let results = ruby.run(batch);
        let chosen = std::mem::replace(&mut batch.records, all);
        let mut values = Vec::new();
        for ((result, mut record), &Deferred { place, .. }) in results.into_iter().zip(chosen).zip(deferred) {
            let finished = result.and_then(|results| {
                let mut results = batch.store.fields(results).iter().map(|item| item.value);
                if self.scope == syntax::Scope::Transformer {
                    record.body = results.next().and_then(Value::as_map).unwrap_or(record.body);
                }
                values.clear();
                values.extend(results);
                finish(&mut batch.store, place, &mut record, &values)
            });
            match finished {
                Ok(()) => batch.records[place] = record,
                Err(reason) => failures.push((place, reason)),
            }
        }
    }
}

type Failed = Vec<(usize, String)>;

trait Finish: FnMut(&mut Store, usize, &mut Record, &[Value]) -> Result<(), String> {}

impl<F: FnMut(&mut Store, usize, &mut Record, &[Value]) -> Result<(), String>> Finish for F {}

/// The native evaluation of one batch.
struct Run<'a> {
    machine: Machine<'a>,
    trees: &'a [Tree],
    copies_record: bool,
    results: Vec<Val>,
    values: Vec<Value>,
    /// The expression that is to blame for a failure.
    current: usize,
    slips_left: &'a mut u32,
    expressions: &'a [Expression],
    log: &'a Log,
}

impl Run<'_> {
    /// Fills `values`, and gives the new body.
    #[inline]
    fn evaluate(&mut self, record: &Record) -> Outcome<Fields> {
        let mut body = self.machine.begin(record);
        if self.copies_record {
            body = self.machine.call(body, Method::Dup, &[])?;
        }
        self.results.clear();
        for (index, tree) in self.trees.iter().enumerate() {
            self.current = index;
            self.results.push(self.machine.run(tree)?);
            if self.machine.slip.is_some() {
                self.warn_of_slip(record);
            }
        }
        // Only now, as a later expression may change a hash that an earlier one gave.
        self.values.clear();
        for (index, result) in self.results.iter().enumerate() {
            self.current = index;
            self.values.push(self.machine.export(*result)?);
        }
        let body = self.machine.export(body)?.as_map().unwrap_or(record.body);
        Ok(self.machine.store.duplicate(body))
    }

    /// Ruby raises nothing where the string happens to contain the key.
    #[cold]
    fn warn_of_slip(&mut self, record: &Record) {
        let Some(slip) = self.machine.slip.filter(|slip| slip.json.is_some()) else { return };
        let Some(left) = self.slips_left.checked_sub(1) else { return };
        *self.slips_left = left;
        if hint::is_likely(self.machine.store, slip)
            && let Some(hint) = hint::explain(self.machine.store, record.body, slip)
        {
            *self.slips_left = 0;
            let written = &self.expressions[self.current].written;
            self.log.warn(format_args!("`{written}` searches a string instead of reading a field; {hint}"));
        }
    }

    #[cold]
    fn reason(&self, record: &Record, failure: &Failure) -> String {
        let hint = self.machine.slip.and_then(|slip| hint::explain(self.machine.store, record.body, slip));
        let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
        format!("`{}` failed: {failure}{hint}", self.expressions[self.current].written)
    }
}

/// Why Ruby gave no result for code that is not native on account of `what`.
pub(crate) fn describe(written: &str, what: &str, error: &Error) -> String {
    match error {
        Error::NoRuby { .. } => format!("`{written}` is not native because of {what}: it {error}"),
        _ => format!("`{written}` failed: {error}"),
    }
}
