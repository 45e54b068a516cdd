//! The Ruby in a config that doesn't run natively: `"#{...}"` once, and `${...}` for each record.

use parking_lot::Mutex;
use skidway_plugin::{Level, Log, Stop};
use skidway_record::{Batch, Fields, Store, Value};

use crate::process::Error;
use crate::runtime::EXPRESSIONS;
use crate::wire::{self, Part};
use crate::worker::Worker;

/// What the code between `#{` and `}` gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Embedded {
    /// Its value as text; nil is empty.
    Text(String),
    /// It called `use_default`.
    Default,
    /// It called `use_nil`.
    Nil,
}

/// Evaluates `code`, which may use `hostname` and `worker_id`. All calls share a process, so a `require` lasts.
pub fn evaluate_embedded(code: &str) -> Result<Embedded, Error> {
    static WORKER: Mutex<Option<Worker>> = Mutex::new(None);
    let mut worker = WORKER.lock();
    let worker = worker.get_or_insert_with(|| Worker::new(EXPRESSIONS, Log::new("ruby", Level::Off), Stop::default()));
    let reply = worker.call(&wire::request("embedded", [Part::text(code)]))?.reply;
    Ok(match reply.string(1).as_deref() {
        Some("default") => Embedded::Default,
        Some("nil") => Embedded::Nil,
        _ => Embedded::Text(reply.string(2).unwrap_or_default()),
    })
}

/// Whose variables an expression sees. Both have `tag`, `time`, `record`, `tag_parts`, `tag_prefix`, `tag_suffix`
/// and `hostname`.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// `time` is a `Time`.
    RecordTransformer,
    /// `time` is a `Fluent::EventTime`. `prepare_value` runs once, and may set instance variables.
    RecordModifier { prepare_value: Option<&'a str> },
}

/// A list of expressions, compiled in a Ruby process of their own.
pub struct Expressions {
    worker: Worker,
}

impl Expressions {
    /// Each source is plain Ruby, such as `record['a'].size` or `%Q[#{tag}!]`. A syntax error names its source.
    /// `stop` ends the wait for a process that can't be started again.
    pub fn compile(sources: &[impl AsRef<str>], scope: Scope<'_>, log: Log, stop: Stop) -> Result<Expressions, Error> {
        let (name, prelude) = match scope {
            Scope::RecordTransformer => ("transformer", None),
            Scope::RecordModifier { prepare_value } => ("modifier", prepare_value),
        };
        let sources = Part::List(sources.iter().map(|source| Part::text(source.as_ref())).collect());
        let mut worker = Worker::new(EXPRESSIONS, log, stop);
        worker.set_up(wire::request("compile", [Part::text(name), Part::optional(prelude), sources]))?;
        Ok(Expressions { worker })
    }

    /// Runs the expressions in order on each record, and gives one result for each record.
    ///
    /// `Ok` is a run in the batch's store with one item for each expression; the record's body then shows what the
    /// expressions did to `record`. `Err` names the expression and the exception; that record is as it was.
    pub fn run(&mut self, batch: &mut Batch) -> Vec<Result<Fields, String>> {
        let answers = self.worker.work_through(batch.records.len(), |range| {
            let events = Part::events(batch.records[range].iter().map(|record| (&batch.store, record)));
            wire::request("evaluate", [Part::text(&*batch.tag), events])
        });
        let mut results = Vec::with_capacity(batch.records.len());
        for (range, answer) in answers {
            for (place, record) in batch.records[range].iter_mut().enumerate() {
                results.push(answer.as_ref().map_err(Error::to_string).and_then(|answer| {
                    let from = &answer.reply.store;
                    let (values, body) = outcome(from, answer.reply.list(1).get(place).map(|item| item.value))?;
                    record.body = batch.store.import_fields(from, body);
                    Ok(batch.store.import_fields(from, values))
                }));
            }
        }
        results
    }
}

/// A record's values and new body, or its error.
fn outcome(store: &Store, item: Option<Value>) -> Result<(Fields, Fields), String> {
    let item = item.unwrap_or(Value::Null);
    if let [values, body] = wire::list(store, item)
        && let (Value::Array(values), Value::Map(body)) = (values.value, body.value)
    {
        return Ok((values, body));
    }
    Err(wire::string(store, item).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{batch, bodies};
    use skidway_record::{json, msgpack};

    use super::*;

    fn compile(sources: &[&str]) -> Result<Expressions, Error> {
        Expressions::compile(sources, Scope::RecordTransformer, Log::new("test", Level::Off), Stop::default())
    }

    fn run(expressions: &mut Expressions, batch: &mut Batch) -> Vec<String> {
        let results = expressions.run(batch).into_iter();
        results
            .map(|result| result.map_or_else(|e| e, |run| json::to_string(&batch.store, Value::Array(run))))
            .collect()
    }

    #[test]
    fn embedded_code_gives_text_or_unsets() {
        assert_eq!(evaluate_embedded("[1, 2].sum"), Ok(Embedded::Text("3".into())));
        assert_eq!(evaluate_embedded("nil || use_default"), Ok(Embedded::Default));
        assert_eq!(evaluate_embedded("use_nil"), Ok(Embedded::Nil));
        assert_eq!(evaluate_embedded("1 / 0"), Err(Error::Raised("ZeroDivisionError: divided by 0".into())));
    }

    #[test]
    fn gives_values_side_effects_and_an_error_for_each_record() {
        let mut expressions =
            compile(&["record.delete('a')", "[tag_parts, time.nsec]", "record['m']['u']['id']"]).unwrap();
        let mut batch = batch(&[r#"{"a":1.0,"m":{"u":{"id":7}}}"#, r#"{"a":2,"m":"{}","u":{}}"#]);
        let results = run(&mut expressions, &mut batch);
        assert_eq!(results[0], r#"[1.0,[["test"],250000000],7]"#);
        assert!(results[1].starts_with("`record['m']['u']['id']` failed: NoMethodError"), "{}", results[1]);
        assert!(results[1].ends_with("still a string of JSON: the parsed field is record['u']"), "{}", results[1]);
        assert_eq!(bodies(&batch), [r#"{"m":{"u":{"id":7}}}"#, r#"{"a":2,"m":"{}","u":{}}"#]);
    }

    #[test]
    fn a_syntax_error_names_its_source() {
        assert!(compile(&["1", "record[("]).is_err_and(|error| error.to_string().contains("`record[(`")));
    }

    #[test]
    fn every_kind_of_value_survives_the_crossing() {
        let mut expressions = compile(&["1"]).unwrap();
        let mut batch =
            batch(&[r#"{"z":-9223372036854775808,"a":18446744073709551615,"f":[1.0,1e300,-0.0,0.1,-129]}"#]);
        let (store, body) = (&mut batch.store, &mut batch.records[0].body);
        let (key, bytes, ascii) = (store.add_text("é\0"), store.add_text(b"\xff\x00"), store.add_text("plain"));
        let odd = [Value::Str(bytes), Value::Bin(ascii), Value::Ext(5, bytes), Value::Float(f64::INFINITY)];
        store.append(body, key, Value::Str(key));
        for value in odd {
            let mut batch = batch.clone();
            batch.store.append(&mut batch.records[0].body, ascii, value);
            assert_survives(&mut expressions, batch);
        }
        assert_survives(&mut expressions, batch);
    }

    fn assert_survives(expressions: &mut Expressions, mut batch: Batch) {
        let packed = |batch: &Batch| {
            let mut out = Vec::new();
            msgpack::write::map(&mut out, &batch.store, batch.records[0].body);
            out
        };
        let before = packed(&batch);
        assert_eq!(run(expressions, &mut batch), ["[1]"]);
        assert_eq!(packed(&batch), before);
    }

    #[test]
    fn a_record_that_kills_or_hangs_ruby_is_isolated() {
        let code = "exit!(3) if record['n'] == 2; sleep if record['n'] == 4; record['me'] = record if record['n'] == 5";
        let mut expressions = compile(&[code]).unwrap();
        expressions.worker.timeout = std::time::Duration::from_millis(700);
        let mut batch = batch(&[r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#, r#"{"n":4}"#, r#"{"n":5}"#]);
        let results = run(&mut expressions, &mut batch);
        let hung = "the Ruby process gave no answer for 0.7 s";
        assert_eq!(results[..4], ["[null]", "the Ruby process ended (exit status: 3)", "[null]", hung]);
        assert!(results[4].contains("nested more than 512 levels"), "{}", results[4]);
    }
}
