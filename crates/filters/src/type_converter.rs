use skidway_options::{OptionValue, Options, Reported, Words, choice, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin, Level, Log};
use skidway_record::{Batch, Store, Value, number};
use skidway_select::{Accessor, leading};

use crate::constant::Constant;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "type_converter",
    help: "Appends values converted to another type, and keeps their sources. A value that can't be converted is \
           appended as it is.",
    options: &[TypeConverterOptions::TABLE],
    build,
};

options! {
    struct TypeConverterOptions {
        /// Converts a string to `int`, `uint`, `hex`, `float` or `bool`, by what it starts with. KEY may be a record
        /// accessor; NEW_KEY is a top-level key. New keys come in the order of these four options.
        "str_key" => strings: Vec<Conversion>,
        /// Converts an integer to `string`, `float` or `uint`.
        "int_key" => integers: Vec<Conversion>,
        /// Converts an integer that is not negative to `string`, `float` or `int`.
        "uint_key" => unsigned: Vec<Conversion>,
        /// Converts a float to `string`, or without its fraction to `int` or `uint`.
        "float_key" => floats: Vec<Conversion>,
    }
}

choice! {
    enum Target {
        String = "string" | "str",
        Int = "int" | "integer",
        Uint = "uint",
        Hex = "hex",
        Float = "float",
        Bool = "bool" | "boolean",
    }
}

#[derive(Clone, Copy)]
enum Source {
    String,
    Integer,
    Float,
}

#[derive(Clone)]
struct Conversion {
    from: Accessor,
    to: Constant,
    target: Target,
}

impl OptionValue for Conversion {
    fn kind() -> String {
        "KEY NEW_KEY TYPE".into()
    }

    fn parse(text: &str) -> Result<Conversion, String> {
        let [from, to, target] = &Words::parse(text)?.all()[..] else {
            return Err("it takes a key, a new key and a type".into());
        };
        Ok(Conversion { from: Accessor::parse(from)?, to: Constant::new(to), target: Target::parse(target)? })
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let TypeConverterOptions { strings, integers, unsigned, floats } = build.options()?;
    let groups =
        [(Source::String, strings), (Source::Integer, integers), (Source::Integer, unsigned), (Source::Float, floats)];
    let rules = groups.into_iter().flat_map(|(source, rules)| rules.into_iter().map(move |rule| (source, rule)));
    let filter = TypeConverter { rules: rules.collect(), log: build.instance.log.clone() };
    if filter.rules.is_empty() {
        return Err(build.error_at("name", "it needs one of `str_key`, `int_key`, `uint_key` and `float_key`"));
    }
    Ok(Box::new(filter))
}

#[derive(Clone)]
struct TypeConverter {
    rules: Vec<(Source, Conversion)>,
    log: Log,
}

impl Filter for TypeConverter {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let Batch { store, records, .. } = batch;
        self.rules.iter_mut().for_each(|(_, rule)| rule.to.store_in(store));
        let mut failed = None;
        for record in records {
            // Rules don't see what earlier ones appended.
            let original = record.body;
            for (source, rule) in &self.rules {
                let Some(value) = rule.from.get(store, original) else { continue };
                let converted = convert(store, value, *source, rule.target);
                if converted.is_none() {
                    failed = Some(&rule.from);
                }
                store.append(&mut record.body, rule.to.text(), converted.unwrap_or(value));
            }
        }
        if let Some(key) = failed {
            self.log
                .sparingly(Level::Warn, format_args!("a value of {key} can't be converted, and is copied as it is"));
        }
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

fn convert(store: &mut Store, value: Value, source: Source, target: Target) -> Option<Value> {
    match (source, value) {
        (Source::String, Value::Str(_)) if target == Target::String => Some(value),
        (Source::String, Value::Str(text)) => from_string(store.text(text), target),
        (Source::Integer, Value::Int(integer)) => from_integer(store, integer.into(), target),
        (Source::Integer, Value::Uint(integer)) => from_integer(store, integer.into(), target),
        (Source::Float, Value::Float(float)) => match target {
            Target::String => Some(Value::Str(store.write_text(|_, out| number::write_float(out, float)))),
            Target::Float => Some(value),
            _ => whole((!float.is_nan()).then_some(float as i128)?, target),
        },
        _ => None,
    }
}

fn from_string(text: &[u8], target: Target) -> Option<Value> {
    let starts_with = |word: &[u8]| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    match target {
        Target::Hex => whole(leading::integer(text, 16)?.0, Target::Uint),
        Target::Float => Some(Value::Float(leading::float(text).unwrap_or(0.0))),
        Target::Bool if starts_with(b"true") => Some(Value::Bool(true)),
        Target::Bool => starts_with(b"false").then_some(Value::Bool(false)),
        _ => whole(leading::integer(text, 10)?.0, target),
    }
}

fn from_integer(store: &mut Store, integer: i128, target: Target) -> Option<Value> {
    match target {
        Target::String => Some(Value::Str(store.write_text(|_, out| number::write_integer(out, integer)))),
        Target::Float => Some(Value::Float(integer as f64)),
        _ => whole(integer, target),
    }
}

/// The integer, if the target is a kind of integer that can hold it.
fn whole(integer: i128, target: Target) -> Option<Value> {
    match target {
        Target::Int => integer.try_into().ok().map(Value::Int),
        Target::Uint => integer.try_into().ok().map(Value::unsigned),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{refusal, run};

    #[test]
    fn a_number_that_the_new_type_cannot_hold_is_copied_unchanged() {
        for (option, target, value, expected) in [
            ("str_key", "uint", r#""18446744073709551615""#, "18446744073709551615"),
            ("str_key", "int", r#""9223372036854775808""#, r#""9223372036854775808""#),
            ("str_key", "uint", r#""-1""#, r#""-1""#),
            ("int_key", "uint", "-4", "-4"),
            ("uint_key", "int", "18446744073709551615", "18446744073709551615"),
            ("float_key", "int", "1e300", "1e+300"),
        ] {
            let found = run(&PLUGIN, &format!("{option} v v {target}"), &[&format!(r#"{{"v":{value}}}"#)]);
            assert_eq!(found, [format!(r#"{{"v":{expected}}}"#)]);
        }
    }

    #[test]
    fn bad_rules_are_refused() {
        assert!(refusal(&PLUGIN, "").contains("needs one of"));
        assert!(refusal(&PLUGIN, "str_key a b flaot").contains("did you mean `float`?"));
    }
}
