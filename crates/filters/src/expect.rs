use std::fmt;

use skidway_options::{Located, OptionValue, Options, Reported, choice, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin, Level, Log, Stop};
use skidway_record::{Batch, Record, Store, Value, json};
use skidway_select::{Accessor, Comparison, Condition, Literal, Test};

use crate::constant::Constant;
use crate::{as_written, lowered};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "expect",
    help: "Checks that every record meets some rules. Records go on whether they do or not.",
    options: &[ExpectOptions::TABLE],
    build,
};

const EXIT_STATUS: u8 = 255;

/// How much of a record a message shows.
const SHOWN_CHARS: usize = 1000;

choice! {
    enum Action { Warn = "warn", Exit = "exit", ResultKey = "result_key" }
}

options! {
    struct ExpectOptions {
        /// The record has this key, with any value.
        "key_exists" => present: Vec<Located<Accessor>>,
        /// The record doesn't have this key.
        "key_not_exists" => absent: Vec<Located<Accessor>>,
        /// The record has this key, and its value is null.
        "key_val_is_null" => null: Vec<Located<Accessor>>,
        /// The record has this key, and its value is not null.
        "key_val_is_not_null" => not_null: Vec<Located<Accessor>>,
        /// The key has this value, as a string, a number, a boolean or null. VALUE is the rest of the line.
        "key_val_eq" => equal: Vec<Located<Equality>>,
        /// What a broken rule leads to: `warn` logs it, `exit` also ends the run with status 255, and `result_key`
        /// logs nothing and puts the result at the start of each record.
        "action" => action: Action = "warn",
        /// The key of that result, which is true if every rule holds.
        "result_key" => result_key: String = "matched",
    }
}

struct Equality(Accessor, String);

impl OptionValue for Equality {
    fn kind() -> String {
        "KEY VALUE".into()
    }

    fn parse(text: &str) -> Result<Equality, String> {
        let (key, value) = text.trim_start().split_once([' ', '\t']).ok_or("it takes a key and a value")?;
        Ok(Equality(Accessor::parse(key)?, value.trim_start().to_owned()))
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let options: ExpectOptions = build.options()?;
    let rule =
        |name: &str, key: Accessor, test| Rule { name: format!("{name} {key}"), holds: Condition::field(key, test) };
    let rules = as_written([
        lowered(options.present, |key| rule("key_exists", key, Test::Any)),
        lowered(options.absent, |key| {
            let Rule { name, holds } = rule("key_not_exists", key, Test::Any);
            Rule { name, holds: holds.negated() }
        }),
        lowered(options.null, |key| rule("key_val_is_null", key, Test::IsNull)),
        lowered(options.not_null, |key| rule("key_val_is_not_null", key, Test::IsNull.negated())),
        lowered(options.equal, |Equality(key, value)| {
            let test = Test::Compares(Comparison::OneOf(vec![Literal::new(&value)]), true);
            let Rule { name, holds } = rule("key_val_eq", key, test);
            Rule { name: format!("{name} {value}"), holds }
        }),
    ]);
    if rules.is_empty() {
        build.warn_at("name", "without a rule, nothing is checked");
    }
    let reaction = match options.action {
        Action::Warn => Reaction::Warn,
        Action::Exit => Reaction::Exit(build.environment.stop.clone()),
        Action::ResultKey => Reaction::Mark(Constant::new(options.result_key)),
    };
    Ok(Box::new(Expect { rules, reaction, failures: 0, log: build.instance.log.clone() }))
}

struct Rule {
    name: String,
    holds: Condition,
}

enum Reaction {
    Warn,
    Exit(Stop),
    Mark(Constant),
}

struct Expect {
    rules: Vec<Located<Rule>>,
    reaction: Reaction,
    failures: u64,
    log: Log,
}

fn first_broken<'a>(rules: &'a [Located<Rule>], store: &Store, record: &Record) -> Option<&'a Located<Rule>> {
    rules.iter().find(|rule| rule.holds.evaluate(store, None, record) != Ok(true))
}

/// Costs nothing unless it is shown.
fn complaint(rule: &Located<Rule>, batch: &Batch, record: &Record) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let body = json::to_string(&batch.store, Value::Map(record.body));
        let cut = if body.chars().nth(SHOWN_CHARS).is_some() { "..." } else { "" };
        write!(f, "`{}` ({}) fails on a record of `{}`: {body:.SHOWN_CHARS$}{cut}", rule.name, rule.place, batch.tag)
    })
}

impl Filter for Expect {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        if let Reaction::Mark(key) = &mut self.reaction {
            key.store_in(&mut batch.store);
            for record in &mut batch.records {
                let holds = first_broken(&self.rules, &batch.store, record).is_none();
                batch.store.insert(&mut record.body, 0, key.text(), Value::Bool(holds));
            }
            return;
        }
        for record in &batch.records {
            if let Some(rule) = first_broken(&self.rules, &batch.store, record) {
                self.failures += 1;
                // An error under either action, as in Fluent Bit, so that `log_level error` still shows it.
                self.log.sparingly(Level::Error, complaint(rule, batch, record));
            }
        }
        if let Reaction::Exit(stop) = &self.reaction
            && self.failures > 0
        {
            stop.request(EXIT_STATUS);
        }
    }

    fn close(&mut self) {
        if self.failures > 1 {
            self.log.error(format_args!("{} records broke a rule", self.failures));
        }
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing;

    use super::*;
    use crate::testing::run;

    #[test]
    fn only_a_broken_rule_ends_the_run() {
        let mut environment = testing::environment();
        let mut expect = testing::build_in(&mut environment, &PLUGIN, "key_exists a\naction exit").unwrap();
        testing::apply(&mut *expect, &[r#"{"a":[]}"#]);
        assert!(!environment.stop.is_set());
        assert_eq!(testing::apply(&mut *expect, &["{}"]).records.len(), 1);
        assert_eq!((environment.stop.is_set(), environment.stop.status()), (true, 255));
    }

    #[test]
    fn values_of_every_plain_type_are_compared() {
        for (wanted, value, holds) in [("1.50", "1.5", true), ("true", "true", true), ("x", "null", false)] {
            let found =
                run(&PLUGIN, &format!("key_val_eq a {wanted}\naction result_key"), &[&format!(r#"{{"a":{value}}}"#)]);
            assert_eq!(found, [format!(r#"{{"matched":{holds},"a":{value}}}"#)]);
        }
    }

    #[test]
    fn a_long_record_is_cut_in_the_message() {
        let batch = testing::batch(&[&format!(r#"{{"a":"{}"}}"#, "é".repeat(5000))]);
        let key = Located::<Accessor>::parse("b").unwrap();
        let rule = lowered(vec![key], |key| Rule { name: "rule".into(), holds: Condition::field(key, Test::Any) });
        let message = complaint(&rule[0], &batch, &batch.records[0]).to_string();
        assert!(message.ends_with("é...") && message.chars().count() < 1100, "{message}");
    }
}
